"""What can go wrong with a board. Each message names the cause."""

from nnsl_errors import InputError, NnslError


class BoardError(NnslError):
    """A board, or the way to it, is not in working order."""


class BoardLostError(BoardError):
    """The board is absent or offline, or the connection to it broke."""


class BoardTimeoutError(BoardError):
    """The board, or a command on it, did not answer in time."""


class BoardBusyError(BoardError):
    """Another run of nnsl has the board's lease."""


class CommandError(BoardError):
    """A command on the board ended with a failure status."""


class TransferError(BoardError):
    """The board refused to read or write a file."""


class MissingFileError(TransferError):
    """The board has no such file."""


class LockedError(BoardError):
    """The board does not allow root or a remount."""


class AddressError(BoardError, InputError):
    """A board's name is malformed, or the board is not of the kind that a job needs."""


class BundleError(BoardError, InputError):
    """A bundle, or a file to push with it, cannot be used."""


class UnknownDeviceError(BoardError, InputError):
    """The support library on the board has never heard of a device."""


class ListingError(CommandError):
    """A service printed no listing of devices. `status` is its exit status."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
