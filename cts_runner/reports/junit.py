"""JUnit XML, in which a test fails exactly if it makes the run fail."""

from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from cts_runner.reports.xml import attributes, by_suite, element
from cts_runner.results import Outcome, Run, TestResult, printable
from devboard.storage import replacing


def write_junit(run: Run, path: Path) -> None:
    """Write a run as JUnit XML, with its facts as each suite's properties."""
    # CI systems read only tests, so a problem of the whole run is written as a failed test.
    problems = [
        TestResult(f"nnsl.problem_{number}", Outcome.FAILED, output=problem)
        for number, problem in enumerate(run.all_problems, 1)
    ]
    facts = element("properties")
    facts.extend(element("property", name=name, value=value) for name, value in run.facts.items())
    with replacing(path) as file, etree.xmlfile(file, encoding="utf-8") as out:
        out.write_declaration()
        with out.element("testsuites"):
            for name, results in by_suite([*run.results, *problems]).items():
                tags = list(map(_tag, results))
                totals = {
                    "name": name,
                    "tests": len(results),
                    "failures": tags.count("failure"),
                    "errors": 0,
                    "skipped": tags.count("skipped"),
                    "time": f"{sum(result.seconds for result in results):.3f}",
                }
                with out.element("testsuite", attributes(totals)):
                    out.write(facts, "\n")
                    for result, tag in zip(results, tags, strict=True):
                        suite, _, test = printable(result.name).partition(".")
                        case = {"classname": suite, "name": test, "time": f"{result.seconds:.3f}"}
                        with out.element("testcase", case):
                            out.write(*_details(result, tag))
                        out.write("\n")


def _tag(result: TestResult) -> str | None:
    if result.is_red:
        return "failure"
    return None if result.outcome is Outcome.PASSED else "skipped"


def _details(result: TestResult, tag: str | None) -> Iterator[etree._Element]:
    if tag:
        message = f"{result.outcome}, {result.verdict}" if result.verdict else result.outcome
        yield element(tag, result.output, message=message)
    if evidence := f"{result.logcat}\n{result.tombstone}".strip():
        yield element("system-err", evidence)
