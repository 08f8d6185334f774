"""Running a gtest binary, on this machine or on boards, and writing its reports.

Nothing in the folder for the reports changes until the job is known to be good: its options and
baseline are checked, its boards answer, and its tests are listed.
"""

import os
import secrets
import shlex
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

from cts_runner import NoTestsError, Outcome, ResultsError, Run, TestResult
from cts_runner.baseline import Baseline, Known
from cts_runner.board_target import BoardTarget
from cts_runner.local_target import LocalTarget
from cts_runner.progress_log import LOG_NAME, ProgressLog
from cts_runner.proof import held_to_device
from cts_runner.reports import REPORT_NAMES, compile_templates, write_reports
from cts_runner.reports.breakdown import Classifier
from cts_runner.results import joined_facts, unlike_boards
from cts_runner.runner import run_tests, select_tests
from cts_runner.shards import disagreement, shard_of
from cts_runner.target import Target
from devboard import BoardError
from devboard.journal import Journal
from devboard.storage import file_sha256, naming_if_full, write_atomically
from nnsl.environment.boards import named_or_new_board
from nnsl.errors import InputError
from nnsl.progress import Progress
from nnsl.workflows._build_facts import local_build
from nnsl.workflows._gtest_boards import board_target
from nnsl.workflows._gtest_direct import direct_here
from nnsl.workflows._gtest_job import (
    RUN_FILES,
    SERVICE_LOG_NAME,
    TRACE_NAME,
    TestJob,
    check_job,
    read_baseline,
)
from nnsl.workflows.gtest_names import classify, instance_of, picked
from nnsl.workflows.results_folder import locked_folder

__all__ = [
    "TestJob",
    "board_target",
    "prepare_folder",
    "run_in_locked_folder",
    "run_locally",
    "run_on_boards",
    "run_with_journals",
]

_EXCLUDED = "the baseline excludes it"
_MAX_NAMED_LINES = 5
_QUIET_START_SECONDS = 0.3

# Each target's facts, by its name.
_Places = Mapping[str, Mapping[str, str]]


