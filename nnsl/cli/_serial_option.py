"""What the `-s` option does on every command, whichever module declares it."""

import logging
import os
from collections.abc import Sequence
from typing import Any

import typer

from devboard.transports.ssh import SSH_SCHEME
from nnsl.errors import InputError

# `find_board` tells this logger of each board that a command really uses.
_BOARDS_LOGGER = "nnsl.environment.boards.found"


def guard_serial_option(command: Any) -> None:
    """Make a command for one board refuse a second `-s`, which would silently replace the first.

    Any command also says when it uses a board that only ANDROID_SERIAL names.
    """
    option = next((each for each in command.params if "--serial" in each.opts), None)
    if option is None:
        return
    parse_args = command.parse_args

    def parse_and_check(context: typer.Context, words: list[str]) -> Any:
        _, _, given = command.make_parser(context).parse_args(list(words))
        if given.count(option) > 1 and not option.multiple:
            raise InputError(f"`{context.command_path}` takes one board, so -s cannot repeat")
        if option not in given and option.envvar:
            _announce(os.environ.get(option.envvar, "").split())
        rest = parse_args(context, words)
        _refuse_hal_on_linux(context, context.params.get(option.name))
        return rest

    command.parse_args = parse_and_check


def _refuse_hal_on_linux(context: typer.Context, serials: Sequence[str] | str | None) -> None:
    """As a default, hal mode is only for the Android boards. Typed, it must be for at least one."""
    names = [serials] if isinstance(serials, str) else serials or [""]
    source = context.get_parameter_source("mode")
    is_typed = context.params.get("mode") == "hal" and source and source.name == "COMMANDLINE"
    if is_typed and all(name.startswith(SSH_SCHEME) for name in names):
        raise InputError("hal mode needs Android; on Linux the service is always in socket mode")


def _announce(names: list[str]) -> None:
    """A variable that was exported an hour ago is easily forgotten. Each board is named once, on
    standard error, and only if it is used: `nnsl test --local`, for one, ignores the variable."""
    unsaid = set(names)

    def is_news(record: logging.LogRecord) -> bool:
        is_unsaid = record.getMessage() in unsaid
        unsaid.discard(record.getMessage())
        return is_unsaid

    handler = logging.StreamHandler()
    handler.addFilter(is_news)
    handler.setFormatter(logging.Formatter("On the board %(message)s, which ANDROID_SERIAL names:"))
    logger = logging.getLogger(_BOARDS_LOGGER)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
