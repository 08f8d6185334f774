"""Cuts a file into the stages that nnsl's devices and LiteRT run in turn."""

from collections.abc import Sequence
from dataclasses import dataclass

from nnsl.analysis.partitions import Dataflow
from nnsl.importers.tflite import MappedFile

# The values of these types live inside LiteRT, so they cannot pass from one stage to another.
_OPAQUE_TYPES = ("resource", "variant")


@dataclass(frozen=True)
class Stage:
    """Operators that run together, and the indexes of the tensors that pass in and out."""

    nodes: list[int]
    inputs: list[int]
    outputs: list[int]
    is_mapped: bool


def stages_of(file: MappedFile) -> list[Stage]:
    """Return the fewest stages in which LiteRT runs only what cannot be imported."""
    flow = Dataflow.of_file(file)
    is_mapped = [node.refusal is None for node in file.nodes]
    while between := _between_opaque_users(file, flow, is_mapped):
        is_mapped = [each and index not in between for index, each in enumerate(is_mapped)]
    return [_stage(file, flow, group, is_mapped[group[0]]) for group in flow.groups(is_mapped)]


def _between_opaque_users(file: MappedFile, flow: Dataflow, is_mapped: Sequence[bool]) -> set[int]:
    """Return the mapped operators that would come between two that share, say, a tensor list."""
    numbers = flow.partition(is_mapped)
    spanned = {
        number
        for reader, reads in enumerate(flow.reads)
        for tensor, writer in reads.items()
        if file.tensors[tensor].type in _OPAQUE_TYPES
        and flow.steps[writer].inputs
        and not is_mapped[writer]
        for number in range(numbers[writer], numbers[reader])
    }
    return {index for index, number in enumerate(numbers) if number in spanned and is_mapped[index]}


def _stage(file: MappedFile, flow: Dataflow, group: list[int], is_mapped: bool) -> Stage:
    def has_value(tensor: int) -> bool:
        described = file.tensors[tensor]
        return not (described.is_constant or described.is_variable) and (
            described.type not in _OPAQUE_TYPES
        )

    members = set(group)
    # An operator that only opens a variable or a table is repeated in each stage that needs it.
    handles = {
        writer
        for node in group
        for tensor, writer in flow.reads[node].items()
        if not has_value(tensor) and not flow.steps[writer].inputs
    }
    written = [tensor for node in group for tensor in flow.steps[node].outputs]
    read = {tensor for node in group for tensor in flow.steps[node].inputs} - set(written)
    # A tensor that nothing writes, such as the empty shape of a scalar, needs no value.
    read &= set(file.inputs).union(*(step.outputs for step in flow.steps))
    wanted = set(file.outputs).union(
        *(step.inputs for node, step in enumerate(flow.steps) if node not in members)
    )
    return Stage(
        sorted(members | handles),
        sorted(filter(has_value, read)),
        [tensor for tensor in written if tensor in wanted and has_value(tensor)],
        is_mapped,
    )
