"""Direct runs, in which a suite loads the support library into its own process, with no HAL.

CTS and other programs of the NDK get nnsl's libneuralnetworks.so in place of Android's. The suites
that speak to a support library themselves are simply given its path.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath

from devboard.bundle import Bundle
from devboard.errors import ListingError
from devboard.files import BoardFile, file_states
from devboard.journal import Journal
from devboard.layout import Deployment, Mode, runtime_folder
from devboard.listing import DeviceListing, list_devices
from devboard.plan import Request, check_request
from devboard.storage import file_sha256
from devboard.transports import LocalTransport, Transport
from nnsl.environment.host_bundle import installed_bundle
from nnsl.errors import InputError
from nnsl.workflows._gtest_job import TestJob
from nnsl.workflows._gtest_placement import install, is_own_suite

_RUNTIME_NAME = "libneuralnetworks.so"
_AOSP_LIBRARY_SUITE = "NeuralNetworksSupportLibraryTest"


@dataclass(frozen=True)
class DirectRun:
    """What a binary needs for a direct run, and what a report says of it.

    `library` is the path of the support library under test, where the binary runs. `deployment`
    describes it in the terms of a deployed one, although no service serves it.
    """

    arguments: Sequence[str]
    environment: Mapping[str, str]
    is_traced: bool
    deployment: Deployment
    facts: Mapping[str, str]


@dataclass(frozen=True)
class _Files:
    """The files of a direct run, by their paths where it runs.

    `is_built_in` says that `library` has the same devices as the runtime holds itself.
    """

    runtime: PurePath
    service: PurePath
    library: PurePath
    is_built_in: bool


def direct_here(job: TestJob) -> DirectRun:
    """Prepare a direct run on this machine. Raises InputError if the library is of no use."""
    bundle = Bundle.load(job.bundle) if job.bundle else installed_bundle()
    named = job.library or os.environ.get("NNSL_LIBRARY")
    if named and not Path(named).is_file():
        raise InputError(f"there is no support library {named}")
    runtime = _runtime_of(bundle).absolute()
    library = Path(named or bundle.library).absolute()
    files = _Files(runtime, bundle.service.absolute(), library, not named)
    devices = _wanted_devices(job) or os.environ.get("NNSL_DEVICES", "").replace(",", " ").split()
    inherited = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
    run = _prepared(job, LocalTransport(), files, devices, inherited)
    environment = dict(run.environment)
    # A program's own DT_RPATH beats LD_LIBRARY_PATH. The list to preload cannot hold a space.
    if " " not in str(runtime) and not _loads_library_itself(job):
        environment["LD_PRELOAD"] = f"{os.environ.get('LD_PRELOAD', '')} {runtime}".strip()
    facts = {**run.facts, "runtime_sha256": file_sha256(runtime)}
    return replace(run, environment=environment, facts=facts)


def direct_on_board(job: TestJob, journal: Journal) -> DirectRun:
    """Prepare a direct run on a board, and push what it needs.

    Without a bundle in the job, a deployment supplies the runtime, the library and its devices.
    """
    board = journal.board
    deployment = None if job.bundle else Deployment.read(board)
    runtime = runtime_folder(board) / _RUNTIME_NAME
    devices = _wanted_devices(job)
    if deployment and file_states(board, [runtime])[0]:
        library = PurePosixPath(deployment.library)
        files = _Files(runtime, board.paths.service, library, False)
        environment = deployment.environment
        if not job.library:
            devices = devices or list(deployment.versions)
    else:
        bundle = Bundle.load(job.bundle) if job.bundle else installed_bundle(*devices)
        files, environment = _push_bundle(bundle, journal), {}
    if job.library:
        files = replace(files, library=_place_library(job.library, journal), is_built_in=False)
    run = _prepared(job, board.transport, files, devices, environment)
    state = file_states(board, [PurePosixPath(files.runtime)])[0]
    facts = {**run.facts, "runtime_sha256": state.sha256 if state else ""}
    folder = "" if board.is_android else str(board.paths.work)
    return replace(run, deployment=replace(run.deployment, folder=folder), facts=facts)


def _runtime_of(bundle: Bundle) -> Path:
    if not bundle.runtime:
        raise InputError(f"this bundle has no {_RUNTIME_NAME}; make it again with `nnsl build`")
    return bundle.runtime


def _wanted_devices(job: TestJob) -> Sequence[str]:
    """With a required device, no other may take its work, except the runtime's own CPU device."""
    return job.instances or ([job.required_device] if job.required_device else [])


