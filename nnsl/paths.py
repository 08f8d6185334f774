"""Where nnsl's binaries are installed, and where it keeps its state."""

import os
from enum import StrEnum
from pathlib import Path

import nnsl_native
import platformdirs


class Binary(StrEnum):
    """A native file that comes with nnsl."""

    LIBRARY = "library"
    CLIENT = "client"
    SERVICE = "service"
    CONFORMANCE = "conformance"
    PROBE = "probe"


_INSTALLED_AS = {
    Binary.LIBRARY: "lib/libnnsl.so",
    Binary.CLIENT: "lib/libnnsl_client.so",
    Binary.SERVICE: "bin/nnsl-service",
    Binary.CONFORMANCE: "bin/nnsl-conformance",
    Binary.PROBE: "bin/nnsl-probe",
}


def install_prefix() -> Path:
    """Return the folder that holds the installed `bin` and `lib`."""
    return Path(nnsl_native.__file__).parent


def source_dir() -> Path:
    """Return the installed copy of the C++ sources and the patches."""
    return install_prefix() / "source"


def binary_path(binary: Binary | str) -> Path:
    """Return where `binary` is installed."""
    return install_prefix() / _INSTALLED_AS[Binary(binary)]


def cache_dir() -> Path:
    """Return the folder for what can be fetched or built again."""
    return _under_home("cache") or platformdirs.user_cache_path("nnsl")


def state_dir() -> Path:
    """Return the folder for boards and journals."""
    return _under_home("state") or platformdirs.user_state_path("nnsl")


def boards_dir() -> Path:
    return state_dir() / "boards"


def journals_dir() -> Path:
    return state_dir() / "journals"


def _under_home(name: str) -> Path | None:
    home = os.environ.get("NNSL_HOME")
    return Path(home).absolute() / name if home else None
