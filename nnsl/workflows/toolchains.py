"""The compilers that `nnsl build` can use for a board that runs Linux."""

import os
import shlex
import shutil
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from nnsl.errors import InputError

# An SDK refuses to set itself up while LD_LIBRARY_PATH is set. What it prints is kept apart.
_SOURCE_SDK = 'unset LD_LIBRARY_PATH; . "$1" >&2 && env -0'
_SDK_TOOLCHAIN_FILE = "usr/share/cmake/OEToolchainConfig.cmake"


@dataclass(frozen=True)
class Setup:
    """What CMake is given: a toolchain file, and the environment to run in."""

    toolchain_file: Path
    environment: dict[str, str]


class Toolchain(ABC):
    """A way to compile for a Linux board. Its `repr` names its build folder."""

    @abstractmethod
    def set_up(self, build_folder: Path) -> Setup:
        """Check the toolchain, and get it ready. What is wrong with it is an InputError."""


@dataclass(frozen=True)
class ToolchainFile(Toolchain):
    """A toolchain file for CMake, such as Buildroot's."""

    path: Path

    def set_up(self, build_folder: Path) -> Setup:
        """Check that the file exists."""
        if not self.path.is_file():
            raise InputError(f"there is no toolchain file {self.path}")
        return Setup(self.path.absolute(), dict(os.environ))


@dataclass(frozen=True)
class CrossCompiler(Toolchain):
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
class YoctoSdk(Toolchain):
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
