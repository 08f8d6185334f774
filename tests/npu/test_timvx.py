"""What is particular to the VeriSilicon back end."""

import ctypes as c
import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import nnsl
from benchmarks.direct_timvx import DirectModel
from nnsl.analysis.export import Format, export_model
from nnsl.paths import binary_path
from tests.support.table import Table

PROJECT = Path(__file__).parents[2]


def relu(size=4):
    model = nnsl.Model()
    model.outputs = [model.apply("RELU", model.input(nnsl.TensorType.of("float32", [size])))]
    return model


@pytest.fixture
def run_in_memory(npu, tmp_path, monkeypatch):
    """Return the table, and a function that runs RELU and tells how many arguments stayed put."""
    monkeypatch.setenv("NNSL_TRACE", str(tmp_path / "trace"))
    monkeypatch.setenv("NNSL_DEVICES", npu)
    # A copy is loaded afresh, so it reads the settings.
    table = Table(shutil.copy(binary_path("library"), tmp_path))
    compilation = table.unfinished_compilation(table.model((10,)))
    table.must.Compilation_setCaching(compilation, bytes(tmp_path), c.create_string_buffer(32))
    table.must.Compilation_finish(compilation)
    draw = np.random.default_rng(0)

    def run(memory, source=0, target=16, length=16):
        handle, shared = memory
        values = shared[source : source + 10] = draw.normal(size=10).astype(np.float32)
        before, execution = shared.copy(), table.get("Execution_create", compilation)
        table.must.Execution_enableInputAndOutputPadding(execution, True)
        table.must.Execution_setInputFromMemory(execution, 0, None, handle, source * 4, length * 4)
        table.must.Execution_setOutputFromMemory(execution, 0, None, handle, target * 4, length * 4)
        table.must.Execution_compute(execution)
        table.Execution_free(execution)
        before[target : target + 10] = np.maximum(values, 0)
        assert (shared == before).all()
        return json.loads((tmp_path / "trace").read_text().splitlines()[-1]).get("in_place", 0)

    return table, run


def test_memory_that_comes_again_is_used_in_place(run_in_memory):
    table, run = run_in_memory
    first, second = (table.memory(np.ones(64, np.float32)) for _ in range(2))
    assert [run(each) for each in (first, first, first, second, first)] == [0, 2, 2, 0, 2]
    table.Memory_free(first[0])
    assert [run(second) for _ in range(5)] == [0, 0, 0, 2, 2]


@pytest.mark.parametrize(("place", "count"), [({"target": 17}, 1), ({"length": 10}, 0)])
def test_a_buffer_without_alignment_or_padding_is_copied(run_in_memory, place, count):
    table, run = run_in_memory
    memory = table.memory(np.ones(64, np.float32))
    assert [run(memory, **place) for _ in range(3)] == [0, count, count]


def test_an_exported_binary_runs_on_timvx_itself(npu, tmp_path):
    record = export_model(relu(), npu, Format.NBG, tmp_path / "relu.nb")
    assert "VIP8000NANOSI_PLUS" in json.loads(record.read_text())["target"]
    assert DirectModel(tmp_path / "relu.nb")(np.float32([1, -2, 3, -4])).tolist() == [1, 0, 3, 0]


def test_each_device_that_timvx_lists_is_one_of_ours(run, run_nnsl, tmp_path):
    stand_in, folder = PROJECT / "tests/support/timvx", tmp_path / "cache/sdk/timvx"
    configure = "-m", "cmake", "-S", stand_in, "-B", tmp_path, f"-DEXTERNAL_VIV_SDK={tmp_path}"
    (tmp_path / "include/VX").mkdir(parents=True)
    run(sys.executable, *configure).check_returncode()
    folder.mkdir(parents=True)
    names = "driver_log", "nodes", "plugin"
    sources = [PROJECT / f"sl/backends/timvx/plugin/{name}.cpp" for name in names]
    flags = "-std=c++17", "-shared", "-fPIC", "-DENABLE_PLATFORM", f"-I{tmp_path}/include"
    plugin = folder / "libnnsl_timvx.so"
    run("c++", *flags, *sources, stand_in / "stand_in.cpp", "-o", plugin).check_returncode()

    def versions():
        listing = json.loads(run_nnsl("devices", "--json", NNSL_HOME=tmp_path).stdout)["devices"]
        return {each["name"]: each["version"] for each in listing if "vsi" in each["name"]}

    before = versions()
    assert list(before) == ["vsi-device-0", "vsi-device-1"]
    script = "from tests.npu.test_timvx import relu; relu().compile('vsi-device-1')"
    done = run(sys.executable, "-c", script, cwd=PROJECT, NNSL_HOME=tmp_path)
    assert "no graph on device 1" in done.stderr
    # The version is in the cache's key, so another driver's binaries are rebuilt.
    os.truncate(plugin, plugin.stat().st_size + 1)
    assert versions()["vsi-device-0"] != before["vsi-device-0"]


def test_an_unknown_chip_is_an_error_and_not_the_default_one(npu, run_nnsl, models, tmp_path):
    def export(chip):
        options = "--format", "nbg", "--soc", chip, "-o", tmp_path / "model.nb"
        return run_nnsl("export", models / "ad01_int8.tflite", *options)

    done = export("VIP1_PID0X1")
    assert done.returncode == 3 and "the simulator has no chip VIP1_PID0X1" in done.stderr
    assert export("VIPNANOQI_PID0X88").returncode == 0
