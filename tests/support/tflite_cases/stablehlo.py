"""Cases of StableHLO's operators, and of the others for which LiteRT has no kernel."""

import math

import numpy as np

from tests.support.tflite_cases.tensors import flags, floats, ints
from tests.support.tflite_file import Subgraph, constant

X, POSITIVE, FLAGS = floats(3, 4), floats(3, 4, limits=(0.1, 3)), flags(3, 4)
START = ints(limits=(-1, 5))


def _body(name):
    body = Subgraph(floats(), floats())
    return [body.returning(body.apply(name, body.inputs, floats()))]


def _doubling():
    body = Subgraph(X)
    return [body.returning(body.apply("ADD", [0, 0], X, ("Add", {})))]


WITH_KERNELS = [
    *((f"STABLEHLO_{name}", [X, X], [X]) for name in ("ADD", "MULTIPLY", "MAXIMUM", "MINIMUM")),
    ("STABLEHLO_AND", [FLAGS, FLAGS], [FLAGS]),
    (
        "STABLEHLO_PAD",
        [X, floats()],
        [X],
        (
            "StablehloPad",
            {"edgePaddingLow": [1, -1], "edgePaddingHigh": [-2, 2], "interiorPadding": [2, 0]},
        ),
    ),
    (
        "STABLEHLO_GATHER",
        [floats(3, 4, 2), ints(5, 2, 1, limits=(-1, 6))],
        [floats(3, 5, 2, 2)],
        (
            "StablehloGather",
            {
                "offsetDims": [0, 3],
                "collapsedSliceDims": [1],
                "startIndexMap": [1],
                "indexVectorDim": 2,
                "sliceSizes": [3, 1, 2],
            },
        ),
    ),
    *(
        (
            "STABLEHLO_REDUCE_WINDOW",
            [floats(5, 7), constant(start, "float32")],
            [X],
            (
                "StablehloReduceWindow",
                {
                    "windowDimensions": [2, 3],
                    "windowStrides": [1, 2],
                    "baseDilations": [2, 1],
                    "windowDilations": [1, 2],
                    "padding": [1, 0, 1, 1],
                    "bodySubgraphIndex": 1,
                },
            ),
            (),
            _body(name),
        )
        for name, start in (("STABLEHLO_ADD", 0.5), ("STABLEHLO_MAXIMUM", -np.inf))
    ),
    (
        "STABLEHLO_COMPOSITE",
        [X],
        [X],
        (
            "StableHLOComposite",
            {
                "name": "odml.twice",
                "compositeAttributes": [0, 0, 1, 0, 0, 36, 1],
                "decompositionSubgraphIndex": 1,
            },
        ),
        (),
        _doubling(),
    ),
]


def _updated(x, update, row, column):
    result, row, column = x.copy(), np.clip(row, 0, 1), np.clip(column, 0, 1)
    result[row : row + 2, column : column + 3] = update
    return result


# Each starts with a function that computes its output.
WITHOUT_KERNELS = [
    *(
        (formula, f"STABLEHLO_{name}", [POSITIVE if name in ("LOG", "RSQRT") else X], [X])
        for name, formula in {
            "ABS": np.abs,
            "CBRT": np.cbrt,
            "COSINE": np.cos,
            "EXPONENTIAL": np.exp,
            "FLOOR": np.floor,
            "LOG": np.log,
            "LOGISTIC": lambda x: 1 / (1 + np.exp(-x)),
            "NEGATE": np.negative,
            "RSQRT": lambda x: x**-0.5,
            "TANH": np.tanh,
        }.items()
    ),
    (np.divide, "STABLEHLO_DIVIDE", [X, POSITIVE], [X]),
    (np.subtract, "STABLEHLO_SUBTRACT", [X, X], [X]),
    (np.power, "STABLEHLO_POWER", [POSITIVE, X], [X]),
    (np.fmod, "STABLEHLO_REMAINDER", [X, POSITIVE], [X]),
    (np.fmod, "STABLEHLO_REMAINDER", [ints(9), ints(9, limits=(-7, 0))], [ints()]),
    (np.logical_or, "STABLEHLO_OR", [FLAGS, FLAGS], [FLAGS]),
    (np.where, "STABLEHLO_SELECT", [FLAGS, X, X], [X]),
    (np.int32, "STABLEHLO_CONVERT", [X], [ints()]),
    (
        lambda x, high: np.clip(x, -1, high),
        "STABLEHLO_CLAMP",
        [constant(-1, "float32"), X, POSITIVE],
        [X],
    ),
    (
        np.less,
        "STABLEHLO_COMPARE",
        [X, X],
        [FLAGS],
        ("StablehloCompare", {"comparisonDirection": 5}),
    ),
    (lambda x: x.reshape(2, 6), "STABLEHLO_RESHAPE", [X], [floats(2, 6)]),
    (
        np.transpose,
        "STABLEHLO_TRANSPOSE",
        [X],
        [X],
        ("StablehloTranspose", {"permutation": [1, 0]}),
    ),
    (
        lambda *parts: np.hstack(parts),
        "STABLEHLO_CONCATENATE",
        [X, X],
        [X],
        ("StablehloConcatenate", {"dimension": 1}),
    ),
    (
        lambda x: np.stack([x.T] * 2, 1),
        "STABLEHLO_BROADCAST_IN_DIM",
        [X],
        [floats(4, 2, 3)],
        ("StablehloBroadcastInDim", {"broadcastDimensions": [2, 0]}),
    ),
    (
        lambda x: x[1:3, 0:3:2],
        "STABLEHLO_SLICE",
        [X],
        [X],
        ("StablehloSlice", {"startIndices": [1, 0], "limitIndices": [3, 3], "strides": [1, 2]}),
    ),
    (
        lambda x, row, _: x[np.clip(row, 0, 1) :][:2],
        "STABLEHLO_DYNAMIC_SLICE",
        [X, START, START],
        [X],
        ("StablehloDynamicSlice", {"sliceSizes": [2, 4]}),
    ),
    (_updated, "STABLEHLO_DYNAMIC_UPDATE_SLICE", [X, floats(2, 3), START, START], [X]),
    (
        lambda a, b: np.einsum("ibk,kjb->bij", a, b),
        "STABLEHLO_DOT_GENERAL",
        [floats(3, 2, 4), floats(4, 5, 2)],
        [floats(2, 3, 5)],
        (
            "StablehloDotGeneral",
            {
                "lhsBatchingDimensions": [1],
                "rhsBatchingDimensions": [2],
                "lhsContractingDimensions": [2],
                "rhsContractingDimensions": [0],
            },
        ),
    ),
    (
        lambda x, start: x.sum(1) + start,
        "STABLEHLO_REDUCE",
        [X, floats()],
        [X],
        ("StablehloReduce", {"dimensions": [1], "bodySubgraphIndex": 1}),
        (),
        _body("STABLEHLO_ADD"),
    ),
    (np.vectorize(math.erf), "FlexErf", [floats(99, limits=(-5, 5))], [X]),
]
