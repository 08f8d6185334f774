"""Starting, stopping and asking after the deployed service."""

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from devboard._init_script import service_names
from devboard.board import Board
from devboard.errors import BoardError, BoardTimeoutError, ListingError
from devboard.journal import Journal
from devboard.layout import CLIENT, RUN_FOLDER, Deployment, Mode
from devboard.linking import cure_linker
from devboard.listing import list_devices
from vintf import nnapi_instance

# The files of a service that is started from adb's shell.
TRACE = RUN_FOLDER / "trace"
_PROCESS = RUN_FOLDER / "process"
_LOG = RUN_FOLDER / "log"
_SOCKET_FILE = RUN_FOLDER / "socket"

_START_SECONDS = 60
# init may wait five seconds before it starts a service that has just ended.
_INIT_DELAY_SECONDS = 8
_HAL_PROCESSES = ["pgrep", "-f", f"^{Mode.HAL.service} .*--mode hal"]

# The shell waits until its child has left the session, or adbd's hang-up would end that too.
_START = """
trap "" HUP
record=$1 log=$2 trace=$3; shift 3
mkdir -p "${record%/*}" && rm -f "$record" && : >"$trace" && touch "$log" || exit
chown -R shell:shell "${record%/*}" 2>/dev/null
setsid sh -c 'echo "$$ $(cat /proc/sys/kernel/random/boot_id)" >"$0"; exec "$@"' "$record" "$@" \
  </dev/null >>"$log" 2>&1 &
until [ -s "$record" ] || [ $((tries += 1)) -gt 3000 ]; do sleep 0.01; done
"""
# After a reboot, the recorded id may be another process's.
_FIND = """
[ -f "$1" ] && read -r id boot <"$1" && [ "$boot" = "$(cat /proc/sys/kernel/random/boot_id)" ] &&
  [ -d "/proc/$id" ]"""
_STOP = f"""{_FIND} || exit 0
kill -KILL "$id" && while [ -d "/proc/$id" ]; do sleep 0.01; done
"""
# What the kernel's log says of the service: init's complaints, and SELinux's denials.
_KERNEL_LINES = "dmesg 2>/dev/null | grep -E 'init: .*vendor.nnsl|avc: .*nnsl' | tail -n 50"


def stop_service(board: Board) -> None:
    """End the service that was started from adb's shell, if there is one."""
    board.script(_STOP, _PROCESS)


def stop_init_services(board: Board, names: Iterable[str]) -> None:
    """Have init end some of nnsl's services, and wait until they are gone. This needs root."""
    # It fails for a service that init does not know yet, which then does not run either.
    refusals = [board.run(["setprop", "ctl.stop", name], check=False).status for name in names]
    deadline = time.monotonic() + _INIT_DELAY_SECONDS
    while 0 in refusals and _hal_processes(board) and time.monotonic() < deadline:
        time.sleep(0.03)


def service_process(board: Board) -> str | None:
    """Return the process id of the running service, or of the first if init runs several."""
    from_shell = board.script(f'{_FIND} && echo "$id"', _PROCESS, check=False).text
    return from_shell or next(iter(_hal_processes(board)), None)


def is_registered(board: Board, instance: str) -> bool:
    """Ask the service manager for an instance. Unlike NNAPI's clients, this does not wait."""
    answer = board.run(["service", "check", str(nnapi_instance(instance))], check=False).text
    return answer.endswith(": found")


def _hal_processes(board: Board) -> list[str]:
    # The shell user may not read init's property for a vendor's service, but may see its process.
    return board.run(_HAL_PROCESSES, check=False).text.split()


class Service:
    """The service of a deployment.

    In hal mode init runs it, as one process for each instance, and starts it again at each boot and
    after a crash. In socket mode, and in a deployment of the first release, it is one process that
    is started from adb's shell, and it ends when adbd restarts.
    """

    def __init__(self, board: Board, deployment: Deployment) -> None:
        self.board, self.deployment = board, deployment

    @classmethod
    def deployed_on(cls, board: Board) -> Self | None:
        """Return a board's service, whether or not it runs, or None if nothing is deployed."""
        deployment = Deployment.read(board)
        return cls(board, deployment) if deployment else None

    @property
    def client_environment(self) -> dict[str, str]:
        """The variables with which libnnsl_client.so finds it. Over binder it needs none."""
        return {"NNSL_SOCKET": self._socket} if self.deployment.mode is Mode.SOCKET else {}

    @property
    def trace(self) -> str:
        """The file that it appends its trace to."""
        return self.deployment.startup.trace if self.deployment.startup else str(TRACE)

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
        else:
            self._start_from_shell()
        self.wait_until_it_answers()

    def wait_until_it_answers(self) -> None:
        """Wait for every instance. If the service ends instead, the error quotes its log."""
        started = time.monotonic()
        grace = _INIT_DELAY_SECONDS if self.deployment.startup else 0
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
        stop_service(self.board)
        if self.deployment.startup:
            stop_init_services(self.board, service_names(self.deployment))

    def process_ids(self) -> list[str]:
        """Return the ids of its processes. They change when it is started again."""
        if self.deployment.startup:
            return _hal_processes(self.board)
        return self.board.script(f'{_FIND} && echo "$id"', _PROCESS, check=False).text.split()

    def is_running(self) -> bool:
        """Say whether all of its processes exist."""
        expected = len(self.deployment.instances) if self.deployment.startup else 1
        return len(self.process_ids()) >= expected

    def answers(self) -> bool:
        """Say whether adbd's current user can reach every instance."""
        names = self.deployment.instances
        if self.deployment.mode is Mode.HAL:
            return all(is_registered(self.board, name) for name in names) and self.is_running()
        listing = list_devices(
            self.board.transport,
            Mode.SOCKET.service,
            CLIENT,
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
            return self.board.run(["cat", _LOG], check=False).text
        kernel = self.board.script(_KERNEL_LINES, check=False).text
        own = self.board.run(["logcat", "-d", "-s", "nnsl"], check=False).text
        return f"{kernel}\n{own}".strip()

    @property
    def _socket(self) -> str:
        return self.deployment.socket or str(_SOCKET_FILE)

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
        deployment, mode = self.deployment, self.deployment.mode
        settings = deployment.environment | {
            "NNSL_TRACE": str(TRACE),
            "NNSL_DEVICES": ",".join(deployment.versions),
        }
        command = [str(mode.service), "--library", deployment.library, "--mode", mode.value]
        command += (f"--device={device}={name}" for name, device in deployment.instances.items())
        if mode is Mode.SOCKET:
            command += ["--socket", self._socket]
        variables = (f"{name}={value}" for name, value in settings.items())
        self.board.script(_START, _PROCESS, _LOG, TRACE, "env", *variables, *command)
