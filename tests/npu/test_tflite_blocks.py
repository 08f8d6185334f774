"""The blocks of today's models reach an NPU in one piece, and give LiteRT's answers there."""

import numpy as np
import pytest

import nnsl
from nnsl.core.library import own_library

pytest.importorskip("ai_edge_litert")

from tests.support.tflite_cases import noise, run_in_litert
from tests.support.tflite_cases.tensors import byte_weights, bytes_of, flags, floats, ints, weights
from tests.support.tflite_file import Subgraph, constant, file_of


def transformer_block(is_quantized):
    """Return layer norm, masked attention with two heads, and GELU, as PyTorch's converter does."""

    def real(*shape, scale=0.04, zero_point=0):
        return (
            bytes_of(*shape, scale=scale, zero_point=zero_point) if is_quantized else floats(*shape)
        )

    def number(value):
        stored = constant(np.sign(value), "int8", scale=abs(value))
        return stored if is_quantized else constant(value, "float32")

    def dense(x, units, scale=0.003):
        matrix = byte_weights(units, 8, scale=scale) if is_quantized else weights(units, 8)
        return add("FULLY_CONNECTED", x, matrix, None, options=("FullyConnected", {}))

    def add(name, *inputs, output=None, options=None):
        return graph.apply(name, inputs, output or real(), options)

    graph = Subgraph(real(6, 8, scale=0.02), flags(1, 6))
    last, kept = constant([-1]), ("Reducer", {"keepDims": True})
    mean, positive = add("MEAN", 0, last, options=kept), real(scale=0.05, zero_point=-128)
    variance = add(
        "MEAN",
        add("SQUARED_DIFFERENCE", 0, mean, output=positive),
        last,
        output=positive,
        options=kept,
    )
    gain = add(
        "RSQRT",
        add("ADD", variance, number(0.1), output=positive, options=("Add", {})),
        output=real(scale=0.01),
    )
    normal = add("MUL", add("SUB", 0, mean, options=("Sub", {})), gain, options=("Mul", {}))
    fused = add("RESHAPE", dense(normal, 24), constant([1, 6, 3, 2, 4]))
    fused = add("TRANSPOSE", fused, constant([2, 0, 3, 1, 4]))
    query, key, value = graph.add("UNPACK", [fused], [real()] * 3, ("Unpack", {"num": 3}))
    scores = add("BATCH_MATMUL", query, key, options=("BatchMatMul", {"adjY": True}))
    scores = add(
        "SELECT_V2", 1, scores, constant(-128, "int8", scale=0.04) if is_quantized else number(-1e4)
    )
    shares = add(
        "SOFTMAX",
        scores,
        output=real(scale=2**-8, zero_point=-128),
        options=("Softmax", {"beta": 0.5}),
    )
    mixed = add(
        "TRANSPOSE",
        add("BATCH_MATMUL", shares, value, options=("BatchMatMul", {})),
        constant([0, 2, 1, 3]),
    )
    return graph.returning(add("GELU", dense(mixed, 8, scale=0.01), options=("Gelu", {})))


def detection_head():
    """Return YOLOv5's decoding of boxes, which has a rank of 5 and reads its grid's size."""
    graph, small = Subgraph(bytes_of(1, 4, 4, 18)), {"scale": 2**-8, "zero_point": -128}
    grid = graph.apply(
        "SLICE",
        [
            graph.apply("SHAPE", [0], ints(), ("Shape", {"outType": 2})),
            constant([0]),
            constant([3]),
        ],
        ints(),
    )
    shape = graph.apply("CONCATENATION", [grid, constant([3, 6])], ints(), ("Concatenation", {}))
    cells = graph.apply(
        "TRANSPOSE",
        [graph.apply("RESHAPE", [0, shape], bytes_of()), constant([0, 3, 1, 2, 4])],
        bytes_of(),
    )
    cells = graph.apply("LOGISTIC", [cells], bytes_of(**small))
    sizes, rest = graph.add(
        "SPLIT_V",
        [cells, constant([2, 4]), constant(4)],
        [bytes_of(**small)] * 2,
        ("SplitV", {"numSplits": 2}),
    )
    anchors = byte_weights(1, 3, 1, 1, 2, scale=2**-7)
    sizes = graph.apply("MUL", [sizes, anchors], bytes_of(**small), ("Mul", {}))
    boxes = graph.apply(
        "CONCATENATION", [sizes, rest], bytes_of(**small), ("Concatenation", {"axis": -1})
    )
    return graph.returning(graph.apply("RESHAPE", [boxes, constant([1, -1, 6])], bytes_of(**small)))


@pytest.mark.parametrize(
    ("graph", "relaxed", "tolerance"),
    [
        (transformer_block(False), True, 0.1),
        (transformer_block(True), False, 3),
        (detection_head(), False, 2),
    ],
    ids=["transformer", "8-bit transformer", "YOLO head"],
)
def test_a_block_stays_on_one_device(device, tmp_path, graph, relaxed, tolerance):
    (path := tmp_path / "block.tflite").write_bytes(file_of(graph))
    model = nnsl.load_tflite(path, relaxed=relaxed)
    assert not any(own_library().refusals(model, device))
    if device == "vsi-device-0":
        return  # Its simulator takes seconds to compile each of these.
    inputs = [noise(np.random.default_rng(0), graph.tensors[each]) for each in graph.inputs]
    ((expected,),) = run_in_litert(path.read_bytes(), [inputs])
    assert expected.std() > 3 * tolerance
    np.testing.assert_allclose(
        model.compile(device)(*inputs)[0].astype(float), expected, atol=tolerance
    )
