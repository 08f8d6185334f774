"""Deploy and rollback on Linux boards, over real OpenSSH and real dropbear."""

import itertools
import json
import shutil
import threading
from contextlib import suppress
from dataclasses import replace

import pytest

from devboard import Board, BoardBusyError, BoardError
from devboard.deploy import deploy as carry_out
from devboard.journal import open_journal
from devboard.lease import LeaseTerms
from devboard.plan import make_plan
from devboard.rollback import roll_back
from devboard.service import Service
from devboard.status import board_status
from devboard.transports import SshTransport
from devboard.transports.ssh import close_connections
from nnsl.environment.boards import locked_board, read_journal
from nnsl.paths import binary_path
from nnsl.workflows.deploying import Deploy

ON_CPU = {"devices": ["nnsl-cpu"], "yes": True}
CPU_FLAGS = ("--device", "nnsl-cpu", "--yes")
# Each part would leave a file, or break a command, if a shell took it for more than text.
ODD = 'it\'s a "name" `touch bad` & =%d \\n *'


def drift(board):
    return [each for each in board_status(read_journal(board)).changes if each.has_drifted]


def test_bringup_passes_a_second_deploy_pushes_nothing_and_rollback_is_exact(
    linux, run_nnsl, tmp_path
):
    before, board = linux.snapshot(), ("-s", linux.serial)
    done = run_nnsl("bringup", *board, *CPU_FLAGS, cwd=tmp_path)
    assert done.returncode == 0 and ", 0 failed, " in done.stdout.splitlines()[-1], done
    results = json.loads((tmp_path / "nnsl-results/results.json").read_text())
    passed = [each for each in results["tests"] if each["outcome"] == "passed"]
    assert len(passed) > 200 and any(each.get("device") == "nnsl-cpu" for each in passed)
    assert linux.cable.logins == 1
    again = json.loads(run_nnsl("deploy", *board, "--device", "nnsl-cpu", "--json").stdout)
    assert again["pushed"] == 0 and again["deployment"]["folder"] == "/home/tester/.nnsl"
    status = run_nnsl("status", *board)
    assert status.returncode == 0 and "The service is running." in status.stdout
    # Another machine, which has no journal of its own, undoes it.
    assert run_nnsl("rollback", *board, NNSL_HOME=tmp_path / "other").returncode == 0
    assert linux.snapshot() == before
    assert "nnsl" not in linux.board.script("cat /proc/[0-9]*/comm", check=False).text


# Some scripts run to their end although the link is gone. The sixth field is a process's session.
AWAIT_OTHER_SHELLS = """
read -r _ _ _ _ _ own _ </proc/$$/stat
for file in /proc/[0-9]*/stat; do
  while read -r _ name state _ _ session _ <"$file" && [ "$name" = "(sh)" ] &&
    [ "$state" != Z ] && [ "$session" != "$own" ]; do sleep 0.01; done
done
"""


def cut_at(step, linux, monkeypatch, job):
    """Cut the link as a job's `step`th request reaches the board. Say if there was one."""
    requests, original = itertools.count(1), SshTransport._open

    def open_and_cut(*arguments):
        session = original(*arguments)
        if threading.current_thread() is threading.main_thread() and next(requests) == step:
            linux.cable.cut()
        return session

    with monkeypatch.context() as patch, suppress(BoardError):
        patch.setattr(SshTransport, "_open", open_and_cut)
        job()
    linux.cable.mend()
    close_connections()
    linux.board.script(AWAIT_OTHER_SHELLS, check=False)
    return next(requests) > step


def test_a_link_cut_at_each_step_of_a_deploy_loses_nothing(linux, monkeypatch, tmp_path):
    linux.write("/home/tester/.nnsl/notes.txt", "a file of the user's")
    linux.write("/home/tester/.nnsl/libnnsl.so", "a library that the user has put there")
    board, before = linux.board, linux.snapshot()
    # Only the service and the two libraries have to work, and small files keep the test quick.
    (small := tmp_path / "small").write_text("a program")
    request = Deploy(**ON_CPU).request(board)
    bundle = replace(request.bundle, conformance=small, probe=small, runtime=None, delegate=None)
    plans = []

    def make():
        with locked_board(linux.serial, booted=False):
            plans.append(make_plan(board, replace(request, bundle=bundle)))

    def undo():
        roll_back(read_journal(board))

    for step in itertools.count(1):
        if not cut_at(step, linux, monkeypatch, make):
            break
    assert step > 7 and linux.snapshot() == before
    for step in itertools.count(1):
        if not cut_at(step, linux, monkeypatch, lambda: carry_out(read_journal(board), plans[-1])):
            break
        if step % 12 == 0:  # It can be finished as well as undone.
            carry_out(read_journal(board), make_plan(board, replace(request, bundle=bundle)))
            assert not drift(board), step
        undo()
        assert linux.snapshot() == before, step
    assert step > 30 and Service.deployed_on(board).state() == "running"
    # Each rollback gets one step further than the last, until one reaches its end.
    for step in itertools.count(1):
        if not cut_at(step, linux, monkeypatch, undo):
            break
    assert step > 7 and linux.snapshot() == before


