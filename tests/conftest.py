"""The fixtures that all tests share. A test that lacks something skips, and says what."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from hypothesis import settings

from devboard import AdbServer, Board, private_adb_server
from devboard.journal import journal_folder
from devboard.service import is_registered
from devboard.virtual import VirtualBoard
from nnsl import paths
from nnsl.environment import sdk
from tests.support.linux_boards import LinuxBoard, SshClient
from tests.support.table import Table

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

PROJECT = Path(__file__).parents[1]

pytest_plugins = ["tests.support.no_skips"]


@pytest.fixture(scope="session", autouse=True)
def own_home_and_adb_server(tmp_path_factory):
    """Keep the tests off the user's boards, journals and adb server. Simulators are shared."""
    home = tmp_path_factory.mktemp("home")
    if paths.cache_dir().exists():
        (home / "cache").symlink_to(paths.cache_dir())
    with pytest.MonkeyPatch.context() as patch, private_adb_server(home / "adb") as server:
        patch.setenv("NNSL_HOME", str(home))
        patch.setenv("ANDROID_ADB_SERVER_PORT", str(server.port))
        for name in (
            "ANDROID_SERIAL",
            "ANDROID_ADB_SERVER_HOST",
            "NNSL_DEVICES",
            "NNSL_ISA",
            "QNN_SDK_ROOT",
        ):
            patch.delenv(name, raising=False)
        # The library lists its devices once, and must not do so under one test's NNSL_DEVICES.
        Table().get("getDeviceCount")
        yield


@pytest.fixture(scope="session")
def test_data():
    """The folder of public models, vectors and Android files that docs/data.md describes."""
    folder = os.environ.get("NNSL_TEST_DATA")
    if not folder:
        pytest.skip("needs the test data in NNSL_TEST_DATA: see docs/data.md")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def recordings(test_data):
    """The same folder, if it also has `suite-output` and `android/aidl-parcels.txt`.

    Those were recorded from AOSP's programs, and cannot be downloaded.
    """
    if not (test_data / "suite-output").is_dir():
        pytest.skip("needs the recordings of AOSP's programs: see docs/data.md")
    return test_data


@pytest.fixture(scope="session")
def models(test_data):
    """The folder of real TFLite models, with two photographs and ImageNet's labels."""
    return test_data / "models"


@pytest.fixture(scope="session")
def outside_tool():
    """Run slcheck.py or tflite_client.py, which share no code with nnsl, on a library."""

    def run(name, *arguments, library=None, **environment):
        tool = PROJECT / "checks" / name
        command = [sys.executable, tool, library or paths.binary_path("library"), *arguments]
        return run_program(*command, NNSL_LOG=0, **environment)

    return run


@pytest.fixture(scope="session")
def npu():
    """The name of VeriSilicon's simulated NPU."""
    if not sdk.is_installed(sdk.Sdk.TIMVX):
        pytest.skip("VeriSilicon's simulator is not installed: nnsl sdk install timvx")
    return "vsi-device-0"


@pytest.fixture(scope="session")
def htp():
    """The name of Qualcomm's emulated HTP."""
    if not sdk.is_installed(sdk.Sdk.QNN):
        pytest.skip("Qualcomm's emulator is not installed: nnsl sdk install qnn")
    return "qnn-htp"


@pytest.fixture(params=["nnsl-cpu", "npu", "htp"])
def device(request):
    """Each device but the reference: nnsl-cpu, and the two simulated NPUs."""
    return request.param if request.param == "nnsl-cpu" else request.getfixturevalue(request.param)


def run_program(*command, cwd=None, timeout=1200, **environment):
    """Run a program to its end and capture its output. Other keywords are environment variables."""
    return subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in environment.items()},
        cwd=cwd,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )


@pytest.fixture(scope="session")
def run():
    """Run a program, with extra environment variables."""
    return run_program


@pytest.fixture(scope="session")
def run_nnsl():
    """Run the nnsl command in a process of its own."""
    return lambda *arguments, **options: run_program(
        sys.executable, "-m", "nnsl", *arguments, **options
    )


