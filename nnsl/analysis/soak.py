"""Run a model for a long time and watch its outputs, memory and speed: `nnsl bench --soak`."""

import math
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from devboard import CommandResult
from devboard.errors import BoardLostError, BoardTimeoutError
from nnsl.analysis.answers import Answer, split_answers
from nnsl.analysis.probe import (
    GRACE_SECONDS,
    HUNG_STATUS,
    KEPT_OUTPUT_BYTES,
    TOO_OLD,
    Place,
    Probe,
    as_case,
    open_probe,
)
from nnsl.core.cases import encode_cases
from nnsl.core.model import Array, Model
from nnsl.errors import InputError, SetupError

MAX_SECONDS = 30 * 86_400
DEFAULT_MAX_GROWTH = 16.0  # MB

_WINDOWS = 200
_WINDOW_LINE = re.compile(rb"nnsl-probe: window((?: \d+){8})")


@dataclass(frozen=True)
class Window:
    """A stretch of a soak that ended `elapsed` seconds after its start.

    `mean` and `longest` are the seconds of a run. `changed` counts the runs whose outputs were not
    those of the very first run. `celsius` is None on a machine that tells no temperature.
    """

    elapsed: float
    runs: int
    mean: float
    longest: float
    changed: int
    resident_bytes: int
    descriptors: int
    celsius: float | None


@dataclass(frozen=True)
class Soak:
    """What a soak saw. `failure` says why it ended early, and is empty if it did not."""

    windows: list[Window] = field(default_factory=list)
    failure: str = ""

    @property
    def runs(self) -> int:
        """How many runs ended well."""
        return sum(each.runs for each in self.windows)

    @property
    def changed(self) -> int:
        """How many runs gave other outputs than the first."""
        return sum(each.changed for each in self.windows)

    @property
    def growth_bytes(self) -> float:
        """How much more memory the process holds at the end than early on."""
        early, late = self._early_and_late(lambda each: each.resident_bytes)
        return late - early

    @property
    def descriptor_growth(self) -> float:
        """How many more files the process has open at the end than early on."""
        early, late = self._early_and_late(lambda each: each.descriptors)
        return late - early

    @property
    def drift(self) -> float:
        """By what share a run is slower at the end than early on: 0.1 is 10%."""
        early, late = self._early_and_late(lambda each: each.mean)
        return late / early - 1 if early else 0

    def faults(
        self, max_growth: float = DEFAULT_MAX_GROWTH, max_drift: float | None = None
    ) -> list[str]:
        """Return a sentence for each thing that went wrong. `max_growth` is in MB."""
        found = [f"The soak ended early: {self.failure}."] if self.failure else []
        if first := next((each for each in self.windows if each.changed), None):
            found.append(
                f"{self.changed} of {self.runs} runs gave other outputs than the first, "
                f"from {first.elapsed:.3g} s on."
            )
        if self.growth_bytes > max_growth * 1e6:
            found.append(f"Memory grew by {self.growth_bytes / 1e6:.1f} MB, above {max_growth:g}.")
        if self.descriptor_growth >= 1:
            found.append(f"The process has {self.descriptor_growth:.0f} more open files.")
        if max_drift is not None and self.drift > max_drift:
            found.append(f"Runs became {self.drift:.1%} slower, above {max_drift:.1%}.")
        return found

    def _early_and_late(self, value: Callable[[Window], float]) -> tuple[float, float]:
        """Return the medians of the second and the last tenth. In the first, pools still fill."""
        values = [value(each) for each in self.windows] or [0]
        tenth = math.ceil(len(values) / 10)
        early, late = values[tenth : 2 * tenth] or values, values[-tenth:]
        return statistics.median(early), statistics.median(late)


def soak(
    model: Model,
    inputs: Sequence[Array],
    seconds: float,
    device: str = "nnsl-cpu",
    place: Place | None = None,
    on_window: Callable[[Soak], None] = lambda _: None,
) -> Soak:
    """Compile a model once, and run it on the same inputs for `seconds`.

    `on_window` gets all that is known so far, up to 200 times. A failed run, a crash, a hang, a
    lost board or Ctrl-C ends the soak with what it has. Before the first run has ended, these are
    errors instead.
    """
    if not 0 < seconds <= MAX_SECONDS:
        raise InputError(f"a soak lasts from above 0 to {MAX_SECONDS} seconds, not {seconds}")
    windows: list[Window] = []

    def add(window: Window) -> None:
        windows.append(window)
        on_window(Soak(list(windows)))

    try:
        with open_probe(place or Place(), device) as probe:
            probe.write(f"{probe.folder}/cases", encode_cases([as_case((model, inputs))]))
            done = _watch(probe, device, seconds, add)
            answer = next(split_answers(probe.read(f"{probe.folder}/answers")), None)
            if windows:
                ending = probe.how_it_ended(done) if answer is None else ""
                return Soak(windows, answer.failure if isinstance(answer, Answer) else ending)
            if not isinstance(answer, Answer):
                raise probe.error_at_start(done, device)
            if "there is no verb" in answer.failure:
                raise SetupError(TOO_OLD)
            raise answer.error()
    except (BoardLostError, KeyboardInterrupt) as error:
        if not windows:
            raise
        return Soak(windows, str(error) or "it was interrupted")


def _watch(
    probe: Probe, device: str, seconds: float, add: Callable[[Window], None]
) -> CommandResult:
    """Run the probe's soak to its end, and pass on each window as it is printed."""
    window = seconds / _WINDOWS
    verb = f"soak,{round(seconds * 1e9)},{round(window * 1e9)}"
    arguments = [probe.program, verb, probe.library, f"{probe.folder}/cases", "0"]
    arguments += [str(math.ceil(probe.seconds)), f"{probe.folder}/answers", device]
    unfinished = other_output = b""
    with probe.transport.stream(arguments, env=probe.environment) as command:
        while command.status is None:
            try:
                output = command.read(window + 2 * probe.seconds + GRACE_SECONDS)
            except BoardTimeoutError:
                return CommandResult(HUNG_STATUS, b"", b"")
            *lines, unfinished = (unfinished[-KEPT_OUTPUT_BYTES:] + output).split(b"\n")
            for line in filter(None, lines):
                if found := _WINDOW_LINE.fullmatch(line):
                    add(_window(*map(int, found[1].split())))
                else:
                    other_output = line
        return CommandResult(command.status, b"", other_output)


def _window(*numbers: int) -> Window:
    elapsed, runs, mean, longest, changed, resident, descriptors, millidegrees = numbers
    celsius = millidegrees / 1e3 or None
    return Window(
        elapsed / 1e9, runs, mean / 1e9, longest / 1e9, changed, resident, descriptors, celsius
    )
