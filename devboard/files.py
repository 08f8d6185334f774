"""Files on a board, replaced in one step or not at all."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from devboard.board import Board
from devboard.errors import TransferError

_DESCRIBE = """
for path; do
  if [ -f "$path" ]; then echo "$(stat -L -c %a "$path") $(sha256sum <"$path")"; else echo; fi
done
"""
# Once begun, it goes on to the label even if the connection breaks.
_COMMIT = """
trap "" HUP
[ "$(sha256sum <"$1" | cut -c 1-64)" = "$3" ] || { rm -f "$1"; exit 9; }
mkdir -p "${2%/*}" && chmod "$4" "$1" && mv -f "$1" "$2" && restorecon "$2"
"""
_DAMAGED = 9


@dataclass(frozen=True)
class FileState:
    mode: int
    sha256: str


@dataclass(frozen=True)
class BoardFile:
    """What a file on a board is to hold."""

    path: PurePosixPath
    content: Path | bytes
    mode: int = 0o644

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def state(self) -> FileState:
        if isinstance(self.content, bytes):
            return FileState(self.mode, hashlib.sha256(self.content).hexdigest())
        with self.content.open("rb") as file:
            return FileState(self.mode, hashlib.file_digest(file, "sha256").hexdigest())


def file_states(board: Board, paths: Sequence[PurePosixPath]) -> list[FileState | None]:
    """Return each file's mode and hash, or None if there is no such file."""
    lines = board.script(_DESCRIBE, *paths).stdout.decode().splitlines()
    return [
        FileState(int(words[0], 8), words[1]) if words else None for words in map(str.split, lines)
    ]


def free_bytes(board: Board, folder: PurePosixPath) -> int:
    return int(board.run(["df", "-P", "-k", folder]).text.splitlines()[-1].split()[3]) * 1024


def partition_of(path: PurePosixPath) -> PurePosixPath:
    """Return the folder on a path's file system in which Android parses no file."""
    return (
        PurePosixPath("/data/local/tmp")
        if path.is_relative_to("/data")
        else PurePosixPath(*path.parts[:2])
    )


def staging_path(path: PurePosixPath) -> PurePosixPath:
    return partition_of(path) / ".nnsl-incoming"


def install_file(board: Board, file: BoardFile) -> None:
    """Push under a temporary name, check the hash, and rename."""
    staged = staging_path(file.path)
    board.push(file.content, staged)
    result = board.script(
        _COMMIT, staged, file.path, file.state().sha256, f"{file.mode:o}", check=False
    )
    if result.status:
        cause = "it arrived damaged" if result.status == _DAMAGED else result.message
        raise TransferError(f"cannot install {file.path} on {board.serial}: {cause}")
