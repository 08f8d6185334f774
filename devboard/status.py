"""Comparing a board with its journal. Nothing here changes the board, or needs its lease."""

from dataclasses import dataclass

from devboard._init_script import INIT_SCRIPT
from devboard._journal_copies import VENDOR_COPY
from devboard._leftovers import find_leftovers
from devboard.files import PathState, path_states
from devboard.journal import Entry, Journal, Kind
from devboard.layout import Deployment, Mode
from devboard.lease import lease_holder
from devboard.service import Service

_NO_JOURNAL = "no journal lists it"


@dataclass(frozen=True)
class Change:
    """One change that nnsl has made, in words for the user.

    `action` is "added", "replaced", "removed" or "set" for a change in the journal, and "found" for
    something of nnsl's that no journal lists. "missing", "damaged" and "unfinished" are about the
    deploy as a whole. `note` is empty while the change stands as nnsl made it. `has_drifted` says
    that the board is not as a finished deploy left it, and that no boot explains this.
    """

    action: str
    name: str
    note: str = ""
    has_drifted: bool = False


@dataclass(frozen=True)
class BoardStatus:
    """All that `nnsl status` shows of a board.

    `service` is "running", "not answering", "stopped" or "not deployed". `leased_to` names the run
    that is using the board, if there is one.
    """

    serial: str
    changes: list[Change]
    needs_reboot: bool
    service: str
    has_drifted: bool
    leased_to: str | None


def board_status(journal: Journal) -> BoardStatus:
    """Check a board's changes, its service and its lease."""
    board, found = journal.board, changes(journal)
    deployment, holder = Deployment.read_if_sound(board), lease_holder(board)
    return BoardStatus(
        board.serial,
        found,
        journal.needs_reboot(),
        Service(board, deployment).state() if deployment else "not deployed",
        any(change.has_drifted for change in found),
        holder.name if holder and not holder.has_expired else None,
    )


def changes(journal: Journal) -> list[Change]:
    """Return the journal's changes, each checked against the board, and then what it lacks."""
    entries = [entry for entry in journal.entries if entry.kind is not Kind.FOLDER]
    boot_id = journal.board.boot_id()
    states = path_states(journal.board, [entry.name for entry in entries if entry.is_file])
    described = (_describe(entry, states.get(entry.name), boot_id) for entry in entries)
    return [*filter(None, described), *_unlisted(journal), *_gaps(journal)]


def drift(journal: Journal) -> list[Change]:
    """Return each way in which the board is not as a finished deploy left it."""
    return [change for change in changes(journal) if change.has_drifted]


def _describe(entry: Entry, state: PathState | None, boot_id: str) -> Change | None:
    note, has_drifted = "", False
    if entry.boot_id not in (None, boot_id):
        note = "a boot has undone this"
    elif state and state.is_hidden:
        note = "only root can check it"
    elif state:
        note = _difference(entry, state)
        has_drifted = bool(note)
    if entry.kind in (Kind.PROPERTY, Kind.SELINUX):
        return Change("set", f"{entry.name} to {entry.after}", note)
    if entry.is_file and entry.after is None:
        is_a_change = entry.before or has_drifted  # not a file that nnsl added and then removed
        return Change("removed", entry.name, note, has_drifted) if is_a_change else None
    return Change("replaced" if entry.before else "added", entry.name, note, has_drifted)


def _difference(entry: Entry, state: PathState) -> str:
    if state.value == entry.after:
        is_same_mode = entry.after_mode in (None, state.mode)
        return "" if is_same_mode else f"its mode has changed since, to {state.mode:o}"
    if not state.exists:
        return "it is gone"
    return "it is as it was before" if state.value == entry.before else "it has changed since"


def _unlisted(journal: Journal) -> list[Change]:
    if any(entry.is_system for entry in journal.entries):
        return []
    names = {entry.name for entry in journal.entries}
    is_unknown = str(journal.board.paths.record) not in names
    found = find_leftovers(journal.board, by_name=is_unknown, trusts_record=is_unknown)
    certain = [*found.in_system, *found.work_files, *([VENDOR_COPY] * journal.is_in_vendor)]
    doubt = f"{_NO_JOURNAL}, and the image may have it built in"
    return [
        *(Change("found", str(name), _NO_JOURNAL, True) for name in certain if name not in names),
        *(Change("found", name, doubt) for name in found.doubtful),
    ]


def _gaps(journal: Journal) -> list[Change]:
    written = {entry.name for entry in journal.entries if entry.after}
    record = str(journal.board.paths.record)
    if journal.damage:
        return [Change("damaged", "the journal", journal.damage, True)]
    if not journal.has_data:
        return [Change("missing", "/data", "it is not mounted, so it cannot be checked", True)]
    if journal.unfinished:
        return [Change("unfinished", journal.unfinished, "it was interrupted, or failed", True)]
    if INIT_SCRIPT in written and record not in written:
        return [Change("missing", record, "/data has been wiped since the deploy", True)]
    if record in written and not any(entry.is_system for entry in journal.entries):
        deployment = Deployment.read_if_sound(journal.board)
        if deployment and deployment.mode is Mode.HAL:
            return [Change("missing", INIT_SCRIPT, "/vendor has been flashed since", True)]
    return []
