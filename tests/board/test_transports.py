"""Every transport keeps the one contract."""

import time

import pytest

from devboard import BoardTimeoutError, CommandError
from devboard.errors import MissingFileError
from devboard.transports import LocalTransport


@pytest.fixture(params=["local", "adb", "openssh", "dropbear"])
def machine(request, tmp_path):
    """A transport, and a folder on its machine."""
    if request.param == "local":
        return LocalTransport(), str(tmp_path)
    if request.param == "adb":
        return request.getfixturevalue("board").transport, "/data/local/tmp"
    return request.getfixturevalue("start_linux")(request.param).board.transport, "/var/tmp"


def test_commands(machine):
    transport, folder = machine
    word = "a b'\"$(exit 1)`id`*;\n"
    source = 'printf "%s|%s|%s" "$1" "$V" "$PWD"; cat; echo bad >&2; exit 7'
    done = transport.run(["sh", "-c", source, "sh", word], env={"V": word}, cwd=folder, check=False)
    assert (done.status, done.stderr) == (7, b"bad\n")
    assert done.stdout.decode() == f"{word}|{word}|{folder}"
    assert transport.script("kill -KILL $$", check=False).status == 128 + 9
    assert transport.run(["no-such-program"], check=False).status == 127
    with pytest.raises(CommandError, match=r"sh failed on .*: why"):
        transport.script("echo why >&2; exit 1")
    with pytest.raises(CommandError):
        transport.run(["echo", "a\0b"])


def test_a_stream_is_in_order_outlasts_a_timeout_and_ends_when_closed(machine):
    transport, folder = machine
    source = 'until [ -f "$0/go" ]; do sleep 0.02; done; echo 1; echo 2 >&2; echo 3'
    with transport.stream(["sh", "-c", source, folder]) as stream:
        with pytest.raises(BoardTimeoutError):
            stream.read(0.05)
        transport.push(b"", f"{folder}/go")
        assert stream.finish(60).stdout == b"1\n2\n3\n"
        assert (stream.read(), stream.status) == (b"", 0)
    with transport.stream(["sh", "-c", "echo $$; exec sleep 600"]) as stream:
        process = stream.read(60).decode().strip()
    deadline = time.monotonic() + 30
    while not transport.run(["test", "-d", f"/proc/{process}"], check=False).status:
        assert time.monotonic() < deadline


def test_files(machine, tmp_path):
    transport, folder = machine
    path, content, copy = f"{folder}/new/a b", bytes(range(256)) * 1000, tmp_path / "copy"
    transport.push(content, path, 0o755)
    transport.run(["test", "-x", path])
    transport.pull(path, copy)
    assert transport.read(path) == copy.read_bytes() == content
    for missing in (f"{folder}/none", f"{path}/below", folder):
        with pytest.raises(MissingFileError):
            transport.pull(missing, copy)
    assert copy.read_bytes() == content
