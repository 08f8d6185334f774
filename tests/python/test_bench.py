"""`nnsl bench`. The output of benchmark_model is recorded, or written after TFLite's source."""

import json
import shlex

import numpy as np
import pytest

from nnsl import Model, Padding, TensorType
from nnsl.analysis.bench import Plan, bench
from nnsl.analysis.benchmark_model import FallbackError, read_output, run_tool
from nnsl.analysis.place import Place
from nnsl.errors import SetupError

MODEL = "mobilenet_v1_0.25_128_quant.tflite"
CREATED = "INFO: STARTING!\nINFO: NNAPI delegate created.\n"
REPLACED = (
    "VERBOSE: Replacing {} out of 64 node(s) with delegate (TfLiteNnapiDelegate) node, "
    "yielding 2 partitions for {}.\n"
)
APPLIED = "INFO: Explicitly applied {} delegate, and the model graph will be {}.\n"
WHOLE = APPLIED.format("NNAPI", "completely executed by the delegate")
PARTLY = APPLIED.format("NNAPI", "partially executed by the delegate w/ 2 delegate kernels")
TIMES = (
    "INFO: count=9 first=9100 curr=4100 min=4000 max=9100 avg=4700 std=1500{0}\n\n"
    "INFO: count=250 first=4020 curr=3990 min=3900 max=4400 avg=4002.5 std=61{0}\n\n"
    "INFO: Inference timings in us: Init: 1.25e+06, First inference: 9100, "
    "Warmup (avg): 4700, Inference (avg): 4002.5\n"
    "INFO: Memory footprint delta from the start of the tool (MB): init=8.5 overall=9\n"
)
OLD_TIMES, NEW_TIMES = TIMES.format(""), TIMES.format(" p5=3950 median=4000 p95=4100")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("graph", "times", "more"),
    [
        ("the whole graph", OLD_TIMES, {}),
        ("subgraph 0", NEW_TIMES, {"median": 0.004, "p95": 0.0041}),
    ],
)
def test_old_and_new_output_is_read(graph, times, more, ending):
    found = read_output(
        (CREATED + REPLACED.format(64, graph) + WHOLE + times).replace("\n", ending)
    )
    assert (found.init, found.first_run, found.mean, found.runs) == (1.25, 0.0091, 0.0040025, 250)
    assert found.statistics == {"min": 0.0039, "max": 0.0044} | more
    assert (found.is_whole, found.partitions, found.nodes) == (True, 1, (64, 64))


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("WARN: Couldn't load NNAPI support library from path: /x.so\n", "did not load"),
        (
            "ERROR: Could not find the specified NNAPI accelerator: npu. Must be one of: {a}.\n",
            "no such",
        ),
        (
            "INFO: Though NNAPI delegate is explicitly applied, the model graph will not be "
            "executed by the delegate.\n",
            "took nothing",
        ),
        (
            "ERROR: Restored original execution plan after delegate application failure.\n",
            "compile",
        ),
        (WHOLE + "ERROR: NN API returned error ANEURALNETWORKS_OP_FAILED at line 1.\n", "call"),
        (APPLIED.format("XNNPACK", "completely executed by the delegate"), "ran on XNNPACK"),
        (PARTLY + APPLIED.format("GPU", "completely executed by the delegate"), "NNAPI and GPU"),
        ("", "no delegate"),
    ],
)
def test_a_time_that_is_not_the_devices_is_refused(lines, cause):
    with pytest.raises(FallbackError, match=cause):
        read_output(lines + NEW_TIMES)


def test_output_without_timings_gives_its_error():
    with pytest.raises(SetupError, match="Could not open"):
        read_output(
            "ERROR: File c/t.bin couldn't be opened for reading: No such file or directory\n"
            "ERROR: Could not open 'm'.\nERROR: Benchmarking failed.\n"
        )


@pytest.mark.parametrize(
    ("recording", "cause"),
    [
        ("tool-without-nnapi", "has no NNAPI flags.*nnapi_delegate_provider.cc"),
        ("no-library-flag", "given no support library"),
        ("no-name-cpu-allowed", "given no device's name"),
        ("no-use-nnapi", "ran on no delegate"),
        ("missing-library", "did not load"),
        ("wrong-name", "no such device"),
        ("qnn-float", "took nothing"),
        ("partial-required", "did not take the whole model"),
    ],
)
def test_a_recorded_run_that_missed_the_device_gives_its_cause(recordings, recording, cause):
    with pytest.raises(FallbackError, match=cause):
        read_output((recordings / f"suite-output/benchmark_model/{recording}.txt").read_text())


