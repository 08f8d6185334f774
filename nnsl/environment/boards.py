"""Which board a command works on."""

import logging
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from devboard import AdbServer, Board
from devboard.journal import Journal, journal_folder, open_journal
from devboard.lease import LeaseTerms
from devboard.virtual import VirtualBoard, running_boards, temporary_board
from nnsl.errors import InputError
from nnsl.paths import boards_dir, journals_dir
from nnsl.progress import Progress

_log = logging.getLogger(__name__)
# Gets the name of each board that is used, so that the command line can say where it came from.
_found = _log.getChild("found")


def virtual_board(serial: str | None) -> VirtualBoard:
    """Return the running virtual board of that serial, or the only one."""
    boards = [board for board in running_boards(boards_dir()) if serial in (None, board.serial)]
    if not boards:
        raise InputError(
            f"{serial} is not a running virtual board"
            if serial
            else "name a board with -s, or start a virtual one with `nnsl board start`"
        )
    if len(boards) > 1:
        raise InputError(f"name one of {', '.join(board.serial for board in boards)} with -s")
    return boards[0]


def find_board(name: str | None) -> Board:
    """Return the board of that name, or without one the only running virtual board.

    Hardware is never chosen unless it is named.
    """
    board = Board.named(name or virtual_board(None).serial)
    _found.info("%s", name or board.name)
    board.reconnect()
    return board


def read_journal(board: Board) -> Journal:
    """Return a board's journal only to look at it. This takes no lease, and changes nothing."""
    return Journal(board, journal_folder(journals_dir(), board.name))


@contextmanager
def locked_board(
    name: str | None, *, booted: bool = True, say: Callable[[str], None] = _log.warning
) -> Iterator[Journal]:
    """Yield the journal of a board, with a lease that keeps every other run of nnsl off it.

    With `booted`, it first waits until the board has finished booting. `say` is told of a wait for
    the lease. NNSL_LEASE_SECONDS and NNSL_LEASE_WAIT set its terms.
    """
    terms = LeaseTerms(
        _seconds("NNSL_LEASE_SECONDS", LeaseTerms.seconds, least=0.5),
        _seconds("NNSL_LEASE_WAIT", LeaseTerms.wait, least=0),
    )
    board = find_board(name)
    # Unless the user wants to wait, a board that is absent fails at the first question.
    if booted and (terms.wait or not board.system.has_booted()):
        board.wait_for_boot()
    with open_journal(board, journals_dir(), terms=terms, say=say) as journal:
        yield journal


@contextmanager
def named_or_new_board(name: str | None, progress: Progress) -> Iterator[Journal]:
    """Yield the journal of the named board, or of a new virtual one that is deleted afterwards."""
    if name:
        with locked_board(name, say=progress.step) as journal:
            yield journal
        return
    if (server := AdbServer()).is_running() and (attached := server.boards()):
        progress.step(f"No board is named, so {', '.join(attached)} will not be touched")
    progress.step("Starting a virtual board")
    with (
        temporary_board(boards_dir()) as board,
        TemporaryDirectory() as journals,
        open_journal(board, Path(journals)) as journal,
    ):
        yield journal


def _seconds(variable: str, default: float, least: float) -> float:
    text = os.environ.get(variable) or str(default)
    with suppress(ValueError):
        if least <= float(text) < math.inf:
            return float(text)
    raise InputError(f"{variable} is {text!r}, and must be a number of seconds from {least:g} up")
