"""Run the one-operator TFLite files of the tests on a device, and compare with LiteRT.

    python -m checks.tflite_cases DEVICE [OPERATOR...]

It prints each case that is declined or wrong, and fails if any is wrong.
"""

import importlib
import multiprocessing
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path

import numpy as np

import nnsl
from nnsl.core.library import own_library
from nnsl.core.tensors import Array

# The tests have no type annotations, so the type checker is kept from following this import.
CASES = importlib.import_module("tests.support.tflite_cases").CASES
# The models are relaxed, so a device may compute in float16.
_FLOAT_TOLERANCE = 0.02


def _within_float16(array: Array) -> Array:
    if array.dtype.kind != "f":
        return array
    largest = float(np.finfo(np.float16).max)
    return np.asarray(np.clip(array, -largest, largest).astype(np.float16), array.dtype)


def _run(index: int, device: str) -> tuple[str, str]:
    """Return the verdict on one case, and its reason."""
    case = replace(CASES[index], tolerance=max(CASES[index].tolerance, _FLOAT_TOLERANCE))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "case.tflite")).write_bytes(case.content)
        model = nnsl.load_tflite(path, relaxed=True)
    draw = np.random.default_rng(0)
    calls = [[*map(_within_float16, case.noise(draw))] for _ in range(2)]
    try:
        compiled = model.compile(device)
        for inputs, outputs in zip(calls, case.expected(calls), strict=True):
            case.check(*([*map(_within_float16, each)] for each in (compiled(*inputs), outputs)))
    except AssertionError as error:
        return "wrong", " ".join(str(error).split())[:200]
    except nnsl.NnslError as error:
        refusals = own_library().refusals(model.with_open_states(), device)
        return "declined" if any(refusals) else "wrong", str(error)
    return "right", ""


def main(device: str, *operators: str) -> int:
    """Run the cases in another process, so that a driver's crash ends only one of them."""
    counts: Counter[str] = Counter()
    pool = None
    for index, case in enumerate(CASES):
        if operators and case.name not in operators:
            continue
        pool = pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        try:
            verdict, reason = pool.submit(_run, index, device).result()
        except BrokenProcessPool:
            pool, verdict, reason = None, "wrong", "the process crashed"
        counts[verdict] += 1
        if reason:
            types = "/".join(dict.fromkeys(each.dtype for each in case.arguments[1] if each))
            print(f"{index} {case.name} {types}: {verdict}: {reason}", flush=True)
    print(", ".join(f"{count} {verdict}" for verdict, count in counts.most_common()))
    return 1 if counts["wrong"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
