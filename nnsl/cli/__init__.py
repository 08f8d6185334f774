"""The `nnsl` command. It parses and prints; the work is done by typed functions elsewhere."""

import io
import sys

import typer

from cts_runner import NoTestsError, ResultsError
from devboard import BoardError, BundleError, UnknownDeviceError
from nnsl.cli import (
    analysis,
    android,
    boards,
    bringup,
    deploy,
    doctor,
    documents,
    install,
    models,
    testing,
    vectors,
)
from nnsl.cli.options import read_defaults
from nnsl.cli.status import ExitStatus
from nnsl.errors import InputError, NnslError
from vintf import DocumentError

app = typer.Typer(
    help="Run models through an NNAPI support library, and bring one up on a board.",
    no_args_is_help=True,
    callback=read_defaults,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (
    bringup,
    deploy,
    testing,
    doctor,
    models,
    analysis,
    android,
    documents,
    boards,
    vectors,
    install,
):
    app.add_typer(group.commands)

_STATUS_OF_ERROR: dict[type[Exception], ExitStatus] = {
    InputError: ExitStatus.BAD_INPUT,
    NoTestsError: ExitStatus.BAD_INPUT,
    UnknownDeviceError: ExitStatus.BAD_INPUT,
    DocumentError: ExitStatus.BAD_INPUT,
    ResultsError: ExitStatus.BAD_INPUT,
    BundleError: ExitStatus.BAD_INPUT,
    NnslError: ExitStatus.ENVIRONMENT,
    BoardError: ExitStatus.ENVIRONMENT,
    OSError: ExitStatus.ENVIRONMENT,
}


def main() -> None:
    """Run the command line; an expected failure is one line and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="nnsl")
    except tuple(_STATUS_OF_ERROR) as error:
        print(f"nnsl: {error}", file=sys.stderr)
        sys.exit(next(code for kind, code in _STATUS_OF_ERROR.items() if isinstance(error, kind)))
