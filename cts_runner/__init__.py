"""Running gtest binaries on a board, and reporting what they found."""

from cts_runner.gtest import GtestBinary, NoTestsError
from cts_runner.reports import write_reports
from cts_runner.results import Outcome, Run, TestResult

__all__ = ["GtestBinary", "NoTestsError", "Outcome", "Run", "TestResult", "write_reports"]
