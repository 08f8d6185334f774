"""What nnsl-cpu does across executions, and which steps its passes leave."""

import numpy as np
import pytest

import nnsl
from nnsl import Padding, TensorType
from nnsl.analysis.bench import Plan, bench
from nnsl.errors import InputError

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return (RANDOM.integers(-16, 17, shape) / 16).astype(np.float32)


def assert_like_reference(model, calls):
    tuned, reference = model.compile("nnsl-cpu"), model.compile("nnsl-ref")
    for inputs in calls:
        for ours, expected in zip(tuned(*inputs), reference(*inputs), strict=True):
            np.testing.assert_array_equal(ours, expected)


def convolve(model, x, channels, nchw=False):
    weights, bias = floats(channels, 1, 1, channels), floats(channels)
    return model.apply("CONV_2D", x, weights, bias, Padding.SAME, 1, 1, 0, nchw)


def test_each_input_shape_gets_its_own_plan():
    model = nnsl.Model()
    x = model.input(TensorType.of("float32", (1, 0, 0, 8)))
    model.outputs = [model.apply("ADD", convolve(model, x, 8), x, 0)]
    # There are more shapes than kept plans, and some come back.
    assert_like_reference(model, [[floats(1, side, 7, 8)] for side in (9, 2, 9, 30, 1, 4, 5, 2, 9)])


def test_a_shape_that_does_not_fit_is_an_error_of_that_execution_alone():
    model = nnsl.Model()
    x = model.input(TensorType.of("float32", (0,)))
    model.outputs = [model.apply("ADD", x, floats(300), 0)]
    compiled = model.compile("nnsl-cpu")
    with pytest.raises(InputError, match=r"operation 0 \(ADD\)"):
        compiled(floats(7))
    assert compiled(floats(300))[0].shape == (300,)


def test_weights_and_parameters_may_change_between_executions():
    model = nnsl.Model()
    shapes = ((1, 9, 9, 8), (1, 3, 3, 8))
    x, weights = (model.input(TensorType.of("float32", shape)) for shape in shapes)
    order = model.input(TensorType.of("int32", (4,)))
    y = model.apply("DEPTHWISE_CONV_2D", x, weights, floats(8), Padding.SAME, 1, 1, 1, 0)
    model.outputs = [model.apply("TRANSPOSE", y, order)]
    first, second = floats(*shapes[1]), floats(*shapes[1])
    calls = [
        (first, [0, 3, 1, 2]),
        (first, [0, 3, 2, 1]),
        (second, [0, 3, 2, 1]),
        (first, [3, 2, 1, 0]),
    ]
    assert_like_reference(model, [(floats(*shapes[0]), *call) for call in calls])


@pytest.mark.parametrize("index", [-1, 50])
def test_an_index_out_of_range_is_named(index):
    model = nnsl.Model()
    indexes = model.input(TensorType.of("int32", (3,)))
    model.outputs = [model.apply("GATHER", model.constant(floats(50, 20)), 0, indexes)]
    with pytest.raises(InputError, match=f"index {index} is outside axis 0"):
        model.compile("nnsl-cpu")([0, index, 49])


def test_an_output_may_share_the_memory_of_an_input():
    model, values = nnsl.Model(), floats(40, 40)
    model.outputs = [
        model.apply("TRANSPOSE", model.input(TensorType.of("float32", (40, 40))), [1, 0])
    ]
    shared = values.copy()
    model.compile("nnsl-cpu")._compilation.run([shared], [shared])
    np.testing.assert_array_equal(shared, values.T)


def kinds_of_steps(model):
    """Return the type of the operation that each of nnsl-cpu's steps comes from, in order."""
    inputs = [floats(*each.type.shape) for each in model.inputs]
    profile = bench(model, inputs, plan=Plan(warm_ups=0, runs=1)).profile
    return [
        model.operations[each.operation].type.name for each in profile if each.operation is not None
    ]


def test_only_the_first_and_the_last_transpose_of_an_nchw_network_remain():
    model = nnsl.Model()
    x = convolve(model, model.input(TensorType.of("float32", (1, 8, 6, 6))), 8, nchw=True)
    y = model.apply("PRELU", convolve(model, x, 8, nchw=True), floats(8, 1, 1))
    model.outputs = [convolve(model, model.apply("ADD", x, y, 0), 8, nchw=True)]
    # A transpose counts for the convolution that needs it, and so does a chain within one.
    assert kinds_of_steps(model) == ["CONV_2D"] * 5


def test_views_and_a_chain_leave_one_step():
    model = nnsl.Model()
    x = model.apply("RESHAPE", model.input(TensorType.of("float32", (4, 50))), [2, 100])
    top, bottom = model.add("SPLIT", [x, 0, 2], [TensorType.of("float32")] * 2)
    y = model.apply("MUL", top, model.apply("TANH", model.apply("SUB", top, bottom, 0)), 0)
    model.outputs = [model.apply("EXPAND_DIMS", y, 0)]
    assert kinds_of_steps(model) == ["MUL"]
