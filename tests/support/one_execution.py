"""Compiles and runs a RELU on the first device, frees it all, and prints the outcome last.

Arguments: the preference, the priority, and perhaps a folder for the cache.
"""

import ctypes as c
import sys

import numpy as np

import nnsl
from tests.support.table import Table


def outcome(preference, priority, cache=None):
    sl, x, y = Table(), np.float32([1, 2, 3, 4]), np.zeros(4, np.float32)
    if not nnsl.devices():
        return next(why for why in nnsl.absent_devices().values() if "does not name" not in why)
    model = sl.draft()
    sl.must.Model_relaxComputationFloat32toFloat16(model, True)
    sl.must.Model_finish(model)
    compilation, execution = sl.unfinished_compilation(model), None
    sl.must.Compilation_setPreference(compilation, int(preference))
    sl.must.Compilation_setPriority(compilation, int(priority))
    if cache:
        sl.must.Compilation_setCaching(compilation, cache.encode(), bytes(32))
    try:
        sl.must.Compilation_finish(compilation)
        execution = sl.execution(x, y, compilation)
        sl.must.Execution_setMeasureTiming(execution, True)
        sl.must.Execution_compute(execution)
        return (
            f"{y.tolist()} in {sl.get('Execution_getDuration', execution, 0, kind=c.c_uint64)} ns"
        )
    except AssertionError as error:
        return str(error)
    finally:
        sl.Execution_free(execution)
        sl.Compilation_free(compilation)


if __name__ == "__main__":
    text = outcome(*sys.argv[1:])
    c.CDLL(None).fflush(None)
    print(text)
