"""Where nnsl's binaries are installed, and where it keeps its state."""

import os
from enum import StrEnum
from pathlib import Path

import nnsl_native
import platformdirs


class Binary(StrEnum):
    """A native file that comes with nnsl. Each value is also the name of a field of `Bundle`."""

    LIBRARY = "library"
    CLIENT = "client"
    SERVICE = "service"
    CONFORMANCE = "conformance"
    PROBE = "probe"
    RUNTIME = "runtime"
    DELEGATE = "delegate"


def install_prefix() -> Path:
    """Return the folder that holds the installed `bin` and `lib`."""
    return Path(nnsl_native.__file__).parent


def source_dir() -> Path:
    """Return the installed copy of the C++ sources and the patches."""
    return install_prefix() / "source"


def binary_path(binary: Binary | str) -> Path:
    """Return where `binary` is installed."""
    # An installation is laid out like a bundle. `import nnsl` does not pay for this import.
    from devboard.bundle import Bundle

    path: Path = getattr(Bundle.installed_in(install_prefix(), "", {}), Binary(binary))
    return path


def cache_dir() -> Path:
    """Return the folder for what can be fetched or built again."""
    return _under_home("cache") or platformdirs.user_cache_path("nnsl")


def state_dir() -> Path:
    """Return the folder for boards and journals."""
    return _under_home("state") or platformdirs.user_state_path("nnsl")


def boards_dir() -> Path:
    """Return the folder that holds the virtual boards."""
    return state_dir() / "boards"


def journals_dir() -> Path:
    """Return the folder that holds each board's journal of changes."""
    return state_dir() / "journals"


def _under_home(name: str) -> Path | None:
    home = os.environ.get("NNSL_HOME")
    return Path(home).absolute() / name if home else None
