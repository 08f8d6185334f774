"""A run in plain words, for a reader who does not know nnsl. All reports share them."""

import itertools
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from cts_runner import proof
from cts_runner.assembly import start_of
from cts_runner.causes import CauseGroup
from cts_runner.compare import Changes, Difference, FactChange
from cts_runner.pairing import device_named_by
from cts_runner.results import Outcome, Run, Verdict, printable

_SHOWN_DIGITS = 12
# The labels of the facts, in the order in which they are shown. Others follow under their names.
_LABELS = {
    "label": "Build label",
    "device": "Device",
    "device_version": "Device version",
    "npu": "NPU",
    "library_sha256": "Support library (SHA-256)",
    "runtime_sha256": "libneuralnetworks.so (SHA-256)",
    "service_sha256": "Service (SHA-256)",
    "driver_sha256": "Driver (SHA-256)",
    "driver_files": "Driver files",
    "settings": "Settings",
    "board": "Ran on",
    "model": "Board model",
    "serial": "Board serial",
    "fingerprint": "Android build",
    "vendor_fingerprint": "Vendor build",
    "abi": "ABI",
    "mode": "Connection",
    "service": "Service start",
    "instance": "AIDL instance",
    "suite": "Test suite",
    "suite_version": "Suite version",
    "suite_build": "Suite build",
    "suite_sha256": "Test program (SHA-256)",
    "binary": "Test program",
    "modules": "Modules",
    "harness": "Recorded by",
    "plan": "Test plan",
    "arguments": "Arguments",
    "filter": "Test filter",
    "operations": "Operations selected",
    "types": "Data types selected",
    "selected": "Tests selected",
    "shard": "Shard",
    "required_device": "Required device",
}
# These are for programs, or are shown in another form.
_UNLISTED = ("started", "date", "run_id", "reproduce", "selection_sha256", "temporary", "hal")
_VALUES = {
    ("board", "this machine"): "A Linux computer, with no board",
    ("board", "virtual"): "A virtual board",
    ("board", "hardware"): "Real hardware",
    ("npu", "none"): "None; only the CPU",
    ("npu", "simulated"): "Simulated",
    ("npu", "hardware"): "Real hardware",
    ("npu", "unverified"): "Not known to be real or simulated",
    ("mode", "hal"): "nnsl's HAL service, over binder",
    ("mode", "socket"): "nnsl's service, over a socket",
    ("mode", "local"): "Direct, with no service",
    ("mode", "direct"): "Direct, in the test's own process; no HAL took part",
    ("filter", "*"): "All tests",
}
_CAVEATS = {
    ("board", "this machine"): "The tests ran on a Linux computer, not on a board.",
    ("board", "virtual"): "The board was virtual, not real hardware.",
    ("mode", "direct"): "No HAL took part, and neither did Android's own NNAPI runtime.",
    ("npu", "simulated"): "The NPU was simulated, so a real chip may give other results and times.",
    ("npu", "none"): "No NPU took part.",
    ("npu", "unverified"): "It is not known whether the NPU was real or simulated.",
    ("suite", "nnsl-conformance"): "The suite is nnsl's own, and is neither VTS nor CTS.",
}
_CPU_DEVICES = {"", "nnsl-cpu", "nnsl-ref"}
_PLACES = {
    proof.NONE: "without executing a model, as tests of invalid input do",
    proof.UNKNOWN: "while other work ran, so the device is uncertain",
    proof.UNVERIFIED: "with no record of the device",
}
_KINDS_OF_CHANGE = {
    "regressed": "got worse",
    "missing": "went missing",
    "changed": "ended in another way",
    "improved": "got better",
    "new": "appeared",
    "moved": "passed on another device",
}

# Android's own paths say nothing about the runner's machine, and a reader needs them whole.
_ON_THE_BOARD = (
    r"/(?:system|system_ext|vendor|odm|product|apex|dev|proc|sys|linkerconfig"
    r"|data/(?:local|vendor|misc|nativetest\w*|tombstones))/"
)
_HOST_FOLDERS = re.compile(
    rf"(?<![^\s'\"`=:(\[,])(?!{_ON_THE_BOARD})"
    r"(?:~|\.\.?)?(?:/[^\s/'\"`:,()\[\]<>*]+)+/(?=[\w.])"
)


@dataclass(frozen=True)
class Fact:
    """One of a run's facts as it is shown. `full` is a hash that `value` shortens."""

    label: str
    value: str
    full: str = ""


