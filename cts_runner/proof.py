"""Which device did a test's work.

The library's trace and the test binary's output go into one file, so a record belongs to the test
between whose first and last line it stands. No clock, and no help from the binary, is needed.
"""

import json
from collections.abc import Callable

NONE = "none"  # the library is ours, and executed nothing
UNKNOWN = "unknown"  # other work ran at the same time
UNVERIFIED = "unverified"  # there is no trace, as with another vendor's library
FALLBACK = "+fallback"  # after a device: it declined or failed a part, which then ran elsewhere

_NOT_THE_DEVICES_FAULT = ("NO_ERROR", "OUTPUT_INSUFFICIENT_SIZE")


class Witness:
    """Follows one run of a binary. `keep` gets each record."""

    def __init__(self, is_traced: bool, keep: Callable[[bytes], None] = lambda _: None) -> None:
        self._is_traced, self._keep = is_traced, keep
        self._devices: set[str] = set()
        self._has_fallen_back = self._is_ambiguous = self._is_in_test = False
        self._last_end = self._end_before_test = 0
        self.has_heard = False

    def begin_test(self) -> None:
        self._is_in_test, self.has_heard = True, False
        self._end_before_test = self._last_end

    def hear(self, line: bytes) -> bool:
        """Return whether the line was a record."""
        try:
            record = json.loads(line)
            event, end = record["event"], int(record["time"])
            start, device = end - int(record.get("duration", 0)), str(record["device"])
        except (ValueError, LookupError, TypeError):
            return False
        self._keep(line)
        self._is_traced = self.has_heard = True
        self._last_end = max(self._last_end, end)
        if not self._is_in_test:
            # Whoever executes between two tests may do so during the next one too.
            self._is_ambiguous |= event == "execution"
        elif start < self._end_before_test:
            self._is_ambiguous = True
        elif event == "refusal" or record.get("result") not in _NOT_THE_DEVICES_FAULT:
            self._has_fallen_back = True
        elif event == "execution":
            self._devices.update(device.split(","))
        return True

    def end_test(self) -> str:
        if self._is_ambiguous:
            device = UNKNOWN
        elif self._devices:
            device = "+".join(sorted(self._devices)) + FALLBACK * self._has_fallen_back
        else:
            device = NONE if self._is_traced else UNVERIFIED
        self._devices.clear()
        self._has_fallen_back = self._is_ambiguous = self._is_in_test = False
        return device
