"""Shrinking a model on which a device fails, to the least that still makes it fail.

Nothing here knows what a failure is. The caller's `still_fails` is offered smaller and smaller
trials, each of which nnsl-ref has run, and the last one that it accepts is the result.
"""

import math
from collections.abc import Sequence

from nnsl.analysis.shrinking.operations import shrink_operations
from nnsl.analysis.shrinking.sizes import shrink_sizes
from nnsl.analysis.shrinking.trial import Search, StillFails, Trial
from nnsl.analysis.shrinking.weights import replace_weights
from nnsl.core.model import Array, Model

__all__ = [
    "Search",
    "StillFails",
    "Trial",
    "replace_weights",
    "shrink",
    "shrink_operations",
    "shrink_sizes",
]


def shrink(
    model: Model,
    inputs: Sequence[Array],
    still_fails: StillFails,
    *,
    most_trials: int = 300,
    seconds: float = math.inf,
) -> Trial:
    """Return the smallest form of a failing model, in operations and sizes, that still fails.

    The model itself is taken to fail, and is not tried. After `most_trials` calls of `still_fails`,
    or `seconds`, the smallest so far is returned.
    """
    search = Search(still_fails, most_trials, seconds)
    fewest = shrink_operations(Trial.of(model, inputs), search)
    smallest = shrink_sizes(fewest, search)
    # An operation whose input and output now have the same shape may have become removable.
    return smallest if smallest is fewest else shrink_operations(smallest, search)
