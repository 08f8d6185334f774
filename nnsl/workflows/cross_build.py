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

from devboard.bundle import Bundle, is_bundle, record_bundle
from nnsl.errors import InputError, SetupError
from nnsl.paths import cache_dir, source_dir
from nnsl.workflows._cmake import LoggedCMake
from nnsl.workflows.toolchains import ABIS, MIN_API_LEVEL, Ndk, Setup, Toolchain

__all__ = ["ABIS", "MIN_API_LEVEL", "Build", "LinuxBuild", "build_bundle"]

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
    def toolchain(self) -> Toolchain:
        """The NDK, with the ABI and the API level."""
        return Ndk(self.ndk, self.abi, self.api_level)

    @property
    def folder(self) -> Path:
        """The build folder. By default each installation, NDK, ABI and API level has its own."""
        return _build_folder(self.build_dir, self.toolchain)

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
        return _build_folder(self.build_dir, self.toolchain)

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
            setup = job.toolchain.set_up(job.folder)
            cmake = LoggedCMake(job.log, say, setup.environment)
            say(f"Configuring for {job.toolchain.target}. The log is {job.log}")
            # CMake's cache would keep a variable that an earlier build set and this one does not.
            (job.folder / "CMakeCache.txt").unlink(missing_ok=True)
            defines = (f"-D{each}" for each in _variables(job, setup))
            cmake.run("-GNinja", "-S", source_dir(), "-B", job.folder, *defines)
            say("Building")
            cmake.run("--build", job.folder)
            return _install(job, cmake)
    except Timeout as error:
        raise SetupError(f"another build is running in {job.folder}") from error


def _build_folder(chosen: Path | None, toolchain: Toolchain) -> Path:
    if chosen:
        return chosen.absolute()
    name, details = toolchain.identity
    origin = hashlib.sha256(os.fsencode(f"{source_dir()}\0{details}")).hexdigest()
    return cache_dir() / "builds" / f"{name}-{origin[:8]}"


def _variables(job: Build | LinuxBuild, setup: Setup) -> list[str]:
    variables: dict[str, object] = {
        "CMAKE_TOOLCHAIN_FILE": setup.toolchain_file,
        "CMAKE_MAKE_PROGRAM": Path(ninja.BIN_DIR, "ninja"),
        **setup.variables,
    }
    if job.viv_sdk:
        variables["EXT_VIV_SDK"] = job.viv_sdk.absolute()
    if job.qnn_sdk:
        variables["QNN_SDK_ROOT"] = job.qnn_sdk.absolute()
    return [*(f"{name}={value}" for name, value in variables.items()), *job.defines]


def _install(job: Build | LinuxBuild, cmake: LoggedCMake) -> Bundle:
    out = job.out.absolute()
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".nnsl-build-", dir=out.parent) as scratch:
        staged = Path(scratch, "bundle")
        cmake.run("--install", job.folder, "--prefix", staged, "--strip")
        record_bundle(staged, *job.toolchain.platform_of(staged, job.qnn_sdk))
        if out.exists():
            shutil.move(out, Path(scratch, "replaced"))
        staged.rename(out)
    return Bundle.load(out)


def _check(job: Build | LinuxBuild) -> None:
    job.toolchain.check(job.qnn_sdk)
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
