"""What a deploy would change. Making a plan only reads the board."""

import difflib
import secrets
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from devboard._confinement import Confinement, plan_confinement
from devboard._init_script import INIT_SCRIPT, init_script, scripted_services
from devboard._payload import lay_out
from devboard.board import Board
from devboard.bundle import Bundle, HalSupport
from devboard.declaring import Declarer
from devboard.errors import BoardError, BundleError, LockedError, TransferError
from devboard.files import BoardFile, FileState, file_states
from devboard.fitting import check_fits_linux
from devboard.layout import CLIENT, INSTANCE, Deployment, Mode, Startup
from devboard.linking import LinkerCure, find_cure
from devboard.listing import HalTransport
from devboard.systemd import plan_unit
from devboard.tree import BoardTree
from vintf import FileTree, Instance, OverlayTree, nnapi_instance
from vintf.init_rc import vendor_services
from vintf.linker import GENERATED_CONFIG

SOCKET_ADVICE = (
    "`--mode socket` needs no root and no remount, but cannot run VTS, and runs CTS without a HAL"
)

_FIRST_LEVEL_WITH_AIDL = 31
# A policy has lines of many kilobytes, which a diff shows as context.
_LONGEST_CONTEXT = 160


@dataclass(frozen=True)
class Request:
    """What to deploy.

    `instances` maps each instance to its device, or to "" for the library's first NPU.
    `library_name` is the library's file name on the board. `retire_old_driver` removes the board's
    other NNAPI drivers, and `permissive` turns SELinux's enforcement off until the next boot.
    A Linux board takes only socket mode, and there `systemd` adds a unit that starts the service.
    """

    bundle: Bundle
    mode: Mode = Mode.HAL
    instances: Mapping[str, str] = field(default_factory=lambda: {INSTANCE: ""})
    library_name: str = "libnnsl.so"
    vendor_files: Sequence[Path] = ()
    test_binaries: Sequence[Path] = ()
    retire_old_driver: bool = False
    permissive: bool = False
    systemd: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "mode", Mode(self.mode))  # a plain string is accepted too


@dataclass
class Plan:
    """The changes that `deploy` will make, and what the user should know of them.

    `pushes` are the files that differ. `documents` are the edits to manifests and to other drivers'
    rc files: each path's new content, or None to delete it. `diffs` and `notes` are for the user.

    The rest is for hal mode. `confinement` is None if the SELinux files could not be read without
    root. `startup_files` forecasts the edits that make init start the service; `deploy` writes them
    once the library has named its devices. `declared` are those of nnsl's instances, old or wanted,
    that are declared already, and `other_drivers` the other AIDL instances that should be running.
    `retired` spells out the instances of the drivers that go. `in_place` are the files that need no
    push. `delegate` and `runtime` are where those two libraries go, if the bundle has them.
    """

    deployment: Deployment
    pushes: list[BoardFile]
    documents: dict[str, bytes | None] = field(default_factory=dict)
    diffs: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    confinement: Confinement | None = None
    startup_files: dict[str, bytes | None] = field(default_factory=dict)
    declared: list[str] = field(default_factory=list)
    other_drivers: list[str] = field(default_factory=list)
    client_speaks_binder: bool = False
    retired: list[str] = field(default_factory=list)
    in_place: dict[PurePosixPath, FileState] = field(default_factory=dict)
    delegate: PurePosixPath | None = None
    runtime: PurePosixPath | None = None

    @property
    def reboots(self) -> bool:
        """Whether a file that Android reads at boot will change."""
        return bool(self.documents or self.startup_files)

    def lines(self) -> Iterator[str]:
        """Yield the plan as text for the user."""
        for file in self.pushes:
            yield f"push {file.content!s} to {file.path} ({file.size} bytes, mode {file.mode:o})"
        yield from self.diffs
        if self.reboots:
            yield "reboot"
        if not self.pushes and not self.diffs:
            yield "every file is in place"
        yield from self.notes


