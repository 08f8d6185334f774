"""Carrying out a plan. After any step the board boots, and the journal can undo it."""

import json
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from devboard.board import Board
from devboard.errors import BoardError, CommandError, LockedError, UnknownDeviceError
from devboard.files import BoardFile, file_states, free_bytes, partition_of
from devboard.journal import Journal
from devboard.layout import WORK_FOLDER, Deployment, Mode
from devboard.linking import cure_linker
from devboard.plan import SOCKET_ADVICE, Plan
from devboard.service import Service

_CPU_TYPE = 2


@dataclass(frozen=True)
class Deployed:
    deployment: Deployment
    pushed: int
    rebooted: bool


def deploy(journal: Journal, plan: Plan, say: Callable[[str], None] = lambda _: None) -> Deployed:
    """Push, declare and reboot as the plan says, and leave the service running."""
    board, first_boot = journal.board, journal.board.boot_id()
    documents = {PurePosixPath(path): content for path, content in plan.documents.items()}

    def announce_reboot() -> None:
        say(_recovery_steps(journal))

    _prepare_partitions(board, plan, [*documents], say, announce_reboot)
    for file in plan.pushes:
        say(f"Pushing {file.path}")
        journal.install(file)
    if plan.deployment.mode is Mode.HAL:
        board.root()
    if (cure := cure_linker(journal, plan.deployment)).edits:
        say(f"Editing the linker config, since {cure.failure}")
    # NNAPI's clients would wait for ever on an instance that cannot register.
    deployment = _probed(board, plan.deployment)
    for (path, content), state in zip(
        documents.items(), file_states(board, [*documents]), strict=True
    ):
        say(f"{'Removing' if content is None else 'Editing'} {path}")
        journal.require_reboot()
        if content is None:
            journal.remove(path)
        else:
            journal.install(BoardFile(path, content, state.mode if state else 0o644))
    service = Service(board, deployment)
    if plan.pushes or cure.edits or deployment != Deployment.read(board):
        service.stop()
        journal.install(deployment.as_file())
        # What root has made must stay open to the shell user after the next boot.
        board.run(["chown", "-R", "shell:shell", WORK_FOLDER], check=False)
        board.run(["sync"])
    if journal.needs_reboot():
        board.run(["sync"])
        announce_reboot()
        board.reboot()
    if not service.is_running():
        say(f"Starting the service for {', '.join(deployment.versions)} in {deployment.mode} mode")
        service.start(journal)
    service.wait_until_it_answers()
    return Deployed(deployment, len(plan.pushes), board.boot_id() != first_boot)


def _recovery_steps(journal: Journal) -> str:
    serial = shlex.quote(journal.board.name)
    return (
        f"Rebooting. If the boot hangs and adb answers, run: nnsl rollback -s {serial}\n"
        f"If adb does not answer, flash the vendor image again. Backups are in {journal.folder}"
    )


def _prepare_partitions(
    board: Board,
    plan: Plan,
    documents: list[PurePosixPath],
    say: Callable[[str], None],
    before_reboot: Callable[[], None],
) -> None:
    needed = Counter(
        {partition_of(path): len(plan.documents[str(path)] or b"") for path in documents}
    )
    for file in plan.pushes:
        needed[partition_of(file.path)] += file.size
    for partition, size in needed.items():
        if not partition.is_relative_to("/data"):
            say(f"Remounting {partition}")
            try:
                board.make_writable(partition, before_reboot)
            except LockedError as error:
                raise LockedError(f"{error}; {SOCKET_ADVICE}") from error
        # Only now, since a remount may lay another file system over it.
        if size > (free := free_bytes(board, partition)):
            raise BoardError(f"{partition} has {free} bytes free, and the deploy needs {size}")


def _probed(board: Board, deployment: Deployment) -> Deployment:
    """Return the deployment with what its library says of the devices."""
    command = [str(deployment.mode.service), "--library", deployment.library, "--list-devices"]
    lines = board.run(command, env=deployment.environment).text.splitlines()
    if not (answers := [line for line in lines if line.startswith('{"devices":')]):
        raise CommandError(f"{deployment.mode.service} is not nnsl's service: it lists no devices")
    listing = json.loads(answers[-1])
    if deployment.mode is Mode.HAL and not listing["hal"]:
        raise BoardError("this build of the service has no hal mode, which needs an AOSP tree")
    versions = {each["name"]: each["version"] for each in listing["devices"]}
    npus = [each["name"] for each in listing["devices"] if each["type"] != _CPU_TYPE]
    if "" in deployment.instances.values() and not npus:
        reasons = "".join(f"; {name}: {why}" for name, why in listing["absent"].items())
        raise BoardError(f"the library finds no NPU on {board.serial}{reasons}")
    instances = {name: device or npus[0] for name, device in deployment.instances.items()}
    for device in instances.values():
        if device in listing["absent"]:
            raise BoardError(
                f"device {device!r} is absent on {board.serial}: {listing['absent'][device]}"
            )
        if device not in versions:
            raise UnknownDeviceError(
                f"there is no device {device!r}; the library has {', '.join(versions)}"
            )
    served = {device: versions[device] for device in instances.values()}
    return replace(deployment, instances=instances, versions=served, traces=listing["traces"])
