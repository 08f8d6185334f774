"""The binaries to put on a board."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from devboard.errors import BundleError

BUNDLE_VERSION = 1

_RECORD = "bundle.json"
_OWN_FILES = (
    "lib/libnnsl.so",
    "bin/nnsl-service",
    "lib/libnnsl_client.so",
    "bin/nnsl-conformance",
    "bin/nnsl-probe",
)


@dataclass(frozen=True)
class Bundle:
    """Binaries for one ABI. `beside_library` maps relative paths to a vendor's files."""

    abi: str
    library: Path
    service: Path
    client: Path
    conformance: Path
    probe: Path
    beside_library: Mapping[str, Path] = field(default_factory=dict)
    api_level: int = 0
    # What its service reaches in hal mode: "binder", a "stand-in" for that, or "nothing".
    hal: str = "stand-in"

    @classmethod
    def installed_in(cls, prefix: Path, abi: str, beside_library: Mapping[str, Path]) -> Self:
        library, service, client, conformance, probe = (prefix / name for name in _OWN_FILES)
        return cls(abi, library, service, client, conformance, probe, beside_library)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `nnsl build` wrote, and check that it is whole."""
        try:
            record = json.loads((folder / _RECORD).read_bytes())
            if (version := record["version"]) != BUNDLE_VERSION:
                raise BundleError(f"{folder} has version {version}, which needs a newer nnsl")
            hashes = {name: record["files"][name] for name in (*_OWN_FILES, *record["files"])}
            for name, recorded in hashes.items():
                if ".." in name.split("/") or _sha256(folder / name) != recorded:
                    raise BundleError(f"{folder / name} is not the file that was built")
            library, service, client, conformance, probe = (folder / name for name in _OWN_FILES)
            others = (name for name in hashes if name not in _OWN_FILES)
            beside = {
                name.removeprefix("lib/"): folder / name for name in others if name[:4] == "lib/"
            }
            abi, level = str(record["abi"]), int(record["api_level"])
            return cls(abi, library, service, client, conformance, probe, beside, level, "nothing")
        except OSError as error:
            raise BundleError(
                f"{folder} is not a bundle from `nnsl build`: {error.filename}: {error.strerror}"
            ) from error
        except (ValueError, LookupError, TypeError) as error:
            raise BundleError(f"{folder / _RECORD} is damaged: {error}") from error


def record_bundle(folder: Path, abi: str, api_level: int) -> None:
    """Make a folder that holds `bin` and `lib` a bundle."""
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    files = {str(path.relative_to(folder)): _sha256(path) for path in paths}
    record = {"version": BUNDLE_VERSION, "abi": abi, "api_level": api_level, "files": files}
    (folder / _RECORD).write_text(json.dumps(record, indent=1) + "\n")


def is_bundle(folder: Path) -> bool:
    return (folder / _RECORD).is_file()


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
