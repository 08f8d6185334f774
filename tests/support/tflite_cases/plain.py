"""One case of each operator that is close to one of NNAPI's operations."""

import numpy as np

from tests.support.tflite_cases.tensors import bytes_of, draw, floats, state, weights
from tests.support.tflite_file import Tensor, constant, sparse_rows


def lstm_cell():
    """For 3 inputs and 4 units, with peepholes and a projection to 2."""
    shapes = [(4, 3)] * 4 + [(4, 2)] * 4 + [(4,)] * 7 + [(2, 4), (2,)]
    return [weights(*each) for each in shapes]


X, IMAGE, FLAGS = floats(2, 3), floats(1, 4, 6, 4), Tensor((2, 3), "bool")
POSITIVE = floats(2, 3, limits=(0.1, 4))
WINDOW = {"padding": 0, "strideW": 2, "strideH": 1}
CELL = {"fusedActivationFunction": 4, "cellClip": 0.9, "projClip": 0.8}
POOLED, KEPT = floats(1, 4, 3, 4), ("Reducer", {"keepDims": True})
STEP = bytes_of(2, 4, scale=1 / 128, zero_point=128, dtype="uint8")
MEMORY = Tensor((2, 4), "int16", 2**-11)
UNARY = """
    ABS COS ELU EXP FLOOR HARD_SWISH LOG LOG_SOFTMAX LOGISTIC NEG RELU RELU6 RELU_N1_TO_1 RSQRT SIN
    SQRT TANH
"""

