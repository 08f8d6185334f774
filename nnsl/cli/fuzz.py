"""`nnsl fuzz`."""

import math
import secrets
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from cts_runner.results import printable
from devboard.storage import write_atomically
from nnsl.analysis import fuzzing
from nnsl.analysis.fuzzing import Finding, Generator, Graph, Outcome, Report, Windows
from nnsl.analysis.fuzzing.campaign import DEFAULT_SHRINK_SECONDS, Source
from nnsl.analysis.fuzzing.oracle import DEFAULT_STEPS
from nnsl.analysis.probe import Place, default_device
from nnsl.cli.compare import reproducing_command
from nnsl.cli.model_options import (
    Device,
    Driver,
    FromBundle,
    Image,
    InputFiles,
    Library,
    OnBoard,
    Relaxed,
    RunTimeout,
)
from nnsl.cli.options import Json, Option, print_json
from nnsl.cli.status import ExitStatus
from nnsl.core.cases import encode_cases
from nnsl.core.codes import OperationType
from nnsl.errors import InputError
from nnsl.importers.inputs import model_inputs
from nnsl.importers.tflite import load_tflite

commands = typer.Typer()

_DEFAULT_COUNT = 500
_GRAPHS = "Which graphs"
# A log that is not a terminal gets a line of progress this often.
_LOG_SECONDS = 30


@commands.command()
def fuzz(
    models: Annotated[
        list[Path] | None,
        typer.Argument(help="Cut windows out of these .tflite files, instead of making graphs."),
    ] = None,
    device: Device = None,
    count: Annotated[
        int | None,
        Option(
            "--count",
            "-n",
            min=1,
            help=f"How many graphs to try. The default is {_DEFAULT_COUNT}, or with --seconds all.",
            rich_help_panel=_GRAPHS,
        ),
    ] = None,
    seconds: Annotated[
        float | None, Option(min=0.001, help="Stop after this long.", rich_help_panel=_GRAPHS)
    ] = None,
    seed: Annotated[
        int | None,
        Option(
            min=0, help="The first graph's seed. The default is random.", rich_help_panel=_GRAPHS
        ),
    ] = None,
    operations: Annotated[
        list[str] | None,
        Option(
            "--operation",
            help="Only graphs that have this one. May repeat.",
            rich_help_panel=_GRAPHS,
        ),
    ] = None,
    types: Annotated[
        list[str] | None,
        Option(
            "--type",
            help="Only graphs that start in this type, such as int8. May repeat.",
            rich_help_panel=_GRAPHS,
        ),
    ] = None,
    image: Image = None,
    files: InputFiles = None,
    relaxed: Relaxed = False,
    out: Annotated[Path, Option("--out", "-o", help="The folder for the cases.")] = Path(
        "nnsl-fuzz"
    ),
    steps: Annotated[
        int, Option(min=0, max=255, help="How many quantization steps one operation may be off.")
    ] = DEFAULT_STEPS,
    shrink_seconds: Annotated[
        float, Option(min=0, help="How long to shrink each failing graph.")
    ] = DEFAULT_SHRINK_SECONDS,
    timeout: RunTimeout = 300,
    library: Library = None,
    serial: OnBoard = None,
    as_json: Json = False,
    driver: Driver = False,
    bundle: FromBundle = None,
) -> None:
    """Run random graphs on a device, judge them against nnsl-ref, and shrink each failure."""
    place = Place(library, serial, timeout, bundle, driver)
    names = [name.upper() for name in operations or ()]
    source = _source(models or [], names, types or [], image, files or [], relaxed)
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is in the way: --out names a folder")
    device = device or default_device(place)
    first = secrets.randbelow(10**9) if seed is None else seed
    seeds = range(first, first + (count or (sys.maxsize if seconds else _DEFAULT_COUNT)))
    watcher = _Watcher(Report(device, first, first), out, steps, as_json)
    watcher.say(f"Fuzzing {device} from seed {first}")
    try:
        fuzzing.fuzz(
            device,
            seeds,
            place,
            source,
            seconds=seconds or math.inf,
            steps=steps,
            shrink_seconds=shrink_seconds,
            on_progress=watcher.update,
        )
    finally:
        # After an interruption or a lost board, what was found until then still counts.
        if watcher.report.outcomes:
            watcher.finish(place)
    is_green = watcher.report.ran and not watcher.report.findings
    raise typer.Exit(ExitStatus.OK if is_green else ExitStatus.FAILED)


