"""The NPU makers' simulators, which users fetch from the makers themselves."""

import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from enum import StrEnum
from pathlib import Path

from filelock import FileLock

from nnsl.errors import InputError, SetupError
from nnsl.paths import cache_dir, source_dir


class Sdk(StrEnum):
    TIMVX = "timvx"


TIMVX_NOTICE = """\
The NPU simulator, its OpenVX driver and TIM-VX are VeriSilicon's. They come from
VeriSilicon's own package acuitylite 6.57.1 (247 MB), which states no licence; only TIM-VX's
source is known to be MIT. nnsl fetches them for your use and never redistributes them.
Ask VeriSilicon before you pass them on."""

_WHEEL = ["acuitylite==6.57.1", "--python-version=3.10", "--platform=manylinux2010_x86_64"]
_WHEEL_SHA256 = "bc687bc67aa475e97f174dfa7bbbab05c1872ed116f5954810da858ce72c99b8"
_ARCHIVE = "acuitylib/vsi_sdk.tar.gz"
_PLUGIN, _SIMULATOR = "libnnsl_timvx.so", "timvx-simulator"
# The driver compiles shaders against it as it runs.
_SHADER_HEADER = "include/CL/cl_viv_vx_ext.h"
# What TIM-VX and the driver load, under the names by which they load it.
_DRIVER_LIBRARIES = """
    libtim-vx.so libOpenVX.so.1 libGAL.so libVSC.so libCLC.so libEmulator.so libvdtproxy.so
    libNNArchPerf.so libArchModelSw.so
"""


def sdk_folder(sdk: Sdk) -> Path:
    """Return where the support library looks for an SDK."""
    return cache_dir() / "sdk" / sdk


def is_installed(sdk: Sdk) -> bool:
    return (sdk_folder(sdk) / _PLUGIN).exists()


def install(
    sdk: Sdk, wheel: Path | None = None, progress: Callable[[str], None] = lambda _: None
) -> Path:
    """Fetch the simulator, or take it from `wheel`, and build nnsl's plug-in against it."""
    if platform.machine() != "x86_64":
        raise SetupError(f"VeriSilicon's simulator needs x86-64, not {platform.machine()}")
    folder = sdk_folder(sdk)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        work = Path(scratch)
        if wheel is None:
            progress("Downloading the package")
            pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
            _run("download VeriSilicon's package", [*pip, *_WHEEL, "-d", work])
            wheel = next(work.glob("*.whl"))
        progress("Checking its hash and unpacking it")
        _unpack(wheel, work)
        progress("Building the plug-in")
        staged = _assemble(work / "vsi_sdk", work / "staged")
        if folder.exists():
            folder.rename(work / "replaced")
        staged.rename(folder)
    return folder


def remove(sdk: Sdk) -> None:
    if not sdk_folder(sdk).exists():
        raise InputError(f"the {sdk} SDK is not installed")
    shutil.rmtree(sdk_folder(sdk))


def environment() -> dict[str, str]:
    """Return the variables with which another program finds the same SDKs."""
    home = os.environ.get("NNSL_HOME")
    if home:
        return {"NNSL_HOME": str(Path(home).absolute())}
    return {"XDG_CACHE_HOME": str(cache_dir().parent)}


def files_for_device(device: str) -> dict[str, Path]:
    """Return what must lie beside the support library, by relative path, for a device to appear."""
    if not device.startswith("vsi-"):
        return {}
    if not is_installed(Sdk.TIMVX):
        raise SetupError(f"{device} needs VeriSilicon's simulator: run `nnsl sdk install timvx`")
    folder = sdk_folder(Sdk.TIMVX)
    return {
        str(path.relative_to(folder)): path for path in sorted(folder.rglob("*")) if path.is_file()
    }


def _unpack(wheel: Path, target: Path) -> None:
    try:
        with wheel.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"cannot read {wheel}: {error.strerror}") from error
    if digest != _WHEEL_SHA256:
        raise InputError(f"{wheel.name} has the SHA-256 {digest}, not the expected {_WHEEL_SHA256}")
    with (
        zipfile.ZipFile(wheel) as package,
        tarfile.open(fileobj=package.open(_ARCHIVE), mode="r|gz") as archive,
    ):
        # Python has no `filter` argument before 3.11.4; the hash vouches for the content.
        archive.extraction_filter = lambda member, _: member
        archive.extractall(target)


def _assemble(vendor: Path, staged: Path) -> Path:
    driver, simulator = vendor / "prebuilt-sdk/x86_64_linux", staged / _SIMULATOR
    (simulator / "lib").mkdir(parents=True)
    for name in _DRIVER_LIBRARIES.split():
        shutil.copyfile(driver / "lib" / name, simulator / "lib" / name)
    (simulator / _SHADER_HEADER).parent.mkdir(parents=True)
    shutil.copyfile(driver / _SHADER_HEADER, simulator / _SHADER_HEADER)
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    sources = sorted((source_dir() / "sl/backends/timvx/plugin").glob("*.cpp"))
    flags = [
        "-std=c++17",
        "-O1",
        "-shared",
        "-fPIC",
        "-isystem",
        str(vendor / "build/install/include"),
    ]
    # Unlike a RUNPATH, an RPATH also serves the vendor's libraries, which have none.
    linking = [
        f"-L{simulator / 'lib'}",
        "-ltim-vx",
        "-ldl",
        f"-Wl,--disable-new-dtags,-rpath,$ORIGIN/{_SIMULATOR}/lib",
    ]
    _run("build the plug-in", [*compiler, *flags, *sources, *linking, "-o", staged / _PLUGIN])
    return staged


def _run(goal: str, command: Sequence[str | Path]) -> None:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False
        )
    except OSError as error:
        raise SetupError(f"cannot {goal}: {command[0]}: {error.strerror}") from error
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"status {done.returncode}"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise SetupError(f"cannot {goal}: {cause}")
