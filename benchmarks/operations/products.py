"""The cases of the convolutions, pools, matrix products and recurrent layers."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchmarks.operations.case import (
    BYTES,
    FLOATS,
    LAYOUT,
    REALS,
    Case,
    Data,
    Peer,
    fixed,
    given,
    real,
    symmetric,
    typed,
)
from nnsl import Padding, TensorType

# The image's side and channels, the output's channels, and the window's side, stride and dilation.
_CONVOLUTIONS = {
    "1x1": (28, 96, 64, 1, 1, 1),
    "1x1 on 7x7": (7, 320, 512, 1, 1, 1),
    "3x3": (28, 64, 64, 3, 1, 1),
    "3x3 to 3 channels": (64, 32, 3, 3, 1, 1),
    "3x3 first layer": (128, 3, 32, 3, 2, 1),
    "3x3 dilated": (28, 32, 32, 3, 1, 2),
    "7x7 first layer": (96, 3, 32, 7, 2, 1),
}
_DEPTHWISE = {
    "3x3": (56, 48, 48, 3, 1, 1),
    "3x3 stride 2": (56, 96, 96, 3, 2, 1),
    "3x3 on 7x7": (7, 960, 960, 3, 1, 1),
    "3x3 dilated": (33, 96, 96, 3, 1, 2),
    "5x5": (28, 120, 120, 5, 1, 1),
    "7x7": (14, 192, 192, 7, 1, 1),
    "3x3 multiplier 4": (64, 4, 16, 3, 1, 1),
}
# The image's side and channels, and the window's side and stride.
_POOLS = {
    "2x2": (56, 64, 2, 2),
    "3x3": (56, 64, 3, 2),
    "5x5": (20, 128, 5, 1),
    "7x7": (7, 1024, 7, 7),
}
_MATRIX_PRODUCTS = {
    "attention scores": ((1, 4, 128, 64), (1, 4, 128, 64), True),
    "attention values": ((1, 4, 128, 128), (1, 4, 128, 64), False),
    "one row": ((1, 8, 1, 64), (1, 8, 512, 64), True),
    "small matrices": ((256, 4, 8), (256, 8, 4), False),
}
_RELU, _TANH = 1, 4


def _layer(x: Data, weights: Data, channels: int) -> list[Any]:
    """Return the input, the weights and a bias that suits them."""
    if x.type.dtype.name not in BYTES:
        return [x, weights, fixed(x.type.dtype.name, channels)]
    bias = TensorType.of("int32", (channels,), x.type.scale * weights.type.scale)
    return [x, weights, Data(bias, is_constant=True)]


def _window(stride: int, dilation: int = 1, **more: int) -> dict[str, int]:
    dilations = {"dilationWFactor": dilation, "dilationHFactor": dilation}
    return {"strideW": stride, "strideH": stride, **(dilations if dilation > 1 else {}), **more}


def _convolutions(dtype: str) -> Iterator[Case]:
    output = [typed(dtype, scale=0.37)]
    for detail, (side, inputs, outputs, size, stride, dilation) in _CONVOLUTIONS.items():
        x, weights = given(dtype, 1, side, side, inputs), fixed(dtype, outputs, size, size, inputs)
        rest = [Padding.SAME, stride, stride, 0, LAYOUT, dilation, dilation]
        peer = Peer("CONV_2D", _layer(x, weights, outputs), ("Conv2D", _window(stride, dilation)))
        yield Case(peer.name, detail, [*peer.inputs, *rest], peer, output)
        if detail == "3x3":
            peer = replace(peer, inputs=_layer(x, replace(weights, is_constant=False), outputs))
            rest = [Padding.SAME, stride, stride, 0]
            yield Case(peer.name, "3x3 weights given", [*peer.inputs, *rest], peer, output)
    for detail, (side, inputs, outputs, size, stride, dilation) in _DEPTHWISE.items():
        x, weights = given(dtype, 1, side, side, inputs), fixed(dtype, 1, size, size, outputs)
        options = ("DepthwiseConv2D", _window(stride, dilation, depthMultiplier=outputs // inputs))
        peer = Peer("DEPTHWISE_CONV_2D", _layer(x, weights, outputs), options)
        rest = [Padding.SAME, stride, stride, outputs // inputs, 0, LAYOUT, dilation, dilation]
        yield Case(peer.name, detail, [*peer.inputs, *rest], peer, output)
        if detail == "3x3":
            peer = replace(peer, inputs=_layer(x, replace(weights, is_constant=False), outputs))
            yield Case(peer.name, "3x3 weights given", [*peer.inputs, *rest[:5]], peer, output)
    x = given(dtype, 1, 28, 28, 64)
    for groups in (2, 16):
        tensors = _layer(x, fixed(dtype, 64, 3, 3, 64 // groups), 64)
        peer = Peer("CONV_2D", tensors, ("Conv2D", _window(1)))
        rest = [Padding.SAME, 1, 1, groups, 0, LAYOUT]
        yield Case("GROUPED_CONV_2D", f"{groups} groups", [*tensors, *rest], peer, output)
    for size in (2, 3, 4):
        _, weights, bias = tensors = _layer(x, fixed(dtype, 32, size, size, 64), 32)
        peer = Peer(
            "TRANSPOSE_CONV", [[1, 56, 56, 32], weights, x, bias], ("TransposeConv", _window(2))
        )
        before, after = (size - 2) // 2, (size - 1) // 2
        rest = [before, after, before, after, 2, 2, 0, LAYOUT]
        yield Case("TRANSPOSE_CONV_2D", f"{size}x{size} stride 2", [*tensors, *rest], peer, output)


def _pools(dtype: str) -> Iterator[Case]:
    for name in ("AVERAGE_POOL_2D", "MAX_POOL_2D", *(["L2_POOL_2D"] if dtype in FLOATS else [])):
        for detail, (side, channels, size, stride) in _POOLS.items():
            x = given(dtype, 1, side, side, channels)
            peer = Peer(name, [x], ("Pool2D", _window(stride, filterWidth=size, filterHeight=size)))
            yield Case(name, detail, [x, Padding.SAME, stride, stride, size, size, 0, LAYOUT], peer)


def _matrices(dtype: str) -> Iterator[Case]:
    output = [typed(dtype, scale=0.37)]
    for rows, depth, units in ((1, 1024, 1000), (4, 512, 512), (128, 256, 256), (2000, 32, 2)):
        for is_constant in (True, False):
            weights = replace(fixed(dtype, units, depth), is_constant=is_constant)
            tensors = _layer(given(dtype, rows, depth), weights, units)
            detail = f"{rows} rows" + ("" if is_constant else ", weights given")
            peer = Peer("FULLY_CONNECTED", tensors, ("FullyConnected", {}))
            yield Case(peer.name, detail, [*tensors, 0], peer, output)
    if dtype == "uint8":
        return
    for detail, (left, right, transposes) in _MATRIX_PRODUCTS.items():
        tensors = [given(dtype, *left), given(dtype, *right, zero=0)]
        peer = Peer("BATCH_MATMUL", tensors, ("BatchMatMul", {"adjY": transposes}))
        yield Case(peer.name, detail, [*tensors, False, transposes], peer, output)
    tensors = [given(dtype, 1, 128, 256), fixed(dtype, 1, 256, 256)]
    peer = Peer("BATCH_MATMUL", tensors, ("BatchMatMul", {}))
    yield Case(peer.name, "constant weights", [*tensors, False, False], peer, output)


def _recurrent(dtype: str) -> Iterator[Case]:
    units, zero, any_type = 128, real(dtype, 0.0), typed(dtype)
    step, sequence = given(dtype, 1, units), given(dtype, 20, 1, units)
    matrix, bias, state = fixed(dtype, units, units), fixed(dtype, units), given(dtype, 1, units)
    output, outputs = [step.type], [sequence.type]
    tanh = {"fusedActivationFunction": _TANH}

    cell = [matrix, matrix, bias, state]
    peer = Peer("RNN", [step, *cell], ("RNN", tanh), output, [4])
    yield Case("RNN", "one step", [step, *cell, _TANH], peer, [any_type] * 2)
    options = ("SequenceRNN", {**tanh, "timeMajor": True})
    peer = Peer("UNIDIRECTIONAL_SEQUENCE_RNN", [sequence, *cell], options, outputs, [4])
    yield Case(peer.name, "20 steps", [sequence, *cell, _TANH, 1], peer)
    inputs: list[Any] = [sequence, *cell, *cell, None, None, None]
    options = ("BidirectionalSequenceRNN", options[1])
    peer = Peer("BIDIRECTIONAL_SEQUENCE_RNN", inputs, options, outputs * 2, [4, 8])
    yield Case(peer.name, "20 steps", [*inputs, _TANH, True, False], peer, [any_type] * 2)

    inputs = [step, matrix, fixed(dtype, units, 16), bias, given(dtype, 1, 16 * units)]
    options = ("SVDF", {"rank": 1, "fusedActivationFunction": _RELU})
    peer = Peer("SVDF", inputs, options, output, [4])
    yield Case("SVDF", "one step", [*inputs, 1, _RELU], peer, [any_type] * 2)

    weights, rest = [*[matrix] * 8, *[None] * 3, *[bias] * 4, None, None], [_TANH, zero, zero]
    peer = Peer("LSTM", [step, *weights, state, state], ("LSTM", tanh), output, [18, 19])
    yield Case("LSTM", "one step", [*peer.inputs, *rest], peer, [any_type] * 4)
    options = ("UnidirectionalSequenceLSTM", {**tanh, "timeMajor": True})
    inputs = [sequence, *weights, state, state]
    peer = Peer("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, options, outputs, [18, 19])
    yield Case(peer.name, "20 steps", [*inputs, *rest, True, *[None] * 4], peer)
    inputs = [sequence, *weights, *weights, *[state] * 4, *[None] * 9]
    options = ("BidirectionalSequenceLSTM", options[1])
    peer = Peer("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, options, outputs * 2, range(35, 39))
    yield Case(
        peer.name, "20 steps", [*inputs, *rest, False, True, *[None] * 8], peer, [any_type] * 2
    )


def _quantized_lstm(dtype: str) -> Iterator[Case]:
    """The peer is a fully connected layer with as many weights, which is most of the work."""
    units = 128
    x = given(dtype, 1, units, scale=1 / 128, zero=0)
    cell = Data(TensorType.of("int16", (1, units), 2**-11))
    gates = _layer(given(dtype, 1, 2 * units), fixed(dtype, 4 * units, 2 * units), 4 * units)
    peer = Peer("FULLY_CONNECTED", gates, ("FullyConnected", {}), [typed(dtype, (1, 4 * units))])
    _, weights, bias = _layer(x, fixed(dtype, units, units), units)
    if dtype == "uint8":
        inputs = [x, *[weights] * 8, *[bias] * 4, cell, x]
        yield Case("QUANTIZED_16BIT_LSTM", "one step", inputs, peer, [cell.type, x.type])
        return
    no_vector, matrix = TensorType.of("int16", (), 1.0), symmetric(units, units)
    inputs = [x, *[matrix] * 8, *[no_vector] * 3, *[bias] * 4]
    inputs += [matrix.type, bias.type, x, cell, *[no_vector] * 4]
    inputs += [0.0, 0.0, *[2.0**-12] * 4, 0, 1 / 128]
    yield Case("QUANTIZED_LSTM", "one step", inputs, peer, [x.type, cell.type, x.type])


def cases(dtype: str) -> Iterator[Case]:
    """Yield the cases for one element type."""
    if dtype in REALS:
        for family in (_convolutions, _pools, _matrices):
            yield from family(dtype)
        yield from _recurrent(dtype) if dtype in FLOATS else _quantized_lstm(dtype)