def _source(
    models: list[Path],
    operations: list[str],
    types: list[str],
    image: Path | None,
    files: list[Path],
    relaxed: bool,
) -> Source:
    if not models:
        if image or files or relaxed:
            raise InputError("--image, --input and --relaxed are for a model, so name one")
        return Generator(operations, types)
    if types:
        raise InputError("--type is for random graphs, and cannot go with a model")
    loaded = (load_tflite(path, relaxed=relaxed) for path in models)
    return Windows([Graph(each, model_inputs(each, image, files)) for each in loaded], operations)


class _Watcher:
    """Shows a run's progress, and stores each finding as soon as it is made."""

    def __init__(self, report: Report, out: Path, steps: int, as_json: bool) -> None:
        self.report = report
        self._out, self._steps, self._as_json = out, steps, as_json
        self._stored = 0
        self._is_terminal = sys.stderr.isatty()
        self._last_shown = time.monotonic()

    def say(self, text: str) -> None:
        self._clear_counts()
        print(printable(text), file=sys.stderr if self._as_json else sys.stdout, flush=True)

    def update(self, report: Report) -> None:
        self.report = report
        for finding in report.findings[self._stored :]:
            self._out.mkdir(parents=True, exist_ok=True)
            write_atomically(self._file(finding), encode_cases([finding.case(self._steps)]))
            self._stored += 1
            self.say(_described(finding))
        if time.monotonic() - self._last_shown > (0.2 if self._is_terminal else _LOG_SECONDS):
            self._last_shown = time.monotonic()
            self._clear_counts()
            print(
                _counts(report), end="" if self._is_terminal else "\n", file=sys.stderr, flush=True
            )

    def finish(self, place: Place) -> None:
        report = self.report
        self._clear_counts()
        if self._as_json:
            print_json(self._document())
            return
        for finding in report.findings:
            print(f"{len(finding.seeds):5} x {self._file(finding)}")
        if report.findings:
            command = reproducing_command(place, report.device, self._file(report.findings[0]))
            print(f"Reproduce the first: {command}")
        if not report.ran:
            print("Nothing was tested, since the device declined every graph.")
            for (name, reason), _ in report.refusals.most_common(1):
                print(printable(f"The commonest reason is for {name}: {reason}"))
        print(
            f"Seeds {report.first_seed} to {report.next_seed - 1} took {report.seconds:.0f} s, and "
            f"ran {len(report.operations)} of NNAPI's {len(OperationType)} operations."
        )
        print(_counts(report))

    def _clear_counts(self) -> None:
        if self._is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def _file(self, finding: Finding) -> Path:
        return self._out / f"{finding.name}.cases"

    def _document(self) -> dict[str, object]:
        report = self.report
        return {
            "device": report.device,
            "first_seed": report.first_seed,
            "next_seed": report.next_seed,
            "seconds": round(report.seconds, 1),
            "graphs": report.outcomes.total(),
            **{outcome.value: report.outcomes[outcome] for outcome in Outcome},
            "operations": dict(sorted(report.operations.items())),
            "refusals": [
                {"operation": name, "reason": reason, "count": count}
                for (name, reason), count in report.refusals.most_common()
            ],
            "findings": [
                {
                    "name": each.name,
                    "outcome": each.outcome,
                    "detail": each.detail,
                    "repeatable": each.repeatable,
                    "seeds": each.seeds,
                    "operations": each.graph.operation_names,
                    "graph": each.graph.listing(),
                    "cases": self._file(each),
                }
                for each in report.findings
            ],
        }


def _described(finding: Finding) -> str:
    lines = [f"{finding.outcome.upper()} at seed {finding.seeds[0]}: {finding.detail}"]
    if not finding.repeatable:
        lines.append("It was right in a new process, so an earlier graph or chance is the cause.")
    return "\n  ".join([*lines, *finding.graph.listing()])


def _counts(report: Report) -> str:
    shown = (Outcome.RIGHT, Outcome.WRONG, Outcome.DECLINED)
    counts = (
        f"{report.outcomes[each]} {each}"
        for each in Outcome
        if each in shown or report.outcomes[each]
    )
    return ", ".join(counts)
