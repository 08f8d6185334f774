"""The cases of the operations that move elements, and of the two resizes."""

from collections.abc import Iterator

import numpy as np

from benchmarks.operations.case import (
    FLOATS,
    LAYOUT,
    REALS,
    Case,
    Data,
    Peer,
    given,
    real,
    typed,
)
from nnsl import OperandType, TensorType

_SCALAR, _RESCALED = TensorType(OperandType.INT32), typed("uint8", scale=0.0537)
_TRANSPOSES = {
    "to NCHW": ((1, 56, 56, 48), (0, 3, 1, 2)),
    "to NHWC": ((1, 48, 56, 56), (0, 2, 3, 1)),
    "3 channels to NCHW": ((1, 224, 224, 3), (0, 3, 1, 2)),
    "3 channels to NHWC": ((1, 3, 224, 224), (0, 2, 3, 1)),
    "attention heads": ((1, 196, 8, 64), (0, 2, 1, 3)),
    "odd matrices": ((12, 197, 49), (0, 2, 1)),
    "a narrow matrix": ((21000, 6), (1, 0)),
    "all axes reversed": ((12, 20, 24, 18), (3, 2, 1, 0)),
}
# The beginning, the end and the step along each axis.
_SLICES = {
    "half the channels": ((1, 56, 56, 64), (0, 0, 0, 32), (1, 56, 56, 64), (1, 1, 1, 1)),
    "a crop": ((1, 64, 64, 32), (0, 4, 4, 0), (1, 60, 60, 32), (1, 1, 1, 1)),
    "2 of 85 columns": ((1, 6300, 85), (0, 0, 2), (1, 6300, 4), (1, 1, 1)),
    "every other pixel": ((1, 320, 320, 3), (0, 1, 1, 0), (1, 320, 320, 3), (1, 2, 2, 1)),
    "every other element": ((400, 512), (0, 1), (400, 512), (1, 2)),
}
_PADDINGS = {
    "around an image": ((1, 56, 56, 32), [[0, 0], [1, 1], [1, 1], [0, 0]]),
    "around 3 channels": ((1, 224, 224, 3), [[0, 0], [3, 3], [3, 3], [0, 0]]),
    "of channels": ((1, 64, 64, 24), [[0, 0], [0, 0], [0, 0], [0, 8]]),
}
_RESIZES = {
    "doubled": ((1, 28, 28, 64), 56),
    "3 channels enlarged": ((1, 128, 128, 3), 224),
    "21 channels enlarged": ((1, 17, 17, 21), 129),
    "1 channel enlarged": ((1, 64, 64, 1), 256),
    "shrunk": ((1, 96, 96, 16), 65),
}


def _rearrangements(dtype: str) -> Iterator[Case]:
    for detail, (shape, order) in _TRANSPOSES.items():
        inputs = [given(dtype, *shape), order]
        yield Case("TRANSPOSE", detail, inputs, Peer("TRANSPOSE", inputs))
    x = given(dtype, 1, 28, 28, 116)
    pairs = Peer(
        "TRANSPOSE", [given(dtype, 784, 2, 58), (0, 2, 1)], None, [typed(dtype, (784, 58, 2))]
    )
    yield Case("CHANNEL_SHUFFLE", "2 groups", [x, 2, 3], pairs)
    for axis in (2, 3):
        inputs = [x, [axis]]
        yield Case("REVERSE", f"axis {axis}", inputs, Peer("REVERSE_V2", inputs))
    for detail, shape, counts in (
        ("rows", (1, 1, 256), (1, 400, 1)),
        ("elements", (1, 56, 56, 1), (1, 1, 1, 32)),
    ):
        inputs = [given(dtype, *shape), counts]
        yield Case("TILE", detail, inputs, Peer("TILE", inputs))
    flat = Peer("RESHAPE", [x, [784, 116]], None, [typed(dtype, (784, 116))])
    yield Case("RESHAPE", "an image", [x, [784, 116]], flat)
    yield Case("SQUEEZE", "an image", [x, [0]], flat)
    yield Case("EXPAND_DIMS", "an image", [x, 0], flat)
    yield Case("RANK", "an image", [x], Peer("RANK", [x]), [_SCALAR])


