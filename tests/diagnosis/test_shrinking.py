import numpy as np
import pytest

from nnsl import Model, TensorType, load_tflite
from nnsl.analysis.shrinking import Search, Trial, replace_weights, shrink
from nnsl.importers.inputs import noise_inputs


def kinds(trial):
    return [operation.type.name for operation in trial.model.operations]


def feeds(trial, first, second):
    """Whether an operation of one kind writes a hidden tensor that one of another kind reads."""
    operations = trial.model.operations
    return any(
        a.outputs[0] in b.inputs and a.outputs[0] not in trial.model.outputs
        for a in operations
        for b in operations
        if (a.type.name, b.type.name) == (first, second)
    )


def head():
    model, random = Model(), np.random.default_rng(0)
    x = model.input(TensorType.of("float32", [1, 12, 12, 16]))
    weights = random.normal(size=(24, 3, 3, 16))
    x = model.apply("CONV_2D", x, weights, random.normal(size=24), 1, 2, 2, 0)
    x = model.apply("RESIZE_BILINEAR", x, 12, 12)
    x = model.apply("MUL", model.apply("TANH", x), random.normal(size=24), 0)
    x = model.apply("RESHAPE", x, [1, 144, 24])
    x = model.apply("STRIDED_SLICE", x, [0, 0, 8], [1, 144, 24], [1, 1, 1], 0, 0, 0)
    x = model.apply("RESHAPE", x, [1, 144, 4, 4])
    x = model.apply("TRANSPOSE", x, [0, 1, 3, 2])
    x = model.apply("SLICE", x, [0, 72, 0, 0], [1, 72, 4, -1])
    model.outputs = [model.apply("FULLY_CONNECTED", x, random.normal(size=(6, 16)), [0.0] * 6, 0)]
    return model, noise_inputs([model.inputs[0].type])


def test_a_fault_between_two_operations_keeps_just_those_and_their_hidden_tensor():
    small = shrink(*head(), lambda trial: feeds(trial, "STRIDED_SLICE", "RESHAPE"))
    assert (kinds(small), small.positions) == (["STRIDED_SLICE", "RESHAPE"], (5, 6))
    assert [each.size for each in small.inputs] == [1]


def test_every_operation_of_a_chain_follows_the_cuts():
    model, inputs = head()
    offered = []

    def still_fails(trial):
        offered.append(trial)
        return len(trial.positions) == len(model.operations)

    small = shrink(model, inputs, still_fails)
    assert max(value.size for value in small.values.values()) <= 9
    for trial in offered:
        for seen, expected in zip(
            trial.model.compile("nnsl-ref")(*trial.inputs), trial.expected, strict=True
        ):
            np.testing.assert_array_equal(seen, expected)


def test_an_operation_in_the_middle_is_bypassed():
    def still_fails(trial):
        return feeds(trial, "RESIZE_BILINEAR", "MUL") or (
            feeds(trial, "RESIZE_BILINEAR", "TANH") and feeds(trial, "TANH", "MUL")
        )

    assert kinds(shrink(*head(), still_fails)) == ["RESIZE_BILINEAR", "MUL"]


@pytest.mark.parametrize("seed", range(5))
def test_one_bad_element_and_a_needed_multiple_are_kept(seed):
    model, values = Model(), np.zeros((16, 32), np.float32)
    values.flat[np.random.default_rng(seed).integers(values.size)] = 7
    model.outputs = [model.apply("NEG", model.input(TensorType.of("float32", values.shape)))]
    small = shrink(
        model, [values], lambda trial: trial.inputs[0].any() and trial.inputs[0].shape[1] % 8 == 0
    )
    assert small.inputs[0].shape == (1, 8) and small.expected[0].min() == -7


def test_the_budget_is_kept():
    offered = []
    small = shrink(*head(), lambda trial: bool(offered.append(trial)), most_trials=4)
    assert len(offered) == 4 and len(small.positions) == 10


def test_a_real_model_with_per_channel_weights_shrinks_and_loses_its_weights(models):
    model = load_tflite(models / "kws_ref_model.tflite")

    def still_fails(trial):
        return feeds(trial, "DEPTHWISE_CONV_2D", "CONV_2D")

    small = shrink(model, noise_inputs([model.inputs[0].type]), still_fails)
    assert kinds(small) == ["DEPTHWISE_CONV_2D", "CONV_2D"] and small.inputs[0].size == 1
    noisy, kept = replace_weights(small, Search(still_fails))
    old, new = (each.model.operations[0].inputs[1] for each in (small, noisy))
    assert not kept and (old.value != new.value).any()
    assert old.type.channel_scales != new.type.channel_scales


def test_only_the_weights_that_the_fault_needs_are_kept():
    trial = Trial.of(*head())
    secret = trial.model.operations[0].inputs[1].value

    def still_fails(each):
        return np.array_equal(each.model.operations[0].inputs[1].value, secret)

    noisy, kept = replace_weights(trial, Search(still_fails))
    assert kept == [noisy.model.operations[0].inputs[1]]
    assert not np.isin(noisy.inputs[0], trial.inputs[0]).any()
    old, new = (each.model.operations[-1].inputs[1].value for each in (trial, noisy))
    assert not np.isin(new, old).any()
