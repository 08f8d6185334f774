"""The binaries to put on a board, and the folder in which `nnsl build` leaves them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Self

from devboard.errors import BundleError
from devboard.storage import file_sha256, write_atomically

BUNDLE_VERSION = 1

_RECORD = "bundle.json"
_OWN_FILES = (
    "lib/libnnsl.so",
    "bin/nnsl-service",
    "lib/libnnsl_client.so",
    "bin/nnsl-conformance",
    "bin/nnsl-probe",
)
# The first release's bundles lack these two.
_RUNTIME, _DELEGATE = "lib/libneuralnetworks.so", "lib/libnnsl_delegate.so"
_LINUX_ABI_PREFIX = "linux-"
_GLIBC_VERSION = re.compile(r"GLIBC_(\d+)\.(\d+)")


class HalSupport(StrEnum):
    """What a bundle's service registers with in hal mode."""

    BINDER = "binder"  # Android's service manager
    STAND_IN = "stand-in"  # the virtual board's, for a service that is built for Linux
    NOTHING = "nothing"  # the first release's bundles have socket mode only


@dataclass(frozen=True)
class Bundle:
    """The binaries for one ABI and API level.

    A bundle for Linux has an ABI such as `linux-aarch64`, and the API level 0.
    `beside_library` maps paths, relative to the library's folder, to the files of an NPU's vendor.
    If `service` was built elsewhere, such as in an AOSP tree, `own_service` is the one that came
    with the bundle. `client_speaks_binder` is false in the first release's bundles, which also lack
    `runtime` (our libneuralnetworks.so) and `delegate` (the external delegate for TFLite).
    """

    abi: str
    library: Path
    service: Path
    client: Path
    conformance: Path
    probe: Path
    beside_library: Mapping[str, Path] = field(default_factory=dict)
    api_level: int = 0
    hal: HalSupport = HalSupport.STAND_IN
    own_service: Path | None = None
    client_speaks_binder: bool = True
    runtime: Path | None = None
    delegate: Path | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "hal", HalSupport(self.hal))  # a plain string is accepted too

    @classmethod
    def installed_in(cls, prefix: Path, abi: str, beside_library: Mapping[str, Path]) -> Self:
        """Return the binaries in the `bin` and `lib` of an installation."""
        library, service, client, conformance, probe = (prefix / name for name in _OWN_FILES)
        runtime, delegate = (
            prefix / name if (prefix / name).is_file() else None for name in (_RUNTIME, _DELEGATE)
        )
        bundle = cls(abi, library, service, client, conformance, probe, beside_library)
        return replace(bundle, runtime=runtime, delegate=delegate)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `nnsl build` wrote, and check each file against its recorded hash."""
        try:
            record = json.loads((folder / _RECORD).read_bytes())
            if (version := record["version"]) != BUNDLE_VERSION:
                raise BundleError(f"{folder} has version {version}, which needs a newer nnsl")
            hashes = {name: record["files"][name] for name in (*_OWN_FILES, *record["files"])}
            for name, recorded in hashes.items():
                is_inside = ".." not in name.split("/") and not PurePosixPath(name).is_absolute()
                if not is_inside or file_sha256(folder / name) != recorded:
                    raise BundleError(f"{folder / name} is not the file that was built")
            beside = {
                name.removeprefix("lib/"): folder / name
                for name in hashes
                if name.startswith("lib/") and name not in (*_OWN_FILES, _RUNTIME, _DELEGATE)
            }
            hal = HalSupport(record.get("hal", HalSupport.NOTHING))
            return replace(
                cls.installed_in(folder, str(record["abi"]), beside),
                api_level=int(record["api_level"]),
                hal=hal,
                client_speaks_binder=hal is not HalSupport.NOTHING,
            )
        except OSError as error:
            raise BundleError(
                f"{folder} is not a bundle from `nnsl build`: {error.filename}: {error.strerror}"
            ) from error
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise BundleError(f"{folder / _RECORD} is damaged: {error}") from error

    @property
    def is_for_linux(self) -> bool:
        """Whether the binaries are built for Linux, and not for Android."""
        return self.abi.startswith(_LINUX_ABI_PREFIX)

    def needed_glibc(self) -> tuple[int, int] | None:
        """Return the oldest glibc that loads every file, or None if no file is linked to glibc."""
        own = self.library, self.service, self.client, self.conformance, self.probe
        files = filter(None, (*own, self.runtime, self.delegate, *self.beside_library.values()))
        return max((each for path in files for each in _glibc_versions(path)), default=None)

    def with_service(self, program: Path) -> Self:
        """Return the bundle with a service for hal mode that was built elsewhere."""
        hal = HalSupport.BINDER if self.hal is HalSupport.NOTHING else self.hal
        return replace(self, service=program, own_service=self.own_service or self.service, hal=hal)


def linux_abi(machine: str) -> str:
    """Return the ABI of a bundle for the Linux systems on which `uname -m` prints `machine`."""
    # 32-bit Arm kernels say armv7l or armv8l, and both run the same programs.
    return _LINUX_ABI_PREFIX + ("arm" if machine.startswith("armv") else machine)


def _glibc_versions(path: Path) -> list[tuple[int, int]]:
    """Return the versions of glibc whose symbols a file uses."""
    # These are slow to import, and a run of tests reads no ELF file.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection

    with path.open("rb") as file:
        try:
            names = [
                version.name
                for section in ELFFile(file).iter_sections()
                if isinstance(section, GNUVerNeedSection)
                for _library, versions in section.iter_versions()
                for version in versions
            ]
        except ELFError:
            return []  # A vendor's files include headers and licences.
    return [(int(found[1]), int(found[2])) for found in map(_GLIBC_VERSION.match, names) if found]


def record_bundle(folder: Path, abi: str, api_level: int) -> None:
    """Make a bundle of a folder that holds the `bin` and `lib` of a cross-build."""
    paths = sorted(
        path for path in folder.rglob("*") if path.is_file() and path != folder / _RECORD
    )
    record = {
        "version": BUNDLE_VERSION,
        "abi": abi,
        "api_level": api_level,
        "hal": HalSupport.STAND_IN if abi.startswith(_LINUX_ABI_PREFIX) else HalSupport.BINDER,
        "files": {str(path.relative_to(folder)): file_sha256(path) for path in paths},
    }
    write_atomically(folder / _RECORD, json.dumps(record, indent=1) + "\n")


def is_bundle(folder: Path) -> bool:
    """Say whether a folder has a bundle's record, without checking it."""
    return (folder / _RECORD).is_file()
