"""`nnsl compare`."""

import shlex
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cts_runner.results import printable
from devboard.server import adb_program
from devboard.storage import write_atomically
from nnsl.analysis import compare as comparing
from nnsl.analysis.narrowing import DEFAULT_SEARCH_SECONDS, Fault
from nnsl.analysis.overwriting import check_not_overwritten
from nnsl.analysis.pictures import error_plot
from nnsl.analysis.pipeline import Loading, counted, open_model
from nnsl.analysis.probe import DEFAULT_SECONDS, Place, default_device
from nnsl.cli import image_options
from nnsl.cli.display import Display
from nnsl.cli.model_options import (
    MAX_LISTED_OPERATIONS,
    Device,
    Driver,
    EveryOperation,
    FromBundle,
    Image,
    InputFiles,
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
from nnsl.core.cases import encode_cases
from nnsl.core.judge import Deviation
from nnsl.importers.inputs import image_recipe, model_inputs
from nnsl.paths import Binary, binary_path

commands = typer.Typer()

_PLOT, _CASES, _SOURCE = "errors.svg", "reproducer.cases", "reproducer.cpp"
# Of a big model, the table has the wrong layers and this many of the furthest off.
_FURTHEST_LISTED = 10


@commands.command()
def compare(
    model: ModelFile,
    device: Device = None,
    image: Image = None,
    files: InputFiles = None,
    out: Annotated[
        Path, Option("--out", "-o", help="The folder for the plot and the reproducers.")
    ] = Path("nnsl-compare"),
    steps: Annotated[
        int, Option(min=0, max=255, help="How many quantization steps a layer may be off.")
    ] = 1,
    timeout: RunTimeout = DEFAULT_SECONDS,
    relaxed: Relaxed = False,
    library: Library = None,
    serial: OnBoard = None,
    as_json: Json = False,
    driver: Driver = False,
    bundle: FromBundle = None,
    quick: Annotated[
        bool, Option("--quick", help="Judge only the model as written, and not each layer.")
    ] = False,
    search_seconds: Annotated[
        float, Option(min=0, help="How long each of the three searches for a reproducer may take.")
    ] = DEFAULT_SEARCH_SECONDS,
    every_operation: EveryOperation = False,
    value_range: image_options.Range = None,
    mean: image_options.Mean = None,
    std: image_options.Std = None,
    layout: image_options.ImageLayout = None,
    letterbox: image_options.Letterbox = False,
    crop: image_options.Crop = None,
    bgr: image_options.Bgr = False,
    interpolation: image_options.Filter = image_options.Interpolation.BICUBIC,
    split: Split = False,
    signature: Signature = None,
    shapes: Shapes = None,
) -> None:
    """Compare a device with nnsl-ref, find the wrong operations, and write a reproducer."""
    asked = image_options.preprocessing(
        value_range, mean, std, layout, letterbox, crop, bgr, interpolation
    )
    place = Place(library, serial, timeout, bundle, driver)
    device = device or default_device(place)
    pipeline = open_model(
        model, Loading(signature, shapes or (), relaxed, split), image, files or ()
    ).suited_to(device, place)
    recipe = image_recipe(pipeline.outline, model, image, asked)
    pieces = pipeline.pieces(model_inputs(pipeline.outline, image, files or (), recipe))
    written = [out / name for name in (_PLOT, _CASES, _SOURCE)]
    check_not_overwritten([model, image, library, *(files or ())], written)
    out.mkdir(parents=True, exist_ok=True)
    with Display(as_json) as display:
        if recipe:
            display.step(f"Image: {recipe}")
        if pipeline.in_litert:
            display.step(f"The model is split: LiteRT runs {counted(pipeline.in_litert)}.")
        judge = partial(
            comparing.compare, by_layer=not quick, search_seconds=search_seconds, progress=display
        )
        by_piece = comparing.compare_pieces(
            pieces, lambda each: judge(each.model, each.inputs, device, place, steps), display
        )
    # This is the wrong piece if there is one, and otherwise the longest.
    found = max(by_piece.values(), key=lambda each: (each.is_wrong, len(each.layers)))
    contents = [
        None if quick else error_plot(found, model.name),
        encode_cases([found.reproducer]) if found.reproducer else None,
        found.standalone.source if found.standalone else None,
    ]
    for path, content in zip(written, contents, strict=True):
        if content:
            write_atomically(path, content)
        else:
            path.unlink(missing_ok=True)
    if as_json:
        facts: dict[str, object] = {"preprocessing": str(recipe) if recipe else None}
        if pipeline.in_litert:
            documents = [{"piece": at + 1} | _document(each, out) for at, each in by_piece.items()]
            facts |= {"in_litert": pipeline.in_litert, "pieces": documents}
        print_json(_document(found, out) | facts)
    else:
        lines = []
        for position, each in by_piece.items():
            lines += [f"Piece {position + 1}:"] * (len(pieces) > 1)
            lines += [*(() if quick else _table(each, every_operation)), *_as_written(each)]
        lines += [f"Plot: {out / _PLOT}"] * (not quick)
        lines += [*_reproducers(found, place, out), _verdict(found, quick)]
        print(printable("\n".join(lines)))
    raise typer.Exit(ExitStatus.FAILED if found.is_wrong else ExitStatus.OK)


def _document(found: comparing.Comparison, out: Path) -> dict[str, object]:
    wrong, fault = found.first_wrong, found.fault
    return {
        "device": found.device,
        "first_wrong": wrong.index if wrong else None,
        "failure": found.failure,
        "is_wrong_as_written": found.is_wrong_as_written,
        "outputs": [
            {"name": each.name, "writer": each.writer, "is_wrong": each.deviation.is_wrong}
            | asdict(each.deviation)
            for each in found.outputs
        ],
        "fault": _fault_document(fault) if fault else None,
        "reproducer": out / _CASES if found.reproducer else None,
        "standalone": out / _SOURCE if found.standalone else None,
        "layers": [asdict(each) | {"is_wrong": each.is_wrong} for each in found.layers],
    }


def _fault_document(fault: Fault) -> dict[str, object]:
    deviation = fault.evidence.deviation
    return {
        "operations": fault.operations,
        "failure": fault.evidence.answer.failure,
        "error": asdict(deviation) if deviation else None,
        "has_own_values": fault.kept != [],
        "caveat": fault.caveat,
    }


def _table(found: comparing.Comparison, every_operation: bool) -> Iterator[str]:
    layers = found.layers
    if len(layers) > MAX_LISTED_OPERATIONS and not every_operation:
        measured = [(each.isolated.ratio, each.index) for each in layers if each.isolated]
        furthest = {index for ratio, index in sorted(measured)[-_FURTHEST_LISTED:] if ratio}
        layers = [each for each in layers if each.is_wrong or each.index in furthest]
    columns = f"{'error':>9}{'cosine':>10}{'SNR dB':>8}"
    yield f"{'':34}{'isolated':>27}{'accumulated':>27}"
    yield f"{'#':>4} {'operation':<29}{columns}{columns}"
    for layer in layers:
        numbers = "".join(map(_columns, (layer.isolated, layer.accumulated)))
        yield f"{layer.index:4} {layer.type:<29}{numbers}  {_note(layer)}".rstrip()
    if left_out := len(found.layers) - len(layers):
        yield f"{left_out} operations are closer or not taken; --all lists them."
    if found.exposed_failure and not found.failure:
        yield f"With every layer as an output, the model does not run: {found.exposed_failure}"


def _columns(deviation: Deviation | None) -> str:
    if deviation is None:
        return f"{'-':>9}{'-':>10}{'-':>8}"
    return f"{deviation.difference:9.3g}{deviation.cosine:10.5f}{deviation.snr:8.1f}"


def _note(layer: comparing.Layer) -> str:
    if layer.refusal:
        return f"not taken: {layer.refusal}"
    if layer.failure:
        return layer.failure
    if layer.is_in_fault and not layer.is_wrong_alone:
        return "WRONG together"
    return "WRONG" if layer.is_wrong else ""


def _as_written(found: comparing.Comparison) -> Iterator[str]:
    if declined := sum(bool(each.refusal) for each in found.layers):
        yield f"{found.device} declines {declined} of the operations; nnsl-ref gives their results."
    if found.failure:
        yield f"As written, the model fails: {found.failure}"
    for position, output in enumerate(found.outputs):
        verdict = "WRONG" if output.deviation.is_wrong else "within what rounding explains"
        measures = _measures(output.deviation)
        yield f"As written, output {position} (operation {output.writer}): {measures}: {verdict}"


def _measures(deviation: Deviation) -> str:
    return (
        f"error {deviation.difference:.3g}, cosine {deviation.cosine:.5f}, "
        f"SNR {deviation.snr:.1f} dB"
    )


def _reproducers(found: comparing.Comparison, place: Place, out: Path) -> Iterator[str]:
    if not (fault := found.fault):
        return
    shapes = ", ".join(str(each.type) for each in fault.reproducer.trial.model.inputs)
    if fault.kept == []:
        values = "none of the model's weights or inputs"
    elif fault.kept:
        values = f"the model's own values for {', '.join(str(each.type) for each in fault.kept)}"
    else:
        values = "the model's own weights and inputs"
    yield f"The reproducer takes {shapes}, and holds {values}."
    if fault.caveat:
        yield f"It may not be the smallest: {fault.caveat}."
    if standalone := found.standalone:
        caveat = f", since {standalone.caveat}" if standalone.caveat else ""
        yield f"For the vendor: {out / _SOURCE}, against {standalone.interface}{caveat}"
        if commands := standalone.simulator_commands(out / _SOURCE):
            yield f"On the simulator: {' && '.join(map(shlex.join, commands))}"
    else:
        yield "No C++ reproducer: it would be too large, or have IF, WHILE or empty tensors."
    yield f"Reproduce: {reproducing_command(place, found.device, out / _CASES)}"


def reproducing_command(place: Place, device: str, cases: Path) -> str:
    """Return the shell line that runs a file of cases under the conformance suite, at a place."""
    suite = binary_path(Binary.CONFORMANCE)
    if not place.serial:
        library = (place.library or binary_path(Binary.LIBRARY)).absolute()
        return _shell(suite, "--library", library, "--device", device, "--cases", cases)
    options: list[object] = ["-s", place.serial]
    if place.bundle:
        options += ["--bundle", place.bundle]
    if place.library:
        options += ["--library", place.library]
    options += ["--device", device]
    if not place.driver:
        return _shell("nnsl", "bringup", *options, "--cases", cases)
    on_board = f"/data/local/tmp/{cases.name}"
    push = _shell(adb_program(), "-s", place.serial, "push", cases, on_board)
    binary = suite.name if place.bundle else suite
    test = _shell("nnsl", "test", binary, "--driver", *options, "--", "--cases", on_board)
    return f"{push} && {test}"


def _shell(*words: object) -> str:
    return shlex.join(map(str, words))


def _verdict(found: comparing.Comparison, quick: bool) -> str:
    fault, first = found.fault, found.first_wrong
    if first is None:
        if found.failure:
            return f"No operation is to blame, but the model fails: {found.failure}"
        return "The model as written is right." if quick else "No operation is wrong."
    blamed = [each for each in found.layers if each.is_in_fault] or [first]
    cause = "it is wrong only among the others"
    if fault and (deviation := fault.evidence.deviation):
        cause = _measures(deviation)
    elif fault:
        cause = fault.evidence.answer.failure.rstrip(".")
    if len(blamed) > 1:
        listed = ", ".join(map(_named, blamed[:MAX_LISTED_OPERATIONS]))
        more = ", ..." if len(blamed) > MAX_LISTED_OPERATIONS else ""
        return f"These {len(blamed)} operations are wrong together: {listed}{more}: {cause}."
    which = "first" if blamed[0] is first else "first clearly"
    return f"The {which} wrong operation is {_named(blamed[0])}: {cause}."


def _named(layer: comparing.Layer) -> str:
    """Name an operation, with the file's operator if that has another number or type."""
    is_same = layer.origin in (None, f"{layer.index} {layer.type}")
    # A converter joins the names of all that it has merged into one tensor with semicolons.
    name = layer.name.partition(";")[0]
    notes = [repr(name)] * bool(name) + [f"operator {layer.origin}"] * (not is_same)
    return f"{layer.index} ({', '.join([layer.type, *notes])})"
