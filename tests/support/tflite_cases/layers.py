"""Cases of the layers with weights, in each way of quantizing them."""

import struct

import numpy as np

from tests.support.tflite_cases.tensors import (
    bias_for,
    byte_weights,
    bytes_of,
    draw,
    floats,
    nibble_weights,
    state,
    weights,
)
from tests.support.tflite_file import Tensor, constant

OUT, IMAGE, BYTE_IMAGE = [floats()], floats(1, 5, 6, 4), bytes_of(1, 5, 6, 4)
BYTES_OUT = [bytes_of(scale=0.1)]
DENSE = "FullyConnected", {}
WINDOW = {"strideW": 2, "strideH": 1}
VOLUME = {"strideD": 2, "strideH": 1, "strideW": 2}
CELL = {"fusedActivationFunction": 4, "cellClip": 10.0}


def _quantized(name, data, filter, channels, options):
    return name, [data, filter, bias_for(data, filter, channels)], BYTES_OUT, options


def _transposed(height, width, padding, size, data=IMAGE, output=OUT):
    filter = byte_weights(2, size, size, 4, axis=0) if data.scale else weights(2, size, size, 4)
    bias = bias_for(data, filter, 2) if data.scale else weights(2)
    options = "TransposeConv", {"padding": padding, "strideW": 2, "strideH": 2}
    return "TRANSPOSE_CONV", [constant([1, height, width, 2]), filter, data, bias], output, options


def _byte_lstm(name, data, options, normalizes):
    """For 3 inputs and 4 units."""
    hidden = {"scale": 2**-7, "zero_point": -2}
    matrices = [byte_weights(4, size) for size in (3, 4) for _ in range(4)]
    biases = [bias_for(data, each, 4) for each in matrices[:4]]
    norms = [constant(draw.integers(9999, 32767, 4), "int16", scale=2**-15) for _ in range(4)]
    states = [
        Tensor((2, 4), "int8", is_state=True, **hidden),
        Tensor((2, 4), "int16", 2**-11, is_state=True),
    ]
    inputs = [
        data,
        *matrices,
        *[None] * 3,
        *biases,
        None,
        None,
        *states,
        *(norms if normalizes else [None] * 4),
    ]
    intermediates = [*[Tensor((0,), "int16", 2**-11)] * 4, Tensor((0,), "int8", **hidden)]
    return name, inputs, [bytes_of(**hidden)], options, intermediates


def projected_byte_lstm(zero_point):
    """Its hidden state saturates, at values that this zero point decides."""
    options = "LSTM", {"fusedActivationFunction": 4}
    name, inputs, outputs, _, intermediates = _byte_lstm("LSTM", bytes_of(2, 3), options, False)
    inputs[16] = constant(np.eye(4) * 127, "int8", scale=2**-6)
    intermediates[4] = Tensor((0,), "int8", 2**-10, zero_point=zero_point)
    return name, inputs, outputs, options, intermediates


def _byte_svdf():
    times = constant(draw.integers(-9999, 9999, (4, 5)), "int16", scale=2**-14)
    memory = Tensor((2, 20), "int16", 2**-11, is_state=True)
    inputs = [bytes_of(2, 3), byte_weights(4, 3), times, bias_for(memory, times, 2), memory]
    return "SVDF", inputs, BYTES_OUT, ("SVDF", {"rank": 2, "fusedActivationFunction": 1})


def _rnn_cell():
    return [weights(4, 3), weights(4, 4), weights(4), state(2, 4)]


LAYERS = [
    _quantized("CONV_2D", BYTE_IMAGE, byte_weights(3, 2, 2, 4, axis=0), 3, ("Conv2D", WINDOW)),
    _quantized(
        "CONV_2D", BYTE_IMAGE, nibble_weights(2, 2, 2, 4, scale=[0.1, 0.2]), 2, ("Conv2D", WINDOW)
    ),
    _quantized(
        "CONV_2D",
        BYTE_IMAGE,
        byte_weights(4, 2, 2, 2, axis=0),
        4,
        ("Conv2D", WINDOW | {"dilationHFactor": 2}),
    ),
    _quantized(
        "DEPTHWISE_CONV_2D",
        BYTE_IMAGE,
        byte_weights(1, 3, 3, 4, axis=3),
        4,
        ("DepthwiseConv2D", WINDOW | {"depthMultiplier": 1}),
    ),
    _quantized("FULLY_CONNECTED", bytes_of(2, 3, 8), byte_weights(5, 8), 5, DENSE),
    _quantized("FULLY_CONNECTED", bytes_of(2, 3, 8), byte_weights(5, 8, axis=0), 5, DENSE),
    _quantized("FULLY_CONNECTED", bytes_of(2, 8), nibble_weights(5, 8, scale=0.1), 5, DENSE),
    (
        "FULLY_CONNECTED",
        [floats(2, 1, 2, 2, 3), floats(4, 3), floats(4)],
        OUT,
        ("FullyConnected", {"keepNumDims": True}),
    ),
    _transposed(10, 12, 0, 3),
    _transposed(9, 11, 0, 4),
    _transposed(10, 12, 0, 1),
    _transposed(12, 13, 1, 3),
    _transposed(10, 12, 0, 3, BYTE_IMAGE, BYTES_OUT),
    *(
        (
            "CONV_3D",
            [floats(2, 5, 4, 5, 2), weights(2, 3, 2, 2, 3), weights(3)],
            OUT,
            ("Conv3D", VOLUME | more),
        )
        for more in (
            {"padding": 0},
            {"padding": 1, "dilationDFactor": 2, "fusedActivationFunction": 1},
        )
    ),
    *(
        (
            "CONV_3D_TRANSPOSE",
            [constant(shape), weights(3, 2, 3, 3, 2), floats(1, 2, 3, 2, 2), weights(3)],
            OUT,
            ("Conv3D", VOLUME | {"padding": padding}),
        )
        for padding, shape in ((0, [1, 4, 3, 3, 3]), (1, [1, 5, 4, 6, 3]))
    ),
    ("BATCH_MATMUL", [floats(2, 4, 3), weights(4, 5)], OUT, ("BatchMatMul", {"adjX": True})),
    ("BATCH_MATMUL", [floats(3, 4), floats(2, 2, 4, 5)], OUT, ("BatchMatMul", {})),
    ("BATCH_MATMUL", [floats(2, 1, 3, 2, 4), floats(2, 1, 4, 5)], OUT, ("BatchMatMul", {})),
    ("BATCH_MATMUL", [bytes_of(2, 3, 8), bytes_of(2, 8, 5)], BYTES_OUT, ("BatchMatMul", {})),
    ("BATCH_MATMUL", [bytes_of(2, 3, 8), byte_weights(1, 8, 5)], BYTES_OUT, ("BatchMatMul", {})),
    (
        "BIDIRECTIONAL_SEQUENCE_RNN",
        [floats(2, 5, 3), *_rnn_cell(), *_rnn_cell(), None, None, None],
        OUT,
        ("BidirectionalSequenceRNN", {"fusedActivationFunction": 4, "mergeOutputs": True}),
    ),
    _byte_lstm(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        bytes_of(2, 3, 3),
        ("UnidirectionalSequenceLSTM", CELL),
        False,
    ),
    _byte_lstm(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        bytes_of(3, 2, 3),
        ("UnidirectionalSequenceLSTM", CELL | {"timeMajor": True}),
        True,
    ),
    _byte_svdf(),
    _byte_lstm("LSTM", bytes_of(2, 3), ("LSTM", CELL), True),
    *(
        (
            "Convolution2DTransposeBias",
            [IMAGE, weights(2, size, size, 4), weights(2)],
            [floats(*shape)],
            struct.pack("<3i", padding, 2, 2),
        )
        for padding, size, shape in ((1, 2, (1, 10, 12, 2)), (2, 3, (1, 11, 13, 2)))
    ),
]

