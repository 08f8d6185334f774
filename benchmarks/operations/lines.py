"""The cases of the operations that reduce, search or normalize along axes."""

from collections.abc import Iterator

from benchmarks.operations.case import FLOATS, LAYOUT, REALS, Case, Peer, given, real, typed

_AXES = {
    "over pixels": ((1, 28, 28, 128), [1, 2]),
    "over pixels of 3 channels": ((1, 192, 192, 3), [1, 2]),
    "over rows": ((1, 196, 512), [2]),
    "over short rows": ((1, 6400, 16), [2]),
    "over everything": ((1, 56, 56, 32), [0, 1, 2, 3]),
    "over separate axes": ((8, 32, 20, 20), [0, 2, 3]),
}
# Each reduction's name in TFLite, and its types.
_REDUCTIONS = {
    "MEAN": ("MEAN", REALS),
    "REDUCE_SUM": ("SUM", FLOATS),
    "REDUCE_PROD": ("REDUCE_PROD", FLOATS),
    "REDUCE_MAX": ("REDUCE_MAX", REALS),
    "REDUCE_MIN": ("REDUCE_MIN", REALS),
    "REDUCE_ANY": ("REDUCE_ANY", ("bool",)),
    "REDUCE_ALL": ("REDUCE_ALL", ("bool",)),
}
_ROWS = {
    "1,001 classes": (16, 1001),
    "attention rows": (4, 128, 196),
    "21 classes": (1, 65, 65, 21),
    "2 classes": (1, 144, 256, 2),
}


def _reductions(dtype: str) -> Iterator[Case]:
    for name, (peer_name, types) in _REDUCTIONS.items():
        for detail, (shape, axes) in _AXES.items() if dtype in types else ():
            inputs = [given(dtype, *shape), axes]
            peer = Peer(peer_name, inputs, ("Reducer", {"keepDims": True}))
            yield Case(name, detail, [*inputs, 1 if name == "MEAN" else True], peer)


def _searches(dtype: str) -> Iterator[Case]:
    indexes = typed("int32")
    lines = {detail: (shape, len(shape) - 1) for detail, shape in _ROWS.items()}
    for detail, (shape, axis) in {**lines, "a middle axis": ((1, 80, 1029), 1)}.items():
        x = given(dtype, *shape)
        for name, peer_name in (("ARGMAX", "ARG_MAX"), ("ARGMIN", "ARG_MIN")):
            options = (peer_name.title().replace("_", ""), {"outputType": 2})
            yield Case(name, detail, [x, axis], Peer(peer_name, [x, [axis]], options), [indexes])
    for shape, k in (((16, 1001), 5), ((1, 8400), 300), ((2000, 8), 2)):
        inputs = [given(dtype, *shape), k]
        detail = f"{k} of {shape[1]:,}"
        yield Case("TOPK_V2", detail, inputs, Peer("TOPK_V2", inputs), [typed(dtype), indexes])


def _normalizations(dtype: str) -> Iterator[Case]:
    shares, one = typed(dtype, (), 1 / 256, -128), real(dtype, 1.0)
    for detail, shape in _ROWS.items():
        x = given(dtype, *shape)
        softmax = Peer("SOFTMAX", [x], ("Softmax", {"beta": 1.0}))
        yield Case("SOFTMAX", detail, [x, one], softmax, [shares])
        peer = Peer("L2_NORMALIZATION", [x], ("L2Norm", {}))
        yield Case(peer.name, detail, [x], peer, [typed(dtype, (), 1 / 128, 0)])
        if dtype in FLOATS:
            yield Case("LOG_SOFTMAX", detail, [x, one, -1], Peer("LOG_SOFTMAX", [x]))
    # TFLite normalizes only along the last axis, so its operator gets the same lines in that form.
    rows = given(dtype, 1, 4116, 16)
    peer = Peer("SOFTMAX", [rows], softmax.options, [shares.reshaped(rows.type.shape)])
    yield Case("SOFTMAX", "a middle axis", [given(dtype, 1, 16, 4116), one, 1], peer, [shares])
    if dtype not in FLOATS:
        return
    x = given(dtype, 1, 28, 28, 96)
    for beta in (0.75, 0.6):
        fields = {"radius": 2, "bias": 1.0, "alpha": 1e-4, "beta": beta}
        peer = Peer("LOCAL_RESPONSE_NORMALIZATION", [x], ("LocalResponseNormalization", fields))
        parameters = [2, one, real(dtype, 1e-4), real(dtype, beta)]
        yield Case(peer.name, f"beta {beta}", [x, *parameters], peer)
    # TFLite's converter builds this operation from two means and some arithmetic.
    means = given(dtype, 1, 1, 1, 96)
    mean = Peer("MEAN", [x, [1, 2]], ("Reducer", {"keepDims": True}), [means.type])
    others = [mean, mean, Peer("SQUARED_DIFFERENCE", [x, means], None, [x.type])]
    others.append(Peer("MUL", [x, means], ("Mul", {}), [x.type]))
    inputs, last = [x, one, one, real(dtype, 1e-3), LAYOUT], Peer("ADD", [x, means], ("Add", {}))
    yield Case("INSTANCE_NORMALIZATION", "an image", inputs, last, more_peers=others)


def cases(dtype: str) -> Iterator[Case]:
    """Yield the cases for one element type."""
    yield from _reductions(dtype)
    if dtype in (*REALS, "int32"):
        yield from _searches(dtype)
    if dtype in REALS:
        yield from _normalizations(dtype)
