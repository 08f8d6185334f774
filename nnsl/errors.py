"""The failures that nnsl explains in one line."""


class NnslError(Exception):
    """A failure whose message names the cause."""


class InputError(NnslError):
    """A file, name or value that the user gave cannot be used."""


class SetupError(NnslError):
    """This machine, the installation or a vendor's library is not in working order."""


class LibraryError(NnslError):
    """A support library failed a call. `code` is NNAPI's name for its result."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code

    def __str__(self) -> str:
        return str(self.args[1])
