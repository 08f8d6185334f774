"""How a long job tells what it is doing."""

from cts_runner import TestResult
from devboard.plan import Plan


class Progress:
    """This one says nothing, and agrees to nothing."""

    def step(self, text: str) -> None:
        """A step has begun."""

    def selected(self, count: int) -> None:
        """So many tests are about to run."""

    def finished(self, result: TestResult) -> None:
        """A test has ended. A second result for it corrects the first."""

    def confirm(self, plan: Plan) -> bool:
        """Say whether hardware that nnsl has not changed before may be changed."""
        return False
