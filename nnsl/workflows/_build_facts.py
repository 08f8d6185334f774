"""The facts that name what a run has tested: the library, the service, the driver, the settings."""

import hashlib
import os
import shlex
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path, PurePosixPath

from devboard import Board
from devboard.layout import Deployment, NpuKind
from devboard.storage import file_sha256
from devboard.virtual.fleet import TEMPORARY_PROPERTY
from nnsl.environment import sdk

# These only say where files lie, which differs between machines that test the same build.
_PLACES = {"HOME", "TEST_DATA", "TRACE", "SOCKET", "QNN_SDK", "SHIM_DIR", "BINDER_LIBRARY"}
# These steer the tooling, and not the library.
_TOOLING = {"LEASE_SECONDS", "LEASE_WAIT", "SSH"}
_PROPERTY_PREFIXES = ("vendor.nnsl.", "debug.nn.")
# The files of each maker's driver, by the start of its devices' names.
_DRIVER_FILES = {
    "vsi-": "libnnsl_timvx.so libtim-vx.so libOpenVX.so* libGAL.so libVSC.so libCLC.so",
    "qnn-": "libQnn*.so",
}
_VENDOR_SERVICES = "/vendor/bin/hw/*neuralnetworks*"
_LINUX_LIBRARY_FOLDERS = ("/usr/lib", "/usr/lib64", "/usr/lib/aarch64-linux-gnu")
_SHOWN_DIGITS = 12

# Prints the hash of the library $1, then that of the service $2, and then a line for each file that
# one of the patterns $3 finds in one of the other arguments, which are folders.
_HASH = """
for file in "$1" "$2"; do echo "$([ -f "$file" ] && sha256sum <"$file")"; done
patterns=$3; shift 3
for folder; do
  cd "$folder" || continue
  for file in $patterns; do [ ! -f "$file" ] || sha256sum "$file"; done
done
"""


def local_build(arguments: Sequence[str]) -> dict[str, str]:
    """Return the facts of a run on this machine, whose library is named among the arguments."""
    facts = _settings(os.environ, {})
    library = _named_library(arguments)
    if not library or not Path(library).is_file():
        return facts
    facts["library_sha256"] = file_sha256(Path(library))
    chosen = _option(arguments, "--device") or os.environ.get("NNSL_DEVICES", "")
    simulators = [
        each
        for each, package in sdk.SIMULATORS.items()
        if (not chosen or package.device in chosen) and sdk.is_installed(each)
    ]
    patterns = " ".join(_DRIVER_FILES.values()).split()
    files = (one for each in simulators for glob in patterns for one in _found(each, glob))
    facts |= _driver({path.name: file_sha256(path) for path in files})
    if chosen and simulators:
        facts["npu"] = NpuKind.SIMULATED.value
    return facts


def board_build(
    board: Board, deployment: Deployment | None, arguments: Sequence[str]
) -> dict[str, str]:
    """Return the facts of a run on a board. The hashes are of the files as they lie there now.

    Without a deployment, the driver is the vendor's NNAPI service. A file that adbd's user may
    not read is left out, and only the fingerprint then names it.
    """
    library = _named_library(arguments) or (deployment.library if deployment else "")
    if deployment:
        service, folders = str(deployment.service), _driver_folders(deployment)
        patterns = " ".join(
            files
            for start, files in _DRIVER_FILES.items()
            if any(device.startswith(start) for device in deployment.versions)
        )
    else:
        folder, _, patterns = _VENDOR_SERVICES.rpartition("/")
        service, folders = "", [folder]
    output = board.script(_HASH, library, service, patterns, *folders, check=False).stdout
    lines = [line.split() for line in output.decode(errors="replace").splitlines()]
    named = zip(("library_sha256", "service_sha256"), lines, strict=False)
    facts = {name: words[0] for name, words in named if words}
    # The folders are in the order in which they are searched, so the first file of a name counts.
    facts |= _driver({words[-1]: words[0] for words in reversed(lines[2:]) if words})
    properties = board.properties() if board.is_android else {}
    if TEMPORARY_PROPERTY in properties:
        facts["temporary"] = "yes"
    return facts | _settings(deployment.environment if deployment else {}, properties)


def _driver_folders(deployment: Deployment) -> list[str]:
    own = PurePosixPath(deployment.library).parent
    # A simulator keeps the folders that it was installed with.
    simulators = own / "timvx-simulator/lib", own / "onnxruntime_qnn"
    android = deployment.mode.skeleton_folder, "/vendor/lib64"
    system = _LINUX_LIBRARY_FOLDERS if deployment.folder else android
    folders = deployment.qnn_folder, own, *simulators, *system
    return list(dict.fromkeys(str(each) for each in folders if each))


def _found(simulator: sdk.Sdk, pattern: str) -> list[Path]:
    return sorted(sdk.sdk_folder(simulator).rglob(pattern))


def _option(arguments: Sequence[str], flag: str) -> str:
    """Return the last value of an option, given as `FLAG VALUE` or `FLAG=VALUE`."""
    words = [part for word in arguments for part in word.split("=", 1)]
    values = [value for name, value in pairwise(words) if name == flag]
    return values[-1] if values else ""


def _named_library(arguments: Sequence[str]) -> str:
    """Our suite has `--library`, and AOSP's suite for support libraries takes a bare path."""
    bare = (word for word in arguments if word.endswith(".so") and not word.startswith("-"))
    return _option(arguments, "--library") or next(bare, "")


def _driver(hashes: Mapping[str, str]) -> dict[str, str]:
    """A driver of several files has the hash of what `sha256sum` prints for them, sorted."""
    if not hashes:
        return {}
    files = sorted(hashes.items())
    listing = "".join(f"{digest}  {name}\n" for name, digest in files)
    whole = files[0][1] if len(files) == 1 else hashlib.sha256(listing.encode()).hexdigest()
    listed = ", ".join(f"{name} {digest[:_SHOWN_DIGITS]}" for name, digest in files)
    return {"driver_sha256": whole, "driver_files": listed}


def _settings(variables: Mapping[str, str], properties: Mapping[str, str]) -> dict[str, str]:
    settings = [
        f"{name}={value}"
        for name, value in sorted({**variables, **properties}.items())
        if value
        and name.startswith(("NNSL_", *_PROPERTY_PREFIXES))
        and name.rpartition(".")[2].upper().removeprefix("NNSL_") not in _PLACES | _TOOLING
    ]
    return {"settings": shlex.join(settings)} if settings else {}
