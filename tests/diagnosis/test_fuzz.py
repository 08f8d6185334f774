"""`nnsl fuzz` as a user runs it, on right libraries and on ones with a planted fault."""

import json

import pytest

from nnsl.paths import binary_path


@pytest.fixture
def fuzz(run_nnsl, tmp_path):
    def run(*arguments, **environment):
        options = "--seed", 0, "-o", tmp_path / "found"
        environment = {"NNSL_DEVICES": "nnsl-cpu,nnsl-ref"} | environment
        return run_nnsl("fuzz", *options, *arguments, **environment)

    return run


def planted(fault):
    return {"FAULT": fault, "REAL_LIBRARY": binary_path("library")}


def test_the_cpu_device_is_right_and_nothing_is_left(fuzz, tmp_path):
    done = fuzz("--count", 200)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "200 right, 0 wrong, 0 declined")
    assert not list(tmp_path.iterdir())


def test_a_fault_is_shrunk_and_merged_into_a_case_that_shows_it(fuzz, wrong_library, conformance):
    fault = planted("negates for ABS")
    only_abs = "--operation", "abs", "--type", "float32"
    done = fuzz("--library", wrong_library, *only_abs, "--count", 12, "--json", **fault)
    report = json.loads(done.stdout)
    (finding,) = report["findings"]
    assert done.returncode == 1 and report["wrong"] == len(finding["seeds"]) > 5
    assert (finding["operations"], finding["repeatable"]) == (["ABS"], True)
    assert conformance("--cases", finding["cases"]).returncode == 0
    assert conformance("--cases", finding["cases"], library=wrong_library, **fault).returncode == 1


@pytest.mark.parametrize(
    ("fault", "outcome"), [("crashes", "crashed"), ("hangs", "hung"), ("fails", "failed")]
)
def test_the_graphs_after_a_failure_still_run(fuzz, wrong_library, fault, outcome):
    # Of these seeds' graphs, only the second has an ABS.
    options = "--seed", 39, "--count", 4, "--timeout", 3, "--shrink-seconds", 0, "--json"
    done = fuzz("--library", wrong_library, *options, **planted(f"{fault} on ABS"))
    report = json.loads(done.stdout)
    assert (done.returncode, report["right"], report[outcome]) == (1, 3, 1)
    assert [(each["outcome"], each["seeds"]) for each in report["findings"]] == [(outcome, [40])]


def test_a_run_in_which_everything_is_declined_is_not_green(fuzz, htp):
    # This chip has no floats.
    options = "--device", htp, "--operation", "SIN", "--type", "float16", "--seed", 1, "--count", 1
    done = fuzz(*options, NNSL_DEVICES=htp + ",nnsl-ref", NNSL_QNN_SOC="QCS6490")
    assert done.returncode == 1 and "no floating-point arithmetic" in done.stdout


def test_windows_of_a_model_find_a_fault_that_only_its_sizes_show(fuzz, wrong_library, models):
    model = models / "mobilenet_v1_0.25_128_quant.tflite"
    # The two windows in the middle have the layer with the fault.
    options = "--library", wrong_library, "--seed", 28, "--count", 4, "--json"
    report = json.loads(
        fuzz(model, *options, "--shrink-seconds", 0, **planted("wrong on one layer")).stdout
    )
    assert (report["right"], report["wrong"]) == (2, 2)
    assert all("uint8 [64, 1, 1, 32]" in str(each["graph"]) for each in report["findings"])


def test_it_runs_on_a_board_and_stops_in_time(fuzz, board):
    done = fuzz("-s", board.serial, "--seconds", 1, "--json")
    report = json.loads(done.stdout)
    assert done.returncode == 0 and report["right"] == report["next_seed"] > 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--device", "absent"], "absent"),
        (["--operation", "CONV_3D"], "no operation 'CONV_3D'"),
        (["--type", "int4"], "'int4' is none of"),
        (["--operation", "SIN", "--type", "int8"], "no SIN of int8"),
        (["--relaxed"], "name one"),
    ],
)
def test_bad_usage_is_explained(fuzz, arguments, cause):
    done = fuzz(*arguments)
    assert done.returncode == 2 and cause in done.stderr
