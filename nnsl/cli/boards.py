"""Commands about boards: virtual ones, and what has been changed on any."""

import shutil
from typing import Annotated

import typer

from devboard import AdbServer, Board
from devboard.journal import journal_folder, open_journal
from devboard.service import undo_deploy
from devboard.virtual import VirtualBoard, running_boards
from nnsl.cli.options import Json, Serial, print_json
from nnsl.errors import InputError
from nnsl.paths import boards_dir, journals_dir

commands = typer.Typer()
board_commands = typer.Typer(help="Virtual boards.", no_args_is_help=True)
commands.add_typer(board_commands, name="board")


def _virtual_board(serial: str | None) -> VirtualBoard:
    boards = [board for board in running_boards(boards_dir()) if serial in (None, board.serial)]
    if not boards:
        raise InputError(
            f"{serial} is not a running virtual board"
            if serial
            else "no virtual board is running; name a board with -s"
        )
    if len(boards) > 1:
        raise InputError(f"name one of {', '.join(board.serial for board in boards)} with -s")
    return boards[0]


@board_commands.command()
def start() -> None:
    """Start a virtual board behind the adb server, and print its serial."""
    board = VirtualBoard.start(boards_dir(), AdbServer())
    # The port may once have been another virtual board's.
    shutil.rmtree(journal_folder(journals_dir(), board.serial), ignore_errors=True)
    print(board.serial)


@board_commands.command()
def stop(
    named: Annotated[str | None, typer.Argument(metavar="[SERIAL]")] = None, serial: Serial = None
) -> None:
    """Stop a virtual board, and delete its files."""
    board = _virtual_board(named or serial)
    board.stop(AdbServer())
    shutil.rmtree(journal_folder(journals_dir(), board.serial), ignore_errors=True)


@board_commands.command("list")
def list_boards(as_json: Json = False) -> None:
    """List the running virtual boards, each with the folder that holds its files."""
    roots = {board.serial: board.folder / "root" for board in running_boards(boards_dir())}
    if as_json:
        print_json([{"serial": serial, "root": root} for serial, root in roots.items()])
        return
    for serial, root in roots.items():
        print(f"{serial}  {root}")


@commands.command()
def status(serial: Serial = None, as_json: Json = False) -> None:
    """Show what nnsl has changed on a board."""
    board = Board(serial or _virtual_board(None).serial)
    with open_journal(board, journals_dir()) as journal:
        changes = {entry.path: "replaced" if entry.backup else "added" for entry in journal.entries}
    if as_json:
        print_json({"serial": board.serial, "changes": changes})
        return
    print("\n".join(f"{kind:<10}{path}" for path, kind in changes.items()) or "Nothing is changed.")


@commands.command()
def rollback(serial: Serial = None) -> None:
    """Undo all that nnsl has changed on a board."""
    board = Board(serial or _virtual_board(None).serial)
    with open_journal(board, journals_dir()) as journal:
        count = len(journal.entries)
        undo_deploy(board, journal)
    print(f"Undid {count} changes on {board.serial}.")
