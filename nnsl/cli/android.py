"""The commands that put the service into an AOSP tree."""

from pathlib import Path
from typing import Annotated

import typer

from nnsl.cli.build import build as build  # The first release has it in this module.
from nnsl.cli.options import Json, Option, print_json
from nnsl.cli.status import ExitStatus
from nnsl.workflows.aosp_patches import AospTree, State

commands = typer.Typer()
patch_commands = typer.Typer(help="The service in an AOSP tree.", no_args_is_help=True)
commands.add_typer(patch_commands, name="patches")

Tree = Annotated[Path, typer.Argument(metavar="AOSP_DIR", help="Or its NeuralNetworks module.")]


@patch_commands.command()
def apply(
    folder: Tree,
    bundle: Annotated[
        Path | None, Option(help="A folder from `nnsl build`, whose libraries the image installs.")
    ] = None,
    device: Annotated[
        str | None, Option(help="The device to serve. The default is the first accelerator.")
    ] = None,
) -> None:
    """Add the service and its libraries, and make the shim validate models."""
    tree = AospTree(folder)
    tree.apply(bundle, device)
    print(f"Applied the patches for Android {tree.releases}. Build with `m nnsl-service`.")
    if bundle is None:
        print("No module installs libnnsl.so. For an image, apply again with --bundle.")


@patch_commands.command()
def revert(folder: Tree) -> None:
    """Take the patches out again."""
    AospTree(folder).revert()
    print("Reverted the patches.")


@patch_commands.command("check")
def check_patches(folder: Tree, as_json: Json = False) -> None:
    """Say whether the patches fit, and are applied. It fails if they are partial or old."""
    tree = AospTree(folder)
    state = tree.state()
    if as_json:
        print_json({"releases": tree.releases, "state": state})
    else:
        print(f"The patches for Android {tree.releases} fit, and are {state}.")
    needs_applying = state in (State.PARTIAL, State.OUTDATED)
    raise typer.Exit(ExitStatus.FAILED if needs_applying else ExitStatus.OK)
