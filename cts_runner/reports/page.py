"""report.html for one run: a page that needs no other file, to send to a customer."""

import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from cts_runner.causes import CauseGroup, group_by_cause
from cts_runner.compare import Changes
from cts_runner.reports import wording
from cts_runner.reports._html import render
from cts_runner.reports.breakdown import Breakdown, Classifier
from cts_runner.results import Outcome, Run, TestResult, Verdict, printable
from devboard.transports.ssh import SSH_SCHEME

__all__ = ["Classifier", "write_page"]

_MAX_TEXT = 4000
# A browser must still open the page of a run in which every test fails with long output.
_MAX_TEXT_IN_ALL = 20_000_000
_MAX_CAUSES = 100
_ROWS_AT_ONCE = 1000
_ORDER = {each: ("failed", "skipped", "passed").index(each.tally) for each in Outcome}
# The map is cut into blocks that each have the headings, and that fill one, two or three columns.
_MAP_BLOCKS, _MIN_ROWS_IN_A_BLOCK = 6, 12


def write_page(run: Run, path: Path, classify: Classifier, since: Changes | None = None) -> None:
    """Write a run as one HTML page, with its data and its script inside.

    `since` is how it differs from an earlier run, which the page then leads with.
    """
    breakdown, groups = Breakdown(run, classify), group_by_cause(run.results)
    failures = [each for each in groups if each.outcome.tally != "skipped"]
    skips = [each for each in groups if each.outcome.tally == "skipped"]
    shown = [*failures[:_MAX_CAUSES], *skips[:_MAX_CAUSES]]
    rows = _Rows(run, breakdown, shown, since)
    render(
        "run.html",
        path,
        run=run,
        since=since,
        breakdown=breakdown,
        map_blocks=_blocks(list(breakdown.coverage)),
        failures=failures,
        skips=skips,
        max_causes=_MAX_CAUSES,
        rows=rows,
        reproduce=printable(wording.public_command(run.facts.get("reproduce", ""))),
    )


def _blocks(operations: list[str]) -> list[list[str]]:
    count = len(operations)
    size = max(_MIN_ROWS_IN_A_BLOCK, math.ceil(count / _MAP_BLOCKS))
    return [operations[start : start + size] for start in range(0, count, size)]


class _Rows:
    """The data for the page's list of tests.

    Rows refer to `texts` by number, since many tests share an outcome, an output or a device. So
    `texts` is complete only once `chunks` has been read.
    """

    def __init__(
        self, run: Run, breakdown: Breakdown, causes: Sequence[CauseGroup], since: Changes | None
    ) -> None:
        self.texts: dict[str, int] = {"": 0}
        self._numbers: dict[tuple[str, ...], list[int]] = {}
        self._run, self._kinds, self._room = run, breakdown.kinds, _MAX_TEXT_IN_ALL
        self._changes = {each.name: each.kind for each in since.tests} if since else {}
        self._causes = {
            id(result): number for number, group in enumerate(causes, 1) for result in group.results
        }

    def chunks(self) -> Iterator[list[list[object]]]:
        """Yield the rows in pieces, with the failures first, so that their output fits."""
        results = sorted(
            self._run.results, key=lambda each: (not each.is_red, _ORDER[each.outcome])
        )
        rows = map(self._row, results)
        while chunk := list(itertools.islice(rows, _ROWS_AT_ONCE)):
            yield chunk

    def _row(self, result: TestResult) -> list[object]:
        verdict = (
            str(result.verdict) if result.verdict and result.verdict is not Verdict.EXPECTED else ""
        )
        shared = (
            result.outcome,
            *self._kinds.get(result.name, ("", "")),
            self._detail(result),
            result.device,
            result.board if len(self._run.boards) > 1 else "",
            "flaky" if result.flaky else "",
            verdict,
            self._changes.get(result.name, ""),
        )
        if (numbers := self._numbers.get(shared)) is None:
            numbers = [self.texts.setdefault(text, len(self.texts)) for text in shared]
            self._numbers[shared] = numbers
        cause = self._causes.get(id(result), 0)
        return [printable(result.name), round(result.seconds, 3), cause, *numbers]

    def _detail(self, result: TestResult) -> str:
        if result.outcome is Outcome.PASSED and not result.flaky:
            return ""
        if self._room < 0:
            return "The output is in results.json."
        output = result.output
        if len(output) > _MAX_TEXT:
            # The first failure is the cause, and the last lines say how the test ended.
            start = output.rfind("\n", 0, max(0, output.find("Failure\n"))) + 1
            output = output[min(start, len(output) - _MAX_TEXT) :]
        if len(output) > _MAX_TEXT:
            output = f"{output[: _MAX_TEXT // 2]}\n[…]\n{output[-_MAX_TEXT // 2 :]}"
        is_linux = result.board.startswith(SSH_SCHEME)
        parts = {
            "": output,
            "kernel log:\n" if is_linux else "logcat:\n": result.logcat[-_MAX_TEXT:],
            "backtrace:\n" if is_linux else "tombstone:\n": result.tombstone[:_MAX_TEXT],
        }
        detail = wording.public("\n\n".join(label + text for label, text in parts.items() if text))
        self._room -= 0 if detail in self.texts else len(detail)
        return detail