@pytest.fixture(scope="session")
def conformance():
    """Run the conformance binary; by default on nnsl-cpu in its own process."""

    def run(*arguments, library=None, device="nnsl-cpu", **environment):
        target = ["--library", library or paths.binary_path("library"), "--device", device]
        return run_program(paths.binary_path("conformance"), *target, *arguments, **environment)

    return run


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """Compile a file of tests/support, and return the result's path."""

    def compile(source, output, *flags):
        if not shutil.which("c++"):
            pytest.skip("there is no C++ compiler")
        target = tmp_path_factory.mktemp("built") / output
        command = ["c++", "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{PROJECT}/sl/include"]
        done = run_program(*command, PROJECT / "tests/support" / source, *flags, "-o", target)
        if "gtest/gtest.h: No such file" in done.stderr:
            pytest.skip("GoogleTest is not installed")
        assert done.returncode == 0, done.stderr
        return target

    return compile


@pytest.fixture(scope="session")
def wrong_library(build):
    """A support library that wraps REAL_LIBRARY, and has the fault that FAULT names."""
    return build("wrong_library.cpp", "libwrong.so", "-shared", "-fPIC", "-ldl")


@pytest.fixture(scope="session")
def link(tmp_path_factory):
    """Make an empty ELF library whose DT_NEEDED entries are the given names."""
    folder = tmp_path_factory.mktemp("linked")

    def make(path, *needed, flags=()):
        path.parent.mkdir(parents=True, exist_ok=True)
        stubs = [make(folder / name) for name in needed]
        options = ["-shared", "-nostdlib", "-Wl,--no-as-needed", f"-Wl,-soname,{path.name}"]
        subprocess.run(["c++", *options, *stubs, *flags, "-xc", os.devnull, "-o", path], check=True)
        return path

    return make


@pytest.fixture
def start_board():
    """Start virtual boards behind the tests' adb server."""
    started = []

    def start(**options):
        parent = paths.boards_dir()
        started.append(VirtualBoard.start(parent, AdbServer(), outlives_caller=False, **options))
        shutil.rmtree(journal_folder(paths.journals_dir(), started[-1].serial), ignore_errors=True)
        return started[-1]

    yield start
    for each in started:
        if each.folder.exists():
            each.stop(AdbServer())


@pytest.fixture
def virtual(start_board):
    """A new virtual board, for tests that reach into its files or inject faults."""
    return start_board()


@pytest.fixture
def board(virtual):
    """A new virtual board, as the tools see it through adb."""
    return Board(virtual.serial)


@pytest.fixture
def ssh_client(tmp_path_factory, monkeypatch):
    """The key, config and known hosts with which nnsl logs in during this test."""
    client = SshClient(tmp_path_factory.mktemp("ssh"))
    monkeypatch.setenv("NNSL_SSH", client.command)
    return client


@pytest.fixture
def start_linux(ssh_client, tmp_path_factory):
    """Start Linux boards. `LinuxBoard` describes the options."""
    started = []

    def start(server="dropbear", **options):
        started.append(LinuxBoard(tmp_path_factory.mktemp(server), ssh_client, server, **options))
        shutil.rmtree(journal_folder(paths.journals_dir(), started[-1].serial), ignore_errors=True)
        return started[-1]

    yield start
    for each in started:
        each.stop()


@pytest.fixture(params=["openssh", "dropbear"])
def linux(request, start_linux):
    """A new Linux board of each kind: OpenSSH with GNU's commands, and dropbear with busybox's."""
    return start_linux(request.param)


DRIVER_PROGRAM = "vendor/bin/hw/android.hardware.neuralnetworks-service"
DRIVER_FRAGMENT = """<manifest version="1.0" type="device"><hal format="aidl">
    <name>android.hardware.neuralnetworks</name><version>4</version><fqname>IDevice/vsi-npu</fqname>
</hal></manifest>"""


@pytest.fixture
def phone(start_board):
    """Start a board whose image has a driver. Our service stands in for the vendor's."""

    def start(properties, *options):
        command = (
            f"/{DRIVER_PROGRAM} --library /vendor/lib64/libvendor.so --device nnsl-ref=vsi-npu"
        )
        lines = [f"service vendor.npu {command}", "class hal", "user system", *options]
        files = {
            DRIVER_PROGRAM: paths.binary_path("service"),
            "vendor/lib64/libvendor.so": paths.binary_path("library"),
            "vendor/etc/vintf/manifest/npu.xml": DRIVER_FRAGMENT,
            "vendor/etc/init/npu.rc": "\n".join(lines),
        }
        board = Board(start_board(properties=properties, files=files).serial)
        deadline = time.monotonic() + 60
        while not is_registered(board, "vsi-npu"):
            assert time.monotonic() < deadline
        return board

    return start
