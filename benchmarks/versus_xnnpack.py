"""Times models on nnsl-cpu and on TFLite's XNNPACK, in turns, in one process.

    python benchmarks/versus_xnnpack.py [--threads N] [--rounds N] MODEL.tflite...

Needs ai-edge-litert. Both sides are called from Python with an array in and arrays out.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

from ai_edge_litert.interpreter import Interpreter

import nnsl
from nnsl.inputs import noise_inputs

_ROUND_SECONDS = 0.05
# Lets the other side's idle threads stop spinning.
_PAUSE_SECONDS = 0.03


def median_seconds(run: Callable[[], object]) -> float:
    time.sleep(_PAUSE_SECONDS)
    run()
    times: list[float] = []
    while len(times) < 3 or sum(times) < _ROUND_SECONDS:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def compare(path: Path, threads: int, rounds: int) -> float:
    """Print a row, and return the median ratio of our time to XNNPACK's."""
    compiled = nnsl.load_tflite(path).compile("nnsl-cpu")
    inputs = noise_inputs(compiled.input_types)
    peer = Interpreter(str(path), num_threads=threads)
    peer.allocate_tensors()
    slots = [
        [detail["index"] for detail in side]
        for side in (peer.get_input_details(), peer.get_output_details())
    ]

    def run_peer() -> object:
        for index, values in zip(slots[0], inputs, strict=True):
            peer.set_tensor(index, values)
        peer.invoke()
        return [peer.get_tensor(index) for index in slots[1]]

    pairs = [
        (median_seconds(lambda: compiled(*inputs)), median_seconds(run_peer)) for _ in range(rounds)
    ]
    ratios = [ours / theirs for ours, theirs in pairs]
    ours, theirs = (statistics.median(side) * 1e3 for side in zip(*pairs, strict=True))
    low, ratio, high = statistics.quantiles(ratios, n=4)
    print(
        f"| {path.stem} | {ours:.3f} | {theirs:.3f} | {ratio:.2f} ({low:.2f} to {high:.2f}) |",
        flush=True,
    )
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    os.environ["NNSL_THREADS"] = str(options.threads)
    print(f"nnsl-cpu {nnsl.devices()[0].version}, {options.threads} thread(s)\n")
    print("| Model | nnsl-cpu, ms | XNNPACK, ms | Ratio (quartiles) |\n| --- | ---: | ---: | --- |")
    ratios = [compare(path, options.threads, options.rounds) for path in options.models]
    print(f"\nGeometric mean of the ratios: {statistics.geometric_mean(ratios):.2f}")


if __name__ == "__main__":
    main()
