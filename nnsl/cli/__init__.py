"""The `nnsl` command. It parses and prints; the work is done by typed functions elsewhere."""

import io
import sys

import typer

from cts_runner import NoTestsError
from devboard import BoardError, UnknownDeviceError
from nnsl.cli import boards, bringup, install, models, vectors
from nnsl.cli.status import ExitStatus
from nnsl.errors import InputError, NnslError
from vintf import ManifestError

app = typer.Typer(
    help="Run models through an NNAPI support library, and bring one up on a board.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for group in (bringup, models, boards, vectors, install):
    app.add_typer(group.commands)

_STATUS_OF_ERROR: dict[type[Exception], ExitStatus] = {
    InputError: ExitStatus.BAD_INPUT,
    NoTestsError: ExitStatus.BAD_INPUT,
    UnknownDeviceError: ExitStatus.BAD_INPUT,
    ManifestError: ExitStatus.ENVIRONMENT,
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
