"""The compilers that `nnsl build` can use: Android's NDK, and those for a board that runs Linux."""

import os
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path

from devboard.bundle import linux_abi
from nnsl.errors import InputError
from vintf.elf import read_elf

MIN_API_LEVEL = 29
ABIS = ("arm64-v8a", "armeabi-v7a", "x86_64", "x86")

_NDK_TOOLCHAIN_FILE = "build/cmake/android.toolchain.cmake"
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
# An SDK refuses to set itself up while LD_LIBRARY_PATH is set. What it prints is kept apart.
_SOURCE_SDK = 'unset LD_LIBRARY_PATH; . "$1" >&2 && env -0'
_SDK_TOOLCHAIN_FILE = "usr/share/cmake/OEToolchainConfig.cmake"


@dataclass(frozen=True)
class Setup:
    """What CMake is given: a toolchain file, the environment to run in, and further variables."""

    toolchain_file: Path
    environment: dict[str, str]
    variables: dict[str, str] = field(default_factory=dict)


class Toolchain(ABC):
    """A way to compile for a board. What is wrong with one is an InputError."""

    @property
    @abstractmethod
    def target(self) -> str:
        """What it builds for, in words."""

    @property
    @abstractmethod
    def identity(self) -> tuple[str, str]:
        """A name for its build folder, and text that tells it from all others of that name."""

    def check(self, qnn_sdk: Path | None) -> None:
        """Refuse settings that cannot work, before anything is written."""
        return

    @abstractmethod
    def set_up(self, build_folder: Path) -> Setup:
        """Get it ready."""

    @abstractmethod
    def platform_of(self, installed: Path, qnn_sdk: Path | None) -> tuple[str, int]:
        """Return the ABI and the API level of the files that it has built. Linux has level 0."""


@dataclass(frozen=True)
class Ndk(Toolchain):
    """Android's NDK, for one ABI and the oldest API level to run on."""

    path: Path
    abi: str
    api_level: int

    @property
    def target(self) -> str:
        """The ABI and the API level."""
        return f"{self.abi} at API level {self.api_level}"

    @property
    def identity(self) -> tuple[str, str]:
        """The ABI with the API level, and the NDK's real folder."""
        return f"{self.abi}-{self.api_level}", str(self.path.resolve())

    def check(self, qnn_sdk: Path | None) -> None:
        """Check the folder, the ABI and the API level."""
        if not (self.path / _NDK_TOOLCHAIN_FILE).is_file():
            raise InputError(f"{self.path} is not an NDK: it has no {_NDK_TOOLCHAIN_FILE}")
        if self.abi not in ABIS:
            raise InputError(f"{self.abi} is not one of Android's ABIs: {', '.join(ABIS)}")
        if self.api_level < MIN_API_LEVEL:
            raise InputError(f"nnsl needs API level {MIN_API_LEVEL} or later")
        if qnn_sdk and self.abi != _QNN_ABI:
            raise InputError(f"QNN needs {_QNN_ABI}: build for {self.abi} without --qnn-sdk")

    def set_up(self, build_folder: Path) -> Setup:
        """Return the NDK's own toolchain file, with the variables that it reads."""
        variables = {
            "ANDROID_ABI": self.abi,
            "ANDROID_PLATFORM": f"android-{self.api_level}",
            "ANDROID_STL": "c++_static",
        }
        if self.abi != _QNN_ABI:
            variables["QNN_SDK_ROOT"] = ""  # Otherwise CMake takes it from the environment.
        return Setup((self.path / _NDK_TOOLCHAIN_FILE).absolute(), dict(os.environ), variables)

    def platform_of(self, installed: Path, qnn_sdk: Path | None) -> tuple[str, int]:
        """Return what was asked for."""
        return self.abi, self.api_level


