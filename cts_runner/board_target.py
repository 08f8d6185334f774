"""A test binary on an Android or a Linux board."""

import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from cts_runner._evidence import android_evidence, linux_evidence
from cts_runner._listing import checked_tests
from cts_runner.health import refuse_dummy_device, served_instances
from cts_runner.target import Target
from devboard import BoardError, BoardTimeoutError, CommandError, LockedError
from devboard.command import RunningCommand
from devboard.journal import Journal
from devboard.layout import TESTS_FOLDER
from devboard.service import ALLOW_CORES, TRACE, Service, is_registered
from vintf import nnapi_instance

_RESTART_SECONDS = 60

# A board whose cable is pulled does not learn of it, so the binary runs on. It would write into the
# next one's output, as would a child that outlives it. So this kills every process that has the
# file $1 as its output, or that holds the file $2 open as descriptor 9. Each run's shell and binary
# hold that, so those of an earlier run, with another output, are found too. A process that is stuck
# in the kernel is not waited for long: once killed, it can begin no other write.
_END_STRAYS = """
file=$1 mark=$2; shift 2
end_strays() {
  tries=0
  while strays=; [ $((tries += 1)) -le 40 ]; do
    for process in /proc/[0-9]*; do
      [ "$process/fd/9" -ef "$mark" ] || { [ "$process/fd/1" -ef "$file" ] && [ -f "$file" ]; } &&
        [ "$process" != "/proc/$$" ] && strays="$strays ${process#/proc/}"
    done
    [ -n "$strays" ] || break
    kill -KILL $strays 2>/dev/null
    [ $tries = 1 ] || sleep 0.05
  done
}
end_strays
"""
# The binary appends its output to the file that the library appends its trace to. That puts the two
# in one order, and keeps what a broken connection misses. The file may grow to 2 GiB.
# Its first line is a heading that names the batch, and is not passed on.
# A subshell follows the file. It ends only between two reads, so no output comes twice or is lost.
_RUN = f"""{_END_STRAYS}
heading=$1 flags=$2; shift 2
[ -f "$mark" ] || : >"$mark"
touch "$flags" && echo "$heading" >"$file" && exec 3<"$file" 9<"$mark" 2>/dev/null || exit 126
read -r _ <&3
ulimit -f 4194303
cd "${{1%/*}}"
trap 'end_strays; exit' HUP TERM PIPE
"$@" "--gtest_flagfile=$flags" >>"$file" 2>&1 </dev/null 3<&- 9<"$mark" &
test=$!
(trap exit TERM; while kill -0 $test && cat <&3; do sleep 0.1 >/dev/null & wait $!; done) &
follower=$!
wait $test
status=$?
kill $follower; wait $follower
cat <&3
exit $status
"""
# The file still holds the batch before if this one never started, or if a reset came before the
# disk had the change.
_UNREAD = f"""{_END_STRAYS}
read -r heading <"$file" && [ "$heading" = "$1" ] && tail -c "+$(($2 + ${{#1}} + 2))" "$file"
"""
# Prints the list of tests that gtest has written to the file $1, or else the one that it printed.
_LIST = """
file=$1; shift
rm -f "$file"
"$@" >"$file.txt" &
trap 'kill -KILL $!; exit' HUP TERM
wait $!
status=$?
cat "$file" 2>/dev/null || cat "$file.txt"
rm -f "$file" "$file.txt"
exit $status
"""
# Removes this run's files, and those that killed runs have left more than a day ago. Without the
# mark no later run could find a stray, so those are ended first.
_TIDY = f"""{_END_STRAYS}
rm -f "$1".* "$mark"; find "${{1%/*}}" -name "gtest-*" -mtime +0 -exec rm -f {{}} +
"""
# A later run as the shell user must be able to replace the files that root has made.
_SHARE_WITH_SHELL = 'mkdir -p "${1%/*}" && touch "$1" && chown -R shell:shell "${1%/*}" "${2%/*}"'


