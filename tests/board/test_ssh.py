"""The ssh transport, beyond the contract that it shares with the others."""

import io
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from devboard import Board, BoardLostError, TransferError
from devboard.errors import AddressError, MissingFileError
from devboard.transports._ssh_shell import MarkedOutput
from devboard.transports.ssh import SshAddress


@pytest.mark.parametrize(
    ("name", "destination", "folder"),
    [
        ("ssh://imx8mp", ("imx8mp",), None),
        ("ssh://root@192.0.2.7:2222/", ("-p", "2222", "root@192.0.2.7"), None),
        (
            "ssh://a.b@corp@[fe80::1%eth0]/data/my 'npu'",
            ("a.b@corp@fe80::1%eth0",),
            "/data/my 'npu'",
        ),
    ],
)
def test_an_address(name, destination, folder):
    address = SshAddress.parse(name)
    assert (address.destination, address.folder) == (destination, folder)


@pytest.mark.parametrize(
    "rest",
    ["", "-oFoo=bar", "-u@host", "a b", "a`b`", "h:0", "h:65536", "h:x", "h\n", "h/a:b", "h/a\nb"],
)
def test_a_malformed_address_is_refused(rest):
    with pytest.raises(AddressError):
        Board(f"ssh://{rest}")


def test_a_password_in_an_address_is_refused_and_not_repeated():
    with pytest.raises(AddressError, match="takes no password") as raised:
        Board.named("ssh://root:secret@board")
    assert "secret" not in str(raised.value)


_NEAR_MISSES = st.lists(st.sampled_from([b"\0", b"\0mar", b"mark", b"007", b"x"])).map(b"".join)


@given(_NEAR_MISSES, _NEAR_MISSES, st.data())
def test_output_is_found_between_its_marks_however_it_arrives(greeting, own, data):
    mark = b"\0mark!"
    rest, output, found = (
        greeting + mark + b"000" + own + mark + b"255more",
        MarkedOutput(mark),
        b"",
    )
    while rest:
        count = data.draw(st.integers(1, len(rest)))
        found, rest = found + output.feed(rest[:count]), rest[count:]
    assert (found, output.status) == (own, 255)


def test_commands_share_one_login_and_a_lost_link_is_no_exit_status(linux):
    board = linux.board
    long_word = "a'\n\\" * 10_000  # dropbear takes no command of more than 9,000 bytes
    assert board.run(["printf", "%s", long_word]).stdout.decode() == long_word
    assert Board(linux.serial).script("exit 255", check=False).status == 255
    assert board.script("kill -SEGV $$", check=False).status == 128 + 11
    assert board.script("sleep 20 & echo left").text == "left"
    assert linux.cable.logins == 1
    with board.stream(["sh", "-c", "echo $$; exec sleep 600"]) as stream:
        process = stream.read(60).decode().strip()
        linux.cable.cut()
        with pytest.raises(BoardLostError, match=f"lost {linux.serial} while sh was running"):
            stream.finish(60)
    with pytest.raises(BoardLostError):
        board.boot_id()
    linux.cable.mend()
    deadline = time.monotonic() + 30
    while not board.run(["test", "-d", f"/proc/{process}"], check=False).status:
        assert time.monotonic() < deadline
    before = board.boot_id()
    board.reboot(60)
    assert board.boot_id() != before


def test_a_shell_serves_the_next_command_only_if_it_is_as_good_as_new(linux):
    board = linux.board
    first = board.script("cd /tmp; export V=1; echo $PPID").text
    assert board.script('echo $PPID "$PWD" "$V"').text == f"{first} /home/tester"
    board.script("(until [ -f /tmp/go ]; do sleep 0.01; done; echo late; echo late >&2) &")
    done = board.script("touch /tmp/go; sleep 0.2; echo $PPID")
    assert done.text.isdecimal() and done.text != first and not done.stderr
    # A link that breaks while the shell is idle neither costs a command nor repeats one.
    for _ in range(2):
        board.script("echo run >>/tmp/runs")
        linux.cable.cut()
        linux.cable.mend()
    assert board.read("/tmp/runs") == b"run\nrun\n"


def test_commands_of_several_threads_each_run_once(start_linux):
    """Dropbear closes a new session if another one's command ends at that moment."""
    linux = start_linux("dropbear")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda each: linux.board.script(f"echo {each} >>/tmp/runs"), range(100)))
    assert sorted(map(int, linux.board.read("/tmp/runs").split())) == list(range(100))
    assert linux.cable.logins == 1


def test_a_board_that_falls_silent_is_lost(start_linux, ssh_client):
    linux = start_linux()
    with ssh_client.config.open("a") as config:
        config.write("ServerAliveInterval 1\n")
    with linux.board.stream(["sleep", "600"]) as stream:
        linux.write("/run/hung", "")
        with pytest.raises(BoardLostError):
            stream.finish(60)


def test_a_server_that_allows_one_session_for_each_login(start_linux):
    linux = start_linux("openssh", sshd_options=["-oMaxSessions=1"])
    linux.board.push(b"content", "/tmp/file")
    assert linux.board.read("/tmp/file") == b"content"


def test_a_refused_transfer_names_its_cause(linux):
    board = linux.board
    with pytest.raises(TransferError, match="cannot write /usr/lib/x: Read-only file system"):
        board.transport.send(io.BytesIO(bytes(5_000_000)), "/usr/lib/x", 0o644)
    board.push(b"secret", "/tmp/closed/file")
    board.run(["chmod", "0", "/tmp/closed"])
    with pytest.raises(TransferError, match="Permission denied") as raised:
        board.read("/tmp/closed/file")
    assert not isinstance(raised.value, MissingFileError)


def test_an_unknown_or_changed_host_key_is_refused(start_linux, ssh_client):
    linux = start_linux()
    for key in (None, ssh_client.public_key):
        ssh_client.known_hosts.write_text("")
        if key:
            ssh_client.trust(linux.cable.port, key)
        known = ssh_client.known_hosts.read_text()
        with pytest.raises(BoardLostError, match="Host key verification failed; log in once"):
            linux.board.boot_id()
        assert ssh_client.known_hosts.read_text() == known


def test_the_users_config_applies_with_its_names_and_jump_hosts(start_linux, ssh_client):
    gate, linux = start_linux("openssh"), start_linux()
    with ssh_client.config.open("a") as config:
        config.write(
            f"Host gate\nHostName 127.0.0.1\nPort {gate.cable.port}\nUser tester\n"
            f"Host evk\nHostName 127.0.0.1\nPort {linux.cable.port}\nUser tester\nProxyJump gate\n"
            "RequestTTY force\nRemoteCommand echo for a person\nLogLevel DEBUG1\n"
        )
    assert Board("ssh://evk").info().fingerprint.startswith("A board with dropbear")
    assert (gate.cable.logins, linux.cable.logins) == (1, 1)
    with pytest.raises(BoardLostError, match=r"Permission denied.*ssh-copy-id"):
        Board("ssh://stranger@evk").info()


def test_without_a_client_the_message_says_so(run_nnsl, tmp_path):
    done = run_nnsl("status", "-s", "ssh://board.invalid", NNSL_SSH=tmp_path / "none")
    assert done.returncode == 3 and "needs OpenSSH's client" in done.stderr
