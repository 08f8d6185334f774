"""A probe that stays alive between requests, for jobs that run many small models one by one.

Starting a probe loads the vendor's library, which takes far longer than a small model does. A
driver also keeps the kernels that it has compiled only as long as its process lives.
"""

import io
import itertools
import math
import uuid
from collections.abc import Iterator, Sequence
from typing import Self

from devboard import CommandResult
from devboard.command import RunningCommand
from devboard.errors import BoardTimeoutError
from nnsl.analysis.answers import Answer, read_refusals, read_run, split_answers
from nnsl.analysis.probe import (
    GRACE_SECONDS,
    HUNG_STATUS,
    KEPT_OUTPUT_BYTES,
    TOO_OLD,
    Job,
    Probe,
    as_case,
)
from nnsl.core.cases import encode_cases
from nnsl.core.model import Array, Model
from nnsl.errors import SetupError

_READY, _ANSWERED = b"nnsl-probe: ready\n", b"nnsl-probe: answered\n"


class Worker:
    """Runs models on one device, in one process for as long as that survives.

    A crash or a hang is the answer for the model that was running, and the next model gets a new
    process. Any `helping` devices run what the first one declines. One thread may use a worker at a
    time. Use it as a context manager.
    """

    def __init__(self, probe: Probe, device: str, *helping: str) -> None:
        self._probe = probe
        self._device = device
        self._helping = helping
        self._command: RunningCommand | None = None
        self._cases = ""
        self._requests = 0
        self._output = b""
        self._kept: Model | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """End the process. The next request starts a new one, which has no state from this one."""
        if self._command:
            self._command.close()
        self._command = self._kept = None

    def run(self, jobs: Sequence[Job]) -> list[Answer]:
        """Compile each model, run it once on its inputs, and return the answers."""
        return [
            answer if isinstance(answer, Answer) else read_run(answer, model)
            for (model, _), answer in zip(jobs, self._answers("run", jobs), strict=True)
        ]

    def stream(self, model: Model, samples: Sequence[Sequence[Array]]) -> Iterator[Answer]:
        """Run a model on each sample, up to and including the first one that fails.

        The model is compiled once, and stays so for later calls with the same model.
        """
        # A sample travels as a case of a model that has only the inputs.
        carrier = Model()
        for operand in model.inputs:
            carrier.input(operand.type)
        first = [] if self._kept is model else [(model, each) for each in samples[:1]]
        rest = [(carrier, each) for each in samples[len(first) :]]
        for answer in itertools.chain(self._answers("keep", first), self._answers("feed", rest)):
            result = answer if isinstance(answer, Answer) else read_run(answer, model)
            self._kept = None if result.failure else model
            yield result
            if result.failure:
                return

    def refusals(self, models: Sequence[Model]) -> list[list[str | None] | Answer]:
        """Return, for each model, why each operation is declined, or how the question failed."""
        jobs = [(model, [None] * len(model.inputs)) for model in models]
        return [
            answer if isinstance(answer, Answer) else read_refusals(answer, model)
            for model, answer in zip(models, self._answers("ask", jobs), strict=True)
        ]

    def _answers(self, verb: str, jobs: Sequence[Job]) -> Iterator[io.BytesIO | Answer]:
        while jobs:
            command = self._command or self._start()
            self._probe.write(self._cases, encode_cases([as_case(job) for job in jobs]))
            self._probe.write(f"{self._cases}.{self._requests}.{verb}", b"")
            self._requests += 1
            answered = self._count(command, _ANSWERED, len(jobs))
            # After a crash, the file may still be that of the request before.
            yield from list(split_answers(self._probe.read(f"{self._cases}.answers")))[:answered]
            if answered < len(jobs):
                yield Answer(failure=self._probe.how_it_ended(self._ending(command)))
            jobs = jobs[answered + 1 :]

    def _start(self) -> RunningCommand:
        probe = self._probe
        self._cases = f"{probe.folder}/worker-{uuid.uuid4().hex}"
        self._requests, self._output = 0, b""
        arguments = [probe.program, "serve", probe.library, self._cases, "0"]
        arguments += [str(math.ceil(probe.seconds)), f"{self._cases}.answers", self._device]
        arguments += self._helping
        self._command = command = probe.transport.stream(arguments, env=probe.environment)
        if self._count(command, _READY, 1):
            return command
        done = self._ending(command)
        # A probe that has no such verb looks for the cases at once.
        if self._cases in done.message:
            raise SetupError(TOO_OLD)
        raise probe.error_at_start(done, self._device)

    def _count(self, command: RunningCommand, line: bytes, wanted: int) -> int:
        """Wait until the probe has printed a line `wanted` times or has died. Return the count."""
        seen = 0
        while seen < wanted and command.status is None:
            try:
                self._output += command.read(self._probe.seconds + GRACE_SECONDS)
            except BoardTimeoutError:
                break
            *before, rest = self._output.split(line)
            seen, self._output = seen + len(before), rest[-KEPT_OUTPUT_BYTES:]
        return seen

    def _ending(self, command: RunningCommand) -> CommandResult:
        status = HUNG_STATUS if command.status is None else command.status
        self.stop()
        return CommandResult(status, b"", self._output)
