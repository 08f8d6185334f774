"""The QNN back end against a test double of QNN's library, tests/support/qnn_double.cpp.

This covers what Qualcomm's emulator cannot: failures, power votes, rpcmem and the other back ends.
"""

import os
import re
import shutil
import sys
from collections import Counter
from pathlib import Path

import pytest

import nnsl
from nnsl.paths import binary_path
from tests.support.waiting import wait_until

PROJECT = Path(__file__).parents[2]
RAN = "[1.0, 2.0, 3.0, 4.0] in 4000 ns"
# A device that has opened holds these handles for the life of the process.
SESSION = Counter(["log", "backend", "device", "vote"])


@pytest.fixture(scope="module")
def sdk(build):
    library = build("qnn_double.cpp", "libQnnHtp.so", "-shared", "-fPIC")
    for name in ("libcdsprpc.so", "libQnnGpu.so", "libQnnDsp.so", "libQnnCpu.so"):
        library.with_name(name).symlink_to(library)
    return library.parent


@pytest.fixture
def execute(run, sdk):
    """Run one RELU in a new process. Return the calls that QNN got, the outcome, and the log."""

    def go(*arguments, device="qnn-htp", **settings):
        done = run(
            sys.executable,
            "-m",
            "tests.support.one_execution",
            *(arguments or (1, 100)),
            cwd=PROJECT,
            **{"QNN_SDK_ROOT": sdk, "NNSL_DEVICES": device, "NNSL_QNN_SOC": "auto"} | settings,
        )
        assert done.returncode == 0, done.stderr
        *calls, outcome = done.stdout.splitlines()
        if outcome.startswith("setPowerConfig"):  # A slow exit gives the vote time to be withdrawn.
            *calls, outcome = calls
        return calls, outcome, done.stderr

    return go


def marked(calls, sign):
    """Return the handles that the double created ("+") or freed ("-"), in order."""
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


def use_twice():
    """Run a model, wait until the double has seen the vote withdrawn, and run it again."""
    model = nnsl.Model()
    model.outputs = [model.apply("RELU", model.input(nnsl.TensorType.of("uint8", [4], 1.0)))]
    compiled = model.compile("qnn-htp")
    threads = len(list(Path("/proc/self/task").iterdir()))
    compiled([1, 2, 3, 4])
    wait_until(lambda: len(list(Path("/proc/self/task").iterdir())) == threads)
    compiled([1, 2, 3, 4])


def test_the_vote_is_withdrawn_when_idle_and_cast_again(run, sdk):
    script = "from tests.npu.test_qnn_double import use_twice; use_twice()"
    done = run(sys.executable, "-c", script, cwd=PROJECT, QNN_SDK_ROOT=sdk, NNSL_DEVICES="qnn-htp")
    assert done.returncode == 0, done.stderr
    up, down = "setPowerConfig mode 16 polling 9999", "setPowerConfig mode 4 polling 0"
    calls = re.findall(r"^(?:setPowerConfig.*|graphExecute)", done.stdout, re.M)
    assert calls[:5] == [up, "graphExecute", down, up, "graphExecute"]


@pytest.mark.parametrize("step", ["graphFinalize", "setPowerConfig", "graphExecute"])
def test_a_restart_of_the_dsp_is_survived(execute, sdk, step):
    # A vote that is refused is repeated without polling, which must meet the restart too.
    restarts = 2 if step == "setPowerConfig" else 1
    calls, outcome, log = execute(RESTART_AT=step, RESTARTS=restarts, LD_LIBRARY_PATH=sdk)
    assert (outcome, still_held(calls)) == (RAN, SESSION) and "the DSP has restarted" in log
    assert marked(calls, "+").count("context") == marked(calls, "+").count("vote") == 2
    assert calls.index("-context") < len(calls) - 1 - calls[::-1].index("+context")
    assert "graphExecute registered" in calls


def test_a_restored_context_is_restored_again_after_a_restart(execute, tmp_path):
    execute(1, 100, tmp_path)
    calls, outcome, _ = execute(1, 100, tmp_path, RESTART_AT="graphExecute", RESTARTS=1)
    assert (outcome, calls.count("contextCreateFromBinary")) == (RAN, 2)
    assert "graphFinalize" not in calls


def test_a_graph_that_brings_the_dsp_down_twice_fails(execute):
    calls, outcome, _ = execute(RESTART_AT="graphExecute", RESTARTS=9)
    assert "graphExecute failed with 1007" in outcome and calls.count("graphFinalize") == 2


