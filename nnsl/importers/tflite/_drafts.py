"""Turns what the native mapping returns into the classes of the model API."""

from collections.abc import Mapping, Sequence

from nnsl_native import core

from nnsl.core.codes import OperandType, OperationType
from nnsl.core.model import Array, Model, Operand, Operation, Origin, TensorType


def type_and_value(native: "core.MappedOperand") -> tuple[TensorType, Array | Model | None]:
    """Return an operand's type, and its value if it is a constant or a subgraph."""
    code, shape, scale, zero_point, channel_scales, channel_axis, _, value = native
    type = TensorType(
        OperandType(code), tuple(shape), scale, zero_point, tuple(channel_scales), channel_axis
    )
    if isinstance(value, tuple):
        return type, model_of(value)
    return type, None if value is None else as_array(value, type)


def as_array(data: Array, type: TensorType) -> Array:
    """Return bytes as the elements of an operand."""
    return data.view(type.dtype).reshape(type.shape or (1,))


def model_of(draft: "core.MappedDraft", origins: Sequence[Origin | None] = ()) -> Model:
    """Return a draft as a model. `origins` has an entry for each operation, or none at all."""
    *_, inputs, outputs, relaxed = draft
    model = Model(relaxed=relaxed)
    operands = append(model, draft, origins, {})
    model.inputs = [operands[index] for index in inputs]
    model.outputs = [operands[index] for index in outputs]
    return model


def append(
    model: Model,
    draft: "core.MappedDraft",
    origins: Sequence[Origin | None],
    existing: Mapping[int, Operand],
) -> list[Operand]:
    """Add a draft's operations to a model, and return the operand for each of the draft's.

    `existing` has operands of the model that stand for some of them.
    """
    operands = [
        existing.get(index) or _add_operand(model, each) for index, each in enumerate(draft[0])
    ]
    for position, (code, inputs, outputs) in enumerate(draft[1]):
        read, written = (tuple(operands[index] for index in side) for side in (inputs, outputs))
        origin = origins[position] if origins else None
        model.operations.append(Operation(OperationType(code), read, written, origin))
    return operands


def _add_operand(model: Model, native: "core.MappedOperand") -> Operand:
    type, value = type_and_value(native)
    operand = model.operand(type)
    operand.value, operand.omitted = value, native[6]
    return operand
