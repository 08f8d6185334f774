"""The three places that each hold a journal with its backups: /vendor, /data and this machine.

A copy in /vendor shares the fate of the changes there. It survives a wiped or unmountable /data,
and goes when the partition is flashed. A copy in /data is the only one that the shell user can
write. This machine's copy is what is left of a board that no longer boots.

A Linux board has only the copy that stands for the one in /data, beside the deployment's folder.
"""

import hashlib
import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath

from devboard._journal_format import Record
from devboard.board import Board
from devboard.errors import TransferError
from devboard.storage import file_sha256, write_atomically

# SELinux lets the shell user read /vendor/etc, and not the rest of /vendor.
VENDOR_COPY = PurePosixPath("/vendor/etc/nnsl-journal")

_JOURNAL = "journal.json"

_LIST = """
read -r boot </proc/sys/kernel/random/boot_id; echo "$boot"
for place; do
  for path in "${place%/*}" "$place" "$place"/*; do [ ! -e "$path" ] || printf '%s\\n' "$path"; done
done
"""
# The shell user must be able to carry on with a journal that root has begun.
_MAKE_FOLDER = """
trap "" HUP TERM
[ -d "$1" ] || mkdir -m 755 "$1" || exit
case $1 in /data/local/tmp/nnsl-journal) chown shell:shell "$1" 2>/dev/null ;; esac
exit 0
"""
# The arguments are pairs of a hash and a name, with the journal last, so that no power cut leaves a
# journal without its backups. Each file has been pushed as HASH.new.
_COMMIT = """
trap "" HUP TERM
flush() { fsync "$@" 2>/dev/null || sync "$@"; }
cd "$1" && shift || exit
while [ $# != 0 ]; do
  case $(sha256sum <"$1.new") in "$1"*) ;; *) echo "$2 arrived damaged" >&2; exit 1 ;; esac
  flush "$1.new" && mv -f "$1.new" "$2" || exit
  shift 2
done
flush . ..
"""
_ERASE = """
trap "" HUP TERM
rm -f "$1/journal.json" && rm -rf "$1" || exit
fsync "${1%/*}" 2>/dev/null || sync "${1%/*}"
"""


class JournalCopies:
    """Reads every copy of a board's journal, and writes them. `folder` holds this machine's.

    `vendor`, `data` and `host` are the copies as they were read, or None for one that is missing or
    damaged. `damage` says what is wrong with each damaged one. `has_data` is false if the board has
    not mounted /data.
    """

    def __init__(self, board: Board, folder: Path) -> None:
        self._board, self._folder = board, folder
        self._data_place = data_place = board.paths.journal
        listed = board.script(_LIST, data_place, *[VENDOR_COPY] * board.is_android).stdout
        self.boot_id, *lines = os.fsdecode(listed).splitlines()
        self._paths = set(map(PurePosixPath, lines))
        self.has_data = data_place.parent in self._paths
        self.damage: list[str] = []
        self.vendor, self.data = (
            self._read(VENDOR_COPY / _JOURNAL),
            self._read(data_place / _JOURNAL),
        )
        self.host = self._read(folder / _JOURNAL)

    def exists(self, place: PurePosixPath) -> bool:
        """Say whether the board has this copy's folder, whatever is in it."""
        return place in self._paths

    def backup(self, sha256: str, original: PurePosixPath | None = None) -> Path | None:
        """Return a sound backup on this machine, or None if there is none anywhere.

        One that is missing or damaged here is fetched from the board: from a copy of the journal,
        or from the `original` path if that still has this content.
        """
        local = self._folder / sha256
        if local.is_file() and file_sha256(local) == sha256:
            return local
        places = self._data_place, VENDOR_COPY
        sources = [place / sha256 for place in places if self.exists(place)]
        for source in filter(None, (*sources, original)):
            with suppress(TransferError):
                if hashlib.sha256(content := self._board.read(source)).hexdigest() == sha256:
                    self.add_backup(content)
                    return local
        return None

    def add_backup(self, content: bytes) -> str:
        """Store a backup on this machine, and return its name. `write` takes it to the board."""
        sha256 = hashlib.sha256(content).hexdigest()
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / sha256, content)
        return sha256

    def write(self, place: PurePosixPath, record: Record) -> None:
        """Replace a copy on the board in one step. A refusal is a TransferError."""
        entries = [each for each in record.entries if each.is_system or place != VENDOR_COPY]
        names = {each.backup for each in entries if each.backup}
        lacking = {name: self.backup(name) for name in names if place / name not in self._paths}
        if not self.exists(place):
            self._run(_MAKE_FOLDER, place)
            self._paths.add(place)
        pairs = []
        for name, backup in lacking.items():
            if backup:
                self._board.push(backup, place / f"{name}.new")
                pairs += [name, name]
        sha256 = hashlib.sha256(content := record.to_bytes()).hexdigest()
        self._board.push(content, place / f"{sha256}.new")
        self._run(_COMMIT, place, *pairs, sha256, _JOURNAL)
        self._paths.update(place / name for name in pairs)

    def erase(self, place: PurePosixPath) -> None:
        """Delete a copy on the board with its backups, if it is there."""
        if self.exists(place):
            self._run(_ERASE, place)
            self._paths = {path for path in self._paths if not path.is_relative_to(place)}

    def erase_backups(self, place: PurePosixPath, names: Iterable[str]) -> None:
        """Delete some backups from a copy on the board."""
        paths = {place / name for name in names}
        self._board.run(["rm", "-f", "--", *paths])
        self._paths -= paths

    def write_here(self, record: Record) -> None:
        """Replace this machine's copy."""
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / _JOURNAL, record.to_bytes())

    def erase_here(self) -> None:
        """Delete this machine's copy with its backups."""
        (self._folder / _JOURNAL).unlink(missing_ok=True)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _read(self, path: PurePosixPath | Path) -> Record | None:
        source = str(path) if isinstance(path, Path) else f"{path} on {self._board.name}"
        parse = partial(Record.parse, source=source, is_on_linux=not self._board.is_android)
        try:
            if isinstance(path, Path):
                return parse(path.read_bytes()) if path.exists() else None
            return parse(self._board.read(path)) if path in self._paths else None
        except (ValueError, TransferError) as error:
            self.damage.append(f"the journal {source} is damaged ({error})")
            return None

    def _run(self, script: str, place: PurePosixPath, *arguments: str) -> None:
        if (result := self._board.script(script, place, *arguments, check=False)).status:
            raise TransferError(f"cannot write {place} on {self._board.name}: {result.message}")
