"""Whole kinds of operation that a driver gets wrong as written, and that are lowered otherwise.

test_faults.py shows each fault once. These tests try each workaround on many seeded cases.
"""

import itertools

import numpy as np
import pytest

from nnsl import Model, OperandType, Padding, TensorType
from nnsl.analysis.probe import Place, open_probe
from nnsl.core.library import own_library

of = TensorType.of


def random_values(draw, type):
    """Return values over the whole range of an 8-bit type, or small ones that floats hold."""
    if type.dtype.itemsize == 1:
        limits = np.iinfo(type.dtype)
        return draw.integers(limits.min, limits.max + 1, type.shape).astype(type.dtype)
    return draw.integers(-8, 9, type.shape).astype(type.dtype)


def random_constant(model, draw, type):
    return model.constant(random_values(draw, type), type)


def typed(dtype, shape=(), scale=0.5, zero_point=131):
    """Return a type. The zero point is given as for uint8, and only 8-bit types have one."""
    if np.dtype(dtype).itemsize > 1:
        return of(dtype, shape)
    return of(dtype, shape, scale, zero_point + int(np.iinfo(dtype).min))


def assert_right(device, build, cases, steps=0):
    """Check that the device runs each case's model, and is at most `steps` from nnsl-ref."""
    draw, runs, cases = np.random.default_rng(0), [], list(cases)
    for case in cases:
        model = Model()
        model.outputs = [build(model, draw, *case)]
        runs.append((model, [random_values(draw, each.type) for each in model.inputs]))
    with open_probe(Place(seconds=300), device) as probe:
        answers = probe.run(runs, [device])
    wrong = {}
    for case, (model, inputs), answer in zip(cases, runs, answers, strict=True):
        (wanted,) = model.compile("nnsl-ref")(*inputs)
        if answer.failure:
            wrong[case] = answer.failure
        elif not (error := np.abs(answer.outputs[0] - wanted.astype(float)).max()) <= steps:
            wrong[case] = error
    assert not wrong


def matrix_product(model, draw, dtype, sizes, transpose_left, transpose_right, is_constant=False):
    batches, rows, depth, columns = sizes
    left = typed(dtype, [batches, *((depth, rows) if transpose_left else (rows, depth))])
    right = typed(dtype, [batches, *((columns, depth) if transpose_right else (depth, columns))])
    other = random_constant(model, draw, right) if is_constant else model.input(right)
    flags = transpose_left, transpose_right
    output = typed(dtype, scale=64)
    return model.apply("BATCH_MATMUL", model.input(left), other, *flags, output=output)


def test_matrix_products_of_every_layout_are_right(npu):
    flags = False, True
    cases = [
        *itertools.product(["float32"], [(1, 4, 4, 4), (2, 8, 16, 4), (1, 3, 4, 5)], flags, flags),
        *itertools.product(["float16", "int8"], [(1, 4, 8, 4)], [False], [False], flags),
    ]
    assert_right(npu, matrix_product, cases, steps=1)


def weighted(model, draw, name, dtype, zero_point, window=(3, 1, 1), groups=1, depth=8, units=4):
    """Apply an operation to an image, with 8-bit weights that use their whole range.

    `depth` and `units` are the input and output channels of one group.
    """
    (size, stride, dilation), outputs = window, groups * units
    x = model.input(typed(dtype, [1, 5, 6, groups * depth], 0.125))
    shape, rest = [outputs, size, size, depth], [Padding.SAME, stride, stride]
    if name == "FULLY_CONNECTED":
        shape, rest = [outputs, depth], [0]
    elif name == "DEPTHWISE_CONV_2D":
        shape = [1, size, size, depth * units]
        outputs, rest = depth * units, [*rest, units, 0, False, dilation, dilation]
    elif name == "CONV_2D":
        rest = [*rest, 0, False, dilation, dilation]
    elif name == "GROUPED_CONV_2D":
        rest = [*rest, groups, 0, False]
    else:
        rest = [[1, 5 * stride, 6 * stride, outputs], *rest, 0, False]
    weights = random_constant(model, draw, typed(dtype, shape, 0.5, zero_point))
    bias = random_constant(model, draw, of("int32", [outputs], 0.0625))
    return model.apply(name, x, weights, bias, *rest, output=typed(dtype, scale=4))


