"""The paths that Qualcomm's emulator lacks or cannot fail on, against a double of QNN's table."""

import sys
from collections import Counter
from pathlib import Path

import pytest

RAN = "[1.0, 2.0, 3.0, 4.0] in 4000 ns"
# A device that opens keeps these for the life of the process.
SESSION = Counter(["log", "backend", "device", "vote"])


@pytest.fixture(scope="module")
def sdk(build):
    library = build("qnn_double.cpp", "libQnnHtp.so", "-shared", "-fPIC")
    for name in ("libcdsprpc.so", "libQnnGpu.so", "libQnnDsp.so", "libQnnCpu.so"):
        library.with_name(name).symlink_to(library)
    return library.parent


@pytest.fixture
def execute(run, sdk):
    """Return QNN's calls, the outcome, and the log."""

    def go(*arguments, device="qnn-htp", **settings):
        done = run(
            sys.executable,
            "-m",
            "tests.support.one_execution",
            *(arguments or (1, 100)),
            cwd=Path(__file__).parents[2],
            **{"QNN_SDK_ROOT": sdk, "NNSL_DEVICES": device, "NNSL_QNN_SOC": "auto"} | settings,
        )
        assert done.returncode == 0, done.stderr
        *calls, outcome = done.stdout.splitlines()
        return calls, outcome, done.stderr

    return go


def marked(calls, sign):
    return [each[1:] for each in calls if each[0] == sign]


def still_held(calls):
    held = Counter(marked(calls, "+"))
    held.subtract(marked(calls, "-"))
    return held


@pytest.mark.parametrize(
    "step",
    [
        "QnnInterface_getProviders",
        "logCreate",
        "backendCreate",
        "backendGetBuildId",
        "backendRegisterOpPackage",
        "deviceCreate",
        "deviceGetInfrastructure",
        "createPowerConfigId",
    ],
)
def test_a_failed_loader_step_is_named_and_undone_in_order(execute, step):
    calls, outcome, _ = execute(FAIL_AT=step, NNSL_QNN_OP_PACKAGES="libops.so:provide")
    assert f"QNN's {step} failed with 14001" in outcome
    assert step == "QnnInterface_getProviders" or f"(INJECTED); told to fail at {step}" in outcome
    assert marked(calls, "-") == marked(calls, "+")[::-1]


@pytest.mark.parametrize(
    "step",
    [
        "contextCreate",
        "graphCreate",
        "tensorCreateGraphTensor",
        "graphAddNode",
        "graphFinalize",
        "setPowerConfig",
        "profileCreate",
        "graphExecute",
    ],
)
def test_a_failed_compilation_or_run_is_named_and_leaks_nothing(execute, sdk, step):
    calls, outcome, _ = execute(FAIL_AT=step, LD_LIBRARY_PATH=sdk)
    assert f"QNN's {step} failed with 14001 (INJECTED)" in outcome
    assert still_held(calls) == SESSION


@pytest.mark.parametrize("step", ["contextCreateFromBinary", "graphRetrieve", "damage"])
def test_a_cache_entry_that_does_not_load_is_named_and_rebuilt(execute, tmp_path, step):
    execute(1, 100, tmp_path)
    assert "graphFinalize" not in execute(1, 100, tmp_path)[0]
    if step == "damage":
        (entry,) = tmp_path.iterdir()
        entry.write_bytes(entry.read_bytes()[:-1] + b"\x55")
    calls, outcome, log = execute(1, 100, tmp_path, FAIL_AT=step, NNSL_LOG=1)
    assert ("its checksum" if step == "damage" else f"QNN's {step} failed") in log
    assert (outcome, "graphFinalize" in calls, still_held(calls)) == (RAN, True, SESSION)


@pytest.mark.parametrize(
    ("preference", "priority", "vote", "context"),
    [
        (0, 90, "mode 4 polling 0", 0),
        (1, 100, "mode 16 polling 9999", 100),
        (2, 110, "mode 16 polling 0", 200),
    ],
)
def test_preference_and_priority_reach_the_htp(execute, preference, priority, vote, context):
    calls, outcome, _ = execute(preference, priority)
    assert {f"setPowerConfig {vote}", f"contextCreate {context}", "graphExecute raw"} <= {*calls}
    assert outcome == RAN


def test_a_chip_that_cannot_poll_still_gets_its_vote(execute):
    assert "setPowerConfig mode 16" in execute(CANNOT_POLL=1)[0]


@pytest.mark.parametrize(("failing", "memory"), [("", "registered"), ("memRegister", "raw")])
def test_tensors_go_through_rpcmem_where_that_works(execute, sdk, failing, memory):
    calls, outcome, _ = execute(LD_LIBRARY_PATH=sdk, FAIL_AT=failing)
    assert f"graphExecute {memory}" in calls and "+rpcmem" in calls
    assert (outcome, still_held(calls)) == (RAN, SESSION)


def test_skeletons_and_op_packages_are_announced(execute, sdk):
    calls, _, _ = execute(ADSP_LIBRARY_PATH="/a:/b", NNSL_QNN_OP_PACKAGES="a.so:one,b.so:two:HTP")
    assert any(each.startswith(f"backendCreate /a;/b;{sdk};/vendor/dsp/cdsp;") for each in calls)
    assert [each.partition(" ")[2] for each in calls if "OpPackage" in each] == [
        "a.so one any",
        "b.so two HTP",
    ]


def test_an_untested_api_is_warned_of_and_an_old_one_refused(execute):
    assert execute()[2] == ""
    _, outcome, log = execute(API_MINOR=41)
    assert outcome == RAN and "API 2.41, and nnsl is tested only with 2.40" in log
    assert "or a later 2.x; it has 1.99 2.19" in execute(API_MINOR=19)[1]


@pytest.mark.parametrize("device", ["qnn-gpu", "qnn-dsp", "qnn-cpu"])
def test_the_other_back_ends_load_without_the_htps_steps(execute, device):
    calls, outcome, _ = execute(device=device)
    assert outcome == "[1.0, 2.0, 3.0, 4.0] in 0 ns" and "deviceCreate" not in calls


def test_the_version_names_the_chip(run_nnsl, sdk):
    listing = run_nnsl("devices", QNN_SDK_ROOT=sdk, NNSL_QNN_SOC="auto").stdout
    assert "on SM8550 (Hexagon v73, 8 MB of VTCM)" in listing
