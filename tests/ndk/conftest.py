import json
import shutil
from pathlib import Path

import pytest

from nnsl.paths import binary_path
from tests.support.runtime import Runtime

SUPPORT = Path(__file__).parents[1] / "support"


@pytest.fixture(scope="session")
def vendor_library(build):
    """Another vendor's support library, with the devices acme-dsp and acme-npu."""
    library = build("vendor_library.cpp", "libacme.so", "-shared", "-fPIC", "-ldl")
    shutil.copy(binary_path("library"), library.parent)
    return library


@pytest.fixture(scope="session")
def ndk_program(build):
    """A GoogleTest program of the NDK's API under CTS's name, which finds no runtime by itself."""
    linking = f"-L{binary_path('runtime').parent}", "-lneuralnetworks", "-lgtest", "-lgtest_main"
    return build("ndk_gtest.cpp", "CtsNNAPITestCases64", f"-I{SUPPORT}/ndk_api", *linking)


@pytest.fixture
def open_runtime(tmp_path, monkeypatch):
    """Load a copy of the runtime with settings of its own. A runtime reads them only once."""

    def open_with(library="", devices="nnsl-cpu,nnsl-ref"):
        monkeypatch.setenv("NNSL_LIBRARY", str(library))
        monkeypatch.setenv("NNSL_DEVICES", "" if library else devices)
        monkeypatch.setenv("NNSL_TRACE", str(tmp_path / "trace"))
        return Runtime(shutil.copy(binary_path("runtime"), tmp_path))

    return open_with


@pytest.fixture
def runtime(open_runtime):
    return open_runtime()


@pytest.fixture
def traced(tmp_path):
    """Return the trace's records of one kind."""

    def records(event):
        lines = (tmp_path / "trace").read_text().splitlines()
        return [each for each in map(json.loads, lines) if each["event"] == event]

    return records
