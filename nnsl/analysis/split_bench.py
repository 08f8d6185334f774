"""Time a model that one device cannot run alone, as `nnsl bench --split` does."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle

from nnsl.analysis.bench import Benchmark, Plan, Start
from nnsl.analysis.pipeline import Piece, Pipeline, split_devices
from nnsl.analysis.probe import Place, open_probe
from nnsl.core.model import Array


@dataclass(frozen=True)
class PieceTime:
    """The median time of one piece. `on_cpu` names its operations that nnsl-cpu ran."""

    operations: int
    on_cpu: list[str]
    seconds: float


@dataclass(frozen=True)
class SplitBenchmark:
    """What `bench_split` measures.

    Each time in `total` is the sum over the pieces and LiteRT, which are timed one after another.
    It leaves out the copies between them, and has no time for each operation.
    """

    total: Benchmark
    pieces: list[PieceTime]
    litert_seconds: float


def bench_split(
    pipeline: Pipeline, inputs: Sequence[Array], device: str, place: Place, plan: Plan
) -> SplitBenchmark | None:
    """Time each piece at the place, and LiteRT here. Return None if the device takes it all."""
    pieces = pipeline.pieces(inputs)
    with open_probe(place, device) as probe:
        shares = [split_devices(probe, each.model, device, place) for each in pieces]
        if not pipeline.in_litert and not any(on_cpu for _, on_cpu in shares):
            return None
        # --seconds is for the whole model.
        seconds = plan.seconds / (len(pieces) + bool(pipeline.in_litert))
        timings = [
            probe.time(
                (piece.model, piece.inputs),
                devices,
                warm_ups=plan.warm_ups,
                runs=plan.runs,
                seconds=seconds,
            )
            for piece, (devices, _) in zip(pieces, shares, strict=True)
        ]
    series = [[duration / 1e9 for _, duration in each.runs] for each in timings]
    times = [
        PieceTime(len(piece.model.operations), on_cpu, statistics.median(runs))
        for piece, (_, on_cpu), runs in zip(pieces, shares, series, strict=True)
    ]
    litert = []
    if pipeline.in_litert:
        litert = _time_litert(pipeline, inputs, pieces, Plan(plan.warm_ups, plan.runs, seconds))
        series.append(litert)
    in_litert = statistics.median(litert or [0.0])
    cold = Start(
        sum(each.start for each in timings) / 1e9,
        sum(each.first_run for each in timings) / 1e9 + in_litert,
    )
    totals = [sum(run) for run in zip(*series, strict=False)]
    return SplitBenchmark(Benchmark(cold, None, totals, [], []), times, in_litert)


def _time_litert(
    pipeline: Pipeline, inputs: Sequence[Array], pieces: Sequence[Piece], plan: Plan
) -> list[float]:
    """Run the whole pipeline again and again, with each piece's results worked out only once."""
    replayed = cycle([piece.model.compile("nnsl-cpu")(*piece.inputs) for piece in pieces])

    def timed(count: int) -> list[float]:
        seconds: list[float] = []
        end = time.monotonic() + plan.seconds
        while len(seconds) < count and (not seconds or time.monotonic() < end):
            pipeline.run([inputs], lambda _model, _samples: [next(replayed)])
            seconds.append(pipeline.litert_seconds)
        return seconds

    timed(plan.warm_ups)
    return timed(plan.runs)
