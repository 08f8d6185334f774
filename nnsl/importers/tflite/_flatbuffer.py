"""Reads a TFLite FlatBuffer into a Description."""

import functools
import re
from dataclasses import replace
from typing import Any

import numpy as np
import tflite
from flatbuffers.number_types import Int32Flags
from flatbuffers.table import Table
from nnsl_native import core

from nnsl.core.tensors import Array
from nnsl.importers.tflite._reading import item, numbers, reading, text
from nnsl.importers.tflite.description import (
    CUSTOM_CODE,
    Blocks,
    Description,
    NodeInfo,
    Signature,
    SparseLevel,
    Sparsity,
    Subgraph,
    TensorInfo,
)

_INDEX_VECTORS = {1: tflite.Int32Vector, 2: tflite.Uint16Vector, 3: tflite.Uint8Vector}
# The member of the union QuantizationDetails that is newer than the `tflite` package.
_BLOCKWISE = 2
# What the generated class of a table has beside a method for each field.
_NOT_A_FIELD = re.compile(r"^(_|Init$|GetRootAs)|(HasIdentifier|AsNumpy|Length|IsNone)$")


@reading()
def describe(content: bytes) -> Description:
    """Return what a file holds. The constants point into `content`."""
    file = tflite.Model.GetRootAs(content)
    builtins = core.builtin_operators()
    codes = [_operator_code(each, builtins) for each in _tables(file, "OperatorCodes")]
    subgraphs = [
        Subgraph(
            [_tensor(each, file, content) for each in _tables(graph, "Tensors")],
            [_node(*each, codes) for each in enumerate(_tables(graph, "Operators"))],
            tuple(numbers(graph, "Inputs")),
            tuple(numbers(graph, "Outputs")),
        )
        for graph in _tables(file, "Subgraphs")
    ]
    subgraphs = [_with_plain_inputs(each) for each in subgraphs]
    signatures = {
        text(each.SignatureKey()): Signature(
            each.SubgraphIndex(), _tensor_map(each, "Inputs"), _tensor_map(each, "Outputs")
        )
        for each in _tables(file, "SignatureDefs")
    }
    return Description(subgraphs, signatures)


def options_table(operator: Any) -> Any:
    """Return an operator's built-in options as the schema's class, or None."""
    for union in ("BuiltinOptions", "BuiltinOptions2"):
        kind = _option_classes(union).get(getattr(operator, f"{union}Type")())
        if kind and (table := getattr(operator, union)()):
            options = kind()
            options.Init(table.Bytes, table.Pos)
            return options
    return None


def sparsity_of(table: Any) -> Sparsity:
    """Return what a table of the class SparsityParameters holds."""
    levels = [
        SparseLevel(
            each.Format() == tflite.DimensionType.DENSE,
            each.DenseSize(),
            _index_vector(each.ArraySegmentsType(), each.ArraySegments()),
            _index_vector(each.ArrayIndicesType(), each.ArrayIndices()),
        )
        for each in _tables(table, "DimMetadata")
    ]
    return Sparsity(numbers(table, "TraversalOrder"), numbers(table, "BlockMap"), levels)


def _with_plain_inputs(graph: Subgraph) -> Subgraph:
    """A caller sets every input, even one that the file gives a value or marks as a variable."""
    tensors = list(graph.tensors)
    for index in graph.inputs:
        tensors[index] = replace(tensors[index], data=None, is_variable=False)
    return replace(graph, tensors=tensors)


def _tables(table: Any, field: str) -> list[Any]:
    return [getattr(table, field)(index) for index in range(getattr(table, f"{field}Length")())]


def _tensor_map(signature: Any, field: str) -> dict[str, int]:
    return {text(each.Name()): each.TensorIndex() for each in _tables(signature, field)}


def _operator_code(table: Any, builtins: list[str]) -> tuple[str, int, int]:
    # Old files have only the deprecated field, which stops at 127.
    code = max(table.BuiltinCode(), table.DeprecatedBuiltinCode())
    name = builtins[code] if 0 <= code < len(builtins) else f"number {code}"
    custom_name = text(table.CustomCode()) if code == CUSTOM_CODE else ""
    return custom_name or name, code, table.Version()


def _node(position: int, operator: Any, codes: list[tuple[str, int, int]]) -> NodeInfo:
    name, code, version = codes[operator.OpcodeIndex()]
    return NodeInfo(
        position,
        name,
        code,
        tuple(numbers(operator, "Inputs")),
        tuple(numbers(operator, "Outputs")),
        version,
        tuple(numbers(operator, "Intermediates")),
        _options(options_table(operator)),
        bytes(numbers(operator, "CustomOptions")),
    )


@functools.cache
def _option_classes(union: str) -> dict[int, type]:
    members = vars(getattr(tflite, union)).items()
    return {code: getattr(tflite, name) for name, code in members if name.endswith("Options")}


@functools.cache
def _fields(kind: type) -> dict[str, str]:
    """Return the method for each of the schema's field names, such as StrideW for stride_w."""
    methods = [name for name in vars(kind) if not _NOT_A_FIELD.search(name)]
    return {re.sub("(?<=.)(?=[A-Z])", "_", name).lower(): name for name in methods}


def _options(table: Any) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for name, method in _fields(table.__class__).items() if table else ():
        if hasattr(table, f"{method}Length"):
            options[name] = numbers(table, method)
        else:
            value = getattr(table, method)()
            options[name] = value if isinstance(value, int | float) else text(value)
    return options


def _tensor(table: Any, file: Any, content: bytes) -> TensorInfo:
    quantization, sparsity = table.Quantization(), table.Sparsity()
    details = quantization.DetailsType() if quantization else 0
    signature = numbers(table, "ShapeSignature")
    return TensorInfo(
        text(table.Name()),
        table.Type(),
        tuple(numbers(table, "Shape")),
        frozenset(axis for axis, size in enumerate(signature) if size < 0),
        bool(table.IsVariable()),
        tuple(numbers(quantization, "Scale")),
        tuple(numbers(quantization, "ZeroPoint")),
        quantization.QuantizedDimension() if quantization else 0,
        _blocks(quantization.Details()) if details == _BLOCKWISE else None,
        details > _BLOCKWISE,
        sparsity_of(sparsity) if sparsity else None,
        _buffer(file, table.Buffer(), content),
    )


def _blocks(table: Table) -> Blocks:
    # A table's first three fields have these slots.
    scales, zero_points, size = (table.GetSlot(slot, 0, Int32Flags) for slot in (4, 6, 8))
    return Blocks(size, scales, zero_points)


def _index_vector(kind: int, table: Table | None) -> list[int]:
    if table is None or kind not in _INDEX_VECTORS:
        return []
    vector = _INDEX_VECTORS[kind]()
    vector.Init(table.Bytes, table.Pos)
    return numbers(vector, "Values")


def _buffer(file: Any, index: int, content: bytes) -> Array | None:
    # Buffer 0 stands for "no data", and a file without constants need not list it.
    if index == 0 and file.BuffersLength() == 0:
        return None
    buffer = item(file, "Buffers", index)
    if buffer.DataLength():
        return np.asarray(buffer.DataAsNumpy())
    # A large model keeps its data behind the FlatBuffer, at an offset in the file. An offset of 1
    # is the converter's placeholder for none.
    if buffer.Size() and buffer.Offset() > 1:
        return np.frombuffer(content, np.uint8, buffer.Size(), buffer.Offset())
    return None
