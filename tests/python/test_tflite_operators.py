"""Each operator that the mapping takes, against LiteRT's own kernel."""

import numpy as np
import pytest
from nnsl_native import core

import nnsl
from checks import tflite_table

pytest.importorskip("ai_edge_litert")

from tests.support.tflite_cases import CASES, Case
from tests.support.tflite_cases.layers import projected_byte_lstm


@pytest.mark.parametrize("case", CASES, ids=[each.name for each in CASES])
def test_an_operator_gives_tflites_outputs(tmp_path, case):
    (path := tmp_path / "one.tflite").write_bytes(case.content)
    draw = np.random.default_rng(0)
    # The second call shows whether a recurrent operator has kept its state.
    calls = [case.noise(draw), case.noise(draw)]
    expected = case.expected(calls)
    compiled = nnsl.load_tflite(path).compile("nnsl-ref")
    for inputs, outputs in zip(calls, expected, strict=True):
        case.check(compiled(*inputs), outputs)


def test_a_hidden_state_before_a_projection_saturates_as_in_tflite(tmp_path):
    test_an_operator_gives_tflites_outputs(tmp_path, Case(projected_byte_lstm(-60)))
    (tmp_path / "one.tflite").write_bytes(Case(projected_byte_lstm(-128)).content)
    with pytest.raises(nnsl.NnslError, match="zero point -128"):
        nnsl.load_tflite(tmp_path / "one.tflite")


def test_no_operator_is_without_a_case():
    # A sparse input has the first of these, and the others need a graph around them, which
    # test_tflite_graphs.py has.
    elsewhere = {"DENSIFY", "TFLite_Detection_PostProcess"}
    elsewhere |= {"MaxPoolingWithArgmax2D", "MaxUnpooling2D"}
    elsewhere |= {"BROADCAST_ARGS", "RANGE", "STABLEHLO_IOTA", "IF", "WHILE", "STABLEHLO_WHILE"}
    elsewhere |= {"ASSIGN_VARIABLE", "CALL_ONCE", "READ_VARIABLE", "VAR_HANDLE"}
    assert {each.name for each in CASES} == set(core.mapped_operators()) - elsewhere


@pytest.mark.parametrize(
    "case", [each for each in CASES if "LSTM" in each.name and len(each.arguments) > 4]
)
def test_an_8_bit_lstm_has_a_form_without_int16_that_is_nearly_as_exact(tmp_path, case):
    (path := tmp_path / "one.tflite").write_bytes(case.content)
    draw = np.random.default_rng(0)
    calls = [case.noise(draw) for _ in range(4)]
    model = nnsl.load_tflite(path).suited_to(
        lambda form: ["no" if each.type.dtype == np.int16 else None for each in form.operands]
    )
    assert model.relaxed and not any(each.type.dtype == np.int16 for each in model.operands)
    compiled = model.compile("nnsl-ref")
    for inputs, (expected,) in zip(calls, case.expected(calls), strict=True):
        np.testing.assert_allclose(compiled(*inputs)[0].astype(int), expected, atol=3)


def test_the_table_of_operators_is_current():
    rendered = tflite_table.render(tflite_table.stored_peers())
    assert tflite_table.PAGE.read_text() == rendered, "run python -m checks.tflite_table"
