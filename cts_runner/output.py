"""What GoogleTest prints."""

import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cts_runner.proof import Witness
from cts_runner.results import Outcome, TestResult

# The end of a test's output is kept, since that is where its failure is.
MAX_OUTPUT_BYTES = 64 * 1024

_EVENT = re.compile(
    rb"\[(?P<tag>={10}|-{10}| RUN {6}| {7}OK |  FAILED  |  SKIPPED )\] (?P<reset>\x1b\[m)?"
    rb'(?P<rest>[^\x1b\r\n]*)(?:\r?\n)?|(?P<record>\{"version":1,"event":"[^\n]*)\n'
)
_COLOR = re.compile(rb"\x1b\[0;3\dm\Z")
_ENDING = re.compile(r"(?:, where .*?)?(?: \((\d+) ms\))?")
_OUTCOMES = {b"OK": Outcome.PASSED, b"FAILED": Outcome.FAILED, b"SKIPPED": Outcome.SKIPPED}
_UNSUPPORTED = "Early termination of test because vendor service"


def listed_tests(listing: str) -> list[str]:
    """Return the names in what `--gtest_list_tests` printed."""
    names, suite = [], ""
    for line in listing.split("\n"):
        text = line.partition("  # ")[0].strip(" \r")
        if text and line.startswith("  ") and suite:
            names.append(suite + text)
        elif text:
            suite = text if text.endswith(".") and " " not in text else ""
    return list(dict.fromkeys(names))


def is_disabled(name: str) -> bool:
    """gtest lists these, and does not run them."""
    return re.search(r"(^|[/.])DISABLED_", name) is not None


class OutputReader:
    """Turns a run's output into results. A later result for a test corrects an earlier one.

    The binary is asked for colour. If its first line has it, a line without it is a test's own
    output, however much it looks like gtest's.
    """

    def __init__(self, expected: Iterable[str], witness: Witness | None = None) -> None:
        self.waiting = dict.fromkeys(expected)
        self.running: str | None = None
        self.has_begun = self.has_ended = False
        self.since = time.monotonic()
        # The last test during which the library wrote to its trace.
        self.last_served: str | None = None
        self._witness = witness or Witness(False)
        self._is_colored = False
        self._previous: TestResult | None = None
        self._partial, self._output = b"", bytearray()

    def feed(self, data: bytes) -> Iterator[TestResult]:
        lines, newline, partial = (self._partial + data).rpartition(b"\n")
        lines, self._partial, done = lines + newline, partial[-MAX_OUTPUT_BYTES:], 0
        for event in _EVENT.finditer(lines):
            if event["record"]:
                is_event, result = self._hear(event["record"]), None
                if is_event:
                    self._keep(lines[done : event.start()])
            else:
                self._keep(lines[done : event.start()])
                done = event.start()
                is_event, result = self._read(event)
            done = event.end() if is_event else done
            if result:
                yield result
        self._keep(lines[done:])

    def interrupt(self, outcome: Outcome, note: str) -> TestResult | None:
        """Return the result of the test to blame for a binary that stopped early, if any."""
        self._keep(self._partial + b"\n" * bool(self._partial) + note.encode())
        if self.has_ended or not self.has_begun:
            return None
        if not self.running and self._previous:
            output = f"{self._previous.output}\n{self.unclaimed_output}".strip()
            return replace(self._previous, outcome=outcome, output=output)
        # Between tests, it was the set-up of the next one's suite.
        self.running = self.running or next(iter(self.waiting), None)
        if not self.running:
            return None
        self.waiting.pop(self.running, None)
        return self._finish(self.running, outcome, time.monotonic() - self.since)

    @property
    def unclaimed_output(self) -> str:
        return self._output.decode(errors="replace").strip()

    def _keep(self, text: bytes) -> None:
        self._output += text
        del self._output[:-MAX_OUTPUT_BYTES]

    def _hear(self, record: bytes) -> bool:
        is_record = self._witness.hear(record)
        if is_record and self.running:
            self.last_served = self.running
        return is_record

    def _read(self, event: re.Match[bytes]) -> tuple[bool, TestResult | None]:
        """Return whether the line is gtest's own, and any result that it gives."""
        tag, rest = event["tag"].strip(), event["rest"].decode(errors="replace")
        if not self.has_begun:
            self.has_begun, self._is_colored = True, bool(event["reset"])
        if self._is_colored and not event["reset"]:
            return False, None
        if self._is_colored and _COLOR.fullmatch(self._output[-7:]):
            del self._output[-7:]
        if tag in _OUTCOMES:
            result = self._ended(_OUTCOMES[tag], rest)
            return result is not None, result
        if self.running or (tag == b"RUN" and rest not in self.waiting):
            return False, None
        if tag == b"RUN":
            del self.waiting[rest]
            self.running, self.since = rest, time.monotonic()
            self._witness.begin_test()
            self._output.clear()
        else:
            self._previous = None
            self.has_ended |= tag.startswith(b"=") and " ran." in rest
        return True, None

    def _ended(self, outcome: Outcome, rest: str) -> TestResult | None:
        for name in (self.running, self._previous and self._previous.name):
            if name and rest.startswith(name) and (end := _ENDING.fullmatch(rest, len(name))):
                if name != self.running and self._previous:
                    # What ended it before, and started any other since, was an imitation.
                    self.waiting |= dict.fromkeys([self.running] if self.running else [])
                    self._output[:0] = self._previous.output.encode() + b"\n"
                return self._finish(name, outcome, int(end[1] or 0) / 1000)
        return None

    def _finish(self, name: str, outcome: Outcome, seconds: float) -> TestResult:
        output = self.unclaimed_output
        # Some releases of VTS return after this message, and so count the test as passed.
        if outcome in (Outcome.SKIPPED, Outcome.PASSED) and _UNSUPPORTED in output:
            outcome = Outcome.UNSUPPORTED
        self._previous = TestResult(name, outcome, seconds, output, self._witness.end_test())
        self.running, self.since = None, time.monotonic()
        self._output.clear()
        return self._previous
