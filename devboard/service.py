"""Starting, stopping and asking after the deployed service."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Self

from devboard._init_script import service_names
from devboard._launching import ALLOW_CORES, RunFiles, service_command
from devboard.board import Board
from devboard.errors import BoardError, BoardTimeoutError, ListingError
from devboard.journal import Journal
from devboard.layout import RUN_FOLDER, Deployment, Mode
from devboard.linking import cure_linker
from devboard.listing import list_devices
from devboard.systemd import Unit
from vintf import nnapi_instance

__all__ = [
    "ALLOW_CORES",
    "TRACE",
    "Service",
    "is_registered",
    "service_process",
    "stop_init_services",
    "stop_service",
]

# The trace of a service that is started from adb's shell.
TRACE = RunFiles(RUN_FOLDER).trace

_START_SECONDS = 60
# init may wait five seconds before it starts a service that has just ended.
_INIT_DELAY_SECONDS = 8
_HAL_PROCESSES = ["pgrep", "-f", f"^{Mode.HAL.service} .*--mode hal"]

# The shell waits until its child has left the session, or adbd's hang-up would end that too.
# SIGTERM, which a lost ssh link brings, is caught: the service would inherit an ignored signal.
_START = """
trap "" HUP; trap : TERM
record=$1 log=$2 trace=$3 prepare=$4; shift 4
mkdir -p "${record%/*}" && rm -f "$record" && : >"$trace" && touch "$log" || exit
eval "$prepare"
setsid sh -c 'echo "$$ $(cat /proc/sys/kernel/random/boot_id)" >"$0"; exec "$@"' "$record" "$@" \
  </dev/null >>"$log" 2>&1 &
