"""What a deploy has left on a board that no journal accounts for, and how to take it away.

That is the state after a deploy of the first release whose machine is gone. With no backups, what
nnsl added can be removed, but what it replaced or retired cannot come back.
"""

import itertools
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from devboard._init_script import INIT_SCRIPT, MARK, scripted_services
from devboard._later_edits import save_copy, without_block
from devboard._policy_files import BLOCK_COMMENTS
from devboard.board import Board
from devboard.declaring import Declarer, manifests_without, unstarted_instances
from devboard.errors import TransferError
from devboard.files import BoardFile, file_states, install_file, partition_of, remove_file
from devboard.journal import Journal
from devboard.layout import DATA_FOLDER, INSTANCE, Deployment, Mode
from devboard.service import is_registered, stop_init_services
from devboard.tree import BoardTree
from vintf import DocumentError, FileTree
from vintf.init_rc import vendor_services

_SYSTEM_FILES = """
for path in /vendor/lib*/libnnsl*.so /vendor/lib*/nnsl "$@"; do
  [ ! -e "$path" ] || echo "$path"
done
"""
_WORK_FILES = """
for path in "$1"/nnsl-* "$1"/libnnsl*.so "$1"/cases-* "$1"/tests "$2" "$3" \\
  "$1"/libneuralnetworks.so "$1"/runtime; do
  [ ! -e "$path" ] || printf '%s\\n' "$path"
done
"""
# nnsl's library exports this function, whatever its file is called.
_LIBRARY_MARK = b"nnsl_getAbsentDevice"


@dataclass(frozen=True)
class Leftovers:
    """What is nnsl's on a board.

    `instances` are declared, `blocks` are the SELinux files with a block of nnsl's, and
    `system_files` and `work_files` are in the order to delete them. `doubtful` files have nnsl's
    names, but nothing shows that a deploy brought them; an image may have them built in.
    """

    instances: list[str] = field(default_factory=list)
    blocks: list[str] = field(default_factory=list)
    system_files: list[str] = field(default_factory=list)
    work_files: list[str] = field(default_factory=list)
    doubtful: list[str] = field(default_factory=list)

    @property
    def in_system(self) -> list[str]:
        """Each thing outside /data, in words for the user."""
        return [
            *(f"the declaration of {name}" for name in self.instances),
            *self.system_files,
            *(f"nnsl's block in {path}" for path in self.blocks),
        ]


def find_leftovers(board: Board, *, by_name: bool, trusts_record: bool = True) -> Leftovers:
    """Look for what only a deploy writes: its rc file, its SELinux blocks and its record.

    With `by_name`, nnsl's programs in its work folder count too, and so does a declared instance
    that nothing starts, if it has the default name or nnsl's service lies unused in /vendor.
    Without `trusts_record`, the record and the work folder are ignored.
    """
    deployment = Deployment.read_if_sound(board) if trusts_record else None
    work_files, paths = [], board.paths
    if trusts_record:
        library = deployment.library if deployment and deployment.mode is Mode.SOCKET else ""
        found = board.script(_WORK_FILES, paths.work, library, paths.record).text.splitlines()
        # People put their own binaries into the tests' folder, so alone it shows nothing.
        # No deploy to Linux has ever been without a journal, so there a name shows nothing either.
        is_named = by_name and board.is_android and found != [str(paths.tests)]
        if str(paths.record) in found or is_named:
            work_files = [path for path in dict.fromkeys(found) if _is_in(path, paths.work)]
    if not board.is_android:
        return Leftovers(work_files=work_files)
    tree, properties = BoardTree(board), board.properties()
    script = None
    with suppress(TransferError):
        script = tree.read(INIT_SCRIPT)
    is_built_in = script is not None and not script.startswith(MARK.encode())
    if is_built_in or properties.get("ro.debuggable") != "1":
        return Leftovers(work_files=work_files)

    hal = deployment if deployment and deployment.mode is Mode.HAL else None
    files = board.script(_SYSTEM_FILES, Mode.HAL.service).text.splitlines()
    names = list(hal.instances) if hal else []
    libraries = [hal.library] if hal else []
    instances: list[str] = []
    with suppress(TransferError, DocumentError):
        if script:
            names += scripted_services(tree).values()
            libraries += _scripted_libraries(script)
        elif by_name and not hal:
            names += _abandoned_instances(board, tree, properties, str(Mode.HAL.service) in files)
        instances = list(filter(Declarer(tree, properties).is_declared, dict.fromkeys(names)))
    command = ["grep", "-l", "^[#;] nnsl begin", *BLOCK_COMMENTS]
    blocks = board.run(command, check=False).text.splitlines()
    if not (script or hal or instances or blocks):
        return Leftovers(work_files=work_files, doubtful=files if by_name else [])
    own = [path for path in dict.fromkeys(libraries) if _is_own_library(board, path)]
    files = list(dict.fromkeys([*own, *files, *([INIT_SCRIPT] if script else [])]))
    return Leftovers(instances, blocks, files, work_files)


