"""For each of NNAPI's operations, a rule that adds it to a graph with random parameters."""

from nnsl.analysis.fuzzing.builder import Builder, require
from nnsl.analysis.fuzzing.rules import control, detection, elementwise, layers, movement, recurrent
from nnsl.analysis.fuzzing.rules.rule import Rule
from nnsl.core.model import Operand

RULES: dict[str, Rule] = {
    rule.name: rule
    for family in (elementwise, layers, movement, recurrent, detection, control)
    for rule in family.rules
}


def drawn(builder: Builder, name: str, x: Operand) -> Operand:
    """Add the named operation on `x` with random parameters, or give up if it cannot read `x`."""
    require(RULES[name].suits(x))
    return RULES[name].draw(builder, name, x)
