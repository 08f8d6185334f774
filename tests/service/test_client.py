"""libnnsl_client.so, over both transports."""

import ctypes as c
import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnsl
from nnsl.paths import binary_path
from tests.support.services import SERVICE, eventually, open_descriptors
from tests.support.table import Code, Table

DEAD_OBJECT = 14
both_transports = pytest.mark.parametrize("mode", ["hal", "socket"])


def list_devices(run, *prefix):
    done = run(*prefix, SERVICE[0], "--library", binary_path("client"), "--list-devices")
    return json.loads(done.stdout)


def negation():
    model = nnsl.Model()
    model.outputs = [model.apply("NEG", model.input(nnsl.TensorType.of("float32", [0])))]
    return model


def test_the_whole_suite_passes_over_binder_and_leaks_nothing(start_service, conformance):
    service = start_service(device="nnsl-ref")  # nnsl-cpu would skip the tests of a cache.
    idle = len(open_descriptors(service))
    done = conformance(library=binary_path("client"), device="cpu")
    assert done.returncode == 0 and "SKIPPED" not in done.stdout, done.stdout[-2000:]
    eventually(lambda: len(open_descriptors(service)) <= idle)


def test_shared_vectors_pass_over_binder(start_service, outside_tool, test_data):
    start_service()
    options = ["--device", "cpu", "--vectors", test_data / "vectors", "--sample", 500]
    done = outside_tool("slcheck.py", *options, library=binary_path("client"))
    assert done.stdout.splitlines()[-1] == "500 passed, 0 failed, 0 skipped"


@pytest.mark.parametrize(("version", "level"), [(1, 31), (2, 1000006), (4, 1000007)])
def test_a_driver_is_listed_by_its_instance(start_service, run, version, level):
    start_service("hal", f"--aidl-version={version}")
    (device,) = list_devices(run)["devices"]
    assert (device["name"], device["feature_level"], device["simulated"]) == ("cpu", level, None)
    assert device["version"].startswith("nnsl-cpu ")


def test_a_declared_driver_that_is_not_running_is_absent(start_service, run, folder):
    start_service()
    with (folder / "declared").open("a") as declared:
        declared.write("android.hardware.neuralnetworks.IDevice/idle\n")
    listing = list_devices(run)
    assert [device["name"] for device in listing["devices"]] == ["cpu"]
    assert "is declared, but no service answers" in listing["absent"]["idle"]


def test_an_old_driver_is_asked_only_about_operations_that_it_can_know(start_service, client_path):
    start_service("hal", "--aidl-version=1")
    model = nnsl.Model()
    before = model.apply("NEG", model.input(nnsl.TensorType.of("float32", [4])))
    backwards = model.apply("REVERSE", before, np.array([0], np.int32))
    model.outputs = [model.apply("ABS", backwards)]
    first, reverse, last = nnsl.SupportLibrary(client_path).refusals(model, "cpu")
    assert (first, last) == (None, None) and "needs version 3" in reverse


def test_many_clients_run_at_once_over_binder(start_service, client_path):
    start_service()
    library = nnsl.SupportLibrary(client_path)

    def client(number):
        compiled = library.compile(negation(), "cpu")
        return all(
            compiled([number] * size)[0].tolist() == [-number] * size for size in range(1, 30)
        )

    with ThreadPoolExecutor(24) as pool:
        assert all(pool.map(client, range(48)))


def test_a_restarted_driver_takes_new_models(start_service, client_path):
    start_service()
    library = nnsl.SupportLibrary(client_path)
    compiled = library.compile(negation(), "cpu")
    start_service()
    with pytest.raises(nnsl.LibraryError) as raised:
        compiled([1])
    assert raised.value.code == "DEAD_OBJECT"
    assert library.compile(negation(), "cpu")([1])[0].tolist() == [-1]


@both_transports
def test_waiting_for_a_dead_service_fails(start_service, client_path, mode):
    service = start_service(mode)
    sl = Table(client_path)
    device = sl.get("getDevice", 0)
    sl.must.Device_wait(device)
    service.kill()
    service.wait()
    assert sl.Device_wait(device) == DEAD_OBJECT


@both_transports
@pytest.mark.parametrize("has_run_before", [False, True])
def test_a_hung_service_misses_the_deadline_and_is_usable_afterwards(
    start_service, client_path, mode, has_run_before
):
    service = start_service(mode)
    sl = Table(client_path)
    compilation = sl.compilation()
    x, y = np.array([-1, 2, -3, 4], np.float32), np.zeros(4, np.float32)
    if has_run_before:
        sl.must.Execution_compute(sl.execution(x, y, compilation))
    memory, abandoned = sl.memory(np.full(4, 9, np.float32))
    execution = sl.get("Execution_create", compilation)
    sl.must.Execution_setInput(execution, 0, None, x.ctypes.data, x.nbytes)
    sl.must.Execution_setOutputFromMemory(execution, 0, None, memory, 0, 16)
    sl.must.Execution_setTimeout(execution, c.c_uint64(10**8))

    service.send_signal(signal.SIGSTOP)
    os.waitpid(service.pid, os.WUNTRACED)
    assert sl.Execution_compute(execution) == Code.MISSED_DEADLINE_TRANSIENT
    service.send_signal(signal.SIGCONT)

    sl.must.Execution_compute(sl.execution(other := -x, y, compilation))
    assert y.tolist() == np.maximum(other, 0).tolist()
    assert abandoned.tolist() == [9] * 4
