"""The runner on Linux boards: crashes, lost links, reboots and boards that hang."""

import shlex
import sys
from contextlib import suppress

import pytest

from cts_runner import Outcome, TestResult
from cts_runner.board_target import BoardTarget
from cts_runner.causes import group_by_cause
from cts_runner.worker import Limits
from devboard.virtual import Fault
from nnsl.environment.boards import locked_board
from nnsl.progress import Progress
from nnsl.workflows.config import Selection
from nnsl.workflows.gtest_runs import TestJob, board_target, run_on_boards
from tests.support.waiting import wait_until


class AfterResult(Progress):
    """Does something once, when the first result comes."""

    def __init__(self, action):
        self._actions = [action]

    def finished(self, result):
        with suppress(IndexError):
            self._actions.pop()()


@pytest.fixture
def run_tests(unruly, tmp_path):
    def run(boards, filter, progress=None, binary=unruly, **limits):
        selection, out = Selection(filter), tmp_path / "out"
        job = TestJob(binary, selection=selection, out=out, limits=Limits(**limits))
        return run_on_boards(job, [each.serial for each in boards], progress)

    return run


def outcomes(run):
    return {each.name: each.outcome.value for each in run.results}


def kinds(run):
    return [each.kind.value for each in run.events]


def is_running(linux):
    return "unruly" in linux.board.script("cat /proc/[0-9]*/comm", check=False).text


def test_a_crash_is_no_lost_link_and_a_reboot_is_waited_out(linux, run_tests):
    linux.write(
        "/run/kernel.log", "[    0.100000] long ago\n[99999999.5] galcore: GPU hang\n more\n"
    )
    # A reboot that returned at once would let the test end before the board has gone down.
    linux.add_command("reboot", "kill -USR1 1; exec sleep 60")
    run = run_tests([linux], "Unruly.Segfaults:Unruly.Last:OnBoard.Reboots:OnBoard.Last")
    assert outcomes(run) == {
        "Unruly.Segfaults": "crashed",
        "Unruly.Last": "passed",
        "OnBoard.Reboots": "crashed",
        "OnBoard.Last": "passed",
    }
    crash = run.results[0]
    assert "SIGSEGV" in crash.output and crash.logcat == "[99999999.5] galcore: GPU hang\n more"
    assert kinds(run) == ["rebooted"] and not run.problems


def test_a_reboot_between_two_batches_blames_no_test(start_linux, run_tests, monkeypatch):
    linux, is_back = start_linux(), BoardTarget.is_back

    def reboot():
        linux.board.reboot(60)
        linux.cable.cut()

    def mend_and_ask(target, timeout):
        linux.cable.mend()
        return is_back(target, timeout)

    monkeypatch.setattr(BoardTarget, "is_back", mend_and_ask)
    run = run_tests([linux], "Unruly.Segfaults:Unruly.Last", AfterResult(reboot))
    assert outcomes(run) == {"Unruly.Segfaults": "crashed", "Unruly.Last": "passed"}
    assert kinds(run) == ["rebooted"] and not run.problems


@pytest.mark.parametrize("board_notices", [True, False])
def test_a_cut_link_blames_no_test(linux, run_tests, board_notices):
    linux.write("/var/tmp/hold", "")

    def cut():
        linux.cable.cut(board_notices=board_notices)
        (linux.root / "var/tmp/hold").unlink()
        linux.cable.mend()

    run = run_tests([linux], "Many*", AfterResult(cut))
    assert [each.outcome for each in run.results] == [Outcome.PASSED] * 60
    assert kinds(run) == ["lost its connection"] and not run.problems
    assert not is_running(linux)


def test_the_output_that_a_link_has_missed_is_fetched_from_the_very_byte(linux, unruly):
    with locked_board(linux.serial) as journal, board_target(TestJob(unruly), journal) as ready:
        target, _ = ready
        with target.start(["--gtest_filter=Unruly.Last"]) as stream:
            whole = stream.finish(60).stdout
        assert b"Unruly.Last" in whole and b"batch" not in whole
        assert (target.unread_output(0), target.unread_output(7)) == (whole, whole[7:])


def test_a_binary_that_outlives_the_link_is_ended_with_its_children(linux, run_tests):
    def cut():
        wait_until((linux.root / "var/tmp/waiting").exists)
        linux.cable.cut(board_notices=False)
        linux.cable.mend()

    run = run_tests([linux], "Stray.*", AfterResult(cut))
    assert [(each.outcome, each.output) for each in run.results] == [(Outcome.PASSED, "")] * 2
    assert not is_running(linux)


def test_a_binary_that_an_earlier_run_has_lost_is_ended(start_linux, run_tests):
    linux = start_linux()

    def cut():
        wait_until((linux.root / "var/tmp/waiting").exists)
        linux.cable.cut(board_notices=False)

    run_tests([linux], "Unruly.Last:OnBoard.WaitsOnce", AfterResult(cut), recovery_seconds=0)
    linux.cable.mend()
    assert is_running(linux)
    assert outcomes(run_tests([linux], "Unruly.Last")) == {"Unruly.Last": "passed"}
    assert not is_running(linux)


