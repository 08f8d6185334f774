"""The main job: check, deploy, start, test and report."""

import hashlib
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from cts_runner import NoTestsError, Run
from cts_runner.progress_log import LOG_NAME
from devboard import BoardError
from devboard.bulk import fill_folder
from devboard.journal import Journal
from devboard.layout import CONFORMANCE, Mode
from devboard.storage import file_sha256
from devboard.transports.ssh import SSH_SCHEME
from nnsl.environment.boards import named_or_new_board
from nnsl.errors import InputError
from nnsl.progress import Progress
from nnsl.workflows._gtest_job import check_job
from nnsl.workflows.deploying import Deploy
from nnsl.workflows.doctor import Level, check_board, check_text
from nnsl.workflows.doctor.board import board_logs
from nnsl.workflows.gtest_runs import TestJob, prepare_folder, run_in_locked_folder
from nnsl.workflows.results_folder import locked_folder


@dataclass(frozen=True)
class Bringup:
    """The settings of one bring-up. If `serial` is None, a temporary virtual board is used.

    It runs `android_suites`, which are the binaries of VTS and CTS, or else nnsl's own suite, with
    `cases` in place of its built-in cases if that is given. `tests` says how they run; its `binary`
    and `arguments` are ignored. In socket mode and on Linux, CTS runs directly on the library.
    """

    serial: str | None = None
    deploy: Deploy = field(default_factory=Deploy)
    tests: TestJob = field(default_factory=lambda: TestJob(Path()))
    android_suites: tuple[Path, ...] = ()
    cases: Path | None = None


def bring_up(job: Bringup, progress: Progress | None = None) -> dict[Path, Run]:
    """Check the board, deploy, run the suites, and diagnose any failure through `progress`.

    Return each suite's run by the folder of its reports. The deployment stays on a named board.
    """
    progress = progress or Progress()
    cases = _case_files(job.cases)
    if _has_no_hal(job) and any(each.suite == "VTS" for each in _suite_jobs(job)):
        raise InputError("VTS speaks binder, so it needs Android and hal mode")
    if missing := [path for path in job.android_suites if not path.is_file()]:
        raise InputError(f"there is no file {missing[0]}")
    if job.android_suites and cases:
        raise InputError("--cases is for nnsl's own suite, so it does not go with --vts or --cts")
    with ExitStack() as stack:
        suites = _suite_jobs(job)
        for folder in dict.fromkeys([job.tests.out, *(each.out for each in suites)]):
            stack.enter_context(locked_folder(folder))
        for each in suites:
            check_job(each)
        journal = stack.enter_context(named_or_new_board(job.serial, progress))
        for finding in check_board(journal.board) if job.serial else ():
            # The deploy cures these two: it starts the service, and edits the linker config.
            if finding.level is Level.FAULT and finding.id not in ("not-running", "linker"):
                progress.step(str(finding))
        try:
            runs = _deploy_and_test(job, journal, cases, progress)
        except BoardError as error:
            _diagnose(journal, str(error), progress)
            raise
        if failures := [
            each.output for run in runs.values() for each in run.results if each.is_red
        ]:
            _diagnose(journal, "\n".join(failures[:100]), progress)
        return runs


def _has_no_hal(job: Bringup) -> bool:
    return job.deploy.mode is Mode.SOCKET or (job.serial or "").startswith(SSH_SCHEME)


def _suite_jobs(job: Bringup) -> list[TestJob]:
    """Return a job for each suite. Until there is a bundle, our own is known only by its name."""
    tests = replace(job.tests, direct=bool(job.android_suites) and _has_no_hal(job))
    if len(job.android_suites) > 1:
        out = tests.out
        return [replace(tests, binary=each, out=out / each.name) for each in job.android_suites]
    (binary,) = job.android_suites or [Path(CONFORMANCE.name)]
    return [replace(tests, binary=binary)]


def _diagnose(journal: Journal, text: str, progress: Progress) -> None:
    """Report the known causes that a failure's text or the board's logs show."""
    with suppress(BoardError):
        text = "\n".join([*board_logs(journal.board).values(), text])
    for finding in check_text(text):
        progress.step(str(finding))


def _deploy_and_test(
    job: Bringup, journal: Journal, cases: list[Path], progress: Progress
) -> dict[Path, Run]:
    bundle = (request := job.deploy.request(journal.board)).bundle
    if request.mode is Mode.HAL and not job.android_suites and not bundle.client_speaks_binder:
        raise InputError(
            f"{job.deploy.bundle} is from before nnsl's own suite spoke binder: make it again with "
            "`nnsl build`, pass --vts or --cts, or use --mode socket"
        )
    if job.android_suites and _has_no_hal(job) and not bundle.runtime:
        raise InputError(
            f"{job.deploy.bundle} has no libneuralnetworks.so, which CTS needs without a HAL: make "
            "it again with `nnsl build`"
        )
    deployed = job.deploy.carry_out(journal, progress)
    # On Linux these are the only ways in. Android's apps find the service by themselves.
    for line in () if journal.board.is_android else deployed.usage:
        progress.step(line)
    if job.android_suites:
        return _run_android_suites(job, journal, progress)
    arguments = ["--cases", str(_push_cases(journal, cases, progress))] if cases else []
    tests = replace(job.tests, binary=bundle.conformance, arguments=arguments)
    return {tests.out: run_in_locked_folder(tests, [journal], progress)}


def _run_android_suites(job: Bringup, journal: Journal, progress: Progress) -> dict[Path, Run]:
    runs = {}
    for tests in (suites := _suite_jobs(job)):
        try:
            runs[tests.out] = run_in_locked_folder(tests, [journal], progress)
        except NoTestsError as error:
            progress.step(f"{tests.binary.name}: {error}")
    if not runs:
        raise NoTestsError(f"the filter {job.tests.selection.filter!r} matches no test")
    # Reports from an earlier bring-up must not pass for this one's.
    for folder in {job.tests.out, *(each.out for each in suites)} - runs.keys():
        if (folder / LOG_NAME).exists():
            prepare_folder(folder)
    return runs


def _case_files(source: Path | None) -> list[Path]:
    if source is None:
        return []
    paths = sorted(source.glob("*.cases")) if source.is_dir() else [source]
    if not paths or not paths[0].is_file():
        raise InputError(f"{source} holds no .cases file; `nnsl vectors import` makes those")
    return paths


def _push_cases(journal: Journal, paths: list[Path], progress: Progress) -> PurePosixPath:
    """Each set of cases has a folder of its own, so that those of an earlier run do not join in."""
    digest = hashlib.sha256("".join(map(file_sha256, paths)).encode()).hexdigest()[:12]
    folder = journal.board.paths.work / f"cases-{digest}"
    files = {f"{number:05}.cases": path for number, path in enumerate(paths)}
    fill_folder(journal, folder, files, progress.step)
    return folder
