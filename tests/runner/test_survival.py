"""Every test ends with the right outcome, once, whatever happens around it."""

import subprocess
import sys
import time

import pytest

from cts_runner.output import MAX_OUTPUT_BYTES
from devboard import AdbServer
from devboard.virtual import Fault

UNRULY = {
    "Unruly.Passes": "passed",
    "Unruly.Fails": "failed",
    "Unruly.Segfaults": "crashed",
    "Unruly.Skips": "skipped",
    "Unruly.Aborts": "crashed",
    "Unruly.Exits": "crashed",
    "Unruly.Hangs": "timed out",
    "Unruly.Floods": "passed",
    "Unruly.ImitatesFailing": "passed",
    "Unruly.ImitatesPassing": "crashed",
    "Unruly.ImitatesColor": "failed",
    "Unruly.IsUnsupported": "unsupported",
    "Unruly.DISABLED_IsOff": "skipped",
    "Unruly.Last": "passed",
    "BadSetUp.NeverStarts": "crashed",
}


def outcomes(tests):
    return {name: test["outcome"] for name, test in tests.items()}


def start_runner(folder, *arguments, until):
    command = [sys.executable, "-m", "nnsl", "test", "--out", "out", *map(str, arguments)]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 120
    while not until():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.01)
    return process


@pytest.fixture
def is_waiting(virtual):
    return (virtual.folder / "root/data/local/tmp/waiting").exists


def test_on_this_machine(nnsl_test, unruly):
    done, tests = nnsl_test(unruly, "--local", "--timeout", 4, "--filter", "Unruly*:Bad*")
    assert outcomes(tests) == UNRULY
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "4 passed, 8 failed, 3 skipped")
    assert "wrong" in tests["Unruly.Fails"]["output"] and "\x01" not in done.stdout
    assert "SIGSEGV" in tests["Unruly.Segfaults"]["output"]
    assert max(len(test["output"]) for test in tests.values()) <= MAX_OUTPUT_BYTES


def test_on_a_board_that_reboots_with_a_runner_that_is_killed(
    nnsl_test, run_nnsl, unruly, is_waiting, board, tmp_path
):
    assert run_nnsl("deploy", "-s", board.serial).returncode == 0
    arguments = unruly, "-s", board.serial, "--timeout", 6, "--filter", "Unruly*:Bad*:OnBoard*"
    with start_runner(tmp_path, *arguments, until=is_waiting) as runner:
        runner.kill()
    assert "failed" in run_nnsl("report", tmp_path / "out").stdout
    done, tests = nnsl_test(*arguments, "--resume")
    after = {"OnBoard.Reboots": "crashed", "OnBoard.WaitsOnce": "passed", "OnBoard.Last": "passed"}
    assert outcomes(tests) == UNRULY | after and "Running 2 tests" in done.stdout
    assert "rebooted" in tests["OnBoard.Reboots"]["output"]
    assert "SIGSEGV" in tests["Unruly.Segfaults"]["tombstone"]
    assert "Fatal signal 6" in tests["Unruly.Aborts"]["logcat"]
    assert "tombstone" not in tests["Unruly.Exits"]
    assert "unruly" not in board.script("cat /proc/[0-9]*/comm", check=False).text
    assert nnsl_test(*arguments[:-1], "Unruly*", "--resume")[0].returncode == 2


def test_a_pulled_cable_blames_no_test(unruly, is_waiting, board, tmp_path):
    with start_runner(
        tmp_path, unruly, "-s", board.serial, "--filter", "OnBoard*-*Reboots", until=is_waiting
    ) as runner:
        AdbServer().client().disconnect(board.serial)
        assert runner.communicate()[0].endswith("2 passed, 0 failed, 0 skipped\n")


@pytest.mark.parametrize("survivors", [0, 2])
def test_a_lost_boards_work_goes_to_the_others(start_board, unruly, tmp_path, survivors):
    boards = [start_board() for _ in range(1 + survivors)]
    (boards[0].folder / "root/data/local/tmp/hold").touch()
    log = tmp_path / "out/progress.jsonl"
    options = [word for each in boards for word in ("-s", each.serial)]
    with start_runner(
        tmp_path,
        unruly,
        *options,
        "--filter",
        "Many*",
        "--recovery-timeout",
        2,
        until=lambda: log.exists() and f'"board": "{boards[0].serial}"' in log.read_text(),
    ) as runner:
        boards[0].stop(AdbServer())
        last = runner.communicate()[0].splitlines()[-1]
    assert (last == "60 passed, 0 failed, 0 skipped") == bool(survivors)
    assert ('"not run"' in log.read_text()) != bool(survivors)


def test_a_break_between_batches_loses_nothing(unruly, virtual, is_waiting, tmp_path):
    arguments = unruly, "-s", virtual.serial, "--timeout", 3, "--filter", "OnBoard*-*Reboots"
    with start_runner(tmp_path, *arguments, until=is_waiting) as runner:
        virtual.inject(Fault.DISCONNECT, 5)
        assert runner.communicate()[0].endswith("1 passed, 1 failed, 0 skipped\n")


def test_a_retry_marks_a_flaky_test(nnsl_test, unruly):
    done, tests = nnsl_test(unruly, "--local", "--retries", 2, "--filter", "*.Fails*")
    assert outcomes(tests) == {"Unruly.Fails": "failed", "Moody.FailsOnce": "passed"}
    assert tests["Moody.FailsOnce"]["flaky"] and "Flaky: Moody.FailsOnce" in done.stdout


def test_shards_merge_to_the_whole_and_a_missing_one_is_red(nnsl_test, run_nnsl, unruly, tmp_path):
    for index in (1, 2, 3):
        nnsl_test(unruly, "--local", "--filter", "Many*/?", "--shard", f"{index}/3", out=str(index))
    whole = run_nnsl("report", 1, 2, 3, "-o", "all", cwd=tmp_path)
    assert (whole.returncode, whole.stdout.splitlines()[-1]) == (
        0,
        "10 passed, 0 failed, 0 skipped",
    )
    part = run_nnsl("report", 1, 3, "-o", "some", cwd=tmp_path)
    assert part.returncode == 1 and "shard 2/3 is missing" in part.stdout
