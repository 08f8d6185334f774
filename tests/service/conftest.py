import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from nnsl.paths import binary_path
from tests.support.services import SERVICE, eventually, is_listening


@pytest.fixture
def folder():
    """A temporary folder with a short path, since the path of a socket is limited."""
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def start_service(folder, monkeypatch):
    """Start nnsl-service with the instance `cpu`, in place of any earlier one."""
    started = []

    def stop():
        for process in started:
            process.kill()
            process.wait()

    def start(mode="hal", *arguments, device="nnsl-cpu", **environment):
        stop()
        if mode == "hal":
            address = folder / "cpu.binder"
            (folder / "declared").write_text("android.hardware.neuralnetworks.IDevice/cpu\n")
            monkeypatch.setenv("NNSL_SHIM_DIR", str(folder))
        else:
            address = folder / "socket"
            arguments = ("--socket", address, *arguments)
            monkeypatch.setenv("NNSL_SOCKET", str(address))
        settings = {"NNSL_LOG": "0", "NNSL_DEVICES": "nnsl-cpu,nnsl-ref"} | environment
        process = subprocess.Popen(
            [*SERVICE, "--mode", mode, "--device", f"{device}=cpu", *arguments],
            env=os.environ | {name: str(value) for name, value in settings.items()},
        )
        started.append(process)
        eventually(lambda: process.poll() is not None or is_listening(address))
        assert process.poll() is None
        return process

    yield start
    stop()


@pytest.fixture
def client_path(folder):
    """A copy of the client library. Each copy that is loaded looks for services afresh."""
    return shutil.copy(binary_path("client"), folder)