def make_plan(board: Board, request: Request) -> Plan:
    """Compare a board with what is wanted. It needs no root, but sees more with it."""
    check_request(board, request)
    previous = Deployment.read(board)
    if previous and previous.mode is Mode.HAL and request.mode is Mode.SOCKET:
        raise BoardError(
            f"{board.serial} declares a service in hal mode; run `nnsl rollback` first"
        )
    payload = lay_out(
        board,
        request.bundle,
        request.mode,
        request.library_name,
        request.vendor_files,
        request.test_binaries,
    )
    states = file_states(board, [file.path for file in payload.files])
    deployment = Deployment(
        request.mode,
        str(payload.library),
        dict(request.instances),
        permissive=request.permissive,
        socket=_socket_name(previous) if request.mode is Mode.SOCKET else "",
        qnn_folder=payload.qnn_folder,
        folder="" if board.is_android else str(board.paths.work),
    )
    found = zip(payload.files, states, strict=True)
    in_place = {file.path: state for file, state in found if state and state == file.state()}
    plan = Plan(
        deployment,
        [file for file in payload.files if file.path not in in_place],
        in_place=in_place,
        client_speaks_binder=request.bundle.client_speaks_binder,
        delegate=payload.delegate,
        runtime=payload.runtime,
    )
    if not board.is_android:
        _plan_for_linux(plan, board, request, previous)
        return plan
    tree = BoardTree(board)
    cure = _plan_linking(plan, tree, payload.files)
    if request.mode is Mode.HAL:
        properties = board.properties()
        declarer = Declarer(tree, properties)
        _plan_declarations(plan, tree, declarer, request, previous)
        _plan_confinement(plan, board, tree, properties)
        forecast = _forecast(plan, request.bundle, previous, bool(cure.edits))
        plan.startup_files = startup_edits(tree, plan.confinement, forecast, declarer.version)
        for path, content in (plan.startup_files | plan.documents).items():
            plan.diffs.append(_diff(path, tree.read(path), content))
    if request.permissive:
        plan.notes.append(
            "SELinux is made permissive until the next boot. A service that depends on that "
            "needs `nnsl service start` after each boot"
        )
    return plan


