"""For each of NNAPI's operations, a rule that adds it to a graph with random parameters."""

from nnsl.analysis.fuzzing.rules import control, detection, elementwise, layers, movement, recurrent
from nnsl.analysis.fuzzing.rules.rule import Rule

RULES: dict[str, Rule] = {
    rule.name: rule
    for family in (elementwise, layers, movement, recurrent, detection, control)
    for rule in family.rules
}
