"""Asking a pushed library for its devices, before anything is made to depend on them."""

from dataclasses import replace

from devboard.board import Board
from devboard.errors import BoardError, UnknownDeviceError
from devboard.layout import Deployment, Mode
from devboard.listing import DeviceListing, ListedDevice, list_devices


def with_devices(board: Board, deployment: Deployment) -> Deployment:
    """Return the deployment with what its service and library say. A missing device is an error."""
    listing = list_devices(
        board.transport, deployment.service, deployment.library, env=deployment.environment
    )
    if deployment.mode is Mode.HAL and not listing.hal:
        raise BoardError("this build of the service has no hal mode; make one with `nnsl build`")
    devices = {
        name: _choose(board, listing, wanted) for name, wanted in deployment.instances.items()
    }
    return replace(
        deployment,
        instances={name: device.name for name, device in devices.items()},
        versions={device.name: device.version for device in devices.values()},
        types={device.name: device.type for device in devices.values()},
        simulated={device.name: device.simulated for device in devices.values()},
        traces=listing.traces,
        hal_transport=listing.hal_transport,
        # The first release's service names no transport, and knows only socket files.
        socket=deployment.socket if listing.hal_transport else "",
    )


def _choose(board: Board, listing: DeviceListing, wanted: str) -> ListedDevice:
    """Return the device that is named, or for "" the first NPU."""
    if not wanted:
        if listing.accelerators:
            return listing.accelerators[0]
        reasons = "".join(f"; {name}: {why}" for name, why in listing.absent.items())
        raise BoardError(f"the library finds no NPU on {board.serial}{reasons}{_advice(board)}")
    if device := listing.find(wanted):
        return device
    if reason := listing.absent.get(wanted):
        raise BoardError(f"device {wanted!r} is absent on {board.serial}: {reason}{_advice(board)}")
    raise UnknownDeviceError(
        f"there is no device {wanted!r}; the library has {', '.join(listing.names)}"
    )


def _advice(board: Board) -> str:
    """NXP's policy, for one, lets the shell user read libOpenVX.so but not load it."""
    if not board.is_android or board.info().kind != "hardware" or board.is_root():
        return ""
    return (
        ". If SELinux keeps the shell user from the NPU's libraries, run `adb root` first, or push "
        "copies of them with --vendor-lib"
    )