def test_names_with_spaces_and_quotes_stay_text(linux, run_nnsl, tmp_path):
    (linux.root / "var" / ODD).mkdir()
    before, board = linux.snapshot(), ("-s", f"{linux.serial}/var/{ODD}")
    library, vendor_file = tmp_path / f"lib{ODD}.so", tmp_path / f"$(touch bad) {ODD}"
    shutil.copy(binary_path("library"), library)
    vendor_file.write_text("data")
    options = "--library", library, "--vendor-lib", vendor_file, "--filter", "*add*"
    done = run_nnsl("bringup", *board, *CPU_FLAGS, *options, "--out", ODD, cwd=tmp_path)
    assert done.returncode == 0, done
    assert (linux.root / "var" / ODD / ".nnsl" / vendor_file.name).read_text() == "data"
    assert "nnsl-cpu" in run_nnsl("devices", *board).stdout
    assert run_nnsl("status", *board).returncode == 0
    assert run_nnsl("rollback", *board).returncode == 0
    assert linux.snapshot() == before


def test_a_read_only_root_is_no_obstacle(start_linux, deploy, undo):
    linux = start_linux(read_only=True)
    notes = Deploy(**ON_CPU).plan(linux.board).notes
    assert "/tmp/.nnsl-1000 is in memory, so a reboot undoes the deploy" in notes[0]
    deploy(linux.board, **ON_CPU)
    assert Service.deployed_on(linux.board).state() == "running"
    undo(linux.board)
    assert linux.board.run(["ls", "-A", "/tmp"]).text == ""
    deploy(linux.board, **ON_CPU)
    linux.board.reboot(60)
    assert board_status(read_journal(linux.board)).changes == []
    with pytest.raises(BoardError, match="cannot keep programs in /var/tmp"):
        deploy(Board(f"{linux.serial}/var/tmp"), **ON_CPU)


@pytest.mark.parametrize(
    ("command", "source", "message"),
    [
        ("uname", "echo 6.6.36 riscv64", "runs linux-riscv64, and these binaries are for linux-"),
        ("grep", "echo 'GNU C Library (GNU libc) stable release version 2.17.'", "glibc 2.17, and"),
        ("grep", "exit 1", "has no glibc, and these binaries need glibc 2."),
    ],
)
def test_binaries_that_cannot_run_are_refused_before_any_change(
    start_linux, deploy, command, source, message
):
    linux = start_linux()
    linux.add_command(command, source)
    before = linux.snapshot()
    with pytest.raises(BoardError, match=message):
        deploy(linux.board, **ON_CPU)
    assert linux.snapshot() == before


def test_what_needs_android_or_consent_is_refused(start_linux, run_nnsl, tmp_path):
    linux = start_linux()
    before, suite = linux.snapshot(), binary_path("conformance")
    (tmp_path / "foreign").write_bytes(b"\x7fELF".ljust(18, b"\0") + bytes([243, 0]))
    for words, message in {
        ("deploy", "--device", "nnsl-cpu"): "--yes agrees to the plan",
        ("deploy", "--mode", "hal"): "hal mode needs Android",
        ("deploy", "--yes", "--permissive"): "runs Linux",
        ("bringup", "--vts", "VtsHalNeuralnetworksTargetTest"): "it needs Android",
        ("test", "foreign"): "foreign is built for linux-riscv64, and",
        ("test", suite, "--driver"): "--driver needs Android",
    }.items():
        done = run_nnsl(*words, "-s", linux.serial, cwd=tmp_path)
        assert done.returncode == 2 and message in done.stderr, done
    assert linux.snapshot() == before


def test_one_lease_covers_every_folder_of_a_board(start_linux, tmp_path):
    linux = start_linux()
    with (
        open_journal(linux.board, tmp_path, terms=LeaseTerms(3)),
        pytest.raises(BoardBusyError, match="another run of nnsl is using"),
        locked_board(f"{linux.serial}/var/tmp"),
    ):
        pass


# It knows only what nnsl asks of systemd, and logs that. docs/results.md has runs on a real one.
SYSTEMCTL = """
echo "$*" >>/run/systemctl.log
case $2 in start)
  eval "set -- $(sed -n 's/^ExecStart=//p' "$HOME/.config/systemd/user/nnsl.service")"
  setsid "$@" </dev/null >/dev/null 2>&1 &
esac
"""


def test_a_systemd_unit_is_optional_and_is_undone(start_linux, deploy, undo):
    linux = start_linux()
    board, before = linux.board, linux.snapshot()
    with pytest.raises(BoardError, match="does not run systemd"):
        deploy(board, systemd=True, **ON_CPU)
    (linux.root / "run/systemd/system").mkdir(parents=True)
    linux.add_command("systemctl", SYSTEMCTL)
    log, units = linux.root / "run/systemctl.log", linux.home / ".config/systemd/user"
    link = units / "default.target.wants/nnsl.service"
    assert "enable-linger" in Deploy(systemd=True, **ON_CPU).plan(board).notes[0]
    assert deploy(board, systemd=True, **ON_CPU).deployment.how_started == "started by systemd"
    assert str(link.readlink()) == "/home/tester/.config/systemd/user/nnsl.service"
    assert log.read_text().endswith("--user daemon-reload\n--user start nnsl.service\n")
    process = Service.deployed_on(board).process_ids()
    deploy(board, systemd=True, **ON_CPU)
    assert Service.deployed_on(board).process_ids() == process and not drift(board)
    deploy(board, **ON_CPU)
    assert not link.is_symlink() and not (units / "nnsl.service").exists() and not drift(board)
    deploy(board, systemd=True, **ON_CPU)
    log.unlink()
    undo(board)
    assert log.read_text().startswith("--user stop nnsl.service\n")
    assert linux.snapshot() == before