def test_dsp_library_path_gets_our_folder_too(execute, sdk):
    calls, _, _ = execute(DSP_LIBRARY_PATH="/a", ADSP_LIBRARY_PATH="/b")
    assert any(each.startswith(f"backendCreate /a;{sdk};") for each in calls)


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


def test_the_systems_skeletons_are_searched_after_ours(execute, sdk):
    calls, _, _ = execute(ADSP_LIBRARY_PATH=f"/vendor/lib/rfsa/adsp;;/a;{sdk}")
    system = "/vendor/dsp/cdsp;/vendor/lib/rfsa/adsp;/system/lib/rfsa/adsp;/dsp"
    assert f"backendCreate /a;{sdk};{system}" in calls


def test_a_deploys_own_folder_wins_and_its_companions_are_loaded(run, link, sdk, tmp_path):
    library = shutil.copy(binary_path("library"), tmp_path)
    (tmp_path / "libQnnHtp.so").write_text("This stands for the phone's own copy.")
    ours = tmp_path / "nnsl"
    loaded = ["libQnnHtpPrepare.so", "libQnnHtpV73Stub.so"]
    for name in (*loaded, "libQnnHtpV73Skel.so"):
        link(ours / name)
    (ours / "libQnnHtpV68Stub.so").write_text("A stub that does not load is no error.")
    shutil.copy(sdk / "libQnnHtp.so", ours)
    script = (
        "import sys, nnsl; nnsl.SupportLibrary(sys.argv[1]).devices();"
        "print(open('/proc/self/maps').read())"
    )
    done = run(sys.executable, "-c", script, library, NNSL_DEVICES="qnn-htp")
    assert set(re.findall(rf"{re.escape(str(ours))}/(\w+\.so)", done.stdout)) == {
        "libQnnHtp.so",
        *loaded,
    }
    assert f"backendCreate {ours};/vendor/dsp/cdsp;" in done.stdout


def test_the_htp_is_asked_for_all_of_its_vtcm_and_for_a_chosen_optimization_level(execute):
    assert "graphCreate [3 0 0]" in execute()[0]
    assert "graphCreate [3 0 0] [1 3 2]" in execute(NNSL_QNN_OPTIMIZATION=2)[0]
    assert "graphCreate" in execute(device="qnn-gpu")[0]
    assert "NNSL_QNN_OPTIMIZATION is '4'" in execute(NNSL_QNN_OPTIMIZATION=4)[1]


@pytest.mark.parametrize("setting", [{"NNSL_FAULTS": "-htp-int8"}, {"NNSL_QNN_OPTIMIZATION": 3}])
def test_a_binary_that_was_cached_with_other_settings_is_compiled_again(execute, tmp_path, setting):
    execute(1, 100, tmp_path)
    assert "graphFinalize" in execute(1, 100, tmp_path, **setting)[0]
    assert "graphFinalize" not in execute(1, 100, tmp_path, **setting)[0]


def signed_sum():
    """Compile an int8 sum, which the workaround for htp-int8 wraps in conversions to uint8."""
    model = nnsl.Model()
    x = model.input(nnsl.TensorType.of("int8", [4], 1.0))
    model.outputs = [model.apply("ADD", x, x, 0, output=x.type)]
    model.compile(os.environ["NNSL_DEVICES"])


@pytest.mark.parametrize(("device", "has_workarounds"), [("qnn-htp", True), ("qnn-gpu", False)])
def test_the_htp_keeps_its_workarounds_when_qnn_cannot_name_the_chip(
    run, sdk, device, has_workarounds
):
    done = run(
        sys.executable,
        "-c",
        "from tests.npu.test_qnn_double import signed_sum; signed_sum()",
        cwd=PROJECT,
        QNN_SDK_ROOT=sdk,
        NNSL_DEVICES=device,
        NNSL_QNN_SOC="auto",
        FAIL_AT="deviceGetPlatformInfo",
    )
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("graphAddNode") > 1) == has_workarounds


def test_qnns_cpu_library_ranks_after_nnsl_cpu(run, sdk):
    script = "from tests.npu.test_timvx import relu; relu().compile(['qnn-cpu', 'nnsl-cpu'])"
    done = run(sys.executable, "-c", script, cwd=PROJECT, QNN_SDK_ROOT=sdk)
    assert done.returncode == 0, done.stderr
    assert "backendCreate" in done.stdout
    assert "graphFinalize" not in done.stdout
