"""Times every operation on nnsl-cpu, in each type and layout, against its fastest peer.

    python -m benchmarks.operations [--threads N] [--rounds N] [--above RATIO] [PATTERN]

PATTERN is a regular expression that a row's name must contain, such as '^ADD.*int8'. The peer is
the faster of LiteRT's XNNPACK and built-in kernels, or a copy of as many bytes where LiteRT has no
such operator. docs/results.md gives the method.
"""

import argparse
import ctypes
import math
import os
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks import litert
from benchmarks.operations import detection, elements, lines, movement, products
from benchmarks.operations.case import REALS, Case, Data, Peer, given, typed
from benchmarks.timing import processor
from nnsl import Model, TensorType
from nnsl.core.model import Array

Work = Callable[[], object]

_ROUND_SECONDS = 0.001
_CACHE_LINE = 64
_TO_NHWC, _TO_NCHW = (0, 2, 3, 1), (0, 3, 1, 2)


@dataclass(frozen=True)
class Row:
    """A case in one type and layout. For float16, `wide_case` is the same case in float32."""

    name: str
    case: Case
    wide_case: Case | None
    nchw: bool


def rows() -> Iterator[Row]:
    """Yield all rows of the benchmark."""
    for family in (elements, movement, lines, products, detection):
        floats = {(each.operation, each.detail): each for each in family.cases("float32")}
        for dtype in (*REALS, "int32", "bool"):
            for case in family.cases(dtype):
                wide_case = (
                    floats.get((case.operation, case.detail)) if dtype == "float16" else None
                )
                for nchw in (False, True) if case.has_layout else (False,):
                    name = f"{case.operation} {dtype}{' NCHW' * nchw}, {case.detail}"
                    yield Row(name, case, wide_case, nchw)


