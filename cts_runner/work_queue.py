"""The tests that are still to run, shared by all boards."""

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from cts_runner.results import Outcome, TestResult

# An old gtest tries each name of a filter on each test, so a long list takes quadratic time.
MAX_BATCH = 2000


class WorkQueue:
    """`record` gets each final result, one call at a time."""

    def __init__(
        self, names: Sequence[str], workers: int, retries: int, record: Callable[[TestResult], None]
    ) -> None:
        self._order = {name: position for position, name in enumerate(names)}
        # A stack, with the next test on top.
        self._waiting = list(reversed(names))
        self._to_retry: list[str] = []
        self._unsettled = set(names)
        self._failures: dict[str, list[TestResult]] = {}
        self._interruptions: Counter[str] = Counter()
        self._workers, self._retries, self._record = workers, retries, record
        self._changed = threading.Condition()
        self.is_stopped = False

    @property
    def is_done(self) -> bool:
        return self.is_stopped or not self._unsettled

    @property
    def has_other_workers(self) -> bool:
        return self._workers > 1

    def take(self) -> list[str]:
        """Wait for a batch. It is empty once all is done."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._to_retry or self.is_done)
            if self.is_done:
                return []
            if not self._waiting:
                return [self._to_retry.pop(0)]
            # Batches shrink towards the end, so that boards finish together.
            share = len(self._waiting) / (1 if self._workers == 1 else 1.5 * self._workers)
            batch = [self._waiting.pop() for _ in range(min(math.ceil(share), MAX_BATCH))]
            return sorted(batch, key=self._order.__getitem__)

    def give_back(self, names: Iterable[str]) -> None:
        with self._changed:
            self._waiting += sorted(names, key=self._order.__getitem__, reverse=True)
            self._changed.notify_all()

    def reclaim(self, names: Iterable[str]) -> set[str]:
        """Take again those of some tests that no other board has taken meanwhile."""
        with self._changed:
            mine = set(names).intersection(self._waiting)
            self._waiting = [name for name in self._waiting if name not in mine]
            return mine

    def count_interruption(self, name: str) -> int:
        with self._changed:
            self._interruptions[name] += 1
            return self._interruptions[name]

    def settle(self, result: TestResult) -> None:
        with self._changed:
            name, failures = result.name, self._failures.get(result.name, [])
            may_retry = name in self._unsettled and result.outcome is not Outcome.NOT_RUN
            if result.outcome.tally == "failed" and may_retry and len(failures) < self._retries:
                self._failures[name] = [*failures, result]
                self._to_retry.append(name)
            else:
                if failures and result.outcome is Outcome.PASSED:
                    output = f"{failures[0].output}\nIt {failures[0].outcome} at first."
                    result = replace(
                        failures[0],
                        outcome=result.outcome,
                        output=output.strip(),
                        device=result.device,
                        flaky=True,
                    )
                elif failures and result.outcome.tally != "failed":
                    result = failures[-1]  # a skip shows nothing
                self._unsettled.discard(name)
                self._record(result)
            if self._to_retry or self.is_done:
                self._changed.notify_all()

    def leave(self) -> None:
        with self._changed:
            self._workers -= 1

    def stop(self) -> None:
        with self._changed:
            self.is_stopped = True
            self._changed.notify_all()

    def settle_the_rest(self, reason: str) -> None:
        self._retries = 0
        for name in sorted(self._unsettled, key=self._order.__getitem__):
            unrun = TestResult(name, Outcome.NOT_RUN, output=reason)
            self.settle(self._failures.get(name, [unrun])[-1])
