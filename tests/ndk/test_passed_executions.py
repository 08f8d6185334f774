"""An execution that goes straight to a vendor's library follows the runtime's own rules."""

import ctypes as c
import random

import numpy as np

from tests.support.runtime import strict_type
from tests.support.table import Code, words

X = np.float32([-1, 2, -3, 4, 5, 6, 7, 8])


def replay(runtime, compilation, seed):
    """Make a seed's calls, valid or not, on one execution. Return what each of them showed."""
    draw, y = random.Random(seed), np.zeros_like(X)
    (source, _), (target, shared) = runtime.memory(X), runtime.memory(y)
    execution = runtime.get("Execution_create", compilation)
    burst, shape = runtime.get("Burst_create", compilation), words(0)

    def argument():
        position, length = draw.choice([0] * 9 + [1]), draw.choice([16] * 6 + [12, 32])
        return position, draw.choice([None] * 6 + [strict_type([4]), strict_type([5])]), length

    def set_buffer(setter, array):
        position, type, length = argument()
        return setter(execution, position, type, array.ctypes.data, length)

    def set_memory(setter, memory):
        position, type, length = argument()
        return setter(execution, position, type, memory, draw.choice([0, 16, 32]), length)

    def compute_on_a_thread():
        event = c.c_void_p()
        code = runtime.Execution_startCompute(execution, c.byref(event))
        code = code or runtime.Event_wait(event)
        runtime.Event_free(event)
        return code

    options = [
        lambda: runtime.Execution_setReusable(execution, draw.random() < 0.8),
        lambda: runtime.Execution_enableInputAndOutputPadding(execution, draw.random() < 0.8),
    ]
    inputs = [
        lambda: set_buffer(runtime.Execution_setInput, X),
        lambda: set_memory(runtime.Execution_setInputFromMemory, source),
    ]
    outputs = [
        lambda: set_buffer(runtime.Execution_setOutput, y),
        lambda: set_memory(runtime.Execution_setOutputFromMemory, target),
    ]
    runs = [
        lambda: runtime.Execution_compute(execution),
        lambda: runtime.Execution_burstCompute(execution, burst),
        compute_on_a_thread,
    ]
    others = [
        lambda: runtime.Execution_setMeasureTiming(execution, True),
        lambda: runtime.Execution_getOutputOperandRank(execution, draw.randint(0, 1), shape),
        lambda: runtime.Execution_getOutputOperandDimensions(execution, 0, shape),
    ]
    anything, seen = options + inputs + outputs + runs + others, []
    for usual in (options, options, inputs, outputs, runs, others, runs, runs, others):
        code = draw.choice(anything if draw.random() < 0.15 else usual)()
        seen.append((Code(code), shape[0], y.tolist(), shared.tolist()))
    runtime.Execution_free(execution)
    runtime.Burst_free(burst)
    for memory in (source, target):
        runtime.Memory_free(memory)
    return seen


def test_any_calls_give_what_they_give_on_the_runtimes_own_device(open_runtime, vendor_library):
    runtime = open_runtime(vendor_library)
    passed, own = (
        runtime.compilation(devices=[runtime.device_names().index(name)])
        for name in ("acme-npu", "nnapi-reference")
    )
    computed = 0
    for seed in range(400):
        seen = replay(runtime, passed, seed)
        assert seen == replay(runtime, own, seed), seed
        computed += any(seen[-1][2] + seen[-1][3])
    assert computed > 50