until [ -s "$record" ] || [ $((tries += 1)) -gt 3000 ]; do sleep 0.01; done
"""
_PREPARE_ANDROID = 'chown -R shell:shell "${record%/*}" 2>/dev/null'
_PREPARE_LINUX = f'cd "${{record%/*}}"{ALLOW_CORES}'
# After a reboot, the recorded id may be another process's. In a container, init may never reap a
# process that has ended; that one is in the state Z, with one thread left.
_FIND = """
is_alive() {
  { read -r state <"/proc/$id/stat"; } 2>/dev/null || return
  set -- ${state##*")"}; [ "$1 ${18}" != "Z 1" ]
}
[ -f "$1" ] && read -r id boot <"$1" && [ "$boot" = "$(cat /proc/sys/kernel/random/boot_id)" ] &&
  is_alive"""
_STOP = f"""{_FIND} || exit 0
kill -KILL "$id" && while is_alive; do sleep 0.01; done
"""
# What the kernel's log says of the service: init's complaints, and SELinux's denials.
_KERNEL_LINES = "dmesg 2>/dev/null | grep -E 'init: .*vendor.nnsl|avc: .*nnsl' | tail -n 50"


def stop_service(board: Board) -> None:
    """End the service that was started from a shell, if there is one."""
    board.script(_STOP, RunFiles(board.paths.run).process)


def stop_init_services(board: Board, names: Iterable[str]) -> None:
    """Have init end some of nnsl's services, and wait until they are gone. This needs root."""
    # It fails for a service that init does not know yet, which then does not run either.
    refusals = [board.run(["setprop", "ctl.stop", name], check=False).status for name in names]
    deadline = time.monotonic() + _INIT_DELAY_SECONDS
    while 0 in refusals and _hal_processes(board) and time.monotonic() < deadline:
        time.sleep(0.03)


def service_process(board: Board) -> str | None:
    """Return the process id of the running service, or of the first if init runs several."""
    processes = _recorded_process(board) or (_hal_processes(board) if board.is_android else [])
    return next(iter(processes), None)


def is_registered(board: Board, instance: str) -> bool:
    """Ask the service manager for an instance. Unlike NNAPI's clients, this does not wait."""
    answer = board.run(["service", "check", str(nnapi_instance(instance))], check=False).text
    return answer.endswith(": found")


def _recorded_process(board: Board) -> list[str]:
    record = RunFiles(board.paths.run).process
    return board.script(f'{_FIND} && echo "$id"', record, check=False).text.split()


def _hal_processes(board: Board) -> list[str]:
    # The shell user may not read init's property for a vendor's service, but may see its process.
    return board.run(_HAL_PROCESSES, check=False).text.split()


class Service:
    """The service of a deployment.

    In hal mode init runs it, as one process for each instance, and starts it again at each boot and
    after a crash. In socket mode, and in a deployment of the first release, it is one process that
    is started from adb's shell, and it ends when adbd restarts. On Linux it is started from an ssh
    session and outlasts that, or else by its systemd unit.
    """

    def __init__(self, board: Board, deployment: Deployment) -> None:
        self.board, self.deployment = board, deployment
        self._files = RunFiles(board.paths.run)
        self._unit = Unit(PurePosixPath(deployment.unit)) if deployment.unit else None

    @classmethod
    def deployed_on(cls, board: Board) -> Self | None:
        """Return a board's service, whether or not it runs, or None if nothing is deployed."""
        deployment = Deployment.read(board)
        return cls(board, deployment) if deployment else None

    @property
    def client_environment(self) -> dict[str, str]:
        """The variables with which libnnsl_client.so finds it. Over binder it needs none."""
        is_socket = self.deployment.mode is Mode.SOCKET
        return {"NNSL_SOCKET": self._files.socket_of(self.deployment)} if is_socket else {}

    @property
    def trace(self) -> str:
        """The file that it appends its trace to."""
        startup = self.deployment.startup
        return startup.trace if startup else str(self._files.trace)

    @property
    def needs_root(self) -> bool:
        """Whether its trace, its instances or its socket are out of the shell user's reach."""
        if self.deployment.mode is Mode.HAL:
            return True
        # The first release's service listens on a socket file, which SELinux denies the shell user.
        return not self.deployment.socket and self.board.android.enforces_selinux()

    def start(self, journal: Journal) -> None:
        """Start it afresh, with any edit that a boot has undone, and wait until it answers."""
        deployment = self.deployment
        if self.needs_root or deployment.permissive:
            self.board.root()
        if deployment.permissive:
            journal.set_permissive()
        if deployment.startup is None or deployment.startup.needs_linker_edit:
            cure_linker(journal, deployment)
        self.stop()
        if deployment.startup:
            self._start_by_init()
        elif self._unit and not self.board.run(["test", "-f", deployment.unit], check=False).status:
            self._unit.reload(self.board)
            self._unit.control(self.board, "start")
        else:
            self._start_from_shell()
        self.wait_until_it_answers()

    def wait_until_it_answers(self) -> None:
        """Wait for every instance. If the service ends instead, the error quotes its log."""
        started = time.monotonic()
        grace = _INIT_DELAY_SECONDS if self.deployment.startup or self._unit else 0
        while not self.answers():
            waited = time.monotonic() - started
            if waited >= grace and not self.is_running():
                raise BoardError(f"the service ended on {self.board.serial}: {self._last_words()}")
            if waited > _START_SECONDS:
                raise BoardTimeoutError(
                    f"the service did not answer in {_START_SECONDS} s: {self._last_words()}"
                )
            time.sleep(min(0.03 + waited / 10, 1))

    def stop(self) -> None:
        """End it. init starts it again at the next boot, or when a client asks for an instance."""
        if self.deployment.startup or (self.needs_root and self.is_running()):
            self.board.root()
        if self._unit:
            self._unit.control(self.board, "stop", check=False)  # A unit in /run goes at a boot.
        stop_service(self.board)
        if self.deployment.startup:
            stop_init_services(self.board, service_names(self.deployment))

    def process_ids(self) -> list[str]:
        """Return the ids of its processes. They change when it is started again."""
        if self.deployment.startup:
            return _hal_processes(self.board)
        return _recorded_process(self.board)

    def is_running(self) -> bool:
        """Say whether all of its processes exist."""
        expected = len(self.deployment.instances) if self.deployment.startup else 1
        return len(self.process_ids()) >= expected

    def answers(self) -> bool:
        """Say whether the current user can reach every instance."""
        names = self.deployment.instances
        if self.deployment.mode is Mode.HAL:
            return all(is_registered(self.board, name) for name in names) and self.is_running()
        listing = list_devices(
            self.board.transport,
            self.board.paths.service,
            self.board.paths.client,
            env=self.client_environment,
            timeout=_START_SECONDS,
        )
        return all(listing.find(name) for name in names)

    def state(self) -> str:
        """Return "running", "not answering" or "stopped"."""
        if not self.is_running():
            return "stopped"
        with suppress(ListingError):  # the client's files may be damaged or gone
            if self.answers():
                return "running"
        return "not answering"

    def log(self) -> str:
        """Return what it has logged. Under init, what init and SELinux say of it comes first."""
        if not self.deployment.startup:
            return self.board.run(["cat", self._files.log], check=False).text
        kernel = self.board.script(_KERNEL_LINES, check=False).text
        own = self.board.run(["logcat", "-d", "-s", "nnsl"], check=False).text
        return f"{kernel}\n{own}".strip()

    def _last_words(self) -> str:
        lines = self.log().splitlines()
        denials = [line for line in lines[:-3] if "avc: " in line]
        return " ".join([*denials[-2:], *lines[-3:]]) or "it has logged nothing"

    def _start_by_init(self) -> None:
        for name in service_names(self.deployment):
            if self.board.run(["setprop", "ctl.start", name], check=False).status:
                raise BoardError(
                    f"init does not start {name} on {self.board.serial}: {self._last_words()}"
                )

    def _start_from_shell(self) -> None:
        files, prepare = self._files, _PREPARE_ANDROID if self.board.is_android else _PREPARE_LINUX
        command = service_command(self.deployment, files)
        self.board.script(_START, files.process, files.log, files.trace, prepare, *command)
