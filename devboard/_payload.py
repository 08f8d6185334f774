"""Where on a board each of a bundle's files goes, and whether the board can load it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from devboard.board import Board
from devboard.bundle import Bundle
from devboard.errors import BundleError
from devboard.files import BoardFile
from devboard.layout import Mode, runtime_folder
from vintf import LinkerError
from vintf.elf import HEXAGON, Elf, read_elf

_QNN_PREFIX = "libQnn"


@dataclass(frozen=True)
class Payload:
    """The files of a deploy. `qnn_folder` is "" unless QNN has a folder of its own.

    `delegate` and `runtime` are None if the bundle has none.
    """

    files: list[BoardFile]
    library: PurePosixPath
    qnn_folder: str
    delegate: PurePosixPath | None
    runtime: PurePosixPath | None


def lay_out(
    board: Board,
    bundle: Bundle,
    mode: Mode,
    library_name: str,
    vendor_files: Sequence[Path],
    test_binaries: Sequence[Path],
) -> Payload:
    """Give each file its place. A file that the board could not load is a BundleError."""
    service = _read_elf(bundle.service)
    if service is None or _read_elf(bundle.library) is None:
        raise BundleError(f"{bundle.library if service else bundle.service} is not an ELF file")
    paths, is_hal = board.paths, mode is Mode.HAL
    folder = mode.library_folder(service.bits) if is_hal else paths.work
    # Phones keep their own QNN under the same names, and its releases cannot be mixed.
    qnn_folder = folder / "nnsl"
    files = [BoardFile(folder / library_name, bundle.library)]
    beside = {**bundle.beside_library, **{path.name: path for path in vendor_files}}
    for name, path in beside.items():
        if is_hal and name.startswith(_QNN_PREFIX):
            place = qnn_folder
        elif is_hal and (elf := _read_elf(path)) and elf.machine == HEXAGON:
            place = mode.skeleton_folder
        else:
            place = folder
        files.append(BoardFile(place / name, path))
    files += [
        BoardFile(mode.service if is_hal else paths.service, bundle.service, 0o755),
        BoardFile(paths.client, bundle.client),
        BoardFile(paths.conformance, bundle.conformance, 0o755),
        BoardFile(paths.probe, bundle.probe, 0o755),
    ]
    delegate = runtime = None
    if bundle.delegate:
        delegate = paths.work / bundle.delegate.name
        files.append(BoardFile(delegate, bundle.delegate))
    if bundle.runtime:
        runtime = runtime_folder(board) / bundle.runtime.name
        files.append(BoardFile(runtime, bundle.runtime))
    if is_hal:
        # The shell user may run nothing in /vendor/bin/hw, and lists devices with this copy.
        files.append(BoardFile(paths.service, bundle.own_service or bundle.service, 0o755))
    page_size = board.system.page_size()
    for file in files:
        _check_loadable(file, service, page_size)
    files += [BoardFile(paths.tests / path.name, path, 0o755) for path in test_binaries]
    _check_names(files)
    has_qnn = any(file.path.parent == qnn_folder for file in files)
    return Payload(
        files, folder / library_name, str(qnn_folder) if has_qnn else "", delegate, runtime
    )


def _check_names(files: Sequence[BoardFile]) -> None:
    seen: set[PurePosixPath] = set()
    for file in files:
        if file.path in seen or not file.path.name.isprintable():
            raise BundleError(f"{str(file.path)!r} is named twice, or holds a control character")
        seen.add(file.path)


def _check_loadable(file: BoardFile, service: Elf, page_size: int) -> None:
    path = file.content
    if isinstance(path, bytes) or (elf := _read_elf(path)) is None or elf.machine == HEXAGON:
        return
    if (elf.machine, elf.bits) != (service.machine, service.bits):
        raise BundleError(
            f"{path} is {elf.bits}-bit {elf.machine}, "
            f"and the service {service.bits}-bit {service.machine}"
        )
    if elf.alignment < page_size:
        raise BundleError(
            f"{path} is aligned to {elf.alignment} bytes, and the board's pages have {page_size}; "
            f"link it with -Wl,-z,max-page-size={page_size}"
        )


def _read_elf(path: Path) -> Elf | None:
    """Return a file's ELF headers, or None if it is some other kind of file."""
    try:
        content = path.read_bytes()
        return read_elf(content, str(path)) if content.startswith(b"\x7fELF") else None
    except OSError as error:
        raise BundleError(f"cannot read {path}: {error.strerror}") from error
    except LinkerError as error:
        raise BundleError(str(error)) from error