def remove_leftovers(journal: Journal, *, by_name: bool) -> Leftovers:
    """Take away what `find_leftovers` finds, and return that. It can be run again if interrupted.

    Each system file is first copied to this machine, since no journal says whose it is.
    """
    board = journal.board
    if (found := find_leftovers(board, by_name=by_name)).in_system:
        board.make_writable("/vendor")
        found = find_leftovers(board, by_name=by_name)  # root sees more
        _remove_from_system(journal, found)
    if found.work_files:
        board.run(["rm", "-rf", "--", *found.work_files])
        board.run(["rmdir", board.paths.work], check=False)
    return found


def _remove_from_system(journal: Journal, found: Leftovers) -> None:
    board, tree = journal.board, BoardTree(journal.board)

    def replace_file(path: PurePosixPath, content: bytes | None) -> None:
        journal.check_lease()
        if (state := file_states(board, [path])[0]) is None:
            board.run(["rm", "-rf", "--", path])  # QNN's folder
            return
        save_copy(path, board.read(path), journal.edited_folder)
        if content is None:
            remove_file(board, path)
        else:
            board.make_writable(partition_of(path))
            install_file(board, BoardFile(path, content, state.mode))

    journal.require_reboot()
    services = scripted_services(tree)
    for path, content in manifests_without(board, found.instances).items():
        replace_file(path, content)
    stop_init_services(board, services)
    if INIT_SCRIPT in found.system_files:
        board.run(["rm", "-rf", DATA_FOLDER], check=False)
    for name in found.system_files:
        replace_file(PurePosixPath(name), None)
    for name in found.blocks:
        if (rest := without_block(name, board.read(name))) is not None:
            replace_file(PurePosixPath(name), rest)


def _abandoned_instances(
    board: Board, tree: FileTree, properties: dict[str, str], has_service: bool
) -> list[str]:
    names = unstarted_instances(tree, properties)
    if has_service or INSTANCE not in names:
        return names if has_service else []
    # AOSP's sample service has the same default instance, and people start that by hand.
    programs = {path for path in tree.files("/vendor/bin/hw") if "neuralnetworks" in path}
    is_run_by_hand = programs - {service.program for service in vendor_services(tree)}
    return [] if is_run_by_hand or is_registered(board, INSTANCE) else [INSTANCE]


def _scripted_libraries(script: bytes) -> list[str]:
    words = script.decode(errors="replace").split()
    return [path for flag, path in itertools.pairwise(words) if flag == "--library"]


def _is_own_library(board: Board, path: str) -> bool:
    """A deploy may have served the vendor's library where it lay. toybox cannot grep a binary."""
    with suppress(TransferError):
        return _is_in(path, "/vendor") and _LIBRARY_MARK in board.read(path)
    return False


def _is_in(path: str, folder: str | PurePosixPath) -> bool:
    return PurePosixPath(path).is_relative_to(folder) and ".." not in PurePosixPath(path).parts