def prepare_folder(out: Path, *, resume: bool = False) -> None:
    """Make the folder for a run's reports, and delete those that an earlier run left in it.

    With `resume`, the earlier run's progress and trace are kept.
    """
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name in REPORT_NAMES if resume else RUN_FILES:
            (out / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write reports to {out}: {error.strerror}") from error


def run_locally(job: TestJob, progress: Progress | None = None) -> Run:
    """Run a job on this machine, write its reports, and return its results."""
    if not job.binary.is_file() or not os.access(job.binary, os.X_OK):
        raise InputError(f"{job.binary} is not a program")
    if (job.own_drivers or job.instances) and not job.direct:
        raise InputError("--driver and --device are for a board, so they do not go with --local")
    with locked_folder(job.out):
        check_job(job)
        facts = {"suite_sha256": file_sha256(job.binary), "board": "this machine", "mode": "local"}
        if job.direct:
            direct = direct_here(job)
            target = LocalTarget(job.binary, direct.arguments, direct.environment)
            target.is_traced = direct.is_traced
            named = ["--library", direct.deployment.library, "--device", direct.facts["device"]]
            facts |= local_build(named) | dict(direct.facts)
        else:
            target = LocalTarget(job.binary, job.arguments)
            facts |= local_build(job.arguments)
        return _run(job, [target], {target.name: facts}, progress or Progress())


def run_on_boards(job: TestJob, boards: Sequence[str], progress: Progress | None = None) -> Run:
    """Run a job on the named boards, which share its tests, or on a temporary virtual one."""
    progress = progress or Progress()
    with locked_folder(job.out), ExitStack() as stack:
        check_job(job)
        journals = [
            stack.enter_context(named_or_new_board(name, progress))
            for name in dict.fromkeys(boards or [""])
        ]
        return run_in_locked_folder(job, journals, progress)


def run_with_journals(job: TestJob, journals: Sequence[Journal], progress: Progress) -> Run:
    """Run a job on boards that the caller has locked, write its reports, and return its results."""
    with locked_folder(job.out):
        check_job(job)
        return run_in_locked_folder(job, journals, progress)


def run_in_locked_folder(job: TestJob, journals: Sequence[Journal], progress: Progress) -> Run:
    """Do as `run_with_journals`, for a caller that has checked the job and locked its folder."""
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        readied = list(
            pool.map(lambda journal: stack.enter_context(board_target(job, journal)), journals)
        )
        targets = [target for target, _ in readied]
        # Boards of different ABIs cannot run the same file, so each ABI may have its own build.
        builds = {(facts["abi"], facts["suite_sha256"]) for _, facts in readied}
        if len(builds) > len(dict(builds)):
            raise InputError(f"the boards have different files at {job.binary}")
        run = _run(job, targets, {target.name: facts for target, facts in readied}, progress)
        with suppress(BoardError):
            if logs := [target.service.log() for target in targets if target.service]:
                write_atomically(job.out / SERVICE_LOG_NAME, "\n".join(logs))
        return run


def _run(job: TestJob, targets: Sequence[Target], places: _Places, progress: Progress) -> Run:
    baseline = read_baseline(job)
    listed = select_tests(targets[0], job.selection.filter, job.limits.test_seconds)
    log = _new_log(job, _narrowed(job, targets[0], listed), places)
    if job.resume:
        log = _resumed(ProgressLog.read(job.out), log)
    # A baseline's lines can only be held against all of the binary's tests.
    every_test = listed if job.selection.filter == "*" else None
    if every_test is None and job.updates_baseline:
        every_test = select_tests(targets[0], "*", job.limits.test_seconds)
    for warning in unlike_boards(places):
        progress.step(f"Warning: {warning}")
    if baseline and every_test and (stale := baseline.unmatched(every_test)):
        more = f", and {len(stale) - _MAX_NAMED_LINES} more" * (len(stale) > _MAX_NAMED_LINES)
        named = ", ".join(stale[:_MAX_NAMED_LINES])
        progress.step(f"Note: the baseline names tests that do not exist: {named}{more}")
    prepare_folder(job.out, resume=job.resume)
    try:
        with _reports_prepared_meanwhile(log.names) as kinds:
            _run_remaining(job, targets, log, baseline, progress)
        return _report(job, log.as_run(), baseline, every_test or (), kinds, progress)
    except OSError as error:  # A full disk names no file by itself.
        if error.filename or not error.errno:
            raise
        raise OSError(error.errno, error.strerror, str(job.out)) from error


@contextmanager
def _reports_prepared_meanwhile(names: Sequence[str]) -> Iterator[Classifier]:
    """Do what the reports need and no result affects, while the run waits for its tests.

    That starts a moment later, because it would hold up the thread that starts the first batch.
    """
    kinds, is_over = cache(classify), threading.Event()

    def prepare() -> None:
        if not is_over.wait(_QUIET_START_SECONDS):
            compile_templates()
            for name in takewhile(lambda _: not is_over.is_set(), names):
                kinds(name)

    with ThreadPoolExecutor(1) as meanwhile:
        meanwhile.submit(prepare)
        try:
            yield kinds
        finally:
            is_over.set()


def _run_remaining(
    job: TestJob,
    targets: Sequence[Target],
    log: ProgressLog,
    baseline: Baseline | None,
    progress: Progress,
) -> None:
    def record(result: TestResult) -> None:
        log.add(held_to_device(result, job.required_device))
        progress.finished(log.results[result.name])

    known = {name: baseline.known(name) for name in log.remaining()} if baseline else {}
    with log, naming_if_full(job.out / TRACE_NAME), (job.out / TRACE_NAME).open("ab") as trace:
        for name in (name for name, kind in known.items() if kind is Known.EXCLUDE):
            log.add(TestResult(name, Outcome.SKIPPED, output=_EXCLUDED))
        progress.selected(len(remaining := log.remaining()))
        run_tests(
            targets,
            remaining,
            record,
            limits=job.limits,
            retries=job.retries,
            keep_trace=lambda line: trace.writelines([line + b"\n"]),
            say=progress.step,
            log=log,
            known_to_fail=[
                name for name, kind in known.items() if kind in (Known.FAIL, Known.FLAKE)
            ],
        )


def _report(
    job: TestJob,
    run: Run,
    baseline: Baseline | None,
    every_test: Sequence[str],
    kinds: Classifier,
    progress: Progress,
) -> Run:
    """Update the baseline if the job says so, judge the run by it, and write the reports."""
    try:
        if job.updates_baseline and run.all_problems:
            progress.step("The baseline is left as it was, since no line can excuse a problem")
        # It is read again, since another shard may have updated it while this one ran.
        elif job.updates_baseline and job.baseline and (latest := read_baseline(job)):
            (updated := latest.updated(run, every_test)).write(job.baseline)
            baseline = updated
    finally:
        run = baseline.judge(run) if baseline else run
        write_reports(run, job.out, kinds)
    return run


def _narrowed(job: TestJob, target: Target, names: list[str]) -> list[str]:
    """Return those of the filter's tests that are for the job's instances, operations and types."""
    selection = job.selection
    if job.instances and not job.direct and isinstance(target, BoardTarget):
        names = _of_wanted_instances(job, target, names)
    if not (names := picked(names, selection.operations, selection.types)):
        wanted = " ".join([*selection.operations, *selection.types])
        raise NoTestsError(f"no test that the filter {selection.filter!r} matches is for {wanted}")
    return names


def _new_log(job: TestJob, selected: Sequence[str], places: _Places) -> ProgressLog:
    names, shard_facts = shard_of(selected, job.shard)
    now = int(time.time())
    facts = {
        "suite": job.suite,
        "binary": job.binary.name,
        "label": job.label,
        "date": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(now)),
        "filter": job.selection.filter,
        "operations": " ".join(job.selection.operations),
        "types": " ".join(job.selection.types),
        "arguments": shlex.join(job.arguments),
        "required_device": job.required_device,
        **joined_facts(places.values()),
        **shard_facts,
        "reproduce": _reproduction(job, next(iter(places))),
        "started": str(now),
        "run_id": secrets.token_hex(8),
    }
    stated = {name: value for name, value in facts.items() if value}
    return ProgressLog(job.out / LOG_NAME, stated, names, boards=places)


