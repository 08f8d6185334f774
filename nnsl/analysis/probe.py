"""Using a support library through `nnsl-probe`, a separate process here or on a board.

A vendor's library may crash or hang. That ends only the probe: the failure is reported for the
model that caused it, and a new probe goes on with the next model.
"""

import io
import math
import signal
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from devboard import Board, CommandResult
from devboard.errors import BoardTimeoutError, ListingError, MissingFileError
from devboard.listing import DeviceListing
from devboard.transports import LocalTransport, Transport
from nnsl.analysis.answers import (
    Answer,
    Stage,
    Timings,
    read_files,
    read_refusals,
    read_run,
    read_timings,
    split_answers,
)
from nnsl.analysis.place import DEFAULT_SECONDS, Place, prepared, with_advice_for_a_board
from nnsl.core.cases import Case, encode_cases
from nnsl.core.model import Array, Model
from nnsl.errors import InputError, NnslError, SetupError

__all__ = [
    "DEFAULT_SECONDS",
    "Answer",
    "Place",
    "Probe",
    "Stage",
    "Timings",
    "default_device",
    "open_probe",
]

# A model, and a value for each of its inputs.
Job = tuple[Model, Sequence[Array | None]]

_BAD_INPUT_STATUS = 2
_KILLED_BY_SIGNAL = 128  # Added to the signal's number, as in a shell.
# The probe limits its own time with alarm(2).
HUNG_STATUS = _KILLED_BY_SIGNAL + signal.SIGALRM
# This much later it is given up from here, in case the library has blocked that alarm.
GRACE_SECONDS = 30
# How much of a long-running probe's output is kept, to say how it ended.
KEPT_OUTPUT_BYTES = 4096
# What to tell a user whose probe lacks a verb.
TOO_OLD = "the board's nnsl-probe is too old: deploy again, or pass --bundle"


