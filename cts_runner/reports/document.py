"""results.json."""

import json
from pathlib import Path
from typing import Any

from cts_runner.errors import ResultsError
from cts_runner.results import Run, TestResult

RESULTS_VERSION = 1


def summary_document(run: Run) -> dict[str, Any]:
    return {
        "version": RESULTS_VERSION,
        "green": run.is_green,
        "counts": run.counts,
        "devices": run.devices,
        "problems": run.all_problems,
        "facts": dict(run.facts),
    }


def write_document(run: Run, path: Path) -> None:
    """A test at a time, and by rename, since `nnsl report` writes over what it has read."""
    partial = path.with_suffix(".partial")
    with partial.open("w") as file:
        file.write(json.dumps(summary_document(run), indent=1).removesuffix("\n}"))
        file.write(',\n "tests": [')
        for position, result in enumerate(run.results):
            file.write(f"{',' * bool(position)}\n  {json.dumps(result.as_record())}")
        file.write("\n ]\n}\n")
    partial.replace(path)


def read_document(path: Path) -> Run:
    try:
        document = json.loads(path.read_bytes())
        if (version := document["version"]) != RESULTS_VERSION:
            raise ResultsError(f"{path} has version {version}, which needs a newer nnsl")
        tests = document["tests"]
        for position, record in enumerate(tests):
            tests[position] = TestResult.from_record(record)
        facts = {name: str(value) for name, value in document["facts"].items()}
        derived = Run(facts, tests).all_problems
        return Run(
            facts, tests, [str(each) for each in document["problems"] if each not in derived]
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ResultsError(f"{path} is not whole results of nnsl's: {error!r}") from error