def _slices_and_pads(dtype: str) -> Iterator[Case]:
    for detail, (shape, begin, end, steps) in _SLICES.items():
        x = given(dtype, *shape)
        peer = Peer("STRIDED_SLICE", [x, begin, end, steps], ("StridedSlice", {}))
        yield Case("STRIDED_SLICE", detail, [*peer.inputs, 0, 0, 0], peer)
        if max(steps) == 1:
            inputs = [x, begin, np.subtract(end, begin).tolist()]
            yield Case("SLICE", detail, inputs, Peer("SLICE", inputs))
    for detail, (shape, margins) in _PADDINGS.items():
        inputs = [given(dtype, *shape), margins]
        yield Case("PAD", detail, inputs, Peer("PAD", inputs))
        value = real(dtype, 1.0) if dtype in FLOATS else 1
        yield Case("PAD_V2", detail, [*inputs, value], Peer("PAD", inputs))
        mirror = Peer("MIRROR_PAD", inputs, ("MirrorPad", {}))
        yield Case("MIRROR_PAD", detail, [*inputs, 0], mirror)


def _joins(dtype: str) -> Iterator[Case]:
    for detail, shape, axis in (
        ("channels", (1, 56, 56, 16), 3),
        ("single channels", (1, 160, 160, 1), 3),
        ("rows", (1, 400, 84), 1),
    ):
        parts = [given(dtype, *shape)] * 3
        peer = Peer("CONCATENATION", parts, ("Concatenation", {"axis": axis}))
        yield Case("CONCATENATION", detail, [*parts, axis], peer)
        if dtype == "uint8":
            yield Case("CONCATENATION", f"{detail}, rescaled", [*parts, axis], peer, [_RESCALED])
        whole = given(dtype, *shape[:axis], shape[axis] * 3, *shape[axis + 1 :])
        peer = Peer("SPLIT", [axis, whole], ("Split", {"numSplits": 3}))
        yield Case("SPLIT", detail, [whole, axis, 3], peer, [typed(dtype)] * 3)
    for axis in (0, 2):
        parts = [given(dtype, 200, 256)] * 2
        peer = Peer("PACK", parts, ("Pack", {"valuesCount": 2, "axis": axis}))
        yield Case("PACK", f"axis {axis}", [axis, *parts], peer)


def _lookups(dtype: str) -> Iterator[Case]:
    def indexes(count: int, extent: int) -> Data:
        return Data(typed("int32", (count,)), low=0, high=extent - 1)

    table, words = Data(typed(dtype, (4000, 256)), is_constant=True), indexes(256, 4000)
    rows = Peer("GATHER", [table, words], ("Gather", {}))
    yield Case("GATHER", "rows", [table, 0, words], rows)
    yield Case("EMBEDDING_LOOKUP", "rows", [words, table], rows, [typed(dtype)])
    x, columns = given(dtype, 400, 256), indexes(128, 256)
    peer = Peer("GATHER", [x, columns], ("Gather", {"axis": 1}))
    yield Case("GATHER", "elements", [x, 1, columns], peer)
    if dtype in ("float32", "uint8"):
        inputs = [words, np.arange(4000, dtype=np.int32), table]
        outputs = [typed(dtype), typed("uint8", (), 1, -128)]
        yield Case("HASHTABLE_LOOKUP", "rows", inputs, Peer("HASHTABLE_LOOKUP", inputs), outputs)


def _images(dtype: str) -> Iterator[Case]:
    for channels, side in ((3, 192), (32, 56)):
        detail, half = f"{channels} channels", side // 2
        space = given(dtype, 1, side, side, channels)
        deep, batches = (
            given(dtype, 1, half, half, 4 * channels),
            given(dtype, 4, half, half, channels),
        )
        for name, x in (("SPACE_TO_DEPTH", space), ("DEPTH_TO_SPACE", deep)):
            peer = Peer(name, [x], (name.title().replace("_", ""), {"blockSize": 2}))
            yield Case(name, detail, [x, 2, LAYOUT], peer)
        peer = Peer("SPACE_TO_BATCH_ND", [space, [2, 2], [[2, 2], [2, 2]]])
        yield Case(peer.name, detail, [*peer.inputs, LAYOUT], peer)
        peer = Peer("BATCH_TO_SPACE_ND", [batches, [2, 2], [[0, 0], [0, 0]]])
        yield Case(peer.name, detail, [batches, [2, 2], LAYOUT], peer)
    for detail, (shape, side) in _RESIZES.items():
        x = given(dtype, *shape)
        for name in ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"):
            options = (name.title().replace("_", ""), {"halfPixelCenters": True})
            peer = Peer(name, [x, [side, side]], options)
            yield Case(name, detail, [x, side, side, LAYOUT, False, True], peer)


def cases(dtype: str) -> Iterator[Case]:
    """Yield the cases for one element type."""
    if dtype in REALS:
        for family in (_rearrangements, _slices_and_pads, _joins, _lookups, _images):
            yield from family(dtype)
    if dtype in (*FLOATS, "int32"):
        shape, value = (1, 56, 56, 32), Data(TensorType(OperandType[dtype.upper()]))
        yield Case("FILL", "an image", [shape, value], Peer("FILL", [shape, value]), [typed(dtype)])
