"""A model together with its inputs, which is the unit that the fuzzer makes, runs and judges."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from nnsl.analysis.submodels import Values, every_value, part_of
from nnsl.core.model import Array, Model, Operand, Operation

# A constant with more elements is described by its type alone.
_MAX_SHOWN_ELEMENTS = 8


class Graph(NamedTuple):
    """A model whose operations are in the order in which they run, and a value for each input."""

    model: Model
    inputs: Sequence[Array]

    @staticmethod
    def cut_from(
        whole: Model,
        operations: Sequence[Operation],
        values: Values,
        exposed: Collection[Operand] = (),
    ) -> "Graph":
        """Make a graph of some operations of `whole`, whose tensors have these values.

        Its outputs are the results that none of the operations reads, and those in `exposed`.
        """
        read = {operand for operation in operations for operand in operation.inputs}
        written = (operand for operation in operations for operand in operation.outputs)
        outputs = [each for each in written if each not in read or each in exposed]
        return Graph(*part_of(whole, operations, values, outputs).job(values))

    @property
    def operation_names(self) -> list[str]:
        """The type of each operation, such as CONV_2D."""
        return [operation.type.name for operation in self.model.operations]

    def with_every_result(self) -> "Graph":
        """Return the same graph, with the result of every operation as an output."""
        values = dict(zip(self.model.inputs, self.inputs, strict=True))
        return Graph.cut_from(self.model, self.model.operations, values, set(self.model.operands))

    def keeping(self, operations: Sequence[Operation]) -> "Graph":
        """Return a graph of some of the operations. nnsl-ref supplies what the others computed."""
        values = every_value(self.model, self.inputs)
        return Graph.cut_from(self.model, operations, values, set(self.model.outputs))

    def listing(self) -> list[str]:
        """Describe the inputs and the operations for a person, one on each line."""
        names = {operand: f"in{position}" for position, operand in enumerate(self.model.inputs)}
        lines = [f"{names[each]}: {_type_text(each)}" for each in self.model.inputs]
        for index, operation in enumerate(self.model.operations):
            for position, operand in enumerate(operation.outputs):
                prefix = "out" if operand in self.model.outputs else "t"
                names[operand] = f"{prefix}{index}" + (f".{position}" if position else "")
            given = ", ".join(names.get(each) or _constant_text(each) for each in operation.inputs)
            results = ", ".join(f"{names[each]}: {_type_text(each)}" for each in operation.outputs)
            lines.append(f"{results} = {operation.type.name}({given})")
        return lines


def _type_text(operand: Operand) -> str:
    type = operand.type
    if type.channel_scales:
        return f"{type} per channel"
    return f"{type} scale {type.scale:.4g} zero {type.zero_point}" if type.scale else str(type)


def _constant_text(operand: Operand) -> str:
    if operand.value is None:
        return "omitted"
    if isinstance(operand.value, Model):
        return "{" + " ".join(each.type.name for each in operand.value.operations) + "}"
    if not operand.type.code.is_tensor:
        return str(operand.value[0])
    is_list = operand.type.dtype == "int32" and not operand.type.scale
    if is_list and operand.value.size <= _MAX_SHOWN_ELEMENTS:
        return str(operand.value.tolist())
    return f"<{_type_text(operand)}>"
