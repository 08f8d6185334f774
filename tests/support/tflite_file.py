"""Builds small TFLite files."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


@dataclass
class Tensor:
    """A tensor of a TFLite file. It is a constant if it has a value.

    A list of scales runs along `axis`. `blocks` are a block's size and the tensor of the scales.
    `limits` are for the noise that a test feeds in.
    """

    shape: tuple
    dtype: str = "float32"
    scale: float = 0
    zero_point: int = 0
    value: np.ndarray | None = None
    is_state: bool = False
    is_scratch: bool = False
    sparsity: object = None
    signature: tuple | None = None
    axis: int = 0
    blocks: tuple | None = None
    limits: tuple | None = None


def constant(value, dtype="int32", **quantization):
    array = np.asarray(value, dtype)
    return Tensor(array.shape, dtype, value=array, **quantization)


def _made(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def _described(index, tensor, first_buffer):
    each = np.atleast_1d(tensor.scale).tolist()
    scales = _made(
        "QuantizationParameters",
        scale=each,
        zeroPoint=[tensor.zero_point] * len(each),
        quantizedDimension=tensor.axis,
    )
    if tensor.blocks:
        size, of_blocks = tensor.blocks
        scales = _made(
            "QuantizationParameters",
            detailsType=schema.QuantizationDetails.BlockwiseQuantization,
            details=_made("BlockwiseQuantization", scales=of_blocks, zeroPoints=-1, blockSize=size),
        )
    return _made(
        "Tensor",
        name=f"t{index}",
        shape=list(tensor.shape),
        type=getattr(schema.TensorType, tensor.dtype.upper()),
        buffer=first_buffer + index,
        isVariable=tensor.is_state,
        sparsity=tensor.sparsity,
        shapeSignature=tensor.signature and list(tensor.signature),
        quantization=scales if any(each) or tensor.blocks else None,
    )


class Subgraph:
    """A subgraph that is being built. Its tensors are named by their indexes."""

    def __init__(self, *inputs):
        self.tensors, self.operators = list(inputs), []
        self.inputs, self.outputs = list(range(len(inputs))), []

    def tensor(self, given):
        """Return the index for an index, for a new tensor, or for None."""
        if not isinstance(given, Tensor):
            return -1 if given is None else given
        self.tensors.append(given)
        return len(self.tensors) - 1

    def add(self, name, inputs, outputs, options=None, intermediates=()):
        """Add an operator, and return its outputs. A name that is not in capitals is a custom one.

        `options` is a pair such as ("Add", {fields}), or the bytes of a custom operator's.
        """
        reads, writes, inner = ([*map(self.tensor, at)] for at in (inputs, outputs, intermediates))
        operator = _made("Operator", inputs=reads, outputs=writes, intermediates=inner or None)
        _set_options(operator, options)
        self.operators.append((name, operator))
        return writes

    def apply(self, name, inputs, output, options=None):
        """Add an operator with one output."""
        return self.add(name, inputs, [output], options)[0]

    def returning(self, *outputs):
        self.outputs = list(outputs)
        return self


def one_operator(name, inputs, outputs, options=None, intermediates=(), subgraphs=()):
    """Return a TFLite file with one operator. A sparse input gets a DENSIFY ahead of it."""
    graph = Subgraph()
    reads = [graph.tensor(each) for each in inputs]
    writes = [graph.tensor(each) for each in outputs]
    for position, tensor in enumerate(inputs):
        if tensor and tensor.value is None and not tensor.is_state:
            graph.inputs.append(reads[position])
        if tensor and tensor.sparsity:
            reads[position] = graph.apply("DENSIFY", [reads[position]], Tensor(tensor.shape))
    graph.add(name, reads, writes, options, intermediates)
    kept = (at for at in writes if not graph.tensors[at].is_scratch)
    return file_of(graph.returning(*kept), *subgraphs)


def operators_in_a_row(tensors, *operators):
    """Return a TFLite file whose input is the first tensor, and whose output is the last.

    An operator is its name, the indexes of its inputs, that of its output, and any options.
    """
    graph = Subgraph(*tensors)
    graph.inputs = [0]
    for operator in operators:
        graph.apply(*operator)
    return file_of(graph.returning(len(tensors) - 1))


def _set_options(operator, options):
    if isinstance(options, bytes):
        operator.customOptions = list(options)
    elif options:
        kind = f"{options[0]}Options"
        suffix = "" if hasattr(schema.BuiltinOptions, kind) else "2"
        code = getattr(getattr(schema, f"BuiltinOptions{suffix}"), kind)
        setattr(operator, f"builtinOptions{suffix}Type", code)
        setattr(operator, f"builtinOptions{suffix}", _made(kind, **options[1]))


def _operator_code(name):
    code = getattr(schema.BuiltinOperator, name if name.isupper() else "CUSTOM")
    return _made(
        "OperatorCode",
        builtinCode=code,
        deprecatedBuiltinCode=min(code, 127),
        customCode=None if name.isupper() else name,
        # LiteRT has no first version of this one.
        version=2 if name == "BROADCAST_TO" else 1,
    )


def _signature(key, index, graph):
    def named(prefix, tensors):
        pairs = enumerate(tensors)
        return [_made("TensorMap", name=f"{prefix}{at}", tensorIndex=each) for at, each in pairs]

    inputs, outputs = named("in", graph.inputs), named("out", graph.outputs)
    return _made(
        "SignatureDef", signatureKey=key, subgraphIndex=index, inputs=inputs, outputs=outputs
    )


def file_of(*graphs, signatures=()):
    """Return a TFLite file of Subgraphs. `signatures` are keys for the first ones."""
    names, values, subgraphs = [], [None], []
    for graph in graphs:
        for name, operator in graph.operators:
            operator.opcodeIndex = len(names)
            names.append(name)
        subgraphs.append(
            _made(
                "SubGraph",
                operators=[operator for _, operator in graph.operators],
                inputs=graph.inputs,
                outputs=graph.outputs,
                tensors=[_described(*each, len(values)) for each in enumerate(graph.tensors)],
            )
        )
        values += [each.value for each in graph.tensors]
    model = _made(
        "Model",
        version=3,
        subgraphs=subgraphs,
        operatorCodes=list(map(_operator_code, names)),
        buffers=[
            _made("Buffer", data=None if each is None else np.frombuffer(each.tobytes(), np.uint8))
            for each in values
        ],
        signatureDefs=[_signature(key, at, graphs[at]) for at, key in enumerate(signatures)],
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def sparse_rows(matrix):
    """Return a matrix as a constant in compressed sparse rows."""
    rows, columns = np.nonzero(matrix)
    compressed = _made(
        "DimensionMetadata",
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=_made(
            "Int32Vector", values=np.searchsorted(rows, range(len(matrix) + 1)).tolist()
        ),
        arrayIndicesType=schema.SparseIndexVector.Int32Vector,
        arrayIndices=_made("Int32Vector", values=columns.tolist()),
    )
    dimensions = [_made("DimensionMetadata", denseSize=len(matrix)), compressed]
    sparsity = _made("SparsityParameters", traversalOrder=[0, 1], dimMetadata=dimensions)
    return Tensor(matrix.shape, value=matrix[rows, columns], sparsity=sparsity)
