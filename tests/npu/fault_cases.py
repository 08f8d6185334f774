"""For each known fault of a driver, a function that adds a case of it to a model.

Each returns the model's output, or a list of them.
"""

import numpy as np

from nnsl import Activation, OperandType, Padding, TensorType

of = TensorType.of
SAME, VALID = Padding.SAME, Padding.VALID
PER_IMAGE = np.float32([2, 5]).reshape(2, 1, 1, 1)


def ramp(model, type):
    return model.constant(np.arange(np.prod(type.shape)).reshape(type.shape) % 7 + 1, type)


def large_integers(model):
    return model.apply(
        "ADD", model.input(of("int32", [4])), model.constant(np.int32([2**25 + 1])), 0
    )


def half_product(model):
    left, right = (model.input(of("float16", [2, 2])) for _ in range(2))
    return model.apply("BATCH_MATMUL", left, right, False, False)


def product(size, transposes):
    def build(model):
        left, right = (model.input(of("float32", [size, size])) for _ in range(2))
        return model.apply("BATCH_MATMUL", left, right, transposes, transposes)

    return build


def reshaped_slice(model):
    """This is how the head of YOLOv8 cuts its boxes out of its predictions."""
    x = model.input(of("int8", [1, 6, 3], 0.5))
    x = model.apply("RESHAPE", model.apply("SLICE", x, [0, 0, 0], [1, 4, 3]), [1, 2, 2, 3])
    return model.apply("TRANSPOSE", x, [0, 1, 3, 2])


def one_sided_clip(model):
    x = model.input(of("int8", [16], 0.1))
    return model.apply("ADD", x, x, Activation.RELU6, output=of("int8", [16], 0.02))


def off_centre_weights(model):
    x = model.input(of("uint8", [4, 16], 1.0, 128))
    weights = model.constant(np.arange(256).reshape(16, 16).T, of("uint8", [16, 16], 1.0, 100))
    bias = model.constant(np.zeros(16), of("int32", [16], 1.0))
    return model.apply("FULLY_CONNECTED", x, weights, bias, 0, output=of("uint8", (), 16.0, 128))


def maximum_with_constant(model):
    x = model.input(of("uint8", [4], 1.0))
    return model.apply("MAXIMUM", x, ramp(model, x.type))


def innermost_gather(model):
    x = model.input(of("uint8", [2, 4], 1.0))
    return model.apply("GATHER", x, 1, [3, 0, 0], output=x.type.reshaped([2, 3]))


def unit_transpose(model):
    return model.apply("TRANSPOSE", model.input(of("float32", [1, 2, 3, 4])), [2, 0, 3, 1])


def transposed_convolution(model):
    size, stride, activation = 1, 4, Activation.NONE
    x, shape = model.input(of("uint8", [1, 1, 1, 1], 0.25, 100)), [1, stride, stride, 16]
    code, scales = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, (0.25, 0.5) * 8
    weights = ramp(model, TensorType(code, (16, size, size, 1), channel_scales=scales))
    bias = model.constant(np.arange(16, dtype=np.int32) * 20)
    window = SAME, stride, stride
    return model.apply(
        "TRANSPOSE_CONV_2D",
        x,
        weights,
        bias,
        shape,
        *window,
        activation,
        False,
        output=of("uint8", shape, 0.5),
    )


def signed_sum_with_zero(model):
    x = model.input(of("int8", [1, 2, 3, 1], 2.3, -128))
    return model.apply("ADD", x, model.constant([-128], x.type.reshaped([1])), 0, output=x.type)


def sum_with_zero(model):
    x, zero = model.input(of("uint8", [4], 1.0)), model.constant([0], of("uint8", [1], 1.0))
    return model.apply("ADD", x, zero, 0, output=of("uint8", [4], 2.0, 5))


def coarse_sum(model):
    """Only a coarse value near zero leaves the difference within its range."""
    y = model.input(of("uint8", [256], 0.012, 128))
    coarse = model.constant(np.arange(256) % 2 + 128, of("uint8", [256], 10.0, 128))
    return model.apply("SUB", coarse, y, 0, output=of("uint8", (), 0.01, 87))


def joined_channels(model):
    x = model.input(of("uint8", [1, 5, 8, 1], 2**-6, 128))
    joined = x.type.reshaped([1, 5, 8, 6])
    x = convolved(model, x, 1, SAME, 1, 1, 0, units=3)
    x = model.apply("CONCATENATION", x, x, 3, output=joined)
    return convolved(model, x, 5, SAME, 2, 2, 0, units=2)


