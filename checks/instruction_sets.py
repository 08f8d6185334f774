"""Prints the values of NNSL_ISA that this processor runs."""

import os
import subprocess

from nnsl.paths import Binary, binary_path


def instruction_sets() -> list[str]:
    """Ask the library, which lists them when it is given a name that it does not know."""
    command = [
        str(binary_path(Binary.SERVICE)),
        "--library",
        str(binary_path(Binary.LIBRARY)),
        "--list-devices",
    ]
    listing = subprocess.check_output(command, env=os.environ | {"NNSL_ISA": "?"}, text=True)
    return listing.partition("this processor runs ")[2].partition('"')[0].split(", ")


if __name__ == "__main__":
    print(*instruction_sets())
