"""Options that several commands share."""

import json
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Serial = Annotated[
    str | None,
    typer.Option("-s", "--serial", envvar="ANDROID_SERIAL", help="A board, as with adb."),
]


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2, default=str))