def convolved_product(model):
    x, y = (model.input(of("int8", [1, 1, rows, 1], 0.05, 4)) for rows in (24, 1))
    x = model.apply("BATCH_MATMUL", x, y, False, True, output=x.type)
    code = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL
    weights = ramp(model, TensorType(code, (1, 3, 3, 1), channel_scales=(2**-5,), channel_axis=3))
    return model.apply("DEPTHWISE_CONV_2D", x, weights, np.int32([-24]), SAME, 1, 1, 1, 0)


def twin_transposes(model):
    x = model.input(of("float32", [1, 4, 3, 2]))
    pooled = model.apply("MAX_POOL_2D", x, SAME, 1, 1, 3, 3, 0)
    other = model.apply("RESHAPE", x, [1, 4, 2, 3], output=of("float32", [1, 4, 2, 3]))
    other = convolved(model, other, 1, SAME, 1, 1, 0, units=3)
    return model.apply("ADD", model.apply("RESHAPE", pooled, [1, 4, 2, 3]), other, 0)


def whole_image(model):
    return convolved(model, model.input(of("float16", [1, 3, 3, 8])), 3, 1, 0, 0, 0, 2, 2, 0)


def between_constants(model):
    x = model.input(of("uint8", [1, 2, 2, 2], 0.125, 100))
    first, last = (model.constant(np.full(x.type.shape, each), x.type) for each in (3, 40))
    return model.apply("CONCATENATION", first, x, last, 1)


def transposed_column(model):
    x = model.input(of("uint8", [1, 2, 5, 1], 0.125, 100))
    weights, bias = ramp(model, of("uint8", [1, 3, 3, 2], 2**-4)), of("int32", [1], 2**-7)
    return model.apply("CONV_2D", x, weights, ramp(model, bias), SAME, 1, 1, 0, True)


def coarse_requantization(model):
    x, y = (model.input(of("int8", [2, 4], scale, 3)) for scale in (0.06, 0.0002))
    return model.apply("CONCATENATION", x, y, 1)


def zero_power(model):
    x = model.apply("RELU", model.input(of("float16", [8])))
    return model.apply("POW", x, np.zeros(8, np.float16))


def doubled_slice(model):
    model.relaxed = True
    x = chain("float32", [1, 3, 16], ("SLICE", [0, 1, 0], [1, 2, 16]))(model)
    return model.apply("ADD", x, x, 0)


def strided_float32(model):
    model.relaxed = True
    return convolved(model, model.input(of("float32", [1, 9, 9, 4])), 3, VALID, 2, 2, 0)


def late_bias(model):
    x = model.input(of("uint8", [1, 4, 4, 4], 0.02, 128))
    weights, bias = ramp(model, of("uint8", [8, 3, 3, 4], 2**-8)), of("int32", [8], 0.02 * 2**-8)
    options = [1, 4, 4, 8], SAME, 1, 1, Activation.RELU, False
    output = of("uint8", [1, 4, 4, 8], 0.004)
    x = model.apply("TRANSPOSE_CONV_2D", x, weights, ramp(model, bias), *options, output=output)
    return model.apply("ADD", x, ramp(model, of("uint8", [8], 0.05)), 0)


def repeated_input(model):
    x, y = (model.input(of("uint8", [1, rows, 2, 1], 0.0625, 128)) for rows in (1, 8))
    rows = model.apply("GATHER", x, 1, [0] * 8)
    return model.apply("CONCATENATION", rows, y, rows, ramp(model, y.type), 3)


def channels_first_multiplier(model):
    x = model.input(of("uint8", [1, 2, 3, 3], 0.5))
    weights, bias = (
        ramp(model, of("uint8", [1, 2, 2, 4], 0.01)),
        ramp(model, of("int32", [4], 0.005)),
    )
    return model.apply(
        "DEPTHWISE_CONV_2D",
        x,
        weights,
        bias,
        Padding.VALID,
        1,
        1,
        2,
        0,
        True,
        output=of("uint8", [1, 4, 2, 2], 0.1),
    )


def channels_first_even_filter(model):
    x = model.input(of("uint8", [1, 17, 9, 10], 0.5, 128))
    weights = model.constant(np.full([1, 2, 4, 17], 129), x.type.reshaped(()))
    inputs = x, weights, ramp(model, of("int32", [17], 0.25))
    return model.apply("DEPTHWISE_CONV_2D", *inputs, Padding.SAME, 2, 2, 1, 0, True)


def wide_padding(model):
    x = model.input(of("float16", [1, 6, 4, 5]))
    weights, bias = (ramp(model, of("float16", each)) for each in ([1, 1, 2, 15], [15]))
    return model.apply("DEPTHWISE_CONV_2D", x, weights, bias, 3, 2, 0, 0, 1, 1, 3, 0)


