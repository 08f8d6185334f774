"""Where a model runs: which support library, on which machine, and how the probe gets there."""

import logging
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from devboard import Board, BoardError
from devboard.bundle import Bundle
from devboard.errors import BundleError, LockedError
from devboard.fitting import check_fits_linux
from devboard.layout import CLIENT, PROBE, Deployment, Mode
from nnsl.environment import sdk
from nnsl.environment.boards import find_board
from nnsl.environment.host_bundle import installed_bundle
from nnsl.errors import InputError
from nnsl.paths import Binary, binary_path

_log = logging.getLogger(__name__)

DEFAULT_SECONDS = 600.0

# What the library advises on a Linux machine. It cannot know that it runs on a virtual board.
_ADVICE_FOR_THIS_MACHINE = re.compile(
    r"(?<= is not installed); .*(nnsl sdk install|QNN_SDK_ROOT).*"
)


@dataclass(frozen=True)
class Place:
    """Which support library to use, and on which machine. The default is nnsl's own, here.

    `library` is another support library. `serial` names a board, where the default is the deployed
    library. With `bundle`, nnsl's binaries are pushed from that folder instead, so nothing need be
    deployed. With `driver`, the devices are the board's own NNAPI drivers, reached over binder and
    named by instance. `seconds` is how long one compilation or run may take.
    """

    library: Path | None = None
    serial: str | None = None
    seconds: float = DEFAULT_SECONDS
    bundle: Path | None = None
    driver: bool = False

    def __post_init__(self) -> None:
        if self.driver and self.library:
            raise InputError("give either --driver or --library, not both")
        if not self.serial and (self.driver or self.bundle):
            option = "--driver" if self.driver else "--bundle"
            raise InputError(f"{option} needs a board: name one with -s")

    def __str__(self) -> str:
        """Say whose devices are at this place."""
        where = f"the board {self.serial}" if self.serial else "this machine"
        if self.driver:
            return f"the NNAPI drivers of {where}"
        return f"{self.library or self.bundle or 'the library'} on {where}"


@dataclass(frozen=True)
class Programs:
    """The paths of what runs at a place, and the variables that it needs there.

    The service is used only to list the library's devices.
    """

    probe: str
    service: str
    library: str
    environment: dict[str, str]


@contextmanager
def prepared(place: Place, device: str) -> Iterator[tuple[Board | None, str, Programs]]:
    """Give the place's board, a scratch folder there, and the programs that `device` needs.

    The folder, with anything that was pushed, is deleted afterwards.
    """
    if not place.serial:
        library = (place.library or binary_path(Binary.LIBRARY)).absolute()
        probe, service = binary_path(Binary.PROBE), binary_path(Binary.SERVICE)
        with tempfile.TemporaryDirectory() as folder:
            yield None, folder, Programs(str(probe), str(service), str(library), {})
        return
    board = find_board(place.serial)
    if place.driver and not board.is_android:
        raise InputError(f"--driver needs Android's binder, and {board.name} runs Linux")
    deployed = None if place.bundle else _deployed_programs(board, place)
    folder = board.run(["mktemp", "-d", f"{board.paths.run}-XXXXXX"]).text
    try:
        programs = deployed or _push_programs(board, folder, place, device)
        if place.library and place.library.is_file():
            programs = replace(programs, library=_push(board, folder, place.library))
        elif place.library:  # No such file is here, so it is a path on the board.
            programs = replace(programs, library=str(place.library))
        yield board, folder, programs
    finally:
        with suppress(BoardError):
            board.run(["rm", "-rf", folder])


def delegate_at(place: Place, board: Board | None, folder: str, library: str) -> str:
    """Return the path of nnsl's TFLite delegate at a place that is `prepared`.

    A board gets one pushed into `folder`, unless it has one beside its deployed `library`.
    """
    own = binary_path(Binary.DELEGATE)
    if board is None:
        return str(own)
    deployed = str(PurePosixPath(library).with_name(own.name))
    if board.run(["test", "-f", deployed], check=False).status == 0:
        return deployed
    if (delegate := _fitting_bundle(board, place, "").delegate) is None:
        raise BundleError(f"{place.bundle} has no delegate: run `nnsl build` again")
    return _push(board, folder, delegate)