def test_a_run_that_has_given_a_board_up_tidies_it_if_it_is_back(start_linux, run_tests):
    linux = start_linux()

    def cut():
        wait_until((linux.root / "var/tmp/waiting").exists)
        linux.cable.cut(board_notices=False)

    class MendsWhenGivenUp(AfterResult):
        def step(self, text):
            if text.startswith("Going on without"):
                linux.cable.mend()

    run_tests([linux], "Unruly.Last:OnBoard.WaitsOnce", MendsWhenGivenUp(cut), recovery_seconds=0)
    assert not is_running(linux) and not list(linux.home.glob(".nnsl-run/*"))


def test_a_run_that_is_broken_off_ends_its_binary(linux, run_tests):
    def break_off():
        wait_until((linux.root / "var/tmp/waiting").exists)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_tests([linux], "Stray.*", AfterResult(break_off))
    wait_until(lambda: not is_running(linux))


def test_a_board_that_hangs_is_power_cycled(start_linux, run_tests, tmp_path):
    linux = start_linux()

    def hang():
        wait_until((linux.root / "var/tmp/waiting").exists)
        linux.write("/run/hung", "")
        linux.cable.cut(board_notices=False)
        linux.cable.mend()

    said = shlex.quote(str(tmp_path / "said"))
    command = f'echo "$NNSL_BOARD" >>{said}; {linux.power_cycle_command}'
    filter, limits = "Unruly.Last:OnBoard.WaitsOnce:OnBoard.Last", {"recovery_seconds": 5}
    run = run_tests([linux], filter, AfterResult(hang), power_cycle=command, **limits)
    assert list(outcomes(run).values()) == ["passed", "crashed", "passed"]
    assert run.results[1].output.endswith("the board hung during this test")
    assert kinds(run) == ["hung, and was power-cycled"]
    assert (tmp_path / "said").read_text() == f"{linux.serial}\n"

    (linux.root / "var/tmp/waiting").unlink()
    command = "echo no such outlet; exit 4"
    run = run_tests([linux], filter, AfterResult(hang), power_cycle=command, recovery_seconds=0)
    assert outcomes(run)["OnBoard.Last"] == "not run"
    assert run.events[-1].detail.endswith("ended with status 4: no such outlet")


def test_an_android_board_is_power_cycled_too(virtual, board, run_tests):
    def hang():
        wait_until((virtual.folder / "root/data/local/tmp/waiting").exists)
        virtual.inject(Fault.SLOW_BOOT, 3600)
        board.transport.request("reboot:")

    cycle = (
        "import os, pathlib; from devboard import Board; from devboard.virtual import Fault; "
        f"Fault.SLOW_BOOT.set_on(pathlib.Path({str(virtual.folder / 'root')!r}), None); "
        "board = Board(os.environ['NNSL_BOARD']); board.reconnect(); board.reboot()"
    )
    command = shlex.join([sys.executable, "-c", cycle])
    filter = "Unruly.Last:OnBoard.WaitsOnce:OnBoard.Last"
    run = run_tests([virtual], filter, AfterResult(hang), power_cycle=command, recovery_seconds=8)
    assert list(outcomes(run).values()) == ["passed", "crashed", "passed"]
    assert kinds(run) == ["hung, and was power-cycled"]


def test_android_and_linux_share_a_queue(virtual, start_linux, run_tests):
    boards = [virtual, start_linux()]
    run = run_tests(boards, "Many*")
    assert [each.outcome for each in run.results] == [Outcome.PASSED] * 60
    assert {each.board for each in run.results} == {each.serial for each in boards}


def test_the_pytest_plugin_takes_an_address(start_linux, unruly, run, tmp_path):
    options = f"--nnsl-gtest={unruly}", "--nnsl-filter=Unruly.Passes:Unruly.Segfaults"
    board = f"--nnsl-board={start_linux().serial}"
    done = run(sys.executable, "-m", "pytest", *options, board, cwd=tmp_path)
    assert "1 failed, 1 passed" in done.stdout and "SIGSEGV" in done.stdout


@pytest.mark.parametrize(
    "backtrace",
    [
        "  Stack trace of thread 412:\n"
        "  #0  0x0000ffff8a2d0a50 n/a (libc.so.6 + 0x80a50)\n"
        "  #1  0x0000ffff89b1c1a4 gcoVX_Commit (libGAL.so + 0x1c1a4)\n",
        "#0  0x0000ffff8a2d0a50 in ?? () from /usr/lib/libc.so.6\n"
        "#1  0x0000ffff89b1c1a4 in gcoVX_Commit () from /usr/lib/libGAL.so\n",
    ],
)
def test_a_cause_names_the_frame_of_a_cores_backtrace(backtrace):
    result = TestResult("A.b", Outcome.CRASHED, output="it ended", tombstone=backtrace)
    (group,) = group_by_cause([result])
    assert group.cause.place == "gcoVX_Commit in libGAL.so"
