"""A run as JSON and as JUnit XML."""

import json
import re
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lxml import etree

from cts_runner.results import Outcome, Run, TestResult

RESULTS_VERSION = 1

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def summary_document(run: Run) -> dict[str, Any]:
    return {
        "version": RESULTS_VERSION,
        "green": run.is_green,
        "counts": run.counts,
        "problems": run.all_problems,
        "facts": dict(run.facts),
    }


def write_reports(run: Run, folder: Path) -> None:
    """Write results.json and junit.xml."""
    folder.mkdir(parents=True, exist_ok=True)
    document = summary_document(run) | {"tests": [asdict(result) for result in run.results]}
    (folder / "results.json").write_text(json.dumps(document, indent=1))
    etree.ElementTree(_junit(run)).write(
        folder / "junit.xml", encoding="utf-8", xml_declaration=True, pretty_print=True
    )


def _element(
    parent: etree._Element, tag: str, text: str = "", **attributes: object
) -> etree._Element:
    def legal(value: object) -> str:
        return _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], str(value))

    element = etree.SubElement(
        parent, tag, {name: legal(value) for name, value in attributes.items()}
    )
    element.text = legal(text) or None
    return element


def _junit(run: Run) -> etree._Element:
    # CI systems read only tests, so a problem of the whole run is one that failed.
    problems = [
        TestResult(f"nnsl.problem_{number}", Outcome.FAILED, output=problem)
        for number, problem in enumerate(run.all_problems, 1)
    ]
    suites: dict[str, list[TestResult]] = defaultdict(list)
    for result in [*run.results, *problems]:
        suites[result.name.partition(".")[0]].append(result)
    root = etree.Element("testsuites")
    for name, results in suites.items():
        counts = Run({}, results).counts
        suite = _element(
            root,
            "testsuite",
            name=name,
            tests=len(results),
            failures=counts["failed"],
            errors=0,
            skipped=counts["skipped"],
            time=f"{sum(result.seconds for result in results):.3f}",
        )
        properties = _element(suite, "properties")
        for fact, value in run.facts.items():
            _element(properties, "property", name=fact, value=value)
        for result in results:
            case = _element(
                suite,
                "testcase",
                classname=name,
                name=result.name.partition(".")[2],
                time=f"{result.seconds:.3f}",
            )
            if tag := {"failed": "failure", "skipped": "skipped"}.get(result.outcome.tally):
                _element(case, tag, result.output, message=result.outcome.value)
    return root
