"""Socket mode, and the service's command line."""

import os
import shutil
import socket
import struct
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import nnsl
from nnsl.paths import binary_path
from tests.support.services import SERVICE, eventually, is_listening, open_descriptors


@pytest.fixture
def service(folder, monkeypatch):
    path = folder / "socket"
    monkeypatch.setenv("NNSL_SOCKET", str(path))
    arguments = [
        "--mode",
        "socket",
        "--socket",
        path,
        "--device",
        "nnsl-cpu",
        "--device",
        "nnsl-ref=oracle",
    ]
    with subprocess.Popen([*SERVICE, *arguments], env=os.environ | {"NNSL_LOG": "0"}) as process:
        eventually(lambda: is_listening(path))
        assert path.stat().st_mode & 0o777 == 0o600
        yield process
        process.kill()


@pytest.fixture
def negate(service, folder):
    model = nnsl.Model()
    model.outputs = [model.apply("NEG", model.input(nnsl.TensorType.of("float32", [0])))]
    client = nnsl.SupportLibrary(shutil.copy(binary_path("client"), folder))
    assert [device.name for device in client.devices()] == ["nnsl-cpu", "oracle"]
    return lambda: client.compile(model, "oracle")


def test_the_whole_suite_passes_through_the_socket(service, conformance):
    # nnsl-cpu would skip the tests of a cache.
    done = conformance(library=binary_path("client"), device="oracle")
    assert done.returncode == 0 and "SKIPPED" not in done.stdout, done.stdout[-2000:]


def test_shared_vectors_pass_through_the_socket(service, outside_tool, test_data):
    options = ["--device", "nnsl-cpu", "--vectors", test_data / "vectors", "--sample", 500]
    done = outside_tool("slcheck.py", *options, library=binary_path("client"))
    assert done.stdout.splitlines()[-1] == "500 passed, 0 failed, 0 skipped"


def test_a_killed_service_gives_dead_object(service, negate):
    compiled = negate()
    assert compiled([1, 2])[0].tolist() == [-1, -2]
    service.kill()
    service.wait()
    for attempt in (lambda: compiled([1, 2]), negate):
        with pytest.raises(nnsl.LibraryError) as raised:
            attempt()
        assert raised.value.code == "DEAD_OBJECT"


def test_a_client_that_leaves_frees_what_it_held(service, negate):
    compiled = negate()
    compiled([1.0] * 1000)
    held = len(open_descriptors(service))
    del compiled
    eventually(lambda: len(open_descriptors(service)) <= held - 3)


def test_many_clients_run_at_once(negate):
    def client(number):
        compiled = negate()
        return all(
            compiled([number] * size)[0].tolist() == [-number] * size for size in range(1, 30)
        )

    with ThreadPoolExecutor(32) as pool:
        assert all(pool.map(client, range(64)))


def test_a_killed_client_frees_what_it_held(service):
    def held():
        """Beside its standard streams and the socket that it listens on."""
        return len(open_descriptors(service)) - 4

    suite = [binary_path("conformance"), "--library", binary_path("client"), "--device", "oracle"]
    with subprocess.Popen([*suite, "--gtest_repeat=1000"], stdout=subprocess.DEVNULL) as client:
        eventually(lambda: held() > 2)
        client.kill()
    eventually(lambda: held() == 0)


def ask(connection, command, content, fds=()):
    body = struct.pack("<IB", 1, command) + content
    socket.send_fds(connection, [struct.pack("<I", len(body)) + body], fds)
    return connection.recv(1000)[4:]


def test_memory_that_its_sender_could_shrink_is_refused(negate, folder):
    model = nnsl.Model()
    model.outputs = [model.apply("NEG", model.input(nnsl.TensorType.of("float32", [4])))]
    draft = model.draft().serialize()
    prepare = struct.pack(
        f"<I6sBI{len(draft)}siiQI", 6, b"oracle", 0, len(draft), draft, 1, 100, 0, 0
    )
    with socket.socket(socket.AF_UNIX) as connection, tempfile.TemporaryFile() as pool:
        connection.connect(str(folder / "socket"))
        assert ask(connection, 2, prepare) == bytes(4)
        pool.truncate(4096)
        execute = struct.pack("<BBQQi", 1, 1, 4096, 0, 3)
        assert b"not sealed against shrinking" in ask(connection, 4, execute, [pool.fileno()])
    assert negate()([3])[0].tolist() == [-3]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can connect as other users")
