"""Putting back what a board held before nnsl changed it.

After every single step the board boots, declares no instance that it cannot start, and has a
journal from which any machine can run the rollback again.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from devboard._init_script import INIT_SCRIPT, scripted_services
from devboard._later_edits import is_manifest
from devboard._leftovers import remove_leftovers
from devboard.declaring import manifests_without
from devboard.errors import BoardError, CommandError, TransferError
from devboard.files import (
    BoardFile,
    file_states,
    install_file,
    partition_of,
    path_states,
    remove_file,
    remove_files,
    staging_path,
    staging_path_on,
)
from devboard.journal import Entry, Journal, KeptEdit, Kind
from devboard.layout import Deployment, Mode
from devboard.service import stop_init_services, stop_service
from devboard.status import Change, changes, drift
from devboard.systemd import Unit, is_unit_file
from devboard.tree import BoardTree
from vintf import ManifestError

__all__ = ["Change", "RolledBack", "changes", "drift", "restore_properties", "roll_back"]

_VENDOR = PurePosixPath("/vendor")
_RELINK = 'ln -sfn -- "$1" "$2" && { [ -z "$3" ] || chcon -h "$3" "$2"; }'
# In a read-only folder, rm fails even if there is no such file.
_REMOVE_EACH = 'for path; do [ ! -e "$path" ] || rm -rf -- "$path" || exit; done'
_FORCE_ADVICE = "`nnsl rollback --force` undoes what it can without that"


@dataclass
class RolledBack:
    """The outcome of a rollback.

    `undone` counts the journal's changes, and `unlisted` names what was removed although no journal
    listed it. `kept_edits` are other people's later edits. Each of `shortfalls` says why the board
    may not be exactly as it was before.
    """

    undone: int = 0
    unlisted: list[str] = field(default_factory=list)
    kept_edits: list[KeptEdit] = field(default_factory=list)
    shortfalls: list[str] = field(default_factory=list)


def restore_properties(journal: Journal) -> None:
    """Put back the system properties that were set through the journal, and nothing else."""
    entries = [entry for entry in journal.entries if entry.kind is Kind.PROPERTY]
    for entry in entries:
        journal.check_lease()
        if entry.boot_id == journal.board.boot_id():
            journal.board.set_property(entry.name, entry.before or "")
    if entries:
        journal.forget(Kind.PROPERTY)


def roll_back(journal: Journal, *, force: bool = False) -> RolledBack:
    """Stop the service, and restore each file's bytes, mode, owner and label.

    It reboots if a file that Android reads at boot has changed. If the journal or a backup is
    damaged in every copy, it raises BoardError before it changes anything. With `force` it goes on,
    and undoes what it can.
    """
    outcome = RolledBack(kept_edits=journal.kept_edits)
    if _Rollback(journal, outcome, force).run():
        journal.reload()  # The reboot may have brought /data back.
        if trouble := _Rollback(journal, outcome, force).run():
            board = journal.board
            raise BoardError(
                f"the changes in /data on {board.name} cannot be undone, though any others have "
                f"been: {trouble}"
                if board.is_android
                else f"some changes on {board.name} cannot be undone: {trouble}"
            )
    return outcome


class _Rollback:
    """One pass over a journal, which adds what it does to `outcome`."""

    def __init__(self, journal: Journal, outcome: RolledBack, force: bool) -> None:
        self._journal, self._board = journal, journal.board
        self._outcome, self._force = outcome, force
        # What to put back in place of the backup, in each file that keeps someone's later edit.
        self._contents: dict[str, bytes] = {}
        self._skipped: set[str] = set()

    def run(self) -> str:
        """Return why /data could not be restored, or "". Trouble there does not stop the rest."""
        journal, board = self._journal, self._board
        if journal.damage and not self._force:
            raise BoardError(f"{journal.damage}, so nothing was undone; {_FORCE_ADVICE}")
        entries = self._entries()
        if board.is_android and any(_needs_root(entry) for entry in entries):
            board.root()
        self._check_backups()
        partitions = {partition_of(entry.path) for entry in entries if entry.is_system}
        for partition in sorted(partitions | ({_VENDOR} if journal.is_in_vendor else set())):
            board.make_writable(partition)
        knows_deploy = bool(partitions) or any(
            entry.path == board.paths.record for entry in entries
        )

        journal.begin("rollback")
        restore_properties(journal)
        self._outcome.undone += sum(entry.kind is Kind.PROPERTY for entry in entries)
        units = [Unit(entry.path) for entry in entries if is_unit_file(entry.path)]
        for unit in units:
            unit.control(board, "stop", check=False)  # systemd may never have heard of it.
        stop_service(board)
        if partitions:
            self._restore_system()
        try:
            self._restore_data()
        except (CommandError, TransferError) as error:
            trouble = str(error)
        else:
            self._remove_leftovers(by_name=not knows_deploy)
            trouble = "" if journal.has_data else "it is not mounted"
        for unit in units:
            unit.reload(board, check=False)
        if partitions or any(entry.backup for entry in entries):
            board.run(["sync"])  # The restored files must be on the disk before their backups go.
        if journal.is_in_vendor or partitions:
            journal.forget_system()
        if journal.needs_reboot():
            board.reboot()
        if not trouble:
            journal.clear()
        return trouble

    def _entries(self) -> list[Entry]:
        """Return the entries that no boot has undone, newest first."""
        is_needed = any(entry.boot_id for entry in self._journal.entries)
        boot_id = self._board.boot_id() if is_needed else None
        return [
            entry
            for entry in reversed(self._journal.entries)
            if entry.boot_id in (None, boot_id) and entry.name not in self._skipped
        ]

    def _check_backups(self) -> None:
        """A damaged backup must not replace a system file, so all are checked first."""
        entries = [entry for entry in self._entries() if entry.backup]
        lost = [entry for entry in entries if self._journal.backup_of(entry.name) is None]
        if lost and not self._force:
            backups = ", ".join(
                f"{each.name} as {self._journal.folder}/{each.backup}" for each in lost
            )
            raise BoardError(
                f"a backup is missing or damaged, both here and on {self._board.name}, so nothing "
                f"was undone. Save the original of {backups}, or else {_FORCE_ADVICE}"
            )
        if any(entry.path.suffix == ".rc" for entry in lost):
            # A driver whose rc file cannot come back must not be declared again.
            lost += [entry for entry in entries if is_manifest(entry.path) and entry not in lost]
        self._skipped = {entry.name for entry in lost}
        self._outcome.shortfalls += (
            f"{entry.name} is not restored, since a backup is lost" for entry in lost
        )

    def _restore_system(self) -> None:
        journal = self._journal
        entries = [entry for entry in self._entries() if entry.is_system]
        self._board.run(["rm", "-f", "--", *{staging_path(entry.path) for entry in entries}])
        self._keep_later_edits(entries)
        if any(_is_read_at_boot(entry) for entry in journal.entries):
            journal.require_reboot()
        self._stop_serving()
        # Withdrawing may have added entries.
        self._restore_all([entry for entry in self._entries() if entry.is_system])

    def _restore_data(self) -> None:
        entries = [entry for entry in self._entries() if not entry.is_system]
        if self._journal.has_data:
            board = self._board
            written = [board.paths.record, *(each.path for each in entries if each.is_file)]
            staged = {staging_path_on(board, path) for path in written}
            board.script(_REMOVE_EACH, board.paths.run, *staged)
        else:
            entries = [entry for entry in entries if entry.boot_id]
        self._keep_later_edits(entries)
        self._restore_all(entries)

    def _keep_later_edits(self, entries: Sequence[Entry]) -> None:
        files = [entry for entry in entries if entry.is_file]
        states = path_states(self._board, [entry.name for entry in files])
        for entry in files:
            if (edited := self._journal.keep_later_edit(entry, states[entry.name])) is not None:
                self._contents[entry.name] = edited

    def _stop_serving(self) -> None:
        """Withdraw our instances before anything that starts them goes, and stop them."""
        journal, board = self._journal, self._board
        changed = {entry.name for entry in journal.entries}
        services = scripted_services(BoardTree(board)) if INIT_SCRIPT in changed else {}
        added = {name.partition("/")[2] for name, was in journal.instances.items() if not was}
        names = {*services.values(), *added}
        if (deployment := Deployment.read_if_sound(board)) and deployment.mode is Mode.HAL:
            names |= deployment.instances.keys()
        # A manifest that does not parse must not stop the rollback that cures it.
        with suppress(ManifestError):
            for path, content in manifests_without(board, names).items():
                if str(path) in changed:
                    self._overwrite(path, content)
                elif without_added := manifests_without(board, added).get(path):
                    self._overwrite(path, without_added)  # someone has moved a declaration there
            # What remains was declared before nnsl came, and has to come back.
            for path, content in manifests_without(board, names).items():
                journal.rewrite(path, content)
        stop_init_services(board, services)

    def _overwrite(self, path: PurePosixPath, content: bytes) -> None:
        (state,) = file_states(self._board, [path])
        file = BoardFile(path, content, state.mode if state else 0o644)
        self._journal.check_lease()
        try:
            install_file(self._board, file)
        except TransferError:
            # On a full partition only the backups can go, since the instances need the rest.
            self._journal.free_vendor_backups()
            install_file(self._board, file)

    def _restore_all(self, entries: Sequence[Entry]) -> None:
        added = [each for each in entries if each.is_on_linux and each.is_file and not each.before]
        if added:  # No order matters there, and one request takes less time than one for each.
            self._journal.check_lease()
            remove_files(self._board, [each.path for each in added])
        for entry in sorted((each for each in entries if each not in added), key=_stage):
            self._journal.check_lease()
            self._restore(entry)
        self._outcome.undone += sum(entry.kind is not Kind.FOLDER for entry in entries)

    def _restore(self, entry: Entry) -> None:
        board, path = self._board, entry.path
        if entry.kind is Kind.SELINUX:
            board.run(["setenforce", "1"])
        elif entry.kind is Kind.FOLDER:
            # One that someone else has put files in stays.
            board.run(["rmdir", path], check=False)
        elif entry.kind is Kind.TREE:
            board.run(["rm", "-rf", "--", path])
        elif entry.before is None:
            remove_file(board, path)
        elif entry.kind is Kind.LINK:
            board.script(_RELINK, entry.before, path, entry.label or "")
        else:
            content = self._contents.get(entry.name, self._journal.folder / entry.before)
            install_file(board, BoardFile(path, content, entry.mode, entry.label, entry.owner))
            is_labelled = board.is_android and not path.is_relative_to("/data")
            if entry.label is None and is_labelled:  # a journal of version 1
                board.run(["restorecon", path])

    def _remove_leftovers(self, by_name: bool) -> None:
        found = remove_leftovers(self._journal, by_name=by_name)
        self._outcome.unlisted += [*found.in_system, *found.work_files]
        if found.in_system:
            self._outcome.shortfalls.append(
                "no journal says what the deploy replaced or retired, so any such file is still "
                "missing; flash the vendor image to be sure. Copies of what was removed are in "
                f"{self._journal.edited_folder}"
            )


def _needs_root(entry: Entry) -> bool:
    return entry.kind is not Kind.PROPERTY and not entry.path.is_relative_to("/data/local/tmp")


def _is_read_at_boot(entry: Entry) -> bool:
    return entry.is_file and entry.is_system and ("/etc/" in entry.name or is_manifest(entry.path))


def _stage(entry: Entry) -> int:
    """The order in which the board boots after each step, and declares only what it can start."""
    if entry.kind is Kind.FOLDER:
        return 3
    is_added = entry.kind is Kind.FILE and not entry.before
    if is_added or entry.kind is Kind.TREE:  # first, since a full disk has no other room
        return 0
    # A retired driver is declared again only once its rc file is back.
    return 2 if is_manifest(entry.path) else 1
