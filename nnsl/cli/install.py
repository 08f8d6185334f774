"""Commands about the installation itself."""

import typer

from nnsl.paths import Binary, binary_path

commands = typer.Typer()


@commands.command()
def path(binary: Binary) -> None:
    """Print where an installed binary is."""
    print(binary_path(binary))
