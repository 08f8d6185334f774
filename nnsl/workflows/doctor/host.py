"""The checks of this machine and of nnsl's installation on it."""

import subprocess
import sys
from collections.abc import Iterator

from nnsl.analysis.probe import Place, open_probe
from nnsl.environment import sdk
from nnsl.errors import NnslError
from nnsl.workflows.doctor.finding import Finding, Level

_TRY_NAMESPACES = "from devboard.virtual import linux; linux.become(0, linux.NEW_MOUNTS)"


def check_host() -> list[Finding]:
    """Check adb, the user namespaces of the virtual board, the library and the simulators."""
    return [*_tools(), *_devices()]


def _tools() -> Iterator[Finding]:
    import adbutils  # Imported here because it is slow to import.

    try:
        adbutils.adb_path()
    except adbutils.AdbError as error:
        yield Finding("adb", str(error), "No board can be reached without adb.", "apt install adb")
    tried = subprocess.run(
        [sys.executable, "-c", _TRY_NAMESPACES], capture_output=True, text=True, check=False
    )
    if tried.returncode:
        yield Finding(
            "namespaces",
            tried.stderr.strip().rpartition("\n")[2],
            "This system forbids the user namespaces that the virtual board needs.",
            "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0; in Docker, run with "
            "--security-opt seccomp=unconfined",
        )


def _devices() -> Iterator[Finding]:
    """Yield a fault for an installed simulator that does not load, and a note for an unused one."""
    try:
        with open_probe(Place(seconds=120)) as probe:
            absent = probe.devices()["absent"]
    except NnslError as error:
        yield Finding(
            "library",
            str(error),
            "nnsl's library does not load.",
            "pip install --force-reinstall .",
        )
        return
    for name, package in sdk.SIMULATORS.items():
        if reason := absent.get(package.device):
            is_broken = sdk.is_installed(name) and "does not name it" not in reason
            state = "does not load" if is_broken else "is not in use"
            cause = f"{package.maker}'s simulator {state}, so {package.device} is absent."
            yield Finding(
                name,
                reason,
                cause,
                f"nnsl sdk install {name}",
                Level.FAULT if is_broken else Level.NOTE,
            )
