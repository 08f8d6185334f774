"""What a deploy would change. Making a plan only reads the board."""

import difflib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from devboard.board import Board
from devboard.bundle import Bundle
from devboard.declaring import Declarer
from devboard.errors import BoardError, BundleError, LockedError, TransferError
from devboard.files import BoardFile, file_states
from devboard.layout import CLIENT, CONFORMANCE, INSTANCE, PROBE, TESTS_FOLDER, Deployment, Mode
from devboard.linking import find_cure
from devboard.tree import BoardTree
from vintf import Instance, LinkerError, OverlayTree, nnapi_instance
from vintf.elf import HEXAGON, Elf, read_elf
from vintf.linker import GENERATED_CONFIG

SOCKET_ADVICE = "`--mode socket` needs no root and no remount, but cannot run VTS or CTS"


@dataclass(frozen=True)
class Request:
    """`instances` maps each instance to its device, or to "" for the library's first NPU."""

    bundle: Bundle
    mode: Mode = Mode.HAL
    instances: Mapping[str, str] = field(default_factory=lambda: {INSTANCE: ""})
    library_name: str = "libnnsl.so"
    vendor_files: Sequence[Path] = ()
    test_binaries: Sequence[Path] = ()
    retire_old_driver: bool = False
    permissive: bool = False


@dataclass
class Plan:
    """`documents` are read at boot: each path's new content, or None to delete it."""

    deployment: Deployment
    pushes: list[BoardFile]
    documents: dict[str, bytes | None] = field(default_factory=dict)
    diffs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def lines(self) -> Iterator[str]:
        for file in self.pushes:
            yield f"push {file.content!s} to {file.path} ({file.size} bytes, mode {file.mode:o})"
        yield from self.diffs
        if self.documents:
            yield "reboot"
        if not self.pushes and not self.diffs:
            yield "every file is in place"
        yield from self.notes


def make_plan(board: Board, request: Request) -> Plan:
    properties, tree = board.properties(), BoardTree(board)
    _check_request(board, request, properties)
    previous = Deployment.read(board)
    if previous and previous.mode is Mode.HAL and request.mode is Mode.SOCKET:
        raise BoardError(
            f"{board.serial} declares a service in hal mode; run `nnsl rollback` first"
        )
    wanted = _files(request, int(board.run(["getconf", "PAGE_SIZE"]).text))
    states = file_states(board, [file.path for file in wanted])
    plan = Plan(
        Deployment(
            request.mode,
            str(wanted[0].path),
            dict(request.instances),
            permissive=request.permissive,
        ),
        [file for file, state in zip(wanted, states, strict=True) if state != file.state()],
    )
    if request.mode is Mode.HAL:
        declarer = Declarer(tree, properties)
        _declare(declarer, request, previous, plan)
        plan.documents = {
            path: new for path, new in declarer.changes.items() if new != tree.read(path)
        }
        plan.diffs = [_diff(path, tree.read(path), new) for path, new in plan.documents.items()]
    try:
        after = OverlayTree(tree, {str(file.path): file.content for file in wanted})
        if (cure := find_cure(after, plan.deployment)).edits:
            plan.diffs.append(_diff(GENERATED_CONFIG, tree.read(GENERATED_CONFIG), cure.content))
            plan.notes.append(
                f"the linker config is edited until the next boot, since {cure.failure}"
            )
    except TransferError as error:
        plan.notes.append(f"whether the library loads cannot be predicted without root: {error}")
    if request.permissive:
        plan.notes.append("SELinux is made permissive until the next boot")
    return plan


