"""Where nnsl's files lie on a board, and the record of what is deployed there."""

import json
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Any, Self

from devboard.board import Board
from devboard.errors import BoardError, MissingFileError
from devboard.files import BoardFile
from devboard.listing import DeviceType, HalTransport
from devboard.paths import ANDROID_PATHS, BoardPaths

DEPLOYMENT_VERSION = 2

# The default instance. It is the name of AOSP's sample, so users' VTS filters carry over.
INSTANCE = "nnapi-sample_sl_updatable"
# These are Android's paths. `Board.paths` has them for a board of any kind.
WORK_FOLDER = ANDROID_PATHS.work
CLIENT = ANDROID_PATHS.client
CONFORMANCE = ANDROID_PATHS.conformance
PROBE = ANDROID_PATHS.probe
TESTS_FOLDER = ANDROID_PATHS.tests
RUN_FOLDER = ANDROID_PATHS.run
RECORD = ANDROID_PATHS.record
# Where a service that init starts may write. Only root can read it.
DATA_FOLDER = PurePosixPath("/data/vendor/nnsl")


def runtime_folder(board: Board) -> PurePosixPath:
    """Return the folder into which a deploy puts nnsl's libneuralnetworks.so."""
    # The work folder is on the search path of tests, where the library would hide Android's own.
    return board.paths.work / "runtime" if board.is_android else board.paths.work


class _DamagedRecordError(BoardError):
    """The board has a record of a deployment that cannot be read."""


class Mode(StrEnum):
    """How the service is reached, which decides where its files lie on Android."""

    HAL = "hal"
    SOCKET = "socket"

    @property
    def service(self) -> PurePosixPath:
        """The path of the service's program."""
        folder = PurePosixPath("/vendor/bin/hw") if self is Mode.HAL else WORK_FOLDER
        return folder / "nnsl-service"

    def library_folder(self, bits: int) -> PurePosixPath:
        """Return the folder for the libraries of a 32-bit or a 64-bit service."""
        vendor = PurePosixPath("/vendor/lib64" if bits == 64 else "/vendor/lib")
        return vendor if self is Mode.HAL else WORK_FOLDER

    @property
    def skeleton_folder(self) -> PurePosixPath:
        """Where the Hexagon DSP's loader looks for the libraries that run on the DSP."""
        return PurePosixPath("/vendor/lib/rfsa/adsp") if self is Mode.HAL else WORK_FOLDER


class NpuKind(StrEnum):
    """What a deployment's results were computed on, in the words of a report."""

    NONE = "none"  # every device is a CPU
    SIMULATED = "simulated"
    HARDWARE = "hardware"
    UNVERIFIED = "unverified"  # the library does not say


@dataclass(frozen=True)
class Startup:
    """How init starts the service at each boot.

    `domain` is the SELinux domain that it runs in, or "" on a board without a split policy.
    `trace` is the file that it writes its trace to. With `needs_linker_edit`, the library loads
    only after an edit that each boot undoes, so the service waits for `Service.start`.
    """

    domain: str = ""
    trace: str = str(DATA_FOLDER / "trace")
    needs_linker_edit: bool = False


