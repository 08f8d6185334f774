"""Carrying out a plan.

Two things hold after every single write, and so after an interruption or a power cut. The board
boots, and the journal can undo what was done. And no instance of nnsl's is declared unless all that
starts it is in place, since NNAPI's clients wait for ever on a declared instance.
"""

import shlex
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from devboard._confinement import Confinement, plan_confinement
from devboard._init_script import INIT_SCRIPT
from devboard._later_edits import is_shared
from devboard._launching import RunFiles, launcher_script
from devboard._policy_files import VENDOR_POLICY, check_compiles
from devboard._probing import with_devices
from devboard._usage import usage_lines
from devboard._visibility import Witness, check_as_shell_user
from devboard.declaring import Declarer, withdraw_now
from devboard.errors import BoardError, BoardLostError, CommandError, LockedError
from devboard.files import (
    BoardFile,
    file_labels,
    file_states,
    free_bytes,
    partition_of,
    path_states,
    physical_path,
)
from devboard.journal import Journal
from devboard.layout import DATA_FOLDER, RUN_FOLDER, WORK_FOLDER, Deployment, Mode, Startup
from devboard.linking import cure_linker, depends_on_edit
from devboard.plan import SOCKET_ADVICE, Plan, startup_edits
from devboard.service import Service, stop_service
from devboard.systemd import Unit, is_unit_file
from devboard.tree import BoardTree
from vintf import nnapi_instance

__all__ = ["Deployed", "Witness", "deploy"]

_GIVE_TO_SHELL = 'mkdir -p "$@"; chown -R shell:shell "$@"; sync'


@dataclass(frozen=True)
class Deployed:
    """The outcome of a deploy: what now runs, how many files were pushed, and whether it rebooted.

    In hal mode, `seen_by` says who has listed the instances to the shell user. `usage` tells
    the user how programs on the board use the delegate and libneuralnetworks.so.
    """

    deployment: Deployment
    pushed: int
    rebooted: bool
    seen_by: Witness | None = None
    usage: tuple[str, ...] = ()


def deploy(journal: Journal, plan: Plan, say: Callable[[str], None] = lambda _: None) -> Deployed:
    """Make a plan's changes through the journal, and leave the service running.

    `say` is told of each step. Hal mode leaves adbd running as root. After a failure, the same
    deploy can be tried again with a new plan, or be undone with `roll_back`.
    """
    first_boot, steps = journal.board.boot_id(), _Steps(journal, plan, say)
    if journal.damage:
        raise BoardError(f"{journal.damage}; `nnsl rollback --force` starts afresh")
    if plan.deployment.mode is Mode.HAL:
        names = [*plan.declared, *plan.deployment.instances]
        instances = {str(nnapi_instance(name)): name in plan.declared for name in names}
        journal.begin("deploy", instances | dict.fromkeys(plan.retired, True))
        deployment, witness = steps.deploy_hal()
    else:
        journal.begin("deploy")
        deployment = steps.deploy_socket() if journal.board.is_android else steps.deploy_on_linux()
        witness = None
    journal.finish()
    has_rebooted = journal.board.boot_id() != first_boot
    usage = tuple(usage_lines(deployment, plan.delegate, plan.runtime))
    return Deployed(deployment, len(plan.pushes), has_rebooted, witness, usage)


