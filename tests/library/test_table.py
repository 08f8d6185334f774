"""The table's layout, its exported symbols, and the slots that describe devices."""

import ctypes as c
import re
from pathlib import Path

from nnsl_native import core

from nnsl import OperandType, OperationType
from nnsl.paths import binary_path
from tests.support.table import SLOTS, Code

# These answer for a report that only a callback holds, or take nothing that could be null.
_NO_RESULT_CODE = re.compile("Info_|_free|LoopTimeout$|getRuntimeFeatureLevel|registerCallbacks")


def test_the_table_is_full_and_at_a_level_that_tflite_takes(sl):
    assert sl.raw[0] == sl.getRuntimeFeatureLevel() == 1000007
    assert len(SLOTS) == 104
    assert all(sl.raw[1:105])


def test_our_header_has_the_slots_in_androids_order():
    header = (Path(__file__).parents[2] / "sl/include/nnsl/abi.h").read_text()
    assert re.findall(r"^ +X\([\w *]+, (\w+),", header, re.M) == SLOTS


def test_only_the_entry_point_and_our_prefix_are_exported(run):
    for binary in ("library", "client"):
        listing = run("nm", "--dynamic", "--defined-only", binary_path(binary)).stdout
        names = {line.split()[-1] for line in listing.splitlines()}
        assert {name for name in names if not name.startswith("nnsl_")} == {
            "ANeuralNetworks_getSLDriverImpl"
        }
        assert "libstdc++" not in run("readelf", "--dynamic", binary_path(binary)).stdout


def test_every_slot_answers_null_with_its_code(sl):
    for name in SLOTS:
        function = getattr(sl, name)
        if name.endswith("_free"):
            function(None)
        elif not _NO_RESULT_CODE.search(name) or name == "Execution_setLoopTimeout":
            assert function(*(kind() for kind in function.argtypes)) == Code.UNEXPECTED_NULL, name


def test_python_and_cpp_number_the_codes_alike():
    assert [name for name, _, _ in core.operations()] == [each.name for each in OperationType]
    assert (len(OperationType), OperandType.MODEL) == (106, 15)


def test_what_the_shim_reads_at_start_is_always_written(sl):
    device = sl.get("getDevice", 0)
    counts = c.c_uint32(77), c.c_uint32(77)
    sl.must.Device_getNumberOfCacheFilesNeeded(device, *map(c.byref, counts))
    assert [count.value for count in counts] == [0, 0]
    assert sl.get("Device_getVendorExtensionCount", device, kind=c.c_uint32) == 0
    assert sl.get("Device_getExtensionSupport", device, b"com.example", kind=c.c_bool) is False
    for kind, code in ((0, Code.OK), (3, Code.OK), (4, Code.BAD_DATA)):
        performance = (c.c_float * 2)(-1, -1)
        assert sl.Device_getPerformanceInfo(device, kind, performance) == code
        assert min(performance) >= 0

    class Rated(c.Structure):
        _fields_ = (("type", c.c_int32), ("time", c.c_float), ("power", c.c_float))

    seen = []
    callback = c.CFUNCTYPE(None, Rated, c.c_void_p)(lambda rated, _: seen.append(rated.type))
    sl.must.Device_forEachOperandPerformanceInfo(device, None, callback)
    assert seen == list(range(15))


def test_diagnostic_callbacks_describe_each_compilation_and_execution(sl, x, y):
    seen = []

    def note(kind, info):
        def ask(name):
            return getattr(sl, f"{kind}Info_{name}")(info)

        devices, digest = c.string_at(ask("getDeviceIds")), c.string_at(ask("getModelArchHash"), 32)
        seen.append(
            (
                kind,
                devices.partition(b"=")[0],
                ask("getErrorCode"),
                ask("getInputDataClass"),
                digest,
            )
        )
        if kind == "Execution":
            seen.append(
                (
                    ask("getExecutionMode"),
                    ask("getDriverExecutionTimeNanos") > 0,
                    ask("areDynamicTensorsUsed"),
                )
            )

    callback = c.CFUNCTYPE(None, c.c_void_p, c.c_void_p)
    both = (
        callback(lambda _, info: note("Compilation", info)),
        callback(lambda _, info: note("Execution", info)),
    )
    sl.registerCallbacks(*both, None)
    try:
        sl.must.Execution_compute(sl.execution(x, y))
        sl.compilation(sl.model(shape=(5,)))
    finally:
        sl.registerCallbacks(None, None, None)
    digest = seen[0][-1]
    assert seen[:3] == [
        ("Compilation", b"nnsl-cpu", 0, 2, digest),
        ("Execution", b"nnsl-cpu", 0, 2, digest),
        (2, True, False),
    ]
    assert seen[3][-1] != digest
