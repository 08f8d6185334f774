"""The options of the commands that take a model: which device runs it, where, and on what."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

# A model with more operations gets a summary, unless --all is given.
MAX_LISTED_OPERATIONS = 40

_WHERE = "Where it runs"

ModelFile = Annotated[Path, Argument(help="A .tflite file.")]
Image = Annotated[Path | None, Option(help="An image for the first input.")]
InputFiles = Annotated[
    list[Path] | None, Option("--input", help="A .npy or raw file for the next input. May repeat.")
]
Relaxed = Annotated[bool, Option("--relaxed", help="Let float32 be computed as float16.")]
Split = Annotated[
    bool,
    Option(
        "--split",
        help="Run on nnsl-cpu what the device declines, and in LiteRT what cannot be imported.",
    ),
]
Signature = Annotated[
    str | None, Option(help="Use this signature of the model instead of its first.")
]
Shapes = Annotated[
    list[str] | None,
    Option(
        "--shape",
        metavar="[NAME=]SIZES",
        help="Resize the next input, or a named one, as in 1,16000. May repeat.",
    ),
]
EveryOperation = Annotated[bool, Option("--all", help="List each operation of a big model too.")]
RunTimeout = Annotated[
    float, Option(min=1, help="Stop a compilation or a run that takes more seconds than this.")
]

Device = Annotated[
    str | None,
    Option(
        help="A name from `nnsl devices`. The default is nnsl-cpu, or the board's only driver.",
        rich_help_panel=_WHERE,
    ),
]
Library = Annotated[
    Path | None,
    Option(help="Use this support library instead of nnsl's.", rich_help_panel=_WHERE),
]
OnBoard = Annotated[
    str | None,
    Option(
        "-s",
        "--serial",
        envvar="ANDROID_SERIAL",
        help="Run on this board instead of this machine.",
        rich_help_panel=_WHERE,
    ),
]
Driver = Annotated[
    bool,
    Option(
        "--driver",
        help="Use the board's own NNAPI drivers, over binder. Devices are named by instance.",
        rich_help_panel=_WHERE,
    ),
]
FromBundle = Annotated[
    Path | None,
    Option(
        "--bundle",
        help="Push the programs from this folder of `nnsl build`, so nothing need be deployed.",
        rich_help_panel=_WHERE,
    ),
]
