"""`compare` and `eval` on models that are split, resized or have state."""

import json

import numpy as np
import pytest

from nnsl.analysis.evaluation import evaluate

pytest.importorskip("ai_edge_litert")

from tests.support.tflite_graphs import accumulating, spectrum


def test_a_split_and_resized_model_is_compared_and_evaluated(write, run_nnsl, tmp_path):
    path = write(spectrum())
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(5, 3, 2, 4)))

    def found(*arguments):
        options = "--split", "--shape", "3,2,4", "--json"
        done = run_nnsl(*arguments, path, *options, cwd=tmp_path, NNSL_DEVICES="nnsl-cpu,nnsl-ref")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    compared, evaluated = found("compare"), found("eval", "--data", "x.npy")
    assert compared["in_litert"] == evaluated["in_litert"] == ["RFFT2D", "COMPLEX_ABS"]
    types = [[layer["type"] for layer in piece["layers"]] for piece in compared["pieces"]]
    assert types == [["TANH"], ["RESHAPE"]]
    assert evaluated["samples"] == 5 and evaluated["outputs"][0]["max_error"] < 1e-5


def test_no_sample_starts_from_the_state_of_another(write, tmp_path):
    """The variable starts as 10, 20, 30. Carried over, the second sample would rank 0 first."""
    np.save(tmp_path / "x.npy", np.float32([[100, 0, 0], [0, 0, 0], [0, 15, 0]]))
    found = evaluate(write(*accumulating()), tmp_path / "x.npy")
    assert [(each.top[0], each.reference_top[0]) for each in found.results] == [
        (0, 0),
        (2, 2),
        (1, 1),
    ]
