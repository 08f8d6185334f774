"""Removing operations and outputs from a failing model.

What remains is never given more outputs than it needs. A tensor that becomes an output must be
written to memory. That keeps a driver from fusing its writer and its reader, and can hide a fault.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial

from nnsl.analysis.shrinking.trial import Search, Trial
from nnsl.analysis.submodels import part_of
from nnsl.core.model import Operand, Operation


def shrink_operations(trial: Trial, search: Search) -> Trial:
    """Return a failing trial from which no operation and no output can be removed."""
    while True:
        smaller = _with_fewer_outputs(_with_fewer_operations(trial, search), search)
        smaller = _with_bypasses(smaller, search)
        if smaller is trial:
            return trial
        trial = smaller


def keeping(trial: Trial, kept: Iterable[int]) -> Trial | None:
    """Return some of a trial's operations, by their indexes in it, or None if they write nothing.

    Their inputs have nnsl-ref's values. Their outputs are those of the trial that they write, and
    the tensors that only the other operations read.
    """
    operations, indexes = trial.model.operations, sorted(kept)
    read_here = {operand for index in indexes for operand in operations[index].inputs}
    read = {operand for operation in operations for operand in operation.inputs}
    wanted = {*trial.model.outputs, *(read - read_here)}
    written = (operand for index in indexes for operand in operations[index].outputs)
    return _computing(trial, indexes, [operand for operand in written if operand in wanted])


def exposing(trial: Trial, kept: Sequence[int]) -> Trial:
    """Return some of a trial's operations as `keeping` does, but with each result as an output."""
    operations = trial.model.operations
    return _part(trial, kept, [operand for index in kept for operand in operations[index].outputs])


def _computing(trial: Trial, indexes: Iterable[int], outputs: Sequence[Operand]) -> Trial | None:
    """Return those of the operations that the outputs need."""
    needed = _needed(trial.model.operations, indexes, outputs)
    return _part(trial, needed, outputs) if needed else None


def _part(trial: Trial, indexes: Sequence[int], outputs: Sequence[Operand]) -> Trial:
    """No value changes, so nothing has to run."""
    operations = [trial.model.operations[index] for index in indexes]
    part = part_of(trial.model, operations, trial.values, outputs, trial.computed_constants)
    values = {
        copy: trial.values[operand]
        for old, new in zip(operations, part.model.operations, strict=True)
        for operand, copy in zip(old.inputs + old.outputs, new.inputs + new.outputs, strict=True)
        if operand in trial.values
    }
    return Trial(part.model, values, tuple(trial.positions[index] for index in indexes))


def _needed(
    operations: Sequence[Operation], indexes: Iterable[int], outputs: Collection[Operand]
) -> list[int]:
    live, needed = set(outputs), []
    for index in sorted(indexes, reverse=True):
        if not live.isdisjoint(operations[index].outputs):
            live.update(operations[index].inputs)
            needed.append(index)
    return needed[::-1]


def _with_fewer_operations(trial: Trial, search: Search) -> Trial:
    """Remove runs of operations, half as long in each pass.

    A pass starts at the front, where a network's tensors are the largest and the slowest to run.
    """
    length = (len(trial.positions) + 1) // 2
    while length:
        start = 0
        while start < (count := len(trial.positions)):
            kept = [*range(start), *range(start + length, count)]
            if smaller := search.first_failing(partial(keeping, trial, kept)):
                trial = smaller
            else:
                start += length
        length = 0 if length == 1 else (min(length, len(trial.positions)) + 1) // 2
    return trial


def _with_fewer_outputs(trial: Trial, search: Search) -> Trial:
    position = 0
    while position < len(outputs := trial.model.outputs):
        others = outputs[:position] + outputs[position + 1 :]
        every = range(len(trial.positions))
        if smaller := search.first_failing(partial(_computing, trial, every, others)):
            trial = smaller
        else:
            position += 1
    return trial


def _with_bypasses(trial: Trial, search: Search) -> Trial:
    """Remove operations from the middle of a chain, and join its two ends."""
    index = 0
    while index < len(trial.positions):
        if smaller := search.first_failing(partial(_bypassing, trial, index)):
            trial = smaller
        else:
            index += 1
    return trial


def _bypassing(trial: Trial, index: int) -> Trial | None:
    """Let an operation's readers read its input, if that has the output's type and shape."""
    model, skipped = trial.model, trial.model.operations[index]
    result = skipped.outputs[0]
    source = next(
        (
            each
            for each in skipped.inputs
            if each in trial.writers
            and each.type.code is result.type.code
            and trial.values[each].shape == trial.values[result].shape
        ),
        None,
    )
    if source is None or len(skipped.outputs) > 1 or result in model.outputs:
        return None
    operations = [
        replace(each, inputs=tuple(source if read is result else read for read in each.inputs))
        for each in model.operations
    ]
    indexes = _needed(operations, range(len(operations)), model.outputs)
    return trial.edited(
        [operations[each] for each in indexes],
        model.outputs,
        [trial.positions[each] for each in indexes],
    )
