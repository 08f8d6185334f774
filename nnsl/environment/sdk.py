"""The NPU makers' simulators and libraries, which users fetch from the makers themselves."""

import logging
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from filelock import FileLock
from nnsl_native import core

from devboard.storage import file_sha256
from nnsl.errors import InputError, SetupError
from nnsl.paths import cache_dir, source_dir

_log = logging.getLogger(__name__)


class Sdk(StrEnum):
    """What `nnsl sdk install` knows: the two makers' simulators, and QNN for a Linux board."""

    TIMVX = "timvx"
    QNN = "qnn"
    QNN_AARCH64 = "qnn-aarch64"


@dataclass(frozen=True)
class Package:
    """The wheel in which a maker publishes its software, and the device that it brings.

    An installation is whole if it has the file `marker`. `notice` tells the user whose it is.
    """

    maker: str
    device: str
    pip_arguments: tuple[str, ...]
    sha256: str
    marker: str
    notice: str


SIMULATORS = {
    Sdk.TIMVX: Package(
        "VeriSilicon",
        "vsi-device-0",
        ("acuitylite==6.57.1", "--python-version=3.10", "--platform=manylinux2010_x86_64"),
        "bc687bc67aa475e97f174dfa7bbbab05c1872ed116f5954810da858ce72c99b8",
        "libnnsl_timvx.so",
        """\
The NPU simulator, its OpenVX driver and TIM-VX are VeriSilicon's. They come from
VeriSilicon's own package acuitylite 6.57.1 (247 MB), which states no licence; only TIM-VX's
source is known to be MIT. nnsl fetches them for your use and never redistributes them.
Ask VeriSilicon before you pass them on.""",
    ),
    Sdk.QNN: Package(
        "Qualcomm",
        "qnn-htp",
        ("onnxruntime-qnn==2.7.0", "--python-version=3.11", "--platform=manylinux_2_35_x86_64"),
        "c56c01562b8534fe8980cfea4601408d950c065f8251fb862ce82101c52c9849",
        "onnxruntime_qnn/libQnnHtp.so",
        """\
The HTP emulator is Qualcomm's, from QNN 2.51 in its makers' package onnxruntime-qnn 2.7.0
(99 MB). Its licence, Qualcomm_LICENSE.pdf, is installed beside it, and forbids passing it on by
itself and reverse engineering it. nnsl fetches it for your use and never redistributes it.""",
    ),
}
PACKAGES = SIMULATORS | {
    Sdk.QNN_AARCH64: Package(
        "Qualcomm",
        "qnn-htp",
        ("onnxruntime-qnn==2.7.0", "--python-version=3.11", "--platform=manylinux_2_34_aarch64"),
        "ad08bbfebd7c07ffe83995418303215f46cb25a89e12676f47ee20c32002eaad",
        "onnxruntime_qnn/libQnnHtp.so",
        """\
These libraries are Qualcomm's QNN 2.51 for aarch64 Linux, from its makers' package onnxruntime-qnn
2.7.0 (87 MB). Their licence, Qualcomm_LICENSE.pdf, is installed beside them, and forbids passing
them on by themselves and reverse engineering them. nnsl fetches them for your use and never
redistributes them.""",
    ),
}

# What is taken from each of Qualcomm's packages. The emulator is one file, and a board also needs
# the compiler, and a stub and a skeleton for its Hexagon architecture.
_QNN_FILES = {
    Sdk.QNN: r"onnxruntime_qnn/(libQnnHtp.so|Qualcomm_LICENSE.pdf)|onnxruntime_qnn.libs/.+",
    Sdk.QNN_AARCH64: r"onnxruntime_qnn/(libQnnHtp(Prepare|V\w+)?.so|Qualcomm_LICENSE.pdf)",
}
_ARCHIVE = "acuitylib/vsi_sdk.tar.gz"
_PLUGIN, _SIMULATOR, _HEADERS = "libnnsl_timvx.so", "timvx-simulator", "include"
# The driver includes this header when it compiles shaders at run time.
_SHADER_HEADER = "include/CL/cl_viv_vx_ext.h"
# What TIM-VX and the driver load, under the names by which they load it.
_DRIVER_LIBRARIES = """
    libtim-vx.so libOpenVX.so.1 libGAL.so libVSC.so libCLC.so libEmulator.so libvdtproxy.so
    libNNArchPerf.so libArchModelSw.so
"""


def sdk_folder(sdk: Sdk) -> Path:
    """Return where an SDK is installed, which is where the support library looks for it."""
    return Path(os.fsdecode(core.sdk_folder(sdk))).absolute()


def is_installed(sdk: Sdk) -> bool:
    """Say whether an SDK is installed."""
    return (sdk_folder(sdk) / PACKAGES[sdk].marker).exists()


