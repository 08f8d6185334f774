"""`nnsl devices` and `nnsl run`."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from cts_runner.results import printable
from devboard.storage import replacing
from nnsl.analysis.inference import Inference, Output, run_model
from nnsl.analysis.overwriting import check_not_overwritten
from nnsl.analysis.pipeline import counted
from nnsl.analysis.probe import Place, default_device, open_probe
from nnsl.cli import image_options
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
    Shapes,
    Signature,
    Split,
)
from nnsl.cli.options import Json, print_json

__all__ = [
    "Device",
    "Image",
    "InputFiles",
    "Library",
    "ModelFile",
    "OnBoard",
    "Relaxed",
    "commands",
    "devices",
    "run",
]

commands = typer.Typer()

_MOST_JSON_VALUES = 4096


@commands.command()
def devices(
    library: Library = None,
    serial: OnBoard = None,
    as_json: Json = False,
    driver: Driver = False,
    bundle: FromBundle = None,
) -> None:
    """List the devices, and say why any is absent."""
    place = Place(library, serial, bundle=bundle, driver=driver)
    with open_probe(place) as probe:
        listing = probe.listing()
    if as_json:
        present = [asdict(each) | {"kind": each.type.name.lower()} for each in listing.devices]
        absent = [{"name": name, "reason": reason} for name, reason in listing.absent.items()]
        print_json({"devices": present, "absent": absent, "board": serial or None})
        return
    if serial:
        is_implicit = serial == os.environ.get("ANDROID_SERIAL")
        note = ", which ANDROID_SERIAL names; unset that for this machine's" if is_implicit else ""
        print(printable(f"The devices of {place}{note}:"))
    rows = [(each.name, each.type.name.lower(), each.version) for each in listing.devices]
    rows += [(name, "absent", reason) for name, reason in listing.absent.items()]
    width = max([12, *(len(name) for name, _, _ in rows)]) + 2
    for name, kind, details in rows:
        print(printable(f"{name:<{width}}{kind:<13}{details}"))
    if not rows:
        print("The library has no devices.")


@commands.command()
def run(
    model: ModelFile,
    device: Device = None,
    image: Image = None,
    files: InputFiles = None,
    labels: Annotated[
        Path | None, typer.Option(help="A text file with one class on each line.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="Write the outputs to this .npz file.")] = None,
    split: Split = False,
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
    interpolation: image_options.Filter = image_options.Interpolation.BICUBIC,
    signature: Signature = None,
    shapes: Shapes = None,
    state: Annotated[
        Path | None, typer.Option(help="Keep the model's variables in this file between runs.")
    ] = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Start from the initial variables, not from --state.")
    ] = False,
) -> None:
    """Run a model once. Without an image or inputs, it runs on seeded noise."""
    if save and not save.name.endswith(".npz"):
        save = Path(f"{save}.npz")
    check_not_overwritten([model, image, labels, library, *(files or ())], [save, state])
    place = Place(library, serial, bundle=bundle, driver=driver)
    device = device or default_device(place)
    result = run_model(
        model,
        device,
        image=image,
        input_files=files or (),
        labels=labels,
        place=place,
        split=split,
        relaxed=relaxed,
        signature=signature,
        shapes=shapes or (),
        state=state,
        reset=reset,
        preprocessing=image_options.preprocessing(
            value_range, mean, std, layout, letterbox, crop, bgr, interpolation
        ),
    )
    if save:
        with replacing(save) as file:
            np.savez(file, *(output.values for output in result.outputs))
    if as_json:
        times = {"compile_seconds": result.compile_seconds, "run_seconds": result.run_seconds}
        outputs = [_output_document(output) for output in result.outputs]
        split_off = {"on_cpu": result.on_cpu, "in_litert": result.in_litert}
        facts = {**split_off, "preprocessing": result.preprocessing, "stateful": result.stateful}
        print_json({"device": device, **times, **facts, "outputs": outputs})
    else:
        _print_inference(result, device)
        if result.other_signatures and not signature:
            others = ", ".join(result.other_signatures)
            print(printable(f"That was the first signature. --signature runs another: {others}."))
        if result.stateful and not state:
            print("The model's variables started afresh. --state FILE keeps them between runs.")


def _output_document(output: Output) -> dict[str, object]:
    values = output.values
    return {
        "name": output.name,
        "dtype": values.dtype.name,
        "shape": values.shape,
        "top": [asdict(entry) for entry in output.top],
        "values": values.tolist() if values.size <= _MOST_JSON_VALUES else None,
    }


def _print_inference(result: Inference, device: str) -> None:
    compiled, ran = result.compile_seconds * 1e3, result.run_seconds * 1e3
    print(f"{device}: compiled in {compiled:.1f} ms, ran in {ran:.1f} ms")
    if result.preprocessing:
        print(f"Image: {result.preprocessing}")
    shares = {"nnsl-cpu": result.on_cpu, "LiteRT": result.in_litert}
    if ran_elsewhere := [f"{who} ran {counted(names)}" for who, names in shares.items() if names]:
        print(printable(f"The model is split: {'; '.join(ran_elsewhere)}."))
    for position, output in enumerate(result.outputs):
        values = output.values
        print(f"output {position} {output.name!r}: {values.dtype.name} {list(values.shape)}")
        for entry in output.top:
            print(f"  {entry.score:8.4f}  {entry.index:5}  {entry.label or ''}".rstrip())
        if not output.top:
            print(" ", np.array2string(values, threshold=60, precision=4, prefix="  "))
