"""Some of a model's operations as a model of their own."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from nnsl.core.model import Array, Model, Operand, Operation

Values = Mapping[Operand, Array]


@dataclass(frozen=True)
class Part:
    """Some operations as a `model`. `inputs` and `outputs` are operands of the whole model."""

    model: Model
    inputs: list[Operand]
    outputs: list[Operand]

    def job(self, values: Values) -> tuple[Model, list[Array]]:
        """Return the model with its inputs' values, as `Probe.run` takes them."""
        return self.model, [values[operand] for operand in self.inputs]


def part_of(
    whole: Model,
    operations: Sequence[Operation],
    values: Values,
    outputs: Sequence[Operand] | None = None,
    constants: Collection[Operand] = (),
) -> Part:
    """Make a model of some operations of `whole`.

    Whatever they read and do not write becomes an input, or a constant if it is in `constants`.
    Unless `outputs` is given, whatever they write is an output. A tensor that is in `values` takes
    its shape from there.
    """
    model, inputs = Model(relaxed=whole.relaxed), []
    written = [operand for operation in operations for operand in operation.outputs]
    copies: dict[Operand, Operand] = {}

    def copy(operand: Operand) -> Operand:
        if operand not in copies:
            is_shaped = operand in values and operand.type.code.is_tensor
            type = operand.type.reshaped(values[operand].shape) if is_shaped else operand.type
            copies[operand] = made = model.operand(type, operand.name)
            made.value, made.omitted = operand.value, operand.omitted
        return copies[operand]

    for operand in written:
        copy(operand)
    for operation in operations:
        for operand in operation.inputs:
            if operand not in copies and operand in constants:
                copy(operand).value = values[operand]
            elif operand not in copies and operand.value is None and not operand.omitted:
                inputs.append(operand)
            copy(operand)
        model.add(
            operation.type, list(map(copy, operation.inputs)), list(map(copy, operation.outputs))
        )
    if not inputs:
        # A model needs an input, so one of the constants becomes that.
        inputs.append(next(each for each in operations[0].inputs if each in values))
        copies[inputs[0]].value = None
    given = list(written if outputs is None else outputs)
    model.inputs, model.outputs = list(map(copy, inputs)), list(map(copy, given))
    return Part(model, inputs, given)


def computed_constants(model: Model) -> set[Operand]:
    """Return the tensors that are computed from constants alone, such as dequantized weights."""
    computed: set[Operand] = set()
    for operation in model.operations:
        if all(
            each.value is not None or each.omitted or each in computed for each in operation.inputs
        ):
            computed.update(operation.outputs)
    return computed


def every_value(
    model: Model, inputs: Sequence[Array], device: str = "nnsl-ref"
) -> dict[Operand, Array]:
    """Run a model in this process, and return the value of each of its tensors."""
    values = dict(zip(model.inputs, inputs, strict=True))
    values |= {
        each: each.value
        for each in model.operands
        if each.value is not None and not isinstance(each.value, Model)
    }
    # Only the inputs' shapes are fixed. Without any input, `part_of` needs a constant to make one.
    shaped = {each: values[each] for each in model.inputs} or values
    part = part_of(model, model.operations, shaped)
    results = part.model.compile(device)(*(values[each] for each in part.inputs))
    return values | dict(zip(part.outputs, results, strict=True))
