"""The device that a result names, and what --require-device makes of it."""

import json

import pytest

from cts_runner import Outcome, TestResult
from cts_runner.output import OutputReader, listed_tests
from cts_runner.proof import Witness, held_to_device, with_hindsight
from cts_runner.purposes import checks_rules
from nnsl.paths import binary_path

ON_NPU = "Test/android_hardware_neuralnetworks_IDevice_npu_add"
GENERATED = f"TestGenerated/GeneratedTest.{ON_NPU}"
VALIDATION = f"TestGenerated/ValidationTest.{ON_NPU}"
DEADLINE = f"TestGenerated/DeadlineTest.{ON_NPU}"
RAN, RAN_ELSEWHERE = "execution npu NO_ERROR", "execution cpu NO_ERROR"
DECLINED, FAILED = "refusal npu None", "execution npu OP_FAILED"
MISSED = "execution npu MISSED_DEADLINE_TRANSIENT"


@pytest.mark.parametrize(
    ("test", "records", "device", "passes"),
    [
        (GENERATED, [RAN], "npu", True),
        (GENERATED, [], "none", False),
        (GENERATED, [DECLINED], "none", False),
        (GENERATED, [RAN, DECLINED], "npu+fallback", False),
        (GENERATED, [RAN, MISSED], "npu+fallback", False),
        (GENERATED, [DECLINED, RAN_ELSEWHERE], "cpu+npu+fallback", False),
        (GENERATED, [RAN, "compilation cpu OP_FAILED"], "npu+cpu+fallback", False),
        (VALIDATION, [], "none", True),
        (VALIDATION, [DECLINED, "compilation npu BAD_DATA"], "none", True),
        (VALIDATION, [DECLINED, FAILED], "npu", True),
        (VALIDATION, [DECLINED, RAN_ELSEWHERE], "cpu", False),
        (DEADLINE, [MISSED, RAN], "npu", True),
        (DEADLINE, [], "none", False),
        (DEADLINE, [RAN, FAILED], "npu+fallback", False),
        (DEADLINE, [RAN, DECLINED], "npu+fallback", False),
        ("ControlFlowTest.InfiniteLoop", [MISSED], "npu", True),
        ("TestGenerated/GeneratedValidationTests.Test/conv2d_v1_3_invalid_rank", [], "none", True),
        ("TestGenerated/FencedComputeTest.Test/add_v1_2_zero_sized", [], "none", False),
        (GENERATED, ["execution nnapi-reference NO_ERROR", RAN], "npu", True),
        (GENERATED, ["execution nnapi-reference NO_ERROR"], "none", False),
        ("TestRandomGraph/SingleOperationTest.CONV_2D_V1_2/40", [], "none", True),
        ("TestRandomGraph/SingleOperationTest.CONV_2D_V1_2/4", [], "none", False),
        ("Mine.ValidationTest", [], "none", False),
    ],
)
def test_only_what_a_test_does_not_ask_for_is_a_fallback(test, records, device, passes):
    fields = ("event", "device", "result")
    trace = [dict(zip(fields, each.split(), strict=True), time=1) for each in records]
    lines = [f"[ RUN      ] {test}", *map(json.dumps, trace), f"[       OK ] {test} (1 ms)", ""]
    (result,) = OutputReader([test], Witness(True)).feed("\n".join(lines).encode())
    assert result.device == device
    assert (held_to_device(result, "npu").outcome is Outcome.PASSED) == passes


def test_tests_before_a_boards_first_record_are_labelled_like_those_after_it():
    seen = [("a", "unverified"), ("b", "unverified"), ("a", "npu"), ("a", "unverified")]
    results = [TestResult("A.b", Outcome.PASSED, device=name, board=board) for board, name in seen]
    assert [each.device for each in with_hindsight(results)] == [
        "none",
        "unverified",
        "npu",
        "none",
    ]


def test_every_group_of_our_own_suite_passes_on_a_required_device(nnsl_test):
    short = "*_conv_2d_quant8:*_while_*:*_TENSOR_QUANT8_ASYMM:*_QUANT8_ASYMM_FENCED:PerInstance/*"
    suite = [binary_path("conformance"), "--local", "--filter", short]
    arguments = ["--library", binary_path("library"), "--device", "nnsl-cpu"]
    done, tests = nnsl_test(*suite, "--require-device", "nnsl-cpu", "--", *arguments)
    assert done.returncode == 0, done.stdout
    assert {each["device"] for each in tests.values()} == {"nnsl-cpu", "none"}


def test_the_suites_of_cts_that_must_execute_are_those_that_run_models(recordings):
    names = listed_tests((recordings / "suite-output/cts/list.txt").read_text())
    held = {name.partition(".")[0].rpartition("/")[2] for name in names if not checks_rules(name)}
    assert held == {
        *("GeneratedTests", "DynamicOutputShapeTest", "QuantizationCouplingTest"),
        *("DeviceMemoryTest", "FencedComputeTest", "SingleOperationTest", "RandomGraphTest"),
        *("TrivialTest", "MemoryTest", "UnknownDimensionsTest", "ControlFlowTest"),
    }
