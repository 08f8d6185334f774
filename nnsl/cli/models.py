"""Commands about devices and models on this machine."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from nnsl.cli.options import Json, print_json
from nnsl.inference import run_model
from nnsl.library import SupportLibrary, own_library

commands = typer.Typer()

Library = Annotated[Path | None, typer.Option(help="Another support library, in place of nnsl's.")]

_MOST_JSON_VALUES = 4096


@commands.command()
def devices(library: Library = None, as_json: Json = False) -> None:
    """List the devices, and why any is absent."""
    opened = SupportLibrary(library) if library else own_library()
    present, absent = opened.devices(), opened.absent_devices()
    if as_json:
        missing = [{"name": name, "reason": reason} for name, reason in absent.items()]
        print_json({"devices": [asdict(device) for device in present], "absent": missing})
        return
    for device in present:
        print(f"{device.name:<14}{device.kind:<13}{device.version}")
    for name, reason in absent.items():
        print(f"{name:<14}{'absent':<13}{reason}")


@commands.command()
def run(
    model: Annotated[Path, typer.Argument(help="A .tflite file.")],
    device: str = "nnsl-cpu",
    image: Annotated[Path | None, typer.Option(help="An image for the first input.")] = None,
    input: Annotated[
        list[Path] | None, typer.Option(help="A .npy or raw file for the next input.")
    ] = None,
    labels: Annotated[Path | None, typer.Option(help="A text file with a label a line.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the outputs to this .npz file.")] = None,
    library: Library = None,
    as_json: Json = False,
) -> None:
    """Run a model once. Without an image or inputs, it runs on seeded noise."""
    opened = SupportLibrary(library) if library else None
    result = run_model(
        model, device, image=image, input_files=input or (), labels=labels, library=opened
    )
    if save:
        np.savez(save, *(output.values for output in result.outputs))
    if as_json:
        outputs = [
            {
                "name": output.name,
                "dtype": output.values.dtype.name,
                "shape": output.values.shape,
                "top": [asdict(entry) for entry in output.top],
                "values": output.values.tolist()
                if output.values.size <= _MOST_JSON_VALUES
                else None,
            }
            for output in result.outputs
        ]
        times = {"compile_seconds": result.compile_seconds, "run_seconds": result.run_seconds}
        print_json({"device": device, **times, "outputs": outputs})
        return
    compiled, ran = result.compile_seconds * 1e3, result.run_seconds * 1e3
    print(f"{device}: compiled in {compiled:.1f} ms, ran in {ran:.1f} ms")
    for position, output in enumerate(result.outputs):
        values = output.values
        print(f"output {position} {output.name!r}: {values.dtype.name} {list(values.shape)}")
        for entry in output.top:
            print(f"  {entry.score:8.4f}  {entry.index:5}  {entry.label or ''}".rstrip())
        if not output.top:
            print(" ", np.array2string(values, threshold=60, precision=4, prefix="  "))
