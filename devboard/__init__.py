"""A board over adb: deploying to it, and a virtual one to rehearse on."""

from devboard.board import MAX_COMMAND_BYTES, Board, BoardInfo
from devboard.errors import (
    BoardError,
    BoardLostError,
    BoardTimeoutError,
    BundleError,
    CommandError,
    LockedError,
    TransferError,
    UnknownDeviceError,
)
from devboard.server import AdbServer, private_adb_server
from devboard.shell import CommandResult, CommandStream

__all__ = [
    "MAX_COMMAND_BYTES",
    "AdbServer",
    "Board",
    "BoardError",
    "BoardInfo",
    "BoardLostError",
    "BoardTimeoutError",
    "BundleError",
    "CommandError",
    "CommandResult",
    "CommandStream",
    "LockedError",
    "TransferError",
    "UnknownDeviceError",
    "private_adb_server",
]
