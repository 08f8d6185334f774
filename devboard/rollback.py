"""Comparing a board with its journal, and putting back what was there."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from devboard.files import BoardFile, file_states, install_file, partition_of, staging_path
from devboard.journal import Entry, Journal, Kind
from devboard.layout import RUN_FOLDER
from devboard.service import stop_service

_RELINK = 'ln -sfn -- "$1" "$2"'


@dataclass(frozen=True)
class Change:
    """`note` is empty while the change stands as nnsl made it."""

    action: str
    name: str
    note: str = ""


def changes(journal: Journal) -> list[Change]:
    entries = [entry for entry in journal.entries if entry.kind is not Kind.FOLDER]
    boot_id, hashes = journal.board.boot_id(), _hashes(journal)

    def describe(entry: Entry) -> Change:
        note = ""
        if entry.boot_id not in (None, boot_id):
            note = "a boot has undone this"
        elif entry.name in hashes and (now := hashes[entry.name]) != entry.after:
            note = "it is as it was before" if now == entry.before else "it has changed since"
        if entry.name not in hashes:
            return Change("set", f"{entry.name} to {entry.after}", note)
        action = "removed" if entry.after is None else "replaced" if entry.before else "added"
        return Change(action, entry.name, note)

    return list(map(describe, entries))


def restore_properties(journal: Journal) -> None:
    entries = [entry for entry in journal.entries if entry.kind is Kind.PROPERTY]
    for entry in entries:
        if entry.boot_id == journal.board.boot_id():
            journal.board.set_property(entry.name, entry.before or "")
    if entries:
        journal.forget(Kind.PROPERTY)


def roll_back(journal: Journal) -> None:
    """Stop the service, and restore every byte and mode. If interrupted, it can be run again."""
    board = journal.board
    restore_properties(journal)
    if any(not entry.name.startswith("/data/") for entry in journal.entries):
        board.root()
    stop_service(board)
    board.run(["rm", "-rf", RUN_FOLDER])
    lasting = (PurePosixPath(entry.name) for entry in journal.entries if entry.boot_id is None)
    staged = {staging_path(path) for path in lasting}
    for path in staged:
        if not path.is_relative_to("/data"):
            board.make_writable(partition_of(path))
    boot_id, hashes = board.boot_id(), _hashes(journal)
    entries = [entry for entry in reversed(journal.entries) if entry.boot_id in (None, boot_id)]
    # Deleting comes first, since a full disk has no room for what is restored.
    added = [entry.name for entry in entries if entry.kind is Kind.FILE and not entry.before]
    board.run(["rm", "-f", "--", *staged, *added, RUN_FOLDER])
    for entry in entries:
        _restore(journal, entry, hashes.get(entry.name))
    board.run(["sync"])
    if journal.needs_reboot():
        board.reboot()
    journal.clear()


def _restore(journal: Journal, entry: Entry, now: str | None) -> None:
    board = journal.board
    if entry.kind is Kind.SELINUX:
        board.run(["setenforce", "1"])
    elif entry.kind is Kind.FOLDER:
        # One that someone else has put files in stays.
        board.run(["rmdir", entry.name], check=False)
    elif entry.kind is Kind.LINK and entry.before:
        board.script(_RELINK, entry.before, entry.name)
    elif entry.before:
        if "/etc/" in entry.name and now != entry.before:
            journal.require_reboot()
        path = PurePosixPath(entry.name)
        install_file(board, BoardFile(path, journal.folder / entry.before, entry.mode))


def _hashes(journal: Journal) -> dict[str, str | None]:
    names = [entry.name for entry in journal.entries if entry.kind in (Kind.FILE, Kind.LINK)]
    states = file_states(journal.board, list(map(PurePosixPath, names)))
    return {
        name: state.sha256 if state else None for name, state in zip(names, states, strict=True)
    }
