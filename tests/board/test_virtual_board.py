"""The virtual board is as awkward as Android, or a rehearsal on it would prove nothing."""

import os
import signal

import adbutils
import pytest

from devboard import Board, BoardTimeoutError, TransferError


def test_vendor_needs_root_a_remount_a_reboot_and_a_remount(board, run):
    def adb(command):
        return run(adbutils.adb_path(), "-s", board.serial, command).stdout

    def is_writable():
        return board.run(["touch", "/vendor/file"], check=False).status == 0

    assert "Not running as root" in adb("remount")
    board.root()
    assert "Now reboot" in adb("remount") and not is_writable()
    board.reboot()
    assert not board.is_root()
    with pytest.raises(TransferError, match="Read-only"):
        board.push(b"", "/vendor/file")
    board.root()
    assert not is_writable()
    assert "succeeded" in adb("remount") and is_writable()


def test_children_die_with_their_shell_unless_detached_and_all_die_at_a_reboot(board):
    def start(prefix):
        # A child that has only been forked may lose a signal, so the shell waits for its exec.
        script = """env sleep 99 </dev/null >/dev/null 2>&1 &
            until grep -q sleep /proc/$!/comm; do :; done"""
        return board.script(f"{prefix} {script}; echo $!").text

    detached, attached = start("setsid"), start("")
    board.script('while kill -0 "$1"; do sleep 0.05; done', attached)
    assert board.run(["kill", "-0", detached], check=False).status == 0
    board.script("echo edited >>/linkerconfig/ld.config.txt")
    board.reboot()
    assert "sleep" not in board.script("cat /proc/[0-9]*/comm", check=False).text
    assert b"edited" not in board.read("/linkerconfig/ld.config.txt")


def test_signals_that_the_caller_ignores_or_blocks_work_on_the_board(start_board):
    ignored = signal.SIGHUP, signal.SIGINT
    handlers = {each: signal.signal(each, signal.SIG_IGN) for each in ignored}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    try:
        board = Board(start_board().serial)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for number in (*ignored, signal.SIGTERM):
        ended = board.script('exec env kill -s "$1" $$', number.name[3:], check=False)
        assert ended.status == 128 + number


def test_a_backup_among_the_fragments_stops_the_boot(board):
    board.make_writable("/vendor")
    board.run(["cp", "/vendor/etc/vintf/manifest.xml", "/vendor/etc/vintf/manifest/backup"])
    with pytest.raises(BoardTimeoutError):
        board.reboot(timeout=3)


def test_the_host_is_out_of_reach(board, tmp_path):
    board.root()
    assert "Read-only" in board.run(["touch", "/usr/nnsl-test"], check=False).message
    assert board.run(["ls", str(tmp_path)], check=False).status != 0


def test_text_stays_text_and_statuses_arrive(board):
    name = "/data/local/tmp/a b'\"$(touch x)*,"
    content = os.urandom(3 << 20)
    board.push(content, name)
    assert board.read(name) == board.run(["cat", name]).stdout == content
    assert board.run(["ls", "/data/local/tmp"]).text == name.rpartition("/")[2]
    assert board.script("exit 7", check=False).status == 7
    assert board.script("kill -9 $$", check=False).status == 137


def test_the_real_adb_client_works(board, run, tmp_path):
    adb = [adbutils.adb_path(), "-s", board.serial]
    (tmp_path / "up").write_text("there and back")
    assert run(*adb, "push", tmp_path / "up", "/data/local/tmp/new/up").returncode == 0
    assert run(*adb, "pull", "/data/local/tmp/new", tmp_path).returncode == 0
    assert (tmp_path / "new/up").read_text() == "there and back"


def test_a_board_is_started_listed_and_stopped_by_name(run_nnsl):
    serial = run_nnsl("board", "start").stdout.splitlines()[-1]
    try:
        assert serial in run_nnsl("board", "list").stdout
    finally:
        assert run_nnsl("board", "stop", serial).returncode == 0
    assert serial not in run_nnsl("board", "list").stdout
    assert run_nnsl("board", "stop", serial).returncode == 2
