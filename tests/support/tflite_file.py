"""Builds small TFLite files."""

from dataclasses import dataclass

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema


@dataclass
class Tensor:
    """A tensor of a TFLite file. It is a constant if it has a value."""

    shape: tuple
    dtype: str = "float32"
    scale: float = 0
    zero_point: int = 0
    value: np.ndarray | None = None
    is_state: bool = False
    is_scratch: bool = False
    sparsity: object = None
    signature: tuple | None = None


def constant(value, dtype="int32", **quantization):
    array = np.asarray(value, dtype)
    return Tensor(array.shape, dtype, value=array, **quantization)


def _made(kind, **fields):
    made = getattr(schema, f"{kind}T")()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def _described(index, tensor):
    scales = _made("QuantizationParameters", scale=[tensor.scale], zeroPoint=[tensor.zero_point])
    return _made(
        "Tensor",
        name=f"t{index}",
        shape=list(tensor.shape),
        type=getattr(schema.TensorType, tensor.dtype.upper()),
        buffer=index + 1,
        isVariable=tensor.is_state,
        sparsity=tensor.sparsity,
        shapeSignature=tensor.signature and list(tensor.signature),
        quantization=scales if tensor.scale else None,
    )


def one_operator(name, inputs, outputs, options=None):
    """Return a TFLite file with one operator. `options` is a pair such as ("Add", {fields}).

    A sparse input gets a DENSIFY ahead of the operator.
    """
    tensors = [each for each in (*inputs, *outputs) if each]
    numbers = iter(range(len(tensors)))
    reads, writes = ([next(numbers) if each else -1 for each in side] for side in (inputs, outputs))
    given = [
        at for at in reads if at >= 0 and tensors[at].value is None and not tensors[at].is_state
    ]
    operators = [_made("Operator", inputs=reads, outputs=writes)]
    _set_options(operators[0], options)
    for position, tensor in enumerate(inputs):
        if tensor and tensor.sparsity:
            operators.insert(
                0,
                _made("Operator", opcodeIndex=1, inputs=[reads[position]], outputs=[len(tensors)]),
            )
            reads[position] = len(tensors)
            tensors.append(Tensor(tensor.shape))
    outputs = [at for at in writes if not tensors[at].is_scratch]
    return _packed(tensors, operators, [name, "DENSIFY"], given, outputs)


def operators_in_a_row(tensors, *operators):
    """Return a TFLite file whose input is the first tensor, and whose output is the last.

    An operator is its name, the indexes of its inputs, that of its output, and any options. A name
    that is not in capitals is a custom operator's.
    """
    made = []
    for position, (_, inputs, output, *options) in enumerate(operators):
        made.append(_made("Operator", opcodeIndex=position, inputs=inputs, outputs=[output]))
        _set_options(made[-1], *options)
    return _packed(tensors, made, [each[0] for each in operators], [0], [len(tensors) - 1])


def _set_options(operator, options=None):
    if options:
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, f"{options[0]}Options")
        operator.builtinOptions = _made(f"{options[0]}Options", **options[1])


def _operator_code(name):
    code = getattr(schema.BuiltinOperator, name if name.isupper() else "CUSTOM")
    return _made(
        "OperatorCode",
        builtinCode=code,
        deprecatedBuiltinCode=min(code, 127),
        customCode=None if name.isupper() else name,
    )


def _packed(tensors, operators, names, inputs, outputs):
    graph = _made(
        "SubGraph",
        operators=operators,
        inputs=inputs,
        outputs=outputs,
        tensors=[_described(*each) for each in enumerate(tensors)],
    )
    values = [None, *(each.value for each in tensors)]
    model = _made(
        "Model",
        version=3,
        subgraphs=[graph],
        operatorCodes=list(map(_operator_code, names)),
        buffers=[
            _made("Buffer", data=None if each is None else np.frombuffer(each.tobytes(), np.uint8))
            for each in values
        ],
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