MANY_GROUPS = [
    ("GROUPED_CONV_2D", "uint8", 128, (3, 1, 1), groups, depth, units)
    for groups, depth, units in ((960, 1, 1), (6, 1, 3), (120, 2, 2), (37, 2, 1))
]


@pytest.mark.parametrize("fixture", ["npu", "htp"])
def test_convolutions_with_many_groups_are_right(request, fixture):
    assert_right(request.getfixturevalue(fixture), weighted, MANY_GROUPS, steps=1)


def test_groups_keep_their_per_channel_scales(htp):
    def build(model, draw, groups, depth):
        code, scales = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, draw.uniform(0.1, 1, groups)
        type = TensorType(code, (groups, 1, 1, depth), channel_scales=tuple(scales))
        x = model.input(typed("int8", [1, 2, 2, groups * depth]))
        inputs = x, random_constant(model, draw, type), np.zeros(groups, np.int32)
        rest = Padding.SAME, 1, 1, groups, 0, False
        return model.apply("GROUPED_CONV_2D", *inputs, *rest, output=typed("int8", scale=32))

    assert_right(htp, build, [(40, 1), (40, 2)], steps=1)


def test_weights_with_any_zero_point_are_exact(htp):
    windows = (1, 1, 1), (3, 1, 1), (3, 2, 1), (3, 1, 2)
    kinds = [
        *(("CONV_2D", window, 1, 8, 4) for window in windows),
        *(("DEPTHWISE_CONV_2D", window, 1, 8, 1) for window in windows),
        ("DEPTHWISE_CONV_2D", (3, 1, 1), 1, 3, 2),
        ("GROUPED_CONV_2D", (3, 1, 1), 2, 4, 4),
        ("TRANSPOSE_CONV_2D", (3, 2, 1), 1, 8, 4),
        ("FULLY_CONNECTED", (1, 1, 1), 1, 40, 4),
    ]
    quantizations = ("uint8", 0), ("uint8", 120), ("uint8", 255), ("int8", 60)
    cases = [(name, *each, *rest) for name, *rest in kinds for each in quantizations]
    assert_right(htp, weighted, cases, steps=1)


def any_depthwise(model, _, seed):
    """Apply a depthwise convolution with any type, layout, multiplier and window."""
    draw = np.random.default_rng([seed, 1])

    def pick(*choices):
        return choices[draw.integers(len(choices))]

    dtype, channels, multiplier = pick("int8", "uint8", "float16"), pick(1, 2, 5, 33), pick(1, 1, 3)
    size, strides = draw.integers(1, 6, 2), draw.integers(1, 4, 2).tolist()
    dilation, padding = pick([1, 1], draw.integers(1, 4, 2).tolist()), draw.integers(0, 4, 4)
    extent, nchw = (size - 1) * dilation[::-1] + draw.integers(1, 9, 2), pick(False, True)
    x = model.input(typed(dtype, [1, channels, *extent] if nchw else [1, *extent, channels]))
    outputs = channels * multiplier
    weights = random_constant(model, draw, typed(dtype, [1, *size, outputs], 0.5, pick(128, 90)))
    bias = of(dtype, [outputs]) if dtype == "float16" else of("int32", [outputs], 0.25)
    inputs = x, weights, random_constant(model, draw, bias)
    rest = *padding.tolist(), *strides, multiplier, 0, nchw, *dilation
    return model.apply("DEPTHWISE_CONV_2D", *inputs, *rest, output=typed(dtype, scale=32))


def test_depthwise_convolutions_with_any_window_are_right(htp):
    assert_right(htp, any_depthwise, [(seed,) for seed in range(80)], steps=1)


