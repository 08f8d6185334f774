"""Shows how compiling and running a model grow with its number of operations."""

import ctypes
import statistics
import time
from collections.abc import Callable

import numpy as np
from nnsl_native import core

from nnsl import Model, Operand, TensorType
from nnsl.paths import Binary, binary_path

_LENGTHS, _ROUNDS = (10_000, 100_000), 7
_TYPE = TensorType.of("float32", [4, 4])


def additions(model: Model, x: Operand, length: int) -> Operand:
    """Add a chain of ADDs."""
    last, none = x, model.constant(0)
    for _ in range(length):
        last = model.apply("ADD", last, x, none)
    return last


def mixture(model: Model, x: Operand, length: int) -> Operand:
    """Add operations that give every pass something to do: transposes, views and short chains."""
    order, shape, none, beta = (model.constant(each) for each in ([1, 0], [4, 4], 0, 1.0))
    last = x
    for _ in range(length // 5):
        moved = model.apply("TANH", model.apply("TRANSPOSE", last, order))
        shares = model.apply("SOFTMAX", model.apply("RESHAPE", moved, shape), beta)
        last = model.apply("ADD", shares, x, none)
    return last


def branches(model: Model, x: Operand, length: int) -> Operand:
    """Add operations side by side, whose results are all alive until one operation joins them."""
    return model.apply("CONCATENATION", *(model.apply("ABS", x) for _ in range(length)), 1)


def draft_of(add: Callable[[Model, Operand, int], Operand], length: int) -> core.Draft:
    """Return a model with its operations in reverse order, which is the worst for sorting them."""
    model = Model()
    model.outputs = [add(model, model.input(_TYPE), length)]
    model.operations.reverse()
    return model.draft()


def seconds(library: core.Library, draft: core.Draft) -> tuple[float, float]:
    """Return how long building and compiling the model takes, and how long its first run does."""
    arrays = [np.zeros(_TYPE.shape, np.float32)], [np.ones(16 * _LENGTHS[-1], np.float32)]
    # Otherwise the short model alone would get memory that is already mapped, from the last round.
    ctypes.CDLL(None).malloc_trim(0)
    start = time.perf_counter()
    compilation = library.compile(draft, ["nnsl-cpu"], None, b"")
    compiled = time.perf_counter()
    compilation.run(*arrays)
    return compiled - start, time.perf_counter() - compiled


def main() -> None:
    """Print the times of two lengths of each kind of model, and their ratios."""
    library = core.Library(str(binary_path(Binary.LIBRARY)))
    print(f"| Model | Step | {_LENGTHS[0]:,} operations, ms | {_LENGTHS[1]:,}, ms | Ratio |")
    for add in (additions, mixture, branches):
        drafts = [draft_of(add, length) for length in _LENGTHS]
        rounds = [[seconds(library, draft) for draft in drafts] for _ in range(_ROUNDS)]
        for kind, step in enumerate(("compile", "first run")):
            short, long = (
                statistics.median(each[side][kind] for each in rounds) * 1e3 for side in (0, 1)
            )
            print(f"| {add.__name__} | {step} | {short:.1f} | {long:.1f} | {long / short:.1f} |")


if __name__ == "__main__":
    main()
