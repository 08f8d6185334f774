"""Reading what GoogleTest prints: the output of a run, as results."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cts_runner._audit import Audit, quoted
from cts_runner._kept_output import DECLINED, MAX_OUTPUT_BYTES, KeptOutput
from cts_runner._listing import listed_tests
from cts_runner.proof import NONE, Witness
from cts_runner.results import Outcome, TestResult

__all__ = ["MAX_OUTPUT_BYTES", "OutputReader", "is_disabled", "listed_tests"]

# One of gtest's own lines, or the end of a line that may hold a record of the trace.
_EVENT = re.compile(
    rb"\[(?P<tag>={10}|-{10}| RUN {6}| {7}OK |  FAILED  |  SKIPPED |  PASSED  )\] "
    rb"(?P<reset>\x1b\[m)?(?P<rest>[^\x1b\r\n]*)(?:\r?\n)?|(?P<record_end>\}\n)"
)
# A record holds few objects, so it starts at one of the last opening braces of its line.
_MAX_BRACES_IN_A_RECORD = 16
_COLOR, _COLOR_BYTES = re.compile(rb"\x1b\[0;3\dm"), 7
_BEGINNING = re.compile(r"Running (\d+) tests? from ")
_ENDING = re.compile(r"(?:, where .*?)?(?: \((\d+) ms\))?")
_OUTCOMES = {b"OK": Outcome.PASSED, b"FAILED": Outcome.FAILED, b"SKIPPED": Outcome.SKIPPED}
_TIMED_ENDING = re.compile(r"(.+?)(?:, where .*)? \((\d+) ms\)")
_SUMMARY_OUTCOMES = {**_OUTCOMES, b"PASSED": Outcome.PASSED}
# A random graph of CTS prints this for each device that declines it, and passes all the same.
_GRAPH_DECLINED = re.compile(rb"SKIP: \S+ does not support the graph")
_NOT_SPELLABLE = re.compile(r"[-:*?]")
_FROM_BEST_TO_WORST = [Outcome.PASSED, Outcome.SKIPPED, Outcome.UNSUPPORTED, Outcome.FAILED]


def is_disabled(name: str) -> bool:
    """Return whether a test is disabled. gtest lists such a test, and does not run it."""
    return re.search(r"(^|[/.])DISABLED_", name) is not None


class OutputReader:
    """Turns the output of one run of a binary into results, as that output arrives.

    A later result for a test corrects an earlier one. Some binaries, such as AOSP's
    `NeuralNetworksTest_static`, run all their tests in several passes, and two tests may share a
    name. A name counts with its worst outcome.

    The runner asks the binary for colour. If gtest's first line has it, a line without it is a
    test's own output, however much it looks like gtest's.

    `waiting` holds the tests that have not started in this pass, `running` is the one that runs,
    and `since` is when a test last started or ended. `has_begun` and `has_ended` say whether
    gtest has printed its first line, and the summary of the pass. `may_repeat` says that a test
    which has ended may yet run again in this process.
    """

    def __init__(self, expected: Iterable[str], witness: Witness | None = None) -> None:
        self._expected = dict.fromkeys(expected)
        self.waiting = dict.fromkeys(self._expected)
        self.pass_count = 1
        self.running: str | None = None
        self.has_begun = self.has_ended = self.may_repeat = False
        self.since = time.monotonic()
        # The last test during which the library wrote to its trace.
        self.last_served: str | None = None
        self._witness = witness or Witness(False)
        self._is_colored = False
        self._previous: TestResult | None = None
        self._partial, self._output = b"", KeptOutput()
        self._audit = Audit()
        # The worst result of each test so far.
        self._worst: dict[str, TestResult] = {}

    @property
    def problems(self) -> list[str]:
        """What has gone wrong so far that belongs to no test. The list only grows."""
        return self._audit.problems

    def feed(self, data: bytes) -> Iterator[TestResult]:
        """Read the next piece of output, which may end anywhere, and yield the results in it."""
        text, newline, partial = (self._partial + data).rpartition(b"\n")
        text += newline
        self._partial = partial[-MAX_OUTPUT_BYTES:]
        # Everything before this offset has been kept as a test's output, or read as an event.
        done = 0
        for event in _EVENT.finditer(text):
            if event["record_end"]:
                line_start = max(done, text.rfind(b"\n", done, event.start()) + 1)
                if (start := self._read_record(text[line_start : event.end() - 1])) is not None:
                    self._keep(text[done : line_start + start])
                    done = event.end()
                continue
            self._keep(text[done : event.start()])
            is_gtests_own, result = self._read(event)
            done = event.end() if is_gtests_own else event.start()
            if result and (worst := self._at_its_worst(result)):
                yield worst
        self._keep(text[done:])

    def conclude(self, status: int) -> None:
        """Note the exit status of a binary that has printed its summary."""
        self._keep_unended_line()
        self._audit.read_status(status, self.unclaimed_output)

    def interrupt(self, outcome: Outcome, note: str) -> TestResult | None:
        """Return the test to blame for a binary that stopped early, with this outcome, if any.

        `note` says how the binary stopped, and is added to that test's output. If no test was
        running, the nearest one is blamed so that the run moves on, and it is a problem as well.
        """
        self._keep_unended_line()
        self._output.add(note.encode())
        if not self.has_begun:
            return None
        if self.running in self._expected and not self.has_ended:
            return self._finish(self.running, outcome, time.monotonic() - self.since)
        if self._previous and self._previous.name in self._expected and not self.has_ended:
            self._audit.complain(f"just after {self._previous.name}, {note}")
            output = f"{self._previous.output}\n{self.unclaimed_output}".strip()
            return replace(self._previous, outcome=outcome, output=output)
        if self.has_ended or not self.waiting:
            self._audit.complain(f"after its last test, {note}")
            return None
        # The binary stopped in the set-up of the next test's suite.
        del self.waiting[name := next(iter(self.waiting))]
        self._audit.complain(f"before {name} could start, {note}")
        return self._finish(name, outcome, time.monotonic() - self.since)

    @property
    def unclaimed_output(self) -> str:
        """What the binary has printed since the last test started or ended."""
        return bytes(self._output).decode(errors="replace").strip()

    def _keep(self, text: bytes) -> None:
        if text:
            if not self.running:
                self._audit.read_between_tests(text)
            self._output.add(text)

    def _keep_unended_line(self) -> None:
        self._keep(self._partial + b"\n" if self._partial else b"")
        self._partial = b""

    def _read_record(self, line: bytes) -> int | None:
        """Give the witness the record that ends a line, and return where it starts, if it has one.

        A record can follow output that a test has not ended with a newline.
        """
        start = len(line)
        for _ in range(_MAX_BRACES_IN_A_RECORD if b'"event"' in line else 0):
            if (start := line.rfind(b"{", 0, start)) < 0:
                break
            if self._witness.hear(line[start:]):
                self.last_served = self.running or self.last_served
                return start
        return None

    def _at_its_worst(self, result: TestResult) -> TestResult | None:
        """Return what a test now counts as, or None if this result does not change that."""
        if result.name not in self._expected:
            self._judge_uninvited(result)
            return None
        if earlier := self._worst.get(result.name):
            rank = _FROM_BEST_TO_WORST.index
            if rank(result.outcome) <= rank(earlier.outcome):
                return None
            if self.pass_count > 1:
                note = f"This is its result in pass {self.pass_count} of the binary."
                result = replace(result, output=f"{note}\n{result.output}".strip())
        self._worst[result.name] = result
        return result

    def _judge_uninvited(self, result: TestResult) -> None:
        """A filter cannot spell some names exactly, and then selects their look-alikes too."""
        is_exact = not any(_NOT_SPELLABLE.search(name) for name in self._expected)
        if result.outcome is Outcome.FAILED and is_exact:
            self._audit.complain(
                f"{quoted(result.name)} has failed, and was not among the tests asked for"
            )

    def _read(self, event: re.Match[bytes]) -> tuple[bool, TestResult | None]:
        """Return whether the line is gtest's own, and any result that it gives."""
        tag, rest = event["tag"].strip(), event["rest"].decode(errors="replace")
        if not self.has_begun:
            self.has_begun, self._is_colored = True, bool(event["reset"])
        if self._is_colored:
            if not event["reset"]:
                return False, None
            self._output.drop_ending(_COLOR, _COLOR_BYTES)
        if tag in _OUTCOMES and (result := self._ended(_OUTCOMES[tag], rest)):
            return True, result
        if self.running:
            return False, None
        if tag == b"RUN":
            self._begin_test(rest)
        elif tag in _SUMMARY_OUTCOMES:
            if not self.has_ended:
                return False, None
            self._audit.read_summary(_SUMMARY_OUTCOMES[tag], rest)
        else:
            self._previous = None
            if tag.startswith(b"=") and (beginning := _BEGINNING.match(rest)):
                self._begin_pass(int(beginning[1]))
            elif tag.startswith(b"=") and " ran." in rest:
                self.has_ended = True
                self._audit.read_summary(None, rest)
        return True, None

    def _begin_test(self, name: str) -> None:
        self.waiting.pop(name, None)
        self.running, self.since = name, time.monotonic()
        self._witness.begin_test(name)
        self._output.clear()

    def _begin_pass(self, test_count: int) -> None:
        if self.has_ended:
            self.pass_count += 1
            self.has_ended = False
            self.waiting = dict(self._expected)
            self._audit.endings.clear()
        self.may_repeat |= self.pass_count > 1 or test_count > len(self._expected)
        self._output.clear()  # It holds gtest's echo of the filter.

    def _ended(self, outcome: Outcome, rest: str) -> TestResult | None:
        """Return the result that a line gives, if it is the last line of a test."""
        for name in (self.running, self._previous and self._previous.name):
            if name and rest.startswith(name) and (end := _ENDING.fullmatch(rest, len(name))):
                if name != self.running and self._previous:
                    self._take_back(self._previous)
                self._audit.endings.append(outcome)
                self._audit.has_failed_test |= outcome is Outcome.FAILED
                return self._finish(name, outcome, int(end[1] or 0) / 1000)
        # If a forked child has gone on to run the other tests, its parent's word comes out of turn.
        late = _TIMED_ENDING.fullmatch(rest) if outcome is Outcome.FAILED else None
        if late and late[1] in self._worst and self._is_colored:
            self._audit.has_failed_test = True
            return TestResult(late[1], outcome, int(late[2]) / 1000, self.unclaimed_output)
        return None

    def _take_back(self, result: TestResult) -> None:
        """A test ends a second time. So its own output, or a child that it has forked, imitated the
        line that ended it before, and any line that has started another test since."""
        if self.running in self._expected:
            self.waiting[self.running] = None
        since_then = bytes(self._output)
        self._output.clear()
        self._output.add(result.output.encode() + b"\n" + since_then)
        self._audit.endings.pop()
        if not self._is_colored and self.pass_count == 1:
            # Without colour, imitations are commonplace, so the last word counts.
            self._worst.pop(result.name, None)
            self._audit.has_failed_test = Outcome.FAILED in self._audit.endings

    def _finish(self, name: str, outcome: Outcome, seconds: float) -> TestResult:
        output = bytes(self._output)
        # These suites may return after their message without a skip, so gtest says it passed.
        if outcome in (Outcome.SKIPPED, Outcome.PASSED) and DECLINED.search(output):
            outcome = Outcome.UNSUPPORTED
        device = self._witness.end_test()
        if outcome is Outcome.PASSED and device == NONE and _GRAPH_DECLINED.search(output):
            outcome = Outcome.UNSUPPORTED
        text = output.decode(errors="replace").strip()
        self._previous = TestResult(name, outcome, seconds, text, device)
        self.running, self.since = None, time.monotonic()
        self._output.clear()
        return self._previous
