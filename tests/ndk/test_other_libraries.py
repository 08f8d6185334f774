"""libneuralnetworks.so over another vendor's support library: choices, parts and fallbacks."""

import ctypes as c
import random

import numpy as np
import pytest

from nnsl import OperandType
from nnsl import OperationType as Op
from tests.support.table import Code

X = np.float32([-1, 2, -3, 4])
LOW_POWER, FAST = 0, 1


def logistic(x):
    return 1 / (1 + np.exp(-x))


@pytest.fixture
def acme(open_runtime, vendor_library):
    return open_runtime(vendor_library)


@pytest.mark.parametrize(
    ("code", "preference", "device"),
    [
        (OperandType.TENSOR_FLOAT32, FAST, "acme-npu"),
        (OperandType.TENSOR_FLOAT32, LOW_POWER, "acme-dsp"),
        (OperandType.TENSOR_FLOAT16, FAST, "acme-dsp"),
    ],
)
def test_the_type_and_the_preference_choose_the_device(acme, traced, code, preference, device):
    assert acme.device_names() == ["acme-dsp", "acme-npu", "nnapi-reference"]
    acme.chosen_compilation(acme.graph([(Op.RELU, 0)], [1], code=code), preference)
    (record,) = traced("compilation")
    assert record["device"] == device and "fallback" not in record


def test_what_the_library_cannot_build_goes_to_the_reference_and_is_traced(acme, traced, tmp_path):
    # In the order of the model, the two branches would alternate between the devices four times.
    branches = [(Op.RELU, 0), (Op.LOGISTIC, 0), (Op.RELU6, 1), (Op.LOGISTIC, 2), (Op.ADD, 3, 4, -1)]
    compilation = acme.get("Compilation_create", acme.graph(branches, [5]))
    (cache := tmp_path / "cache").mkdir()
    acme.must.Compilation_setCaching(compilation, bytes(cache), bytes(32))
    acme.must.Compilation_finish(compilation)
    expected = np.maximum(X, 0) + logistic(logistic(X))
    np.testing.assert_allclose(acme.computed(compilation, X), expected, rtol=1e-6)
    (record,) = traced("execution")
    assert record["fallback"] and record["placement"] == {
        "acme-npu": {"ADD": 1, "RELU": 1, "RELU6": 1},
        "nnapi-reference": {"LOGISTIC": 2},
    }
    assert {each["device"]: each["count"] for each in traced("refusal")} == {
        "acme-dsp": 2,
        "acme-npu": 2,
    }
    (part,) = cache.iterdir()
    assert part.name.startswith("acme-npu-") and part.stat().st_size > 0


def test_a_part_may_read_only_constants(acme):
    operations = [(Op.NEG, -1), (Op.LOGISTIC, 1), (Op.MAXIMUM, 0, 2)]
    compilation = acme.chosen_compilation(acme.graph(operations, [3], constant=X))
    expected = np.maximum(X, logistic(-X))
    np.testing.assert_allclose(acme.computed(compilation, X), expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(4,), (0,)])
def test_random_graphs_give_the_same_results_however_they_are_cut(acme, shape):
    functions = {Op.LOGISTIC: logistic, Op.NEG: np.negative, Op.MAXIMUM: np.maximum}
    draw = random.Random(1)
    for _ in range(40):
        operations, values = [], [X]
        for count in range(1, draw.randint(2, 12)):
            operation = draw.choice(list(functions))
            inputs = draw.choices(range(count), k=1 + (operation is Op.MAXIMUM))
            operations.append((operation, *inputs))
            values.append(functions[operation](*(values[each] for each in inputs)))
        compilation = acme.chosen_compilation(acme.graph(operations, [len(operations)], shape))
        np.testing.assert_allclose(acme.computed(compilation, X), values[-1], rtol=1e-5)


@pytest.mark.parametrize(("step", "event"), [("compile", "compilation"), ("execute", "execution")])
def test_a_failure_falls_back_in_the_open_unless_the_device_was_named(
    acme, traced, monkeypatch, step, event
):
    monkeypatch.setenv("VENDOR_FAULT", step)
    assert acme.computed(acme.chosen_compilation(acme.model()), X).tolist() == [0, 2, 0, 4]
    seen = [(each["device"], each["result"], "fallback" in each) for each in traced(event)]
    assert seen == [("acme-npu", "OP_FAILED", False), ("nnapi-reference", "NO_ERROR", True)]

    named = acme.unfinished_compilation()
    code = acme.Compilation_finish(named) or acme.Execution_compute(
        acme.execution(X, X.copy(), named)
    )
    assert code == Code.OP_FAILED


def test_a_library_that_does_not_load_leaves_no_device_to_hide_it(open_runtime, tmp_path):
    runtime = open_runtime(tmp_path / "libabsent.so")
    assert runtime.device_names() == []
    code = runtime.Compilation_create(runtime.model(), c.byref(c.c_void_p()))
    assert code == Code.UNAVAILABLE_DEVICE
    assert "NNSL_LIBRARY" in runtime.last_error and "libabsent.so" in runtime.last_error


def test_the_order_of_the_named_devices_changes_nothing(runtime, traced, tmp_path):
    # nnsl-cpu, the first device, asks for no cache.
    pair = [runtime.device_names().index(name) for name in ("nnsl-ref", "nnapi-reference")]
    for devices in (pair, pair[::-1]):
        compilation = runtime.unfinished_compilation(devices=devices)
        runtime.must.Compilation_setCaching(compilation, bytes(tmp_path), bytes(32))
        runtime.must.Compilation_finish(compilation)
    seen = [(each["device"], each["cache"]) for each in traced("compilation")]
    assert seen == [("nnapi-reference", "miss"), ("nnapi-reference", "hit")]
