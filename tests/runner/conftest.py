import json

import pytest


@pytest.fixture(scope="session")
def unruly(build):
    return build("unruly_gtest.cpp", "unruly", "-lgtest_main", "-lgtest", "-pthread")


@pytest.fixture
def nnsl_test(run_nnsl, tmp_path):
    """Run `nnsl test`, and return how it ended with each result by name."""

    def run(*arguments, out="out"):
        done = run_nnsl("test", "--out", out, *arguments, cwd=tmp_path, TMPDIR=tmp_path)
        report = tmp_path / out / "results.json"
        tests = json.loads(report.read_text())["tests"] if report.exists() else []
        assert len({test["name"] for test in tests}) == len(tests)
        return done, {test["name"]: test for test in tests}

    return run
