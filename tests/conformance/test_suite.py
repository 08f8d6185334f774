"""The suite passes a right library, fails a wrong one, and allows what the NN HAL allows."""

import re
from pathlib import Path

import pytest

from checks import operation_table
from conformance.cases import all_cases
from nnsl import OperationType
from nnsl.importers.vectors import encode_cases
from nnsl.paths import binary_path


def test_the_built_in_cases_are_current_and_cover_every_operation():
    cases = all_cases()
    stored = Path(__file__).parents[2] / "conformance/builtin.cases"
    assert encode_cases(cases) == stored.read_bytes(), "run python -m conformance.cases"
    assert {each.type for case in cases for each in case.model.operations} == set(OperationType)
    assert len({case.name for case in cases}) == len(cases)


def test_the_table_of_operations_is_current():
    assert operation_table.PAGE.read_text() == operation_table.render()


# nnsl-cpu asks for no cache, and so would skip the tests of one.
@pytest.mark.parametrize(("device", "filter"), [("nnsl-cpu", "-*Caching*"), ("nnsl-ref", "*")])
def test_the_built_in_suite_passes_with_no_skip(conformance, device, filter):
    done = conformance(f"--gtest_filter={filter}", device=device)
    assert done.returncode == 0 and "SKIPPED" not in done.stdout, done.stdout[-2000:]


def test_the_npu_passes_or_declines_the_quantized_cases(conformance, npu):
    done = conformance("--gtest_filter=*Coupling*:*Caching*quant8", device=npu)
    assert done.returncode == 0, done.stdout[-2000:]
    assert int(re.search(r"PASSED  \] (\d+)", done.stdout)[1]) >= 25


FAULTS = [
    ("GeneratedTest", "idle burst", "reused in a burst"),
    ("DynamicOutputShapeTest", "hides short buffers", "a short buffer gives NO_ERROR"),
    ("MemoryDomainTest", "idle copy", "never written"),
    ("FencedComputeTest", "ignores fences", "values are wrong"),
    ("QuantizationCouplingTest", "refuses int8", "only the uint8 form"),
    ("InfiniteLoopTimeoutTest", "hides endless loops", "not a missed deadline"),
    ("DeadlineTest", "no deadlines", "MISSED_DEADLINE"),
    ("ValidationTest", "takes any scale", "accepted in which operand 0 has a negative scale"),
    ("ValidationTest", "ignores extra inputs", "in which operation 0 has an input too many"),
    ("CompilationCachingTest", "trips on its cache", "from the cache"),
    ("CompilationCachingSecurityTest", "trips on its cache", "with an altered cache"),
    ("InfiniteLoopTimeoutTest", "reports failures late", "only in its event"),
    ("CompilationCachingTest", "counts cache files", "with one cache file too many"),
    ("MemoryDomainAllocateTest", "takes any frequency", "allocated for an invalid description"),
    ("MemoryDomainCopyTest", "guesses open shapes", "bytes into a memory of"),
    ("MemoryDomainExecutionTest", "ignores bad requests", "an input and an output gives NO_ERROR"),
    ("MemoryDomainExecutionTest", "blames the request", "than its memory gives BAD_DATA"),
    ("ApiValidationTest", "refuses oem types", "Model_addOperand returned BAD_DATA"),
    ("ApiValidationTest", "hides short buffers", "with a wrong batch size is computed"),
    ("NeuralNetworksAidlTest", "has no performance", "not above 0"),
]


def _device_for(group):
    """nnsl-cpu asks for no cache, so it skips the groups that test one."""
    return "nnsl-ref" if "Caching" in group else "nnsl-cpu"


@pytest.mark.parametrize(("group", "fault", "message"), FAULTS)
def test_each_group_fails_a_wrong_library(conformance, wrong_library, group, fault, message):
    def run(name):
        return conformance(
            f"--gtest_filter=*/{group}.*",
            library=wrong_library,
            device=_device_for(group),
            FAULT=name,
            REAL_LIBRARY=binary_path("library"),
        )

    assert run("none").returncode == 0
    done = run(fault)
    assert done.returncode == 1 and message in done.stdout


@pytest.mark.parametrize(
    ("filter", "choice", "is_skipped"),
    [
        ("*Caching*", "never saves its cache", False),
        ("*MemoryDomain*_add:TestMemoryDomain*", "allocates nothing", True),
        ("*DynamicOutputShape*_add", "declines open shapes", True),
        ("*DynamicOutputShape*_add", "hides short outputs' shapes", False),
    ],
)
def test_a_choice_that_the_hal_allows_fails_nothing(
    conformance, wrong_library, filter, choice, is_skipped
):
    done = conformance(
        f"--gtest_filter={filter}",
        library=wrong_library,
        device=_device_for(filter),
        FAULT=choice,
        REAL_LIBRARY=binary_path("library"),
    )
    assert done.returncode == 0 and "[ RUN " in done.stdout, done.stdout[-2000:]
    assert ("SKIPPED" in done.stdout) == is_skipped


def _groups(conformance, *flags):
    listing = conformance("--gtest_list_tests", *flags).stdout
    return sorted(re.findall(r"^\w+/(\w+)\.$", listing, re.M))


def test_no_group_is_without_its_fault(conformance):
    assert _groups(conformance) == sorted({group for group, _, _ in FAULTS})


def test_the_manuals_short_filter_covers_every_group(conformance):
    manual = (Path(__file__).parents[2] / "docs/conformance.md").read_text()
    short = re.search(r"^short='(.*)'$", manual, re.M)[1]
    assert _groups(conformance, f"--gtest_filter={short}") == _groups(conformance)
