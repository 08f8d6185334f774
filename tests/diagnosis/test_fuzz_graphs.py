"""The fuzzer's graphs, and its judge against devices whose rounding and faults are known."""

import numpy as np
import pytest

from nnsl import Model, OperationType, TensorType
from nnsl.analysis.answers import Answer
from nnsl.analysis.fuzzing import Generator, Graph, Outcome, examiner
from nnsl.analysis.rounding import rounds
from nnsl.analysis.submodels import part_of
from nnsl.core.cases import Case, encode_cases


def test_every_operation_can_be_drawn():
    for name in OperationType.__members__:
        graph = Generator([name]).graph(0)
        assert name in graph.operation_names
        assert len(graph.model.compile("nnsl-ref")(*graph.inputs)) == len(graph.model.outputs)


def test_a_seed_always_gives_the_same_graph():
    def encoded(seed):
        model, inputs = Generator().graph(seed)
        return encode_cases([Case("", model, inputs, [np.zeros(0)] * len(model.outputs))])

    assert encoded(4) == encoded(4) != encoded(5)


@pytest.fixture
def outcome_on(monkeypatch):
    """Judge a graph on a device that is nnsl-ref, but for what `change` does to each result."""

    def outcome(graph, change):
        class Device:
            def __init__(self, *_):
                pass

            def run(self, graphs):
                return [Answer(run_changed(each, change)) for each in graphs]

        monkeypatch.setattr(examiner, "Worker", Device)
        return examiner.Examiner(None, "").examine_whole(graph).outcome

    return outcome


def run_changed(graph, change):
    model = graph.model
    values = {each: each.value for each in model.operands if isinstance(each.value, np.ndarray)}
    values |= dict(zip(model.inputs, graph.inputs, strict=True))
    for index, operation in enumerate(model.operations):
        alone, inputs = part_of(model, [operation], values).job(values)
        results = alone.compile("nnsl-ref")(*inputs)
        for operand, result in zip(operation.outputs, results, strict=True):
            values[operand] = change(model, index, operand, result)
    return [values[each] for each in model.outputs]


def shifted(values, steps):
    limits = np.iinfo(values.dtype)
    return np.clip(values.astype(int) + steps, limits.min, limits.max).astype(values.dtype)


def rounding_otherwise(model, index, operand, values):
    """Half of all 8-bit results are a step off, and relaxed floats are rounded to float16."""
    if values.dtype == np.float32 and model.relaxed:
        return values.astype(np.float16).astype(np.float32)
    if not operand.type.scale or not rounds(model.operations[index]):
        return values
    return shifted(values, np.random.default_rng(index).choice([-1, 0, 0, 1], values.shape))


def test_rounding_that_grows_along_a_graph_is_not_blamed(outcome_on):
    largest = 0
    for seed in range(150):
        graph = Generator().graph(seed)
        assert outcome_on(graph, rounding_otherwise) is Outcome.RIGHT, seed
        expected = graph.model.compile("nnsl-ref")(*graph.inputs)
        for seen, wanted in zip(run_changed(graph, rounding_otherwise), expected, strict=True):
            if seen.dtype.name in ("uint8", "int8"):
                largest = max(largest, np.abs(seen.astype(int) - wanted).max())
    assert largest > 10


def amplifier():
    """Return a sum, and a product that makes each of its steps eight steps."""
    model, type = Model(), TensorType.of("int8", [64], 0.1)
    x, eight = model.input(type), model.constant([80], type)
    model.outputs = [
        model.apply("MUL", model.apply("ADD", x, x, 0, output=type), eight, 0, output=type)
    ]
    return Graph(model, [(np.arange(64) % 9 - 4).astype(np.int8)])


@pytest.mark.parametrize(("steps", "outcome"), [(2, Outcome.RIGHT), (3, Outcome.WRONG)])
def test_an_operation_is_held_to_its_own_tolerance(outcome_on, steps, outcome):
    def change(model, index, operand, values):
        return shifted(values, steps if index == 0 else 0)

    assert outcome_on(amplifier(), change) is outcome


def test_a_small_fault_cannot_hide_in_the_allowance_for_earlier_rounding(outcome_on):
    def change(model, index, operand, values):
        return shifted(values, 7 if index == 1 else 0)

    assert outcome_on(amplifier(), change) is Outcome.WRONG


@pytest.mark.parametrize(("steps", "outcome"), [(4, Outcome.RIGHT), (7, Outcome.WRONG)])
def test_a_device_may_skip_the_last_rounding_across_a_copy_too(outcome_on, steps, outcome):
    """Half a step of the sum is four steps of the product."""
    model, type = Model(), TensorType.of("int8", [64], 0.1)
    x = model.input(type)
    copy = model.apply("RESHAPE", model.apply("ADD", x, x, 0, output=type), [8, 8])
    product = model.apply(
        "MUL", copy, model.constant([80], type.reshaped([1])), 0, output=copy.type
    )
    model.outputs = [copy, product]

    def change(model, index, operand, values):
        return shifted(values, steps if index == 2 else 0)

    assert outcome_on(Graph(model, amplifier().inputs), change) is outcome


def test_a_fault_that_shows_only_while_fused_is_found(outcome_on):
    def change(model, index, operand, values):
        return values if operand in model.outputs else shifted(values, 2)

    assert outcome_on(amplifier(), change) is Outcome.WRONG
