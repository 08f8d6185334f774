"""The service on a board."""

import json
import time
from collections import Counter

from devboard.board import Board
from devboard.deploy import INSTANCE, WORK_FOLDER, Mode
from devboard.errors import BoardError, BoardTimeoutError
from devboard.journal import Journal
from devboard.shell import BoardPath

_RUN_FOLDER = WORK_FOLDER / "run"
_PROCESS, _LOG, _TRACE, _SOCKET = (
    _RUN_FOLDER / name for name in ("process", "log", "trace", "socket")
)
_START_SECONDS = 60
_TRACE_VERSION = 1

# The shell waits until its child has left the session, or adbd's hang-up would end that too.
_START = """
record=$1 log=$2; shift 2
setsid sh -c 'echo "$$ $(cat /proc/sys/kernel/random/boot_id)" >"$0"; exec "$@"' "$record" "$@" \
  </dev/null >"$log" 2>&1 &
until [ -s "$record" ]; do sleep 0.01; done
"""
# After a reboot, the recorded id may be another process's.
_SIGNAL = """
[ -f "$1" ] && read -r id boot <"$1" && [ "$boot" = "$(cat /proc/sys/kernel/random/boot_id)" ] &&
  kill "-$2" "$id" 2>/dev/null
"""


class Service:
    """The deployed service. It is started from adb's shell, since pushed files bring no policy."""

    def __init__(self, board: Board, mode: Mode) -> None:
        self._board = board
        self._mode = mode

    @property
    def client_environment(self) -> dict[str, str]:
        """What libnnsl_client.so needs to find it."""
        return {"NNSL_SOCKET": str(_SOCKET)} if self._mode is Mode.SOCKET else {}

    def start(self, device: str) -> None:
        """Start it afresh, with an empty trace, and wait until its instance answers."""
        if self._mode is Mode.HAL:
            self._board.root()
        self.stop()
        self._board.run(["mkdir", "-p", _RUN_FOLDER])
        command: list[BoardPath] = [
            self._mode.service,
            "--library",
            self._mode.library,
            "--device",
            f"{device}={INSTANCE}",
            "--mode",
            self._mode,
        ]
        if self._mode is Mode.SOCKET:
            command += ["--socket", _SOCKET]
        self._board.script(
            _START,
            _PROCESS,
            _LOG,
            "env",
            f"NNSL_TRACE={_TRACE}",
            f"NNSL_DEVICES={device}",
            *command,
        )
        deadline = time.monotonic() + _START_SECONDS
        while not self._answers():
            if not self.is_running():
                raise BoardError(
                    f"the service ended on {self._board.serial}: {' '.join(self.log().split())}"
                )
            if time.monotonic() > deadline:
                raise BoardTimeoutError(f"{INSTANCE} did not answer in {_START_SECONDS} s")
            time.sleep(0.03)

    def stop(self) -> None:
        """End it, and delete its log and trace."""
        self._board.script(_SIGNAL, _PROCESS, "KILL", check=False)
        self._board.run(["rm", "-rf", _RUN_FOLDER])

    def is_running(self) -> bool:
        return self._board.script(_SIGNAL, _PROCESS, "0", check=False).status == 0

    def log(self) -> str:
        return self._board.run(["cat", _LOG], check=False).text

    def trace(self) -> bytes:
        """Return what the library has recorded since the service started."""
        return self._board.run(["cat", _TRACE], check=False).stdout

    def _answers(self) -> bool:
        probe: list[BoardPath] = [
            self._mode.service,
            "--library",
            WORK_FOLDER / "libnnsl_client.so",
            "--list-devices",
        ]
        return f'"name":"{INSTANCE}"' in self._board.run(probe, env=self.client_environment).text


def executions_by_device(trace: bytes) -> Counter[str]:
    """Count the executions that succeeded. A line that a crash cut short is left out."""
    records = map(json.loads, trace.split(b"\n")[:-1])
    return Counter(
        record["device"]
        for record in records
        if (record["version"], record["event"], record["result"])
        == (_TRACE_VERSION, "execution", "NO_ERROR")
    )


def undo_deploy(board: Board, journal: Journal) -> None:
    """Stop the service, and put back all that the journal holds."""
    if any(not entry.path.startswith("/data/") for entry in journal.entries):
        board.root()
    Service(board, Mode.SOCKET).stop()
    journal.roll_back()
