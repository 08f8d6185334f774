"""Cases of the element-wise operators and the reductions that are composed, in several types."""

import numpy as np

from tests.support.tflite_cases.tensors import bytes_of, flags, floats, ints, typed
from tests.support.tflite_file import Tensor, constant

X, WIDE, BYTES = floats(3, 5), floats(40, 8, limits=(-9, 9)), bytes_of(16, 16)
POSITIVE = bytes_of(8, 8, zero_point=-128, limits=(-120, 128))
DIVISORS = constant([7, -3, 2, -1, 5])
KEPT, DROPPED = ("Reducer", {"keepDims": True}), ("Reducer", {})


def _cast(source, target):
    limits = (0, 100) if source == "float32" and target == "uint8" else None
    limits = (-999, 999) if source.startswith("int") and source != "int8" else limits
    return "CAST", [Tensor((4, 9), source, limits=limits)], [Tensor((), target)]


_CAST_TYPES = ("float32", "int32", "int64", "bool", "uint8", "int8")

ARITHMETIC = [
    *((name, [WIDE], [WIDE]) for name in ("CEIL", "RELU_0_TO_1", "ROUND", "SIGN", "SQUARE")),
    *(
        ("GELU", [each], [each], ("Gelu", {"approximate": approximate}))
        for each in (WIDE, BYTES, floats(9, limits=(-1e4, 1e4)))
        for approximate in (False, True)
    ),
    *((name, [BYTES], [BYTES]) for name in ("ABS", "EXP", "ELU", "HARD_SWISH", "RELU_0_TO_1")),
    *((name, [POSITIVE], [BYTES]) for name in ("LOG", "RSQRT")),
    *((name, [ints(3, 5)], [ints()]) for name in ("ABS", "NEG", "SIGN")),
    *(
        (name, [each, divisor], [each])
        for name in ("FLOOR_DIV", "FLOOR_MOD")
        for each, divisor in ((ints(3, 5), DIVISORS), (X, floats(5, limits=(-1, -0.5))))
    ),
    ("ROUND", [floats(1, limits=(2.5, 2.5))], [X]),
    ("ROUND", [floats(1, limits=(-1.5, -1.5))], [X]),
    ("DIV", [ints(3, 5), DIVISORS], [ints()], ("Div", {})),
    (
        "DIV",
        [typed("uint8")(8), bytes_of(8, dtype="uint8", limits=(50, 256))],
        [typed("uint8")()],
        ("Div", {}),
    ),
    ("ADD", [ints(3, 5), DIVISORS], [ints()], ("Add", {"fusedActivationFunction": 3})),
    ("SUB", [ints(5, dtype="int64"), ints(dtype="int64")], [ints(dtype="int64")], ("Sub", {})),
    # NNAPI's MUL refuses an output scale below the product of the inputs'.
    ("MUL", [bytes_of(9, scale=0.5, limits=(0, 7))] * 2, [bytes_of(scale=0.2)], ("Mul", {})),
    ("ADD", [floats(2, 3, 1, 2, 3), floats(3, 4, 2, 1)], [X], ("Add", {})),
    ("MUL", [floats(2, 1, 2, 1, 2, 1), floats(1, 3, 1, 3, 1, 3)], [X], ("Mul", {})),
    ("TANH", [floats(2, 3, 1, 2, 3)], [X]),
    ("POW", [ints(7, limits=(-9, 9)), constant(5)], [ints()]),
    ("ADD_N", [X] * 3, [X]),
    ("ADD_N", [ints(4)] * 3, [ints()]),
    ("ATAN2", [WIDE, WIDE], [X]),
    ("RIGHT_SHIFT", [ints(40, limits=None), ints(40, limits=(0, 32))], [ints()]),
    ("BITCAST", [Tensor((9,), "int8")], [Tensor((), "uint8")]),
    ("BUCKETIZE", [X], [ints()], ("Bucketize", {"boundaries": [-1, 0, 0.5]})),
    ("FAKE_QUANT", [X], [X], ("FakeQuant", {"min": -0.7, "max": 1.3, "numBits": 8})),
    ("QUANTIZE", [BYTES], [bytes_of(dtype="uint8", scale=0.03, zero_point=100)]),
    ("DEQUANTIZE", [Tensor((7,), "float16")], [X]),
    *(
        _cast(source, target)
        for source in _CAST_TYPES
        for target in _CAST_TYPES
        if source != target
    ),
    ("CAST", [BYTES], [X]),
    *(
        ("SELECT_V2", [flags(2, 1, 5), make(3, 1), make(5)], [make()])
        for make in map(typed, ("float32", "int8", "int32", "bool"))
    ),
    ("SELECT_V2", [flags(3, 1), constant(-np.inf, "float32"), X], [X]),
    ("SELECT_V2", [flags(2, 1, 3, 1, 2), floats(2, 2, 3, 2, 2), floats()], [X]),
    ("SELECT", [flags(3), X, X], [X]),
    *(
        (name, [ints(3, 5, 2, limits=(-4, 5)), constant([0, -2])], [ints()], DROPPED)
        for name in ("SUM", "MEAN", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    ),
    *(
        (name, [floats(2, 3, 2, 3, 2), constant(axes)], [X], keeps)
        for name, axes, keeps in (("SUM", [0, 2, 4], KEPT), ("MEAN", [1, 2], DROPPED))
    ),
    ("SUM", [bytes_of(6, 4), constant([1])], [bytes_of(scale=0.05)], KEPT),
    ("MEAN", [bytes_of(2, 6, 4), constant([-1])], [bytes_of(scale=0.01)], KEPT),
    ("SUM", [X, constant([0, 1])], [X], DROPPED),
    ("SUM", [X, ints(1, limits=(1, 2))], [floats(3)], DROPPED),
    ("REDUCE_ALL", [flags(8, 2), constant([1])], [flags()], DROPPED),
    (
        "ARG_MAX",
        [floats(2, 3, 4, 2, 2), constant(2)],
        [ints(dtype="int64")],
        ("ArgMax", {"outputType": 4}),
    ),
    ("ARG_MAX", [flags(4, 3), constant(1)], [ints()], ("ArgMax", {"outputType": 2})),
    # Many elements are equal here, and their order is TFLite's.
    ("TOPK_V2", [bytes_of(3, 9, limits=(0, 3)), constant(4)], [BYTES, ints()]),
    *(
        ("CUMSUM", [each, constant(1)], [each], ("Cumsum", {"exclusive": a, "reverse": b}))
        for each in (floats(2, 7, 3), ints(2, 5))
        for a, b in ((False, False), (True, False), (True, True))
    ),
    ("SOFTMAX", [floats(2, 2, 2, 3, 4)], [X], ("Softmax", {"beta": 1})),
    ("SOFTMAX", [BYTES], [bytes_of(scale=2**-8, zero_point=-128)], ("Softmax", {"beta": 1})),
    ("LOG_SOFTMAX", [BYTES], [bytes_of(scale=1 / 16, zero_point=127)]),
]