PLAIN = [
    *((name, [POSITIVE if name in ("LOG", "RSQRT", "SQRT") else X], [X]) for name in UNARY.split()),
    ("POW", [POSITIVE, floats(3)], [X]),
    *(
        (name, [X, floats(3)], [X])
        for name in ["MAXIMUM", "MINIMUM", "PRELU", "SQUARED_DIFFERENCE"]
    ),
    *(
        (name, [X, floats(3)], [X], (name.title(), {"fusedActivationFunction": 1}))
        for name in ("ADD", "SUB", "MUL", "DIV")
    ),
    *(
        (name, [X, floats(3)], [FLAGS])
        for name in ["EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"]
    ),
    *((name, [FLAGS, FLAGS], [FLAGS]) for name in ("LOGICAL_AND", "LOGICAL_OR")),
    *(
        (name, [X, constant([1])], [floats(2, 1)], KEPT)
        for name in ["MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD"]
    ),
    *(
        (
            f"{name}_POOL_2D",
            [IMAGE],
            [POOLED],
            ("Pool2D", WINDOW | {"filterWidth": 3, "filterHeight": 2}),
        )
        for name in ("AVERAGE", "MAX", "L2")
    ),
    *(
        (
            f"ARG_{name.upper()}",
            [X, constant([1])],
            [Tensor((2,), "int32")],
            (f"Arg{name}", {"outputType": 2}),
        )
        for name in ("Max", "Min")
    ),
    (
        "BATCH_MATMUL",
        [floats(2, 3, 4), floats(2, 5, 4)],
        [floats(2, 3, 5)],
        ("BatchMatMul", {"adjY": True}),
    ),
    (
        "BATCH_TO_SPACE_ND",
        [floats(4, 2, 3, 2), constant([2, 2]), constant([[0, 0], [0, 0]])],
        [floats(1, 4, 6, 2)],
    ),
    (
        "BATCH_TO_SPACE_ND",
        [floats(4, 2, 3, 2), constant([2, 2]), constant([[1, 0], [0, 2]])],
        [floats(1, 3, 4, 2)],
    ),
    (
        "BIDIRECTIONAL_SEQUENCE_LSTM",
        [floats(5, 2, 3), *lstm_cell(), *lstm_cell(), *[state(2, 2), state(2, 4)] * 2, *[None] * 9],
        [floats(5, 2, 2)] * 2,
        ("BidirectionalSequenceLSTM", CELL | {"timeMajor": True}),
    ),
    ("CAST", [X], [Tensor((2, 3), "int32")]),
    ("CONCATENATION", [X, X], [floats(2, 6)], ("Concatenation", {"axis": -1})),
    (
        "CONV_2D",
        [IMAGE, weights(4, 3, 2, 4), weights(4)],
        [POOLED],
        ("Conv2D", WINDOW | {"dilationHFactor": 2}),
    ),
    ("CONV_2D", [IMAGE, weights(4, 3, 2, 2), weights(4)], [POOLED], ("Conv2D", WINDOW)),
    ("ADD", [X, sparse_rows(np.float32([[0, 1, 2], [3, 0, 0]]))], [X], ("Add", {})),
    ("DEPTH_TO_SPACE", [IMAGE], [floats(1, 8, 12, 1)], ("DepthToSpace", {"blockSize": 2})),
    (
        "DEPTHWISE_CONV_2D",
        [IMAGE, weights(1, 3, 2, 8), weights(8)],
        [floats(1, 4, 3, 8)],
        ("DepthwiseConv2D", WINDOW | {"depthMultiplier": 2}),
    ),
    ("DEQUANTIZE", [bytes_of(2, 3)], [X]),
    ("EMBEDDING_LOOKUP", [constant([1, 0, 1]), X], [floats(3, 3)]),
    ("EXPAND_DIMS", [X, constant(1)], [floats(2, 1, 3)]),
    ("FILL", [constant([2, 3]), floats()], [X]),
    (
        "FULLY_CONNECTED",
        [floats(2, 5, 3), weights(4, 3), None],
        [floats(2, 5, 4)],
        ("FullyConnected", {"keepNumDims": True}),
    ),
    ("GATHER", [X, constant([[2, 0]])], [floats(2, 1, 2)], ("Gather", {"axis": 1})),
    (
        "HASHTABLE_LOOKUP",
        [constant([7, 3, 9]), constant([3, 9]), X],
        [floats(3, 3), Tensor((3,), "uint8")],
    ),
    ("L2_NORMALIZATION", [IMAGE], [IMAGE], ("L2Norm", {})),
    ("LEAKY_RELU", [X], [X], ("LeakyRelu", {"alpha": 0.3})),
    ("LEAKY_RELU", [bytes_of(8, 8)], [bytes_of(8, 8)], ("LeakyRelu", {"alpha": 0.3})),
    (
        "LOCAL_RESPONSE_NORMALIZATION",
        [IMAGE],
        [IMAGE],
        ("LocalResponseNormalization", {"radius": 1, "bias": 2, "alpha": 0.3, "beta": 0.6}),
    ),
    ("LOGICAL_NOT", [FLAGS], [FLAGS]),
    (
        "LSH_PROJECTION",
        [weights(3, 2), Tensor((4, 2), "int32"), weights(4)],
        [Tensor((3,), "int32")],
        ("LSHProjection", {"type": 1}),
    ),
    (
        "LSH_PROJECTION",
        [weights(3, 2), Tensor((4, 2), "int32")],
        [Tensor((6,), "int32")],
        ("LSHProjection", {"type": 2}),
    ),
    (
        "LSTM",
        [X, *lstm_cell(), state(2, 2), state(2, 4), *(weights(4) for _ in range(4))],
        [floats(2, 2)],
        ("LSTM", CELL),
    ),
    (
        "LSTM",
        [
            STEP,
            STEP,
            constant(draw.integers(0, 256, (16, 8)), "uint8", scale=2**-8, zero_point=128),
            constant(draw.integers(-9999, 9999, 16), scale=2**-15),
            MEMORY,
        ],
        [
            STEP,
            MEMORY,
            Tensor((2, 8), "uint8", 2**-7, 128, is_scratch=True),
            Tensor((2, 16), "int16", 2**-12, is_scratch=True),
        ],
        ("LSTM", {"fusedActivationFunction": 4, "kernelType": 1}),
    ),
    ("MIRROR_PAD", [X, constant([[1, 0], [0, 2]])], [floats(3, 5)], ("MirrorPad", {"mode": 1})),
    ("PACK", [X, X], [floats(2, 3, 2)], ("Pack", {"valuesCount": 2, "axis": -1})),
    ("PAD", [X, constant([[1, 0], [0, 2]])], [floats(3, 5)]),
    ("PADV2", [X, constant([[1, 0], [0, 2]]), constant([4], "float32")], [floats(3, 5)]),
    ("QUANTIZE", [X], [bytes_of(2, 3)]),
    ("REDUCE_ANY", [FLAGS, constant([0])], [Tensor((3,), "bool")], ("Reducer", {})),
    ("RESHAPE", [X, constant([3, -1])], [floats(3, 2)]),
    (
        "RESIZE_BILINEAR",
        [IMAGE, constant([7, 5])],
        [floats(1, 7, 5, 4)],
        ("ResizeBilinear", {"halfPixelCenters": True}),
    ),
    (
        "RESIZE_NEAREST_NEIGHBOR",
        [IMAGE, constant([7, 5])],
        [floats(1, 7, 5, 4)],
        ("ResizeNearestNeighbor", {"alignCorners": True}),
    ),
    ("REVERSE_V2", [X, constant([0, 1])], [X]),
    (
        "RNN",
        [X, weights(4, 3), weights(4, 4), weights(4), state(2, 4)],
        [floats(2, 4)],
        ("RNN", {"fusedActivationFunction": 1}),
    ),
    ("SELECT", [FLAGS, X, X], [X]),
    ("SLICE", [X, constant([1, 0]), constant([-1, 2])], [floats(1, 2)]),
    ("SOFTMAX", [X], [X], ("Softmax", {"beta": 0.5})),
    (
        "SPACE_TO_BATCH_ND",
        [IMAGE, constant([2, 2]), constant([[1, 1], [0, 0]])],
        [floats(4, 3, 3, 4)],
    ),
    ("SPACE_TO_DEPTH", [IMAGE], [floats(1, 2, 3, 16)], ("SpaceToDepth", {"blockSize": 2})),
    ("SPLIT", [constant(-1), X], [floats(2, 1)] * 3, ("Split", {"numSplits": 3})),
    (
        "SPLIT_V",
        [X, constant([-1, 2]), constant(-1)],
        [floats(2, 1), floats(2, 2)],
        ("SplitV", {"numSplits": 2}),
    ),
    ("SQUARED_DIFFERENCE", [bytes_of(8, 8)] * 2, [bytes_of(8, 8, scale=0.05, zero_point=-128)]),
    ("SQUEEZE", [floats(2, 1, 3)], [X], ("Squeeze", {"squeezeDims": [1]})),
    (
        "STRIDED_SLICE",
        [X, constant([1, 2]), constant([2, 0]), constant([1, -1])],
        [floats(3)],
        ("StridedSlice", {"endMask": 2, "shrinkAxisMask": 1}),
    ),
    # No shrunk axis has a range of one element here, which TFLite allows and NNAPI does not.
    (
        "STRIDED_SLICE",
        [IMAGE, constant([0, 1, -1, 2]), constant([1, 4, 0, 0]), constant([1, 1, 1, 1])],
        [floats(1)],
        ("StridedSlice", {"beginMask": 8, "endMask": 8, "shrinkAxisMask": 14}),
    ),
    (
        "SVDF",
        [X, weights(4, 3), weights(4, 5), weights(2), state(2, 20)],
        [floats(2, 2)],
        ("SVDF", {"rank": 2}),
    ),
    ("SPACE_TO_BATCH_ND", [floats(1, 5, 3), constant([2]), constant([[1, 2]])], [floats(2, 4, 3)]),
    ("BATCH_TO_SPACE_ND", [floats(2, 4, 3), constant([2]), constant([[1, 2]])], [floats(1, 5, 3)]),
    ("BATCH_TO_SPACE_ND", [floats(4, 4, 3), constant([2]), constant([[0, 0]])], [floats(2, 8, 3)]),
    ("TILE", [X, constant([2, 3])], [floats(4, 9)]),
    ("TOPK_V2", [X, constant(2)], [floats(2, 2), Tensor((2, 2), "int32")]),
    ("TRANSPOSE", [IMAGE, constant([0, 3, 1, 2])], [floats(1, 4, 4, 6)]),
    (
        "TRANSPOSE_CONV",
        [constant([1, 4, 12, 2]), weights(2, 3, 3, 4), IMAGE, weights(2)],
        [floats(1, 4, 12, 2)],
        ("TransposeConv", WINDOW),
    ),
    (
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        [floats(2, 5, 3), *lstm_cell(), state(2, 2), state(2, 4)],
        [floats(2, 5, 2)],
        ("UnidirectionalSequenceLSTM", CELL),
    ),
    (
        "UNIDIRECTIONAL_SEQUENCE_RNN",
        [floats(2, 5, 3), weights(4, 3), weights(4, 4), weights(4), state(2, 4)],
        [floats(2, 5, 4)],
        ("SequenceRNN", {"fusedActivationFunction": 4}),
    ),
    ("UNPACK", [X], [floats(2)] * 3, ("Unpack", {"num": 3, "axis": -1})),
]
