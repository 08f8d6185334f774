"""Putting the support library and its service on a board."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path, PurePosixPath

import vintf
from devboard.board import Board
from devboard.errors import BoardError, UnknownDeviceError
from devboard.files import BoardFile, file_states
from devboard.journal import Journal

WORK_FOLDER = PurePosixPath("/data/local/tmp/nnsl")
CONFORMANCE = WORK_FOLDER / "nnsl-conformance"
INSTANCE = "nnapi-sample_sl_updatable"

_LIST_MANIFESTS = """
for folder in /vendor/etc/vintf /odm/etc/vintf; do
  for file in "$folder/manifest.xml" "$folder"/manifest/*; do [ ! -f "$file" ] || echo "$file"; done
done
"""
_FIRST_LEVEL_WITH_AIDL_4 = 33


class Mode(StrEnum):
    """How the service is reached, which decides where its files lie."""

    HAL = "hal"
    SOCKET = "socket"

    @property
    def library(self) -> PurePosixPath:
        return (PurePosixPath("/vendor/lib64") if self is Mode.HAL else WORK_FOLDER) / "libnnsl.so"

    @property
    def service(self) -> PurePosixPath:
        return (
            PurePosixPath("/vendor/bin/hw") if self is Mode.HAL else WORK_FOLDER
        ) / "nnsl-service"


@dataclass(frozen=True)
class Bundle:
    """Binaries for one ABI. `beside_library` maps relative paths to a vendor's files."""

    abi: str
    library: Path
    service: Path
    client: Path
    conformance: Path
    beside_library: Mapping[str, Path] = field(default_factory=dict)

    def files(self, mode: Mode) -> list[BoardFile]:
        return [
            BoardFile(mode.library, self.library),
            *(
                BoardFile(mode.library.parent / name, path)
                for name, path in self.beside_library.items()
            ),
            BoardFile(mode.service, self.service, 0o755),
            BoardFile(WORK_FOLDER / "libnnsl_client.so", self.client),
            BoardFile(CONFORMANCE, self.conformance, 0o755),
        ]


@dataclass(frozen=True)
class Deployed:
    pushed: int
    declared: bool
    device_version: str


def deploy(
    board: Board,
    journal: Journal,
    bundle: Bundle,
    mode: Mode,
    device: str,
    progress: Callable[[str], None] = lambda _: None,
) -> Deployed:
    """Push what differs. In hal mode, declare the instance once the device is seen to be there."""
    abis = board.info().abis
    if bundle.abi not in abis:
        raise BoardError(
            f"{board.serial} runs {', '.join(abis)}, and these binaries are for {bundle.abi}; "
            "nothing was changed"
        )
    manifest = _edited_manifest(board) if mode is Mode.HAL else None
    wanted = bundle.files(mode)
    states = file_states(board, [file.path for file in wanted])
    changed = [file for file, state in zip(wanted, states, strict=True) if state != file.state()]
    if manifest or any(file.path.is_relative_to("/vendor") for file in changed):
        progress("Remounting /vendor")
        board.make_writable("/vendor")
    for file in changed:
        progress(f"Pushing {file.path}")
        journal.install(file)
    # NNAPI's clients would wait for ever on an instance that cannot register.
    version = _device_version(board, mode, device)
    if manifest:
        progress(f"Declaring {INSTANCE} in {manifest.path}, and rebooting")
        journal.install(manifest)
        board.run(["sync"])
        board.reboot()
    return Deployed(len(changed), manifest is not None, version)


def _edited_manifest(board: Board) -> BoardFile | None:
    """Return the vendor's manifest with the instance in it, unless any file declares that."""
    properties = board.properties()
    usual = PurePosixPath("/vendor/etc/vintf/manifest.xml")
    for_sku = usual.with_stem(f"manifest_{properties.get('ro.boot.product.vendor.sku', '')}")
    states = dict(zip((for_sku, usual), file_states(board, [for_sku, usual]), strict=True))
    path = for_sku if states[for_sku] else usual
    if (state := states[path]) is None:
        raise BoardError(f"{board.serial} has no {path}")
    others = set(map(PurePosixPath, board.script(_LIST_MANIFESTS).text.splitlines())) - {usual}
    manifests = {each: vintf.Manifest(board.read(each), str(each)) for each in {path, *others}}
    instance = vintf.nnapi_instance(INSTANCE)
    if any(instance in manifest.instances() for manifest in manifests.values()):
        return None
    version = 4 if board.info().api_level >= _FIRST_LEVEL_WITH_AIDL_4 else 1
    return BoardFile(path, manifests[path].with_instance(instance, version), state.mode)


def _device_version(board: Board, mode: Mode, device: str) -> str:
    listing = json.loads(
        board.run([mode.service, "--library", mode.library, "--list-devices"]).text.splitlines()[-1]
    )
    versions: dict[str, str] = {each["name"]: each["version"] for each in listing["devices"]}
    if device in listing["absent"]:
        raise BoardError(
            f"device {device!r} is absent on {board.serial}: {listing['absent'][device]}"
        )
    if device not in versions:
        raise UnknownDeviceError(
            f"there is no device {device!r}; the library has {', '.join(versions)}"
        )
    return versions[device]