def _resumed(log: ProgressLog, now: ProgressLog) -> ProgressLog:
    """Return an interrupted run's log, if it is of the same run that `now` would start."""
    before, facts = dict(log.facts), dict(now.facts)
    if "run_id" not in before:
        # Version 1 has the binary's arguments only within the command that repeats a test.
        words = shlex.split(before.get("reproduce", ""))
        given = (word.removeprefix("--arg=") for word in words if word.startswith("--arg="))
        before["arguments"], facts["arguments"] = shlex.join(given), facts.get("arguments", "")
        for each in (before, facts):
            each.setdefault("required_device", "")
    if "label" in before:
        facts.setdefault("label", before["label"])
    difference = disagreement(before, facts)
    if difference or list(log.names) != list(now.names):
        raise ResultsError(
            f"cannot resume the run in {log.path.parent}, since it and this one differ in "
            f"{difference or 'their tests'}"
        )
    for name, own in now.boards.items():
        if changed := [key for key in own if log.boards.get(name, own).get(key) != own[key]]:
            raise ResultsError(
                f"cannot resume the run in {log.path.parent}: {name} has another {changed[0]} now"
            )
    if log.boards:
        log.boards = {**log.boards, **now.boards}
        log.facts = {**log.facts, **joined_facts(log.boards.values())}
    # The baseline may have changed, so what it excludes is decided anew.
    log.withdraw([each.name for each in log.results.values() if each.output == _EXCLUDED])
    return log


def _reproduction(job: TestJob, place: str) -> str:
    where = ["--local"] if place == LocalTarget.name else ["-s", place]
    required = ["--require-device", job.required_device] if job.required_device else []
    extra = [f"--arg={each}" for each in job.arguments]
    if job.own_drivers:
        extra.append("--driver")
    if job.direct:
        extra += ["--direct", *(f"--device={name}" for name in job.instances)]
        named = {"--library": job.library, "--bundle": job.bundle}
        extra += [f"{flag}={path}" for flag, path in named.items() if path]
    return shlex.join(["nnsl", "test", str(job.binary), *where, *required, *extra])


def _of_wanted_instances(job: TestJob, target: BoardTarget, names: list[str]) -> list[str]:
    """Leave out the tests that are named after another instance than the job's."""
    wanted = job.instances
    known = {*target.instances, *wanted}
    kept = [name for name in names if instance_of(name, known) in (None, *wanted)]
    if not any(instance_of(name, known) for name in kept):
        running = ", ".join(target.instances) or "none"
        raise NoTestsError(
            f"no selected test is for {', '.join(wanted)}; {target.name} runs these: {running}"
        )
    return kept
