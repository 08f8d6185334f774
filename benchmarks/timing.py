"""Compares the speed of two things by timing them alternately, so that drift affects both."""

import ctypes as c
import functools
import multiprocessing
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from benchmarks.building import compiled

T = TypeVar("T")

_ROUND_SECONDS = 0.04
# A pause before each round lets the other side's worker threads stop spinning.
_PAUSE_SECONDS = 0.03


@functools.cache
def native() -> c.CDLL:
    """Return native.cpp, compiled for this processor. It has the timing loops."""
    library = compiled(Path(__file__).with_name("native.cpp"), "-O3", "-march=native")
    library.time_calls.argtypes = [c.c_void_p, c.c_void_p, c.c_void_p, c.c_long]
    library.time_calls.restype = c.c_double
    return library


@dataclass(frozen=True)
class Call:
    """A call to time: the addresses of a C function that returns 0, and of its two arguments."""

    function: int
    first: int
    second: int = 0

    def seconds(self, count: int) -> float:
        """Make the call `count` times, and return the mean seconds of one."""
        each: float = native().time_calls(self.function, self.first, self.second, count)
        if each < 0:
            raise RuntimeError("a timed call failed")
        return each

    def round(self) -> float:
        """Return the median time of one call, over batches long enough for the clock to resolve."""
        time.sleep(_PAUSE_SECONDS)
        self.seconds(1)
        count = max(1, round(2e-4 / self.seconds(2)))
        times: list[float] = []
        while len(times) < 3 or sum(times) * count < _ROUND_SECONDS:
            times.append(self.seconds(count))
        return statistics.median(times)


@dataclass(frozen=True)
class Comparison:
    """The result of a benchmark: for each round, our figure and the peer's."""

    pairs: Sequence[tuple[float, float]]

    @property
    def medians(self) -> list[float]:
        """Our median figure, and the peer's."""
        return [statistics.median(side) for side in zip(*self.pairs, strict=True)]

    @property
    def quartiles(self) -> list[float]:
        """The three quartiles of the ratio of our figure to the peer's."""
        return statistics.quantiles([ours / theirs for ours, theirs in self.pairs], n=4)

    def __str__(self) -> str:
        low, ratio, high = self.quartiles
        return f"{ratio:.2f} ({low:.2f} to {high:.2f})"


def in_turns(ours: Callable[[], float], theirs: Callable[[], float], rounds: int) -> Comparison:
    """Measure both sides in each round. Which of them goes first alternates."""
    pairs = []
    for turn in range(rounds):
        if turn % 2:
            our_figure, their_figure = ours(), theirs()
        else:
            their_figure, our_figure = theirs(), ours()
        pairs.append((our_figure, their_figure))
    return Comparison(pairs)


def in_fresh_process(function: Callable[..., T], *arguments: object, method: str = "fork") -> T:
    """Call a function in a new process, and return its result."""
    with ProcessPoolExecutor(1, multiprocessing.get_context(method)) as pool:
        return pool.submit(function, *arguments).result()


def processor() -> str:
    """Return the name and family of this machine's processor."""
    lines = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    facts = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}
    return f"{facts.get('model name')} (family {facts.get('cpu family')})"