def test_a_strided_float_depthwise_filter_of_one_tap_is_right(htp):
    def build(model, draw, width):
        x = model.input(of("float16", [1, 32, width, 4]))
        weights = (random_constant(model, draw, of("float16", s)) for s in ([1, 1, 1, 4], [4]))
        return model.apply("DEPTHWISE_CONV_2D", x, *weights, Padding.SAME, 2, 1, 1, 0)

    assert_right(htp, build, [(1,), (2,), (5,)])


def test_an_8_bit_matrix_product_is_right_with_any_zero_point(htp):
    def build(model, _, zero_point):
        left, right = typed("int8", [1, 8, 32]), typed("int8", [1, 32, 8], 0.5, zero_point)
        inputs = model.input(left), model.input(right), False, False
        return model.apply("BATCH_MATMUL", *inputs, output=typed("int8", scale=8))

    assert_right(htp, build, [(0,), (128,), (200,)], steps=1)


def activated(model, draw, name, dtype, quantization, activation):
    x, output = model.input(typed(dtype, [1, 4, 4, 8], 0.06, 128)), typed(dtype, (), *quantization)
    if name in ("ADD", "MUL"):
        return model.apply(name, x, model.input(x.type), activation, output=output)
    weights = random_constant(model, draw, typed(dtype, [8, 1, 1, 8], 0.005, 128))
    bias = random_constant(model, draw, of("int32", [8], 0.06 * 0.005))
    if name == "TRANSPOSE_CONV_2D":
        rest = [1, 8, 8, 8], Padding.SAME, 2, 2, activation, False
        return model.apply(name, x, weights, bias, *rest, output=output)
    fused = activation if name == "CONV_2D" else 0
    y = model.apply("CONV_2D", x, weights, bias, Padding.SAME, 1, 1, fused, output=output)
    if name == "CONV_2D":
        return y
    y = model.apply(name, y, [0, 3, 1, 2], output=output)
    return model.apply(["RELU", "RELU1", "RELU6"][activation - 1], y, output=output)


def test_activations_hold_wherever_their_bounds_lie_in_the_range(htp):
    quantizations = (0.02, 128), (0.1, 0), (0.1, 1), (0.01, 200), (0.1, 255)
    kinds = ("ADD", "int8"), ("MUL", "uint8"), ("CONV_2D", "int8")
    kinds += ("TRANSPOSE_CONV_2D", "uint8"), ("TRANSPOSE", "uint8")
    cases = [
        (*kind, *rest) for kind in kinds for rest in itertools.product(quantizations, (1, 2, 3))
    ]
    assert_right(htp, activated, cases, steps=1)


def extreme(model, draw, name, dtype, shape, is_constant_first):
    sides = model.input(typed(dtype, shape)), random_constant(model, draw, typed(dtype, shape))
    return model.apply(name, *sides[:: -1 if is_constant_first else 1], output=typed(dtype))


def test_the_extreme_of_a_tensor_and_a_constant_is_exact(htp):
    names, shapes = ["MAXIMUM", "MINIMUM"], [(1,), (4,), (2, 3, 4, 40), (2, 1, 2, 3, 2)]
    assert_right(htp, extreme, itertools.product(names, ["uint8", "int8"], shapes, [False, True]))


def tiled(model, _, dtype, row):
    return model.apply("TILE", model.input(typed(dtype, [10, row])), [5, 1], output=typed(dtype))


def test_many_rows_of_any_length_are_gathered_exactly(htp):
    assert_right(htp, tiled, itertools.product(["int32", "uint8", "int8"], [1, 2, 4, 8, 16, 32]))


def recast(model, _, code, before, after):
    x = model.input(TensorType(code, (300,), *before))
    return model.apply("CAST", x, output=TensorType(code, (300,), *after))


@pytest.mark.parametrize("fixture", ["npu", "htp"])
def test_a_cast_to_the_same_type_keeps_the_bytes(request, fixture):
    cases = [
        (OperandType.TENSOR_QUANT8_SYMM, (0.5, 0), (2.0, 0)),
        (OperandType.TENSOR_QUANT8_ASYMM_SIGNED, (0.5, -3), (2.0, 9)),
    ]
    assert_right(request.getfixturevalue(fixture), recast, cases, steps=int(fixture == "htp"))


