"""Options that several commands share."""

import json
import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from devboard.layout import Mode
from nnsl.errors import InputError
from nnsl.workflows.config import CONFIG, read_table

Option = typer.Option


def overriding(*names: str) -> Callable[..., Any]:
    """Return a callback for an option that, on the command line, voids nnsl.toml's for `names`.

    Those parameters would otherwise change or replace what the user has just asked for. The options
    on the command line are read first, so the callback runs before any default is looked up.
    """

    def callback(context: typer.Context, option: typer.CallbackParam, value: Any) -> Any:
        if context.default_map and is_on_command_line(context, option.name or ""):
            defaults = context.default_map.items()
            context.default_map = {name: each for name, each in defaults if name not in names}
        return value

    return callback


def is_on_command_line(context: typer.Context, name: str) -> bool:
    """Say whether a parameter was typed, and not taken from the environment or nnsl.toml."""
    source = context.get_parameter_source(name)
    return source is not None and source.name == "COMMANDLINE"


Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
_BOARD_HELP = "A board: SERIAL, HOST:PORT/SERIAL or ssh://[USER@]HOST[:PORT]"
Serial = Annotated[
    str | None,
    Option("-s", "--serial", envvar="ANDROID_SERIAL", help=f"{_BOARD_HELP}."),
]
Serials = Annotated[
    list[str] | None,
    Option(
        "-s",
        "--serial",
        envvar="ANDROID_SERIAL",
        help=f"{_BOARD_HELP}; may repeat.",
    ),
]

Devices = Annotated[
    list[str] | None, Option("--device", help="DEVICE or DEVICE=INSTANCE; may repeat.")
]
ServiceMode = Annotated[Mode, Option("--mode", help="How the service is reached on Android.")]
BundleFolder = Annotated[Path | None, Option("--bundle", help="Binaries from `nnsl build`.")]
ServiceBinary = Annotated[Path | None, Option("--service-binary", help="nnsl-service from AOSP.")]
ServedLibrary = Annotated[Path | None, Option("--library", help="Serve this support library.")]
LibraryName = Annotated[str | None, Option("--library-name", help="Its file name on the board.")]
VendorFiles = Annotated[
    list[Path] | None,
    Option("--vendor-lib", help="A library or Hexagon skeleton to push, or a folder of them."),
]
Retire = Annotated[bool, Option("--retire-old-driver", help="Remove the other NNAPI drivers.")]
Permissive = Annotated[bool, Option("--permissive", help="Run `setenforce 0`.")]
Systemd = Annotated[bool, Option("--systemd", help="On Linux, add a unit that starts the service.")]
Yes = Annotated[bool, Option("--yes", help="Change hardware without asking.")]

Filter = Annotated[str | None, Option("--filter", help="A gtest filter.")]
Subset = Annotated[
    str | None,
    Option(
        "--subset",
        help="smoke, quantized, validation, or a subset that nnsl.toml names.",
        callback=overriding("filter", "operations", "types"),
    ),
]
Label = Annotated[str | None, Option("--label", help="Your name for the build, such as a commit.")]
Out = Annotated[Path, Option("--out", "-o", help="The folder for the reports.")]
Timeout = Annotated[float, Option("--timeout", min=0.001, help="Seconds for one test.")]
RecoveryTimeout = Annotated[
    float, Option("--recovery-timeout", min=0, help="Seconds to wait for a lost board.")
]
PowerCycle = Annotated[
    str | None,
    Option("--power-cycle", metavar="COMMAND", help="A shell command that revives a hung board."),
]
RequiredDevice = Annotated[
    str | None, Option("--require-device", help="Fail a test unless the trace shows it there.")
]
BaselineFile = Annotated[Path | None, Option("--baseline", help="Fail only on a regression.")]


def print_json(document: object) -> None:
    """Print a command's result as JSON. Paths and other objects become their text.

    So do the numbers that JSON lacks: they are "nan", "inf" and "-inf".
    """
    print(json.dumps(_with_finite_numbers(document), indent=2, default=str, allow_nan=False))


def _with_finite_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_finite_numbers(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_finite_numbers(each) for each in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def read_defaults(context: typer.Context) -> None:
    """Take a command's defaults from its table in nnsl.toml, where they go by their flags."""
    name = context.invoked_subcommand
    if name not in ("bringup", "deploy", "test"):
        return
    command = context.command.commands[name]  # type: ignore[attr-defined]
    known = {flag: option for option in command.params for flag in option.opts}
    defaults = {}
    for key, value in read_table(name).items():
        if (option := known.get(f"--{key.replace('_', '-')}")) is None:
            raise InputError(f"{CONFIG}: `nnsl {name}` has no option --{key}")
        if isinstance(value, dict) or (isinstance(value, list) and not option.multiple):
            raise InputError(f"{CONFIG}: {key} takes one value")
        values = [str(each) for each in (value if isinstance(value, list) else [value])]
        defaults[option.name] = values if option.multiple else values[0]
    context.default_map = {name: defaults}