@dataclass(frozen=True)
class Probe:
    """A support library that is ready to be asked about models and to run them. See `open_probe`.

    The paths are on `board`, or on this machine if that is None. `program` is nnsl-probe, `folder`
    is for scratch files, and `seconds` is how long one compilation or run may take.
    """

    board: Board | None
    program: str
    service: str
    library: str
    folder: str
    environment: dict[str, str]
    seconds: float

    @property
    def transport(self) -> Transport:
        """The way to the machine that the library is on."""
        return self.board.transport if self.board else LocalTransport()

    def listing(self) -> DeviceListing:
        """Return the library's devices, and why any is absent."""
        done = self.call([self.service, "--library", self.library, "--list-devices"], self.seconds)
        try:
            listing = DeviceListing.from_result(done, self.service)
        except ListingError as error:
            was_killed = done.status > _KILLED_BY_SIGNAL
            raise SetupError(self.how_it_ended(done) if was_killed else str(error)) from error
        absent = {name: self._fitting_here(name, why) for name, why in listing.absent.items()}
        return replace(listing, absent=absent)

    def opening_only(self, device: str) -> "Probe":
        """Return a probe in whose processes nnsl's library opens no other device.

        Opening an NPU takes long, and would otherwise count towards every device's start.
        """
        return replace(self, environment=self.environment | {"NNSL_DEVICES": device})

    def devices(self) -> dict[str, Any]:
        """Return `listing` as the JSON document that `nnsl-service --list-devices` prints."""
        return self.listing().as_document()

    def refusals(self, model: Model, device: str) -> list[str | None]:
        """Return, for each operation, why the device does not support it, or None."""
        (answer,) = self.refusals_of_each([model], device)
        if isinstance(answer, Answer):
            raise answer.error()
        return answer

    def refusals_of_each(
        self, models: Sequence[Model], device: str
    ) -> list[list[str | None] | Answer]:
        """Return `refusals` for each model, or how the question about it failed."""
        jobs = [(model, [None] * len(model.inputs)) for model in models]
        return [
            answer if isinstance(answer, Answer) else read_refusals(answer, model)
            for model, answer in zip(models, self._answers("ask", jobs, [device]), strict=True)
        ]

    def run(self, jobs: Sequence[Job], devices: Sequence[str]) -> list[Answer]:
        """Compile each model for the devices, run it once on its inputs, and return the answers."""
        answers = zip(jobs, self._answers("run", jobs, devices), strict=True)
        return [
            each if isinstance(each, Answer) else read_run(each, model)
            for (model, _), each in answers
        ]

    def export(self, model: Model, device: str, format: str) -> dict[str, bytes]:
        """Return the files that a device of nnsl's library exports a model as."""
        job = (model, [None] * len(model.inputs))
        (answer,) = self._answers(f"export,{format}", [job], [device])
        if isinstance(answer, Answer):
            raise answer.error()
        return read_files(answer)

    def time(
        self,
        job: tuple[Model, Sequence[Array]],
        device: str | Sequence[str],
        *,
        warm_ups: int = 0,
        runs: int = 0,
        seconds: float = 0,
        measures_steps: bool = False,
        cache: str | None = None,
    ) -> Timings:
        """Compile a model in a fresh process and run it once, then warm up, then time `runs` runs.

        Warming up and timing each stop early after `seconds`. With `measures_steps`, the trace gets
        each operation's time. `cache` is a folder for the compilation cache. Several devices
        share the model.
        """
        verb = f"time,{warm_ups},{runs},{round(seconds * 1e3)},{int(measures_steps)}"
        if cache:
            verb += f",{cache}"
        devices = [device] if isinstance(device, str) else device
        (answer,) = self._answers(verb, [job], devices, timed_seconds=2 * seconds)
        if isinstance(answer, Answer):
            raise answer.error()
        return read_timings(answer)

    def call(self, command: list[str], timeout: float) -> CommandResult:
        """Run a command on the library's machine. One that times out ends as if by SIGALRM."""
        try:
            return self.transport.run(command, env=self.environment, timeout=timeout, check=False)
        except BoardTimeoutError:
            return CommandResult(HUNG_STATUS, b"", b"")

    def write(self, path: str, content: bytes) -> None:
        """Write a file on the library's machine."""
        self.transport.push(content, path)

    def bring(self, file: Path, name: str) -> str:
        """Return a path to a file of this machine on the library's. A board gets it as `name`."""
        if not self.board:
            return str(file.absolute())
        target = f"{self.folder}/{name}"
        self.transport.push(file, target, 0o755)
        return target

    def read(self, path: str) -> bytes:
        """Return a file of the library's machine. A missing file is empty."""
        try:
            return self.transport.read(path)
        except MissingFileError:
            return b""

    def _answers(
        self, verb: str, jobs: Sequence[Job], devices: Sequence[str], timed_seconds: float = 0
    ) -> Iterator[io.BytesIO | Answer]:
        """Yield an answer for each job. If the probe dies, start it again at the next job."""
        cases = f"{self.folder}/cases"
        self.write(cases, encode_cases([as_case(job) for job in jobs]))
        # This is only a backstop, for a library that blocks the probe's own alarm.
        timeout = self.seconds * (len(jobs) + 4) + timed_seconds + 30
        answered = 0
        while answered < len(jobs):
            answers = f"{self.folder}/answers-{uuid.uuid4().hex}"
            first, alarm = str(answered), str(math.ceil(self.seconds))
            done = self.call(
                [self.program, verb, self.library, cases, first, alarm, answers, *devices], timeout
            )
            for answer in split_answers(self._read_answers(answers, done, devices[0])):
                answered += 1
                yield answer
            if answered < len(jobs):
                answered += 1
                yield Answer(failure=self.how_it_ended(done))

    def _read_answers(self, path: str, done: CommandResult, device: str) -> bytes:
        """The probe creates this file once it has loaded the library and found the devices."""
        try:
            return self.transport.read(path)
        except MissingFileError:
            if done.status > _KILLED_BY_SIGNAL:
                return b""
            raise self.error_at_start(done, device) from None

    def error_at_start(self, done: CommandResult, device: str) -> NnslError:
        """Return why a probe that ended before its first case could not start."""
        if done.status > _KILLED_BY_SIGNAL:
            return SetupError(f"{self.how_it_ended(done)} as it loaded")
        error = InputError if done.status == _BAD_INPUT_STATUS else SetupError
        return error(self._fitting_here(device, _last_words(done)) or self.how_it_ended(done))

    def _fitting_here(self, device: str, reason: str) -> str:
        return with_advice_for_a_board(reason, device, self.board.name) if self.board else reason

    def how_it_ended(self, done: CommandResult) -> str:
        """Say how a probe died: by a hang, a signal or an exit."""
        if done.status == HUNG_STATUS:
            return f"the library hung, and was stopped after {self.seconds:g} s"
        number = done.status - _KILLED_BY_SIGNAL
        if number in list(signal.Signals):
            return f"the library crashed with {signal.Signals(number).name}"
        ending = f"the library ended the process with status {done.status}"
        return f"{ending}: {_last_words(done)}" if _last_words(done) else ending


@contextmanager
def open_probe(place: Place, device: str = "") -> Iterator[Probe]:
    """Get the probe ready at a place, with any simulator that `device` needs on a virtual board.

    Whatever this puts on a board is deleted afterwards. A hal deployment's library needs root, so
    for that adbd is restarted as root.
    """
    with prepared(place, device) as (board, folder, programs):
        paths = programs.probe, programs.service, programs.library
        yield Probe(board, *paths, folder, programs.environment, place.seconds)


def default_device(place: Place) -> str:
    """Return the device to use when none is named: nnsl-cpu, or with `driver` the only driver."""
    if not place.driver:
        return "nnsl-cpu"
    with open_probe(place) as probe:
        listing = probe.listing()
    if len(listing.names) == 1:
        return listing.names[0]
    if listing.names:
        raise InputError(f"name one of {', '.join(listing.names)} with --device")
    reasons = "".join(f"; {name}: {reason}" for name, reason in listing.absent.items())
    raise SetupError(f"{place.serial} has no AIDL NNAPI driver that can be reached{reasons}")


def as_case(job: Job) -> Case:
    """The probe reads the conformance suite's file of cases, and ignores the expected outputs."""
    model, inputs = job
    return Case("", model, inputs, [np.zeros(0, np.uint8)] * len(model.outputs))


def _last_words(done: CommandResult) -> str:
    """Return the last line of standard error. Earlier ones are the vendor's library's logging."""
    last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return last_line.removeprefix("nnsl-probe: ")