class BoardTarget(Target):
    """Runs a binary that is already on a board, against the NNAPI services that the board has.

    `service` is the service that nnsl has deployed there, or None. With `own_drivers` it is always
    None, so that the binary reaches the board's declared drivers over binder. `instances` names the
    AIDL instances that run. `properties` are set through the journal, from which the caller
    restores them. Raises BoardError if a service is in a state that would spoil the results. With
    `direct`, the binary loads its library itself, and no service on the board matters.
    """

    def __init__(
        self,
        journal: Journal,
        binary: PurePosixPath,
        arguments: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
        properties: Mapping[str, str] | None = None,
        *,
        own_drivers: bool = False,
        direct: bool = False,
    ) -> None:
        self._journal, self._board = journal, journal.board
        self._command, self._properties = [str(binary), *arguments], properties or {}
        self.name = self._board.name
        # Each run has files of its own, so that what is left of another can never mix with it.
        self._files = self._board.paths.run / f"gtest-{secrets.token_hex(6)}"
        self._flags = f"{self._files}.flags"
        self._mark = self._board.paths.run / "held-by-tests"
        deployed = None if direct else Service.deployed_on(self._board)
        may_use_hal = self._board.is_android and not direct
        self.service = None if own_drivers else deployed
        if self.service and self.service.needs_root:
            self._board.root()
        self.instances: list[str] = []
        if may_use_hal:
            self.instances = served_instances(self._board)
            refuse_dummy_device(self._board)
        if self.service:
            if not self.service.is_running():
                raise BoardError(
                    f"the service on {self.name} is not running; run `nnsl service start`"
                )
            self._trace, self.is_traced = self.service.trace, self.service.deployment.traces
        else:
            image_trace = "" if deployed or not may_use_hal else self._trace_of_image()
            self._trace, self.is_traced = image_trace or f"{self._files}.out", bool(image_trace)
        self._environment = {"NNSL_TRACE": self._trace, **(environment or {})}
        if self.service:
            self._environment |= self.service.deployment.environment
            self._environment |= self.service.client_environment
        self._runs_as_root = self._board.is_android and self._board.is_root()
        self._seen_tombstone = self._heading = ""
        self._make_ready()
        self._processes = self._service_processes()

    def listing(self, filter: str, timeout: float) -> str:
        """Return what `--gtest_list_tests` prints for a filter."""
        return self._list([f"--gtest_filter={filter}"], timeout)

    def test_names(self, filter: str, timeout: float) -> list[str]:
        """Return the tests that a filter selects, from gtest's own file if it writes one."""
        flags = [f"--gtest_filter={filter}", f"--gtest_output=xml:{self._files}.xml"]
        return checked_tests(self._list(flags, timeout))

    def start(self, flags: Sequence[str]) -> RunningCommand:
        """Start the binary, and follow the file that holds its output and the trace."""
        self._heading = f"batch {secrets.token_hex(6)}"
        self._journal.check_lease()
        self._write_flags(flags)
        script = _RUN if self._board.is_android else ALLOW_CORES + _RUN
        arguments = self._trace, str(self._mark), self._heading, self._flags
        command = ["sh", "-c", script, "sh", *arguments, *self._command]
        return self._board.stream(command, env=self._environment)

    def service_is_up(self) -> bool:
        """Return whether every service still has the process that it had at the last recovery.

        Init starts a crashed service again, but the binary's connection to it stays dead.
        """
        self._journal.check_lease()
        if not self._board.is_android:  # It has one process, so one request tells.
            return self._service_processes() == self._processes
        return self._services_run() and self._service_processes() == self._processes

    def evidence(self, seconds: float) -> tuple[str, str]:
        """Return the log's last `seconds`, and a tombstone that no earlier test has claimed.

        On Linux these are the kernel's log, and the backtrace of a core.
        """
        board, has_rebooted = self._board, self.has_rebooted()
        if board.is_android:
            log, tombstone = android_evidence(board, seconds, self._flags, has_rebooted)
        else:
            binary = PurePosixPath(self._command[0])
            programs = [(binary, binary.parent), (board.paths.service, board.paths.run)]
            log, tombstone = linux_evidence(board, seconds, self._flags, has_rebooted, programs)
        is_new = tombstone != self._seen_tombstone
        self._seen_tombstone = tombstone
        return log, tombstone if is_new else ""

    def is_back(self, timeout: float) -> bool:
        """Wait up to `timeout` seconds for the board, and return whether it has booted."""
        try:
            self._board.wait_for_boot(timeout)
        except BoardTimeoutError as error:
            self.why_away = str(error.__cause__ or "")
            return False
        return True

    def has_rebooted(self) -> bool:
        """Return whether the board has rebooted since the last recovery."""
        return self._board.boot_id() != self._boot_id

    def unread_output(self, offset: int) -> bytes:
        """Return the output from `offset` on, which the board has kept in its file."""
        self._journal.check_lease()
        arguments = self._trace, self._mark, self._heading, str(offset)
        return self._board.script(_UNREAD, *arguments, check=False).stdout

    def recover(self) -> None:
        """Restore root and the properties, restart our service, and wait for the vendor's."""
        binary = self._command[0]
        if (
            not self._board.is_android
            and self._board.run(["test", "-f", binary], check=False).status
        ):
            raise BoardError(
                f"{binary} is gone from {self.name}. If a reboot empties its folder, name one on a "
                "disk, as in ssh://HOST/FOLDER"
            )
        self._make_ready()
        if self.service:
            self.service.start(self._journal)
        deadline = time.monotonic() + _RESTART_SECONDS
        while not self._services_run():
            if time.monotonic() > deadline:
                raise BoardError(f"NNAPI's services on {self.name} have not started again")
            time.sleep(0.2)
        self._processes = self._service_processes()

    def remove_files(self) -> None:
        """End what is left of the binary, and delete the files that running it has made."""
        self._journal.check_lease()  # Otherwise the binary that runs may be another run's.
        self._board.script(_TIDY, self._trace, self._mark, self._files, check=False)

    @property
    def other_instances(self) -> list[str]:
        """The running instances that the deployed service does not serve."""
        own = self.service.deployment.instances if self.service else {}
        return [name for name in self.instances if name not in own]

    def _list(self, flags: Sequence[str], timeout: float) -> str:
        self._write_flags(["--gtest_list_tests", *flags])
        binary = [*self._command, f"--gtest_flagfile={self._flags}"]
        command = ["sh", "-c", _LIST, "sh", f"{self._files}.xml", *binary]
        result = self._board.run(command, env=self._environment, timeout=timeout, check=False)
        if result.status:
            cause = result.message[-300:] or f"status {result.status}"
            raise CommandError(f"{binary[0]} cannot list its tests on {self.name}: {cause}")
        return result.stdout.decode(errors="replace")

    def _services_run(self) -> bool:
        if self.service and not self.service.is_running():
            return False
        return all(is_registered(self._board, name) for name in self.other_instances)

    def _service_processes(self) -> list[str]:
        commands = (
            ["dumpsys", "--pid", str(nnapi_instance(name))] for name in self.other_instances
        )
        others = [self._board.run(command, check=False).text for command in commands]
        return [*(self.service.process_ids() if self.service else ()), *others]

    def _trace_of_image(self) -> str:
        """Return the trace file of an nnsl service that is built into the image, if it has one.

        Only root may read the vendor's property that names it, or the file. So adbd is left
        running as root if there is such a trace, and otherwise as it was.
        """
        tries_root = bool(self.instances) and not self._board.is_root()
        if tries_root:
            try:
                self._board.root()
            except LockedError:
                tries_root = False
        trace = self._board.run(["getprop", "vendor.nnsl.trace"]).text
        if tries_root and not trace:
            self._board.unroot()
        return trace

    def _make_ready(self) -> None:
        if self._runs_as_root:
            self._board.root()
            self._board.script(_SHARE_WITH_SHELL, TRACE, TESTS_FOLDER, check=False)
        for name, value in self._properties.items():
            self._journal.set_property(name, value)
        self._boot_id = self._board.boot_id()

    def _write_flags(self, flags: Sequence[str]) -> None:
        text = "".join(f"{flag}\n" for flag in flags)
        self._board.push(text.encode(errors="surrogateescape"), self._flags)
