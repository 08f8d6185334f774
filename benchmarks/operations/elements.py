"""The cases of the operations that compute each element by itself."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.operations.case import (
    BYTES,
    FLOATS,
    REALS,
    Case,
    Composed,
    Data,
    Peer,
    given,
    real,
    typed,
)

_IMAGE = (1, 56, 56, 32)
_BROADCASTS = {
    "same shapes": (_IMAGE, _IMAGE),
    "by a scalar": (_IMAGE, (1,)),
    "by channel": (_IMAGE, (32,)),
    "by 3 channels": ((1, 192, 192, 3), (3,)),
    "by row": ((1, 384, 256), (1, 384, 1)),
    "by pixel": (_IMAGE, (1, 56, 56, 1)),
    "outer": ((1, 320, 1), (1, 1, 320)),
}
_NUMBERS = (*REALS, "int32")
_BINARY = {
    "ADD": _NUMBERS,
    "SUB": _NUMBERS,
    "MUL": _NUMBERS,
    "DIV": (*FLOATS, "int32"),
    "MAXIMUM": _NUMBERS,
    "MINIMUM": _NUMBERS,
    "POW": FLOATS,
    "PRELU": REALS,
    "LOGICAL_AND": ("bool",),
    "LOGICAL_OR": ("bool",),
}
_COMPARISONS = ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
_UNARY = {
    **dict.fromkeys(("RELU", "RELU1", "RELU6", "LOGISTIC", "TANH", "HARD_SWISH", "RSQRT"), REALS),
    **dict.fromkeys(("EXP", "LOG", "SQRT", "SIN", "FLOOR", "ELU"), FLOATS),
    **dict.fromkeys(("ABS", "NEG"), (*FLOATS, "int32")),
    "LOGICAL_NOT": ("bool",),
}
_CASTS = (*FLOATS, "int32", "uint8")


def _binary(dtype: str) -> Iterator[Case]:
    names = [name for name, types in _BINARY.items() if dtype in types]
    for name in (*names, *_COMPARISONS[: 2 if dtype == "bool" else None]):
        has_activation = name in ("ADD", "SUB", "MUL", "DIV")
        # The operations share their broadcasting, so only a few are timed in every form.
        count = None if name in ("ADD", "MUL", "PRELU", "MAXIMUM", "GREATER") else 2
        for detail, (left, right) in list(_BROADCASTS.items())[:count]:
            if (name, detail) == ("PRELU", "outer"):
                continue  # TFLite broadcasts only the slopes
            first = given(dtype, *left, low=0.1 if name == "POW" else -4)
            second = given(dtype, *right, scale=0.0173, zero=-9, low=1 if name == "DIV" else -4)
            output = typed("bool" if name in _COMPARISONS else dtype, scale=0.0537)
            if name in ("MAXIMUM", "MINIMUM"):
                second, output = given(dtype, *right), typed(dtype)
            if name == "PRELU":
                second = replace(second, is_constant=True)
            inputs = [first, second]
            peer = Peer(name, inputs, (name.title(), {}) if has_activation else None)
            yield Case(name, detail, [*inputs, 0] if has_activation else inputs, peer, [output])
    if dtype in FLOATS:
        inputs_of_square = [given(dtype, *_IMAGE), np.array([2], dtype)]
        yield Case("POW", "squares", inputs_of_square, Peer("POW", inputs_of_square))
    if dtype in _NUMBERS:
        inputs = [given("bool", *_IMAGE), given(dtype, *_IMAGE), given(dtype, *_IMAGE)]
        yield Case("SELECT", "same shapes", inputs, Peer("SELECT", inputs), [typed(dtype)])


def _unary(dtype: str) -> Iterator[Case]:
    outputs = {
        "LOGISTIC": typed(dtype, (), 1 / 256, -128),
        "TANH": typed(dtype, (), 1 / 128, 0),
    }
    for name in (name for name, types in _UNARY.items() if dtype in types):
        x = given(dtype, *_IMAGE, low=0.01 if name in ("LOG", "SQRT", "RSQRT") else -4)
        yield Case(
            name,
            "an image",
            [x, real(dtype, 1.0)] if name == "ELU" else [x],
            Peer("RELU_N1_TO_1" if name == "RELU1" else name, [x]),
            [outputs.get(name, typed(dtype, scale=0.0213))],
        )


def _conversions(dtype: str) -> Iterator[Case]:
    x = given(dtype, *_IMAGE)
    for target in _CASTS if dtype in _CASTS else ():
        if target != dtype:
            inputs = [Data(x.type, low=0, high=200)]
            yield Case("CAST", f"to {target}", inputs, Peer("CAST", inputs), [typed(target)])
    for target in BYTES if dtype in FLOATS else ():
        yield Case("QUANTIZE", f"to {target}", [x], Peer("QUANTIZE", [x]), [typed(target)])
    if dtype in BYTES:
        yield Case("DEQUANTIZE", "to float32", [x], Peer("DEQUANTIZE", [x]), [typed("float32")])


def _chains(dtype: str) -> Iterator[Case]:
    x, means = given(dtype, 1, 196, 512), given(dtype, 1, 196, 1)
    for detail, peer in (
        ("exact", Peer("GELU", [x], ("Gelu", {}))),
        ("by tanh", Peer("GELU", [x], ("Gelu", {"approximate": True}))),
        ("a slope of 0.1", Peer("LEAKY_RELU", [x], ("LeakyRelu", {"alpha": 0.1}))),
        ("by row", Peer("SQUARED_DIFFERENCE", [x, means])),
    ):
        yield Composed(peer.name, detail, peer.inputs, peer, [x.type])


def cases(dtype: str) -> Iterator[Case]:
    """Yield the cases for one element type."""
    yield from _binary(dtype)
    yield from _unary(dtype)
    yield from _conversions(dtype)
    if dtype in ("float32", "int8"):
        yield from _chains(dtype)
