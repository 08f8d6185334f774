"""What the probe says about each model, and how its file of answers is read.

probe/jobs.h gives the layout. Numbers are little-endian, and a list of bytes follows its length.
"""

import io
import math
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from nnsl.core.model import Array, Model
from nnsl.errors import InputError, LibraryError, NnslError

_BAD_DATA = 4  # NNAPI's result code


class Stage(IntEnum):
    """How far a model got before it failed."""

    BUILDING = 0  # The library found the model invalid.
    DECLINED = 1  # The device does not support one of its operations.
    COMPILING = 2  # The device claimed every operation, and then failed to compile them.
    RUNNING = 3


@dataclass(frozen=True)
class Answer:
    """The outputs of one run of a model, or in `failure` the reason why there are none.

    `is_refusal` means that the library blamed the model or its inputs. `stage` is None if the run
    succeeded, the library crashed or hung, or the probe is from the first release.
    """

    outputs: list[Array] = field(default_factory=list)
    failure: str = ""
    is_refusal: bool = False
    compile_seconds: float = 0.0
    run_seconds: float = 0.0
    stage: Stage | None = None

    def error(self) -> NnslError:
        """Return the failure as an error to raise."""
        if self.is_refusal:
            return InputError(self.failure)
        return LibraryError("OP_FAILED", self.failure)


@dataclass(frozen=True)
class Timings:
    """How long a model took to compile (`start`) and to run, in nanoseconds.

    Each of `runs` is a timed run's start on the monotonic clock, and its duration.
    """

    start: int
    first_run: int
    runs: list[tuple[int, int]]


def split_answers(content: bytes) -> Iterator[io.BytesIO | Answer]:
    """Yield each whole answer: a stream at the start of its findings, or a failure."""
    stream = io.BytesIO(content)
    while True:
        try:
            answer = io.BytesIO(_byte_list(stream))
        except struct.error:
            return  # The file has ended, perhaps within an answer if the library crashed.
        (code,) = _numbers(answer, "i")
        yield _read_failure(answer, code) if code else answer


def read_refusals(answer: io.BytesIO, model: Model) -> list[str | None]:
    """Read, for each operation, why the device does not support it, or None."""
    return [_text(answer) or None for _ in model.operations]


def read_run(answer: io.BytesIO, model: Model) -> Answer:
    """Read the times and the outputs of one run."""
    compiled, ran = _numbers(answer, "QQ")
    outputs = []
    for operand in model.outputs:
        (rank,) = _numbers(answer, "B")
        shape = _numbers(answer, f"{rank}I")
        content = _byte_list(answer)
        if math.prod(shape) * operand.type.dtype.itemsize > len(content):
            return Answer(
                failure=f"the library gives an output the shape {list(shape)}, above its size",
                stage=Stage.RUNNING,
            )
        outputs.append(np.frombuffer(content, operand.type.dtype, math.prod(shape)).reshape(shape))
    return Answer(outputs, compile_seconds=compiled / 1e9, run_seconds=ran / 1e9)


def read_files(answer: io.BytesIO) -> dict[str, bytes]:
    """Read the files of an export, by name."""
    files = {}
    while answer.tell() < answer.getbuffer().nbytes:
        name = _text(answer)
        files[name] = _byte_list(answer)
    return files


def read_timings(answer: io.BytesIO) -> Timings:
    """Read the times of a start and of the timed runs after it."""
    start, first_run = _numbers(answer, "QQ")
    return Timings(start, first_run, list(struct.iter_unpack("<QQ", answer.read())))


def _read_failure(answer: io.BytesIO, code: int) -> Answer:
    message = _text(answer)
    stage_byte = answer.read(1)
    stage = Stage(stage_byte[0]) if stage_byte else None
    # A device that has claimed a model cannot blame it for a failed compilation.
    is_refusal = code == _BAD_DATA and stage is not Stage.COMPILING
    return Answer(failure=message, is_refusal=is_refusal, stage=stage)


def _numbers(stream: io.BytesIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(f"<{layout}", stream.read(struct.calcsize(f"<{layout}")))


def _byte_list(stream: io.BytesIO) -> bytes:
    (size,) = _numbers(stream, "I")
    return bytes(struct.unpack(f"{size}s", stream.read(size))[0])


def _text(stream: io.BytesIO) -> str:
    return _byte_list(stream).decode(errors="replace")