def with_advice_for_a_board(reason: str, device: str, serial: str) -> str:
    """Return why a device is absent on a board, with advice that would bring it there."""
    if not (advice := _ADVICE_FOR_THIS_MACHINE.search(reason)):
        return reason
    cause = f"{reason[: advice.start()]} on the board"
    simulator = next((name for name, each in sdk.SIMULATORS.items() if each.device == device), None)
    if simulator is None:
        return f"{cause}; `nnsl deploy --vendor-lib` pushes it"
    deploy = shlex.join(["nnsl", "deploy", "-s", serial, "--device", device])
    if sdk.is_installed(simulator):
        return f"{cause}; `{deploy}` pushes this machine's simulator"
    return f"{cause}; run `nnsl sdk install {simulator}`, and then `{deploy}`"


def _deployed_programs(board: Board, place: Place) -> Programs | None:
    """Return the deployment's programs, or None if there is none that can serve the place."""
    deployment = Deployment.read(board)
    if deployment is None:
        return None
    if place.driver:
        # The first release's record names no transport, and its client cannot speak binder.
        if deployment.hal_transport is None:
            return None
        # Either mode leaves a service here, where the shell user may run it.
        return Programs(str(PROBE), str(Mode.SOCKET.service), str(CLIENT), {})
    if deployment.mode is Mode.HAL:
        _become_root(board)
    probe, service = board.paths.probe, deployment.service
    return Programs(str(probe), str(service), deployment.library, deployment.environment)


def _become_root(board: Board) -> None:
    """SELinux lets the shell user neither run nor load what a hal deployment put into /vendor."""
    _log.debug("a library in /vendor needs root")
    try:
        board.root()
    except LockedError as error:
        raise LockedError(
            f"{error}. Only root may load the deployed library; --driver uses its service instead"
        ) from error


def _push_programs(board: Board, folder: str, place: Place, device: str) -> Programs:
    bundle = _fitting_bundle(board, place, device)
    probe, service = _push(board, folder, bundle.probe), _push(board, folder, bundle.service)
    if place.driver:
        return Programs(probe, service, _push(board, folder, bundle.client), {})
    for name, path in bundle.beside_library.items():
        _push(board, folder, path, name)
    library = _push(board, folder, bundle.library)
    return Programs(probe, service, library, {"LD_LIBRARY_PATH": folder})


def _fitting_bundle(board: Board, place: Place, device: str) -> Bundle:
    """Return the place's bundle, or nnsl's own binaries for a board that can run those."""
    info = board.info()
    if not board.is_android:
        bundle = Bundle.load(place.bundle) if place.bundle else installed_bundle(device)
        check_fits_linux(board, info, bundle)
        return bundle
    if place.bundle is None:
        # A driver's instance is not one of our devices, even if it has the same name.
        bundle = installed_bundle() if place.driver else installed_bundle(device)
        if bundle.abi not in info.abis:
            raise BoardError(
                f"{board.serial} needs nnsl's programs: pass --bundle DIR, from `nnsl build`"
            )
        return bundle
    bundle = Bundle.load(place.bundle)
    if bundle.abi not in info.abis or bundle.api_level > info.api_level:
        raise BundleError(
            f"{place.bundle} is for {bundle.abi} at API level {bundle.api_level}, "
            f"but {board.serial} is {', '.join(info.abis)} at API level {info.api_level}"
        )
    if place.driver and not bundle.client_speaks_binder:
        raise BundleError(f"{place.bundle} is too old for --driver: run `nnsl build` again")
    return bundle


def _push(board: Board, folder: str, file: Path, name: str = "") -> str:
    target = f"{folder}/{name or file.name}"
    board.push(file, target, 0o755)
    return target
