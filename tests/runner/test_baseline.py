import pytest
from hypothesis import given
from hypothesis import strategies as st

from cts_runner import Outcome, ResultsError, Run, TestResult
from cts_runner.baseline import Baseline

TEXT = (
    "\ufeff# why\r\nversion 1\r\nsuite S\r\n\r\n  fail\tA.bad  # a bug\r\nflake A.odd*\r\nskip A.no"
)


@pytest.fixture
def baseline(tmp_path):
    (tmp_path / "baseline").write_text(TEXT)
    return Baseline.read(tmp_path / "baseline", "S")


@pytest.mark.parametrize(
    ("name", "outcome", "verdict"),
    [
        ("A.good", "passed", "expected"),
        ("A.good", "unsupported", "regressed"),
        ("A.good", "crashed", "regressed"),
        ("A.bad", "timed out", "expected"),
        ("A.bad", "passed", "improved"),
        ("A.bad", "not run", "regressed"),
        ("A.odd/1", "failed", "expected"),
        ("A.odd/1", "unsupported", "regressed"),
        ("A.no", "unsupported", "expected"),
        ("A.no", "failed", "regressed"),
    ],
)
def test_only_a_change_for_the_worse_is_red(baseline, name, outcome, verdict):
    run = baseline.judge(
        Run({}, [TestResult(name, Outcome(outcome)), TestResult("B.b", Outcome.PASSED)])
    )
    assert (run.results[0].verdict, run.is_green) == (verdict, verdict != "regressed")


@given(
    st.dictionaries(
        st.sampled_from(["A.bad", "A.no", "A.x", "A.y [z]"]), st.sampled_from([*Outcome][:-1])
    )
)
def test_an_updated_baseline_expects_the_run_and_keeps_its_comments(tmp_path_factory, outcomes):
    (path := tmp_path_factory.mktemp("update") / "baseline").write_text(TEXT)
    run = Run({}, [TestResult(*each) for each in outcomes.items()])
    Baseline.read(path, "S").updated(run).write(path)
    assert all(each.verdict == "expected" for each in Baseline.read(path, "S").judge(run).results)
    assert "# why" in path.read_text() and "flake A.odd*" in path.read_text()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TEXT.replace("suite S", "suite T"), "for the suite T"),
        (TEXT + "\nfial A.b", "line 8"),
        ("suite S", "version 1"),
    ],
)
def test_a_bad_baseline_is_refused(tmp_path, text, cause):
    (tmp_path / "baseline").write_text(text)
    with pytest.raises(ResultsError, match=cause):
        Baseline.read(tmp_path / "baseline", "S")


def test_a_baseline_is_made_obeyed_and_runs_are_compared(nnsl_test, run_nnsl, unruly, tmp_path):
    common = unruly, "--local", "--baseline", "known.txt", "--filter"
    assert (
        nnsl_test(*common, "*.Passes:*.Fails*", "--update-baseline", out="old")[0].returncode == 0
    )
    with (tmp_path / "known.txt").open("a") as file:
        file.write("exclude *.Hangs\n")
    done, _ = nnsl_test(*common, "*.Passes:*.Fails*:*.Hangs", out="new")
    assert done.returncode == 0 and "Improved: Moody.FailsOnce" in done.stdout
    assert nnsl_test(*common, "*.Passes:*.Aborts")[0].returncode == 1
    forward, backward = (
        run_nnsl("diff", *each, cwd=tmp_path) for each in (["old", "new"], ["new", "old"])
    )
    assert (forward.returncode, forward.stdout.splitlines()[-1]) == (0, "1 improved, 1 new")
    assert (
        backward.returncode == 1
        and "regressed Moody.FailsOnce: passed -> failed" in backward.stdout
    )
