"""The user's command that switches a board off and on again."""

from devboard import BoardError, BoardTimeoutError
from devboard.transports import LocalTransport

_COMMAND_SECONDS = 300


def run_power_cycle(command: str, board_name: str) -> None:
    """Run shell source on this machine, with the board's name in NNSL_BOARD.

    Raises BoardError if it fails, since the board then stays as it is.
    """
    failure = f"{board_name} hangs, and the command that power-cycles it"
    try:
        result = LocalTransport().run(
            ["sh", "-c", command],
            env={"NNSL_BOARD": board_name},
            timeout=_COMMAND_SECONDS,
            check=False,
        )
    except BoardTimeoutError as error:
        raise BoardError(f"{failure} did not end in {_COMMAND_SECONDS} s") from error
    if result.status:
        said = f": {result.message[-300:]}" if result.message else ""
        raise BoardError(f"{failure} ended with status {result.status}{said}")
