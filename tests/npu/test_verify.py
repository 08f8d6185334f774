"""NNSL_VERIFY fails a compilation that an NPU gets wrong, and lets a right one through."""

import numpy as np
import pytest

from nnsl import Model, load_tflite
from nnsl.analysis.probe import Place, Stage, open_probe
from tests.npu.fault_cases import FAULTS


def verified(model, device):
    inputs = [np.zeros(each.type.shape, each.type.dtype) for each in model.inputs]
    with open_probe(Place(seconds=120), device) as probe:
        (answer,) = probe.run([(model, inputs)], [device])
    return answer


@pytest.fixture(autouse=True)
def verifying(monkeypatch):
    monkeypatch.setenv("NNSL_VERIFY", "1")


@pytest.mark.parametrize("fault", ["htp-folded-clip", "htp-short-rows", "vsi-merged-pad"])
def test_a_wrong_graph_fails_to_compile_and_a_right_one_does_not(request, monkeypatch, fault):
    device = request.getfixturevalue("npu" if fault.startswith("vsi") else "htp")
    model = Model()
    model.outputs = [FAULTS[fault](model)]
    assert not verified(model, device).failure
    monkeypatch.setenv("NNSL_FAULTS", f"-{fault}")
    answer = verified(model, device)
    assert answer.stage is Stage.COMPILING
    assert "NNSL_VERIFY rejects" in answer.failure and "from nnsl-ref's" in answer.failure
    monkeypatch.setenv("NNSL_VERIFY", "0")
    assert not verified(model, device).failure


@pytest.mark.parametrize("name", ["vww_96_int8", "face_detection_short_range"])
def test_rounding_that_grows_along_a_network_is_no_fault(models, htp, name):
    assert not verified(load_tflite(models / f"{name}.tflite", relaxed=True), htp).failure
