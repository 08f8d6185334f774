"""Why a test did not pass, as a sentence, and which tests have the same cause."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from cts_runner._assertions import read_assertion
from cts_runner.results import Outcome, TestResult, printable

_MAX_LINE, _MAX_LINES, _MAX_SENTENCE = 400, 8, 300
# Only this much of the end of an output is searched for last words.
_TAIL = 4000

_NO_MESSAGE = "The test failed without a message"

_COLOR = re.compile(r"\x1b\[[0-9;]*m")
# Our own suite prints the word alone. gtest says `unknown file` for an exception.
_FAILURE = re.compile(r"(?:^|(?<=: ))Failure\n", re.MULTILINE)
_PLACE = re.compile(r"([^\s/\\:]+:\d+): \Z")
_SKIP = re.compile(r": Skipped\n(.*)")
# CTS logs each test's start and end, and gtest's `[          ]` introduces a test's own remark.
_NOISE = re.compile(r"\[Test Case\] |: Skipped\Z|\ASKIPPED\Z")
_REMARK = re.compile(r"\A\[ {10}\] +(?:SKIP: )?")
_JAVA_FRAME = re.compile(r"^\s+at (?!org\.junit|junit\.)\S+\((\w+\.\w+:\d+)\)", re.MULTILINE)

# What varies between tests that have one cause: shapes, addresses, numbers, and operations' names.
_SPECIFICS = re.compile(
    r"\[[\d, ]*\]|(?<![\w.])-?(?:0x[0-9a-fA-F]+|\d[\d.]*(?:e[-+]?\d+)?|nan\b|inf\b)"
)
_OPERATION = re.compile(r"([A-Z][A-Z0-9_]+): ")
_NESTING = re.compile(r"(?:in a subgraph: )?operation \d+ \((\w+)\)(?: is not supported)?: ")
_WRONG_VALUES = re.compile(
    r"output (\d+): (\d+) of (\d+) values are wrong; \[(\d+)\] is (.+), not (.+)"
)
_EARLY_END = "Early termination of test because vendor service "
_DECLINED = re.compile(r"cannot (prepare|execute) model that it does not support")
_LIBRARY_ERROR = re.compile(r"nnsl: ([A-Z_]+): (.+)")
_LAST_WORDS = re.compile(
    r"Abort message: '.*|Check failed: .*|what\(\): .*|[Aa]ssertion .* failed|\w+Sanitizer: [\w-]+"
)
_FRAME = re.compile(r"#\d+ pc \w+ +\S*/(\S+)(?: \(offset \w+\))?(?: \((?!BuildId)(.+?)\+\d+\))?")
# A frame in a library as systemd-coredump prints it, and as gdb does. Both name the function first.
_LINUX_FRAME = re.compile(
    r"^ *#\d+ +(?:0x\w+ (?:in )?)?(?P<function>[^\s(][^(\n]*?) "
    r"(?:\((?P<module>[^\s()]+) \+ 0x\w+\)|\(.*\) from \S*/(?P<library>\S+))$",
    re.MULTILINE,
)
# An abort or a bad memcpy has these on top of the stack, whoever is at fault.
_SYSTEM_LIBRARIES = (
    "libc.so",
    "libc++.so",
    "libbase.so",
    "liblog.so",
    "libc.so.6",
    "libstdc++.so.6",
)


@dataclass(frozen=True)
class Cause:
    """Why one test did not pass.

    `sentence` has the test's own numbers, and `place` is the file and line of its first failed
    assertion, or the function that crashed. Tests have the same cause if their `kind` is equal.
    """

    sentence: str
    place: str
    kind: str


@dataclass
class CauseGroup:
    """The tests that have one outcome for one cause. `cause` is that of the first.

    `varies` says that the others' sentences have other details, so that its own is an example.
    """

    cause: Cause
    outcome: Outcome
    is_red: bool
    results: list[TestResult] = field(default_factory=list)
    varies: bool = False


def cause_of(result: TestResult) -> Cause:
    """Return why a test did not pass, or why a flaky one did not at first."""
    output = _COLOR.sub("", result.output).replace("\r\n", "\n")
    if result.outcome.tally == "skipped":
        return _skip(output[-_TAIL:], result.outcome)
    outcome = result.outcome
    if result.flaky:
        output, _, note = output.rpartition("\n")
        outcome = Outcome.FAILED if Outcome.FAILED in note else Outcome.CRASHED
    if outcome is Outcome.FAILED:
        return _failure(output)
    return _interruption(output, result.tombstone)


def group_by_cause(results: Iterable[TestResult]) -> list[CauseGroup]:
    """Group the tests that did not pass at once.

    The groups that fail the run come first, then other failures, and within these the largest.
    """
    groups: dict[object, CauseGroup] = {}
    for result in results:
        if result.outcome is Outcome.PASSED and not result.flaky:
            continue
        cause, is_red = cause_of(result), result.is_red
        key = (result.outcome, is_red, cause.kind)
        group = groups.get(key) or groups.setdefault(key, CauseGroup(cause, result.outcome, is_red))
        group.results.append(result)
        group.varies |= cause.sentence != group.cause.sentence
    return sorted(
        groups.values(),
        key=lambda each: (not each.is_red, each.outcome.tally == "skipped", -len(each.results)),
    )


def without_specifics(text: str) -> str:
    """Return a message without its numbers and shapes, to tell whether two say the same."""
    return _SPECIFICS.sub("N", text)


def _cause(sentence: str, place: str = "", kind: str | None = None) -> Cause:
    sentence = printable(sentence.strip())
    if len(sentence) > _MAX_SENTENCE:
        sentence = sentence[:_MAX_SENTENCE] + "…"
    ending = "" if sentence.endswith((".", "!", "?", "…")) else "."
    kind = without_specifics(sentence) if kind is None else kind
    return Cause(sentence + ending, printable(place), f"{place} {kind}")


def _capitalized(text: str) -> str:
    """Start a message with a capital, unless its first word looks like a name in a program."""
    return text[:1].upper() + text[1:] if re.match("(?!nnsl)[a-z]+ ", text) else text


def _lines(text: str) -> list[str]:
    """Return the lines near the end of an output that may say something."""
    lines = (line.strip()[:_MAX_LINE] for line in text[-_TAIL:].split("\n"))
    return [_REMARK.sub("", line) for line in lines if line and not _NOISE.search(line)]


def _failure(output: str) -> Cause:
    """Later failures of a test mostly follow from its first, so that one is the cause."""
    if marker := _FAILURE.search(output):
        *earlier, start = output[max(0, marker.start() - _TAIL) : marker.start()].split("\n")
        lines = output[marker.end() : marker.end() + _TAIL].split("\n")[:_MAX_LINES]
        message = "\n".join(line[:_MAX_LINE] for line in lines)
        place = _PLACE.search(start[-_MAX_LINE:])
        logged = (line for line in reversed(earlier[-3:]) if line.startswith("nnsl: "))
        return _assertion(message, place[1] if place else "", next(logged, "")[:_MAX_LINE])
    if frame := _JAVA_FRAME.search(output[:_TAIL]):
        return _cause(output[:_MAX_LINE].partition("\n")[0], frame[1])
    lines = _lines(output)
    return _cause(_capitalized(lines[-1]) if lines else _NO_MESSAGE)


@lru_cache(1 << 10)
def _assertion(message: str, place: str, logged: str) -> Cause:
    if match := _WRONG_VALUES.search(message.partition("\n")[0]):
        output, wrong, count, element, actual, expected = match.groups()
        return _cause(
            f"The result is wrong in {int(wrong):,} of the {int(count):,} values of output "
            f"{output}: element {element} is {actual} instead of {expected}",
            place,
            "wrong values",
        )
    if (assertion := read_assertion(message)) is None:
        first, *rest = message.split("\n")
        # FAIL() prints this word, and then any message of the test's.
        text = "".join(rest[:1]) if first == "Failed" else first
        sentence = _capitalized(text.strip()) or _NO_MESSAGE
        return _cause(sentence, place, without_specifics(_NESTING.sub("", sentence)))
    sentence = assertion.sentence
    # The library's last error belongs to this assertion only if it has the code that was refused.
    if (error := _LIBRARY_ERROR.match(logged)) and error[1] == assertion.code:
        sentence += f". The library says: {error[2]}"
    kind = f"{without_specifics(_NESTING.sub('', sentence))} {assertion.code}"
    remark = assertion.remark and f". The test then prints: {assertion.remark}"
    return _cause(sentence + remark, place, kind)


@lru_cache(1 << 10)
def _skip(output: str, outcome: Outcome) -> Cause:
    _, is_early_end, rest = output.partition(_EARLY_END)
    if is_early_end:
        return _refusal(rest.partition("\n")[0][:_MAX_LINE])
    if (match := _SKIP.search(output)) and match[1].strip() and not _NOISE.search(match[1]):
        return _cause(_capitalized(match[1][:_MAX_LINE]))
    lines = _lines(output)
    telling = [line for line in lines if re.search("support|skip", line, re.IGNORECASE)]
    # If gtest itself announces the skip, other lines are only the test's log.
    telling = telling or ([] if ": Skipped" in output else lines)
    if telling:
        return _cause(_capitalized(telling[-1]))
    is_declined = outcome is Outcome.UNSUPPORTED
    return _cause(
        f"The test {'is unsupported' if is_declined else 'was skipped'}, with no reason given"
    )


def _refusal(text: str) -> Cause:
    """Read what follows VTS's words for a driver that declines. Our suite adds the reason."""
    if match := _DECLINED.match(text):
        return _cause(f"The driver does not support the model, and declines to {match[1]} it")
    _, has_reason, reason = text.partition("does not support it: ")
    if not has_reason:
        return _cause(f"The driver {text}")
    if operation := _OPERATION.match(reason):
        reason = re.sub(rf"\b{operation[1]}\b", "this operation", reason[operation.end() :])
    return _cause(f"The driver declines, because {_NESTING.sub('', reason)}")


