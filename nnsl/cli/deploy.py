"""Commands that change a board, show the changes and undo them."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cts_runner.results import printable
from devboard import Board, BoardError
from devboard.deploy import Deployed
from devboard.layout import Mode
from devboard.rollback import roll_back
from devboard.service import Service
from devboard.status import BoardStatus, Change, board_status
from nnsl.cli import options
from nnsl.cli._several_boards import Answer, answer_for_boards
from nnsl.cli.options import Json, Option, Serial, Serials, print_json
from nnsl.cli.status import ExitStatus
from nnsl.environment.boards import find_board, locked_board, read_journal
from nnsl.progress import Progress
from nnsl.workflows.deploying import Deploy

commands = typer.Typer()
service_commands = typer.Typer(help="The service on a board.", no_args_is_help=True)
commands.add_typer(service_commands, name="service")


@commands.command()
def deploy(
    serial: Serials = None,
    plan_only: Annotated[bool, Option("--plan", help="Show it all, and change nothing.")] = False,
    devices: options.Devices = None,
    mode: options.ServiceMode = Mode.HAL,
    bundle: options.BundleFolder = None,
    service_binary: options.ServiceBinary = None,
    library: options.ServedLibrary = None,
    library_name: options.LibraryName = None,
    vendor_files: options.VendorFiles = None,
    test_binaries: Annotated[
        list[Path] | None, Option("--test-binary", help="A gtest binary to push.")
    ] = None,
    retire: options.Retire = False,
    permissive: options.Permissive = False,
    yes: options.Yes = False,
    as_json: Json = False,
    systemd: options.Systemd = False,
) -> None:
    """Put the library and its service on a board, and start the service."""
    job = Deploy(
        devices=devices or (),
        mode=mode,
        bundle=bundle,
        service_binary=service_binary,
        library=library,
        library_name=library_name,
        vendor_files=vendor_files or (),
        test_binaries=test_binaries or (),
        retire_old_driver=retire,
        permissive=permissive,
        yes=yes,
        systemd=systemd,
    )

    def plan(name: str | None, _: Progress) -> Answer:
        made = job.plan(find_board(name))
        pushes = [file.path for file in made.pushes]
        return Answer(
            list(made.lines()),
            {"pushes": pushes, "diffs": made.diffs, "reboots": made.reboots, "notes": made.notes},
        )

    def carry_out(name: str | None, progress: Progress) -> Answer:
        with locked_board(name, say=progress.step) as journal:
            done = job.carry_out(journal, progress)
        return Answer(list(_deployed_lines(done)), asdict(done))

    if plan_only:
        answer_for_boards(serial, plan, as_json, ("planned", ""))
    answer_for_boards(serial, carry_out, as_json, ("deployed", ""))


def _deployed_lines(done: Deployed) -> Iterator[str]:
    if done.seen_by:
        yield f"The service is {done.deployment.how_started}."
        yield f"The shell user sees {', '.join(done.deployment.instances)} through {done.seen_by}."
    yield from done.usage
    yield f"Pushed {done.pushed} files, and {'rebooted' if done.rebooted else 'did not reboot'}."


@commands.command()
def status(serial: Serials = None, as_json: Json = False) -> None:
    """Show what nnsl has changed on boards. The exit status is 1 if that no longer stands."""

    def look(name: str | None, _: Progress) -> Answer:
        found = board_status(read_journal(find_board(name)))
        verdict = ExitStatus.FAILED if found.has_drifted else ExitStatus.OK
        return Answer(list(_status_lines(found)), asdict(found), verdict)

    answer_for_boards(serial, look, as_json, ("as nnsl left it", "drifted"))


def _status_lines(found: BoardStatus) -> Iterator[str]:
    yield from map(_describe, found.changes)
    if found.needs_reboot:
        yield "The board has not rebooted since a file that it reads at boot changed."
    elif not found.changes:
        yield "Nothing is changed."
    if found.leased_to:
        yield f"The board is leased to {found.leased_to}."
    yield f"The service is {found.service}."
    if found.has_drifted:
        yield "The board has drifted from what was deployed. Deploy again, or roll back."


@commands.command()
def rollback(
    serial: Serials = None,
    force: Annotated[
        bool, Option("--force", help="Go on even if the journal or a backup is lost.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Undo all that nnsl has changed on boards. The exit status is 1 if that may not be exact."""

    def undo(name: str | None, progress: Progress) -> Answer:
        # A boot that hangs is what this is for, so it does not wait for one.
        with locked_board(name, booted=False, say=progress.step) as journal:
            done = roll_back(journal, force=force)
        count = done.undone + len(done.unlisted)
        lines = [
            *(f"Removed {each}, which no journal listed." for each in done.unlisted),
            f"Undid {count} {'change' if count == 1 else 'changes'} on {journal.board.serial}.",
            *(f"Not exact: {each}" for each in done.shortfalls),
        ]
        return Answer(lines, asdict(done), ExitStatus.FAILED if done.shortfalls else ExitStatus.OK)

    answer_for_boards(serial, undo, as_json, ("rolled back", "not exactly rolled back"))


def _describe(change: Change) -> str:
    line = f"{change.action:<9} {change.name}"
    return f"{line} ({change.note})" if change.note else line


def _service(board: Board) -> Service:
    if service := Service.deployed_on(board):
        return service
    raise BoardError(f"{board.serial} has no service of nnsl's; run `nnsl deploy`")


@service_commands.command()
def start(serial: Serial = None) -> None:
    """Start the service afresh, and wait until its instances answer."""
    with locked_board(serial) as journal:
        (service := _service(journal.board)).start(journal)
    print(f"The service answers as {', '.join(service.deployment.instances)}.")


@service_commands.command()
def stop(serial: Serial = None) -> None:
    """Stop the service."""
    with locked_board(serial) as journal:
        (service := _service(journal.board)).stop()
    if service.deployment.startup:
        print("It stays declared. init starts it again when a client asks for it, or at boot.")
    elif service.deployment.mode is Mode.HAL:
        print("It stays declared, so NNAPI's clients wait until it starts again.")


@service_commands.command("status")
def service_status(serial: Serial = None, as_json: Json = False) -> None:
    """Say whether the service answers. The exit status is 1 if it does not."""
    state = (service := _service(find_board(serial))).state()
    if as_json:
        print_json({"state": state} | asdict(service.deployment))
    else:
        served = (f"{device} as {name}" for name, device in service.deployment.instances.items())
        print(f"{state}: {', '.join(served)}, in {service.deployment.mode} mode")
    raise typer.Exit(ExitStatus.OK if state == "running" else ExitStatus.FAILED)


@service_commands.command()
def logs(serial: Serial = None) -> None:
    """Print the service's log."""
    print(printable(_service(find_board(serial)).log()))
