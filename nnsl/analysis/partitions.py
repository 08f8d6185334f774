"""How TFLite divides a graph between a device and its own CPU kernels."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from nnsl.importers.tflite import MappedFile
from nnsl.importers.tflite.ports import byte_size

# TFLite keeps the order of these operators, and of all that touch a resource such as a variable.
_WITH_SIDE_EFFECTS = ("IF", "WHILE", "CALL_ONCE")


@dataclass(frozen=True)
class Split:
    """How a model is divided between a device and the CPU.

    `partitions` counts the pieces on the device, `crossing_bytes` what each run copies between the
    two, and `refused` the operations that are left to the CPU.
    """

    partitions: int
    crossing_bytes: int
    refused: int


@dataclass(frozen=True)
class Step:
    """An operator or an operation, with the numbers of the tensors that it reads and writes."""

    inputs: Sequence[int]
    outputs: Sequence[int]
    has_side_effects: bool = False


class Dataflow:
    """Which step reads from which. The steps must be in running order.

    `sizes` has the bytes of each tensor that a run would copy. A step does not wait for those
    inputs that are in `ready`.
    """

    def __init__(
        self, steps: Sequence[Step], sizes: Mapping[int, int], ready: Collection[int] = ()
    ) -> None:
        writers = {tensor: index for index, each in enumerate(steps) for tensor in each.outputs}
        self.steps = steps
        self.reads = [
            {
                tensor: writers[tensor]
                for tensor in each.inputs
                if writers.get(tensor, index) < index and tensor not in ready
            }
            for index, each in enumerate(steps)
        ]
        self._sizes = sizes

    @staticmethod
    def of_file(file: MappedFile, ready: Collection[int] = ()) -> "Dataflow":
        """Return the dataflow of a TFLite file's operators."""
        steps = []
        for node in file.nodes:
            inputs, outputs = ([at for at in ats if at >= 0] for ats in (node.inputs, node.outputs))
            uses_resource = any(file.tensors[at].type == "resource" for at in (*inputs, *outputs))
            steps.append(Step(inputs, outputs, uses_resource or node.name in _WITH_SIDE_EFFECTS))
        sizes = {
            index: byte_size(tensor)
            for index, tensor in enumerate(file.tensors)
            if not tensor.is_folded
        }
        return Dataflow(steps, sizes, ready)

    def partition(self, taken: Sequence[bool]) -> list[int]:
        """Return the number of each step's partition, if the device takes the marked ones.

        Partitions alternate between the device and the CPU, and the even ones are on the side of
        the first step. A step joins the first one on its side that has all its inputs.
        """
        numbers: list[int] = []
        last_effect = 0
        for step, is_taken, reads in zip(self.steps, taken, self.reads, strict=True):
            earliest = max((numbers[writer] for writer in reads.values()), default=0)
            if step.has_side_effects:
                earliest = max(earliest, last_effect)
            needs_even = is_taken == taken[0]
            is_even = earliest % 2 == 0
            numbers.append(earliest if is_even == needs_even else earliest + 1)
            if step.has_side_effects:
                last_effect = numbers[-1]
        return numbers

    def groups(self, taken: Sequence[bool]) -> list[list[int]]:
        """Return the steps of each partition, of either side, in the order in which they run."""
        numbers = self.partition(taken)
        groups: list[list[int]] = [[] for _ in range(max(numbers, default=-1) + 1)]
        for index, number in enumerate(numbers):
            groups[number].append(index)
        return groups

    def split(self, taken: Sequence[bool]) -> Split:
        """Return how the model is divided if the device takes the marked steps."""
        crossing = {
            tensor
            for is_taken, reads in zip(taken, self.reads, strict=True)
            for tensor, writer in reads.items()
            if taken[writer] != is_taken
        }
        count = sum(taken[group[0]] for group in self.groups(taken))
        size = sum(self._sizes.get(tensor, 0) for tensor in crossing)
        return Split(count, size, list(taken).count(False))
