"""Which device did a test's work.

The library's trace and the test binary's output go into one file, so a record belongs to the test
between whose first and last line it stands. No clock, and no help from the binary, is needed.
"""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace

from cts_runner.purposes import checks_rules, provokes
from cts_runner.results import Outcome, TestResult

# What a result's `device` is, where it is not the name of one.
NONE = "none"  # the library writes a trace, and executed nothing
UNKNOWN = "unknown"  # other work ran at the same time
UNVERIFIED = "unverified"  # there is no trace, as with another vendor's library
FALLBACK = "+fallback"  # follows the name of a device that declined or failed a part

_TRACE_VERSION = 1
_REFERENCE_DEVICE = "nnapi-reference"
_NOT_THE_DEVICES_FAULT = ("NO_ERROR", "OUTPUT_INSUFFICIENT_SIZE")


class Witness:
    """Reads the trace during one run of a binary, and tells on which device each test ran.

    `is_traced` says that the library is known to write a trace. `keep` is called with each record.
    """

    def __init__(self, is_traced: bool, keep: Callable[[bytes], None] = lambda _: None) -> None:
        self._is_traced, self._keep = is_traced, keep
        self._test = ""
        self._executing: set[str] = set()
        self._declining: set[str] = set()
        self._is_ambiguous = self._is_in_test = False
        self._last_end = self._end_before_test = 0
        self.has_heard = False

    def begin_test(self, name: str = "") -> None:
        """Note that a test has started, so that the next records belong to it.

        Its name tells which refusals and errors it asks for. Those are not a fallback.
        """
        self._test = name
        self._is_in_test, self.has_heard = True, False
        self._end_before_test = self._last_end

    def hear(self, line: bytes) -> bool:
        """Read a line of JSON, and return whether it is a record of the trace."""
        try:
            record = json.loads(line)
            event, end = record["event"], int(record["time"])
            start, device = end - int(record.get("duration", 0)), str(record["device"])
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
            return False
        if record.get("version", _TRACE_VERSION) != _TRACE_VERSION:
            return False
        self._keep(line)
        self._is_traced = self.has_heard = True
        self._last_end = max(self._last_end, end)
        if not self._is_in_test:
            # Another client is at work, and its records could fall within the next test too.
            self._is_ambiguous |= event == "execution"
        elif start < self._end_before_test:
            # This work began before the test did, so it is not the test's own.
            self._is_ambiguous = True
        elif device == _REFERENCE_DEVICE and not record.get("fallback"):
            pass  # The test has named the runtime's CPU device, as CTS does to get expected values.
        elif not self._is_intended(event, str(record.get("result"))):
            self._declining.update(device.split(","))
        elif event == "execution":
            # An error that the test asks for is found last by the runtime's CPU device.
            spared = () if record.get("result") in _NOT_THE_DEVICES_FAULT else (_REFERENCE_DEVICE,)
            self._executing.update(name for name in device.split(",") if name not in spared)
        return True

    def end_test(self) -> str:
        """Return where the test ran: its devices joined by `+`, or one of this module's words.

        A device that declined or failed a part comes last, and is marked with `+fallback`.
        """
        if self._is_ambiguous:
            device = UNKNOWN
        elif self._executing:
            marked = [name + FALLBACK for name in sorted(self._declining)]
            device = "+".join([*sorted(self._executing - self._declining), *marked])
        else:
            device = NONE if self._is_traced else UNVERIFIED
        self._executing, self._declining = set(), set()
        self._is_ambiguous = self._is_in_test = False
        return device

    def _is_intended(self, event: str, result_code: str) -> bool:
        if event == "refusal":
            return checks_rules(self._test)
        return result_code in _NOT_THE_DEVICES_FAULT or provokes(self._test, result_code)


def held_to_device(result: TestResult, required: str | None) -> TestResult:
    """Turn a pass into a failure if the test's work did not run on the required device alone.

    A test that only checks NNAPI's rules may also have executed nothing.
    """
    if not required or result.outcome is not Outcome.PASSED or result.device == required:
        return result
    if result.device not in (NONE, UNVERIFIED):
        cause = f"its device is {result.device}"
    elif checks_rules(result.name):
        return result
    else:
        cause = "no trace shows that it executed anything"
    reason = f"Failure\nit passed, but {cause}, and {required} is required"
    return replace(result, outcome=Outcome.FAILED, output=f"{reason}\n{result.output}".strip())


def with_hindsight(results: Sequence[TestResult]) -> list[TestResult]:
    """Change `unverified` to `none` on each board that has shown a trace during the run.

    Until its first record, a library that writes a trace looks like one that does not.
    """
    traced = {each.board for each in results if each.device not in ("", UNVERIFIED)}
    return [
        replace(each, device=NONE) if each.device == UNVERIFIED and each.board in traced else each
        for each in results
    ]
