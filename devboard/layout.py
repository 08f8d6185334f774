"""Where nnsl's files lie on a board, and the record of what is deployed there."""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import PurePosixPath
from typing import Self

from devboard.board import Board
from devboard.errors import BoardError, MissingFileError
from devboard.files import BoardFile

DEPLOYMENT_VERSION = 1

INSTANCE = "nnapi-sample_sl_updatable"
WORK_FOLDER = PurePosixPath("/data/local/tmp/nnsl")
CLIENT = WORK_FOLDER / "libnnsl_client.so"
CONFORMANCE = WORK_FOLDER / "nnsl-conformance"
PROBE = WORK_FOLDER / "nnsl-probe"
TESTS_FOLDER = WORK_FOLDER / "tests"
# Holds nothing that is journalled, and goes as a whole.
RUN_FOLDER = PurePosixPath("/data/local/tmp/nnsl-run")

_RECORD = WORK_FOLDER / "deployment.json"


class Mode(StrEnum):
    """How the service is reached, which decides where its files lie."""

    HAL = "hal"
    SOCKET = "socket"

    @property
    def service(self) -> PurePosixPath:
        folder = PurePosixPath("/vendor/bin/hw") if self is Mode.HAL else WORK_FOLDER
        return folder / "nnsl-service"

    def library_folder(self, bits: int) -> PurePosixPath:
        vendor = PurePosixPath("/vendor/lib64" if bits == 64 else "/vendor/lib")
        return vendor if self is Mode.HAL else WORK_FOLDER

    @property
    def skeleton_folder(self) -> PurePosixPath:
        """Where the Hexagon DSP's loader looks."""
        return PurePosixPath("/vendor/lib/rfsa/adsp") if self is Mode.HAL else WORK_FOLDER


@dataclass(frozen=True)
class Deployment:
    """`instances` maps each instance to its device, and `versions` each device to its version."""

    mode: Mode
    library: str
    instances: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    traces: bool = False
    permissive: bool = False

    @classmethod
    def read(cls, board: Board) -> Self | None:
        try:
            record = json.loads(board.read(_RECORD))
            if (version := record.pop("version")) != DEPLOYMENT_VERSION:
                raise BoardError(f"{_RECORD} has version {version}, which needs a newer nnsl")
            return cls(**record | {"mode": Mode(record["mode"])})
        except MissingFileError:
            return None
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise BoardError(f"{_RECORD} is damaged ({error}); run `nnsl rollback`") from error

    def as_file(self) -> BoardFile:
        record = {"version": DEPLOYMENT_VERSION} | asdict(self)
        return BoardFile(_RECORD, json.dumps(record).encode())

    @property
    def library_path(self) -> list[str]:
        """Vendors' libraries beside ours are on no search path outside /vendor."""
        return [str(WORK_FOLDER)] if self.mode is Mode.SOCKET else []

    @property
    def environment(self) -> dict[str, str]:
        """What a process needs to load the library."""
        return {"LD_LIBRARY_PATH": ":".join(self.library_path)} if self.library_path else {}
