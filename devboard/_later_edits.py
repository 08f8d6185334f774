"""Files that someone has edited after nnsl changed them. No such edit may be lost."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from devboard._policy_files import BLOCK_COMMENTS, with_block
from devboard.board import Board
from devboard.storage import write_atomically
from vintf import DeviceManifest, Form, Instance, Manifest, ManifestError

_COPY = """
mkdir -p "${2%/*}" && cat "$1" >"$2" || exit
case $2 in /data/local/tmp/nnsl-edited/*) chown -R shell:shell "${2%/*}" ;; esac
fsync "$2" 2>/dev/null || sync "$2"
"""

# The names of the SELinux types that nnsl adds hold this.
_OWN_TYPE = b"_nnsl"


@dataclass(frozen=True)
class KeptEdit:
    """A later edit of the file `name`. It stays in that file, unless there is a `copy` of it.

    `copy` is on this machine. A configuration file also has a `copy_on_board`.
    """

    name: str
    copy: Path | None = None
    copy_on_board: str | None = None

    def __str__(self) -> str:
        start = f"{self.name} was edited after nnsl changed it."
        if self.copy is None:
            return f"{start} That edit stays in the file."
        on_board = f"on the board as {self.copy_on_board}, and " if self.copy_on_board else ""
        return f"{start} That version is {on_board}kept as {self.copy}"


def is_manifest(path: PurePosixPath) -> bool:
    """Say whether a path is that of a VINTF manifest or of a fragment."""
    return "vintf" in path.parts or path.match("manifest*.xml")


def is_shared(path: PurePosixPath) -> bool:
    """Say whether nnsl changes only a part of this file, and leaves the rest to others."""
    return is_manifest(path) or str(path) in BLOCK_COMMENTS


def without_nnsl(
    path: PurePosixPath, current: bytes, original: bytes, is_touched: Callable[[Instance], bool]
) -> bytes | None:
    """Return a shared file with nnsl's changes undone, and everyone else's kept.

    `original` is the file from before nnsl changed it, and is the result if no one else has.
    `is_touched` says whether nnsl has declared or withdrawn an instance. The result is None if the
    changes cannot be told apart, or if the board might not boot with what remains.
    """
    if comment := BLOCK_COMMENTS.get(str(path)):
        rest = with_block(current, [], comment)
        if rest.removesuffix(b"\n") == with_block(original, [], comment).removesuffix(b"\n"):
            return original
        # A rule or a label that names one of nnsl's types would not load without the block.
        return rest if rest.count(_OWN_TYPE) <= original.count(_OWN_TYPE) else None
    try:
        return _manifest_without(Manifest(current), Manifest(original), is_touched)
    except ManifestError:
        return None


def without_block(path: str, content: bytes) -> bytes | None:
    """Return an SELinux file without nnsl's block, or None if the rest of it depends on that."""
    rest = with_block(content, [], BLOCK_COMMENTS[path])
    return None if _OWN_TYPE in rest else rest


def save_copy(path: PurePosixPath, content: bytes, folder: Path) -> Path:
    """Save a board's file in `folder` on this machine, under a name that no other version has."""
    copy = folder / f"{hashlib.sha256(content).hexdigest()[:8]}-{path.name}"
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(copy, content)
    return copy


def keep_copy(board: Board, path: PurePosixPath, content: bytes, folder: Path) -> KeptEdit:
    """Save an edited file in `folder` on this machine.

    A configuration file may have been edited on the board and exist nowhere else, and this machine
    may be a CI job's that is about to be deleted. So the board keeps such a file too, if it can.
    """
    copy = save_copy(path, content, folder)
    on_board = str(board.paths.edited / copy.name)
    is_copied = "etc" in path.parts and not board.script(_COPY, path, on_board, check=False).status
    return KeptEdit(str(path), copy, on_board if is_copied else None)


def without_instances(manifest: Manifest, is_unwanted: Callable[[Instance], bool]) -> Manifest:
    """Return a manifest without some of its instances."""
    for instance in filter(is_unwanted, dict.fromkeys(manifest.instances())):
        manifest = Manifest(manifest.without_instance(instance), manifest.source)
    return manifest


def _manifest_without(
    current: Manifest, original: Manifest, is_touched: Callable[[Instance], bool]
) -> bytes | None:
    others = (without_instances(each, is_touched).content for each in (current, original))
    if len(set(others)) == 1:
        return original.content

    def differs(instance: Instance) -> bool:
        now, before = (
            {each.version for each in manifest.declarations() if each.instance == instance}
            for manifest in (current, original)
        )
        return is_touched(instance) and now != before

    result = without_instances(current, differs)
    for hal in original.hals():
        for each in (each for each in hal.declarations if differs(each.instance)):
            form = Form.FQNAME if each in hal.fqnames else Form.INTERFACE
            result = Manifest(result.with_instance(each.instance, each.version, form))
    after, before = (DeviceManifest({each.source: each.content}) for each in (result, original))
    return None if after.faults_added_to(before) else result.content
