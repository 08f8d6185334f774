"""Graphs that are cut out of a user's own models, with their real sizes, weights and scales."""

from collections.abc import Sequence

import numpy as np

from nnsl.analysis.fuzzing.dice import Dice
from nnsl.analysis.fuzzing.graph import Graph
from nnsl.analysis.submodels import every_value
from nnsl.core.model import Operand, Operation
from nnsl.errors import InputError


class Windows:
    """Makes the same window of the same models from the same seed.

    A window is a few connected operations. Its inputs are the values that they have in a run of the
    whole model on nnsl-ref, or those values in another order. With `operations`, each window has
    one of them.
    """

    def __init__(self, models: Sequence[Graph], operations: Sequence[str] = ()) -> None:
        self._models = models
        self._values = [every_value(*each) for each in models]
        self._starts = [
            (position, operation)
            for position, each in enumerate(models)
            for operation in each.model.operations
            if not operations or operation.type.name in operations
            if any(_is_variable(operand) for operand in operation.inputs)
        ]
        if not self._starts:
            raise InputError(f"the models have no {' or '.join(operations) or 'operation'} to fuzz")

    def graph(self, seed: int) -> Graph:
        """Return the window of a seed."""
        dice = Dice(seed)
        position, start = dice.pick(*self._starts)
        model, values = self._models[position].model, self._values[position]
        chosen = _neighbourhood(dice, model.operations, start)
        outside = (each for each in model.operations if each not in chosen)
        needed = {*model.outputs, *(operand for each in outside for operand in each.inputs)}
        window = Graph.cut_from(model, chosen, values, needed if dice.chance(0.5) else ())
        if dice.chance(0.5):
            return window
        # Integers are mostly indexes and shapes, whose order matters.
        inputs = [
            each
            if each.dtype == np.int32
            else dice.arrays.permutation(each.ravel()).reshape(each.shape)
            for each in window.inputs
        ]
        return Graph(window.model, inputs)


def _is_variable(operand: Operand) -> bool:
    return operand.value is None and not operand.omitted


def _neighbourhood(dice: Dice, every: Sequence[Operation], start: Operation) -> list[Operation]:
    """Return `start` and some operations that are connected to it, in the model's order."""
    chosen: set[Operation] = set()
    tensors: set[Operand] = set()
    joining = [start]
    for _ in range(dice.pick(1, 2, 3, 4, 6, 8, 12)):
        if not joining:
            break
        chosen.add(added := dice.pick(*joining))
        tensors.update(filter(_is_variable, added.inputs + added.outputs))
        joining = [
            each
            for each in every
            if not tensors.isdisjoint(each.inputs + each.outputs) and each not in chosen
        ]
    return [each for each in every if each in chosen]