@dataclass(frozen=True)
class Deployment:
    """What is deployed on a board. The board keeps this record, so any machine can read it.

    `instances` maps each instance to its device. `versions`, `types` and `simulated` map each of
    those devices to what the library said of it; a record of version 1 has only `versions`.
    `traces` says that the library writes a trace. `startup` is None for a service that is started
    from adb's shell. `socket` is socket mode's abstract socket, or "" for a socket file.
    `qnn_folder` holds QNN's libraries, if they are not beside the support library.

    Only a Linux board's record has the last two. `folder` holds all of its files, and `unit` is the
    path of the systemd unit that starts the service, if there is one.
    """

    mode: Mode
    library: str
    instances: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    traces: bool = False
    permissive: bool = False
    types: dict[str, DeviceType] = field(default_factory=dict)
    simulated: dict[str, bool | None] = field(default_factory=dict)
    hal_transport: HalTransport | None = None
    startup: Startup | None = None
    socket: str = ""
    qnn_folder: str = ""
    folder: str = ""
    unit: str = ""

    @classmethod
    def read(cls, board: Board) -> Self | None:
        """Return the board's record, or None if nothing is deployed."""
        path = board.paths.record
        try:
            record = json.loads(board.read(path))
            if (version := record.pop("version")) not in range(1, DEPLOYMENT_VERSION + 1):
                raise BoardError(f"{path} has version {version}, which needs a newer nnsl")
            return cls._from_record(record)
        except MissingFileError:
            return None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise _DamagedRecordError(
                f"{path} is damaged ({error}); run `nnsl rollback`"
            ) from error

    @classmethod
    def read_if_sound(cls, board: Board) -> Self | None:
        """Return the board's record, or None if nothing is deployed or the record is damaged."""
        try:
            return cls.read(board)
        except _DamagedRecordError:
            return None

    @classmethod
    def _from_record(cls, record: dict[str, Any]) -> Self:
        transport, startup = record.get("hal_transport"), record.get("startup")
        typed: dict[str, Any] = {
            "mode": Mode(record["mode"]),
            "types": {name: DeviceType(code) for name, code in record.get("types", {}).items()},
            "hal_transport": HalTransport(transport) if transport else None,
            "startup": None if startup is None else Startup(**startup),
        }
        return cls(**record | typed)

    def as_file(self) -> BoardFile:
        """Return the record as the file that holds it on the board."""
        record = {"version": DEPLOYMENT_VERSION} | asdict(self)
        if not self.folder:  # Earlier releases can then still read an Android board's record.
            del record["folder"], record["unit"]
        return BoardFile(self._paths.record, json.dumps(record).encode())

    @property
    def service(self) -> PurePosixPath:
        """The path of the service's program."""
        return self.mode.service if self.mode is Mode.HAL else self._paths.service

    @property
    def _paths(self) -> BoardPaths:
        work = PurePosixPath(self.folder) if self.folder else WORK_FOLDER
        return replace(ANDROID_PATHS, work=work)

    @property
    def library_path(self) -> list[str]:
        """The folders of vendors' libraries that are on none of the linker's search paths."""
        return [str(self._paths.work)] if self.mode is Mode.SOCKET else []

    @property
    def environment(self) -> dict[str, str]:
        """The variables that a process needs to load the library and find its devices."""
        if self.qnn_folder:
            return {"NNSL_QNN_SDK": self.qnn_folder, "LD_LIBRARY_PATH": self.qnn_folder}
        return {"LD_LIBRARY_PATH": ":".join(self.library_path)} if self.library_path else {}

    @property
    def npu(self) -> NpuKind:
        """Whether the devices are CPUs, simulators or hardware, as they said themselves."""
        npus = [name for name in self.versions if self.types.get(name) is not DeviceType.CPU]
        flags = [self.simulated.get(name) for name in npus]
        if not self.traces or None in flags:
            return NpuKind.UNVERIFIED
        if not npus:
            return NpuKind.NONE
        return NpuKind.SIMULATED if any(flags) else NpuKind.HARDWARE

    @property
    def how_started(self) -> str:
        """Who starts the service and under which SELinux policy, as a phrase for a report."""
        if self.folder:
            return "started by systemd" if self.unit else "started from an ssh session"
        if self.startup is None:
            shell = "root" if self.mode is Mode.HAL else "adb"
            phrase = f"started from the {shell} shell, outside its own SELinux policy"
        elif self.startup.domain:
            phrase = f"started by init, in the SELinux domain {self.startup.domain}"
        else:
            phrase = "started by init"
        return f"{phrase}, with SELinux permissive" if self.permissive else phrase