@pytest.mark.parametrize(
    ("recording", "device"),
    [("no-name", "vsi-device-0"), ("no-name-float", "nnsl-cpu"), ("qnn-serialize-cold", "qnn-htp")],
)
def test_a_recorded_run_tells_which_device_had_the_model(recordings, recording, device):
    found = read_output((recordings / f"suite-output/benchmark_model/{recording}.txt").read_text())
    assert (found.devices, found.is_whole, found.runs) == ((device,), True, 2)


def test_the_tool_makes_exactly_the_runs_on_the_one_device(tmp_path):
    def timed(output):
        tool = tmp_path / "tool"
        tool.write_text(
            f'#!/bin/sh\necho "$NNSL_DEVICES" "$@" >"$0.given"; echo {shlex.quote(output)}'
        )
        tool.chmod(0o755)
        return run_tool(tool, tool, "qnn-htp", Place(), Plan(warm_ups=3, runs=7))

    compiled = "INFO: Compilation info: getErrorCode=0 getDeviceIds={}=0.1.0 QNN v2\n"
    assert timed(compiled.format("qnn-htp") + WHOLE + NEW_TIMES).devices == ("qnn-htp",)
    published, *flags = (tmp_path / "tool.given").read_text().split()
    assert published == "qnn-htp"
    assert {"--num_runs=7", "--min_secs=0", "--warmup_runs=3", "--warmup_min_secs=0"} <= set(flags)
    with pytest.raises(FallbackError, match="ran on nnsl-cpu"):
        timed(compiled.format("nnsl-cpu") + WHOLE + NEW_TIMES)


def test_a_big_models_slowest_operations_are_listed_unless_all_are_asked_for(run_nnsl, models):
    def operations(*more):
        model = models / "mobilenet_v2_1.0_224_quant.tflite"
        done = run_nnsl("bench", model, "--runs", 1, *more, NNSL_DEVICES="nnsl-cpu")
        return [line.split() for line in done.stdout.splitlines() if line[:4].strip().isdigit()]

    times = [float(row[-2]) for row in operations()]
    assert len(times) == 10 and times == sorted(times, reverse=True)
    assert len(operations("--all")) > 50


@pytest.fixture
def bench_on_board(run_nnsl, board, tmp_path):
    """Its tool prints `output` if it finds the model and the library, and notes its flags."""
    model = tmp_path / "a $(model).tflite"
    model.write_text("weights")

    def run(output, *more):
        (tool := tmp_path / "tool").write_text(
            'printf "%s\\n" "$@" >/data/local/tmp/flags\n'
            f'grep -q weights "${{1#*=}}" && [ -f "${{3#*=}}" ] && echo {shlex.quote(output)} >&2\n'
        )
        return run_nnsl("bench", model, "-s", board.serial, "--benchmark-model", tool, *more)

    return run


def test_on_a_board_a_partial_delegation_stands_beside_the_time(bench_on_board, board):
    output = CREATED + REPLACED.format(61, "subgraph 0") + PARTLY + NEW_TIMES
    done = bench_on_board(output, "--relaxed", "--", "--num_runs=7", "--note=a b;c")
    assert done.returncode == 0, done.stderr
    last = done.stdout.splitlines()[-1]
    assert "61 of 64 nodes in 2 partition(s)" in last and "median 4.000" in last
    flags = board.read("/data/local/tmp/flags").decode().splitlines()
    wanted = {"--use_nnapi=true", "--nnapi_accelerator_name=nnsl-cpu", "--nnapi_allow_fp16=true"}
    assert wanted | {"--use_xnnpack=false", "--note=a b;c"} <= set(flags)
    assert [each for each in flags if "num_runs" in each] == ["--num_runs=7"]
    assert board.run(["ls", "/data/local/tmp"]).text == "flags"


