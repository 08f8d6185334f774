"""Putting a test binary on a board, with the files that it needs there."""

from pathlib import Path, PurePosixPath

from devboard.files import BoardFile, file_states
from devboard.fitting import check_program_fits_linux
from devboard.journal import Journal
from devboard.layout import CLIENT, CONFORMANCE, TESTS_FOLDER, Mode
from devboard.listing import DeviceListing, list_devices
from nnsl.errors import InputError

_SERVICE_NAME = Mode.SOCKET.service.name


def is_own_suite(binary: Path) -> bool:
    """Return whether a binary is nnsl's conformance suite."""
    return binary.name == CONFORMANCE.name


def place_binary(binary: Path, journal: Journal, *, for_driver: bool) -> tuple[PurePosixPath, str]:
    """Push a binary unless the board has it, and return its path there with its SHA-256.

    A path that is no file on this machine names one on the board. The bare name of our suite also
    finds the deployed one, so that boards of different ABIs can each run their own.
    """
    board, paths = journal.board, journal.board.paths
    if not binary.is_file():
        is_deployed_suite = str(binary) == CONFORMANCE.name and not for_driver
        places = [paths.tests / binary, *[paths.conformance] * is_deployed_suite]
        for path, state in zip(places, file_states(board, places), strict=True):
            if state:
                return path, state.sha256
        raise InputError(f"{binary} is no file here, and {places[0]} none on {board.serial}")
    # Our suite loads the client library from its own folder. A deploy has put one in place.
    is_beside_deployment = (
        is_own_suite(binary) and not for_driver and file_states(board, [paths.client])[0]
    )
    path = paths.conformance if is_beside_deployment else paths.tests / binary.name
    return path, install(BoardFile(path, binary, 0o755), journal)


def place_client(suite: Path, journal: Journal) -> DeviceListing:
    """Push the client library that was built with our suite, and list the drivers that it finds."""
    client, service = suite.parent.parent / "lib" / CLIENT.name, suite.with_name(_SERVICE_NAME)
    for file in (client, service):
        if not file.is_file():
            raise InputError(
                f"testing a board's own driver needs {file}: name the {CONFORMANCE.name} "
                "in a bundle's bin folder, or pass --bundle"
            )
        install(BoardFile(TESTS_FOLDER / file.name, file, 0o755), journal)
    transport = journal.board.transport
    return list_devices(transport, TESTS_FOLDER / _SERVICE_NAME, TESTS_FOLDER / CLIENT.name)


def install(file: BoardFile, journal: Journal) -> str:
    """Push a file unless the board has it already, and return its SHA-256."""
    state = file.state()
    found = file_states(journal.board, [file.path])[0]
    if not found or (found.sha256, found.mode) != (state.sha256, state.mode):
        if isinstance(file.content, Path) and not journal.board.is_android:
            check_program_fits_linux(journal.board, file.content)  # It may replace one that does.
        journal.install(file)
    return state.sha256