DYNAMIC_RANGE = [
    ("CONV_2D", [IMAGE, byte_weights(3, 2, 2, 4, axis=0), weights(3)], OUT, ("Conv2D", WINDOW)),
    (
        "DEPTHWISE_CONV_2D",
        [IMAGE, byte_weights(1, 3, 3, 4, axis=3), weights(4)],
        OUT,
        ("DepthwiseConv2D", WINDOW | {"depthMultiplier": 1}),
    ),
    ("FULLY_CONNECTED", [floats(2, 8), byte_weights(5, 8), weights(5)], OUT, DENSE),
    ("FULLY_CONNECTED", [floats(2, 8), byte_weights(5, 8, axis=0), None], OUT, DENSE),
    ("FULLY_CONNECTED", [floats(2, 8), nibble_weights(4, 8, scale=0.1), None], OUT, DENSE),
    (
        "EMBEDDING_LOOKUP",
        [Tensor((3,), "int32", limits=(0, 4)), nibble_weights(4, 8, scale=[0.1, 0.2, 0.3, 0.4])],
        OUT,
    ),
    # The scales of the blocks are listed as an intermediate tensor, which makes them tensor 3.
    (
        "FULLY_CONNECTED",
        [floats(2, 64), nibble_weights(4, 64, blocks=(32, 3)), None],
        OUT,
        DENSE,
        [constant(np.arange(1, 9).reshape(4, 2) / 99, "float16")],
    ),
    ("BATCH_MATMUL", [floats(2, 3, 8), byte_weights(8, 5)], OUT, ("BatchMatMul", {})),
    (
        "RNN",
        [floats(2, 3), byte_weights(4, 3), byte_weights(4, 4), weights(4), state(2, 4)],
        OUT,
        ("RNN", {"fusedActivationFunction": 4}),
    ),
]

_CRUMBS = draw.integers(-2, 2, (3, 8))
_PACKED_CRUMBS = np.uint8(((_CRUMBS & 3).reshape(-1, 4) << [0, 2, 4, 6]).sum(1))
_UPPER_HALVES = np.float32(_CRUMBS * 1.5).view(np.uint16)[:, 1::2]
HALVES = Tensor((3, 8), "float16")

# Rare types, each after a function that computes its output.
IN_RARE_TYPES = [
    (
        lambda x: x @ _CRUMBS.T / 4,
        "FULLY_CONNECTED",
        [floats(2, 8), Tensor((3, 8), "int2", 0.25, value=_PACKED_CRUMBS), None],
        OUT,
        DENSE,
    ),
    (
        lambda x: x @ _CRUMBS.T * 1.5,
        "FULLY_CONNECTED",
        [floats(2, 8), Tensor((3, 8), "bfloat16", value=_UPPER_HALVES), None],
        OUT,
        DENSE,
    ),
    (
        lambda x: np.float32(x) @ _CRUMBS.T / 4,
        "FULLY_CONNECTED",
        [HALVES, constant(_CRUMBS, "int8", scale=0.25), None],
        [HALVES],
        DENSE,
    ),
    (np.add, "ADD", [HALVES, HALVES], [HALVES], ("Add", {})),
    (np.sign, "SIGN", [HALVES], [HALVES]),
    (
        lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True),
        "SOFTMAX",
        [HALVES],
        [HALVES],
        ("Softmax", {"beta": 1}),
    ),
    (
        lambda x: np.pad(x, 1, constant_values=2),
        "PADV2",
        [HALVES, constant([[1, 1]] * 2), constant(2, "float16")],
        [HALVES],
    ),
]