def _direct_folder(journal: Journal) -> PurePosixPath:
    """A running service may have the deployment's files mapped, so these lie apart from them."""
    return journal.board.paths.work / "direct"


def _push_bundle(bundle: Bundle, journal: Journal) -> _Files:
    check_request(journal.board, Request(bundle, Mode.SOCKET))
    folder = _direct_folder(journal)
    own = [_runtime_of(bundle), bundle.service, bundle.library]
    for name, path in {**bundle.beside_library, **{each.name: each for each in own}}.items():
        install(BoardFile(folder / name, path, 0o755), journal)
    runtime, service, library = (folder / each.name for each in own)
    return _Files(runtime, service, library, True)


def _place_library(library: Path, journal: Journal) -> PurePosixPath:
    """A path that is no file on this machine names one on the board."""
    if library.is_file():
        path = _direct_folder(journal) / library.name
        if library.name == _RUNTIME_NAME:
            raise InputError(f"a support library cannot have the name {_RUNTIME_NAME}")
        install(BoardFile(path, library, 0o755), journal)
    elif not file_states(journal.board, [path := PurePosixPath(library)])[0]:
        raise InputError(f"{library} is no file here, and none on {journal.board.serial}")
    return path


def _loads_library_itself(job: TestJob) -> bool:
    return is_own_suite(job.binary) or job.binary.name.startswith(_AOSP_LIBRARY_SUITE)


def _prepared(
    job: TestJob,
    transport: Transport,
    files: _Files,
    devices: Sequence[str],
    inherited: Mapping[str, str],
) -> DirectRun:
    folders = [str(files.runtime.parent), str(files.library.parent)]
    folders += filter(None, inherited.get("LD_LIBRARY_PATH", "").split(":"))
    environment = {
        **inherited,
        "LD_LIBRARY_PATH": ":".join(dict.fromkeys(folders)),
        "NNSL_LIBRARY": "" if files.is_built_in else str(files.library),
        "NNSL_DEVICES": ",".join(devices),
    }
    listing = _listed(transport, files, environment, devices)
    tested = [each for each in listing.devices if not devices or each.name in devices]
    deployment = Deployment(
        Mode.SOCKET,
        str(files.library),
        versions={each.name: each.version for each in tested},
        traces=listing.traces,
        types={each.name: each.type for each in tested},
        simulated={each.name: each.simulated for each in tested},
        qnn_folder=inherited.get("NNSL_QNN_SDK", ""),
    )
    facts = {
        "mode": "direct",
        "hal": "no HAL took part",
        "device": ", ".join(deployment.versions),
        "device_version": ", ".join(deployment.versions.values()),
        "npu": deployment.npu.value,
    }
    is_traced = listing.traces or not _loads_library_itself(job)
    return DirectRun(_arguments(job, files, devices), environment, is_traced, deployment, facts)


def _listed(
    transport: Transport, files: _Files, environment: Mapping[str, str], devices: Sequence[str]
) -> DeviceListing:
    """Load the library once before the run, so that its faults are not blamed on every test."""
    try:
        listing = list_devices(transport, str(files.service), str(files.library), env=environment)
        if unknown := [name for name in devices if name not in listing.names]:
            # Only without the setting does the library list the devices that the user could name.
            everything = {**environment, "NNSL_DEVICES": ""}
            listing = list_devices(
                transport, str(files.service), str(files.library), env=everything
            )
            reason = (
                listing.absent.get(unknown[0]) or f"it has {', '.join(listing.names) or 'none'}"
            )
            raise InputError(f"{files.library} offers no device {unknown[0]!r}: {reason}")
    except ListingError as error:
        raise InputError(f"{files.library} cannot be tested: {error}") from error
    if not listing.devices:
        raise InputError(f"{files.library} has no device")
    return listing


def _arguments(job: TestJob, files: _Files, devices: Sequence[str]) -> Sequence[str]:
    if is_own_suite(job.binary):
        named = (f"--device={name}" for name in devices)
        return [f"--library={files.library}", *named, *job.arguments]
    return [str(files.library), *job.arguments] if _loads_library_itself(job) else job.arguments
