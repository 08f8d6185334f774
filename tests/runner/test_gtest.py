import json
from pathlib import PurePosixPath

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from cts_runner import GtestBinary, NoTestsError, Outcome, Run, TestResult, write_reports
from cts_runner.output import MAX_OUTPUT_BYTES, OutputReader, listed_tests

ON_BOARD = PurePosixPath("/data/local/tmp/unruly")


@pytest.fixture(scope="module")
def unruly(build):
    return build("unruly_gtest.cpp", "unruly", "-lgtest_main", "-lgtest", "-pthread")


@pytest.fixture
def binary(board, unruly):
    board.push(unruly, ON_BOARD, 0o755)
    return GtestBinary(board, ON_BOARD, test_seconds=5)


def test_each_test_gets_its_own_outcome_once(binary):
    results = list(binary.run(binary.select("*")))
    assert [(result.name.removeprefix("Unruly."), result.outcome.value) for result in results] == [
        ("Passes", "passed"),
        ("Fails", "failed"),
        ("Crashes", "crashed"),
        ("Skips", "skipped"),
        ("Exits", "crashed"),
        ("Hangs", "timed out"),
        ("Floods", "passed"),
        ("Imitates", "passed"),
        ("IsUnsupported", "unsupported"),
        ("Last", "passed"),
    ]
    assert "wrong" in results[1].output and "status 139" in results[2].output
    assert max(len(result.output) for result in results) <= MAX_OUTPUT_BYTES
    assert Run({}, results).summary == "4 passed, 4 failed, 2 skipped"


def test_a_filter_that_matches_nothing_is_an_error(binary):
    with pytest.raises(NoTestsError):
        binary.select("$(reboot)'")


def test_tests_that_never_start_are_not_run(binary):
    assert [result.outcome for result in binary.run(["Unruly.Missing", "Unruly.Last"])] == [
        Outcome.PASSED,
        Outcome.NOT_RUN,
    ]


def test_a_listing_may_have_comments_and_noise():
    listing = (
        "Running main() from gtest_main.cc\r\n  stray\r\n"
        "A/B.  # TypeParam = int\r\n  C/0  # GetParam() = 1\r\n\r\n  D\r\n"
    )
    assert listed_tests(listing) == ["A/B.C/0", "A/B.D"]


OUTPUT = (
    b"[ RUN      ] A.b/0\r\nwhy\n"
    b"[  FAILED  ] A.b/0, where GetParam() = (1, 2) (12 ms)\n[  FAILED  ] A.b/0\n"
)


@given(st.lists(st.integers(0, len(OUTPUT))).map(sorted))
def test_results_do_not_depend_on_how_output_is_cut(cuts):
    reader = OutputReader(["A.b/0"])
    pieces = [OUTPUT[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [result for piece in pieces for result in reader.feed(piece)] == [
        TestResult("A.b/0", Outcome.FAILED, 0.012, "why")
    ]


@given(st.text(max_size=30))
def test_any_text_stays_text_in_the_reports(tmp_path_factory, text):
    folder, output = tmp_path_factory.mktemp("reports"), f"<a>]]>&{text}"
    write_reports(
        Run({"filter": text}, [TestResult(f"S.{text}", Outcome.CRASHED, 1, output)]), folder
    )
    assert json.loads((folder / "results.json").read_text())["tests"][0]["output"] == output
    (failure,) = etree.parse(folder / "junit.xml").iterfind("testsuite/testcase/*")
    assert failure.text.startswith("<a>]]>&") and len(failure) == 0


def test_a_run_of_skips_is_red_in_junit_too(tmp_path):
    run = Run({}, [TestResult("S.t", Outcome.UNSUPPORTED)])
    write_reports(run, tmp_path)
    assert not run.is_green
    assert "every test was skipped" in etree.parse(tmp_path / "junit.xml").findtext("*/*/failure")
