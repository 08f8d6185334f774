import json

import pytest
from lxml import etree

from nnsl.paths import boards_dir

RESHAPE = (
    "TestGenerated/GeneratedTest.Test/"
    "android_hardware_neuralnetworks_IDevice_nnapi_sample_sl_updatable_reshape"
)


@pytest.fixture
def bringup(run_nnsl, tmp_path):
    def run(*arguments):
        done = run_nnsl("bringup", "--out", tmp_path, *arguments)
        report = tmp_path / "results.json"
        return done, json.loads(report.read_text()) if report.exists() else None

    return run


def test_the_whole_job_is_green_and_leaves_no_board(bringup, tmp_path):
    done, report = bringup()
    count = len(report["tests"])
    # nnsl-cpu asks for no cache, so the tests of one are skipped, and no others.
    skipped = [each["name"] for each in report["tests"] if each["outcome"] != "passed"]
    assert all("Caching" in name for name in skipped)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (
        0,
        f"{count - len(skipped)} passed, 0 failed, {len(skipped)} skipped",
    )
    assert count > 2000 and report["green"]
    facts = report["facts"]
    assert (facts["suite"], facts["board"], facts["mode"], facts["npu"]) == (
        "nnsl-conformance",
        "virtual",
        "hal",
        "none",
    )
    assert facts["temporary"] == "yes"
    assert len(etree.parse(tmp_path / "junit.xml").findall("testsuite/testcase")) == count
    assert not list(boards_dir().iterdir())


@pytest.mark.parametrize(("name", "suffix"), [("nnsl-cpu", ""), ("npu", ""), ("htp", "_quant8")])
def test_a_full_name_runs_exactly_that_test_on_the_device(bringup, request, tmp_path, name, suffix):
    device = name if name == "nnsl-cpu" else request.getfixturevalue(name)
    done, report = bringup("--filter", RESHAPE + suffix, "--device", device)
    assert done.returncode == 0, done.stderr
    assert [(test["name"], test["outcome"], test["device"]) for test in report["tests"]] == [
        (RESHAPE + suffix, "passed", device)
    ]
    assert report["facts"]["npu"] == ("none" if device == "nnsl-cpu" else "simulated")
    records = [json.loads(line) for line in (tmp_path / "trace.jsonl").read_text().splitlines()]
    assert [
        (each["device"], each["operations"]) for each in records if each["event"] == "execution"
    ] == [(device, {"RESHAPE": 1})] * 2


def test_quantization_coupling_is_green_in_socket_mode_without_root(bringup, board, run_nnsl):
    boot = board.boot_id()
    done, report = bringup(
        "-s",
        board.serial,
        "--mode",
        "socket",
        "--filter",
        "TestGenerated/QuantizationCouplingTest*",
        "--json",
    )
    assert done.returncode == 0 and json.loads(done.stdout)["counts"] == report["counts"]
    assert report["counts"]["passed"] == len(report["tests"]) > 50
    assert (board.boot_id(), board.is_root()) == (boot, False)
    changes = json.loads(run_nnsl("status", "-s", board.serial, "--json").stdout)["changes"]
    assert changes and all(each["name"].startswith("/data/local/tmp/") for each in changes)
    assert run_nnsl("rollback", "-s", board.serial).returncode == 0
    assert board.run(["ls", "-A", "/data/local/tmp"]).text == ""


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--filter", RESHAPE + "d"], 2, "matches no test"),
        (["--device", "gpu"], 2, "there is no device 'gpu'"),
        (["--cases", "/none"], 2, "holds no .cases file"),
        (["-s", "unplugged"], 3, "'unplugged' not found"),
    ],
)
def test_an_error_is_one_line_and_leaves_the_last_report(
    bringup, tmp_path, arguments, status, cause
):
    (tmp_path / "results.json").write_text('{"version": 1, "green": true}')
    done, report = bringup(*arguments)
    assert (done.returncode, done.stderr.count("\n"), report) == (
        status,
        1,
        {"version": 1, "green": True},
    )
    assert cause in done.stderr


def test_a_run_in_which_the_device_declines_everything_is_not_green(bringup, npu):
    done, report = bringup("--device", npu, "--filter", "*/GeneratedTest*_lsh_projection")
    assert done.returncode == 1 and "every test was skipped" in done.stdout
    assert [test["outcome"] for test in report["tests"]] == ["unsupported"]
