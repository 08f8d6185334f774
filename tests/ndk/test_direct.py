"""`nnsl test --direct`, and `nnsl bringup --cts` in socket mode."""

import json

import pytest

from nnsl.paths import binary_path


@pytest.fixture
def command(run_nnsl, tmp_path):
    """Run a command, and return how it ended, each test's outcome and device, and the facts."""

    def run(*arguments, **environment):
        done = run_nnsl(*arguments, "--out", "out", cwd=tmp_path, **environment)
        path = tmp_path / "out/results.json"
        report = json.loads(path.read_text()) if path.exists() else {"tests": [], "facts": {}}
        tests = {each["name"]: (each["outcome"], each["device"]) for each in report["tests"]}
        return done, tests, report["facts"]

    return run


def test_a_direct_run_is_proved_on_its_device_and_says_that_no_hal_took_part(
    command, ndk_program, tmp_path
):
    done, tests, facts = command("test", ndk_program, "--direct", "--require-device", "nnsl-cpu")
    assert done.returncode == 0, done.stdout + done.stderr
    assert tests.pop("ValidationTest.CreateModel") == ("passed", "none")
    assert set(tests.values()) == {("passed", "nnsl-cpu")}
    assert (facts["mode"], facts["device"], facts["npu"]) == ("direct", "nnsl-cpu", "none")
    assert "--direct" in facts["reproduce"] and "no HAL took part" in done.stdout
    assert "no HAL took part" in (tmp_path / "out/report.html").read_text()


ON_ACME = {
    "TrivialTest.Relu": ("passed", "acme-npu"),
    "TrivialTest.Logistic": ("failed", "nnapi-reference+acme-npu+fallback"),
    "SingleOperationTest.Relu": ("passed", "acme-npu"),
    "SingleOperationTest.Logistic": ("unsupported", "none"),
    "ValidationTest.CreateModel": ("passed", "none"),
}


@pytest.mark.parametrize("place", ["here", "virtual"])
def test_another_vendors_library_gets_the_proof_of_device(
    command, ndk_program, vendor_library, request, place
):
    where = [] if place == "here" else ["-s", request.getfixturevalue(place).serial]
    options = ["--direct", "--library", vendor_library, "--require-device", "acme-npu"]
    done, tests, facts = command("test", ndk_program, *where, *options)
    assert (done.returncode, tests) == (1, ON_ACME), done.stdout + done.stderr
    assert (facts["device_version"], facts["npu"]) == ("7.1", "unverified")
    assert len(facts["library_sha256"]) == len(facts["runtime_sha256"]) == 64


def test_our_own_suite_is_given_the_library(command):
    selection = "--subset", "smoke", "--require-device", "nnsl-ref"
    done, tests, _ = command("test", binary_path("conformance"), "--direct", *selection)
    assert done.returncode == 0 and ("passed", "nnsl-ref") in tests.values()


def test_a_bringup_in_socket_mode_runs_cts_directly(command, ndk_program):
    options = "--mode", "socket", "--cts", ndk_program, "--require-device", "nnsl-cpu"
    done, tests, facts = command("bringup", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert (tests["TrivialTest.Relu"], facts["mode"]) == (("passed", "nnsl-cpu"), "direct")


def test_a_linux_board_runs_it_with_nothing_deployed(command, ndk_program, start_linux):
    options = "-s", start_linux().serial, "--direct", "--require-device", "nnsl-cpu"
    done, tests, _ = command("test", ndk_program, *options)
    assert done.returncode == 0 and len(tests) == 5, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--local", "--library", "libx.so"], "--library needs --direct"),
        (["--direct", "--library", "libx.so"], "there is no support library libx.so"),
        (["--direct", "--library", binary_path("runtime")], "is not a support library"),
        (["--direct", "--device", "nnsl-gpu"], "no device 'nnsl-gpu': it has nnsl-cpu"),
        (["--direct", "--driver"], "does not go with --direct"),
    ],
)
def test_a_run_that_cannot_test_the_library_is_refused(command, ndk_program, arguments, cause):
    done, tests, _ = command("test", ndk_program, *arguments)
    assert (done.returncode, tests) == (2, {}) and cause in " ".join(done.stderr.split())
