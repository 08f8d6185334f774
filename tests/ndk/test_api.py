"""What libneuralnetworks.so adds to the support library's functions, as CTS demands it."""

import ctypes as c
import os
import sys

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from nnsl import OperationType as Op
from nnsl import devices
from nnsl.paths import binary_path
from tests.support.runtime import FUNCTIONS, strict_type, symbol
from tests.support.table import Code, operand_type

X = np.float32([-1, 2, -3, 4])


def test_it_exports_the_ndks_functions_under_androids_versions_and_no_table():
    with binary_path("runtime").open("rb") as file:
        elf = ELFFile(file)
        names = {
            definition["vd_ndx"]: next(names).name
            for definition, names in elf.get_section_by_name(".gnu.version_d").iter_versions()
        }
        versions = elf.get_section_by_name(".gnu.version")
        exported = {
            each.name: names[versions.get_symbol(index)["ndx"]]
            for index, each in enumerate(elf.get_section_by_name(".dynsym").iter_symbols())
            if each["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS")
            and each["st_info"]["bind"] != "STB_LOCAL"
        }
    assert len(FUNCTIONS) == 75
    assert {name: each for name, each in exported.items() if not name.startswith("nnsl_")} == {
        symbol(name): "LIBNEURALNETWORKS" + "_PLATFORM" * ("Extension" in name)
        for name in FUNCTIONS
    }


def test_only_the_runtime_has_the_reference_device_whatever_is_enabled(open_runtime):
    runtime = open_runtime(devices="nnsl-ref")
    assert runtime.device_names() == ["nnsl-ref", "nnapi-reference"]
    assert "nnapi-reference" not in [each.name for each in devices()]
    level = runtime.get("Device_getFeatureLevel", runtime.get("getDevice", 1), kind=c.c_int64)
    assert level == runtime.getRuntimeFeatureLevel() == 1000008


def test_an_asynchronous_execution_may_have_open_shapes_and_has_no_fence(runtime):
    y = np.zeros(6, np.float32)
    compilation = runtime.chosen_compilation(runtime.model(shape=(0,)))
    first = runtime.execution(X, y, compilation)
    event = runtime.get("Execution_startCompute", first)
    assert runtime.Event_getSyncFenceFd(event, c.byref(c.c_int())) == Code.BAD_DATA
    assert runtime.Execution_startCompute(first, c.byref(c.c_void_p())) == Code.BAD_STATE
    z = np.zeros(4, np.float32)
    second = runtime.execution(y[:4], z)
    after = runtime.get(
        "Execution_startComputeWithDependencies", second, (c.c_void_p * 1)(event), 1, 0
    )
    runtime.must.Event_wait(after)
    assert z.tolist() == [0, 2, 0, 4]
    assert runtime.get("Execution_getOutputOperandDimensions", first, 0, kind=c.c_uint32) == 4

    short = runtime.execution(X, y[:2], compilation)
    failed = runtime.get("Execution_startCompute", short)
    assert runtime.Event_wait(failed) == Code.OUTPUT_INSUFFICIENT_SIZE


def test_what_needs_one_named_device_is_refused_if_the_runtime_chooses(open_runtime):
    runtime = open_runtime(devices="none")  # nnapi-reference is then the only device
    for is_named, code in ((True, Code.OK), (False, Code.BAD_DATA)):
        model = runtime.model()
        compilation = (
            runtime.unfinished_compilation(model)
            if is_named
            else runtime.get("Compilation_create", model)
        )
        attribute = b"com.example", 1, b"x", 1
        assert runtime.Compilation_setTimeout(compilation, 10**12) == code
        assert runtime.Compilation_addExtensionAttribute(compilation, *attribute) == code
        assert runtime.Compilation_addExtensionAttribute(compilation, *attribute) == Code.BAD_DATA
        runtime.must.Compilation_finish(compilation)
        assert runtime.Compilation_addExtensionAttribute(compilation, *attribute) == Code.BAD_STATE
        execution = runtime.get("Execution_create", compilation)
        assert runtime.Execution_setTimeout(execution, 10**12) == code
        assert runtime.Execution_setMeasureTiming(execution, True) == code
        assert runtime.Execution_addExtensionAttribute(execution, *attribute) == code


def test_an_invalid_parameter_fails_only_the_execution(runtime):
    model = runtime.graph([(Op.RELU, 0), (Op.ADD, 1, 1, -1)], [2], constant=np.int32(999))
    execution = runtime.execution(X, X.copy(), runtime.chosen_compilation(model))
    assert runtime.Execution_compute(execution) == Code.OP_FAILED
    assert "ADD" in runtime.last_error and "999" in runtime.last_error
    assert runtime.Compilation_finish(runtime.unfinished_compilation(model)) == Code.BAD_DATA


def test_a_rank_of_0_must_come_without_dimensions(runtime):
    model = runtime.get("Model_create")
    assert runtime.Model_addOperand(model, operand_type(shape=())) == Code.BAD_DATA
    assert runtime.Model_addOperand(model, strict_type(())) == Code.OK


@pytest.mark.parametrize(
    ("given", "code"),
    [((1, 0), Code.OK), ((1, 4), Code.OK), ((0, 4), Code.BAD_DATA), ((), Code.BAD_DATA)],
)
def test_an_arguments_type_must_repeat_what_the_model_declares(runtime, given, code):
    execution = runtime.get("Execution_create", runtime.compilation(runtime.model(shape=(1, 0))))
    y = X.copy()
    assert runtime.Execution_setOutput(execution, 0, strict_type(given), y.ctypes.data, 16) == code


def test_a_buffer_that_is_no_blob_is_imported_and_refused_as_a_constant(build, run):
    window = build("native_window.cpp", "libnativewindow.so", "-shared", "-fPIC")
    script = """
import ctypes as c
from nnsl.paths import binary_path
from tests.support.runtime import Runtime, strict_type
runtime, image = Runtime(binary_path("runtime")), (c.c_uint32 * 16)(4, 1, 1, 1, 0x33)
memory, model = runtime.get("Memory_createFromAHardwareBuffer", image), runtime.get("Model_create")
runtime.must.Model_addOperand(model, strict_type((4,)))
print(runtime.Model_setOperandValueFromMemory(model, 0, memory, 0, 16))
"""
    done = run(sys.executable, "-c", script, LD_LIBRARY_PATH=window.parent)
    assert done.stdout.strip() == str(Code.BAD_DATA.value), done.stderr


def test_a_program_of_the_ndk_runs_unchanged(ndk_program, run):
    done = run(ndk_program, LD_LIBRARY_PATH=binary_path("runtime").parent, NNSL_DEVICES="nnsl-cpu")
    assert "[  PASSED  ] 5 tests." in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("name", [[], ["nnsl-cpu"]])
def test_stock_tflite_finds_it_by_its_name(run, models, traced, tmp_path, name):
    pytest.importorskip("ai_edge_litert")
    done = run(
        *(sys.executable, "-m", "tests.support.stock_tflite", models / "ad01_int8.tflite", *name),
        LD_LIBRARY_PATH=os.fspath(binary_path("runtime").parent),
        NNSL_DEVICES="nnsl-cpu",
        NNSL_TRACE=tmp_path / "trace",
    )
    nodes, difference = done.stdout.split()
    assert (int(nodes), float(difference) <= 1) == (1, True), done.stderr
    assert [each["device"] for each in traced("execution")] == ["nnsl-cpu"]
