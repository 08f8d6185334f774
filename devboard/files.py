"""Files on a board, replaced in one step or not at all."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from devboard.board import Board
from devboard.errors import CommandError, TransferError
from devboard.storage import file_sha256

# So many paths fit in one command, however long they are in practice.
_PATHS_PER_COMMAND = 100
# The blocks that a file system has, that are used and that are free. Its name may hold spaces.
_DF_ROW = re.compile(r"\s\d+\s+\d+\s+(\d+)\s")

_DESCRIBE = """
for path; do
  if [ -f "$path" ]; then echo "$(stat -L -c %a "$path") $(sha256sum <"$path")"; else echo; fi
done
"""
# SELinux may deny even a look at a file, and only the error tells that from a missing one.
# To `test`, a file that SELinux hides looks missing. `stat` names the reason, where Android's `ls`
# may name a wrong one.
_EXAMINE = """
for path; do
  if [ -L "$path" ]; then printf 'link %s\\n' "$(readlink "$path")"
  elif [ -d "$path" ]; then echo folder
  elif [ -f "$path" ] && hash=$(sha256sum <"$path"); then echo "$(stat -c %a "$path") $hash"
  elif [ -e "$path" ]; then echo hidden
  else case $(stat "$path" 2>&1) in *"Permission denied"*) echo hidden ;; *) echo none ;; esac
  fi
