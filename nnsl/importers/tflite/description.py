"""What a TFLite file holds, as plain data. The native mapping reads these classes by field name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nnsl.core.tensors import Array

# The schema's TensorType, by code.
_TYPE_NAMES = (
    *("float32", "float16", "int32", "uint8", "int64", "string", "bool", "int16", "complex64"),
    *("int8", "float64", "complex128", "uint64", "resource", "variant", "uint32", "uint16"),
    *("int4", "bfloat16", "int2", "uint4"),
)
# The schema's BuiltinOperator for a custom operator.
CUSTOM_CODE = 32


@dataclass(frozen=True)
class SparseLevel:
    """One level of a sparse tensor. If it is not dense, it is in CSR form."""

    is_dense: bool
    dense_size: int
    segments: list[int]
    indices: list[int]


@dataclass(frozen=True)
class Sparsity:
    """How a sparse constant is stored."""

    traversal_order: list[int]
    block_map: list[int]
    levels: list[SparseLevel]


@dataclass(frozen=True)
class Blocks:
    """Quantization with a scale for each run of `size` elements. The other fields are tensors."""

    size: int
    scales: int
    zero_points: int


@dataclass(frozen=True, eq=False)
class TensorInfo:
    """A tensor. A scalar has the shape (), and the file leaves the sizes along `open_axes` open.

    `data` has the bytes of a constant. The mapping sets `is_folded` for a tensor that an operator
    computes from constants and shapes alone.
    """

    name: str
    type_code: int
    shape: tuple[int, ...]
    open_axes: frozenset[int] = frozenset()
    is_variable: bool = False
    scales: tuple[float, ...] = ()
    zero_points: tuple[int, ...] = ()
    quantized_axis: int = 0
    blocks: Blocks | None = None
    has_unknown_quantization: bool = False
    sparsity: Sparsity | None = field(default=None, repr=False)
    data: Array | None = field(default=None, repr=False)
    is_folded: bool = False

    @property
    def type(self) -> str:
        """The name of the element type, such as "float32"."""
        is_known = 0 <= self.type_code < len(_TYPE_NAMES)
        return _TYPE_NAMES[self.type_code] if is_known else f"type {self.type_code}"

    @property
    def is_constant(self) -> bool:
        """Whether the file holds its value."""
        return self.data is not None

    def __str__(self) -> str:
        return f"{self.type} {list(self.shape)}"


@dataclass(frozen=True, eq=False)
class NodeInfo:
    """An operator. `inputs` and `outputs` are tensors' indexes, and an input of -1 is omitted.

    `options` are by the schema's field names. The mapping sets `refusal` if it declines the
    operator, to a text that continues a sentence which names the operator. It sets `variable` to
    the name of a resource variable that the operator uses.
    """

    position: int
    name: str
    code: int
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    version: int = 1
    intermediates: tuple[int, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    custom_options: bytes = b""
    refusal: str | None = None
    variable: str = ""

    @property
    def is_custom(self) -> bool:
        """Whether the operator is none of TFLite's built-in ones."""
        return self.code == CUSTOM_CODE


@dataclass(frozen=True)
class Subgraph:
    """A graph of operators, which are in the order in which they run."""

    tensors: list[TensorInfo]
    nodes: list[NodeInfo]
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


@dataclass(frozen=True)
class Signature:
    """An entry point of a file: a subgraph, with names for its input and output tensors."""

    subgraph: int
    inputs: Mapping[str, int]
    outputs: Mapping[str, int]


@dataclass(frozen=True)
class Description:
    """A whole file. Its signatures are by their keys."""

    subgraphs: list[Subgraph]
    signatures: Mapping[str, Signature]
