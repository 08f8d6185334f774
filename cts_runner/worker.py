"""One target's share of a run: batches of tests, and whom to blame when one is cut short."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from cts_runner._audit import ending_note, quoted
from cts_runner.output import OutputReader
from cts_runner.power import run_power_cycle
from cts_runner.progress_log import ProgressLog
from cts_runner.proof import Witness
from cts_runner.results import BoardEvent, EventKind, Outcome, TestResult
from cts_runner.target import Stream, Target, filter_of
from cts_runner.work_queue import WorkQueue
from devboard import BoardBusyError, BoardError, BoardLostError, BoardTimeoutError

# After this long, the test that a lost board was running goes to the other boards.
_HANDOVER_SECONDS = 20.0
_MAX_INTERRUPTIONS = 3
_POLL_SECONDS = 0.5
_SMALL_READ_BYTES = 4096


@dataclass(frozen=True)
class Limits:
    """How long one test may take, and how long a lost board may stay away.

    The limit for a test is generous, because a first compilation on an NPU can take minutes.
    `power_cycle` is a shell command for a board that stays away for longer, or that answers and
    cannot recover. After it the board has `recovery_seconds` again.
    """

    test_seconds: float = 600.0
    recovery_seconds: float = 300.0
    power_cycle: str | None = None


class _ServiceEndedError(Exception):
    """A service that the tests use has ended while the binary ran."""


class Worker:
    """Takes batches from the queue, and runs each in one process of the binary on one target.

    After a crash, a hang, a reboot or the end of a service, it blames the test that was running,
    recovers the target, and gives the rest of the batch back. `problems` collects what went wrong
    that no test is to blame for. `log` gets each of those at once, and what happens to the board.
    `keep_record` is called with each record of the trace.
    """

    def __init__(
        self,
        target: Target,
        queue: WorkQueue,
        limits: Limits,
        keep_record: Callable[[bytes], None],
        log: ProgressLog | None = None,
    ) -> None:
        self.problems: list[str] = []
        self._target, self._queue, self._limits = target, queue, limits
        self._keep_record, self._log = keep_record, log or ProgressLog(Path(), {}, ())
        self._begin([])

    def work(self) -> None:
        """Run batches until none is left. If the target cannot go on, its tests go back."""
        try:
            while batch := self._queue.take():
                self._begin(batch)
                self._run_with_recovery(batch)
                self._give_back_all()
        except BoardError as error:
            self._note(EventKind.LEFT, detail=str(error))
            if isinstance(error, BoardBusyError):
                self._add_problem(f"another run may have disturbed the results: {error}")
            raise
        finally:
            self._queue.leave()
            self._give_back_all()

    def _begin(self, batch: list[str]) -> None:
        self._batch, self._started = batch, time.monotonic()
        # The tests that this worker has taken from the queue, and not yet settled or given back.
        self._mine = set(batch)
        self._reader = OutputReader(batch, Witness(self._target.is_traced, self._keep_record))
        # The latest result waits until the next test starts or the binary ends. A tear-down may
        # follow it, and if the run is cut short there, the test and its tear-down must run again.
        self._latest: TestResult | None = None
        # If the binary repeats tests, those that have not failed wait until it ends.
        self._provisional: dict[str, TestResult] = {}
        # A test that did not pass is held back until the service is known to be still running,
        # because its failure may only be an effect of the service's end.
        self._held: dict[str, TestResult] = {}
        self._settled: dict[str, TestResult] = {}
        self._bytes_read = self._problems_told = 0
        self._was_power_cycled = False

    def _run_with_recovery(self, batch: list[str]) -> None:
        try:
            self._run(batch)
            return
        except (BoardLostError, BoardTimeoutError) as error:
            cause = error
        for _ in range(_MAX_INTERRUPTIONS):
            try:
                self._recover_from_loss(cause)
                return
            except BoardLostError as error:
                cause = error
            except BoardTimeoutError as error:
                # A driver that is stuck in the kernel leaves a process that no signal can end.
                if not self._power_cycle():
                    raise
                cause = error
        raise cause

    def _power_cycle(self) -> bool:
        """Run the user's command, at most once for a batch. Return whether it was run."""
        if not self._limits.power_cycle or self._was_power_cycled:
            return False
        self._was_power_cycled = True
        self._note(EventKind.POWER_CYCLED, self._reader.running)
        run_power_cycle(self._limits.power_cycle, self._target.name)
        return True

    def _run(self, batch: list[str]) -> None:
        flags = ["--gtest_color=yes", "--gtest_print_time=1", f"--gtest_filter={filter_of(batch)}"]
        try:
            with self._target.start(flags) as stream:
                has_hung = not self._follow(stream)
            if self._queue.is_stopped:
                return
            if has_hung:
                self._blame(Outcome.TIMED_OUT, f"no result came in {self._limits.test_seconds:g} s")
                self._target.recover()  # it may be the service that hangs
            elif not self._target.service_is_up():
                raise _ServiceEndedError
            else:
                self._conclude(stream.status or 0)
        except _ServiceEndedError:
            self._blame_for_service()
            self._target.recover()

    def _follow(self, stream: Stream) -> bool:
        """Read the binary's output to its end. Return False if a test takes too long."""
        while not self._queue.is_stopped:
            left = self._reader.since + self._limits.test_seconds - time.monotonic()
            try:
                if not (data := stream.read(min(left, _POLL_SECONDS))):
                    break
            except BoardTimeoutError:
                data = b""
            self._take_in(data)
            if self._held:
                if not self._target.service_is_up():
                    raise _ServiceEndedError
                self._settle_held()
            if time.monotonic() > self._reader.since + self._limits.test_seconds:
                return False
            if 0 < len(data) < _SMALL_READ_BYTES and len(self._reader.waiting) > 1:
                time.sleep(self._target.gather_seconds)
        return True

    def _take_in(self, data: bytes) -> None:
        self._bytes_read += len(data)
        passes_before = self._reader.pass_count
        results = list(self._reader.feed(data))
        self._tell_problems()  # They go into the log before any result that follows them.
        if passes_before == 1 < self._reader.pass_count:
            self._withdraw_first_pass()
        for result in results:
            if self._latest and self._latest.name != result.name:
                self._accept_latest()
            self._latest = result
        if self._reader.running:
            self._accept_latest()

    def _accept_latest(self) -> None:
        result, self._latest = self._latest, None
        if result is None:
            return
        self._provisional.pop(result.name, None)
        if self._reader.may_repeat and result.outcome is not Outcome.FAILED:
            self._provisional[result.name] = result
        elif self._held or result.outcome is not Outcome.PASSED:
            self._held[result.name] = result
        else:
            self._settle(result)

    def _withdraw_first_pass(self) -> None:
        """A second pass has begun, so the tests that have not failed are undecided again."""
        self._queue.note_several_passes()
        self._provisional |= (undecided := self._settled_without_failure())
        self._queue.withdraw(undecided)
        self._mine.update(undecided)
        for name in undecided:
            del self._settled[name]

    def _settled_without_failure(self) -> dict[str, TestResult]:
        settled = self._settled.items()
        return {name: each for name, each in settled if each.outcome.tally != "failed"}

    def _conclude(self, status: int) -> None:
        """Settle what is left after the binary has ended by itself with this exit status."""
        if not self._reader.has_ended:
            self._blame(Outcome.CRASHED, ending_note(status))
            return
        self._queue.note_whole_batch(len(self._batch), time.monotonic() - self._started)
        self._reader.conclude(status)
        self._tell_problems()
        self._settle_all_that_ended()
        for name in (each for each in self._batch if each in self._mine):
            self._settle(TestResult(name, Outcome.NOT_RUN, output="the binary did not start it"))

    def _blame(self, outcome: Outcome, note: str) -> None:
        blamed = self._reader.interrupt(outcome, note)
        self._tell_problems()
        if blamed:
            self._accept_latest()
            self._settle_held()
            self._settle_with_evidence(blamed)
            self._queue.note_cut_short(self._settled_without_failure())
        elif self._reader.has_begun:
            self._settle_all_that_ended()
            for name in (each for each in self._batch if each in self._mine):
                self._settle(TestResult(name, Outcome.NOT_RUN, output=note))
        else:
            last_words = quoted(self._reader.unclaimed_output)[-300:]
            raise BoardError(f"the binary does not start: {last_words}")

    def _blame_for_service(self) -> None:
        """Blame the first test that did not pass, from the last that the service traced onwards.

        The tests after it had no service, so they run again.
        """
        note, served = "the service ended during this test", self._reader.last_served
        self._accept_latest()
        order = {name: position for position, name in enumerate(self._batch)}
        held, self._held = list(self._held.values()), {}
        for result in held:
            if result.outcome is Outcome.PASSED or order[result.name] < order.get(served or "", 0):
                self._settle(result)
                continue
            output = f"{result.output}\n{note}".strip()
            self._note(EventKind.SERVICE_ENDED, result.name)
            self._settle_with_evidence(replace(result, outcome=Outcome.CRASHED, output=output))
            self._queue.note_cut_short(self._settled_without_failure())
            return
        self._note(EventKind.SERVICE_ENDED, self._reader.running)
        if self._reader.running:
            self._blame(Outcome.CRASHED, note)
        else:
            self._add_problem(f"the service on {self._target.name} ended, and no test noticed")
            self._settle_all_that_ended()
            if not self._settled:
                raise BoardError(self.problems[-1])

    def _recover_from_loss(self, cause: BoardError) -> None:
        """Wait for a lost board, and blame the running test only if the board has rebooted."""
        self._settle_held()
        self._release(self._mine - {self._reader.running, self._latest and self._latest.name})
        lost_at = time.monotonic()
        while not self._target.is_back(_POLL_SECONDS):
            waited = time.monotonic() - lost_at
            if self._queue.is_done:
                return
            if waited > self._limits.recovery_seconds:
                if not self._power_cycle():
                    after = " after a power cycle" if self._was_power_cycled else ""
                    why = f" ({self._target.why_away})" if self._target.why_away else ""
                    raise BoardError(f"{cause}, and it was not back in {waited:.0f} s{after}{why}")
                lost_at = time.monotonic()
            if waited > _HANDOVER_SECONDS and self._queue.has_other_workers:
                self._give_back_all()
        self._mine |= self._queue.reclaim(self._batch)
        if self._bytes_read or self._target.has_rebooted():
            self._take_in(self._target.unread_output(self._bytes_read))
            self._settle_held()
        running, has_rebooted = self._reader.running, self._target.has_rebooted()
        if not self._was_power_cycled:
            self._note(EventKind.REBOOTED if has_rebooted else EventKind.DISCONNECTED, running)
        name = running or (self._latest.name if self._latest else self._batch[0])
        if running and has_rebooted:
            what_happened = "hung" if self._was_power_cycled else "rebooted"
            self._blame(Outcome.CRASHED, f"the board {what_happened} during this test")
        elif self._queue.count_interruption(name) >= _MAX_INTERRUPTIONS:
            # A reboot can take the last output with it, so no test may seem to have been running.
            note = (
                f"the board rebooted {_MAX_INTERRUPTIONS} times at this test, or just after it"
                if has_rebooted
                else f"the connection broke {_MAX_INTERRUPTIONS} times at this test"
            )
            outcome = Outcome.CRASHED if running or has_rebooted else Outcome.NOT_RUN
            self._set_latest_aside()
            if name in self._mine:
                self._settle(TestResult(name, outcome, output=note))
        self._queue.note_cut_short(self._settled_without_failure())
        self._give_back_all()
        if has_rebooted or not self._target.service_is_up():
            self._target.recover()

    def _settle_all_that_ended(self) -> None:
        self._accept_latest()
        self._settle_held()
        provisional, self._provisional = self._provisional, {}
        for result in provisional.values():
            self._settle(result)

    def _settle_held(self) -> None:
        held, self._held = self._held, {}
        for result in held.values():
            self._settle(result)

    def _settle_with_evidence(self, result: TestResult) -> None:
        try:
            logcat, tombstone = self._target.evidence(result.seconds)
            result = replace(result, logcat=logcat, tombstone=tombstone)
        finally:
            self._settle(result)

    def _settle(self, result: TestResult) -> None:
        # A failure counts even if the test has gone to another board meanwhile.
        has_failed = result.outcome is Outcome.FAILED
        if has_failed or result.name in self._mine or result.name in self._settled:
            self._mine.discard(result.name)
            self._provisional.pop(result.name, None)
            self._settled[result.name] = result
            self._queue.settle(replace(result, board=self._target.name))

    def _set_latest_aside(self) -> None:
        """Leave the latest test to run again, without forgetting that it has failed."""
        latest, self._latest = self._latest, None
        if latest and latest.outcome is Outcome.FAILED:
            if latest.name in self._mine:
                self._queue.note_failure(replace(latest, board=self._target.name))
            else:
                self._settle(latest)

    def _give_back_all(self) -> None:
        self._set_latest_aside()
        self._release(self._mine)

    def _release(self, names: set[str]) -> None:
        self._queue.give_back(names)
        self._mine = self._mine - names

    def _tell_problems(self) -> None:
        for problem in self._reader.problems[self._problems_told :]:
            self._add_problem(problem)
        self._problems_told = len(self._reader.problems)

    def _add_problem(self, problem: str) -> None:
        self.problems.append(problem)
        self._log.add_problem(problem)

    def _note(self, kind: EventKind, test: str | None = None, detail: str = "") -> None:
        event = BoardEvent(self._target.name, kind, test or "", detail, int(time.time()))
        self._log.add_event(event)