def read_from_slice(model, draw, reader, dtype, start):
    x, output = model.input(typed(dtype, [1, 6, 4, 8])), typed(dtype)
    x = model.apply("ADD", x, model.input(x.type), 0, output=x.type)
    if reader == "FULLY_CONNECTED":
        x = model.apply("RESHAPE", x, [6, 32], output=output)
        y = model.apply("SLICE", x, [start, 0], [4, 32], output=output)
        weights = random_constant(model, draw, typed(dtype, [3, 32]))
        bias = random_constant(model, draw, of("int32", [3], 0.25))
        return model.apply(reader, y, weights, bias, 0, output=typed(dtype, scale=256))
    y = model.apply("SLICE", x, [0, start, 0, 0], [1, 4, 4, 8], output=output)
    if reader == "RESIZE_BILINEAR":
        return model.apply(reader, y, 8, 4, True, output=output)
    if reader == "DEPTH_TO_SPACE":
        return model.apply(reader, y, 2, output=output)
    y = model.apply("RESHAPE", y, [1, 2, 2, 32], output=output)
    return model.apply("TRANSPOSE", y, [0, 1, 3, 2], output=output)


def test_a_contiguous_slice_is_read_from_the_right_place(npu):
    readers = "RESHAPE", "DEPTH_TO_SPACE", "RESIZE_BILINEAR", "FULLY_CONNECTED"
    assert_right(npu, read_from_slice, itertools.product(readers, ["int8"], [0, 1]), steps=1)


def sequence_rnn(steps, batches, time_major):
    """Return an RNN whose input size is open, so that it is compiled at execution."""
    model = Model()
    x = model.input(of("float16", [steps, batches, 0] if time_major else [batches, steps, 0]))
    weights, bias = np.ones((2, 2), np.float16), np.ones(2, np.float16)
    inputs = x, weights, weights, bias, model.input(of("float16", [batches, 2]))
    model.outputs = [
        model.apply("UNIDIRECTIONAL_SEQUENCE_RNN", *inputs, 0, time_major, output=of("float16"))
    ]
    return model


@pytest.mark.parametrize("time_major", [0, 1])
def test_a_sequence_that_is_known_to_be_too_long_is_declined_at_once(htp, time_major):
    assert own_library().refusals(sequence_rnn(512, 513, time_major), htp) == [None]
    (reason,) = own_library().refusals(sequence_rnn(513, 1, time_major), htp)
    assert "513 steps are above the limit" in reason


def test_a_recurrent_operation_that_is_known_to_be_too_wide_is_declined_at_once(npu):
    (reason,) = own_library().refusals(sequence_rnn(1, 70000, 1), npu)
    assert "is above TIM-VX's 65535" in reason


@pytest.mark.parametrize("kept", [0, 1])
def test_an_npu_takes_empty_tensors_from_the_cpu(htp, kept):
    model = Model(relaxed=True)
    scores, boxes = model.input(of("float32", [1, 2])), np.float32([[1, 1, 9, 9, 0, 0, 9, 9]])
    limits = 0.3, -1, 0, 0.4, 1.0, 0.3
    outputs = [of("float32", [0]), of("float32", [0, 4]), of("int32", [0]), of("int32", [0])]
    found, *_ = model.add("BOX_WITH_NMS_LIMIT", [scores, boxes, np.int32([0]), *limits], outputs)
    doubled = model.apply("ADD", found, found, 0, output=of("float32", [0]))
    joined = model.apply("CONCATENATION", doubled, np.float32([7]), doubled, 0, output=doubled.type)
    model.outputs = [
        doubled,
        joined,
        model.apply("RANK", doubled, output=TensorType(OperandType.INT32)),
    ]
    assert own_library().refusals(model, htp)[1:] == [None] * 3
    doubled, joined, rank = model.compile([htp, "nnsl-cpu"])(np.float32([[0.9, 0.5 * kept]]))
    assert doubled.tolist() == pytest.approx([1] * kept, rel=1e-3)
    assert joined.tolist() == pytest.approx([*[1] * kept, 7, *[1] * kept], rel=1e-3)
    assert rank == 1


