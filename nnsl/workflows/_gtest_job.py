"""The settings of a run of a gtest binary, and the checks that need no board."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cts_runner.baseline import Baseline
from cts_runner.progress_log import LOG_NAME
from cts_runner.reports import REPORT_NAMES
from cts_runner.shards import MAX_SHARDS
from cts_runner.worker import Limits
from nnsl.errors import InputError
from nnsl.workflows.config import Selection
from nnsl.workflows.gtest_names import check_choices
from nnsl.workflows.results_folder import refuse_overwriting

TRACE_NAME, SERVICE_LOG_NAME = "trace.jsonl", "service.log"
# Every file that a run writes into its folder.
RUN_FILES = (*REPORT_NAMES, LOG_NAME, TRACE_NAME, SERVICE_LOG_NAME)
ANDROID_SUITES = {"VtsHalNeuralnetworks": "VTS", "CtsNNAPITestCases": "CTS"}


@dataclass(frozen=True)
class TestJob:
    """The settings of one run of a gtest binary.

    `binary` is a file on this machine, or else one on the boards. `shard` is (index, count), with
    the index counted from 1. A test that passes anywhere but on `required_device` fails.

    With `own_drivers`, the boards' own NNAPI drivers are tested over binder, and any deployment is
    ignored. `instances` keeps only the tests of those AIDL instances. `label` is the user's
    own name for the build, such as a commit.

    With `direct`, no HAL takes part: the binary gets nnsl's libneuralnetworks.so, and `instances`
    names the devices that it offers. These are nnsl's own, or those of the support library
    `library`. `bundle` supplies the binaries in place of this installation or a deployment.
    """

    __test__ = False  # for pytest, which collects classes by this name

    binary: Path
    arguments: Sequence[str] = ()
    selection: Selection = field(default_factory=Selection)
    out: Path = Path("nnsl-results")
    limits: Limits = field(default_factory=Limits)
    retries: int = 0
    resume: bool = False
    shard: tuple[int, int] | None = None
    required_device: str | None = None
    baseline: Path | None = None
    updates_baseline: bool = False
    own_drivers: bool = False
    instances: Sequence[str] = ()
    label: str | None = None
    direct: bool = False
    library: Path | None = None
    bundle: Path | None = None

    @property
    def suite(self) -> str:
        """What reports call the binary: `VTS` or `CTS` for Android's suites, else its file name."""
        name = self.binary.name
        return next(
            (suite for start, suite in ANDROID_SUITES.items() if name.startswith(start)), name
        )


def check_job(job: TestJob) -> None:
    """Raise InputError for all that is wrong with a job and shows without running anything."""
    check_choices(job.selection.operations, job.selection.types)
    _check_direct(job)
    if job.shard and not 1 <= job.shard[0] <= job.shard[1] <= MAX_SHARDS:
        raise InputError(f"a shard is I/N with I from 1 to N, and N up to {MAX_SHARDS:,}")
    if job.resume and not (job.out / LOG_NAME).exists():
        raise InputError(f"{job.out} holds no run to resume")
    if job.updates_baseline:
        _check_writable_baseline(job)
    read_baseline(job)
    refuse_overwriting(job.out, RUN_FILES, filter(None, [job.binary, job.baseline]))


def read_baseline(job: TestJob) -> Baseline | None:
    """Return a job's baseline, which is empty if the job is about to record the first one."""
    if job.baseline and job.updates_baseline and not job.baseline.exists():
        return Baseline.empty(job.suite)
    return Baseline.read(job.baseline, job.suite) if job.baseline else None


def _check_direct(job: TestJob) -> None:
    if job.library and not job.direct:
        raise InputError("--library needs --direct; to test it behind a service, deploy it first")
    if job.direct and job.own_drivers:
        raise InputError("--driver tests a board's HAL, so it does not go with --direct")
    if job.direct and job.suite == "VTS":
        raise InputError("VTS tests a HAL over binder, so it cannot run with --direct")


def _check_writable_baseline(job: TestJob) -> None:
    if not job.baseline:
        raise InputError("--update-baseline needs --baseline")
    path, out = job.baseline.resolve(), job.out.resolve()
    if path.parent == out and path.name in RUN_FILES:
        raise InputError(f"{job.baseline} is the name of a report, so it cannot be the baseline")
    is_to_be_made = not path.parent.exists() and out.is_relative_to(path.parent)
    if not is_to_be_made and not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        cause = "is read-only" if path.parent.is_dir() else "does not exist"
        raise InputError(f"cannot write the baseline {job.baseline}: its folder {cause}")
