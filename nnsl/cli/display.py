"""A job's progress and its summary, on the terminal."""

import sys
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn, Self

import typer

from cts_runner import Run, TestResult, Verdict
from cts_runner.causes import cause_of
from cts_runner.reports import summary_document
from cts_runner.results import printable
from devboard.plan import Plan
from nnsl.cli.options import print_json
from nnsl.cli.status import ExitStatus
from nnsl.progress import Progress

_MAX_LISTED = 20


class Display(Progress):
    """Steps and failures as lines, and on a terminal a bar with the counts and the time left."""

    def __init__(self, as_json: bool) -> None:
        self._stream = sys.stderr if as_json else sys.stdout
        self._bar = _Bar(as_json) if self._stream.isatty() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar:
            self._bar.stop()

    def step(self, text: str) -> None:
        """Print a line."""
        if self._bar:
            self._bar.print_above(printable(text))
        else:
            print(f"{printable(text)}\n", end="", file=self._stream, flush=True)

    def selected(self, count: int) -> None:
        """Start the bar."""
        self.step("Running 1 test" if count == 1 else f"Running {count} tests")
        if self._bar:
            self._bar.start(count)

    def finished(self, result: TestResult) -> None:
        """Print a failure, and move the bar on."""
        if result.outcome.tally == "failed":
            cause = cause_of(result)
            place = f"{cause.place}: " if cause.place else ""
            self.step(f"{result.outcome.upper()} {result.name}\n  {place}{cause.sentence}")
        if self._bar:
            self._bar.count(result)

    def confirm(self, plan: Plan) -> bool:
        """Print the plan and ask. Without a terminal, the answer is no."""
        self.step("\n".join(plan.lines()))
        return sys.stdin.isatty() and typer.confirm("Change this board?", err=True)


class _Bar:
    """The counts and the time left, on a terminal."""

    def __init__(self, on_stderr: bool) -> None:
        # Rich is slow to import, and a CI job has no terminal.
        from rich import progress as bars
        from rich.console import Console

        columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
        console = Console(stderr=on_stderr)
        self._bar = bars.Progress(*columns, "{task.description}", console=console, transient=True)
        self._task = self._bar.add_task("", total=None)
        self._tallies: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def start(self, total: int) -> None:
        self._tallies, self._counts = {}, Counter()
        self._bar.reset(self._task, total=total)
        self._bar.start()

    def stop(self) -> None:
        self._bar.stop()

    def print_above(self, text: str) -> None:
        self._bar.console.out(text, highlight=False)

    def count(self, result: TestResult) -> None:
        if earlier := self._tallies.get(result.name):
            self._counts[earlier] -= 1
        self._tallies[result.name] = result.outcome.tally
        self._counts[result.outcome.tally] += 1
        counts = ", ".join(f"{count} {tally}" for tally, count in self._counts.items())
        self._bar.update(self._task, completed=len(self._tallies), description=counts)


def finish(runs: Mapping[Path, Run], as_json: bool) -> NoReturn:
    """Print each run's summary, and exit with what they come to."""
    if as_json:
        documents = [summary_document(run) | {"out": out} for out, run in runs.items()]
        print_json(documents[0] if len(documents) == 1 else documents)
    else:
        for out, run in runs.items():
            print(printable("\n".join(_summary(run, out))))
    is_green = all(run.is_green for run in runs.values())
    raise typer.Exit(ExitStatus.OK if is_green else ExitStatus.FAILED)


def _build(facts: Mapping[str, str]) -> str:
    hashes = (
        f"{part} {' or '.join(each[:12] for each in facts[name].split(', '))}"
        for part in ("library", "service", "driver")
        if (name := f"{part}_sha256") in facts
    )
    return "; ".join(filter(None, [facts.get("label"), *hashes, facts.get("settings")]))


def _summary(run: Run, out: Path) -> list[str]:
    facts = run.facts
    lines = [f"Suite: {facts.get('suite')}, sha256 {facts.get('suite_sha256', 'unknown')[:16]}"]
    if "board" in facts:
        npu = facts.get("npu", "not known")
        lines += [f"Board: {facts['board']}; mode: {facts.get('mode')}; NPU: {npu}"]
    if "service" in facts:
        lines += [
            f"Service: {facts.get('device')} ({facts.get('device_version')}), {facts['service']}"
        ]
    elif "hal" in facts:
        lines += [f"Direct: {facts.get('device')} ({facts.get('device_version')}); {facts['hal']}"]
    if build := _build(facts):
        lines += [f"Build: {build}"]
    if "shard" in facts and run.is_green:
        lines += [f"Shard: {facts['shard']}; `nnsl report` on all shards judges the whole run"]
    if run.devices:
        lines += [
            "Passed, by device: " + ", ".join(f"{n} {device}" for device, n in run.devices.items())
        ]
    notable = {
        "Flaky": [each for each in run.results if each.flaky],
        "Improved": [each for each in run.results if each.verdict is Verdict.IMPROVED],
        "Regressed": [each for each in run.results if each.verdict is Verdict.REGRESSED],
    }
    for label, results in notable.items():
        lines += (f"{label}: {each.name} ({each.outcome})" for each in results[:_MAX_LISTED])
        if len(results) > _MAX_LISTED:
            lines.append(f"{label}: {len(results) - _MAX_LISTED} more")
    lines += (f"Warning: {each}" for each in run.warnings[:_MAX_LISTED])
    if len(run.warnings) > _MAX_LISTED:
        lines.append(f"Warning: {len(run.warnings) - _MAX_LISTED} more")
    problems = (f"Not green: {problem}" for problem in run.all_problems)
    return [*lines, f"Reports: {out}", *problems, run.summary]
