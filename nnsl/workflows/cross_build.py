"""`nnsl build`: cross-compiling a bundle, for Android with the NDK or for Linux."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import ninja
from filelock import FileLock, Timeout

from devboard.bundle import Bundle, is_bundle, linux_abi, record_bundle
from nnsl.errors import InputError, SetupError
from nnsl.paths import cache_dir, source_dir
from nnsl.workflows._cmake import LoggedCMake
from nnsl.workflows.toolchains import Setup, Toolchain
from vintf.elf import read_elf

MIN_API_LEVEL = 29
ABIS = ("arm64-v8a", "armeabi-v7a", "x86_64", "x86")

_TOOLCHAIN = "build/cmake/android.toolchain.cmake"
# Qualcomm ships QNN's Android libraries for this ABI only.
_QNN_ABI = "arm64-v8a"
# What `uname -m` prints, by the machine that an ELF file names.
_MACHINES = {
    "EM_AARCH64": "aarch64",
    "EM_ARM": "arm",
    "EM_386": "i686",
    "EM_RISCV": "riscv64",
    "EM_X86_64": "x86_64",
}
_LOG = "nnsl-build.log"
_LOCK = "nnsl-build.lock"


@dataclass(frozen=True)
class Build:
    """The settings of one cross-build for Android, which writes a bundle into the folder `out`.

    `defines` are further CMake variables, each as NAME=VALUE. `build_dir` keeps the object files
    and the log between builds. If it is None, a folder in nnsl's cache is used.
    """

    ndk: Path
    out: Path
    abi: str = "arm64-v8a"
    api_level: int = 31
    viv_sdk: Path | None = None
    qnn_sdk: Path | None = None
    defines: tuple[str, ...] = ()
    build_dir: Path | None = None

    @property
    def folder(self) -> Path:
        """The build folder. By default each installation, NDK, ABI and API level has its own."""
        return _build_folder(self.build_dir, f"{self.abi}-{self.api_level}", self.ndk.resolve())

    @property
    def log(self) -> Path:
        """The file that holds all the output of the latest build in that folder."""
        return self.folder / _LOG


@dataclass(frozen=True)
class LinuxBuild:
    """The settings of one cross-build for a board that runs Linux. See `Build` for the others.

    If the toolchain's sysroot has TIM-VX, the plug-in is built against that.
    """

    toolchain: Toolchain
    out: Path
    viv_sdk: Path | None = None
    qnn_sdk: Path | None = None
    defines: tuple[str, ...] = ()
    build_dir: Path | None = None

    @property
    def folder(self) -> Path:
        """The build folder. By default each installation and toolchain has its own."""
        return _build_folder(self.build_dir, "linux", self.toolchain)

    @property
    def log(self) -> Path:
        """The file that holds all the output of the latest build in that folder."""
        return self.folder / _LOG


def build_bundle(job: Build | LinuxBuild, say: Callable[[str], None] = lambda _: None) -> Bundle:
    """Build a bundle, compiling only what has changed since the last build in `job.folder`.

    `say` receives a line for each step and for each tenth of the compilation. An older bundle in
    `job.out` is replaced only once the new one is whole. Raises InputError for unusable settings,
    and SetupError, with the compiler's or CMake's own message, if the build fails.
    """
    _check(job)
    job.folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(job.folder / _LOCK, timeout=0):
            if isinstance(job, Build):
                setup = Setup((job.ndk / _TOOLCHAIN).absolute(), dict(os.environ))
                target = f"{job.abi} at API level {job.api_level}"
            else:
                setup, target = job.toolchain.set_up(job.folder), "Linux"
            cmake = LoggedCMake(job.log, say, setup.environment)
            say(f"Configuring for {target}. The log is {job.log}")
            # CMake's cache would keep a variable that an earlier build set and this one does not.
            (job.folder / "CMakeCache.txt").unlink(missing_ok=True)
            defines = (f"-D{each}" for each in _variables(job, setup))
            cmake.run("-GNinja", "-S", source_dir(), "-B", job.folder, *defines)
            say("Building")
            cmake.run("--build", job.folder)
            return _install(job, cmake)
    except Timeout as error:
        raise SetupError(f"another build is running in {job.folder}") from error


def _build_folder(chosen: Path | None, name: str, toolchain: object) -> Path:
    if chosen:
        return chosen.absolute()
    origin = hashlib.sha256(os.fsencode(f"{source_dir()}\0{toolchain}")).hexdigest()
    return cache_dir() / "builds" / f"{name}-{origin[:8]}"


def _variables(job: Build | LinuxBuild, setup: Setup) -> list[str]:
    variables: dict[str, object] = {
        "CMAKE_TOOLCHAIN_FILE": setup.toolchain_file,
        "CMAKE_MAKE_PROGRAM": Path(ninja.BIN_DIR, "ninja"),
    }
    if isinstance(job, Build):
        variables |= {
            "ANDROID_ABI": job.abi,
            "ANDROID_PLATFORM": f"android-{job.api_level}",
            "ANDROID_STL": "c++_static",
        }
    if job.viv_sdk:
        variables["EXT_VIV_SDK"] = job.viv_sdk.absolute()
    if job.qnn_sdk:
        variables["QNN_SDK_ROOT"] = job.qnn_sdk.absolute()
    elif isinstance(job, Build) and job.abi != _QNN_ABI:
        variables["QNN_SDK_ROOT"] = ""  # Otherwise CMake takes it from the environment.
    return [*(f"{name}={value}" for name, value in variables.items()), *job.defines]


def _install(job: Build | LinuxBuild, cmake: LoggedCMake) -> Bundle:
    out = job.out.absolute()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".nnsl-build-", dir=out.parent) as scratch:
        staged = Path(scratch, "bundle")
        cmake.run("--install", job.folder, "--prefix", staged, "--strip")
        if isinstance(job, Build):
            record_bundle(staged, job.abi, job.api_level)
        else:
            record_bundle(staged, _linux_abi_of(staged, job), 0)
        if out.exists():
            shutil.move(out, Path(scratch, "replaced"))
        staged.rename(out)
    return Bundle.load(out)


def _linux_abi_of(staged: Path, job: LinuxBuild) -> str:
    """Return the ABI that the toolchain has built for, and check that QNN fits it."""

    def machine(path: Path) -> str:
        return read_elf(path.read_bytes(), path.name).machine

    built, qnn = machine(staged / "bin/nnsl-service"), staged / "lib/libQnnHtp.so"
    if built not in _MACHINES:
        raise InputError(f"the toolchain builds for {built}, which nnsl does not know")
    if job.qnn_sdk and not (qnn.exists() and machine(qnn) == built):
        raise InputError(
            f"{job.qnn_sdk} has no libQnnHtp.so for {_MACHINES[built]} Linux; "
            "`nnsl sdk install qnn-aarch64` fetches the one for aarch64"
        )
    return linux_abi(_MACHINES[built])


def _check_android(job: Build) -> None:
    if not (job.ndk / _TOOLCHAIN).is_file():
        raise InputError(f"{job.ndk} is not an NDK: it has no {_TOOLCHAIN}")
    if job.abi not in ABIS:
        raise InputError(f"{job.abi} is not one of Android's ABIs: {', '.join(ABIS)}")
    if job.api_level < MIN_API_LEVEL:
        raise InputError(f"nnsl needs API level {MIN_API_LEVEL} or later")
    if job.qnn_sdk and job.abi != _QNN_ABI:
        raise InputError(f"QNN needs {_QNN_ABI}: build for {job.abi} without --qnn-sdk")


def _check(job: Build | LinuxBuild) -> None:
    if isinstance(job, Build):
        _check_android(job)
    for folder in filter(None, (job.viv_sdk, job.qnn_sdk)):
        if not folder.is_dir():
            raise InputError(f"there is no folder {folder}")
    if _is_occupied(job.out) and not is_bundle(job.out):
        raise InputError(f"{job.out} is neither empty nor a bundle, so it is not replaced")
    if job.folder.resolve().is_relative_to(job.out.resolve()):
        raise InputError(f"the build folder cannot be inside {job.out}, which each build replaces")
    if _is_occupied(job.folder) and not any((job.folder / name).exists() for name in (_LOG, _LOCK)):
        raise InputError(f"{job.folder} is neither empty nor a build folder of `nnsl build`")


def _is_occupied(path: Path) -> bool:
    return path.exists() and (not path.is_dir() or any(path.iterdir()))
