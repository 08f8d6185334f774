"""What the two XML reports share."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from lxml import etree

from cts_runner.results import TestResult, printable


def attributes(values: Mapping[str, object]) -> dict[str, str]:
    return {name: printable(str(value)) for name, value in values.items()}


def element(tag: str, text: str = "", **values: object) -> etree._Element:
    made = etree.Element(tag, attributes(values))
    made.text = printable(text) or None
    return made


def by_suite(results: Iterable[TestResult]) -> dict[str, list[TestResult]]:
    suites: dict[str, list[TestResult]] = defaultdict(list)
    for result in results:
        suites[result.name.partition(".")[0]].append(result)
    return suites
