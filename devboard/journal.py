"""What nnsl has changed on a board, written down on this machine before each change."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from filelock import FileLock, Timeout

from devboard.board import Board
from devboard.errors import BoardError
from devboard.files import BoardFile, file_states, install_file, partition_of, staging_path

JOURNAL_VERSION = 1

_MISSING_FOLDERS = """
for folder; do [ -d "$folder" ] && echo 0 || echo 1; done
"""


@dataclass(frozen=True)
class Entry:
    """A path as it was before nnsl first changed it. Without a backup, it did not exist."""

    path: str
    backup: str | None = None
    mode: int = 0
    is_folder: bool = False


class Journal:
    def __init__(self, board: Board, folder: Path) -> None:
        self._board = board
        self._folder = folder
        self._file = folder / "journal.json"
        self._fingerprint = board.info().fingerprint
        self.entries = self._load() if self._file.exists() else []

    def install(self, file: BoardFile) -> None:
        """Put a file on the board, once there is a record from which to undo that."""
        if all(entry.path != str(file.path) for entry in self.entries):
            self._folder.mkdir(parents=True, exist_ok=True)
            self.entries += self._snapshot(file.path)
            self._save()
        install_file(self._board, file)

    def roll_back(self) -> None:
        """Restore every byte and mode. If this is interrupted, it can be run again."""
        paths = [PurePosixPath(entry.path) for entry in self.entries]
        read_only = {partition_of(path) for path in paths if not path.is_relative_to("/data")}
        for partition in read_only:
            self._board.make_writable(partition)
        for entry, path in reversed(list(zip(self.entries, paths, strict=True))):
            if entry.backup:
                install_file(self._board, BoardFile(path, self._folder / entry.backup, entry.mode))
            elif entry.is_folder:
                # One that someone else has put files in stays.
                self._board.run(["rmdir", path], check=False)
            else:
                self._board.run(["rm", "-f", path, staging_path(path)])
        self._board.run(["sync"])
        if read_only:
            self._board.reboot()
        self.entries = []
        self._file.unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _snapshot(self, path: PurePosixPath) -> list[Entry]:
        (state,) = file_states(self._board, [path])
        if state:
            self._board.pull(path, self._folder / state.sha256)
            return [Entry(str(path), state.sha256, state.mode)]
        folders = [str(folder) for folder in reversed(path.parents)]
        missing = self._board.script(_MISSING_FOLDERS, *folders).text.split()
        made = [
            Entry(name, is_folder=True)
            for name, flag in zip(folders, missing, strict=True)
            if flag == "1"
        ]
        return [*made, Entry(str(path))]

    def _load(self) -> list[Entry]:
        try:
            document = json.loads(self._file.read_bytes())
            version = document["version"]
            if version != JOURNAL_VERSION:
                raise BoardError(f"{self._file} has version {version}, which needs a newer nnsl")
            fingerprint, entries = (
                document["fingerprint"],
                [Entry(**each) for each in document["entries"]],
            )
        except (ValueError, LookupError, TypeError) as error:
            raise BoardError(f"the journal {self._file} is damaged: {error}") from error
        if fingerprint != self._fingerprint:
            raise BoardError(
                f"{self._board.serial} has been flashed since nnsl changed it, so its backups no "
                f"longer fit; delete {self._folder} to start afresh"
            )
        return entries

    def _save(self) -> None:
        entries = [asdict(entry) for entry in self.entries]
        partial = self._file.with_suffix(".partial")
        with partial.open("w") as file:
            json.dump(
                {"version": JOURNAL_VERSION, "fingerprint": self._fingerprint, "entries": entries},
                file,
                indent=1,
            )
            file.flush()
            os.fsync(file.fileno())
        partial.replace(self._file)


def journal_folder(parent: Path, serial: str) -> Path:
    return parent / quote(serial, safe="")


@contextmanager
def open_journal(board: Board, parent: Path) -> Iterator[Journal]:
    """Return the board's journal, and keep other runs from changing the board meanwhile."""
    folder = journal_folder(parent, board.serial)
    parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(f"{folder}.lock").acquire(timeout=0)
    except Timeout as error:
        raise BoardError(f"another run of nnsl is using {board.serial}") from error
    with lock:
        yield Journal(board, folder)
