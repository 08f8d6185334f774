"""results.json: a whole run, for programs."""

import json
from pathlib import Path
from typing import Any

from cts_runner.errors import ResultsError
from cts_runner.progress_log import DAMAGE, read_facts
from cts_runner.results import BoardEvent, Run, TestResult
from devboard.storage import replacing

RESULTS_VERSION = 2

_MAX_CAUSE = 300
# Setting up the encoder takes longer than encoding a test that has passed.
_TESTS_AT_ONCE = 200


def summary_document(run: Run) -> dict[str, Any]:
    """Return all of results.json but the tests. It is also what `--json` prints."""
    return {
        "version": RESULTS_VERSION,
        "green": run.is_green,
        "counts": run.counts,
        "devices": run.devices,
        "problems": run.all_problems,
        "warnings": run.warnings,
        "facts": dict(run.facts),
        "boards": {name: dict(facts) for name, facts in run.boards.items()},
        "events": [each.as_record() for each in run.events],
    }


def write_document(run: Run, path: Path) -> None:
    """Write results.json, with one line for each test. The file is replaced in one step."""
    with replacing(path) as file:
        summary = json.dumps(summary_document(run), indent=1).removesuffix("\n}")
        file.write(f'{summary},\n "tests": ['.encode())
        for first in range(0, len(run.results), _TESTS_AT_ONCE):
            records = [each.as_record() for each in run.results[first : first + _TESTS_AT_ONCE]]
            # Within a string a quote is escaped, so this text occurs only between two records.
            lines = json.dumps(records)[1:-1].replace('}, {"name"', '},\n  {"name"')
            file.write(f"{',' if first else ''}\n  {lines}".encode())
        file.write(b"\n ]\n}\n")


def read_document(path: Path) -> Run:
    """Read a results.json. Raises ResultsError if it is damaged or too new."""
    return parse_document(path.read_bytes(), str(path))


def parse_document(content: bytes, source: str) -> Run:
    """Read the content of a results.json. `source` names it in errors."""
    try:
        document = json.loads(content)
        if (version := document["version"]) not in range(1, RESULTS_VERSION + 1):
            raise ResultsError(f"{source} has version {version!r}, which needs a newer nnsl")
        tests = document["tests"]
        for position, record in enumerate(tests):
            tests[position] = TestResult.from_record(record)
        facts, boards = read_facts(document)
        derived = Run(facts, tests).all_problems
        problems = [str(each) for each in document["problems"] if each not in derived]
        events = tuple(map(BoardEvent.from_record, document.get("events", ())))
        return Run(facts, tests, problems, boards, events)
    except DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:_MAX_CAUSE]
        raise ResultsError(f"{source} is not whole results of nnsl's: {cause}") from error
