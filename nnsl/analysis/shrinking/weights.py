"""Replacing a failing model's weights and inputs with noise, so that it can be given to others."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from nnsl.analysis.shrinking.refitting import HAS_FILTERS
from nnsl.analysis.shrinking.trial import Search, Trial
from nnsl.core.codes import OperandType, OperationType
from nnsl.core.model import Array, Operand, Operation

# One seed's noise may miss a fault that needs large values, so each is tried with a wider spread.
_SPREADS = (1.0, 2.0, 4.0)

# An operation's index, and the position of one of its inputs.
_Place = tuple[int, int]


def replace_weights(trial: Trial, search: Search) -> tuple[Trial, list[Operand]]:
    """Return a trial that still fails with seeded noise for as many weights and inputs as may be.

    Also return those of its tensors that had to keep their values. Shapes, parameters, and the
    scale and zero point of each tensor are always kept.
    """
    places = _private_places(trial)
    makers = (partial(_with_noise, trial, places, spread) for spread in _SPREADS)
    if noisy := search.first_failing(*makers):
        return noisy, []
    kept = []
    for place in places:
        makers = (partial(_with_noise, trial, [place], spread) for spread in _SPREADS)
        if noisy := search.first_failing(*makers):
            trial = noisy
        else:
            kept.append(place)
    return trial, [trial.model.operations[index].inputs[at] for index, at in kept]


def _private_places(trial: Trial) -> list[_Place]:
    """Return where each weight and input is first read. Bodies of IF and WHILE count as weights."""
    places: dict[Operand, _Place] = {}
    for index, operation in enumerate(trial.model.operations):
        for position, operand in enumerate(operation.inputs):
            is_given = operand in trial.model.inputs
            if is_given or (operand.value is not None and _is_learned(operation, position)):
                places.setdefault(operand, (index, position))
    return list(places.values())


def _is_learned(operation: Operation, position: int) -> bool:
    type = operation.inputs[position].type
    if type.code is not OperandType.TENSOR_INT32:
        return type.code.is_tensor or type.code is OperandType.MODEL
    has_bias = operation.type in {*HAS_FILTERS, OperationType.DEPTHWISE_CONV_2D}
    is_table = operation.type in (OperationType.GATHER, OperationType.EMBEDDING_LOOKUP)
    is_bias = (has_bias and position == 2) or operation.type.name.endswith("LSTM")
    return is_bias or (is_table and position < 2)


def _with_noise(trial: Trial, places: Collection[_Place], spread: float) -> Trial | None:
    model = trial.model
    changes: dict[Operand, Array] = {}
    swaps: dict[Operand, Operand] = {}
    for index, position in places:
        operand = model.operations[index].inputs[position]
        if operand not in trial.values:
            return None
        random = np.random.default_rng([index, position, round(spread)])
        swaps[operand] = swap = replace(operand)
        if scales := operand.type.channel_scales:
            # Each channel's scale gives away its largest weight.
            noise = _rough(np.median(scales)) * random.uniform(0.5, 1.5, len(scales))
            swap.type = replace(swap.type, channel_scales=tuple(noise.tolist()))
        changes[swap] = _noise_like(trial.values[operand], operand.type.zero_point, spread, random)
    operations = [
        replace(each, inputs=tuple(swaps.get(operand, operand) for operand in each.inputs))
        for each in model.operations
    ]
    return trial.edited(operations, model.outputs, trial.positions, changes)


def _noise_like(values: Array, zero: int, spread: float, random: np.random.Generator) -> Array:
    """Return noise with roughly the mean and the deviation of some values, and no more of them."""
    if values.dtype.kind == "b":
        return np.asarray(random.random(values.shape) < 0.5)
    real = np.nan_to_num(values.astype(np.float64), posinf=0, neginf=0) - zero
    least = 0.0 if values.dtype.kind == "f" else 2.0
    deviation = _rough(max(real.std(), abs(real.mean()) / 4, least)) or 1.0
    noise = random.normal(_rough(real.mean()), deviation * spread, values.shape)
    if (real >= 0).all():  # Roots, logarithms and indexes need that.
        noise = np.abs(noise)
    if values.dtype.kind == "f":
        largest = float(np.finfo(values.dtype).max)
        return np.asarray(np.clip(noise, -largest, largest), values.dtype)
    limits = np.iinfo(values.dtype)
    # Symmetric weights stop at -127.
    lowest = limits.min if values.min() == limits.min else limits.min + 1
    return np.asarray(np.clip(np.round(noise + zero), lowest, limits.max), values.dtype)


def _rough(number: float) -> float:
    """Round to one significant digit."""
    return float(f"{number:.0e}")