def public(value: object) -> str:
    """Return text as a report shows it: printable, and with no folder of the runner's machine."""
    text = printable(str(value))
    return _HOST_FOLDERS.sub("", text) if "/" in text else text


def public_command(command: str) -> str:
    """Return a command line with only the last part of each path of the runner's machine."""

    def shortened(word: str) -> str:
        options, equals, value = word.rpartition("=")
        # The folders may have spaces in their names, or be relative, which prose cannot tell.
        is_path = value.startswith(("/", ".", "~")) or equals or word in programs
        if not is_path or re.match(_ON_THE_BOARD, value) or "*" in value:
            return word
        return options + equals + value.rstrip("/").rpartition("/")[2]

    try:
        words = shlex.split(command)
    except ValueError:  # Tradefed's arguments are not quoted for a shell.
        return public(command)
    programs = words[2:3] if words[:2] == ["nnsl", "test"] else []
    return shlex.join(map(shortened, words))


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as in `1 test` and `1,200 tests`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def as_sentence(text: str) -> str:
    """Return one of nnsl's messages with a capital and a full stop."""
    first = text.partition(" ")[0]
    text = text[:1].upper() + text[1:] if first.isalpha() and first != "nnsl" else text
    return text if text.endswith((".", "!", "?")) else f"{text}."


def date_of(run: Run) -> str:
    """Return when a run started, as in `29 December 2026, 01:54 UTC`, if it says."""
    if (seconds := start_of(run)) is None:
        return run.facts.get("date", "")
    moment = datetime.fromtimestamp(seconds, UTC)
    return f"{moment.day} {moment:%B %Y, %H:%M} UTC"


def name_of(run: Run) -> str:
    """Return what a reader knows a run by: its label and its date."""
    label, date = run.facts.get("label"), date_of(run)
    return f"{label} ({date})" if label and date else label or date or "a run without a date"


def title_of(run: Run) -> str:
    """Return the suite and what it tested."""
    suite, device = run.facts.get("suite") or "Tests", device_named_by(run.facts)
    subject = device or run.facts.get("model")
    return f"{suite} on {subject}" if subject else suite


def verdict_of(run: Run) -> str:
    """Return the sentence that says why a run is green or red."""
    total, failed = counted(len(run.results), "test"), run.counts["failed"]
    red = [each for each in run.results if each.is_red]
    if red and red[0].verdict:
        return f"{len(red):,} of {total} did worse than the baseline expects."
    if red:
        unrun = sum(each.outcome is Outcome.NOT_RUN for each in red)
        verb = (
            "did not run" if unrun == len(red) else "failed or did not run" if unrun else "failed"
        )
        return f"{len(red):,} of {total} {verb}."
    if not run.is_green:
        tests = "No test did worse than the baseline expects" if failed else "No test failed"
        return f"{tests}, but the run has {counted(len(run.all_problems), 'problem')}."
    if failed:
        return f"No test did worse than the baseline, which expects {counted(failed, 'failure')}."
    if skipped := run.counts["skipped"]:
        outcomes = {each.outcome for each in run.results} - {Outcome.PASSED}
        state = f"{'was' if skipped == 1 else 'were'} {' or '.join(sorted(outcomes))}"
        return f"No test failed: {run.counts['passed']:,} passed, and {skipped:,} {state}."
    return f"All {total} passed." if len(run.results) > 1 else "Its one test passed."


def caveats(facts: Mapping[str, str]) -> list[str]:
    """Return a sentence for each thing that was simulated, or that a reader might take for more."""
    stated = {(name, each) for name, value in facts.items() for each in value.split(", ")}
    if "npu" not in facts and re.search("simulator|emulator", facts.get("device_version", "")):
        stated.add(("npu", "simulated"))
    elif "npu" not in facts and set(device_named_by(facts).split(", ")) - _CPU_DEVICES:
        stated.add(("npu", "unverified"))
    return [sentence for fact, sentence in _CAVEATS.items() if fact in stated]


def shard_note(run: Run) -> str:
    """Return a sentence if the run is only a part of its selection."""
    shard = run.facts.get("shard")
    return f"This is only shard {shard} of the selected tests." if shard else ""


def listed_facts(run: Run) -> list[Fact]:
    """Return a run's facts with plain labels and values."""
    names = [*(name for name in _LABELS if name in run.facts), *run.facts]
    return [
        _fact(name, run.facts[name])
        for name in dict.fromkeys(names)
        if name not in _UNLISTED
        and run.facts[name]
        and not (name == "serial" and "temporary" in run.facts)
        and (name, run.facts[name]) != ("binary", run.facts.get("suite"))
    ]