@pytest.mark.parametrize("fixture", ["npu", "htp"])
def test_the_softmax_of_one_element_is_exactly_one(request, fixture):
    model = Model()
    x = model.input(TensorType.of("float16", [3, 1]))
    model.outputs = [model.apply("SOFTMAX", x, np.float16(6.7), output=x.type)]
    (ones,) = model.compile(request.getfixturevalue(fixture))([[-1.5], [0], [0.7]])
    assert ones.tolist() == [[1]] * 3


@pytest.mark.parametrize("fixture", ["npu", "htp"])
@pytest.mark.parametrize("is_constant", [False, True])
def test_whole_powers_of_any_base_are_right(request, fixture, is_constant):
    bases, exponents = np.float16([[-2], [-0.5], [0], [1.5]]), np.float16([0, 1, 2, 3, 4, 5])
    model = Model()
    x, type = model.input(of("float16", bases.shape)), of("float16", exponents.shape)
    y = model.constant(exponents) if is_constant else model.input(type)
    model.outputs = [model.apply("POW", x, y)]
    inputs = [bases, exponents][: len(model.inputs)]
    (powers,) = model.compile(request.getfixturevalue(fixture))(*inputs)
    np.testing.assert_allclose(powers, bases**exponents, rtol=0.01)


@pytest.mark.parametrize("exponent", [0.5, 1, 2])
def test_a_power_of_minus_zero_is_zero(htp, exponent):
    model = Model()
    model.outputs = [model.apply("POW", model.input(of("float16", [1])), np.float16([exponent]))]
    assert model.compile(htp)(np.float16([-0.0]))[0] == 0


def test_a_requantization_through_floats_survives_a_move_of_blocks(htp):
    def build(model, _, dtype, name, *parameters):
        x = model.apply(name, model.input(typed(dtype, [1, 4, 4, 8])), *parameters)
        x = model.apply("DEQUANTIZE", x, output=of("float16"))
        return model.apply("QUANTIZE", x, output=typed(dtype, scale=0.7, zero_point=90))

    moves = ("SPACE_TO_DEPTH", 2), ("DEPTH_TO_SPACE", 2), ("CHANNEL_SHUFFLE", 2, 3)
    assert_right(htp, build, [(dtype, *move) for dtype in ("uint8", "int8") for move in moves], 1)


def test_two_equal_pools_are_both_right(npu):
    def build(model, _, dtype):
        x, window = model.input(typed(dtype, [1, 1, 2, 2])), (Padding.SAME, 1, 1, 3, 3, 0)
        pools = [model.apply("MAX_POOL_2D", x, *window) for _ in range(2)]
        return model.apply("CONCATENATION", x, *pools, 3)

    assert_right(npu, build, [("uint8",), ("int8",)])


def test_a_transposed_tensor_is_dequantized_to_full_float32(htp):
    def build(model, _, *shape):
        x = model.apply("TRANSPOSE", model.input(typed("uint8", shape, 0.02352)), [1, 2, 0])
        return model.apply("DEQUANTIZE", x, output=of("float32"))

    assert_right(htp, build, [(1, 1, 4), (2, 3, 4)], 1e-6)


def test_a_batch_of_int8_vectors_is_normalized(htp):
    def build(model, _, *shape):
        x, output = model.input(typed("int8", shape)), of("int8", (), 1 / 128)
        return model.apply("L2_NORMALIZATION", x, -1, output=output)

    assert_right(htp, build, [(2, 64, 1), (2, 64, 32), (2, 2, 64, 3)], 2)


def test_a_flat_image_is_normalized_in_float16(htp):
    model, image = Model(), np.float16([8.547, 8.945]).reshape(1, 1, 2, 1)
    x, scalars = model.input(of("float16", image.shape)), np.float16([1.5, 0, 0.001])
    model.outputs = [model.apply("INSTANCE_NORMALIZATION", x, *scalars, False)]
    seen, wanted = (model.compile(device)(image)[0] for device in (htp, "nnsl-ref"))
    np.testing.assert_allclose(seen, wanted, rtol=0.005)
