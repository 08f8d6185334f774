"""A test binary on a board."""

import math
import time
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from cts_runner.health import refuse_dummy_device, served_instances
from cts_runner.output import MAX_OUTPUT_BYTES
from cts_runner.target import Target
from devboard import BoardError, BoardTimeoutError, CommandStream
from devboard.journal import Journal
from devboard.layout import RUN_FOLDER
from devboard.service import TRACE, Service, is_registered

_FLAGS = RUN_FOLDER / "gtest-flags"
_RESTART_SECONDS = 60

# The output goes through the trace's file, which puts the two in one order and keeps what a broken
# connection misses. A flood ends at 2 GiB.
_RUN = """
file=$1 flags=$2; shift 2
touch "$flags" && : >"$file" && exec 3<"$file" 2>/dev/null || exit 126
ulimit -f 4194303
cd "${1%/*}"
"$@" "--gtest_flagfile=$flags" >>"$file" 2>&1 </dev/null 3<&- &
test=$!
trap 'kill -KILL $test; exit' HUP PIPE
while kill -0 $test; do cat <&3; sleep 0.02; done
wait $test
status=$?
cat <&3
exit $status
"""
_LOG = 'logcat -d -v epoch -T "$(($(date +%s) - $1)).000" | tail -c "$2"'
_TOMBSTONE = """
newest=$(ls -t /data/tombstones | grep -v '\\.pb$' | head -n 1)
[ -n "$newest" ] && [ ! "$1" -nt "/data/tombstones/$newest" ] && echo "$newest" &&
  head -c "$2" "/data/tombstones/$newest"
"""


class BoardTarget(Target):
    """`properties` are set through the journal, from which the caller restores them."""

    def __init__(
        self,
        journal: Journal,
        binary: PurePosixPath,
        arguments: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        self._journal, self._board = journal, journal.board
        self._command, self._properties = [str(binary), *arguments], properties or {}
        self.name = self._board.name
        self.instances = served_instances(self._board)
        refuse_dummy_device(self._board)
        self.service = Service.deployed_on(self._board)
        if self.service and not self.service.is_running():
            raise BoardError(f"the service on {self.name} is not running; run `nnsl service start`")
        # A service that init starts has its trace where SELinux lets it write.
        own_trace = "" if self.service else self._board.run(["getprop", "vendor.nnsl.trace"]).text
        self._trace = own_trace or str(TRACE)
        self.is_traced = self.service.deployment.traces if self.service else bool(own_trace)
        self._environment = {"NNSL_TRACE": self._trace, **(environment or {})}
        if self.service:
            self._environment |= (
                self.service.deployment.environment | self.service.client_environment
            )
        self._was_root = bool(own_trace) or self._board.is_root()
        self._seen_tombstone = ""
        self._make_ready()

    def listing(self, filter: str, timeout: float) -> str:
        self._write_flags(["--gtest_list_tests", f"--gtest_filter={filter}"])
        command = [*self._command, f"--gtest_flagfile={_FLAGS}"]
        output = self._board.run(command, env=self._environment, timeout=timeout).stdout
        return output.decode(errors="replace")

    def start(self, flags: Sequence[str]) -> CommandStream:
        self._write_flags(flags)
        command = ["sh", "-c", _RUN, "sh", self._trace, str(_FLAGS), *self._command]
        return self._board.stream(command, env=self._environment)

    def service_is_up(self) -> bool:
        own = self.service.deployment.instances if self.service else {}
        others = (name for name in self.instances if name not in own)
        return (not self.service or self.service.is_running()) and all(
            is_registered(self._board, name) for name in others
        )

    def evidence(self, seconds: float) -> tuple[str, str]:
        limit = str(MAX_OUTPUT_BYTES)
        log = self._board.script(_LOG, str(math.ceil(seconds) + 1), limit, check=False).text
        if self.has_rebooted():
            log = self._board.script('logcat -L -d | tail -c "$1"', limit, check=False).text or log
        tombstone = self._board.script(_TOMBSTONE, _FLAGS, limit, check=False).text
        is_new, self._seen_tombstone = tombstone != self._seen_tombstone, tombstone
        return log, tombstone if is_new else ""

    def is_back(self, timeout: float) -> bool:
        try:
            self._board.wait_for_boot(timeout)
        except BoardTimeoutError:
            return False
        return True

    def has_rebooted(self) -> bool:
        return self._board.boot_id() != self._boot_id

    def unread_output(self, offset: int) -> bytes:
        return self._board.run(["tail", "-c", f"+{offset + 1}", self._trace], check=False).stdout

    def recover(self) -> None:
        self._make_ready()
        if self.service:
            self.service.start(self._journal)
        deadline = time.monotonic() + _RESTART_SECONDS
        while not self.service_is_up():
            if time.monotonic() > deadline:
                raise BoardError(f"NNAPI's services on {self.name} have not started again")
            time.sleep(0.2)

    def _make_ready(self) -> None:
        if self._was_root:
            self._board.root()
        for name, value in self._properties.items():
            self._journal.set_property(name, value)
        self._boot_id = self._board.boot_id()

    def _write_flags(self, flags: Sequence[str]) -> None:
        text = "".join(f"{flag}\n" for flag in flags)
        self._board.push(text.encode(errors="surrogateescape"), _FLAGS)
