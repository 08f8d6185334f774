"""The checks of a board. They change nothing on it, and they do not restart adbd as root."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from devboard import Board, BoardError, TransferError
from devboard.layout import Deployment
from devboard.linking import find_cure
from devboard.rollback import changes
from devboard.service import Service
from devboard.tree import BoardTree
from nnsl.environment.boards import read_journal
from nnsl.workflows.doctor._galcore import bound_to_vipcore, check_versions
from nnsl.workflows.doctor._instances import check_instances
from nnsl.workflows.doctor._lines import batches
from nnsl.workflows.doctor._reasoning import LiveBoard, explain
from nnsl.workflows.doctor._scanner import Scan
from nnsl.workflows.doctor.finding import Finding, Level
from nnsl.workflows.doctor.linux import check_linux, survey_of
from nnsl.workflows.doctor.logs import Signature
from nnsl.workflows.doctor.qualcomm import check_qualcomm
from vintf import DeviceManifest, DocumentError, Severity
from vintf.device import framework_matrices

# These say that a service was not found or was not running. The service manager logs some for any
# name that a client asks for, and the log keeps them all after the cause is gone.
# `check_instances` judges the board's present state instead.
_SUPERSEDED_SIGNATURES = ("A14", "A15", "B3", "I5", "I6", "I7")
# Linux has no logcat. FastRPC writes to the system's log, which systemd or a syslog daemon keeps.
_SYSTEM_LOG = """
journalctl -b -q -n 20000 -o short-unix 2>/dev/null ||
  cat /var/log/messages /var/log/syslog 2>/dev/null | tail -n 20000
