"""The main job: check, deploy, start, test and report."""

import hashlib
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from cts_runner import GtestBinary, Run, TestResult, write_reports
from cts_runner.gtest import DEFAULT_TEST_SECONDS
from devboard import AdbServer, Board, BoardError
from devboard.deploy import CONFORMANCE, INSTANCE, WORK_FOLDER, Bundle, Mode, deploy
from devboard.files import BoardFile
from devboard.journal import Journal, open_journal
from devboard.service import Service, executions_by_device
from devboard.virtual import temporary_board
from nnsl import sdk
from nnsl.errors import InputError
from nnsl.paths import Binary, binary_path, boards_dir, journals_dir

_REPORT_FILES = ("results.json", "junit.xml", "trace.jsonl", "service.log")


@dataclass(frozen=True)
class Bringup:
    """Without a serial, it runs on a new virtual board, which is deleted afterwards."""

    serial: str | None = None
    device: str = "nnsl-cpu"
    filter: str = "*"
    out: Path = Path("nnsl-results")
    mode: Mode = Mode.HAL
    cases: Path | None = None
    test_seconds: float = DEFAULT_TEST_SECONDS


class Progress:
    """Hears how a bring-up goes. This one says nothing."""

    def step(self, text: str) -> None:
        """A step has begun."""

    def selected(self, count: int) -> None:
        """So many tests are about to run."""

    def finished(self, result: TestResult) -> None:
        """A test has ended."""


def installed_bundle(device: str) -> Bundle:
    """Return nnsl's own binaries, which are built for this machine, with what a device needs."""
    binaries = (
        binary_path(each)
        for each in (Binary.LIBRARY, Binary.SERVICE, Binary.CLIENT, Binary.CONFORMANCE)
    )
    library, service, client, conformance = binaries
    return Bundle(
        f"linux-{platform.machine()}",
        library,
        service,
        client,
        conformance,
        sdk.files_for_device(device),
    )


def bring_up(job: Bringup, progress: Progress | None = None) -> Run:
    """Run the job, and write its reports to `job.out`."""
    progress = progress or Progress()
    # A report from an earlier run must not pass for this one's.
    try:
        job.out.mkdir(parents=True, exist_ok=True)
        for name in _REPORT_FILES:
            (job.out / name).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write reports to {job.out}: {error.strerror}") from error
    bundle, cases = installed_bundle(job.device), _case_files(job.cases)
    with _board(job.serial, progress) as (board, journal):
        deployed = deploy(board, journal, bundle, job.mode, job.device, progress.step)
        for file in cases:
            journal.install(file)
        progress.step(f"Starting the service for {job.device} in {job.mode} mode")
        service = Service(board, job.mode)
        service.start(job.device)
        results = _run_tests(
            job, board, service, ["--cases", str(cases[0].path.parent)] if cases else [], progress
        )
        facts = _facts(job, board, bundle, deployed.device_version)
        problems = _collect_proof(job, service, facts)
    run = Run(facts, results, problems)
    write_reports(run, job.out)
    return run


def _case_files(source: Path | None) -> list[BoardFile]:
    if source is None:
        return []
    paths = sorted(source.glob("*.cases")) if source.is_dir() else [source] * source.is_file()
    if not paths:
        raise InputError(f"{source} holds no .cases file; `nnsl vectors import` makes those")
    # A folder for each set, so that cases of an earlier run do not join in.
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:12]
    folder = WORK_FOLDER / f"cases-{digest}"
    return [BoardFile(folder / f"{number:05}.cases", path) for number, path in enumerate(paths)]


@contextmanager
def _board(serial: str | None, progress: Progress) -> Iterator[tuple[Board, Journal]]:
    if serial:
        board = Board(serial)
        board.info()  # names the cause at once if there is no such board
        board.wait_for_boot()
        with open_journal(board, journals_dir()) as journal:
            yield board, journal
        return
    if (server := AdbServer()).is_running() and (attached := server.boards()):
        progress.step(f"No board is named, so {', '.join(attached)} will not be touched")
    progress.step("Starting a virtual board")
    with (
        temporary_board(boards_dir()) as board,
        TemporaryDirectory() as journals,
        open_journal(board, Path(journals)) as journal,
    ):
        yield board, journal


def _run_tests(
    job: Bringup, board: Board, service: Service, arguments: list[str], progress: Progress
) -> list[TestResult]:
    suite = GtestBinary(
        board,
        CONFORMANCE,
        ["--device", INSTANCE, *arguments],
        service.client_environment,
        job.test_seconds,
    )
    names = suite.select(job.filter)
    progress.selected(len(names))
    results = []
    for result in suite.run(names):
        results.append(result)
        progress.finished(result)
    return results


def _facts(job: Bringup, board: Board, bundle: Bundle, device_version: str) -> dict[str, str]:
    info = board.info()
    npu = "simulated" if "simulator" in device_version else "hardware"
    return {
        "suite": "nnsl-conformance",
        "suite_sha256": BoardFile(CONFORMANCE, bundle.conformance).state().sha256,
        "filter": job.filter,
        "mode": job.mode.value,
        "board": info.kind,
        "serial": info.serial,
        "fingerprint": info.fingerprint,
        "instance": INSTANCE,
        "device": job.device,
        "device_version": device_version,
        "npu": "none" if job.device.startswith("nnsl-") else npu,
    }


def _collect_proof(job: Bringup, service: Service, facts: dict[str, str]) -> list[str]:
    """Save the service's trace and log, add what ran where to the facts, and return problems."""
    try:
        trace, log, is_running = service.trace(), service.log(), service.is_running()
    except BoardError as error:
        return [f"the trace cannot be read: {error}"]
    (job.out / "trace.jsonl").write_bytes(trace)
    (job.out / "service.log").write_text(log)
    executions = executions_by_device(trace)
    facts["executions"] = str(executions.pop(job.device, 0))
    problems = [
        f"{count} executions ran on {other}, not on {job.device}"
        for other, count in executions.items()
    ]
    return (
        problems if is_running else [*problems, "the service ended during the run; see service.log"]
    )
