"""Making the tensors of a failing model smaller.

Only some sizes are free: the axes of the inputs, and the number of each layer's filters. After one
is cut, each operation in turn gets constants that fit its new inputs, and nnsl-ref gives the shapes
of its outputs. A cut that some operation cannot follow is dropped.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from nnsl.analysis.shrinking.refitting import HAS_FILTERS, Refit, crop
from nnsl.analysis.shrinking.trial import Search, Trial
from nnsl.analysis.submodels import part_of
from nnsl.core.model import Array, Model, Operand, Operation
from nnsl.errors import InputError, LibraryError

# An axis of an input, or the first axis of a layer's filters.
_Axis = tuple[Operand, int]


def shrink_sizes(trial: Trial, search: Search) -> Trial:
    """Return a failing trial with the same operations, on tensors that are as small as may be."""
    has_shrunk = True
    while has_shrunk:
        has_shrunk, position = False, 0
        while position < len(groups := _groups(trial)):
            # A fault may lie in a few elements, so if one end of an axis loses it, try the other.
            makers = [
                partial(_resized, trial, sizes, keeps_end)
                for sizes in _cuts(trial, groups[position])
                for keeps_end in (False, True)
            ]
            if smaller := search.first_failing(*makers):
                trial, has_shrunk = smaller, True
            else:
                position += 1
    return trial


def _groups(trial: Trial) -> list[tuple[_Axis, ...]]:
    """Return sets of axes to cut together, since many operations need their inputs to agree."""
    model = trial.model
    axes = [(each, axis) for each in model.inputs for axis in range(trial.values[each].ndim)]
    axes += [
        (operation.inputs[1], 0)
        for operation in model.operations
        if operation.type in HAS_FILTERS and operation.inputs[1].value is not None
    ]
    sizes = {(each, axis): trial.values[each].shape[axis] for each, axis in axes}
    longer = sorted((each for each in sizes if sizes[each] > 1), key=lambda each: -sizes[each])
    alike: defaultdict[tuple[object, ...], list[_Axis]] = defaultdict(list)
    for operand, axis in longer:
        alike["size", sizes[operand, axis]].append((operand, axis))
    for operand, axis in longer:
        if operand in model.inputs:
            alike["axis", axis - trial.values[operand].ndim].append((operand, axis))
    return list(dict.fromkeys([*map(tuple, alike.values()), *((each,) for each in longer)]))


def _cuts(trial: Trial, axes: Sequence[_Axis]) -> Iterator[dict[_Axis, int]]:
    """Yield new sizes for some axes, the boldest first."""
    sizes = {(each, axis): trial.values[each].shape[axis] for each, axis in axes}
    shortest = min(sizes.values())
    for divisor in (8, 2):
        if shortest >= divisor:
            yield {axis: size // divisor for axis, size in sizes.items()}
    if 2 < shortest < 8:
        yield {axis: size - 1 for axis, size in sizes.items()}


def _resized(trial: Trial, sizes: Mapping[_Axis, int], keeps_end: bool) -> Trial | None:
    model, values = trial.model, dict(trial.values)
    for operand in model.inputs:
        shape = [sizes.get((operand, axis), old) for axis, old in enumerate(values[operand].shape)]
        values[operand] = crop(values[operand], shape, keeps_end)
    operations = []
    for operation in model.operations:
        filters = sizes.get((operation.inputs[1], 0)) if operation.type in HAS_FILTERS else None
        inputs = Refit(operation, trial.values, values, keeps_end, filters).inputs()
        values |= {
            each: each.value
            for each in inputs
            if each.value is not None and not isinstance(each.value, Model)
        }
        operations.append(replace(operation, inputs=inputs))
        try:
            values |= _outputs(model, operations[-1], values)
        except (InputError, LibraryError):
            return None
    return trial.edited(operations, model.outputs, trial.positions, values)


def _outputs(
    model: Model, operation: Operation, values: Mapping[Operand, Array]
) -> dict[Operand, Array]:
    """Run one operation on nnsl-ref, which is left to find the shapes of its outputs."""
    part = part_of(model, [operation], values)
    for output in part.model.outputs:
        output.type = output.type.reshaped(())
    results = part.model.compile("nnsl-ref")(*part.job(values)[1])
    if any(new.size == 0 for new in results):
        raise InputError("the cut leaves nothing of an output")
    return dict(zip(operation.outputs, results, strict=True))
