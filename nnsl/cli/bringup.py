"""`nnsl bringup`: deploying and testing in one command."""

from pathlib import Path
from typing import Annotated

import typer

from cts_runner.worker import Limits
from devboard.layout import Mode
from nnsl.cli import options
from nnsl.cli.display import Display, finish
from nnsl.cli.testing import selection_of
from nnsl.workflows.bringup import Bringup, bring_up
from nnsl.workflows.deploying import Deploy
from nnsl.workflows.gtest_runs import TestJob

commands = typer.Typer()

_OURS, _NOT_OURS = options.overriding("vts", "cts"), options.overriding("cases")


@commands.command()
def bringup(
    serial: options.Serial = None,
    devices: options.Devices = None,
    filter: options.Filter = None,
    subset: options.Subset = None,
    out: options.Out = Path("nnsl-results"),
    mode: options.ServiceMode = Mode.HAL,
    bundle: options.BundleFolder = None,
    service_binary: options.ServiceBinary = None,
    vts: Annotated[
        Path | None, typer.Option(help="VtsHalNeuralnetworksTargetTest.", callback=_NOT_OURS)
    ] = None,
    cts: Annotated[
        Path | None, typer.Option(help="CtsNNAPITestCases64.", callback=_NOT_OURS)
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(help="Cases from `nnsl vectors import`.", callback=_OURS)
    ] = None,
    library: options.ServedLibrary = None,
    library_name: options.LibraryName = None,
    vendor_files: options.VendorFiles = None,
    retire: options.Retire = False,
    permissive: options.Permissive = False,
    required_device: options.RequiredDevice = None,
    baseline: options.BaselineFile = None,
    timeout: options.Timeout = Limits.test_seconds,
    yes: options.Yes = False,
    as_json: options.Json = False,
    label: options.Label = None,
    systemd: options.Systemd = False,
    recovery_timeout: options.RecoveryTimeout = Limits.recovery_seconds,
    power_cycle: options.PowerCycle = None,
) -> None:
    """Deploy the library and its service, run tests against it, and report."""
    deploy = Deploy(
        devices=devices or (),
        mode=mode,
        bundle=bundle,
        service_binary=service_binary,
        library=library,
        library_name=library_name,
        vendor_files=vendor_files or (),
        retire_old_driver=retire,
        permissive=permissive,
        yes=yes,
        systemd=systemd,
    )
    tests = TestJob(
        Path(),
        selection=selection_of(filter, subset),
        out=out,
        limits=Limits(timeout, recovery_timeout, power_cycle),
        required_device=required_device,
        baseline=baseline,
        label=label,
    )
    suites = tuple(path for path in (vts, cts) if path)
    with Display(as_json) as display:
        runs = bring_up(Bringup(serial, deploy, tests, suites, cases), display)
    finish(runs, as_json)
