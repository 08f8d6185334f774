"""The failures that nnsl explains in one line."""


class NnslError(Exception):
    """A failure whose message names the cause."""


class InputError(NnslError):
    """A file, name or value that the user gave cannot be used."""


class SetupError(NnslError):
    """This machine, the installation or a vendor's library is not in working order."""
