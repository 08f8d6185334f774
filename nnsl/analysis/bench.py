"""Time a model on a device, as `nnsl bench` does."""

import json
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from nnsl.analysis.probe import Place, Probe, open_probe
from nnsl.core.model import Array, Model

MAX_RUNS = 1_000_000
MAX_SECONDS = 86_400

_PROFILED_RUNS = 20
_PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p99": 99, "max": 100}


@dataclass(frozen=True)
class Plan:
    """How many runs to warm up with and to time. Each of the two stops early after `seconds`."""

    warm_ups: int = 5
    runs: int = 100
    seconds: float = 10


@dataclass(frozen=True)
class Start:
    """The seconds that a fresh process takes to build and compile a model, and to run it once."""

    compile: float
    first_run: float


@dataclass(frozen=True)
class Interval:
    """When one operation ran, or a whole run if `operation` is None.

    The times are in nanoseconds, on the monotonic clock.
    """

    start: int
    duration: int
    operation: int | None = None


@dataclass(frozen=True)
class OperationTime:
    """The median time of one operation. `output` is the type of its first output."""

    index: int
    type: str
    output: str
    seconds: float


@dataclass(frozen=True)
class Benchmark:
    """What `bench` measures.

    `cached` is the start from a compilation cache, or None if the device writes none. `operations`
    and `profile` come from separate runs, so that measuring them does not slow `run_seconds`.
    """

    cold: Start
    cached: Start | None
    run_seconds: list[float]
    operations: list[OperationTime]
    profile: list[Interval]

    def percentiles(self) -> dict[str, float]:
        """Return the minimum, p50, p90, p99 and maximum of the runs, in seconds."""
        values = np.percentile(self.run_seconds, list(_PERCENTILES.values()))
        return dict(zip(_PERCENTILES, values.tolist(), strict=True))


def bench(
    model: Model,
    inputs: Sequence[Array],
    device: str = "nnsl-cpu",
    place: Place | None = None,
    plan: Plan | None = None,
) -> Benchmark:
    """Time a model's cold start, its start from the cache, its runs and each operation."""
    plan = plan or Plan()
    with open_probe(place or Place(), device) as probe:
        job = model, inputs
        timed = probe.time(
            job, device, warm_ups=plan.warm_ups, runs=plan.runs, seconds=plan.seconds
        )
        cache = f"{probe.folder}/cache"
        probe.call(["mkdir", cache], probe.seconds)
        probe.time(job, device, cache=cache)
        cached = None
        if probe.call(["find", cache, "-type", "f", "-size", "+0"], probe.seconds).text:
            again = probe.time(job, device, cache=cache)
            cached = Start(again.start / 1e9, again.first_run / 1e9)
        profile = list(_profile(probe, job, device, plan))
    cold = Start(timed.start / 1e9, timed.first_run / 1e9)
    seconds = [duration / 1e9 for _, duration in timed.runs]
    return Benchmark(cold, cached, seconds, _by_operation(model, profile), profile)


def _profile(
    probe: Probe, job: tuple[Model, Sequence[Array]], device: str, plan: Plan
) -> Iterator[Interval]:
    """Run with the trace on, and yield each run and each operation that the trace reports."""
    trace = f"{probe.folder}/trace"
    settings = {"NNSL_TRACE": trace, "NNSL_PROFILE": "1"}
    tracing = replace(probe, environment=probe.environment | settings)
    count, seconds = min(plan.runs, _PROFILED_RUNS), plan.seconds / 5
    # A graph that comes from the cache is a single layer to VeriSilicon's profiler.
    runs = tracing.time(job, device, runs=count, seconds=seconds, measures_steps=True).runs
    yield from (Interval(*run) for run in runs)
    for event in map(json.loads, probe.read(trace).splitlines()):
        start = event["time"] - event.get("duration", 0)
        # The trace's line is written a little after the run, so use the probe's own start time.
        start = max((begun for begun, _ in runs if begun <= start), default=start)
        # Each step is an operation and the time at which it ended.
        for (_, begun), (operation, end) in pairwise([(None, 0), *event.get("steps", [])]):
            yield Interval(start + begun, end - begun, operation)


def _by_operation(model: Model, profile: Sequence[Interval]) -> list[OperationTime]:
    durations = defaultdict(list)
    for each in profile:
        if each.operation is not None:
            durations[each.operation].append(each.duration)
    return [
        OperationTime(
            index,
            model.operations[index].type.name,
            str(model.operations[index].outputs[0].type),
            statistics.median(times) / 1e9,
        )
        for index, times in durations.items()
    ]


def perfetto_trace(found: Benchmark, device: str) -> dict[str, Any]:
    """Return the profile in Chrome's trace event format, which Perfetto opens."""
    operations = {each.index: each for each in found.operations}
    origin = min(each.start for each in found.profile)

    def event(each: Interval) -> dict[str, Any]:
        times = {"ts": (each.start - origin) / 1e3, "dur": each.duration / 1e3}
        named: dict[str, Any] = {"name": f"run on {device}"}
        if each.operation is not None:
            operation = operations[each.operation]
            named = {
                "name": operation.type,
                "args": {"index": operation.index, "output": operation.output},
            }
        return {"ph": "X", "pid": 1, "tid": 1} | named | times

    ordered = sorted(found.profile, key=lambda each: (each.start, -each.duration))
    return {"displayTimeUnit": "ms", "traceEvents": list(map(event, ordered))}