def install(
    sdk: Sdk, wheel: Path | None = None, progress: Callable[[str], None] = lambda _: None
) -> Path:
    """Fetch an SDK, or take it from `wheel`. For TIM-VX, build nnsl's plug-in against it."""
    package = PACKAGES[sdk]
    if sdk in SIMULATORS and platform.machine() != "x86_64":
        raise SetupError(f"{package.maker}'s simulator needs x86-64, not {platform.machine()}")
    folder = sdk_folder(sdk)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"), tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        work = Path(scratch)
        if wheel is None:
            progress("Downloading the package")
            pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]
            _run(f"download {package.maker}'s package", [*pip, *package.pip_arguments, "-d", work])
            wheel = next(work.glob("*.whl"))
        progress("Checking its hash and unpacking it")
        _check_hash(wheel, package.sha256)
        staged = work / "staged"
        with zipfile.ZipFile(wheel) as archive:
            if files := _QNN_FILES.get(sdk):
                wanted = [name for name in archive.namelist() if re.fullmatch(files, name)]
                archive.extractall(staged, wanted)
            else:
                _unpack_timvx(archive, work)
                progress("Building the plug-in")
                _assemble(work / "vsi_sdk", staged)
        if folder.exists():
            folder.rename(work / "replaced")
        staged.rename(folder)
    return folder


def remove(sdk: Sdk) -> None:
    """Delete an installed SDK."""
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
    sdk = next((each for each, package in SIMULATORS.items() if package.device == device), None)
    if sdk is None:
        return {}
    if not is_installed(sdk):
        raise SetupError(
            f"{device} needs {PACKAGES[sdk].maker}'s simulator: run `nnsl sdk install {sdk}`"
        )
    folder = sdk_folder(sdk)
    return {
        str(path.relative_to(folder)): path
        for path in sorted(folder.rglob("*"))
        if path.is_file() and not path.is_relative_to(folder / _HEADERS)
    }


def timvx_flags() -> list[str]:
    """Return the compiler's flags for a program of one's own on the simulator's TIM-VX."""
    folder = sdk_folder(Sdk.TIMVX)
    return _timvx_flags(folder, folder)


def timvx_variables() -> dict[str, str]:
    """Return the variables that such a program needs, to simulate the NPU of an i.MX 8M Plus."""
    return {
        "VIVANTE_SDK_DIR": str(sdk_folder(Sdk.TIMVX) / _SIMULATOR),
        "VSIMULATOR_CONFIG": "VIP8000NANOSI_PLUS_PID0X9F",
        "VSIMULATOR_CONTIGUOUS_SIZE": str(256 << 20),
    }


def _timvx_flags(folder: Path, at_run_time: Path | str) -> list[str]:
    # Unlike a RUNPATH, an RPATH also serves the vendor's libraries, which have none.
    rpath = f"-Wl,--disable-new-dtags,-rpath,{at_run_time}/{_SIMULATOR}/lib"
    return [f"-isystem{folder / _HEADERS}", f"-L{folder / _SIMULATOR}/lib", "-ltim-vx", rpath]


def _check_hash(wheel: Path, expected: str) -> None:
    try:
        digest = file_sha256(wheel)
    except OSError as error:
        raise InputError(f"cannot read {wheel}: {error.strerror}") from error
    if digest != expected:
        raise InputError(f"{wheel.name} has the SHA-256 {digest}, not the expected {expected}")


def _unpack_timvx(wheel: zipfile.ZipFile, target: Path) -> None:
    with tarfile.open(fileobj=wheel.open(_ARCHIVE), mode="r|gz") as archive:
        # Python has no `filter` argument before 3.11.4; the hash vouches for the content.
        archive.extraction_filter = lambda member, _: member
        archive.extractall(target)


def _assemble(vendor: Path, staged: Path) -> None:
    """Copy what is needed from VeriSilicon's SDK, and compile nnsl's plug-in against it."""
    driver, simulator = vendor / "prebuilt-sdk/x86_64_linux", staged / _SIMULATOR
    (simulator / "lib").mkdir(parents=True)
    for name in _DRIVER_LIBRARIES.split():
        shutil.copyfile(driver / "lib" / name, simulator / "lib" / name)
    (simulator / _SHADER_HEADER).parent.mkdir(parents=True)
    shutil.copyfile(driver / _SHADER_HEADER, simulator / _SHADER_HEADER)
    shutil.copytree(vendor / "build/install/include", staged / _HEADERS)
    compiler = shlex.split(os.environ.get("CXX") or "c++")
    sources = sorted((source_dir() / "sl/backends/timvx/plugin").glob("*.cpp"))
    flags = ["-std=c++17", "-O1", "-shared", "-fPIC", *_timvx_flags(staged, "$ORIGIN"), "-ldl"]
    _run("build the plug-in", [*compiler, *sources, *flags, "-o", staged / _PLUGIN])


def _run(goal: str, command: Sequence[str | Path]) -> None:
    _log.debug("run: %s", shlex.join(map(str, command)))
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
