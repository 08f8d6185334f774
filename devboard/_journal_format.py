"""What a journal holds, and its form as `journal.json`."""

import json
import re
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Self

from devboard.errors import BoardError

JOURNAL_VERSION = 2

_SHA256 = re.compile(r"[0-9a-f]{64}")


class Kind(StrEnum):
    """What a journal's entry is about."""

    FILE = "file"
    FOLDER = "folder"  # made for a file, and removed again if it is empty
    TREE = "tree"  # a folder of nnsl's alone, removed with all that it holds
    LINK = "link"  # a symbolic link that a file has replaced
    PROPERTY = "property"
    SELINUX = "selinux"


@dataclass(frozen=True)
class Entry:
    """Something as it was before nnsl first changed it.

    `before` is a file's hash, which names its backup, a link's target, or a setting's value; it is
    None for what did not exist. `after` is the same for what nnsl put there, with `after_mode`.
    `previous` is what the path held just before that last write, and so still holds if the write
    was interrupted. `mode`, `label` and `owner` are the old file's; a journal of version 1 has only
    `mode`. A change that the next boot undoes has the `boot_id` in which it was made.

    `is_on_linux` is not stored, since it follows from the board that the journal is of.
    """

    kind: Kind
    name: str
    before: str | None = None
    after: str | None = None
    mode: int = 0
    boot_id: str | None = None
    label: str | None = None
    owner: str | None = None
    after_mode: int | None = None
    previous: str | None = None
    is_on_linux: bool = False

    @property
    def path(self) -> PurePosixPath:
        """The name of a file, link or folder as a path."""
        return PurePosixPath(self.name)

    @property
    def is_file(self) -> bool:
        """Whether nnsl has written or deleted a file at this path."""
        return self.kind in (Kind.FILE, Kind.LINK)

    @property
    def is_system(self) -> bool:
        """Whether this is a lasting change of a read-only partition of Android, such as /vendor."""
        return not (self.is_on_linux or self.boot_id or self.path.is_relative_to("/data"))

    @property
    def backup(self) -> str | None:
        """The name of the old file's backup, if there was an old file."""
        return self.before if self.kind is Kind.FILE else None


@dataclass(frozen=True)
class Record:
    """One copy of a journal.

    `stale_boot` is a boot that has read files which have changed since. `instances` are those that
    nnsl has declared or withdrawn, each with whether it was declared before. `unfinished` names a
    job that has begun and not ended. `is_on_board` is false if no board has a copy of it.
    """

    fingerprint: str = ""
    stale_boot: str | None = None
    entries: list[Entry] = field(default_factory=list)
    instances: dict[str, bool] = field(default_factory=dict)
    unfinished: str = ""
    is_on_board: bool = False

    @classmethod
    def parse(cls, content: bytes, source: str, *, is_on_linux: bool = False) -> Self:
        """Read a `journal.json`. Damage is a ValueError, and a newer version a BoardError."""
        try:
            document = json.loads(content)
            if (version := document["version"]) > JOURNAL_VERSION:
                raise BoardError(f"{source} has version {version}, which needs a newer nnsl")
            record = cls(
                str(document["fingerprint"]),
                document["stale_boot"],
                [
                    Entry(**each | {"kind": Kind(each["kind"])}, is_on_linux=is_on_linux)
                    for each in document["entries"]
                ],
                dict(document.get("instances", {})),
                str(document.get("unfinished", "")),
                bool(document.get("is_on_board")),
            )
            for entry in record.entries:
                _check(entry)
        except (LookupError, TypeError, RecursionError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from error
        return record

    def to_bytes(self) -> bytes:
        """Return the content of its `journal.json`."""
        document = asdict(self)
        for entry in document["entries"]:
            del entry["is_on_linux"]
        return json.dumps({"version": JOURNAL_VERSION} | document, indent=1).encode()


def _check(entry: Entry) -> None:
    """Anyone with adb can write a journal, and its names become paths here and on the board."""
    texts = entry.before, entry.after, entry.boot_id, entry.label, entry.owner, entry.previous
    if entry.kind in (Kind.PROPERTY, Kind.SELINUX):
        is_sound = isinstance(entry.name, str) and entry.boot_id is not None
    else:
        parts = entry.path.parts
        is_sound = entry.path.is_absolute() and len(parts) > 2 and ".." not in parts
        is_sound &= entry.kind is not Kind.TREE or not entry.is_system
    is_sound &= all(isinstance(each, str | None) for each in texts)
    is_sound &= isinstance(entry.mode, int) and isinstance(entry.after_mode, int | None)
    if not is_sound or (entry.backup is not None and not _SHA256.fullmatch(entry.backup)):
        raise ValueError(f"the entry for {entry.name!r} is not valid")
