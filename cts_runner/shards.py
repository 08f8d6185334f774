"""Dividing a run into shards, and merging them again so that no test can fall between them.

A shard's facts say which part it is of which selection of tests. They are facts, and not fields,
so that they survive in every format that keeps a run's facts.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from cts_runner.errors import NoTestsError, ResultsError
from cts_runner.results import Run, joined_facts

MAX_SHARDS = 10_000

# The facts in which the parts of one run must agree, whether they are shards or a resumed run.
# The board may differ, and with it the fingerprint and the vendor's driver.
IDENTITY_FACTS = (
    "suite",
    "suite_sha256",
    "selection_sha256",
    "arguments",
    "required_device",
    "mode",
    "device",
    "library_sha256",
    "runtime_sha256",
    "service_sha256",
    "settings",
    "label",
)
# A merged run has these from the shard that started first.
_FIRST_SHARDS_FACTS = ("started", "date", "run_id", "reproduce")
_LIBRARY_FOLDER = re.compile(r"(?<![^\s=])[^\s=]*/(?=[^\s/]+\.so\b)")
_MISSING = re.compile(r"shard \d+/\d+ is missing")


def shard_of(
    names: Sequence[str], shard: tuple[int, int] | None
) -> tuple[list[str], dict[str, str]]:
    """Return the tests of shard (index, count), or all of them, with the facts that say so.

    Raises NoTestsError if the shard would be empty.
    """
    digest = hashlib.sha256(json.dumps(list(names)).encode()).hexdigest()
    facts = {"selected": str(len(names)), "selection_sha256": digest}
    if shard is None:
        return list(names), facts
    index, count = shard
    if index > len(names):
        raise NoTestsError(f"shard {index}/{count} is empty: the selection has only {len(names)}")
    return list(names[index - 1 :: count]), facts | {"shard": f"{index}/{count}"}


def disagreement(first: Mapping[str, str], second: Mapping[str, str]) -> str | None:
    """Say in what the facts of two parts show that they are not of one run, or return None."""
    # Version 1 and Tradefed have fewer facts, and only those that both parts state can be compared.
    has_all = "run_id" in first and "run_id" in second
    for name in IDENTITY_FACTS:
        one, other = first.get(name), second.get(name)
        if name == "arguments" and "library_sha256" in first:
            # Machines keep the library in folders of their own, and its hash tells which it is.
            one, other = (each and _LIBRARY_FOLDER.sub("", each) for each in (one, other))
        if one != other and (has_all or None not in (one, other)):
            if name == "selection_sha256":
                return f"their tests: {_selection(first)}, and {_selection(second)}"
            return f"their {name}: {one or 'none'} and {other or 'none'}"
    filters = first.get("filter"), second.get("filter")
    if not has_all and None not in filters and filters[0] != filters[1]:
        return f"their filter: {filters[0]} and {filters[1]}"
    return None


def merged(runs: Sequence[Run]) -> Run:
    """Return shards as one run, which has a problem for each shard that is missing.

    Call it for a single run too, since one shard of several is not green either. A merged run that
    lacks some shards can be merged with those later. Raises ResultsError if the runs overlap, or
    differ in their binary, tests, build or settings.
    """
    shards = [each for run in runs for each in _shards(run)]
    if len(runs) == 1 and not shards:
        return runs[0]
    _require_one_run(runs, shards)
    results = [result for run in runs for result in run.results]
    counts = Counter(each.name for each in results)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise ResultsError(f"these are not shards of one run: two of them have {twice[0]}")
    facts = joined_facts(run.facts for run in runs)
    first = min(runs, key=lambda run: run.facts.get("started", "")).facts
    facts |= {name: first[name] for name in _FIRST_SHARDS_FACTS if name in first}
    run = Run(
        facts,
        results,
        [*dict.fromkeys(one for run in runs for one in run.problems if not _MISSING.match(one))],
        {name: own for run in runs for name, own in run.boards.items()},
        tuple(event for run in runs for event in run.events),
    )
    return _with_gaps_named(run, sorted(shards)) if shards else run


def _selection(facts: Mapping[str, str]) -> str:
    return f"{facts.get('selected', 'some')} that the filter {facts.get('filter', '*')!r} selects"


def _shards(run: Run) -> list[tuple[int, int]]:
    """Return the (index, count) of each shard that a run holds."""
    shards = []
    for text in filter(None, run.facts.get("shard", "").split(", ")):
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
        if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS:
            raise ResultsError(f"a run says that it is shard {text!r}, which cannot be")
        shards.append((int(match[1]), int(match[2])))
    return shards


def _require_one_run(runs: Sequence[Run], shards: Sequence[tuple[int, int]]) -> None:
    fullest = max(runs, key=lambda run: len(run.facts))
    for run in runs:
        # Whole runs of one binary may be put together, whichever tests each has selected.
        compared = (fullest.facts, run.facts) if shards else map(_suite_facts, (fullest, run))
        if difference := disagreement(*compared):
            raise ResultsError(f"these are not shards of one run: they differ in {difference}")
    if len(counts := {count for _, count in shards}) > 1:
        listed = " and of ".join(map(str, sorted(counts)))
        raise ResultsError(f"these are not shards of one run: there are shards of {listed}")


def _suite_facts(run: Run) -> dict[str, str]:
    return {name: run.facts[name] for name in ("suite", "suite_sha256") if name in run.facts}


def _with_gaps_named(run: Run, shards: Sequence[tuple[int, int]]) -> Run:
    count, selected = shards[0][1], run.facts.get("selected", "")
    total = int(selected) if re.fullmatch("[0-9]{1,9}", selected) else None
    # A shard that would be empty is never run, and hides no test.
    needed = range(1, (count if total is None else min(count, total)) + 1)
    present = {index for index, _ in shards}
    gaps = [f"shard {index}/{count} is missing" for index in needed if index not in present]
    facts = {name: value for name, value in run.facts.items() if name != "shard"}
    if gaps:
        facts["shard"] = ", ".join(f"{index}/{count}" for index, _ in shards)
    elif total not in (None, len(run.results)):
        gaps = [f"{total} tests were selected, but the shards hold {len(run.results)}"]
    return replace(run, facts=facts, problems=[*gaps, *run.problems])
