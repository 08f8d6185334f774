"""The file in which `nnsl run --state` keeps a model's variables from one call to the next.

It is a .npz archive. `version` holds the format's version, and `variable:NAME` each value.
"""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from devboard.storage import replacing
from nnsl.analysis.pipeline import Variables
from nnsl.errors import InputError

VERSION = 1
_PREFIX = "variable:"


def read_state(path: Path) -> Variables:
    """Return the variables in a file, or none if it is missing or empty."""
    if not path.exists() or (path.is_file() and path.stat().st_size == 0):
        return {}
    try:
        with zipfile.ZipFile(path) as archive:
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name))
                for name in archive.namelist()
            }
        version = int(arrays["version"])
    except OSError as error:
        raise InputError(f"cannot read the state {path}: {error.strerror or error}") from error
    except Exception as error:  # A damaged archive or array raises errors of many kinds.
        raise InputError(f"{path} is not a file that --state wrote, or is damaged") from error
    if version > VERSION:
        raise InputError(f"{path} has version {version} of the format, and needs a newer nnsl")
    return {
        name.removeprefix(_PREFIX): value
        for name, value in arrays.items()
        if name.startswith(_PREFIX)
    }


def write_state(path: Path, variables: Variables) -> None:
    """Replace the file with these variables."""
    arrays: dict[str, Any] = {_PREFIX + name: value for name, value in variables.items()}
    with replacing(path) as file:
        np.savez(file, version=VERSION, **arrays)
