"""The compilation cache: hits, misses, and files that are damaged or of no use."""

import ctypes as c
import json
import os
import shutil

import numpy as np
import pytest

import nnsl
from nnsl.paths import binary_path


@pytest.fixture
def compile_and_run(tmp_path, monkeypatch):
    """Return a function that runs a layer through the cache, and tells what the trace says."""
    monkeypatch.setenv("NNSL_TRACE", str(tmp_path / "trace"))
    # A copy is loaded afresh, so it reads the setting.
    library = nnsl.SupportLibrary(shutil.copy(binary_path("library"), tmp_path))

    def run(factor, device="nnsl-ref"):
        model = nnsl.Model()
        x = model.input(nnsl.TensorType.of("uint8", [1, 40], 1.0))
        weights = model.constant(np.eye(40) * factor, nnsl.TensorType.of("uint8", scale=1.0))
        bias = model.constant(np.zeros(40), nnsl.TensorType.of("int32", scale=1.0))
        model.outputs = [model.apply("FULLY_CONNECTED", x, weights, bias, 0)]
        values = np.arange(40, dtype=np.uint8)[None]
        (result,) = model.compile(device, library=library, cache_dir=f"{tmp_path}/cache")(values)
        assert (result == values * factor).all()
        compilation, execution = map(json.loads, (tmp_path / "trace").read_text().splitlines()[-2:])
        assert (execution["event"], execution["device"]) == ("execution", device)
        assert execution["operations"] == {"FULLY_CONNECTED": 1}
        return compilation["cache"]

    return run


def test_the_second_compilation_is_a_hit(compile_and_run):
    assert [compile_and_run(factor) for factor in (2, 2, 3)] == ["miss", "hit", "miss"]


def test_a_device_that_asks_for_no_cache_writes_none(compile_and_run, tmp_path):
    assert [compile_and_run(2, "nnsl-cpu") for _ in range(2)] == ["none", "none"]
    assert not any(tmp_path.glob("cache/*"))


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[:-1],
        lambda content: content + b"\0",
        lambda content: content[:-9] + b"\x77" + content[-8:],
        lambda content: content[:4] + b"\x02" + content[5:],
    ],
    ids=["short", "long", "altered", "newer"],
)
def test_a_damaged_entry_is_rebuilt(compile_and_run, tmp_path, damage):
    compile_and_run(2)
    (entry,) = (tmp_path / "cache").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert [compile_and_run(2), compile_and_run(2)] == ["rebuilt", "hit"]


def test_another_models_entry_under_the_same_token_is_not_used(compile_and_run, tmp_path):
    compile_and_run(2)
    (first,) = (tmp_path / "cache").iterdir()
    compile_and_run(3)
    (second,) = set((tmp_path / "cache").iterdir()) - {first}
    end_of_token = 12 + 32
    second.write_bytes(second.read_bytes()[:end_of_token] + first.read_bytes()[end_of_token:])
    assert compile_and_run(3) == "rebuilt"


@pytest.mark.parametrize(("model_files", "data_files"), [(0, 0), (2, 0), (1, 1), (0, 1)])
def test_a_wrong_number_of_cache_files_compiles_without_a_cache(sl, x, y, model_files, data_files):
    files = (c.c_int * 2)(os.memfd_create("first"), os.memfd_create("second"))
    compilation = sl.unfinished_compilation()
    sl.must.Compilation_setCachingFromFds(
        compilation, files, model_files, files, data_files, bytes(32)
    )
    sl.must.Compilation_finish(compilation)
    sl.must.Execution_compute(sl.execution(x, y, compilation))
    assert y.tolist() == [0, 2, 0, 4]
    assert [os.fstat(file).st_size for file in files] == [0, 0]
