"""A candidate for a smaller failing model, and the search that candidates are offered to."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from nnsl.analysis.submodels import Values, computed_constants, every_value
from nnsl.core.cases import Case, encode_cases
from nnsl.core.model import Array, Model, Operand, Operation
from nnsl.errors import InputError, LibraryError


@dataclass(frozen=True, eq=False)
class Trial:
    """A valid model with its inputs, and the value of each of its tensors on nnsl-ref.

    `positions` has, for each operation, its index in the model that shrinking started from.
    """

    model: Model
    values: Values
    positions: tuple[int, ...]

    @staticmethod
    def of(model: Model, inputs: Sequence[Array], positions: Sequence[int] = ()) -> Trial:
        """Run a model on nnsl-ref. Its operations must be in an order in which they can run."""
        positions = positions or range(len(model.operations))
        return Trial(model, every_value(model, inputs), tuple(positions))

    @property
    def inputs(self) -> list[Array]:
        """The value of each of the model's inputs."""
        return [self.values[operand] for operand in self.model.inputs]

    @property
    def expected(self) -> list[Array]:
        """The value of each of the model's outputs on nnsl-ref."""
        return [self.values[operand] for operand in self.model.outputs]

    @property
    def job(self) -> tuple[Model, list[Array]]:
        """The model and its inputs, as `Probe.run` takes them."""
        return self.model, self.inputs

    @cached_property
    def writers(self) -> dict[Operand, int]:
        """For each computed tensor, the index in this model of the operation that writes it."""
        operations = enumerate(self.model.operations)
        return {operand: index for index, operation in operations for operand in operation.outputs}

    @cached_property
    def computed_constants(self) -> set[Operand]:
        """The tensors that stay constants if the operations that write them are removed."""
        return computed_constants(self.model)

    def edited(
        self,
        operations: Sequence[Operation],
        outputs: Sequence[Operand],
        positions: Sequence[int],
        changes: Mapping[Operand, Array] | None = None,
    ) -> Trial | None:
        """Return a trial of other operations on the same operands, or None if nnsl-ref refuses it.

        `changes` has new values. A changed tensor that an operation writes only takes its shape
        from there, since every value is computed again.
        """
        values = {**self.values, **(changes or {})}
        written = {operand for operation in operations for operand in operation.outputs}
        model, inputs = Model(relaxed=self.model.relaxed), []
        copies: dict[Operand, Operand] = {}

        def copy(operand: Operand) -> Operand:
            if operand in copies:
                return copies[operand]
            is_shaped = operand in values and operand.type.code.is_tensor
            type = operand.type.reshaped(values[operand].shape) if is_shaped else operand.type
            copies[operand] = made = model.operand(type, operand.name)
            made.omitted = operand.omitted
            if operand.value is not None:
                made.value = values.get(operand, operand.value)
            elif operand not in written and not operand.omitted:
                model.inputs.append(made)
                inputs.append(values[operand])
            return made

        for operation in operations:
            read, made = tuple(map(copy, operation.inputs)), tuple(map(copy, operation.outputs))
            model.operations.append(replace(operation, inputs=read, outputs=made))
        model.outputs = list(map(copy, outputs))
        if not inputs:
            return None
        try:
            return Trial.of(model, inputs, positions)
        except (InputError, LibraryError):
            return None


StillFails = Callable[[Trial], bool]


class Search:
    """Offers trials to `still_fails`, never the same one twice, until the budget is spent.

    `was_cut_short` says whether a trial had to be left out for that reason.
    """

    def __init__(
        self, still_fails: StillFails, most_trials: int = 300, seconds: float = math.inf
    ) -> None:
        self._still_fails = still_fails
        self._most_trials = most_trials
        self._deadline = time.monotonic() + seconds
        self._verdicts: dict[bytes, bool] = {}
        self.was_cut_short = False

    @property
    def is_spent(self) -> bool:
        """Whether no more trials may be offered."""
        return len(self._verdicts) >= self._most_trials or time.monotonic() >= self._deadline

    def first_failing(self, *makers: Callable[[], Trial | None]) -> Trial | None:
        """Make each trial in turn, and return the first that still fails.

        Making one runs nnsl-ref, so none is made once the budget is spent.
        """
        for make in makers:
            if self.is_spent:
                self.was_cut_short = True
                break
            if (trial := make()) is None:
                continue
            content = encode_cases([Case("", *trial.job, trial.expected)])
            digest = hashlib.sha256(content).digest()
            if digest not in self._verdicts:
                self._verdicts[digest] = self._still_fails(trial)
            if self._verdicts[digest]:
                return trial
        return None
