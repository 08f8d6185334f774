"""`nnsl compare` and `nnsl export`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cts_runner.results import printable
from devboard.server import adb_program
from devboard.storage import write_atomically
from nnsl.analysis import compare as comparing
from nnsl.analysis.export import Format, choose_target, export_model, exported_files
from nnsl.analysis.overwriting import check_not_overwritten
from nnsl.analysis.pictures import error_plot
from nnsl.analysis.probe import DEFAULT_SECONDS, Place, default_device
from nnsl.cli.explain import explain
from nnsl.cli.model_options import (
    Device,
    Driver,
    FromBundle,
    Image,
    InputFiles,
    Library,
    ModelFile,
    OnBoard,
    Relaxed,
    RunTimeout,
)
from nnsl.cli.options import Json, Option, print_json
from nnsl.cli.status import ExitStatus
from nnsl.importers.inputs import model_inputs
from nnsl.importers.tflite import load_tflite
from nnsl.importers.vectors import encode_cases
from nnsl.paths import Binary, binary_path

__all__ = ["commands", "compare", "explain", "export"]

commands = typer.Typer()


@commands.command()
def compare(
    model: ModelFile,
    device: Device = None,
    image: Image = None,
    files: InputFiles = None,
    out: Annotated[
        Path, Option("--out", "-o", help="The folder for the plot and the reproducer.")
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
) -> None:
    """Compare a device with nnsl-ref layer by layer, and name the first wrong operation."""
    place = Place(library, serial, timeout, bundle, driver)
    device = device or default_device(place)
    loaded = load_tflite(model, relaxed=relaxed)
    inputs = model_inputs(loaded, image, files or ())
    reproducer, plot = out / "reproducer.cases", out / "errors.svg"
    check_not_overwritten([model, image, library, *(files or ())], [reproducer, plot])
    out.mkdir(parents=True, exist_ok=True)
    reproducer.unlink(missing_ok=True)
    found = comparing.compare(loaded, inputs, device, place, steps)
    write_atomically(plot, error_plot(found, model.name))
    if found.reproducer:
        write_atomically(reproducer, encode_cases([found.reproducer]))
    if as_json:
        print_json(_comparison_document(found, reproducer))
    else:
        _print_layers(found)
        print(f"Plot: {plot}")
        if found.reproducer:
            print(f"Reproduce: {reproducing_command(place, device, reproducer)}")
        print(printable(_verdict(found)))
    raise typer.Exit(ExitStatus.FAILED if found.first_wrong or found.failure else ExitStatus.OK)


def _comparison_document(found: comparing.Comparison, reproducer: Path) -> dict[str, object]:
    wrong = found.first_wrong
    return {
        "device": found.device,
        "first_wrong": wrong.index if wrong else None,
        "failure": found.failure,
        "reproducer": reproducer if wrong else None,
        "layers": [asdict(each) | {"is_wrong": each.is_wrong} for each in found.layers],
    }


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


def _print_layers(found: comparing.Comparison) -> None:
    print(f"{'#':>4} {'operation':<29}{'isolated':>10}{'accumulated':>13}")
    for layer in found.layers:
        alone, summed = (
            f"{each.difference:.3g}" if each else "-"
            for each in (layer.isolated, layer.accumulated)
        )
        row = f"{layer.index:4} {layer.type:<29}{alone:>10}{summed:>13}  {_note(layer)}"
        print(printable(row.rstrip()))


def _note(layer: comparing.Layer) -> str:
    if layer.refusal:
        return f"not taken: {layer.refusal}"
    if layer.failure:
        return layer.failure
    return "WRONG" if layer.is_wrong else ""


def _verdict(found: comparing.Comparison) -> str:
    if (wrong := found.first_wrong) is None:
        return (
            f"Each operation is right alone, but together: {found.failure}"
            if found.failure
            else "No operation is wrong."
        )
    cause = wrong.failure or (
        "it is wrong by itself" if wrong.is_wrong_alone else "it is wrong only among the others"
    )
    return f"The first wrong operation is {wrong.index} ({wrong.type}, {wrong.name!r}): {cause}."


@commands.command()
def export(
    model: ModelFile,
    format: Annotated[Format, Option(help="nbg for VeriSilicon, the others for Qualcomm.")],
    out: Annotated[Path, Option("--out", "-o", help="A file, or for qnn-cpp a folder.")],
    device: Annotated[
        str | None, Option(help="The default is the NPU that has the format.")
    ] = None,
    soc: Annotated[str | None, Option(help="The chip to compile for, such as SM8550.")] = None,
    relaxed: Relaxed = False,
) -> None:
    """Compile a model ahead of time, to files that run on an NPU without nnsl."""
    check_not_overwritten([model], exported_files(format, out))
    device = device or ("vsi-device-0" if format is Format.NBG else "qnn-htp")
    if soc:
        choose_target(device, soc)
    described = export_model(load_tflite(model, relaxed=relaxed), device, format, out)
    print(f"Wrote {out}. {described} gives its target, inputs and outputs.")