def test_only_permitted_users_connect(folder):
    def answer_to(user):
        with socket.socket(socket.AF_UNIX) as connection:
            os.seteuid(user)
            try:
                connection.connect(str(folder / "socket"))
            finally:
                os.seteuid(0)
            return connection.recv(1000) if user == 1235 else ask(connection, 0, b"")

    folder.chmod(0o755)
    options = [
        "--mode=socket",
        f"--socket={folder}/socket",
        "--device=nnsl-cpu",
        "--allow-uid=1234",
    ]
    with subprocess.Popen([*SERVICE, *options]) as service:
        try:
            eventually(lambda: is_listening(folder / "socket"))
            assert b"nnsl-cpu" in answer_to(1234)
            assert b"does not allow user 1235" in answer_to(1235)
        finally:
            service.kill()


@pytest.mark.parametrize(
    ("message", "answer"),
    [
        (struct.pack("<IIB", 5, 99, 0), b"speaks version 99"),
        (struct.pack("<IIB", 5, 1, 77), b"no command 77"),
        (struct.pack("<IIB", 5, 1, 4), b"has no model"),
        (struct.pack("<IIBI6sB", 16, 1, 2, 6, b"oracle", 3), b"lacks a descriptor"),
        (struct.pack("<I", 0), b"cut short"),
        (struct.pack("<I", 2**32 - 1), b""),
    ],
)
def test_a_bad_message_hurts_only_its_sender(negate, folder, message, answer):
    compiled = negate()
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(folder / "socket"))
        connection.sendall(message)
        received = connection.recv(1000)
    assert answer in received if answer else received == b""
    assert compiled([3])[0].tolist() == [-3]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--device", "nnsl-cpu"], 3, "did not declare IDevice/nnapi-sample_sl_updatable"),
        (["--device", "gpu"], 3, "there is no device 'gpu'"),
        (["--library", "/none.so"], 3, "/none.so"),
        ([], 3, "has no accelerator"),
        (["--mode", "socket"], 2, "--socket"),
        (["--device", "nnsl-cpu=other", "--aidl-version", "5"], 3, "versions 1 to 4, not 5"),
        (["--aidl-version", "four"], 2, "'four' is not a version"),
        (["--list-runtime-devices"], 3, "has no function getDeviceCount"),
    ],
)
def test_the_service_exits_with_the_cause(run, folder, arguments, status, cause):
    (folder / "declared").write_text("android.hardware.neuralnetworks.IDevice/other\n")
    done = run(*SERVICE, *arguments, NNSL_SHIM_DIR=folder, NNSL_HOME=folder, timeout=60)
    assert done.returncode == status and cause in done.stderr


def test_a_second_service_does_not_take_the_socket(service, run, folder):
    done = run(
        *SERVICE,
        "--mode",
        "socket",
        "--socket",
        folder / "socket",
        "--device",
        "nnsl-cpu",
        timeout=60,
    )
    assert "another service listens" in done.stderr


def test_an_abstract_socket_needs_no_file(run, folder):
    address = f"@{folder.name}"
    options = ["--mode", "socket", "--socket", address, "--device", "nnsl-cpu"]
    with subprocess.Popen([*SERVICE, *options], cwd=folder) as service:
        try:
            eventually(lambda: is_listening(f"\0{folder.name}"))
            listing = ["--library", binary_path("client"), "--list-devices"]
            assert '"name":"nnsl-cpu"' in run(SERVICE[0], *listing, NNSL_SOCKET=address).stdout
            assert "another service listens" in run(*SERVICE, *options, timeout=60).stderr
            assert list(folder.iterdir()) == []
        finally:
            service.kill()