"""


def check_board(
    board: Board, environment: Mapping[str, str] | None = None, signatures: Sequence[Signature] = ()
) -> list[Finding]:
    """Return what is wrong with a board's configuration, and the known failures in its logs.

    `environment` holds the variables of a program that uses QNN and is not running now.
    `signatures` are searched for in addition to nnsl's own. A check that lacks the permission to
    read a file gives the note "unchecked".
    """
    deployment, logs = Deployment.read(board), board_logs(board)
    of_its_system = _android_checks if board.is_android else _linux_checks
    # These are generators, so each check runs, and may fail, in the loop below.
    checks = {"the deployed files": _drift(board)}
    checks |= of_its_system(board, logs["dmesg"], environment or {}, deployment)
    findings: list[Finding] = []
    for subject, check in checks.items():
        try:
            findings += check
        except (TransferError, DocumentError) as error:
            cause = f"A file cannot be read, so {subject} was not checked."
            fix = "adb root" if board.is_android else "log in as root"
            findings.append(Finding("unchecked", str(error), cause, fix, Level.NOTE))
    if any(each.id == "drift" and each.level is Level.FAULT for each in findings):
        findings = [_after_drift(board, each) for each in findings]
    logged = _logged(board, logs, signatures)
    if not board.is_android:
        # The signatures' fixes are worded for Android, and most of their commands work on both.
        logged = [
            replace(each, fix=each.fix.replace("adb shell ", "ssh BOARD ")) for each in logged
        ]
    return findings + logged


def _android_checks(
    board: Board, kernel_log: str, environment: Mapping[str, str], deployment: Deployment | None
) -> dict[str, Iterator[Finding]]:
    properties, tree = board.properties(), BoardTree(board)
    return {
        "root access": _access(board, properties),
        "the manifest": _manifest(board, tree, properties, deployment),
        "the linker": _linker(board, tree, deployment),
        "galcore": _galcore(board, tree, properties, kernel_log),
        "QNN": check_qualcomm(board, properties, environment, deployment),
    }


def _linux_checks(
    board: Board, kernel_log: str, environment: Mapping[str, str], deployment: Deployment | None
) -> dict[str, Iterator[Finding]]:
    survey = survey_of(board, environment, deployment)
    return {"the NPU": check_linux(survey, kernel_log, environment, deployment)}


def board_logs(board: Board) -> dict[str, str]:
    """Return the texts of logcat or syslog, dmesg and the deployed service's log, by name.

    A log that the user may not read is empty.
    """
    service = Service.deployed_on(board)
    if board.is_android:
        system = {"logcat": board.run(["logcat", "-d", "-v", "epoch"], check=False).text}
    else:
        system = {"syslog": board.script(_SYSTEM_LOG, check=False).text}
    return system | {
        "dmesg": board.run(["dmesg"], check=False).text,
        "service": service.log() if service else "",
    }


def _logged(
    board: Board, logs: Mapping[str, str], signatures: Sequence[Signature]
) -> list[Finding]:
    """Return the findings of each log. An error of a process that has ended is only a note."""

    def has_ended(process_id: str) -> bool:
        return board.run(["test", "-d", f"/proc/{process_id}"], check=False).status != 0

    findings: list[Finding] = []
    for name, log in logs.items():
        # The three logs overlap, since logcat may include the kernel's messages.
        seen = {each.id for each in findings if each.level is Level.FAULT}
        scan = Scan(batches(io.StringIO(log, newline=None)), signatures)
        findings += (
            replace(each, evidence=f"{name}, {each.evidence}")
            for each in explain(scan, LiveBoard(has_ended, _SUPERSEDED_SIGNATURES))
            if each.id not in seen
        )
    return findings


def _drift(board: Board) -> Iterator[Finding]:
    """Yield a finding for what `nnsl status` shows as changed since the deploy.

    A change to a file that nnsl added is a fault. The board's own files, such as its manifest, may
    have been edited on purpose, and the other checks judge them.
    """
    drifted = [each for each in changes(read_journal(board)) if each.has_drifted]
    if drifted:
        yield Finding(
            "drift",
            "\n".join(f"{each.name}: {each.note}" for each in drifted),
            "Files are not as nnsl deployed them. A deploy with the same options puts them back.",
            f"nnsl deploy -s {board.name}",
            Level.FAULT if any(each.action == "added" for each in drifted) else Level.NOTE,
        )


def _after_drift(board: Board, finding: Finding) -> Finding:
    """Replace the advice to start the service, which would fail again on the damaged files."""
    if not finding.fix.startswith("nnsl service start"):
        return finding
    return replace(finding, fix=f"nnsl deploy -s {board.name}", level=Level.NOTE, follows="drift")


def _access(board: Board, properties: Mapping[str, str]) -> Iterator[Finding]:
    """Yield a note if root or a remount, which hal mode needs, is refused or needs a reboot."""
    use_socket = f"nnsl bringup -s {board.name} --mode socket"
    if properties.get("ro.debuggable") != "1":
        name, fix = "ro.debuggable", use_socket
        cause = "A production build gives no root, which hal mode needs."
    elif properties.get("ro.boot.verifiedbootstate", "orange") != "orange":
        name, fix = "ro.boot.verifiedbootstate", use_socket
        cause = "A locked bootloader allows no remount, which hal mode needs."
    elif properties.get("ro.boot.veritymode") == "enforcing":
        name, fix = "ro.boot.veritymode", f"nnsl deploy -s {board.name}"
        cause = "dm-verity is on, so the first deploy needs one more reboot."
    else:
        return
    yield Finding("access", f"{name} is {properties.get(name)}", cause, fix, Level.NOTE)


def _manifest(
    board: Board, tree: BoardTree, properties: Mapping[str, str], deployment: Deployment | None
) -> Iterator[Finding]:
    manifest = DeviceManifest.of(tree, properties)
    for each in manifest.check(framework_matrices(tree)):
        if each.severity is Severity.FATAL:
            cause = "The manifest does not load, so the next boot loses every HAL."
            fix = f"correct that file, or nnsl rollback -s {board.name}"
            yield Finding("vintf", each.message, cause, fix)
        elif "neuralnetworks" in each.message:
            cause = "The framework does not expect this version of NNAPI's interface."
            fix = f"nnsl vintf check -s {board.name}"
            yield Finding("matrix", each.message, cause, fix, Level.NOTE)
    yield from check_instances(board, tree, manifest, deployment)


def _linker(board: Board, tree: BoardTree, deployment: Deployment | None) -> Iterator[Finding]:
    """Yield a finding if the deployed service could not load its library now."""
    if deployment is None:
        return
    try:
        cure = find_cure(tree, deployment)
    except TransferError:
        raise
    except BoardError as error:
        cause = "A library is missing, outside the linker's namespace, or built for another ABI."
        loads = f"{deployment.mode.service} --dlopen {deployment.library} -s {board.name}"
        fix = (
            f"nnsl deploy --vendor-lib FILE, for each file that `nnsl linker resolve {loads}` lacks"
        )
        yield Finding("linker", str(error), cause, fix)
        return
    if cure.edits:
        cause = "The library needs an edit of the linker config, which each boot undoes."
        yield Finding("linker", cure.failure, cause, f"nnsl service start -s {board.name}")


def _galcore(
    board: Board, tree: BoardTree, properties: Mapping[str, str], kernel_log: str
) -> Iterator[Finding]:
    """Check VeriSilicon's kernel driver, galcore, against its user-space library, libGAL.so."""
    library = tree.read("/vendor/lib64/libGAL.so")
    if library is None and properties.get("ro.soc.model") != "IMX8MP":
        return
    nodes = board.run(["ls", "/dev/galcore", "/dev/vipcore"], check=False).text.split()
    if nodes == ["/dev/vipcore"]:
        fix = "adb shell rmmod vipcore, and insmod the galcore.ko that was built with this kernel"
        yield bound_to_vipcore(fix)
        return
    if not nodes:
        cause = "The NPU's kernel driver is not loaded."
        fix = "adb shell insmod /vendor/lib/modules/galcore.ko"
        yield Finding("galcore", "there is no /dev/galcore", cause, fix)
        return
    yield from check_versions(kernel_log, (library or b"").decode("latin-1"))