def _aligned(array: Array) -> Array:
    """Return a copy that starts on a cache line, as LiteRT's tensors do."""
    room = np.empty(array.nbytes + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def _on_nnsl(model: Model, values: Sequence[Array]) -> tuple[Work, list[Array]]:
    """Return one execution of a model, and its outputs."""
    compiled = model.compile("nnsl-cpu")
    results = compiled(*values)
    inputs, outputs = list(map(_aligned, values)), [_aligned(each.ravel()) for each in results]
    return lambda: compiled._compilation.run(inputs, outputs), results


def _on_litert(peer: Peer, outputs: Sequence[TensorType], threads: int) -> dict[str, Work]:
    """Return one Invoke with each of LiteRT's sets of kernels that can run the operator."""
    works: dict[str, Work] = {}
    inputs = [
        each
        for position, each in enumerate(peer.inputs)
        if isinstance(each, Data) and not each.is_constant and position not in peer.state
    ]
    file = peer.file(outputs)
    for name in ("built-in", "XNNPACK"):
        try:
            interpreter = litert.started(file, threads, plain=name == "built-in")
            for seed, details in enumerate(interpreter.get_input_details()):
                interpreter.set_tensor(details["index"], inputs[seed].values(seed))
            interpreter.invoke()
        except (RuntimeError, ValueError):
            continue
        is_delegated = interpreter._get_ops_details()[-1]["op_name"] == "DELEGATE"
        if is_delegated or name == "built-in":
            works[name] = interpreter.invoke
    return works


def _copy_of(size: int) -> Work:
    source, target = (_aligned(np.ones(size, np.uint8)) for _ in range(2))
    to, start = target.ctypes.data, source.ctypes.data
    return lambda: (ctypes.memmove(to, start, size), source, target)


def _seconds(work: Work) -> float:
    """Return the median time of a call, over about a millisecond of calls after a first one."""
    work()
    times: list[float] = []
    while sum(times) < _ROUND_SECONDS:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


class Timer:
    """Times rows. What a call from Python costs, on a tensor of one element, is left out."""

    def __init__(self, threads: int, rounds: int) -> None:
        self._threads, self._rounds = threads, rounds
        x = given("float32", 1)
        ours, _ = _on_nnsl(*Case("NEG", "", [x]).model())
        idle = {"ours": ours, "copy": _copy_of(1), **_on_litert(Peer("NEG", [x]), [x.type], 1)}
        self._overheads = {
            name: min(_seconds(work) for _ in range(9)) for name, work in idle.items()
        }

    def _best(self, works: dict[str, Work]) -> dict[str, float]:
        rounds = [[_seconds(work) for work in works.values()] for _ in range(self._rounds)]
        # A difference below a microsecond is within the noise of a call from Python.
        return {
            name: max(min(times) - self._overheads[name], 1e-6)
            for name, times in zip(works, zip(*rounds, strict=True), strict=True)
        }

    def _fastest(self, peer: Peer, outputs: Sequence[TensorType] = ()) -> tuple[float, str]:
        times = self._best(_on_litert(peer, outputs, self._threads))
        return min(((seconds, name) for name, seconds in times.items()), default=(math.inf, ""))

    def _on_peer(self, case: Case, shapes: Sequence[Sequence[int]]) -> tuple[float, str]:
        """Return LiteRT's seconds for a case in NHWC, and the kernels that took them."""
        if not case.peer:
            return math.inf, ""
        types = [each.type for each in case.model()[0].outputs]
        outputs = [type.reshaped(shape) for type, shape in zip(types, shapes, strict=True)]
        seconds, name = self._fastest(case.peer, outputs)
        return seconds + sum(self._fastest(each)[0] for each in case.more_peers), name

    def _converting(self, inputs: Sequence[Array], outputs: Sequence[Array]) -> float:
        """Return LiteRT's seconds for casting float16 inputs to float32, and the outputs back."""
        seconds = 0.0
        for arrays, types in ((inputs, ("float16", "float32")), (outputs, ("float32", "float16"))):
            for array in (each for each in arrays if each.dtype == np.float16):
                source, target = (TensorType.of(each, array.shape) for each in types)
                seconds += self._fastest(Peer("CAST", [Data(source)]), [target])[0]
        return seconds

    def _transposing(self, image: Array, order: Sequence[int]) -> float:
        source = typed(image.dtype.name, image.shape)
        target = source.reshaped([image.shape[axis] for axis in order])
        return self._fastest(Peer("TRANSPOSE", [Data(source), order]), [target])[0]

    def time(self, row: Row) -> tuple[float, str, float]:
        """Return our seconds, and the name and the seconds of the fastest peer."""
        model, values = row.case.model(nchw=row.nchw)
        ours, results = _on_nnsl(model, values)
        before = self._best({"ours": ours})["ours"]
        moved = [
            each.transpose(_TO_NHWC) if row.nchw and each.ndim == 4 else each for each in results
        ]
        shapes = [each.shape for each in moved]
        seconds, name = self._on_peer(row.case, shapes)
        if row.wide_case:
            wide_seconds, wide_name = self._on_peer(row.wide_case, shapes)
            wide_seconds += self._converting(values, results)
            seconds, name = min((seconds, name), (wide_seconds, f"{wide_name} with casts"))
        if seconds == math.inf:
            constants = [
                each.value for each in model.operands if isinstance(each.value, np.ndarray)
            ]
            size = sum(each.nbytes for each in (*values, *constants, *results))
            seconds, name = self._best({"copy": _copy_of(size // 2)})["copy"], "copy"
        elif row.nchw:
            # LiteRT has no NCHW, so it must transpose before and after.
            seconds += self._transposing(values[0], _TO_NHWC) + self._transposing(
                moved[0], _TO_NCHW
            )
        return min(before, self._best({"ours": ours})["ours"]), name, seconds


def main() -> None:
    """Parse the command line, and print the rows with the worst first."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("pattern", nargs="?", default="", type=re.compile)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--above", type=float, default=0, help="print only rows with a higher ratio"
    )
    options = parser.parse_args()
    os.environ.update(NNSL_DEVICES="nnsl-cpu", NNSL_THREADS=str(options.threads))
    chosen = [row for row in rows() if options.pattern.search(row.name)]
    if not chosen:
        parser.error(f"no row's name matches {options.pattern.pattern!r}")
    timer, table = Timer(options.threads, options.rounds), []
    for row in chosen:
        ours, peer, theirs = timer.time(row)
        cells = f"{row.name} | {ours * 1e6:.1f} | {peer} | {theirs * 1e6:.1f}"
        table.append((ours / theirs, cells))
    print(f"{processor()}, {options.threads} thread(s)\n")
    print("| Ratio | Operation | nnsl-cpu, µs | Peer | Peer, µs |")
    for ratio, cells in sorted(table, reverse=True):
        if ratio > options.above:
            print(f"| {ratio:.2f} | {cells} |")
    ratios = [ratio for ratio, _ in table]
    print(
        f"\n{len(ratios)} rows; geometric mean {statistics.geometric_mean(ratios):.2f};",
        f"{sum(ratio > 1.5 for ratio in ratios)} above 1.5",
    )


if __name__ == "__main__":
    main()
