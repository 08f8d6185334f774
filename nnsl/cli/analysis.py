"""`nnsl export`. `compare` and `explain` can still be imported from here too."""

from pathlib import Path
from typing import Annotated

import typer

from nnsl.analysis.export import Format, choose_target, export_model, exported_files
from nnsl.analysis.overwriting import check_not_overwritten
from nnsl.cli.compare import compare
from nnsl.cli.explain import explain
from nnsl.cli.model_options import ModelFile, Relaxed
from nnsl.cli.options import Option
from nnsl.importers.tflite import load_tflite

__all__ = ["commands", "compare", "explain", "export"]

commands = typer.Typer()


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