class _LinuxToolchain(Toolchain):
    """Only the files that such a toolchain has built show which machine it is for."""

    @property
    def target(self) -> str:
        return "Linux"

    @property
    def identity(self) -> tuple[str, str]:
        return "linux", repr(self)

    def platform_of(self, installed: Path, qnn_sdk: Path | None) -> tuple[str, int]:
        def machine(path: Path) -> str:
            return read_elf(path.read_bytes(), path.name).machine

        built, qnn = machine(installed / "bin/nnsl-service"), installed / "lib/libQnnHtp.so"
        if built not in _MACHINES:
            raise InputError(f"the toolchain builds for {built}, which nnsl does not know")
        if qnn_sdk and not (qnn.exists() and machine(qnn) == built):
            raise InputError(
                f"{qnn_sdk} has no libQnnHtp.so for {_MACHINES[built]} Linux; "
                "`nnsl sdk install qnn-aarch64` fetches the one for aarch64"
            )
        return linux_abi(_MACHINES[built]), 0


@dataclass(frozen=True)
class ToolchainFile(_LinuxToolchain):
    """A toolchain file for CMake, such as Buildroot's."""

    path: Path

    def set_up(self, build_folder: Path) -> Setup:
        """Check that the file exists."""
        if not self.path.is_file():
            raise InputError(f"there is no toolchain file {self.path}")
        return Setup(self.path.absolute(), dict(os.environ))


@dataclass(frozen=True)
class CrossCompiler(_LinuxToolchain):
    """A C++ compiler, such as aarch64-linux-gnu-g++, perhaps with flags and a board's sysroot."""

    command: str
    sysroot: Path | None = None

    def set_up(self, build_folder: Path) -> Setup:
        """Write a toolchain file for the compiler."""
        try:
            words = [self.command] if Path(self.command).is_file() else shlex.split(self.command)
        except ValueError as error:
            raise InputError(f"cannot read the compiler's command: {error}") from error
        if not words or not (program := shutil.which(words[0])):
            raise InputError(f"there is no compiler {self.command!r}")
        if self.sysroot and not self.sysroot.is_dir():
            raise InputError(f"there is no folder {self.sysroot}")
        command = shlex.join([str(Path(program).absolute()), *words[1:]])
        sysroot = str(self.sysroot.absolute()) if self.sysroot else ""
        environment = os.environ | {"CXX": command, "NNSL_SYSROOT": sysroot}
        if "g++" in Path(program).name:
            # TIM-VX, if it is built from source, has C files too.
            environment["CC"] = "gcc".join(command.rsplit("g++", 1))
        return Setup(_plain_toolchain_file(build_folder), environment)


@dataclass(frozen=True)
class YoctoSdk(_LinuxToolchain):
    """A Yocto SDK, given by its `environment-setup-*` script or by the folder that holds that."""

    path: Path

    def set_up(self, build_folder: Path) -> Setup:
        """Run the script in a shell, and take the environment that it leaves."""
        script = self._script()
        command = ["bash", "-c", _SOURCE_SDK, "bash", str(script.absolute())]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        entries = (os.fsdecode(each).partition("=") for each in done.stdout.split(b"\0") if each)
        environment = {name: value for name, _, value in entries}
        sysroot = environment.get("SDKTARGETSYSROOT")
        if not sysroot or "CXX" not in environment:
            said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
            cause = said or "it does not set SDKTARGETSYSROOT and CXX"
            raise InputError(f"{script} does not set up a Yocto SDK: {cause}")
        if not Path(sysroot).is_dir():
            raise InputError(
                f"{script} names the sysroot {sysroot!r}, which does not exist; "
                "an SDK cannot be moved after it is installed"
            )
        own = Path(environment.get("OECORE_NATIVE_SYSROOT", sysroot), _SDK_TOOLCHAIN_FILE)
        # An SDK has that file only if it was built with CMake in it.
        file = own if own.is_file() else _plain_toolchain_file(build_folder)
        return Setup(file, environment | {"NNSL_SYSROOT": sysroot})

    def _script(self) -> Path:
        if self.path.is_file():
            return self.path
        scripts = sorted(self.path.glob("environment-setup-*"))
        if len(scripts) != 1:
            found = ", ".join(each.name for each in scripts) or "none"
            raise InputError(f"name one environment-setup-* script; {self.path} has {found}")
        return scripts[0]


def _plain_toolchain_file(build_folder: Path) -> Path:
    """Write a toolchain file that takes all from the environment, so that no path is quoted."""
    path = build_folder / "nnsl-toolchain.cmake"
    text = 'set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_SYSROOT "$ENV{NNSL_SYSROOT}")\n'
    path.write_text(text)
    return path
