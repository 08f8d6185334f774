"""Rules for IF and WHILE, whose subgraphs are one or two element-wise operations."""

import numpy as np

from nnsl.analysis.fuzzing.builder import BOOL, INT32, Builder
from nnsl.analysis.fuzzing.rules.rule import REALS, Rules
from nnsl.core.model import Model, Operand, TensorType

rules = Rules()

_FLAG = BOOL.reshaped([1])


def _step(builder: Builder, model: Model, type: TensorType) -> Operand:
    """Add two inputs of this type to a subgraph, and return a result of the same type."""
    left, right = model.input(type), model.input(type)
    name = builder.dice.pick("ADD", "SUB", "MAXIMUM", "MINIMUM")
    activation = [builder.dice.pick(0, 1)] if name in ("ADD", "SUB") else []
    return model.apply(name, left, right, *activation, output=type)


@rules.of("IF", REALS, weight=0.2)
def _branch(builder: Builder, name: str, x: Operand) -> Operand:
    branches = [Model(relaxed=builder.model.relaxed) for _ in range(2)]
    for branch in branches:
        branch.outputs = [_step(builder, branch, x.type)]
    flag = builder.tensor(np.array([builder.dice.chance(0.5)]), BOOL, builder.dice.chance(0.2))
    other = builder.partner(x, x.type.shape, keeps_type=True)
    return builder.add(name, [flag, *branches, x, other], [x.type])[0]


@rules.of("WHILE", REALS, weight=0.2)
def _loop(builder: Builder, name: str, x: Operand) -> Operand:
    # Some NPUs have no int32 arithmetic, so half of the loops count in floats.
    counter = builder.dice.pick(INT32, TensorType.of("float16")).reshaped([1])
    condition, body = (Model(relaxed=builder.model.relaxed) for _ in range(2))
    left, _, _ = (condition.input(each) for each in (counter, x.type, x.type))
    zero = condition.constant([0], counter)
    condition.outputs = [condition.apply("GREATER", left, zero, output=_FLAG)]
    fewer = body.apply("SUB", body.input(counter), body.constant([1], counter), 0, output=counter)
    body.outputs = [fewer, _step(builder, body, x.type)]
    turns = builder.tensor(np.array([builder.dice.below(3)]), counter, is_constant=False)
    other = builder.partner(x, x.type.shape, keeps_type=True)
    return builder.add(name, [condition, body, turns, x, other], [counter, x.type])[1]