def padded_corner(model):
    x = model.input(of("int8", [1, 2, 3, 4], 0.1, -8))
    return model.apply("PAD", x, np.int32([[0, 0], [0, 0], [0, 1], [0, 1]]))


def chain(dtype, shape, *operations):
    """Each operation is its name, and the inputs after the first."""

    def build(model):
        x = model.input(of(dtype, shape, *([] if "float" in dtype else [0.125, 100])))
        for name, *more in operations:
            x = model.apply(name, x, *more)
        return x

    return build


def one_channel(model):
    x = model.apply("ABS", model.input(of("float16", [3, 8, 5, 1])))
    weights, bias = (ramp(model, of("float16", each)) for each in ([1, 3, 1, 1], [1]))
    return model.apply("DEPTHWISE_CONV_2D", x, weights, bias, Padding.SAME, 3, 2, 1, 0)


def widened_sum(model):
    """The sum's range is that of RELU6, so the lowering adds no node for the activation."""
    x, y, z = (model.input(of("uint8", [1, 2, 2, 4], scale, 128)) for scale in (0.08, 0.02, 0.08))
    total = model.apply("ADD", x, y, Activation.RELU6, output=of("uint8", (), 6 / 255))
    return model.apply("CONCATENATION", z, total, 3)


def widened_signed_sum(model):
    x, y = (model.input(of("int8", [1, 2, 2, 4], scale)) for scale in (0.0078, 0.045))
    total = model.apply("ADD", x, y, Activation.RELU, output=of("int8", (), 0.0488, -128))
    return model.apply("CONCATENATION", x, total, 3, output=of("int8", (), 0.097))


def packed_concatenation(model):
    x, y, z = (model.input(of("int8", [size], 0.5)) for size in (66, 17, 115))
    joined = model.apply("CONCATENATION", x, y, ramp(model, of("int8", [32], 0.5)), 0)
    return model.apply("PACK", 1, joined, z)


def fine_hard_swish(model):
    x = model.input(of("int8", [1, 1, 32, 32], 0.02036, 78))
    return model.apply("HARD_SWISH", x, output=of("int8", (), 0.004076, -36))


def strided_pointwise(model):
    x = model.input(of("float16", [1, 20, 8, 32]))
    weights, bias = (ramp(model, of("float16", each)) for each in ([32, 1, 1, 32], [32]))
    return model.apply("CONV_2D", x, weights, bias, Padding.SAME, 2, 2, 0)


def scaled_rows(model):
    x = model.input(of("float16", [2, 1, 4, 3]))
    return model.apply("MUL", x, model.apply("MEAN", model.apply("ABS", x), [1, 2], 1), 0)


def attention_weights(model):
    left, right = (model.input(of("int8", [1, 2, rows, 8], 0.02)) for rows in (16, 3))
    scores = model.apply("BATCH_MATMUL", left, right, False, True, output=of("int8", (), 0.1))
    return model.apply("SOFTMAX", scores, 1.0, output=of("int8", (), 1 / 256, -128))


def gather_by_input(model):
    x, rank = model.input(of("float16", [3, 2, 8])), model.input(of("float16", [2, 2]))
    return model.apply("GATHER", x, 1, model.apply("ARGMAX", rank, 1, output=of("int32", [2])))


def product_with_constant(model):
    x = model.input(of("float16", [2, 8, 5]))
    return model.apply("BATCH_MATMUL", x, ramp(model, of("float16", [2, 1, 8])), True, True)


def padded_minimum(model):
    model.relaxed = True
    x = model.apply("PAD_V2", model.input(of("float32", [1, 1, 1])), [[1, 5], [0, 1], [1, 0]], 7.0)
    return model.apply("REDUCE_MIN", x, [1], False)


def padded_cast(model):
    model.relaxed = True
    x = model.apply("CAST", model.input(of("float16", [3, 8])), output=of("float32"))
    return model.apply("PAD_V2", x, [[1, 1], [1, 1]], 2.0)


def column_maximum(model):
    x, y = (model.input(of("int8", [48, 1, 1], 0.0224, -128)) for _ in range(2))
    return model.apply("RELU6", model.apply("MAXIMUM", x, y, output=of("int8", (), 0.0345, -128)))


def lesser_of_two(model):
    return model.apply("ARGMIN", model.input(of("float16", [36, 2])), 1, output=of("int32"))


def joined_integers(model):
    return model.apply("PACK", 1, model.input(of("int32", [4])), np.int32([2**25 + 1] * 4))


def copied_integers(model):
    """The inputs of a case are small, so this picks a large number out of a table."""
    index = model.apply("ARGMAX", model.input(of("float32", [4, 2])), 1, output=of("int32", [4]))
    table = model.constant(np.int32([2**25 + 1, 2**25 + 3]))
    return model.apply("RESHAPE", model.apply("GATHER", table, 0, index), [2, 2])


