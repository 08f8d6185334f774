"""What would make a board's results worthless, or its tests hang."""

import re

from devboard import Board, BoardError
from devboard.service import is_registered
from devboard.tree import BoardTree
from vintf import DeviceManifest, ManifestError, nnapi_instance
from vintf.init_rc import vendor_services

_DUMMY_DEVICE = re.compile(
    r"^\s*[\d.]+ +(\d+) .*?: (.*(?:minimum support device(?! was not)|LimitedSupportDevice"
    r"|Failed to load sample SL driver).*)",
    re.MULTILINE,
)


def served_instances(board: Board) -> list[str]:
    """Return NNAPI's instances that run. Fail if one is declared, and would never answer."""
    tree = BoardTree(board)
    try:
        declared = [
            each.instance for each in DeviceManifest.of(tree, board.properties()).declarations
        ]
    except ManifestError:
        return []
    running = []
    for instance in (each for each in declared if each == nnapi_instance(each.name)):
        if is_registered(board, instance.name):
            running.append(instance.name)
        elif not any(each.starts_on_demand(str(instance)) for each in vendor_services(tree)):
            raise BoardError(
                f"{board.serial} declares {instance}, which is not running, so NNAPI's clients "
                "would wait for ever; run `nnsl service start`, or `nnsl rollback`"
            )
    return running


def refuse_dummy_device(board: Board) -> None:
    """The shim's stand-in for a device that it cannot find is listed, and skips every test."""
    log = board.run(["logcat", "-d", "-v", "epoch"], check=False).text
    for process, message in dict(_DUMMY_DEVICE.findall(log)).items():
        if board.run(["test", "-d", f"/proc/{process}"], check=False).status == 0:
            raise BoardError(
                f"process {process} on {board.serial} serves the shim's dummy device: {message}"
            )
