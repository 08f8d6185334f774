"""`nnsl bringup`."""

from pathlib import Path
from typing import Annotated

import typer
from rich import progress as bars
from rich.console import Console

from cts_runner import Run, TestResult
from cts_runner.gtest import DEFAULT_TEST_SECONDS
from cts_runner.reports import summary_document
from devboard.deploy import Mode
from nnsl.bringup import Bringup, Progress, bring_up
from nnsl.cli.options import Json, Serial, print_json
from nnsl.cli.status import ExitStatus

commands = typer.Typer()


class _Display(Progress):
    """Steps and failures as lines, and on a terminal a bar."""

    def __init__(self, console: Console) -> None:
        columns = bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn()
        self.bar = bars.Progress(
            *columns, console=console, transient=True, disable=not console.is_terminal
        )
        self._task = self.bar.add_task("", total=None)
        self._console = console

    def step(self, text: str) -> None:
        self._console.print(text, markup=False, highlight=False, soft_wrap=True)

    def selected(self, count: int) -> None:
        self.step(f"Running {count} test{'s' * (count != 1)}")
        self.bar.update(self._task, total=count)

    def finished(self, result: TestResult) -> None:
        self.bar.advance(self._task)
        if result.outcome.tally == "failed":
            self.step(
                f"{result.outcome.upper()} {result.name}\n  {result.output.rpartition(chr(10))[2]}"
            )


@commands.command()
def bringup(
    serial: Serial = None,
    device: Annotated[str, typer.Option(help="One of `nnsl devices`.")] = "nnsl-cpu",
    filter: Annotated[str, typer.Option(help="A gtest filter.")] = "*",
    out: Annotated[Path, typer.Option(help="The folder for the reports.")] = Path("nnsl-results"),
    mode: Annotated[Mode, typer.Option(help="How the service is reached.")] = Mode.HAL,
    cases: Annotated[Path | None, typer.Option(help="Cases from `nnsl vectors import`.")] = None,
    timeout: Annotated[
        float, typer.Option(min=0, help="Seconds for one test.")
    ] = DEFAULT_TEST_SECONDS,
    as_json: Json = False,
) -> None:
    """Deploy the library and its service, run tests against it, and report."""
    display = _Display(Console(stderr=as_json))
    with display.bar:
        run = bring_up(Bringup(serial, device, filter, out, mode, cases, timeout), display)
    if as_json:
        print_json(summary_document(run) | {"out": out})
    else:
        _print_summary(run, out)
    raise typer.Exit(ExitStatus.OK if run.is_green else ExitStatus.FAILED)


def _print_summary(run: Run, out: Path) -> None:
    facts = run.facts
    print(f"Suite: {facts['suite']}, sha256 {facts['suite_sha256'][:16]}")
    print(f"Board: {facts['board']}, {facts['mode']} mode; NPU: {facts['npu']}")
    device = f"{facts['device']} ({facts['device_version']})"
    print(f"Trace: {facts.get('executions', 'no')} executions on {device}")
    print(f"Reports: {out}")
    for problem in run.all_problems:
        print(f"Not green: {problem}")
    print(run.summary)
