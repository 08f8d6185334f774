"""The lease that keeps machines apart. Each folder of journals stands for one machine."""

import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from devboard import BoardBusyError
from devboard.journal import open_journal
from devboard.lease import LeaseTerms, lease_holder
from devboard.paths import ANDROID_PATHS
from devboard.virtual import Fault
from tests.support.waiting import wait_until

HOLD = """
import sys
from nnsl.environment.boards import locked_board
with locked_board(sys.argv[1]) as journal:
    print(flush=True)
    sys.stdin.readline()
    journal.set_property("debug.late", "1")
"""


@pytest.fixture
def holder(board, tmp_path):
    """A process of another machine that has the lease, and changes the board once told to."""
    settings = {"NNSL_HOME": str(tmp_path / "holder"), "NNSL_LEASE_SECONDS": "1"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", HOLD, board.serial]
    with subprocess.Popen(command, env=os.environ | settings, text=True, **pipes) as process:
        assert process.stdout.readline()
        yield process
        process.kill()


def test_it_names_its_holder_and_outlasts_root_and_reboots(virtual, board, run_nnsl, tmp_path):
    name = f"on {socket.gethostname()}, process {os.getpid()}"
    with open_journal(board, tmp_path / "a", terms=LeaseTerms(5)) as journal:
        for disturb in (board.root, board.reboot):
            disturb()
            for machine in "ab":
                with (
                    pytest.raises(BoardBusyError, match=name),
                    open_journal(board, tmp_path / machine),
                ):
                    pass
        refused = run_nnsl("test", "any", "-s", board.serial, "-o", tmp_path / "out")
        assert refused.returncode == 3 and name in refused.stderr
        journal.check_lease()
    assert (
        lease_holder(board) is None and not (virtual.folder / f"root{ANDROID_PATHS.lease}").exists()
    )


def test_a_boot_that_takes_longer_than_the_term_does_not_end_it(virtual, board, tmp_path):
    virtual.inject(Fault.SLOW_BOOT, 1)
    with open_journal(board, tmp_path, terms=LeaseTerms(0.5)) as journal:
        board.reboot()
        journal.check_lease()


@pytest.mark.parametrize("reboots", [False, True])
def test_it_expires_when_its_holder_dies(board, holder, tmp_path, reboots):
    holder.kill()
    if reboots:
        board.reboot()
    said = []
    with open_journal(board, tmp_path, say=said.append):
        assert f"process {os.getpid()}" in lease_holder(board).name
    assert said[-1].endswith(f"process {holder.pid} has expired")


def test_the_machine_of_a_dead_holder_need_not_wait(board, holder, tmp_path):
    holder.kill()
    holder.wait()
    with open_journal(board, tmp_path / "holder/state/journals", say=pytest.fail):
        assert f"process {os.getpid()}" in lease_holder(board).name


@pytest.mark.parametrize("is_still_taken", [False, True])
def test_a_holder_that_was_cut_off_changes_nothing_more(board, holder, tmp_path, is_still_taken):
    def wake():
        holder.send_signal(signal.SIGCONT)
        return holder.communicate("\n")[1]

    holder.send_signal(signal.SIGSTOP)
    with open_journal(board, tmp_path):
        error = wake() if is_still_taken else None
    assert "has lost its lease" in (error or wake())
    assert "debug.late" not in board.properties() and lease_holder(board) is None


def test_a_machine_that_waits_sits_out_the_holders_reboot(board, tmp_path):
    def wait():
        with open_journal(board, tmp_path / "b", terms=LeaseTerms(wait=120), say=said.append):
            return board.boot_id()

    said = []
    with ThreadPoolExecutor() as pool:
        with open_journal(board, tmp_path / "a"):
            waiter = pool.submit(wait)
            wait_until(lambda: said)
            board.reboot()
        assert waiter.result() == board.boot_id() and len(said) == 1


def test_machines_that_wait_get_it_one_at_a_time(board, tmp_path):
    inside = threading.Lock()

    def use(machine):
        with open_journal(board, tmp_path / machine, terms=LeaseTerms(wait=120)):
            assert inside.acquire(blocking=False)
            board.run(["sleep", "0.1"])
            inside.release()

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(use, "abcd"))) == 4


@pytest.mark.parametrize("junk", [b"", bytes(80), b"\xff * $(reboot)\nmore"])
def test_a_file_that_holds_no_lease_is_taken_over(board, tmp_path, junk):
    board.push(junk, ANDROID_PATHS.lease)
    with open_journal(board, tmp_path, say=pytest.fail):
        assert lease_holder(board).silence < 60


def test_its_terms_must_be_numbers(run_nnsl):
    done = run_nnsl("rollback", "-s", "any", NNSL_LEASE_WAIT="soon")
    assert done.returncode == 2 and "NNSL_LEASE_WAIT is 'soon'" in done.stderr
