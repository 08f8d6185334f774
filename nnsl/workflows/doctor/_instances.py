"""Checks that each declared NNAPI instance is running, and that apps are allowed to find it."""

from collections.abc import Iterator, Sequence

from devboard import Board, TransferError
from devboard.layout import Deployment, Mode
from devboard.service import is_registered
from devboard.tree import BoardTree
from nnsl.workflows.doctor.finding import Finding, Level
from vintf import DeviceManifest, nnapi_instance
from vintf.init_rc import InitService, vendor_services

# The files in which the service manager looks up a service's SELinux label.
_SERVICE_CONTEXTS = (
    "/system/etc/selinux/plat_service_contexts",
    "/system_ext/etc/selinux/system_ext_service_contexts",
    "/product/etc/selinux/product_service_contexts",
    "/vendor/etc/selinux/vendor_service_contexts",
    "/odm/etc/selinux/odm_service_contexts",
)
_CLIENTS_WAIT = "so NNAPI's clients wait for it for ever"


def check_instances(
    board: Board, tree: BoardTree, manifest: DeviceManifest, deployment: Deployment | None
) -> Iterator[Finding]:
    """Yield at most one finding for each AIDL instance of NNAPI that the manifest declares."""
    instances = (each.instance for each in manifest.declarations)
    names = [each.name for each in instances if each == nnapi_instance(each.name)]
    if not names:
        return
    services = [each for each in vendor_services(tree) if each.is_nnapi or "nnsl" in each.program]
    labelled = _labelled_services(tree)
    for name in dict.fromkeys(names):
        full_name = str(nnapi_instance(name))
        starters = _starters(services, full_name)
        is_ours = bool(deployment and deployment.mode is Mode.HAL and name in deployment.instances)
        is_served = is_registered(board, name) or any(
            each.starts_on_demand(full_name) for each in starters
        )
        # A service that init starts may not register an unlabelled instance, so it keeps ending.
        if labelled and full_name not in labelled and (is_served or starters):
            yield _unlabelled(board, f"no service_contexts file names {full_name}", is_ours)
        elif not is_served:
            yield _not_running(board, full_name, starters, deployment if is_ours else None)


def _starters(services: Sequence[InitService], full_name: str) -> list[InitService]:
    """Return the services that name this instance, or else those that name no instance at all."""
    named = [each for each in services if ["interface", "aidl", full_name] in each.options]
    return named or [
        each for each in services if all(option[0] != "interface" for option in each.options)
    ]


def _labelled_services(tree: BoardTree) -> set[str]:
    """Return the names that have a label. It is empty if the files cannot be read without root."""
    try:
        lines = b"\n".join(tree.read(path) or b"" for path in _SERVICE_CONTEXTS).splitlines()
    except TransferError:
        return set()
    return {line.split()[0].decode(errors="replace") for line in lines if line.strip()}


def _unlabelled(board: Board, evidence: str, is_ours: bool) -> Finding:
    by_hand = (
        "give it the label u:object_r:hal_neuralnetworks_service:s0 in "
        "/vendor/etc/selinux/vendor_service_contexts, and adb reboot"
    )
    return Finding(
        "unlabelled",
        evidence,
        "The instance has no SELinux label. While SELinux is enforcing only root can register or "
        "find it, so apps use the CPU and report no error.",
        f"nnsl deploy -s {board.name}" if is_ours else by_hand,
        Level.FAULT if board.android.enforces_selinux() else Level.NOTE,
    )


def _not_running(
    board: Board, full_name: str, starters: Sequence[InitService], ours: Deployment | None
) -> Finding:
    evidence = f"{board.serial} declares {full_name}, which is not running"
    if not board.is_root():
        evidence += " or is hidden from the shell user"
    if starters:
        evidence += f"; {starters[0].source} defines its service, {starters[0].name}"
    if ours and (starters or ours.startup is None):
        cause = f"nnsl's service has stopped or cannot start, {_CLIENTS_WAIT}."
        fix = "service start"
    elif starters:
        cause = f"The vendor's NNAPI service has stopped or cannot start, {_CLIENTS_WAIT}."
        fix = "deploy --retire-old-driver"
    else:
        cause = f"The instance is declared and no rc file of init starts it, {_CLIENTS_WAIT}."
        fix = "deploy" if ours else "deploy --retire-old-driver"
    return Finding("not-running", evidence, cause, f"nnsl {fix} -s {board.name}")
