"""`nnsl eval`."""

import csv
import io
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from cts_runner.results import printable
from devboard.storage import write_atomically
from nnsl.analysis.evaluation import DEFAULT_INTERPOLATION, evaluate
from nnsl.analysis.overwriting import check_not_overwritten
from nnsl.analysis.pictures import differences_plot
from nnsl.analysis.pipeline import Loading, counted
from nnsl.analysis.probe import DEFAULT_SECONDS, Place, default_device
from nnsl.analysis.scoring import Evaluation, OutputErrors
from nnsl.cli import image_options
from nnsl.cli.model_options import (
    Device,
    Driver,
    FromBundle,
    Library,
    ModelFile,
    OnBoard,
    Relaxed,
    RunTimeout,
    Shapes,
    Signature,
    Split,
)
from nnsl.cli.options import Json, Option, print_json
from nnsl.cli.status import ExitStatus
from nnsl.errors import InputError
from nnsl.progress import Progress

commands = typer.Typer()

_PLOT, _TABLE = "differences.svg", "samples.csv"
# A log gets a line of progress this often. A terminal has one line, which is rewritten.
_LOG_SECONDS = 15


@commands.command("eval")
def eval_command(
    model: ModelFile,
    data: Annotated[
        Path, Option(help="A folder of pictures or arrays, or one .npy or .npz file of samples.")
    ],
    device: Device = None,
    labels: Annotated[
        Path | None,
        Option(help="The model's classes, one a line; or a .csv file with each sample's class."),
    ] = None,
    label_offset: Annotated[
        int, Option(help="Add this to each sample's class, as 1 for a background class.")
    ] = 0,
    min_top1: Annotated[
        float | None, Option(min=0, max=1, help="Fail if the top-1 is below this share.")
    ] = None,
    max_drop: Annotated[
        float | None,
        Option(min=0, max=1, help="Fail if the top-1 is more than this below the reference's."),
    ] = None,
    min_snr: Annotated[
        float | None, Option(help="Fail if an output's SNR over all samples is below so many dB.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, help="Run only so many samples, spread evenly over the set.")
    ] = None,
    reference: Annotated[
        str, Option(help="The device of this machine to compare with. nnsl-cpu is faster.")
    ] = "nnsl-ref",
    out: Annotated[
        Path, Option("--out", "-o", help="The folder for the plot and the table of samples.")
    ] = Path("nnsl-eval"),
    timeout: RunTimeout = DEFAULT_SECONDS,
    relaxed: Relaxed = False,
    library: Library = None,
    serial: OnBoard = None,
    as_json: Json = False,
    driver: Driver = False,
    bundle: FromBundle = None,
    value_range: image_options.Range = None,
    mean: image_options.Mean = None,
    std: image_options.Std = None,
    layout: image_options.ImageLayout = None,
    letterbox: image_options.Letterbox = False,
    crop: image_options.Crop = None,
    bgr: image_options.Bgr = False,
    interpolation: image_options.Filter = DEFAULT_INTERPOLATION,
    split: Split = False,
    signature: Signature = None,
    shapes: Shapes = None,
) -> None:
    """Measure a model's accuracy on a device over a data set, beside the reference's."""
    place = Place(library, serial, timeout, bundle, driver)
    check_not_overwritten([model, labels, library], [out / _PLOT, out / _TABLE])
    if data.is_dir() and out.is_dir() and data.samefile(out):
        raise InputError(f"{out} holds the data set; give --out another folder")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is in the way: --out is a folder")
    found = evaluate(
        model,
        data,
        device or default_device(place),
        labels=labels,
        label_offset=label_offset,
        preprocessing=image_options.preprocessing(
            value_range, mean, std, layout, letterbox, crop, bgr, interpolation
        ),
        reference=reference,
        limit=limit,
        needs_truth=min_top1 is not None or max_drop is not None,
        place=place,
        loading=Loading(signature, shapes or (), relaxed, split),
        progress=_Counter(),
    )
    out.mkdir(parents=True, exist_ok=True)
    write_atomically(out / _PLOT, differences_plot(found, model.name))
    write_atomically(out / _TABLE, _samples_table(found))
    failures = list(_failures(found, min_top1, max_drop, min_snr))
    if as_json:
        print_json(_document(found) | {"failures": failures, "out": out})
    else:
        files = f"Plot: {out / _PLOT}; each sample: {out / _TABLE}"
        print(printable("\n".join([*_summary(found), files, *(f"Failed: {x}" for x in failures)])))
    raise typer.Exit(ExitStatus.FAILED if failures else ExitStatus.OK)


class _Counter(Progress):
    """Shows on standard error how many samples are done, and how long the rest will take."""

    def __init__(self) -> None:
        self._logged = time.monotonic()
        self._first = self._logged, 0

    def advanced(self, done: int, total: int) -> None:
        now = time.monotonic()
        # The first samples wait for the compilation, so the pace is measured after them.
        start, first = self._first = self._first if self._first[1] else (now, done)
        text = f"{done} of {total} samples"
        if done > first:
            text += f", {(now - start) / (done - first) * (total - done):.0f} s left"
        if sys.stderr.isatty():
            print(f"\r\x1b[K{text if done < total else ''}", end="", file=sys.stderr, flush=True)
        elif now - self._logged >= _LOG_SECONDS and done < total:
            self._logged = now
            print(text, file=sys.stderr, flush=True)


def _failures(
    found: Evaluation, min_top1: float | None, max_drop: float | None, min_snr: float | None
) -> Iterator[str]:
    """Yield each limit that is missed. The tests are negated, so that a limit of NaN is missed."""
    if min_top1 is not None and not (found.top1 or 0) >= min_top1:
        yield f"the top-1 is {found.top1:.4f}, below --min-top1 {min_top1:g}"
    if max_drop is not None and not (found.drop or 0) <= max_drop:
        yield f"the top-1 is {found.drop:.4f} below the reference's, beyond --max-drop {max_drop:g}"
    for position, output in enumerate(found.outputs):
        if min_snr is not None and not (snr := output.pooled.snr) >= min_snr:
            yield f"output {position} has an SNR of {snr:.1f} dB, below --min-snr {min_snr:g}"


def _document(found: Evaluation) -> dict[str, object]:
    names = """device reference samples top1 top5 agreement reference_top1 reference_top5 drop
        truth_source compile_seconds run_seconds on_cpu in_litert"""
    return {name: getattr(found, name) for name in names.split()} | {
        "preprocessing": "; ".join(found.preprocessing),
        "outputs": list(map(_output_document, found.outputs)),
        "warnings": list(_warnings(found)),
    }


def _output_document(output: OutputErrors) -> dict[str, object]:
    pooled = output.pooled
    return {
        "name": output.name,
        "max_error": pooled.largest,
        "mean_error": pooled.mean,
        "cosine": pooled.cosine,
        "snr": pooled.snr,
        "worst_sample": output.worst_sample or None,
        "worst_snr": output.worst.snr,
    }


def _summary(found: Evaluation) -> Iterator[str]:
    yield from (f"Input: {each}" for each in found.preprocessing)
    yield (
        f"{found.device}: compiled once in {found.compile_seconds * 1e3:.1f} ms, and ran "
        f"{found.samples} samples in {found.run_seconds / found.samples * 1e3:.1f} ms each"
    )
    for where, names in (("nnsl-cpu", found.on_cpu), ("LiteRT", found.in_litert)):
        if names:
            yield f"The model is split: {where} ran {counted(names)}."
    if found.truth_source:
        width = max(len(found.device), len(found.reference)) + 2
        yield f"{'':{width}}{'top-1':>7}{'top-5':>8}   by {found.truth_source}"
        yield f"{found.device:{width}}{found.top1:7.1%}{found.top5:8.1%}"
        yield f"{found.reference:{width}}{found.reference_top1:7.1%}{found.reference_top5:8.1%}"
    if found.agreement is not None:
        lost = sum(each.is_lost for each in found.results)
        gained = sum(each.is_gained for each in found.results)
        changes = f"; {found.device} loses {lost} and gains {gained}" if lost or gained else ""
        yield f"Both rank the same class first in {found.agreement:.1%} of samples{changes}."
    for position, output in enumerate(found.outputs):
        title, pooled = f"output {position} {output.name!r}", output.pooled
        if not pooled.largest:
            yield f"{title}: equal to {found.reference}'s in every sample"
            continue
        yield (
            f"{title}: largest error {pooled.largest:.3g}, mean {pooled.mean:.3g}, cosine "
            f"{pooled.cosine:.5f}, SNR {pooled.snr:.1f} dB; the worst is {output.worst_sample} "
            f"at {output.worst.snr:.1f} dB"
        )
    yield from (f"Warning: {each}" for each in _warnings(found))


def _warnings(found: Evaluation) -> Iterator[str]:
    if offset := found.likely_offset:
        yield f"the answers are mostly one class off; try adding {offset} to --label-offset"
    elif found.is_preprocessing_guessed and found.truth_source:
        yield "the range of the input is a guess, and a wrong one lowers both accuracies"


def _samples_table(found: Evaluation) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["sample", "truth", "device", "reference", "snr"])
    for each in found.results:
        # A spreadsheet would take a name that starts with one of these for a formula.
        name = f"./{each.name}" if each.name.startswith(tuple("=+-@\t\r")) else each.name
        firsts = (top[0] if top else None for top in (each.top, each.reference_top))
        writer.writerow([printable(name), each.truth, *firsts, f"{each.snr:.2f}"])
    return text.getvalue()