class _Steps:
    """One run of a deploy."""

    def __init__(self, journal: Journal, plan: Plan, say: Callable[[str], None]) -> None:
        self._journal, self._board, self._plan, self._say = journal, journal.board, plan, say
        self._writable: set[PurePosixPath] = set()
        # What the manifests held before our instances were withdrawn, or None until they are.
        self._withdrawn: dict[PurePosixPath, bytes] | None = None

    def deploy_socket(self) -> Deployment:
        self._make_room({file.path: file.size for file in self._plan.pushes})
        self._push()
        service = Service(self._board, with_devices(self._board, self._plan.deployment))
        is_new = self._record(service.deployment)
        return self._serve_on_socket(service, is_new)

    def deploy_on_linux(self) -> Deployment:
        if pushes := self._plan.pushes:
            self._check_room(self._board.paths.work.parent, sum(file.size for file in pushes))
        self._journal.install_all(pushes, self._say)
        service = Service(self._board, with_devices(self._board, self._plan.deployment))
        has_new_unit = self._set_up_unit(service.deployment)
        is_new = self._record(service.deployment)
        return self._serve_on_socket(service, is_new or has_new_unit)

    def _serve_on_socket(self, service: Service, is_new: bool) -> Deployment:
        self._settle_drift()
        if is_new or self._plan.pushes or not service.is_running():
            self._start(service)
        else:
            service.wait_until_it_answers()
        return service.deployment

    def _set_up_unit(self, deployment: Deployment) -> bool:
        """Write the unit that a deployment wants, remove any other, and say if one has changed."""
        board, journal, paths = self._board, self._journal, self._board.paths
        written = [each.path for each in journal.entries if each.after and is_unit_file(each.path)]
        for old in (Unit(path) for path in written if str(path) != deployment.unit):
            self._say(f"Removing {old.path}")
            old.control(board, "stop", check=False)
            for path in (old.link, paths.launcher, old.path):
                journal.remove(path)
            old.reload(board)
        if not deployment.unit:
            return False
        unit = Unit(PurePosixPath(deployment.unit))
        files = [
            BoardFile(paths.launcher, launcher_script(deployment, RunFiles(paths.run))),
            BoardFile(unit.path, unit.content(paths.launcher)),
        ]
        states = zip(files, file_states(board, [file.path for file in files]), strict=True)
        changed = [file for file, state in states if state != file.state()]
        journal.install_all(changed, self._say)
        journal.link(unit.link, unit.path)
        return bool(changed)

    def deploy_hal(self) -> tuple[Deployment, Witness]:
        board, plan = self._board, self._plan
        pushes = {file.path: file.size for file in plan.pushes}
        self._make_room(pushes | self._sizes(plan.startup_files | plan.documents))
        board.root()
        if any(not path.is_relative_to("/data") for path in pushes):
            self._withdraw()
        self._push()
        if (cure := cure_linker(self._journal, plan.deployment)).edits:
            self._say(f"Editing the linker config, since {cure.failure}")
        deployment = self._set_up_startup(with_devices(board, plan.deployment))
        is_new = self._record(deployment)
        self._declare()
        self._settle_drift()
        is_stale = is_new or bool(plan.pushes or cure.edits)
        if self._journal.needs_reboot():
            self._reboot()
            is_stale = False
        try:
            self._see_running(Service(board, deployment), is_stale)
        except BoardLostError:
            raise
        except BoardError as error:
            self._give_up(deployment)
            raise BoardError(
                f"{error}. Its instances are withdrawn again, so that no app waits for them; "
                f"`nnsl rollback -s {shlex.quote(board.name)}` undoes the rest"
            ) from error
        self._say("Checking as the shell user")
        witness = check_as_shell_user(board, deployment, plan, self._say)
        board.root()
        return deployment, witness

    def _sizes(self, files: Mapping[str, bytes | None]) -> dict[PurePosixPath, int]:
        return {physical_path(self._board, path): len(new or b"") for path, new in files.items()}

    def _make_room(self, sizes: Mapping[PurePosixPath, int]) -> None:
        """Make the partitions of some files writable, and check that they have room for them."""
        needed: Counter[PurePosixPath] = Counter()
        for path, size in sizes.items():
            needed[partition_of(path)] += size
        for partition, size in needed.items():
            if not partition.is_relative_to("/data") and partition not in self._writable:
                self._say(f"Remounting {partition}")
                try:
                    self._board.make_writable(partition, self._announce_reboot)
                except LockedError as error:
                    raise LockedError(f"{error}; {SOCKET_ADVICE}") from error
                self._writable.add(partition)
            # Only now, since a remount may lay another file system over it.
            self._check_room(partition, size)

    def _check_room(self, folder: PurePosixPath, size: int) -> None:
        try:
            free = free_bytes(self._board, folder)
        except CommandError as error:
            self._say(f"Note: {error}")  # a full disk will fail a push, and lose nothing
            return
        if size > free:
            raise BoardError(f"{folder} has {free} bytes free, and the deploy needs {size}")

    def _push(self) -> None:
        for file in self._plan.pushes:
            self._say(f"Pushing {file.path}")
            self._journal.install(file)

    def _withdraw(self) -> None:
        """Undeclare our instances for as long as the files that they depend on are changing."""
        if self._withdrawn is None:
            self._withdrawn = withdraw_now(self._journal, self._plan.declared)

    def _set_up_startup(self, deployment: Deployment) -> Deployment:
        """Write the policy, labels and rc file with which init starts the service."""
        board, tree, properties = self._board, BoardTree(self._board), self._board.properties()
        confinement = self._plan.confinement or plan_confinement(
            board, tree, properties, deployment.instances
        )
        needs_edit = depends_on_edit(self._journal, deployment)
        startup = Startup(confinement.domain, needs_linker_edit=needs_edit)
        deployment = replace(deployment, startup=startup)
        edits = startup_edits(tree, confinement, deployment, Declarer(tree, properties).version)
        if policy := edits.get(VENDOR_POLICY):
            self._say("Compiling the new SELinux policy on the board, as a test")
            check_compiles(board, confinement.sources, policy)
        if edits:
            self._make_room(self._sizes(edits))
            self._withdraw()
            self._journal.claim_folder(DATA_FOLDER)
        self._label_program(confinement)
        self._write_boot_files(edits)
        return deployment

    def _label_program(self, confinement: Confinement) -> None:
        """The program's label is what makes init run it in the domain."""
        program, label = Mode.HAL.service, confinement.program_label
        if label and file_labels(self._board, [program]) != [label]:
            self._make_room({program: 0})
            self._say(f"Labelling {program} {label}")
            self._journal.relabel(program, label)

    def _record(self, deployment: Deployment) -> bool:
        """Write the board's record of the deployment, and say whether it has changed."""
        is_new = deployment != Deployment.read(self._board)
        if is_new:
            stop_service(self._board)  # it was started for the old record
            self._journal.install(deployment.as_file())
        if (is_new or self._plan.pushes) and self._board.is_android:
            # What root has made must stay open to the shell user after the next boot.
            self._board.script(_GIVE_TO_SHELL, WORK_FOLDER, RUN_FOLDER, check=False)
        return is_new

    def _declare(self) -> None:
        """Edit the manifests, which is the last write."""
        self._write_boot_files(self._plan.documents)
        planned = {physical_path(self._board, path) for path in self._plan.documents}
        for path, content in (self._withdrawn or {}).items():
            # Such a file ends as the running system read it, so it needs no reboot.
            if path not in planned:
                self._journal.rewrite(path, content)

    def _settle_drift(self) -> None:
        """Record the files that differ from the journal, and that this deploy is content with.

        Those are someone's edits to a shared file, files that hold what the bundle has anyway, and
        the last write of an interrupted deploy, which never happened.
        """
        in_place, pushed = self._plan.in_place, {file.path for file in self._plan.pushes}
        is_hal = self._plan.deployment.mode is Mode.HAL
        entries = [
            entry
            for entry in self._journal.entries
            if entry.is_file and not entry.boot_id and entry.path not in pushed
            if is_hal or not entry.is_system
        ]
        states = path_states(self._board, [e.name for e in entries if e.path not in in_place])
        for entry in entries:
            if known := in_place.get(entry.path):
                is_settled = known.sha256 != entry.after
            else:
                now = states[entry.name].value
                is_edited = now is not None and is_shared(entry.path)
                is_settled = now != entry.after and (is_edited or now == entry.previous)
            if is_settled:
                if self._board.is_android:
                    self._make_room({entry.path: 0})
                self._journal.accept(entry.path)

    def _write_boot_files(self, files: Mapping[str, bytes | None]) -> None:
        for path, content in files.items():
            self._say(f"{'Removing' if content is None else 'Writing'} {path}")
            self._journal.require_reboot()
            self._journal.rewrite(physical_path(self._board, path), content)

    def _see_running(self, service: Service, is_stale: bool) -> None:
        """Wait for the service that init has started, or start it if that one will not do."""
        deployment = service.deployment
        needs_help = deployment.permissive or (
            deployment.startup is not None and deployment.startup.needs_linker_edit
        )
        if is_stale or needs_help or not service.is_running():
            self._start(service)
        service.wait_until_it_answers()

    def _start(self, service: Service) -> None:
        deployment = service.deployment
        devices = ", ".join(deployment.versions)
        self._say(f"Starting the service for {devices} in {deployment.mode} mode")
        service.start(self._journal)

    def _give_up(self, deployment: Deployment) -> None:
        """Leave the board with nothing declared that does not start."""
        self._say("The service does not start, so its instances are withdrawn")
        self._board.make_writable("/vendor")
        self._journal.require_reboot()
        withdraw_now(self._journal, deployment.instances)
        self._journal.remove(PurePosixPath(INIT_SCRIPT))
        self._journal.remove(deployment.as_file().path)
        self._reboot()

    def _reboot(self) -> None:
        self._board.run(["sync"])
        self._journal.check_lease()
        self._announce_reboot()
        self._board.reboot()
        self._writable.clear()

    def _announce_reboot(self) -> None:
        serial, backups = shlex.quote(self._board.name), self._journal.folder
        self._say(
            f"Rebooting. If the boot hangs and adb answers, run: nnsl rollback -s {serial}\n"
            f"If adb does not answer, flash the vendor image again. Backups are in {backups}"
        )