done
"""
_LABELS = 'for path; do echo "$(stat -c %C "$path" 2>/dev/null)"; done'

# The staged file gets its mode, owner and label, and reaches the disk, before it gets its name. So
# no power cut can leave a system file that Android may not read. By default it takes the label of
# the file that it replaces, or else that of its folder until restorecon has had its say.
# The script ignores a hang-up, so that it runs to its end if the connection breaks.
_COMMIT = """
trap "" HUP
staged=$1 target=$2 hash=$3 mode=$4 label=$5 owner=$6 folder=${2%/*} is_guess=
flush() { fsync "$1" 2>/dev/null || sync "$1"; }
[ "$(sha256sum <"$staged" | cut -c 1-64)" = "$hash" ] || { rm -f "$staged"; exit 9; }
mkdir -p "$folder" && chmod "$mode" "$staged" || exit
case $target in /data/*) exec mv -f "$staged" "$target" ;; esac
if [ -f "$target" ] && [ ! -L "$target" ]; then
  label=${label:-$(stat -c %C "$target" 2>/dev/null)} owner=${owner:-$(stat -c %u:%g "$target")}
elif [ -z "$label" ]; then
  label=$(stat -c %C "$folder/." 2>/dev/null) is_guess=1
fi
if [ -n "$owner" ] && [ "$owner" != "$(stat -c %u:%g "$staged")" ]; then
  chown "$owner" "$staged" && chmod "$mode" "$staged" || exit
fi
case $label in
  "$(stat -c %C "$staged" 2>/dev/null)") ;;
  *:*:*) chcon "$label" "$staged" || exit ;;
esac
flush "$staged" && mv -f "$staged" "$target" || exit
[ -z "$is_guess" ] || restorecon "$target" || exit
flush "$folder"
"""
# A Linux board may lose its power at any time, and the file then has its old content or its new.
_COMMIT_ON_LINUX = """
trap "" HUP TERM
staged=$1 target=$2 hash=$3 mode=$4
[ "$(sha256sum <"$staged" | cut -c 1-64)" = "$hash" ] || { rm -f "$staged"; exit 9; }
[ ! -d "$target" ] || [ -L "$target" ] || { rm -f "$staged"; echo "it is a folder"; exit 1; }
[ ! -d "$target" ] || rm "$target"
chmod "$mode" "$staged" && sync "$staged" && mv -f "$staged" "$target" && sync "${target%/*}"
"""
_STAGED_NAME = ".nnsl-incoming"
_DAMAGED = 9
_REMOVE = """
rm -f -- "$@" || exit
folder=
for path; do
  [ "$folder" != "${path%/*}" ] && folder=${path%/*} && [ -d "$folder" ] || continue
  fsync "$folder" 2>/dev/null || sync "$folder" || exit
done
"""


@dataclass(frozen=True)
class FileState:
    """A file's permission bits and the hash of its content."""

    mode: int
    sha256: str


@dataclass(frozen=True)
class PathState:
    """What is at a path. `value` is a file's hash or a link's target, and otherwise None.

    `is_hidden` says that adbd's current user may not read it, or may not even look for it.
    """

    exists: bool
    value: str | None = None
    mode: int = 0
    is_link: bool = False
    is_hidden: bool = False


@dataclass(frozen=True)
class BoardFile:
    """What a file on a board is to hold.

    `label` is its SELinux context and `owner` is `UID:GID`. Without them it keeps those of the file
    that it replaces, or gets the usual ones for its path. Below /data, and on Linux, both
    are ignored.
    """

    path: PurePosixPath
    content: Path | bytes
    mode: int = 0o644
    label: str | None = None
    owner: str | None = None

    @property
    def size(self) -> int:
        """The length of its content in bytes."""
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def state(self) -> FileState:
        """Return what `file_states` will say once the file is installed."""
        if isinstance(self.content, bytes):
            return FileState(self.mode, hashlib.sha256(self.content).hexdigest())
        return FileState(self.mode, file_sha256(self.content))


def file_states(board: Board, paths: Sequence[PurePosixPath]) -> list[FileState | None]:
    """Return each file's mode and hash, or None if there is no such file that may be read."""
    states: list[FileState | None] = []
    for first in range(0, len(paths), _PATHS_PER_COMMAND):
        some = paths[first : first + _PATHS_PER_COMMAND]
        for line in board.script(_DESCRIBE, *some).stdout.decode().splitlines():
            match line.split():
                case [mode, sha256, _]:
                    states.append(FileState(int(mode, 8), sha256))
                case _:
                    states.append(None)
    return states


def path_states(board: Board, paths: Sequence[str]) -> dict[str, PathState]:
    """Return what is at each path. Unlike `file_states`, this does not follow a link."""
    states = {}
    for first in range(0, len(paths), _PATHS_PER_COMMAND):
        some = paths[first : first + _PATHS_PER_COMMAND]
        for path, line in zip(some, board.script(_EXAMINE, *some).text.split("\n"), strict=True):
            match line.partition(" ")[::2]:
                case "link", target:
                    states[path] = PathState(True, target, is_link=True)
                case mode, rest if mode.isdecimal():
                    states[path] = PathState(True, rest.split()[0], int(mode, 8))
                case word, _:
                    states[path] = PathState(word != "none", is_hidden=word == "hidden")
    return states


def file_labels(board: Board, paths: Sequence[PurePosixPath]) -> list[str | None]:
    """Return each path's SELinux context, or None if it is missing or has none."""
    lines = board.script(_LABELS, *paths).stdout.decode(errors="replace").splitlines()
    return [line if line.count(":") >= 2 else None for line in lines]


def free_bytes(board: Board, folder: PurePosixPath) -> int:
    """Return the room on a folder's file system. It is a CommandError if `df` does not say."""
    output = board.run(["df", "-P", "-k", folder]).text
    if row := _DF_ROW.search(output.rpartition("\n")[2]):
        return int(row[1]) * 1024
    raise CommandError(f"df does not say how much room {folder} has on {board.serial}")


def partition_of(path: PurePosixPath) -> PurePosixPath:
    """Return the folder on a path's file system in which Android parses no file."""
    if path.is_relative_to("/data"):
        return PurePosixPath("/data/local/tmp")
    return PurePosixPath(*path.parts[:2])


def physical_path(board: Board, path: str) -> PurePosixPath:
    """Return the path of a file on the partition that really holds it.

    On a board with no ODM partition, /odm's folders are links into /vendor/odm.
    """
    given = PurePosixPath(path)
    if not given.is_relative_to("/odm"):
        return given
    folder = board.run(["readlink", "-f", given.parent], check=False).text
    return PurePosixPath(folder, given.name) if folder else given


def staging_path(path: PurePosixPath) -> PurePosixPath:
    """Return where a file waits on Android, on the same file system, until it becomes `path`."""
    return partition_of(path) / _STAGED_NAME


def staging_path_on(board: Board, path: PurePosixPath) -> PurePosixPath:
    """Return where a file waits on a board of any kind, until it is renamed to `path`."""
    return staging_path(path) if board.is_android else path.with_name(_STAGED_NAME)


def install_file(board: Board, file: BoardFile) -> None:
    """Push under a temporary name, check the hash, and rename.

    Outside Android's /data the file is on the disk when this returns, so files land in order.
    """
    staged = staging_path_on(board, file.path)
    board.push(file.content, staged)
    attributes = file.state().sha256, f"{file.mode:o}", file.label or "", file.owner or ""
    commit = _COMMIT if board.is_android else _COMMIT_ON_LINUX
    result = board.script(commit, staged, file.path, *attributes, check=False)
    if result.status:
        cause = "it arrived damaged" if result.status == _DAMAGED else result.message
        raise TransferError(f"cannot install {file.path} on {board.serial}: {cause}")


def remove_file(board: Board, path: PurePosixPath) -> None:
    """Delete a file if it exists. The deletion is on the disk when this returns."""
    remove_files(board, [path])


def remove_files(board: Board, paths: Sequence[PurePosixPath]) -> None:
    """Do as `remove_file` for many files, in no certain order."""
    for first in range(0, len(paths), _PATHS_PER_COMMAND):
        board.script(_REMOVE, *paths[first : first + _PATHS_PER_COMMAND])
