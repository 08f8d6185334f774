"""Making a board ready for a run of a gtest binary, and finding the facts about it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from cts_runner.board_target import BoardTarget
from devboard import BoardError
from devboard.journal import Journal
from devboard.layout import Deployment, Mode, NpuKind
from devboard.rollback import restore_properties
from nnsl.errors import InputError
from nnsl.workflows._build_facts import board_build
from nnsl.workflows._gtest_direct import direct_on_board
from nnsl.workflows._gtest_job import ANDROID_SUITES, TestJob
from nnsl.workflows._gtest_placement import is_own_suite, place_binary, place_client

_FIRST_LEVEL_WITH_ENABLED_DEVICES = 33


@contextmanager
def board_target(job: TestJob, journal: Journal) -> Iterator[tuple[BoardTarget, dict[str, str]]]:
    """Put the binary on a board, and yield its target with the facts for a report.

    Any system property that the job sets is restored when the context ends.
    """
    with (_direct_target if job.direct else _served_target)(job, journal) as (target, facts):
        try:
            info = journal.board.info()
            place = {
                "board": info.kind,
                "serial": journal.board.name,
                "fingerprint": info.fingerprint,
                "abi": info.abis[0],
            }
            yield target, place | facts
        finally:
            with suppress(BoardError):
                target.remove_files()


@contextmanager
def _direct_target(job: TestJob, journal: Journal) -> Iterator[tuple[BoardTarget, dict[str, str]]]:
    direct = direct_on_board(job, journal)
    path, sha256 = place_binary(job.binary, journal, for_driver=False)
    target = BoardTarget(journal, path, direct.arguments, direct.environment, direct=True)
    target.is_traced = direct.is_traced
    build = board_build(journal.board, direct.deployment, ())
    build.pop("service_sha256", None)
    yield target, {"suite_sha256": sha256, **direct.facts, **build}


@contextmanager
def _served_target(job: TestJob, journal: Journal) -> Iterator[tuple[BoardTarget, dict[str, str]]]:
    board = journal.board
    advice = "; --direct runs it without a HAL" if job.suite == "CTS" else ""
    if not board.is_android and (job.own_drivers or job.suite in ANDROID_SUITES.values()):
        needs_binder = "--driver" if job.own_drivers else job.suite
        raise InputError(
            f"{needs_binder} needs Android's binder, and {board.name} runs Linux{advice}"
        )
    deployment = None if job.own_drivers else Deployment.read(board)
    if job.suite in ANDROID_SUITES.values() and deployment and deployment.mode is Mode.SOCKET:
        raise InputError(
            f"{job.suite} speaks binder, and {board.serial} has the service in socket mode{advice}"
        )
    restore_properties(journal)  # A run that was killed may have left some set.
    path, sha256 = place_binary(job.binary, journal, for_driver=job.own_drivers)
    try:
        environment = _environment(job, deployment)
        properties = _properties(job, journal, deployment)
        target = BoardTarget(
            journal, path, job.arguments, environment, properties, own_drivers=job.own_drivers
        )
        facts = {"suite_sha256": sha256, "mode": "not deployed by nnsl"}
        if deployment:
            facts |= _service_facts(deployment)
        elif job.own_drivers:
            facts |= _driver_facts(job, journal, target)
        yield target, facts | board_build(board, deployment, job.arguments)
    finally:
        # If the board is gone, the journal keeps the properties for the next run to restore.
        with suppress(BoardError):
            restore_properties(journal)


def _environment(job: TestJob, deployment: Deployment | None) -> dict[str, str]:
    """Keep our suite's client from opening, and perhaps waiting for, drivers that it won't test."""
    instances = job.instances or (deployment.instances if deployment else ())
    uses_client = not any(each.startswith("--library") for each in job.arguments)
    if instances and uses_client and is_own_suite(job.binary):
        return {"NNSL_DEVICES": ",".join(instances)}
    return {}


def _properties(job: TestJob, journal: Journal, deployment: Deployment | None) -> dict[str, str]:
    """Return the properties that steer Android's runtime to the required device under CTS.

    They prove nothing: only the trace shows where a test ran.
    """
    if job.suite != "CTS" or not job.required_device:
        return {}
    info = journal.board.info()
    if not info.debuggable:
        return {}
    properties = {"debug.nn.partition": "2", "debug.nn.cpuonly": "0"}
    served = deployment.instances if deployment else {}
    names = [name for name, device in served.items() if device == job.required_device]
    if names and info.api_level >= _FIRST_LEVEL_WITH_ENABLED_DEVICES:
        pattern = "|".join(name.replace(".", r"\.") for name in names)
        properties["debug.nn.enabled-devices"] = pattern
    return properties


def _service_facts(deployment: Deployment) -> dict[str, str]:
    return {
        "mode": deployment.mode.value,
        "service": deployment.how_started,
        "instance": ", ".join(deployment.instances),
        "device": ", ".join(deployment.versions),
        "device_version": ", ".join(deployment.versions.values()),
        "npu": deployment.npu.value,
    }


def _driver_facts(job: TestJob, journal: Journal, target: BoardTarget) -> dict[str, str]:
    """Make sure that a board has a driver of its own to test, and return the facts about it."""
    names, versions = target.instances, {}
    if is_own_suite(job.binary) and job.binary.is_file():
        listing = place_client(job.binary, journal)
        names, versions = listing.names, {each.name: each.version for each in listing.devices}
        if not names and target.instances:
            reasons = "; ".join(f"{name}: {why}" for name, why in listing.absent.items())
            raise BoardError(f"no NNAPI driver on {target.name} answers: {reasons}")
    if not names:
        raise BoardError(
            f"{target.name} runs no NNAPI driver with the AIDL interface, and one with only HIDL "
            "cannot be reached; `nnsl vintf list -s SERIAL` shows what it declares"
        )
    if unknown := [name for name in job.instances if name not in names]:
        raise InputError(f"{target.name} has no driver {unknown[0]!r}; it has {', '.join(names)}")
    tested = list(job.instances) or names
    facts = {"mode": "the board's own driver", "instance": ", ".join(tested)}
    if versions:
        facts["device_version"] = ", ".join(versions[name] for name in tested)
    # The AIDL interface has no way to ask a driver whether it is simulated.
    return facts | {"npu": NpuKind.UNVERIFIED.value}