def _check_request(board: Board, request: Request, properties: Mapping[str, str]) -> None:
    bundle, info = request.bundle, board.info()
    if bundle.abi not in info.abis or bundle.api_level > info.api_level:
        level = f" at API level {bundle.api_level}" * bool(bundle.api_level)
        raise BoardError(
            f"{board.serial} runs {info.abis[0]} at API level {info.api_level}, and these binaries "
            f"are for {bundle.abi}{level}, so nothing was changed. Run `nnsl build --ndk DIR "
            f"--abi {info.abis[0]} -o bundle`, and pass `--bundle bundle`"
        )
    if "/" in request.library_name or request.library_name in ("", ".", "..", CLIENT.name):
        raise BundleError(f"{request.library_name!r} cannot be the library's file name")
    for name in request.instances:
        if "/" in name or Instance.parse(name)[0] != nnapi_instance(name):
            raise BundleError(f"{name!r} cannot name an instance")
    if request.mode is Mode.SOCKET:
        if request.retire_old_driver:
            raise BundleError("retiring the old driver changes /vendor, so it needs hal mode")
        return
    if not info.debuggable:
        raise LockedError(f"{board.serial} is a production build, without root; {SOCKET_ADVICE}")
    if properties.get("ro.boot.verifiedbootstate", "orange") not in ("orange", ""):
        raise LockedError(f"{board.serial} has a locked bootloader; {SOCKET_ADVICE}")
    if bundle.hal == "nothing":
        raise BundleError(
            "hal mode needs the service from an AOSP tree: run `nnsl patches apply`, build "
            "nnsl-service there, and pass it as --service-binary; or use --mode socket"
        )


def _declare(declarer: Declarer, request: Request, previous: Deployment | None, plan: Plan) -> None:
    for name in previous.instances if previous else ():
        if name not in request.instances:
            declarer.withdraw(nnapi_instance(name))
    if request.retire_old_driver:
        declarer.retire_drivers(request.instances)
    for name in request.instances:
        declarer.declare(name)
    declarer.check()
    if others := declarer.other_instances(request.instances):
        names = ", ".join(each.name for each in others)
        plan.notes.append(f"{names} stays declared too; --retire-old-driver would remove it")


def _files(request: Request, page_size: int) -> list[BoardFile]:
    """The library comes first."""
    bundle, mode = request.bundle, request.mode
    service = _elf(bundle.service)
    if service is None or _elf(bundle.library) is None:
        raise BundleError(f"{bundle.library if service else bundle.service} is not an ELF file")
    folder = mode.library_folder(service.bits)
    files = [BoardFile(folder / request.library_name, bundle.library)]
    beside = {**bundle.beside_library, **{path.name: path for path in request.vendor_files}}
    for name, path in beside.items():
        is_skeleton = (elf := _elf(path)) is not None and elf.machine == HEXAGON
        files.append(BoardFile((mode.skeleton_folder if is_skeleton else folder) / name, path))
    files += [
        BoardFile(mode.service, bundle.service, 0o755),
        BoardFile(CLIENT, bundle.client),
        BoardFile(CONFORMANCE, bundle.conformance, 0o755),
        BoardFile(PROBE, bundle.probe, 0o755),
    ]
    for file in files:
        assert isinstance(file.content, Path)
        _check_loadable(file.content, service, page_size)
    files += [BoardFile(TESTS_FOLDER / path.name, path, 0o755) for path in request.test_binaries]
    seen: set[PurePosixPath] = set()
    for file in files:
        if file.path in seen or not file.path.name.isprintable():
            raise BundleError(f"{str(file.path)!r} is named twice, or holds a control character")
        seen.add(file.path)
    return files


def _check_loadable(path: Path, service: Elf, page_size: int) -> None:
    if (elf := _elf(path)) is None or elf.machine == HEXAGON:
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


def _elf(path: Path) -> Elf | None:
    try:
        content = path.read_bytes()
        return read_elf(content, str(path)) if content.startswith(b"\x7fELF") else None
    except OSError as error:
        raise BundleError(f"cannot read {path}: {error.strerror}") from error
    except LinkerError as error:
        raise BundleError(str(error)) from error


def _diff(path: str, old: bytes | None, new: bytes | None) -> str:
    before, after = ((each or b"").decode(errors="replace").splitlines() for each in (old, new))
    target = "/dev/null" if new is None else path
    return "\n".join(difflib.unified_diff(before, after, path, target, lineterm=""))