def test_on_a_board_the_tool_gets_nnsls_delegate(run_nnsl, board, tmp_path):
    taken = "nnsl: delegate: nnsl-cpu takes 61 of 64 nodes in 2 partition(s)\n"
    output = taken + PARTLY.replace("NNAPI", "EXTERNAL") + NEW_TIMES
    (tool := tmp_path / "tool").write_text(
        f'[ -f "${{2#*=}}" ] && echo "$3" >/data/local/tmp/options && echo {shlex.quote(output)}'
    )
    arguments = "-s", board.serial, "--benchmark-model", tool, "--delegate", "--relaxed"
    done = run_nnsl("bench", tool, *arguments)
    assert "61 of 64 nodes in 2 partition(s)" in done.stdout, done.stderr
    options = board.read("/data/local/tmp/options").decode()
    assert "=device:nnsl-cpu;library:/" in options and options.endswith(";allow_fp16:true\n")


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("nnsl: delegate: it cannot start: x.so: not found\n", "did not start.*x.so"),
        ("nnsl: delegate: with these input shapes, ...\n", "does not take these input shapes"),
        (WHOLE, "ran on NNAPI, not EXTERNAL"),
        ("", "could not load the delegate's file"),
    ],
)
def test_a_time_that_missed_nnsls_delegate_is_refused(lines, cause):
    with pytest.raises(FallbackError, match=cause):
        read_output(lines + NEW_TIMES, "EXTERNAL")


def test_on_a_board_a_failed_load_prints_no_time(bench_on_board):
    done = bench_on_board("WARN: Couldn't load NNAPI support library from path: x\n" + NEW_TIMES)
    assert (done.returncode, done.stdout) == (1, "") and "did not load" in done.stderr
    assert "itself" in bench_on_board("", "--", "--use_nnapi=false").stderr


@pytest.mark.parametrize("on_board", [False, True])
def test_each_operation_is_timed_within_its_run(run_nnsl, models, tmp_path, request, on_board):
    place = ["-s", request.getfixturevalue("board").serial] if on_board else []
    trace = tmp_path / "trace.json"
    done = run_nnsl("bench", models / MODEL, "--runs", 7, "--json", "--trace", trace, *place)
    found = json.loads(done.stdout)
    assert len(found["run_seconds"]) == 7 and found["cached"] is None
    assert found["percentiles"]["p50"] == sorted(found["run_seconds"])[3]
    types = [each["type"] for each in found["operations"]]
    assert (types.count("CONV_2D"), types.count("DEPTHWISE_CONV_2D")) == (15, 13)
    assert "RESHAPE" not in types
    events = json.loads(trace.read_text())["traceEvents"]
    assert [each["name"] for each in events] == ["run on nnsl-cpu", *types] * 7
    for each in events:
        if "args" not in each:
            whole = each
        assert whole["ts"] <= each["ts"] and each["ts"] + each["dur"] <= whole["ts"] + whole["dur"]


@pytest.mark.parametrize("fixture", ["htp", "npu"])
def test_an_npus_time_goes_to_the_operation_that_does_the_work(request, fixture):
    model = Model()
    small = TensorType.of("uint8", [1, 16, 16, 32], 1.0, 128)
    x = model.apply("MAX_POOL_2D", model.input(small), Padding.SAME, 1, 1, 2, 2, 0, output=small)
    weights = model.constant(
        np.arange(32 * 25 * 32).reshape(32, 5, 5, 32) % 251 + 2, small.reshaped([32, 5, 5, 32])
    )
    bias = model.constant(np.zeros(32), TensorType.of("int32", [32], 1.0))
    x = model.apply("CONV_2D", x, weights, bias, Padding.SAME, 1, 1, 0, output=small)
    model.outputs = [model.apply("ADD", x, model.inputs[0], 0, output=small)]
    inputs = [np.full(small.shape, 130, np.uint8)]
    found = bench(model, inputs, request.getfixturevalue(fixture), plan=Plan(0, 1, 0))
    assert [each.index for each in found.operations] == [0, 1, 2] and found.cached
    assert max(found.operations, key=lambda each: each.seconds).type == "CONV_2D"


def test_an_npu_is_timed_only_if_it_takes_the_model(run_nnsl, models, htp):
    done = run_nnsl("bench", models / "face_detection_short_range.tflite", "--device", htp)
    assert (done.returncode, done.stdout) == (2, "") and "is not supported" in done.stderr
