"""Loading the TIM-VX plug-in, and what crosses its boundary. These tests need no simulator."""

import json
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import nnsl
from nnsl import TensorType
from nnsl.paths import binary_path

PROJECT = Path(__file__).parents[2]


def home_with(plugin):
    """Return a value for NNSL_HOME with which the library finds this plug-in."""
    folder = plugin.parent / "cache/sdk/timvx"
    folder.mkdir(parents=True)
    shutil.copy(plugin, folder / "libnnsl_timvx.so")
    return plugin.parent


@pytest.fixture(scope="module")
def home(build):
    return home_with(build("timvx/recording_plugin.cpp", "plugin.so", "-shared", "-fPIC"))


@pytest.fixture
def listing(run):
    """Return the service's listing of vsi-device-0, whether it is present or absent."""

    def list_devices(home, **settings):
        service, library = map(binary_path, ("service", "library"))
        settings |= {"NNSL_HOME": home, "NNSL_DEVICES": "vsi-device-0"}
        return json.loads(run(service, "--library", library, "--list-devices", **settings).stdout)

    return list_devices


def model_with_every_struct():
    """Return a model whose nodes take each struct of parameters, with distinct numbers."""
    model = nnsl.Model()

    def image(*shape):
        return model.input(TensorType.of("float32", shape))

    weights, bias = np.ones((4, 2, 2, 2), np.float32), np.ones(4, np.float32)
    left_right_top_bottom, nchw = (3, 4, 1, 2), True
    window = (*left_right_top_bottom, 6, 5)
    model.outputs = [
        model.apply("CONV_2D", image(1, 2, 9, 9), weights, bias, *window, 0, nchw, 8, 7),
        model.apply("MAX_POOL_2D", image(1, 2, 9, 9), *window, 8, 7, 0, nchw),
        model.apply("RESIZE_BILINEAR", image(1, 2, 3, 3), 5, 5, nchw, False, True),
        model.apply("BATCH_MATMUL", image(1, 3, 2), image(1, 3, 4), True, False),
        model.apply("SOFTMAX", image(2, 3), 0.5),
        model.apply("RELU6", image(2, 3)),
        model.apply("REDUCE_SUM", image(2, 3, 4), [2, 0], True),
        model.apply("TRANSPOSE", image(2, 3, 4), [1, 2, 0]),
        model.apply("CONCATENATION", image(2, 3), image(2, 4), 1),
        model.apply("STRIDED_SLICE", image(4, 9), [1, 2], [3, 9], [1, 3], 0, 0, 0),
        model.apply("PAD_V2", image(2, 3), [[1, 2], [3, 4]], 1.5),
    ]
    return model


def test_a_plugin_of_the_first_release_gets_its_nodes_as_it_did_then(run, home):
    script = (
        "from tests.npu.test_timvx_plugin import model_with_every_struct;"
        "model_with_every_struct().compile('vsi-device-0')"
    )
    # With the workaround, a gather would stand in for the slice's first axis.
    settings = {"NNSL_HOME": home, "NNSL_FAULTS": "-vsi-slice-view"}
    done = run(sys.executable, "-c", script, cwd=PROJECT, **settings)
    assert "recorded" in done.stderr
    # This is what release 1f43a07 printed.
    assert sorted(done.stdout.splitlines()) == [
        "12: 0.0 6.0",
        "31: 1 2 3 4 5 6 7 8 1",
        "35: 1 2 3 4 5 6 7 8",
        "36: 0 1",
        "38: 1 0",
        "39: 0.5",
        "42: 0 2",
        "48: 1 2 0",
        "49: 1",
        "51: 1 3 1 2 9 3",
        "52: 1 2 3 4 1.5",
    ]


@pytest.mark.parametrize("version", [2, 4])
def test_a_plugin_of_another_version_is_refused_with_the_way_to_rebuild_it(listing, home, version):
    found = listing(home, PLUGIN_VERSION=version)
    assert not found["devices"]
    assert "so rebuild it: `nnsl sdk install timvx`" in str(found["absent"])


def test_a_driver_that_does_not_open_gives_no_device(listing, home):
    found = listing(home, VX_STATUS=-10)
    assert not found["devices"]
    assert "vxCreateContext failed with status -10" in str(found["absent"])


def test_a_missing_kernel_driver_gives_no_device(build, listing):
    if Path("/dev/galcore").exists():
        pytest.skip("this machine has VeriSilicon's kernel driver")
    flags = "-shared", "-fPIC", "-DNEEDS_GALCORE"
    found = listing(home_with(build("timvx/recording_plugin.cpp", "plugin.so", *flags)))
    assert not found["devices"]
    assert "there is no /dev/galcore" in str(found["absent"])


def test_a_driver_without_the_emulator_is_hardware_whatever_lies_beside_it(listing, home, tmp_path):
    shutil.copytree(home / "cache", tmp_path / "cache")
    (tmp_path / "cache/sdk/timvx/timvx-simulator").mkdir()
    (device,) = listing(tmp_path)["devices"]
    assert device["simulated"] is False
    assert device["version"].endswith("on hardware")


def test_the_simulator_says_that_it_is_simulated(npu, listing):
    (device,) = listing(os.environ["NNSL_HOME"])["devices"]
    assert device["simulated"] is True
