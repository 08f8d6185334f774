"""Times models through a TFLite delegate on nnsl-cpu, and on XNNPACK, in turns.

    python -m benchmarks.versus_xnnpack [--threads N]... [--rounds N] [--nnapi] [MODEL.tflite...]

By default it takes the test data's models, at one thread and at two, through libnnsl_delegate.so.
With --nnapi it goes through TFLite's own NNAPI delegate. docs/results.md gives the method.
"""

import argparse
import ctypes
import os
import re
import statistics
import time
from pathlib import Path
from typing import Any

import nnsl
from benchmarks import litert
from benchmarks.timing import Comparison, in_fresh_process, in_turns, native, processor
from checks import tflite_client

# MADV_POPULATE_READ and MADV_POPULATE_WRITE, by the permissions of a mapping.
_MADV_POPULATE = {"r-": 22, "rw": 23}
# A model that takes XNNPACK less than this measures the delegates more than the kernels.
_SHORTEST_SECONDS = 1e-4


def _kibibytes(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _delegate(uses_nnapi: bool) -> Any:
    return litert.nnapi_delegate() if uses_nnapi else litert.own_delegate()


def start_cost(path: Path, is_ours: bool, uses_nnapi: bool) -> tuple[float, float]:
    """Return the seconds until an interpreter is ready, and the MiB that it and one run add."""
    os.environ["NNSL_THREADS"] = "1"
    model, libc = path.read_bytes(), ctypes.CDLL(None)
    delegate = _delegate(uses_nnapi) if is_ours else None
    # Fault in every page that the fork shares, and give freed memory back to the kernel, so that
    # the time and the memory below are the interpreter's alone.
    maps = Path("/proc/self/maps").read_text()
    for start, end, access in re.findall(r"^(\w+)-(\w+) (r.)", maps, re.M):
        first, size = int(start, 16), int(end, 16) - int(start, 16)
        libc.madvise(ctypes.c_size_t(first), ctypes.c_size_t(size), _MADV_POPULATE[access])
    libc.malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak, VmHWM
    before, start = _kibibytes("VmRSS"), time.perf_counter()
    interpreter = litert.started(model, 1, delegate)
    seconds = time.perf_counter() - start
    interpreter.invoke()
    return seconds, (_kibibytes("VmHWM") - before) / 1024


def run_times(path: Path, threads: int, rounds: int, uses_nnapi: bool) -> Comparison | None:
    """Time one model on nnsl-cpu and on XNNPACK. Return None if LiteRT itself cannot run it."""
    os.environ["NNSL_THREADS"] = str(threads)
    model = path.read_bytes()
    try:
        theirs = litert.started(model, threads)
        their_call = litert.invoke_call(theirs)
    except (RuntimeError, ValueError):
        return None
    ours = litert.started(model, threads, _delegate(uses_nnapi))
    return in_turns(litert.invoke_call(ours).round, their_call.round, rounds)


def _print_summary(columns: list[list[Comparison]]) -> None:
    for title, summarize in (("Geometric mean", statistics.geometric_mean), ("Worst", max)):
        figures = (summarize([each.quartiles[1] for each in column]) for column in columns)
        print(f"| {title} | {' | '.join(f'{each:.2f}' for each in figures)} |", flush=True)


def print_runs(paths: list[Path], threads: list[int], rounds: int, uses_nnapi: bool) -> list[Path]:
    """Print the table of run times, and return the models that count in its summary."""
    print("\n| Model | XNNPACK, ms |", *(f"{count} thread(s) |" for count in threads))
    counted: dict[Path, list[Comparison]] = {}
    for path in paths:
        timed = (in_fresh_process(run_times, path, each, rounds, uses_nnapi) for each in threads)
        row = [each for each in timed if each]
        if not row:
            print(f"| {path.stem} | LiteRT cannot run it as it is |", flush=True)
            continue
        seconds = row[0].medians[1]
        note = "" if seconds >= _SHORTEST_SECONDS else " (not counted)"
        print(f"| {path.stem}{note} | {seconds * 1e3:.3g} |", *(f"{x} |" for x in row), flush=True)
        if not note:
            counted[path] = row
    _print_summary([list(column) for column in zip(*counted.values(), strict=True)])
    return list(counted)


def print_starts(paths: list[Path], rounds: int, uses_nnapi: bool) -> None:
    """Print the table of start times and peak memory."""
    print("\n| Start | Ours, ms | XNNPACK | Ratio | Ours, MiB | XNNPACK | Ratio |")
    columns: list[list[Comparison]] = [[], []]
    for path in paths:
        costs = [
            [in_fresh_process(start_cost, path, is_ours, uses_nnapi) for is_ours in (True, False)]
            for _ in range(rounds)
        ]
        cells = []
        for kind, unit in enumerate((1e3, 1)):
            columns[kind].append(found := Comparison([(a[kind], b[kind]) for a, b in costs]))
            cells += [*(f"{each * unit:.2f}" for each in found.medians), str(found)]
        print(f"| {path.stem} | {' | '.join(cells)} |", flush=True)
    _print_summary(columns)


def _version() -> str:
    return nnsl.devices()[0].version


def main() -> None:
    """Parse the command line, and print all tables."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("models", nargs="*", type=Path)
    parser.add_argument("--threads", type=int, action="append")
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--nnapi", action="store_true")
    options = parser.parse_args()
    os.environ["NNSL_DEVICES"] = "nnsl-cpu"
    paths = options.models or sorted(litert.shared_data().glob("*models/*.tflite"))
    # Both are loaded before any fork, so that no measured start includes them.
    tflite_client.find_constructor()
    native()
    print(f"nnsl-cpu {in_fresh_process(_version)} on {processor()}")
    counted = print_runs(paths, options.threads or [1, 2], options.rounds, options.nnapi)
    print_starts(counted, options.rounds, options.nnapi)


if __name__ == "__main__":
    main()