def padded_rows(model):
    x = model.input(of("uint8", [1, 5, 6, 4], 0.125, 100))
    code, scales = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, (2**-6, 2**-7) * 2
    weights = ramp(model, TensorType(code, (1, 3, 3, 4), channel_scales=scales, channel_axis=3))
    bias = model.constant(np.arange(4, dtype=np.int32))
    return model.apply("DEPTHWISE_CONV_2D", x, weights, bias, 0, 0, 1, 0, 1, 1, 1, 0)


def convolved(model, x, size, *options, name="CONV_2D", groups=1, units=8):
    """The options are the operation's inputs after the bias."""
    depth, is_float = x.type.shape[-1], x.type.dtype.kind == "f"
    shape = (
        [1, size, size, depth]
        if name == "DEPTHWISE_CONV_2D"
        else [units, size, size, depth // groups]
    )
    units = depth if name == "DEPTHWISE_CONV_2D" else units
    weights = ramp(model, of(x.type.dtype, shape, *([] if is_float else [2**-8])))
    bias_type = x.type.reshaped([units]) if is_float else of("int32", [units], x.type.scale * 2**-8)
    return model.apply(name, x, weights, ramp(model, bias_type), *options)


def strided_groups(model):
    x = model.input(of("uint8", [2, 1, 1, 8], 0.125, 100))
    return convolved(model, x, 3, SAME, 2, 2, 2, 0, False, name="GROUPED_CONV_2D", groups=2)


def shuffled_and_transposed(model):
    x = convolved(model, model.input(of("float16", [1, 4, 4, 4])), 1, SAME, 1, 1, 0)
    return model.apply("TRANSPOSE", model.apply("CHANNEL_SHUFFLE", x, 2, 3), [0, 2, 1, 3])


def unequal_strides(model):
    x = model.input(of("float16", [1, 9, 9, 4]))
    return convolved(model, x, 3, SAME, 1, 2, 1, 0, name="DEPTHWISE_CONV_2D")


def convolved_rows(model):
    model.relaxed = True
    x = model.apply(
        "SLICE",
        model.input(of("float32", [1, 8, 8, 8])),
        [0, 3, 0, 0],
        [1, 4, 8, 8],
        output=of("float32", [1, 4, 8, 8]),
    )
    return convolved(model, x, 3, VALID, 1, 1, 0)


def thin_dilation(model):
    model.relaxed = True
    x = model.input(of("float32", [1, 8, 8, 3]))
    return convolved(model, x, 3, SAME, 1, 1, Activation.RELU6, False, 2, 2)


def reshaped_factors(model):
    """The second factor is reshaped to the rank of the first."""
    x, y = (model.input(of("int8", shape, 0.01176, -128)) for shape in ([1, 1, 1, 1], [1, 2, 1]))
    x = model.apply("TRANSPOSE", x, [0, 3, 1, 2])
    return model.apply("MUL", x, y, Activation.RELU6, output=of("int8", (), 0.02353, -128))


def cropped_image(model):
    x = convolved(model, model.input(of("uint8", [1, 11, 8, 8], 0.125, 131)), 1, SAME, 1, 1, 0)
    x = model.apply("SLICE", x, [0, 3, 0, 0], [1, 8, 8, 8], output=x.type.reshaped([1, 8, 8, 8]))
    return model.apply("AVERAGE_POOL_2D", x, VALID, 2, 2, 2, 2, 0)


def folded_row(model):
    x = convolved(model, model.input(of("float16", [1, 1, 12, 6])), 3, SAME, 1, 1, 0)
    return model.apply("RESHAPE", x, [1, 12, 1, 8])


def cancelled_difference(model):
    x, y = (model.input(of("uint8", [16], 0.125, 131)) for _ in range(2))
    difference = model.apply("SUB", x, y, 0, output=of("uint8", [16], 0.02, 131))
    return model.apply("ADD", difference, y, 0, output=of("uint8", [16], 0.25, 131))


def nested_extremes(model):
    x, y = (model.input(of("int8", [8], 0.03, -118)) for _ in range(2))
    least = model.apply("MINIMUM", x, y, output=of("int8", [8], 0.007))
    return model.apply("MAXIMUM", least, y, output=of("int8", [8], 0.0287, -122))


def split_integers(model):
    x = model.apply("ADD", model.input(of("int32", [64])), np.int32([2**26 + 1]), 0)
    return model.apply("RESHAPE", x, [2, 32])


def batch_norm(model):
    x = model.input(of("uint8", [4, 8], 2**-5, 128))
    factors, offsets = (ramp(model, of("uint8", [8], scale)) for scale in (0.125, 0.25))
    y = model.apply("MUL", x, factors, 0, output=of("uint8", [4, 8], 2**-7, 128))
    return model.apply("ADD", y, offsets, 0, output=of("uint8", [4, 8], 2**-4, 128))


def hard_sigmoid_of_row(model):
    x = convolved(model, model.input(of("uint8", [1, 1, 16, 8], 0.05, 124)), 1, SAME, 1, 1, 0)
    three, sixth = (model.constant([255], of("uint8", [1], each / 255)) for each in (3, 1 / 6))
    x = model.apply("ADD", x, three, Activation.RELU6, output=x.type)
    return model.apply("MUL", x, sixth, 0, output=of("uint8", x.type.shape, 2**-8))


def activated_rows(model):
    x = convolved(model, model.input(of("uint8", [1, 1, 16, 4], 0.04, 74)), 1, SAME, 1, 1, 0)
    x = model.apply("RELU", model.apply("RESHAPE", x, [1, 16, 8]))
    return [model.apply("MEAN", x, [2], 1), x]


def far_dilation(model):
    code = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL
    weights = ramp(model, TensorType(code, (2, 1, 3, 2), channel_scales=(2**-5,) * 2))
    x = model.input(of("uint8", [1, 1, 32, 2], 0.125, 131))
    return model.apply("CONV_2D", x, weights, np.int32([24, 0]), SAME, 1, 1, 0, False, 8, 1)


def transposed_tile(model):
    x = model.apply("TANH", model.input(of("uint8", [64, 32], 2**-7, 128)))
    return model.apply("TANH", model.apply("TRANSPOSE", x, [1, 0]))


def shared_square(model):
    x = model.apply("RELU6", model.input(of("int8", [3, 25], 0.07)))
    x, other = (
        model.apply("RESHAPE", x, [1, 3, 1, 25]),
        model.input(of("int8", [1, 3, 1, 25], 0.08)),
    )
    return [
        model.apply("MUL", x, x, 0, output=of("int8", (), 0.18, -128)),
        model.apply("ADD", x, other, 0, output=of("int8", (), 0.15)),
    ]


def widely_padded_stride(model):
    x = model.input(of("int8", [1, 40, 1, 4], 2**-4))
    weights, bias = ramp(model, of("int8", [1, 31, 1, 4], 2**-6)), of("int32", [1], 2**-10)
    return model.apply("CONV_2D", x, weights, ramp(model, bias), 0, 0, 30, 0, 1, 4, 0)


def normalized_image(model):
    model.relaxed = True
    x = model.apply("ADD", model.input(of("float32", [1, 4, 4, 3])), np.float32([-9, -50, -99]), 0)
    return model.apply("MUL", x, np.float32([0.25]), 0)


def normalized_column(model):
    powers = model.apply("EXP", model.apply("RELU1", model.input(of("float16", [9, 1]))))
    return model.apply("DIV", powers, model.apply("REDUCE_SUM", powers, [0], True), 0)


def padded_output(model):
    x = model.input(of("uint8", [1, 1, 4, 2], 0.125, 100))
    padded = model.apply("PAD_V2", x, [[0, 0], [0, 1], [5, 1], [0, 0]], 169)
    return [padded, model.apply("MAX_POOL_2D", padded, SAME, 1, 1, 5, 5, 0)]


FAULTS = {
    "vsi-int32": large_integers,
    "vsi-narrow-matmul": half_product,
    "vsi-aligned-matmul": product(4, transposes=False),
    "vsi-transposed-matmul": product(3, transposes=True),
    "vsi-narrow-gather": innermost_gather,
    "vsi-unit-transpose": unit_transpose,
    "vsi-merged-slice": chain(
        "uint8", [3, 2, 4, 2], ("TRANSPOSE", [0, 3, 1, 2]), ("SLICE", [0, 1, 0, 1], [3, 1, 2, 2])
    ),
    "vsi-slice-view": reshaped_slice,
    "vsi-merged-pad": chain(
        "float32",
        [3, 4, 3, 8],
        ("PAD", [[0, 0], [0, 0], [1, 0], [1, 0]]),
        ("MAX_POOL_2D", SAME, 3, 2, 2, 2, 0, True),
    ),
    "vsi-lost-clamping": widened_signed_sum,
    "vsi-concatenation-view": packed_concatenation,
    "vsi-negative-pad": chain(
        "uint8", [1, 3, 3, 2], ("PAD_V2", [[0, 0], [0, 0], [1, 1], [0, 0]], 9)
    ),
    "vsi-uneven-resize": chain(
        "uint8", [1, 4, 4, 2], ("RESIZE_BILINEAR", 8, 4, False, False, True)
    ),
    "vsi-coarse-hard-swish": fine_hard_swish,
    "vsi-sparse-deconvolution": transposed_convolution,
    "vsi-int32-copy": copied_integers,
    "vsi-int32-join": joined_integers,
    "vsi-padded-rows": padded_rows,
    "vsi-sliced-convolution": strided_groups,
    "vsi-merged-transposes": shuffled_and_transposed,
    "vsi-batched-resize": chain(
        "uint8", [2, 4, 10, 2], ("RESIZE_BILINEAR", 20, 8, False, True, False)
    ),
    "vsi-unequal-strides": unequal_strides,
    "vsi-early-pool": chain("uint8", [1, 6, 6, 2], ("MAX_POOL_2D", 0, 0, 1, 0, 2, 2, 2, 2, 0)),
    "vsi-separate-axes": chain("float16", [1, 12, 2, 6], ("MEAN", [1, 3], 0)),
    "vsi-repeated-input": repeated_input,
    "vsi-late-bias": late_bias,
    "vsi-twin-transposes": twin_transposes,
    "vsi-wide-average": chain("float16", [1, 6, 17, 1], ("AVERAGE_POOL_2D", VALID, 1, 1, 17, 6, 0)),
    "vsi-coarse-requantize": coarse_requantization,
    "vsi-zero-power": zero_power,
    "vsi-global-average": chain(
        "uint8", [1, 16, 16, 2], ("AVERAGE_POOL_2D", SAME, 1, 1, 16, 16, 0)
    ),
    "htp-int8": signed_sum_with_zero,
    "htp-identity": sum_with_zero,
    "htp-multiplier": channels_first_multiplier,
    "htp-uncommon-depthwise": channels_first_even_filter,
    "htp-wide-padding": wide_padding,
    "htp-channel-pad": padded_corner,
    "htp-padded-slice": chain("uint8", [5], ("SLICE", [2], [2]), ("PAD", [[2, 1]])),
    "htp-padded-average": chain("uint8", [1, 1, 4, 3], ("AVERAGE_POOL_2D", SAME, 1, 1, 3, 3, 0)),
    "htp-column-pool": chain("float16", [2, 20, 12, 70], ("MAX_POOL_2D", SAME, 2, 2, 8, 8, 0)),
    "htp-short-rows": chain("uint8", [4, 17, 8], ("TILE", [1, 2, 1])),
    "htp-one-channel": one_channel,
    "htp-reduced-pad": chain("int8", [1, 2], ("PAD", [[0, 1], [0, 0]]), ("MEAN", [0], 1)),
    "htp-folded-clip": one_sided_clip,
    "htp-off-centre-weights": off_centre_weights,
    "htp-constant-extreme": maximum_with_constant,
    "htp-lost-clamping": widened_sum,
    "htp-narrow-average": chain(
        "float16", [1, 16, 6, 8], ("AVERAGE_POOL_2D", VALID, 1, 1, 2, 2, 0)
    ),
    "htp-cast-pad": padded_cast,
    "htp-column-extreme": column_maximum,
    "htp-argmin-of-two": lesser_of_two,
    "htp-narrow-pointwise": strided_pointwise,
    "htp-merged-pad": chain(
        "uint8",
        [1, 8, 8, 2],
        ("RELU",),
        ("PAD", [[0, 0], [1, 1], [1, 1], [0, 0]]),
        ("AVERAGE_POOL_2D", VALID, 1, 1, 2, 2, 0),
    ),
    "htp-batched-scaling": scaled_rows,
    "htp-float-minimum": padded_minimum,
    "htp-product-softmax": attention_weights,
    "htp-column-resize": chain("float16", [1, 2, 1, 8], ("RESIZE_BILINEAR", 2, 4, False)),
    "htp-quarter-slice": chain("uint8", [17, 16], ("SLICE", [0, 0], [17, 4])),
    "htp-sliced-slice": chain(
        "uint8",
        [2, 12, 1],
        ("SLICE", [0, 0, 0], [2, 4, 1]),
        ("RESHAPE", [2, 2, 2, 1]),
        ("TRANSPOSE", [0, 1, 3, 2]),
        ("SLICE", [0, 0, 0, 1], [2, 2, 1, 1]),
    ),
    "htp-inner-gather": gather_by_input,
    "htp-transposed-matmul": product_with_constant,
    "htp-coarse-sum": coarse_sum,
    "htp-joined-channels": joined_channels,
    "htp-product-window": convolved_product,
    "htp-single-exponent": chain(
        "float16", [4], ("PAD", [[1, 1]]), ("LOGISTIC",), ("POW", np.float16([1.5]))
    ),
    "htp-whole-image": whole_image,
    "htp-two-constants": between_constants,
    "htp-padded-column": transposed_column,
    "htp-zero-power": zero_power,
    "htp-doubled-slice": doubled_slice,
    "htp-strided-float32": strided_float32,
    "htp-late-bias": late_bias,
    "htp-batch-pad": chain(
        "float16",
        [1, 3, 16, 17],
        ("PAD", [[0, 1], [2, 0], [0, 0], [5, 1]]),
        ("AVERAGE_POOL_2D", 3, 3, 3, 3, 1, 1, 7, 7, 0),
        ("MEAN", [2], 0),
    ),
    "htp-rearranged-input": convolved_rows,
    "htp-reshaped-transpose": chain("uint8", [1, 12, 1, 12], ("DEPTH_TO_SPACE", 2, True)),
    "htp-fourfold-resize": chain(
        "uint8", [1, 2, 12, 3], ("RESIZE_BILINEAR", 48, 8, False, False, True)
    ),
    "htp-thin-dilation": thin_dilation,
    "htp-reshaped-factors": reshaped_factors,
    "htp-shifted-pixels": cropped_image,
    "htp-folded-row": folded_row,
    "htp-cancelled-difference": cancelled_difference,
    "htp-nested-extremes": nested_extremes,
    "htp-transposed-batch": chain(
        "int8",
        [2, 4, 2],
        ("RESHAPE", [2, 2, 2, 2]),
        ("TRANSPOSE", [0, 3, 1, 2]),
        ("STRIDED_SLICE", [0, 0, 0, 0], [2, 2, 2, 2], [1, 1, 1, 2], 0, 0, 0),
    ),
    "htp-int32-rows": split_integers,
    "htp-wide-exponential": chain("float16", [64], ("ABS",), ("NEG",), ("EXP",)),
    "vsi-padded-output": padded_output,
    "htp-short-row": chain(
        "float16",
        [1, 1, 8, 1],
        ("CONV_2D", np.float16([[[[1], [2], [3], [4], [5]]]]), np.float16([0]), SAME, 1, 1, 0),
    ),
    "htp-unflattened-layer": chain(
        "float16",
        [1, 2, 2, 1],
        ("FULLY_CONNECTED", np.tri(4, dtype=np.float16), np.zeros(4, np.float16), 0),
        ("RESHAPE", [1, 2, 2, 1]),
    ),
    "htp-biased-column": chain(
        "float16",
        [2, 4, 1],
        ("RESHAPE", [2, 4]),
        ("ADD", np.float16([1, 2, 3, 4]), 0),
        ("RESHAPE", [2, 1, 4]),
    ),
    "htp-column-softmax": normalized_column,
    "htp-batch-norm": batch_norm,
    "htp-one-tile": transposed_tile,
    "htp-scaled-offsets": normalized_image,
    "vsi-batch-norm": chain(
        "float32", [2, 1, 1, 1], *((name, PER_IMAGE, 0) for name in ("MUL", "ADD"))
    ),
    "vsi-reshaped-activation": activated_rows,
    "vsi-far-dilation": far_dilation,
    "vsi-shared-square": shared_square,
    "vsi-wide-padding": widely_padded_stride,
    "htp-scalar-on-row": hard_sigmoid_of_row,
}


def requantized_twice(model):
    x = model.input(of("uint8", [1, 1, 1], 0.047, 25))
    other = model.apply("SUB", x, ramp(model, x.type), 1, output=of("uint8", [1, 1, 1], 0.04))
    parts = ramp(model, other.type.reshaped([1, 64, 1])), x, other, x
    return model.apply("CONCATENATION", *parts, 1, output=of("uint8", [1, 67, 1], 0.0267, 26))


def filtered_pixel(model):
    code = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL
    weights = ramp(model, TensorType(code, (1, 3, 3, 1), channel_scales=(2**-5,), channel_axis=3))
    x = model.input(of("uint8", [1, 1, 1, 1], 0.125, 131))
    return model.apply("DEPTHWISE_CONV_2D", x, weights, np.int32([24]), SAME, 1, 1, 1, 0)


def joined_rows(model):
    x = model.input(of("uint8", [1, 6, 8, 8], 0.125, 100))
    parts = (convolved(model, x, size, SAME, 1, 1, 0) for size in (1, 3))
    x = model.apply("CONCATENATION", *parts, 1, output=x.type.reshaped([1, 12, 8, 8]))
    return convolved(model, x, 3, SAME, 1, 1, 0)


def pooled_batch(model):
    x = convolved(model, model.input(of("uint8", [1, 12, 8, 8], 0.125, 131)), 1, SAME, 1, 1, 0)
    return model.apply(
        "AVERAGE_POOL_2D", model.apply("RESHAPE", x, [2, 6, 8, 8]), VALID, 2, 2, 2, 2, 0
    )


def late_variable_bias(model):
    x = model.input(of("uint8", [1, 4, 4, 1], 0.125, 131))
    weights = model.constant(
        np.arange(36).reshape(4, 3, 3, 1) % 7 + 128, of("uint8", [4, 3, 3, 1], 0.125, 128)
    )
    bias, result = ramp(model, of("int32", [4], 2**-6)), of("uint8", [1, 7, 7, 4], 0.125)
    y = model.apply(
        "TRANSPOSE_CONV_2D", x, weights, bias, 1, 1, 1, 1, 2, 2, 1, False, output=result
    )
    offsets = model.input(x.type.reshaped([4]))
    return model.apply("ADD", y, offsets, 0, output=of("uint8", (), 0.25, 131))


def filtered_waveform(model):
    model.relaxed = True
    x, weights = model.input(of("float32", [1, 1, 20, 1])), ramp(model, of("float32", [1, 1, 9, 1]))
    return model.apply("CONV_2D", x, weights, np.float32([1]), SAME, 1, 1, 0)


def causal_column(model):
    x, weights = model.input(of("float16", [1, 9, 1, 2])), ramp(model, of("float16", [1, 5, 1, 2]))
    return model.apply("DEPTHWISE_CONV_2D", x, weights, np.float16([0, 0]), 0, 0, 4, 0, 1, 1, 1, 0)


def offset_columns(model):
    x, weights = model.input(of("float16", [1, 1, 1, 4])), ramp(model, of("float16", [4, 1, 1, 1]))
    x = model.apply("CONV_2D", x, weights, np.zeros(4, np.float16), SAME, 1, 1, 0, True)
    return model.apply("ADD", x, np.float16([0, 50, 100, 150]), 0)


def shortcut(model):
    x = model.input(of("uint8", [1, 28, 28, 32], 0.125, 128))
    weights = np.arange(256).reshape(8, 1, 1, 32) % 13 + 122
    weights = model.constant(weights, of("uint8", [8, 1, 1, 32], 2**-5, 128))
    return model.apply("CONV_2D", x, weights, ramp(model, of("int32", [8], 2**-8)), SAME, 2, 2, 0)


def scaled_logits(model):
    x = model.input(of("uint8", [8], 0.05, 128))
    factor = model.constant([60], of("uint8", [1], 0.005))
    x = model.apply("MUL", x, factor, Activation.RELU, output=of("uint8", [8], 0.01))
    return model.apply("SOFTMAX", x, 1.0, output=of("uint8", [8], 2**-8))


# Further ways in which some of those faults show.
OTHER_FORMS = [
    ("htp-shifted-pixels", joined_rows),
    ("htp-shifted-pixels", pooled_batch),
    (
        "htp-column-pool",
        chain("float16", [1, 3, 4, 8], ("MAX_POOL_2D", 1, 1, 1, 1, 2, 2, 2, 2, 0, True)),
    ),
    (
        "htp-narrow-average",
        chain("float16", [1, 14, 14, 8], ("AVERAGE_POOL_2D", VALID, 1, 1, 7, 2, 0)),
    ),
    (
        "vsi-uneven-resize",
        chain("uint8", [1, 1, 2, 15], ("RESIZE_BILINEAR", 9, 4, True, False, True)),
    ),
    ("htp-late-bias", late_variable_bias),
    ("htp-lost-clamping", scaled_logits),
    ("htp-narrow-pointwise", shortcut),
    ("htp-strided-float32", filtered_waveform),
    ("htp-column-pool", chain("uint8", [1, 1, 8, 8], ("MAX_POOL_2D", VALID, 6, 1, 3, 1, 0))),
    (
        "htp-unflattened-layer",
        chain(
            "float16",
            [2, 1, 1, 2],
            ("FULLY_CONNECTED", np.tri(2, dtype=np.float16), np.ones(2, np.float16), 0),
            ("RESHAPE", [4]),
        ),
    ),
    ("vsi-padded-rows", filtered_pixel),
    ("vsi-padded-rows", causal_column),
    ("vsi-late-bias", offset_columns),
    ("vsi-repeated-input", requantized_twice),
]

# The known cases of these faults are also avoided by a broader workaround.
ALSO_AVOIDED_BY = {
    "htp-batch-pad": "htp-unflattened-layer",
    "htp-one-channel": "htp-uncommon-depthwise",
    "htp-product-window": "htp-shifted-pixels",
    "htp-rearranged-input": "htp-shifted-pixels",
    "htp-sliced-slice": "htp-transposed-batch",
}