def _interruption(output: str, tombstone: str) -> Cause:
    """The runner's last line says how the test ended. For a crash, add any last words."""
    *earlier, note = _lines(output) or ["The test has no result, and no reason is given"]
    sentence, kind = _capitalized(note), note
    evidence = [*(line[:_MAX_LINE] for line in tombstone[:_TAIL].split("\n")), *earlier]
    if words := next(filter(None, map(_LAST_WORDS.search, evidence)), None):
        said = words[0].removeprefix("Abort message: ").removeprefix("what(): ").strip("' ")
        sentence, kind = f"{sentence}, after: {said}", f"{kind} {without_specifics(said)}"
    for library, function in _frames(tombstone):
        if library not in _SYSTEM_LIBRARIES:
            place = f"{function.partition('(')[0]} in {library}" if function else library
            return _cause(sentence, place, kind)
    return _cause(sentence, "", kind)


def _frames(tombstone: str) -> list[tuple[str, str]]:
    """Return the library and any function of each frame, in a tombstone or a core's backtrace."""
    start = "\n".join(line[:_MAX_LINE] for line in tombstone.split("\n"))
    return _FRAME.findall(tombstone) or [
        (module or library, "" if function in ("n/a", "??") else function)
        for function, module, library in _LINUX_FRAME.findall(start)
    ]
