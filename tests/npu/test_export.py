import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import pytest

import nnsl
from nnsl.analysis.export import Format, export_model
from nnsl.importers.inputs import noise_inputs

PROJECT = Path(__file__).parents[2]


@pytest.mark.parametrize("format", ["qnn-context", "qnn-cpp"])
@pytest.mark.parametrize("name", ["mobilenet_v1_0.25_128_quant", "pretrainedResnet_quant"])
def test_an_export_gives_the_direct_runs_bytes_in_a_fresh_process(
    htp, run, run_nnsl, models, tmp_path, name, format
):
    path = models / f"{name}.tflite"
    np.save(tmp_path / "x.npy", noise_inputs([nnsl.load_tflite(path).inputs[0].type])[0])
    run_nnsl(
        "run",
        path,
        "--device",
        htp,
        "--input",
        "x.npy",
        "--save",
        "wanted.npz",
        cwd=tmp_path,
        NNSL_QNN_SOC="SM8550",
    ).check_returncode()
    done = run_nnsl("export", path, "--format", format, "--soc", "sm8550", "-o", tmp_path / "out")
    assert (done.returncode, done.stderr) == (0, "")
    files = [tmp_path / each for each in ("out", "x.npy", "y.npy")]
    done = run(sys.executable, "-m", "benchmarks.direct_qnn", *files, cwd=PROJECT)
    assert done.returncode == 0, done.stderr
    wanted = np.load(tmp_path / "wanted.npz")["arr_0"]
    assert np.ptp(wanted.astype(int)) > 0 and np.load(files[2]).tobytes() == wanted.tobytes()


@pytest.mark.parametrize(("soc", "chip"), [("QCS6490", "QCS6490"), ("SM8750P", "SM8750")])
def test_a_chip_may_be_named_as_its_board_names_it(htp, run_nnsl, models, tmp_path, soc, chip):
    model, out = models / "ad01_int8.tflite", tmp_path / "out"
    run_nnsl("export", model, "--format=qnn-context", "--soc", soc, "-o", out).check_returncode()
    assert f"emulator of {chip} " in json.loads((tmp_path / "out.json").read_text())["target"]


def test_exported_source_holds_exact_scales_and_none_of_the_models_text(htp, tmp_path):
    model, scale = nnsl.Model(), float(np.float32(1 / 3))
    x = model.input(nnsl.TensorType.of("uint8", [4], scale, 7))
    x.name = '"); system("boom'
    model.outputs = [model.apply("RELU", x, output=x.type)]
    described = export_model(model, htp, Format.QNN_CPP, tmp_path)
    source = (tmp_path / "model.cpp").read_text()
    assert "{0x1.555556p-2f, -7}" in source and float.fromhex("0x1.555556p-2") == scale
    assert "boom" not in source and json.loads(described.read_text())["inputs"][0]["name"] == x.name


def test_a_network_binary_is_the_one_that_the_cache_holds(npu, models, tmp_path):
    model = nnsl.load_tflite(models / "ad01_int8.tflite")
    record = json.loads(export_model(model, npu, Format.NBG, tmp_path / "model.nb").read_text())
    binary = (tmp_path / "model.nb").read_bytes()
    assert "PID0X9F" in record["target"] and record["sha256"] == hashlib.sha256(binary).hexdigest()
    model.compile(npu, cache_dir=tmp_path / "cache")
    assert binary in next((tmp_path / "cache").iterdir()).read_bytes()


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("ad01_int8", ["--soc", "SM1"], "there is no SoC 'SM1'; there are SM8350"),
        ("ad01_int8", ["--device", "nnsl-cpu"], "nnsl-cpu"),
        ("face_detection_short_range", [], "the model is not relaxed"),
    ],
)
def test_a_refused_export_writes_nothing(htp, run_nnsl, models, tmp_path, name, arguments, cause):
    done = run_nnsl(
        "export",
        models / f"{name}.tflite",
        "--format=qnn-context",
        "-o",
        tmp_path / "out",
        *arguments,
    )
    assert done.returncode == 2 and cause in done.stderr and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_a_files_states_are_exported_as_further_inputs_and_outputs(htp, models, tmp_path):
    model = nnsl.load_tflite(models / "trained_lstm.tflite", relaxed=True)
    record = json.loads(export_model(model, htp, Format.QNN_CPP, tmp_path / "open").read_text())
    for side in ("inputs", "outputs"):
        assert [each["shape"] for each in record[side]].count([1, 20]) == 2
    model.states = []
    with pytest.raises(nnsl.InputError, match="an LSTM's fixed first state"):
        export_model(model, htp, Format.QNN_CPP, tmp_path / "fixed")
