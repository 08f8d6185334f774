"""Commands about the installation itself."""

import shlex
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from devboard.server import adb_program
from nnsl.cli.options import Json, print_json
from nnsl.environment import sdk
from nnsl.environment.sdk import Sdk
from nnsl.paths import Binary, binary_path

commands = typer.Typer()
sdk_commands = typer.Typer(
    help="Install and remove the NPU makers' simulators and libraries.", no_args_is_help=True
)
commands.add_typer(sdk_commands, name="sdk")


_Program = StrEnum("_Program", [*Binary, "adb"])  # type: ignore[misc]


@commands.command()
def path(
    binary: Annotated[_Program, typer.Argument(help="One of nnsl's binaries, or adb.")],
) -> None:
    """Print the path of an installed binary, or of the adb that nnsl uses."""
    print(adb_program() if binary == "adb" else binary_path(binary))


@sdk_commands.command()
def install(
    name: Sdk,
    wheel: Annotated[
        Path | None,
        typer.Option(help="Use this copy of the maker's package instead of downloading it."),
    ] = None,
) -> None:
    """Fetch a simulator from its maker, so that its device appears, or QNN for a Linux board."""
    print(sdk.PACKAGES[name].notice, flush=True)
    folder = sdk.install(name, wheel, lambda step: print(step, flush=True))
    if name in sdk.SIMULATORS:
        print(f"Installed in {folder}. `nnsl devices` now lists {sdk.PACKAGES[name].device}.")
    else:
        print(f"Installed. Pass `--qnn-sdk {shlex.quote(str(folder))}` to `nnsl build`.")


@sdk_commands.command("list")
def list_sdks(as_json: Json = False) -> None:
    """Show which SDKs are installed, and where."""
    folders = {each.value: sdk.sdk_folder(each) if sdk.is_installed(each) else None for each in Sdk}
    if as_json:
        print_json(folders)
        return
    for name, folder in folders.items():
        print(f"{name:<13}{folder or 'not installed'}")


@sdk_commands.command()
def remove(name: Sdk) -> None:
    """Delete an SDK."""
    sdk.remove(name)


@sdk_commands.command()
def env() -> None:
    """Print the shell exports that let other programs find the installed simulators."""
    for name, value in sdk.environment().items():
        print(f"export {name}={shlex.quote(value)}")
