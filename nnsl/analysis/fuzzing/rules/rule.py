"""What a rule is, and how a family of operations lists its rules."""

from collections.abc import Callable
from dataclasses import dataclass

from nnsl.analysis.fuzzing.builder import FLOATS, QUANTIZED, Builder
from nnsl.core.model import Operand

REALS = (*FLOATS, *QUANTIZED)
NUMBERS = (*REALS, "int32")
ANY_RANK, UP_TO_RANK_4, IMAGES = range(1, 6), range(1, 5), range(4, 5)

# Given an operation's name and a tensor, this adds the operation and returns its main result.
Draw = Callable[[Builder, str, Operand], Operand]


@dataclass(frozen=True)
class Rule:
    """How to add one operation that reads a tensor of one of these `dtypes` and `ranks`.

    `weight` says how often it is chosen among the rules that suit a tensor.
    """

    name: str
    draw: Draw
    dtypes: tuple[str, ...]
    ranks: range
    weight: float

    def suits(self, x: Operand) -> bool:
        """Whether the operation can read this tensor."""
        return x.type.dtype.name in self.dtypes and len(x.type.shape) in self.ranks


class Rules(list[Rule]):
    """The rules of one family of operations."""

    def of(
        self, names: str, dtypes: tuple[str, ...], ranks: range = UP_TO_RANK_4, weight: float = 1
    ) -> Callable[[Draw], Draw]:
        """Return a decorator that makes a function the rule of these space-separated operations."""

        def register(draw: Draw) -> Draw:
            self.extend(Rule(name, draw, dtypes, ranks, weight) for name in names.split())
            return draw

        return register


def any_axis(builder: Builder, x: Operand) -> int:
    """Return an axis of `x`, which is sometimes counted from the end."""
    rank = len(x.type.shape)
    return builder.dice.below(rank) - builder.dice.pick(0, 0, rank)


def any_activation(builder: Builder) -> int:
    """Return the code of a fused activation, or of none."""
    return builder.dice.pick(0, 0, 0, 1, 1, 2, 3, 3)
