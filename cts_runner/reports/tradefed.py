"""Reading and writing test_result.xml, the report of Android's test harness, Tradefed."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from lxml import etree

from cts_runner.assembly import EARLY_NNSL, start_of
from cts_runner.causes import cause_of
from cts_runner.errors import ResultsError
from cts_runner.pairing import in_module
from cts_runner.reports.xml import attributes, by_suite, element
from cts_runner.results import Outcome, Run, TestResult, printable
from devboard.storage import replacing

_OUTCOMES = {
    "pass": Outcome.PASSED,
    "IGNORED": Outcome.SKIPPED,
    "ASSUMPTION_FAILURE": Outcome.UNSUPPORTED,
    "INCOMPLETE": Outcome.NOT_RUN,
}
_RESULTS = {outcome: word for word, outcome in _OUTCOMES.items()}
_READ_OUTCOMES = _OUTCOMES | {
    "SKIPPED": Outcome.SKIPPED,
    "TEST_STATUS_UNSPECIFIED": Outcome.NOT_RUN,
}
_EXACT_FAILURES = {each.value: each for each in (Outcome.CRASHED, Outcome.TIMED_OUT)}

MAX_TESTS = 5_000_000

# nnsl keeps its own facts as attributes of <Build>, where Tradefed allows any.
_PREFIX = "nnsl_"
_ATTRIBUTE_NAME = re.compile("[A-Za-z0-9_]+")
# Tradefed's attributes of <Result> and <Build>, and the facts that they are.
_FACTS = {
    "suite_name": "suite",
    "suite_version": "suite_version",
    "suite_build_number": "suite_build",
    "suite_plan": "plan",
    "start_display": "date",
    "command_line_args": "arguments",
    "devices": "serial",
    "build_fingerprint": "fingerprint",
    "build_vendor_fingerprint": "vendor_fingerprint",
    "build_model": "model",
}
# The options that differ between the shards of one run. The index counts from 0.
_SHARD_OPTION = re.compile(r"(?<!\S)(--shard-index|--shard-count|--serial|-s)[ =]+(\S+)")


def write_tradefed(run: Run, path: Path) -> None:
    """Write a run as a Tradefed result with one module."""
    facts, passed = run.facts, run.counts["passed"]
    words = [_RESULTS.get(result.outcome, "fail") for result in run.results]
    is_done = "INCOMPLETE" not in words and not run.problems
    runtime = round(1000 * sum(result.seconds for result in run.results))
    start = start_of(run) or 0
    root = {
        "start": start * 1000,
        "end": start * 1000 + runtime,
        "suite_name": facts.get("suite", ""),
        "suite_plan": "nnsl",
        "suite_build_number": facts.get("suite_sha256", ""),
        "devices": facts.get("serial", ""),
    }
    module = {
        "name": facts.get("binary", facts.get("suite", "")),
        "abi": facts.get("abi", ""),
        "runtime": runtime,
        "done": str(is_done).lower(),
        "pass": passed,
        "total_tests": len(words),
    }
    kept = {**facts, "problems": json.dumps(list(run.problems))}
    build = {_PREFIX + name: kept[name] for name in filter(_ATTRIBUTE_NAME.fullmatch, kept)}
    totals = {
        "pass": passed,
        "failed": words.count("fail"),
        "modules_done": int(is_done),
        "modules_total": 1,
    }
    with replacing(path) as file, etree.xmlfile(file, encoding="utf-8") as out:
        out.write_declaration()
        with out.element("Result", attributes(root)):
            out.write(element("Build", build_fingerprint=facts.get("fingerprint", ""), **build))
            out.write(etree.Element("Summary", attributes(totals)), "\n")
            with out.element("Module", attributes(module)):
                if run.problems:
                    out.write(element("Reason", message="; ".join(run.problems)))
                for name, results in by_suite(run.results).items():
                    with out.element("TestCase", attributes({"name": name})):
                        for result in results:
                            with out.element("Test", _test_attributes(result)):
                                if result.outcome is not Outcome.PASSED:
                                    out.write(_failure(result))
                            out.write("\n")


def _test_attributes(result: TestResult) -> dict[str, str]:
    name = printable(result.name.partition(".")[2])
    return {"result": _RESULTS.get(result.outcome, "fail"), "name": name}


def _failure(result: TestResult) -> etree._Element:
    failure = element("Failure", message=f"{result.outcome}: {cause_of(result).sentence}")
    failure.append(element("StackTrace", result.output))
    return failure


def read_tradefed(path: Path) -> Run:
    """Read a Tradefed result. Raises ResultsError if it is malformed or has no tests.

    If the file has several modules, each test's name starts with its ABI and its module.
    """
    with path.open("rb") as stream:
        return parse_tradefed(stream, str(path))


def parse_tradefed(stream: IO[bytes], source: str) -> Run:
    """Read a Tradefed result as `read_tradefed` does. `source` names the stream in errors."""
    reader = _Reader()
    try:
        for _, node in etree.iterparse(
            stream, resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True
        ):
            reader.read(node)
            if reader.test_count > MAX_TESTS:
                raise ResultsError(
                    f"{source} has more than {MAX_TESTS:,} tests, which is the limit"
                )
            # A whole CTS run has millions of elements, so none is kept.
            node.clear()
            while node.getprevious() is not None and (parent := node.getparent()) is not None:
                del parent[0]
    except etree.XMLSyntaxError as error:
        raise ResultsError(f"{source} is not well-formed: {error.msg}") from error
    if "Result" not in reader.headings or not reader.modules:
        raise ResultsError(f"{source} is not a <Result> of Tradefed's with tests in it")
    return reader.as_run(source)


@dataclass
class _Module:
    abi: str
    name: str
    results: list[TestResult]


@dataclass
class _Reader:
    """Takes each element when it ends, and so after those inside it."""

    headings: dict[str, dict[str, str]] = field(default_factory=dict)
    modules: list[_Module] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    test_count: int = 0
    _results: list[TestResult] = field(default_factory=list)
    _message: str = ""
    _trace: str = ""
    _reason: str = ""

    def read(self, node: etree._Element) -> None:
        match node.tag:
            case "Test":
                self._results.append(self._result(node))
                self._message = self._trace = ""
                self.test_count += 1
            case "StackTrace":
                self._trace = node.text or ""
            case "Failure":
                self._message = node.get("message", "")
            case "Reason":
                self._reason = node.get("message", "")
            case "Module":
                self._end_module(node)
            case "Result" | "Build" | "Summary" as tag:
                self.headings[tag] = {str(name): str(value) for name, value in node.items()}

    def as_run(self, source: str) -> Run:
        facts = _facts(self.headings["Result"], build := self.headings.get("Build", {}))
        if len(self.modules) == 1:
            (module,) = self.modules
            results = module.results
            if _PREFIX + "problems" not in build:
                facts |= {"binary": module.name, "abi": module.abi}
        else:
            facts["modules"] = str(len(self.modules))
            results = [
                in_module(result, module.abi, module.name)
                for module in self.modules
                for result in module.results
            ]
        problems = _own_problems(build, source) or [*self.problems, *self._unfinished()]
        problems += self._unlisted(results)
        return Run({name: value for name, value in facts.items() if value}, results, problems)

    def _result(self, test: etree._Element) -> TestResult:
        outcome = _READ_OUTCOMES.get(test.get("result", "")) or _EXACT_FAILURES.get(
            self._message.partition(":")[0], Outcome.FAILED
        )
        if test.get("skipped") == "true" and outcome is Outcome.PASSED:
            outcome = Outcome.SKIPPED
        case = test.getparent()
        name = f"{'' if case is None else case.get('name')}.{test.get('name')}"
        return TestResult(name, outcome, output=self._trace or self._message)

    def _end_module(self, node: etree._Element) -> None:
        module = _Module(node.get("abi", ""), node.get("name", ""), self._results)
        if module.results:
            self.modules.append(module)
        if node.get("done") == "false":
            label = f"{module.abi} {module.name}".strip()
            self.problems.append(f"the module {label} is incomplete. {self._reason}".strip())
        self._results, self._reason = [], ""

    def _unfinished(self) -> list[str]:
        summary = self.headings.get("Summary", {})
        done, total = summary.get("modules_done"), summary.get("modules_total")
        return [] if done == total else [f"{done} of {total} modules are done"]

    def _unlisted(self, results: list[TestResult]) -> list[str]:
        """A file from which failures were cut must not read as green."""
        stated = self.headings.get("Summary", {}).get("failed", "")
        listed = sum(result.outcome.tally == "failed" for result in results)
        if re.fullmatch("[0-9]{1,9}", stated) and int(stated) > listed:
            return [f"its summary counts {stated} failed tests, but it lists {listed}"]
        return []


def _facts(result: Mapping[str, str], build: Mapping[str, str]) -> dict[str, str]:
    own = {name.removeprefix(_PREFIX): build[name] for name in build if name.startswith(_PREFIX)}
    if own.pop("problems", None) is not None:
        return own
    stated = {**build, **result}
    facts = {fact: stated[name] for name, fact in _FACTS.items() if name in stated} | own
    if re.fullmatch("[0-9]{4,15}", start := result.get("start", "")):
        facts["started"] = start[:-3]  # It is in milliseconds.
    if facts.get("plan") == "nnsl":
        del facts["plan"]
        return facts | {"harness": EARLY_NNSL, "suite_sha256": facts.pop("suite_build", "")}
    options = dict(_SHARD_OPTION.findall(arguments := facts.get("arguments", "")))
    index, count = options.get("--shard-index", ""), options.get("--shard-count", "")
    # With a count alone, Tradefed runs all shards itself, and writes one file for them.
    if re.fullmatch("[0-9]{1,9}", index) and count:
        facts["shard"] = f"{int(index) + 1}/{count}"
    facts["arguments"] = " ".join(_SHARD_OPTION.sub("", arguments).split())
    return facts | {"harness": "Tradefed"}


def _own_problems(build: Mapping[str, str], source: str) -> list[str]:
    """nnsl's own problems come back word for word, so that a missing shard can still be added."""
    try:
        return [str(each) for each in json.loads(build.get(_PREFIX + "problems", "[]"))]
    except (ValueError, TypeError, RecursionError) as error:
        raise ResultsError(f"{source} has a damaged {_PREFIX}problems") from error