def fact_row(change: FactChange, *, with_paths: bool = False) -> tuple[str, str, str]:
    """Return the label of a fact that changed, with its old value and its new one."""
    absent = "none" if change.name in ("settings", "arguments", "label") else "not stated"

    def shown(value: str | None) -> str:
        if value and with_paths and change.name in ("settings", "arguments"):
            return value
        return _fact(change.name, value).value if value else absent

    return _fact(change.name, "").label, shown(change.old), shown(change.new)


def fact_rows(changes: list[FactChange]) -> list[tuple[str, str, str]]:
    """Return the rows of changed facts, without those that differ only in the runner's paths."""
    rows = (fact_row(each) for each in changes if each.name not in _UNLISTED)
    return [row for row in rows if row[1] != row[2]]


def places_of_passes(run: Run) -> list[tuple[int, str]]:
    """Return how many tests passed on each device, with the words that follow that number."""
    places: Counter[str] = Counter()
    for device, count in run.devices.items():
        places[_place_of(device)] += count
    return [(count, place) for place, count in places.most_common()]


def _place_of(device: str) -> str:
    """Return where a test ran, as words that can follow `passed`."""
    names = device.replace(proof.FALLBACK, "").split("+")
    if declining := [name for name in names if name + proof.FALLBACK in device]:
        subject = "it" if len(names) == 1 else listed(declining)
        return f"on {listed(names)}, although {subject} declined or failed a part"
    return _PLACES.get(device, f"on {listed(names)}")


def baseline_counts(run: Run) -> dict[str, int]:
    """Return how many tests did worse and better than the baseline. It is empty without one."""
    counts = Counter(each.verdict for each in run.results if each.verdict)
    return {each.value: counts[each] for each in (Verdict.REGRESSED, Verdict.IMPROVED) if counts}


def baseline_sentence(run: Run) -> str:
    """Return how a run that has a baseline compares with it."""
    counts = baseline_counts(run)
    known = sum(each.outcome.tally == "failed" and not each.is_red for each in run.results)
    note = f" {known:,} of the failures {'was' if known == 1 else 'were'} known." if known else ""
    return f"Against the baseline, {_changed_counts(counts)}.{note}"


def baseline_examples(run: Run, verdict: str, most: int) -> list[tuple[str, str]]:
    """Return the first tests that have this verdict, each with its outcome."""
    found = ((each.name, f"→ {each.outcome}") for each in run.results if each.verdict == verdict)
    return list(itertools.islice(found, most))


def changes_sentence(since: Changes) -> str:
    """Return how a run compares with an earlier one."""
    verdict = "passed" if since.old.is_green else "failed"
    counts = _changed_counts(since.counts | {"moved": len(since.moves)})
    return f"Since {name_of(since.old)}, which {verdict}, {counts}."


def heading_of(kind: str, count: int) -> str:
    """Return the words for some tests that changed in one way, as in `3 tests got worse`."""
    return f"{counted(count, 'test')} {_KINDS_OF_CHANGE[kind]}"


def examples(since: Changes, kind: str, most: int) -> list[tuple[str, str]]:
    """Return the first tests that changed in this way, each with its change."""
    if kind == "moved":
        return [(each.name, f"{each.old} → {each.new}") for each in since.moves[:most]]
    found = ((each.name, _step_of(each)) for each in since.tests if each.kind == kind)
    return list(itertools.islice(found, most))


def state_of(group: CauseGroup) -> str:
    """Return the word that follows the number of a cause's tests."""
    if group.outcome is Outcome.PASSED:
        return "flaky"
    is_known = group.outcome.tally == "failed" and not group.is_red
    return f"{group.outcome}, as known" if is_known else group.outcome


def listed(words: Sequence[str]) -> str:
    """Return words as in `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _changed_counts(counts: Mapping[str, int]) -> str:
    parts = [heading_of(kind, count) for kind, count in counts.items() if count]
    return listed(parts) or "no test changed"


def _step_of(difference: Difference) -> str:
    return f"{difference.old or 'absent'} → {difference.new or 'absent'}"


def _fact(name: str, value: str) -> Fact:
    label = _LABELS.get(name) or name.replace("_", " ").capitalize()
    if name.endswith("_sha256"):
        return Fact(label, ", ".join(each[:_SHOWN_DIGITS] for each in value.split(", ")), value)
    if name in ("arguments", "settings"):
        return Fact(label, public_command(value))
    return Fact(label, ", ".join(_VALUES.get((name, each), each) for each in value.split(", ")))
