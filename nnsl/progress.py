"""How a long job reports its progress, and asks for consent."""

from cts_runner import TestResult
from devboard.plan import Plan


class Progress:
    """Receives a job's progress. This base class shows nothing, and refuses consent.

    Subclass it to show progress. `step` and `finished` may be called from a board's worker thread.
    """

    def step(self, text: str) -> None:
        """Show that a step has begun, or another line of news."""

    def selected(self, count: int) -> None:
        """Show how many tests are about to run."""

    def finished(self, result: TestResult) -> None:
        """Show a test's result. A second result for a test corrects the first."""

    def advanced(self, done: int, total: int) -> None:
        """Show how many of a data set's samples are done."""

    def confirm(self, plan: Plan) -> bool:
        """Return whether the plan may be carried out, on hardware that nnsl has not changed yet."""
        return False
