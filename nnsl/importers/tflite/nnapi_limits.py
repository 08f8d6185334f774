"""What TFLite's NNAPI delegate keeps from every device, whatever the device supports.

These are the limits of TFLite 2.13 to LiteRT 2, for a named device of feature level 5 or more.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nnsl.importers.tflite.description import NodeInfo, TensorInfo

LEVEL_5, LEVEL_6, LEVEL_7 = 31, 1000006, 1000007
CUSTOM_OPERATOR = "TFLite's NNAPI delegate offers no device a custom operator"

_FLOAT = ("float32",)
_REAL = (*_FLOAT, "uint8", "int8")
_NUMBERS = (*_REAL, "int32")
_ANY_VERSION = 1000


@dataclass(frozen=True)
class _Limits:
    """`types` and `rank` are those of the input at position `data`, and any if they are empty."""

    version: int
    types: Sequence[str] = ()
    rank: int = 0
    constants: Sequence[int] = ()
    level: int = LEVEL_5
    data: int = 0


def _each(names: str, limits: _Limits) -> dict[str, _Limits]:
    return dict.fromkeys(names.split(), limits)


_LIMITS = {
    **_each("ADD SQUARED_DIFFERENCE", _Limits(2, _NUMBERS, rank=4)),
    **_each("MUL SUB", _Limits(3, _NUMBERS, rank=4)),
    **_each("DIV", _Limits(1, _FLOAT, rank=4)),
    **_each("MAXIMUM MINIMUM", _Limits(3, _NUMBERS)),
    **_each("ABS EXP LOG POW SIN COS SQRT ELU LOG_SOFTMAX L2_POOL_2D", _Limits(1, _FLOAT)),
    **_each("SUM REDUCE_PROD", _Limits(1, _FLOAT)),
    **_each("NEG", _Limits(2, (*_FLOAT, "int32"))),
    **_each("RELU RELU_N1_TO_1 RELU6 LOGISTIC TANH RSQRT QUANTIZE", _Limits(2, _REAL)),
    **_each("AVERAGE_POOL_2D MAX_POOL_2D PAD PADV2 STRIDED_SLICE", _Limits(2, _REAL)),
    **_each("SPACE_TO_DEPTH REDUCE_MIN REDUCE_MAX", _Limits(2, _REAL)),
    **_each("HARD_SWISH DEPTH_TO_SPACE", _Limits(_ANY_VERSION, _REAL)),
    **_each("LEAKY_RELU PRELU", _Limits(1, _REAL)),
    **_each("SOFTMAX MEAN UNPACK", _Limits(2, _REAL, rank=4)),
    **_each("CONCATENATION", _Limits(2, (*_REAL, "float16"), rank=4)),
    **_each("CONV_2D FULLY_CONNECTED", _Limits(5)),
    **_each("DEPTHWISE_CONV_2D LSTM", _Limits(3)),
    **_each("TRANSPOSE_CONV", _Limits(4, constants=(0, 1))),
    **_each("BATCH_MATMUL", _Limits(2, (*_FLOAT, "int32", "int8"), rank=4, level=LEVEL_6)),
    **_each("RESHAPE", _Limits(1, _NUMBERS, rank=4, constants=(1,))),
    **_each("RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", _Limits(3, _REAL, constants=(1,))),
    **_each("TRANSPOSE", _Limits(2, constants=(1,))),
    **_each("EXPAND_DIMS", _Limits(1, (*_NUMBERS, "float16"), constants=(1,))),
    **_each("SLICE PACK", _Limits(2, _NUMBERS)),
    **_each("TILE CAST", _Limits(1, _NUMBERS)),
    **_each("TOPK_V2", _Limits(2, _NUMBERS, constants=(1,))),
    **_each("SPLIT", _Limits(3, _NUMBERS, constants=(0,), data=1)),
    **_each("SPLIT_V", _Limits(2, _NUMBERS, constants=(1, 2))),
    **_each("SELECT", _Limits(2, _NUMBERS, data=1)),
    **_each("FILL", _Limits(1, (*_FLOAT, "int32", "int64"), constants=(0,), data=1)),
    **_each("GATHER ARG_MAX ARG_MIN", _Limits(2, (*_NUMBERS, "float16"))),
    **_each("LESS LESS_EQUAL GREATER GREATER_EQUAL", _Limits(2, (*_NUMBERS, "bool"))),
    **_each("EQUAL NOT_EQUAL", _Limits(2, (*_NUMBERS, "bool"))),
    **_each("LOGICAL_AND LOGICAL_OR LOGICAL_NOT", _Limits(1, ("bool",))),
    **_each("MIRROR_PAD", _Limits(2, _NUMBERS, level=LEVEL_7)),
    **_each("REVERSE_V2", _Limits(3, _NUMBERS, level=LEVEL_7)),
    **_each("DEQUANTIZE", _Limits(2, ("uint8", "int8"))),
    **_each("DENSIFY", _Limits(_ANY_VERSION, constants=(0,))),
    **_each("RNN SVDF EMBEDDING_LOOKUP", _Limits(1, _FLOAT, data=1)),
    **_each("HASHTABLE_LOOKUP", _Limits(1, _FLOAT, data=2)),
    **_each("SQUEEZE FLOOR LOCAL_RESPONSE_NORMALIZATION LSH_PROJECTION", _Limits(1)),
    **_each("UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_LSTM", _Limits(1)),
    **_each("UNIDIRECTIONAL_SEQUENCE_LSTM L2_NORMALIZATION REDUCE_ANY", _Limits(2)),
    **_each("SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", _Limits(2)),
}
# The delegate checks the rank of both inputs of these.
_BINARY = ("ADD", "SUB", "MUL", "DIV", "SQUARED_DIFFERENCE")
# The inputs that must be int32.
_INDEXES = {"GATHER": (1,), "SLICE": (1, 2), "TILE": (1,), "EXPAND_DIMS": (1,), "SPLIT_V": (1, 2)}
_WEIGHTS = {
    "UNIDIRECTIONAL_SEQUENCE_LSTM": 2,
    "BIDIRECTIONAL_SEQUENCE_LSTM": 2,
    "UNIDIRECTIONAL_SEQUENCE_RNN": 1,
}


def offered_operators() -> list[str]:
    """Return the operators that the delegate offers to a device in at least one form."""
    return sorted(_LIMITS)


def withheld(node: NodeInfo, tensors: Sequence[TensorInfo], level: int = LEVEL_7) -> str:
    """Return why the delegate offers an operator to no device of this level, or an empty string."""
    if node.is_custom:
        return CUSTOM_OPERATOR
    if node.name not in _LIMITS:
        return f"TFLite's NNAPI delegate does not know {node.name}"
    try:
        broken = next(_broken_limits(node, tensors, level), "")
    except IndexError:
        broken = "with all of its inputs and outputs"
    return broken and f"TFLite's NNAPI delegate takes {node.name} only {broken}"


def _integers(tensor: TensorInfo) -> list[int]:
    """Return the values of an int32 constant, and none for any other tensor."""
    if tensor.data is None or tensor.type != "int32":
        return []
    return list(tensor.data[: tensor.data.size // 4 * 4].view("int32"))


def _broken_limits(node: NodeInfo, tensors: Sequence[TensorInfo], level: int) -> Iterator[str]:
    limits = _LIMITS[node.name]
    inputs = [tensors[index] for index in node.inputs]
    data = inputs[limits.data]
    if node.name == "DEQUANTIZE" and data.type == "float16":
        return
    if limits.types and data.type not in limits.types:
        yield f"for {', '.join(limits.types)}, not {data.type}"
    ranked = [*inputs[:2]] if node.name in _BINARY else [data]
    if node.name == "RESHAPE":
        ranked.append(tensors[node.outputs[0]])
    if limits.rank and (rank := max(len(each.shape) for each in ranked)) > limits.rank:
        yield f"up to rank {limits.rank}, not {rank}"
    for position in limits.constants:
        if position < len(inputs) and not inputs[position].is_constant:
            yield f"with a constant for input {position}"
    for position in _INDEXES.get(node.name, ()):
        if inputs[position].type != "int32":
            yield f"with int32 for input {position}, not {inputs[position].type}"
    if level < limits.level:
        yield f"from feature level {limits.level % 1000} on"
    yield from _broken_rules(node, inputs, tensors[node.outputs[0]], level)
    if node.version > limits.version:
        yield f"up to version {limits.version}, and the file has version {node.version}"


def _broken_rules(
    node: NodeInfo, inputs: Sequence[TensorInfo], output: TensorInfo, level: int
) -> Iterator[str]:
    """Yield the limits that only one or a few operators have."""
    first, rank = inputs[0], len(inputs[0].shape)
    has_activation = bool(node.options.get("fused_activation_function"))
    axis = node.options.get("axis", 0)
    match node.name:
        case "ADD" | "SUB" | "MUL" if first.type == "int32" and has_activation:
            yield "without an activation on int32"
        case "CONCATENATION" | "L2_NORMALIZATION" if has_activation:
            yield "without an activation"
        case "ARG_MAX" | "ARG_MIN" if output.type != "int32":
            yield f"with an int32 output, not {output.type}"
        case "CAST" if output.type not in _NUMBERS:
            yield f"to {', '.join(_NUMBERS)}, not {output.type}"
        case "QUANTIZE" | "SOFTMAX" | "FULLY_CONNECTED" if output.type == "int16":
            yield "with an output other than int16"
        case "CONV_2D" if len(inputs) != 3:
            yield "with a bias"
        case "MEAN" | "SUM" | "REDUCE_PROD" | "REDUCE_ANY" if not output.shape:
            yield "with an output that is not a scalar"
        case "MAXIMUM" | "MINIMUM" if any(not (at.shape or at.is_constant) for at in inputs):
            yield "with scalars that are constant"
        case "GATHER" if not inputs[1].shape:
            yield "with indices that are not a scalar"
        case "SELECT" if first.shape != inputs[1].shape:
            yield "with a condition of the values' shape"
        case "UNPACK" if rank < 2 or axis in (-1, rank - 1):
            yield "along an axis other than the last"
        case "PACK" if level < LEVEL_6 and (
            first.type not in ("float32", "int8") or axis in (-1, rank)
        ):
            yield "for float32 and int8, and not along the last axis, below feature level 6"
        case "RESHAPE" if level < LEVEL_6 and first.type == "int32":
            yield "for int32 from feature level 6 on"
        case "RESHAPE" if len(inputs) > 1 and len(inputs[1].shape) != 1:
            yield "with a shape that is a list"
        case "RSQRT" if level < LEVEL_7 and first.type != "float32":
            yield "for 8 bits from feature level 7 on"
        case "BATCH_MATMUL" if first.type != inputs[1].type:
            yield "with inputs of one type"
        case "BATCH_MATMUL" if first.shape[:-2] != inputs[1].shape[:-2]:
            yield "without broadcasting"
        case "BATCH_TO_SPACE_ND" if _integers(inputs[2]) != [0] * 4:
            yield "with two spatial axes and no cropping"
        case "SPLIT_V" if 0 in _integers(inputs[1]):
            yield "with no empty output"
        case name if name in _WEIGHTS and first.type == "float32" != inputs[_WEIGHTS[name]].type:
            yield "without dynamic-range weights"
