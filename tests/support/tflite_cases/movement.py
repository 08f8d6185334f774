"""Cases of the operators that move elements, in each type and also at a rank above 4."""

from tests.support.tflite_cases.tensors import byte_weights, flags, floats, ints, typed
from tests.support.tflite_file import Tensor, constant

X, INTS = floats(3, 5), ints()


def _slice(tensor, begin, end, strides, **masks):
    bounds = [
        each if isinstance(each, Tensor) else constant(each) for each in (begin, end, strides)
    ]
    return "STRIDED_SLICE", [tensor, *bounds], [tensor], ("StridedSlice", masks)


def _in_any_type(make):
    small, big, out = make(3, 4), make(2, 3, 2, 4, 3), [make()]
    return [
        ("RESHAPE", [big, constant([6, -1, 1, 2, 3, 1])], out),
        ("RESHAPE", [small, constant([2, 6])], out),
        ("TRANSPOSE", [small, constant([1, 0])], out),
        ("TRANSPOSE", [big, constant([4, 2, 0, 3, 1])], out),
        ("TRANSPOSE", [big, constant([0, 3, 4, 1, 2])], out),
        ("CONCATENATION", [small, make(3, 1), make(3, 2)], out, ("Concatenation", {"axis": 1})),
        ("CONCATENATION", [big, big], out, ("Concatenation", {"axis": 3})),
        ("SLICE", [big, constant([1, 0, 0, 1, 0]), constant([1, 2, -1, 2, 3])], out),
        _slice(big, [0, 2, 0, -1, 0], [2, 0, 1, -9, 3], [1, -1, 1, -2, 2]),
        ("GATHER", [big, ints(2, 2, limits=(0, 4))], out, ("Gather", {"axis": 3})),
        ("GATHER_ND", [make(3, 4, 2), ints(2, 5, 2, limits=(0, 3))], out),
        ("BROADCAST_TO", [make(3, 1, 2), constant([2, 2, 3, 4, 2])], out),
        ("TILE", [small, constant([2, 1])], out),
        ("UNPACK", [small], out * 3, ("Unpack", {"num": 3})),
        ("REVERSE_V2", [small, constant([1])], out),
    ]


def _in_numbers(make):
    big, out = make(2, 3, 2, 4, 3), [make()]
    amounts = constant([[0, 1], [1, 0], [0, 0], [2, 1], [0, 1]])
    return [
        ("PAD", [big, amounts], out),
        ("PADV2", [make(3, 4), constant([[0, 1], [2, 0]]), make(1)], out),
        ("MIRROR_PAD", [big, amounts], out, ("MirrorPad", {"mode": 0})),
        ("PACK", [make(), make()], out, ("Pack", {"valuesCount": 2})),
        ("PACK", [make(2, 3, 1, 2)] * 2, out, ("Pack", {"valuesCount": 2, "axis": 2})),
        ("SPLIT", [constant(3), big], out * 2, ("Split", {"numSplits": 2})),
        ("DILATE", [make(3, 2), constant([2, 3]), make()], out),
        ("MATRIX_SET_DIAG", [make(2, 4, 3), make(2, 3)], out),
        ("MATRIX_SET_DIAG", [make(2, 4), make(2)], out),
        ("MATRIX_DIAG", [make(2, 3)], out),
        ("DYNAMIC_UPDATE_SLICE", [make(2, 6, 5), make(2, 3, 1), ints(3, limits=(-1, 7))], out),
        ("DYNAMIC_UPDATE_SLICE", [make(2, 6, 5), make(1, 3, 5), constant([1, 2, 0])], out),
        ("SLICE", [make(6, 5), ints(2, limits=(0, 3)), constant([3, 1])], out),
        (
            "GATHER",
            [make(2, 3, 4, 2), ints(2, 3, limits=(0, 4))],
            out,
            ("Gather", {"axis": 2, "batchDims": 1}),
        ),
    ]


def _scatters(make):
    rows, out = make(5, 2), [make()]
    return [
        ("SCATTER_ND", [ints(5, 2, limits=(0, 2)), rows, constant([2, 3, 2])], out),
        ("SCATTER_ND", [constant([[4], [0], [2], [6], [1]]), rows, constant([8, 2])], out),
        ("SEGMENT_SUM", [rows, constant([0, 0, 1, 2, 2])], out),
        *(
            (f"UNSORTED_SEGMENT_{name}", [rows, ints(5, limits=(-1, 3)), constant([4])], out)
            for name in ("SUM", "PROD", "MAX", "MIN")
        ),
        (
            "SPARSE_TO_DENSE",
            [constant([[0, 1], [2, 2]]), constant([3, 4]), make(2), make()],
            out,
            ("SparseToDense", {}),
        ),
        (
            "ONE_HOT",
            [ints(2, 3, limits=(-1, 5)), constant(4), make(), make()],
            out,
            ("OneHot", {"axis": 1}),
        ),
        (
            "REVERSE_SEQUENCE",
            [make(4, 2, 3), ints(3, limits=(1, 5))],
            out,
            ("ReverseSequence", {"seqDim": 0, "batchDim": 2}),
        ),
        ("FILL", [constant([2, 1, 3]), make()], out),
    ]


MOVEMENT = [
    *(case for name in ("float32", "int8", "int32", "bool") for case in _in_any_type(typed(name))),
    *(case for name in ("float32", "int8", "int32") for case in _in_numbers(typed(name))),
    *(case for make in (floats, ints) for case in _scatters(make)),
    _slice(floats(2, 3, 4), [0, 0, 1], [0, 0, 3], [1, 1, 1], ellipsisMask=1, newAxisMask=2),
    _slice(floats(2, 3, 4), [1], [2], [1], shrinkAxisMask=1),
    _slice(X, [1, 1], [2, 3], [1, 1], offset=True),
    _slice(floats(4), [-1], [0], [1], shrinkAxisMask=1),
    _slice(X, ints(2, limits=(-3, 3)), ints(2), [1, 1], beginMask=2, endMask=2, shrinkAxisMask=1),
    ("RESHAPE", [X], [X], ("Reshape", {"newShape": [5, -1]})),
    ("RESHAPE", [floats(1, 1), Tensor((0,), "int32", value=constant([]).value)], [X]),
    ("SQUEEZE", [flags(1, 3, 1)], [flags()], ("Squeeze", {})),
    ("EXPAND_DIMS", [floats(2, 3, 2, 2), constant(-2)], [X]),
    ("CONCATENATION", [X, Tensor((0, 5), value=constant([]).value)], [X], ("Concatenation", {})),
    ("PAD", [X, ints(2, 2, limits=(1, 2))], [floats(5, 7)]),
    ("GATHER", [X, ints(limits=(0, 3), dtype="int64")], [X], ("Gather", {})),
    ("EMBEDDING_LOOKUP", [ints(4, limits=(0, 6)), byte_weights(6, 8)], [X]),
    ("EMBEDDING_LOOKUP", [ints(4, limits=(0, 6)), byte_weights(6, 8, axis=0)], [X]),
    ("SHAPE", [X], [INTS], ("Shape", {"outType": 2})),
    ("RANK", [X], [INTS]),
    ("ZEROS_LIKE", [X], [X]),
]
