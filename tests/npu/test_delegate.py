"""Real models through TFLite's delegate. docs/results.md gives the larger ones, which are slow."""

import re

import pytest

# The most steps by which an output may differ from the reference kernels'.
BOUND = 10
IMAGE_MODELS = ["mobilenet_v1_0.25_128_quant", "pretrainedResnet_quant", "vww_96_int8"]
RUNS = [("npu", "ad01_int8"), ("npu", IMAGE_MODELS[0])]
RUNS += [("htp", name) for name in ("ad01_int8", "kws_ref_model", *IMAGE_MODELS)]


@pytest.mark.parametrize(("fixture", "name"), RUNS)
def test_a_model_runs_wholly_on_an_npu(outside_tool, models, request, fixture, name):
    pytest.importorskip("ai_edge_litert")
    device = request.getfixturevalue(fixture)
    image = ["--image", models / "grace_hopper.bmp"] * (name in IMAGE_MODELS)
    done = outside_tool(
        "tflite_client.py",
        models / f"{name}.tflite",
        "--device",
        device,
        *image,
        NNSL_DEVICES=device,
    )
    assert re.match(r"delegated (\d+) of \1 operators in 1 partition", done.stdout), done.stderr
    found = re.search(r"max difference (\d+), .* argmax (\d+) \(reference (\d+)\)", done.stdout)
    assert int(found[1]) <= BOUND
    # That one reconstructs its input, and has no classes.
    assert found[2] == found[3] or name == "ad01_int8"
