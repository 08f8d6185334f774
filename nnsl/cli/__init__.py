"""The `nnsl` command. It parses and prints; the work is done by typed functions elsewhere."""

import gc
import importlib
import io
import logging
import sys
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any

import typer

from nnsl.cli._serial_option import guard_serial_option
from nnsl.cli.options import read_defaults
from nnsl.cli.status import status_of
from nnsl.environment.signals import termination_as_interrupt
from nnsl.errors import NnslError

_log = logging.getLogger(__name__)

# For each heading of --help, the modules of this package and the commands that each defines.
_SECTIONS = {
    "Bring up a board": {
        "bringup": ["bringup"],
        "deploy": ["deploy", "status", "rollback", "service"],
        "doctor": ["doctor"],
        "boards": ["board"],
    },
    "Run test suites": {
        "testing": ["test"],
        "reports": ["report", "diff"],
        "vectors": ["vectors"],
        "fuzz": ["fuzz"],
    },
    "Work with a model": {
        "models": ["devices", "run"],
        "explain": ["explain"],
        "compare": ["compare"],
        "evaluation": ["eval"],
        "analysis": ["export"],
        "bench": ["bench"],
    },
    "Build for a board, and configure Android": {
        "build": ["build"],
        "android": ["patches"],
        "documents": ["vintf", "linker"],
    },
    "This installation": {
        "install": ["path", "sdk"],
    },
}
_LOGGING_PACKAGES = ("nnsl", "cts_runner", "devboard", "vintf")


def application(command: str = "") -> typer.Typer:
    """Return the command line. For a known `command` only its module is loaded, for speed."""
    app = typer.Typer(
        help="Run models through an NNAPI support library, and bring one up on a board.",
        no_args_is_help=True,
        callback=_before_any_command,
        pretty_exceptions_enable=False,
    )
    modules = [(heading, module) for heading, section in _SECTIONS.items() for module in section]
    needed = [(heading, name) for heading, name in modules if command in _SECTIONS[heading][name]]
    for heading, name in needed or modules:
        commands = importlib.import_module(f"nnsl.cli.{name}").commands
        for each in (*commands.registered_commands, *commands.registered_groups):
            each.rich_help_panel = heading
        app.add_typer(commands)
    return app


def main() -> None:
    """Run the command line. An expected failure becomes one line and an exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    name = next((word for word in sys.argv[1:] if word not in ("-v", "--verbose")), "")
    # Importing makes many objects that all stay. Searching them for garbage, now or at the exit,
    # would take a good part of a short command's time.
    gc.disable()
    root = _root_command(name)
    gc.freeze()
    gc.enable()
    try:
        with termination_as_interrupt():
            root(prog_name="nnsl")
    except (NnslError, OSError) as error:
        _log.debug("the command failed", exc_info=True)
        print(f"nnsl: {error}", file=sys.stderr)
        sys.exit(status_of(error))


@cache
def _root_command(name: str) -> Any:
    root = typer.main.get_command(application(name))
    # People add --verbose to the end of a command that failed, so every command takes it too.
    (verbose,) = (option for option in root.params if option.name == "verbose")
    for command in _final_commands(root):
        command.params.append(verbose)
        guard_serial_option(command)
    return root


def _final_commands(command: Any) -> Iterator[Any]:
    if not hasattr(command, "commands"):
        yield command
        return
    for each in command.commands.values():
        yield from _final_commands(each)


def _print_version(is_given: bool) -> None:
    if is_given:
        from importlib.metadata import version  # Slow to import, and needed only here.

        print(f"nnsl {version('nnsl')}")
        raise typer.Exit


def _show_log(is_given: bool) -> None:
    if is_given:
        logging.basicConfig(format="%(relativeCreated)6d ms %(name)s: %(message)s")
        for package in _LOGGING_PACKAGES:
            logging.getLogger(package).setLevel(logging.DEBUG)


def _before_any_command(
    context: typer.Context,
    verbose: Annotated[
        bool,
        typer.Option(
            "--verbose",
            "-v",
            callback=_show_log,
            expose_value=False,
            help="Log each adb command and subprocess to standard error.",
        ),
    ] = False,
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print nnsl's version."
        ),
    ] = False,
) -> None:
    read_defaults(context)
