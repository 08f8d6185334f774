"""Random graphs from seeds: small ones over all operations, idioms, and parts of networks."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from nnsl.analysis.fuzzing.builder import Builder, UnsuitableError, require
from nnsl.analysis.fuzzing.dice import Dice
from nnsl.analysis.fuzzing.graph import Graph
from nnsl.analysis.fuzzing.idioms import IDIOMS
from nnsl.analysis.fuzzing.networks import BLOCKS
from nnsl.analysis.fuzzing.rules import RULES
from nnsl.analysis.fuzzing.rules.rule import REALS, Rule
from nnsl.core.model import Operand
from nnsl.errors import InputError

# The element types that a graph may start from, and how often each is chosen.
DTYPES = {"uint8": 6, "int8": 6, "float16": 3, "float32": 3, "int32": 1, "bool": 0.5}
# The most elements that a graph's tensors have, and how often each limit is chosen.
_MAX_ELEMENTS = {512: 8, 4096: 10, 16384: 2, 65536: 0.2}
_NETWORK_SHARE, _IDIOM_SHARE, _RELAXED_SHARE = 0.25, 0.15, 0.8
_MAX_TRIES = 2000


@dataclass(frozen=True)
class Generator:
    """Makes the same graph from the same seed.

    With `operations`, each graph is small and has one of them. With `dtypes`, a graph's first input
    has one of those element types.
    """

    operations: Sequence[str] = ()
    dtypes: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in self.operations:
            if name not in RULES:
                raise InputError(f"NNAPI has no operation {name!r}")
        for dtype in self.dtypes:
            if dtype not in DTYPES:
                raise InputError(f"the type {dtype!r} is none of {', '.join(DTYPES)}")
        if not self._wanted_rules():
            names, dtypes = (" or ".join(each) for each in (self.operations, self.dtypes))
            raise InputError(f"there is no {names} of {dtypes} to fuzz")

    def graph(self, seed: int) -> Graph:
        """Return the graph of a seed."""
        dice = Dice(seed)
        grow: Callable[[Builder, Rule], None] = self._small
        if not self.operations and self._dtypes_among(REALS):
            shares = {self._network: _NETWORK_SHARE, self._idioms: _IDIOM_SHARE}
            grow = dice.weighted({**shares, self._small: 1 - sum(shares.values())})
        rule = RULES[dice.weighted(self._wanted_rules())]
        for _ in range(_MAX_TRIES):
            builder = Builder(dice, dice.weighted(_MAX_ELEMENTS), dice.chance(_RELAXED_SHARE))
            with suppress(UnsuitableError):
                grow(builder, rule)
                return builder.finish(share_exposed=dice.pick(0, 0, 0, 0.25))
        raise InputError(f"no valid graph with {rule.name} was found for the seed {seed}")

    def _dtypes_among(self, allowed: Sequence[str]) -> dict[str, float]:
        return {each: DTYPES[each] for each in self.dtypes or DTYPES if each in allowed}

    def _wanted_rules(self) -> dict[str, float]:
        rules = (RULES[name] for name in self.operations or RULES)
        return {rule.name: rule.weight for rule in rules if self._dtypes_among(rule.dtypes)}

    def _small(self, builder: Builder, wanted: Rule) -> None:
        """Add the wanted operation, with up to five others before and after it."""
        dice = builder.dice
        rank = dice.weighted({each: 0.2 if each > 4 else each for each in wanted.ranks})
        dtype = dice.weighted(self._dtypes_among(wanted.dtypes))
        x = builder.input(dtype, _shape(dice, rank, builder.max_elements))
        for _ in range(dice.pick(0, 0, 1, 1, 2)):
            x = _extended(builder, x)
        require(wanted.suits(x))
        x = wanted.draw(builder, wanted.name, x)
        for _ in range(dice.pick(0, 1, 1, 2, 3)):
            x = _extended(builder, x)

    def _idioms(self, builder: Builder, _: Rule) -> None:
        """Add up to three idioms, now and then with any other operation before or after one."""
        dice = builder.dice
        shape = _shape(dice, dice.pick(2, 3, 3, 4, 4), builder.max_elements)
        x = builder.input(dice.weighted(self._dtypes_among(REALS)), shape)
        for _turn in range(dice.pick(1, 1, 2, 3)):
            other = _extended(builder, x) if dice.chance(0.3) else x
            x = dice.weighted(IDIOMS)(builder, other if RULES["MEAN"].suits(other) else x)
        if dice.chance(0.3):
            _extended(builder, x)

    def _network(self, builder: Builder, _: Rule) -> None:
        """Add up to four blocks, now and then with any other operation between them."""
        dice = builder.dice
        builder.max_elements = max(builder.max_elements, 4096)
        side = dice.pick(4, 6, 7, 8, 8, 12, 14, 16, 20, 28, 32)
        shape = [dice.pick(1, 1, 1, 1, 2), side, dice.pick(side, side, side, dice.size())]
        if dice.chance(0.15):
            # Models of audio and of text have images of one row or one column.
            shape[dice.pick(1, 1, 2)] = 1
        x = builder.input(
            dice.weighted(self._dtypes_among(REALS)), [*shape, dice.pick(3, 4, 8, 16, 32)]
        )
        for _turn in range(dice.pick(1, 1, 2, 2, 3, 4)):
            with suppress(UnsuitableError):
                x = dice.weighted(BLOCKS)(builder, x)
            if dice.chance(0.2):
                other = _extended(builder, x)
                x = other if RULES["CONV_2D"].suits(other) else x
        require(len(builder.model.operations) > 1)


def _shape(dice: Dice, rank: int, max_elements: int) -> list[int]:
    shape = [dice.size() for _ in range(rank)]
    if rank >= 4:
        shape[0] = dice.pick(1, 1, 1, 1, 2, 3, 4)
    elif dice.chance(0.1):
        shape[dice.below(rank)] = dice.pick(100, 128, 255, 256, 1001)
    # Leaving room lets an operation enlarge the tensor.
    while math.prod(shape) > max_elements / 2:
        axis = dice.below(rank)
        shape[axis] = -(-shape[axis] // 2)
    return shape


def _extended(builder: Builder, x: Operand) -> Operand:
    """Add any operation, and return its result. Most read `x`, and some an earlier tensor."""
    dice = builder.dice
    for _ in range(10):
        source = dice.pick(*builder.tensors) if dice.chance(0.2) else x
        if suited := {name: rule.weight for name, rule in RULES.items() if rule.suits(source)}:
            name = dice.weighted(suited)
            with suppress(UnsuitableError):
                return RULES[name].draw(builder, name, source)
    return x