def check_request(board: Board, request: Request) -> None:
    """Refuse a request that this board cannot take. It only reads what the board says of itself."""
    bundle, info = request.bundle, board.info()
    if not board.is_android:
        if request.mode is Mode.HAL or request.retire_old_driver or request.permissive:
            raise BundleError(
                f"{board.name} runs Linux, which has no hal mode, no other NNAPI driver to retire "
                "and no use for --permissive"
            )
        check_fits_linux(board, info, bundle)
    elif request.systemd:
        raise BundleError(f"{board.name} runs Android, which has no systemd")
    elif bundle.abi not in info.abis or bundle.api_level > info.api_level:
        level = f" at API level {bundle.api_level}" if bundle.api_level else ""
        raise BoardError(
            f"{board.serial} runs {info.abis[0]} at API level {info.api_level}, and these binaries "
            f"are for {bundle.abi}{level}, so nothing was changed. Run `nnsl build --ndk DIR "
            f"--abi {info.abis[0]} --api-level {min(info.api_level, _FIRST_LEVEL_WITH_AIDL)} "
            "-o bundle`, and pass `--bundle bundle`"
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
    if board.properties().get("ro.boot.verifiedbootstate", "orange") not in ("orange", ""):
        raise LockedError(f"{board.serial} has a locked bootloader; {SOCKET_ADVICE}")
    if info.api_level < _FIRST_LEVEL_WITH_AIDL:
        raise BoardError(
            f"hal mode needs Android 12 or later, and {board.serial} has API level "
            f"{info.api_level}; {SOCKET_ADVICE}"
        )
    if bundle.hal is HalSupport.NOTHING:
        raise BundleError(
            "this bundle is from before nnsl had its own binder service: make it again with "
            "`nnsl build`, pass a service from an AOSP tree as --service-binary, or use "
            "--mode socket"
        )


def startup_edits(
    tree: FileTree, confinement: Confinement | None, deployment: Deployment, aidl_version: int
) -> dict[str, bytes | None]:
    """Return the files that must change for init to start a deployment, in the order to write."""
    script = init_script(deployment, deployment.startup or Startup(), aidl_version)
    wanted = (confinement.files if confinement else {}) | {INIT_SCRIPT: script}
    return {path: content for path, content in wanted.items() if content != tree.read(path)}


def _socket_name(previous: Deployment | None) -> str:
    """Abstract sockets have no folders or owners, so a random part keeps ours apart from others."""
    return previous.socket if previous and previous.socket else f"@nnsl-{secrets.token_hex(8)}"


def _plan_for_linux(
    plan: Plan, board: Board, request: Request, previous: Deployment | None
) -> None:
    if board.paths.is_volatile:
        plan.notes.append(
            f"{board.paths.work} is in memory, so a reboot undoes the deploy. To keep it, name a "
            "writable folder on a disk, as in ssh://HOST/FOLDER"
        )
    old_unit = previous.unit if previous else ""
    if request.systemd:
        unit, notes = plan_unit(board)
        plan.deployment = replace(plan.deployment, unit=str(unit.path))
        plan.notes += notes
        if old_unit != plan.deployment.unit:
            plan.diffs.append(_diff(str(unit.path), None, unit.content(board.paths.launcher)))
            plan.diffs.append(f"link {unit.link} to it")
    if old_unit not in ("", plan.deployment.unit):
        plan.diffs.append(f"remove the unit {old_unit}")


def _plan_linking(plan: Plan, tree: FileTree, files: Sequence[BoardFile]) -> LinkerCure:
    after = OverlayTree(tree, {str(file.path): file.content for file in files})
    try:
        cure = find_cure(after, plan.deployment)
    except TransferError as error:
        plan.notes.append(f"whether the library loads cannot be predicted without root: {error}")
        return LinkerCure()
    if cure.edits:
        plan.diffs.append(_diff(GENERATED_CONFIG, tree.read(GENERATED_CONFIG), cure.content))
        plan.notes.append(
            f"the linker config is edited until the next boot, since {cure.failure}. So this "
            "library does not start by itself: after each boot, NNAPI's clients wait until you "
            "run `nnsl service start`"
        )
    return cure


def _plan_declarations(
    plan: Plan, tree: FileTree, declarer: Declarer, request: Request, previous: Deployment | None
) -> None:
    earlier = [*scripted_services(tree).values()]
    if previous and previous.mode is Mode.HAL:
        earlier += previous.instances
    plan.declared = list(
        filter(declarer.is_declared, dict.fromkeys([*earlier, *request.instances]))
    )
    for name in earlier:
        if name not in request.instances:
            declarer.withdraw(nnapi_instance(name))
    if request.retire_old_driver:
        plan.retired = list(map(str, declarer.other_instances(request.instances)))
        declarer.retire_drivers(request.instances)
    declarer.retire_rivals(request.instances)
    for name in request.instances:
        declarer.declare(name)
    declarer.check()
    plan.documents = {path: new for path, new in declarer.changes.items() if new != tree.read(path)}
    if others := declarer.other_instances(request.instances):
        names = ", ".join(each.name for each in others)
        plan.notes.append(f"{names} stays declared too; --retire-old-driver would remove it")
        services = vendor_services(tree)
        plan.other_drivers = [
            instance.name
            for instance in others
            if instance == nnapi_instance(instance.name)
            and not any(each.starts_on_demand(str(instance)) for each in services)
        ]
    if faults := declarer.remaining_faults():
        plan.notes.append(
            f"the manifest has a fault that is not nnsl's, and may not load at the next boot: "
            f"{faults[0]}"
        )


def _plan_confinement(
    plan: Plan, board: Board, tree: FileTree, properties: Mapping[str, str]
) -> None:
    try:
        plan.confinement = plan_confinement(board, tree, properties, plan.deployment.instances)
    except TransferError as error:
        plan.notes.append(
            "SELinux's labels in /vendor/etc/selinux are edited too, and if need be its rules. "
            f"Those diffs are shown after `adb root` ({error})"
        )
        return
    if domain := plan.confinement.domain:
        plan.notes.append(f"init runs the service in the SELinux domain {domain}")
    if reasons := plan.confinement.reasons:
        plan.notes.append(
            f"the SELinux policy gets new rules, since {', and '.join(reasons)}. The board's own "
            "secilc must accept them first"
        )


def _forecast(
    plan: Plan, bundle: Bundle, previous: Deployment | None, edits_linker: bool
) -> Deployment:
    """Return the deployment as it will probably be, once the library has been asked."""
    known = previous if previous and not plan.pushes else None
    devices = known.instances if known else {}
    instances = {
        name: device or devices.get(name, "<the-first-NPU>")
        for name, device in plan.deployment.instances.items()
    }
    transport = HalTransport.SHIM if bundle.own_service else HalTransport.BINDER
    if known and known.startup:
        edits_linker = edits_linker or known.startup.needs_linker_edit
    return replace(
        plan.deployment,
        instances=instances,
        hal_transport=known.hal_transport if known else transport,
        startup=Startup(needs_linker_edit=edits_linker),
    )


def _diff(path: str, old: bytes | None, new: bytes | None) -> str:
    before, after = ((each or b"").decode(errors="replace").splitlines() for each in (old, new))
    source = "/dev/null" if old is None else path
    target = "/dev/null" if new is None else path
    lines = difflib.unified_diff(before, after, source, target, lineterm="")
    return "\n".join(line[:_LONGEST_CONTEXT] if line.startswith(" ") else line for line in lines)
