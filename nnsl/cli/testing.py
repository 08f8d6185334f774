"""`nnsl test`."""

import importlib
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from cts_runner.worker import Limits
from devboard.bundle import Bundle
from nnsl.cli import options
from nnsl.cli.display import Display, finish
from nnsl.cli.options import Option
from nnsl.errors import InputError
from nnsl.workflows.config import Selection, read_subset
from nnsl.workflows.gtest_runs import TestJob, run_locally, run_on_boards

commands = typer.Typer()

Words = list[str] | None


def __getattr__(name: str) -> object:
    """Release 1f43a07 had `diff` and `report` here. `nnsl test` must not wait for their module."""
    if name not in ("diff", "report"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("nnsl.cli.reports"), name)


def selection_of(filter: str | None, subset: str | None) -> Selection:
    """Return the tests that `--filter` and `--subset` choose. A filter replaces the subset's."""
    selection = read_subset(subset) if subset else Selection()
    return selection if filter is None else replace(selection, filter=filter)


def _boards(context: typer.Context, option: typer.CallbackParam, serials: Words) -> Words:
    """A typed -s beats nnsl.toml's `local`, while --local beats ANDROID_SERIAL."""
    options.overriding("local")(context, option, serials)
    source = context.get_parameter_source("serials")
    if source and source.name == "ENVIRONMENT":
        is_local = context.params.get("local") or (context.default_map or {}).get("local") == "True"
        return None if is_local else serials
    return serials


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard takes I/N with I from 1 to N, not {text!r}")
    return int(match[1]), int(match[2])


@commands.command()
def test(
    binary: Annotated[Path, typer.Argument(help="A gtest binary, here or on the board.")],
    after_dashes: Annotated[Words, typer.Argument(metavar="[-- ARGUMENTS]")] = None,
    serials: Annotated[
        Words,
        Option(
            "-s", "--serial", envvar="ANDROID_SERIAL", help="A board; may repeat.", callback=_boards
        ),
    ] = None,
    local: Annotated[
        bool,
        Option(
            "--local",
            help="Run on this machine.",
            callback=options.overriding("serials", "driver", "instances"),
        ),
    ] = False,
    filter: options.Filter = None,
    subset: options.Subset = None,
    operations: Annotated[
        Words, Option("--operation", help="Only tests of it, such as CONV_2D.")
    ] = None,
    types: Annotated[Words, Option("--type", help="Only tests of it, such as uint8.")] = None,
    arguments: Annotated[Words, Option("--arg", help="An argument for the binary.")] = None,
    out: options.Out = Path("nnsl-results"),
    timeout: options.Timeout = Limits.test_seconds,
    recovery_timeout: options.RecoveryTimeout = Limits.recovery_seconds,
    retries: Annotated[int, Option(min=0, help="How often to run a failed test again.")] = 0,
    resume: Annotated[
        bool, Option("--resume", help="Continue the interrupted run in --out.")
    ] = False,
    shard: Annotated[
        str | None, Option(metavar="I/N", help="Run every Nth test, from the Ith.")
    ] = None,
    required_device: options.RequiredDevice = None,
    baseline: options.BaselineFile = None,
    update_baseline: Annotated[
        bool, Option("--update-baseline", help="Rewrite the baseline to expect this run.")
    ] = False,
    as_json: options.Json = False,
    driver: Annotated[
        bool, Option("--driver", help="Test the board's own NNAPI drivers, over binder.")
    ] = False,
    instances: Annotated[
        Words,
        Option(
            "--device",
            help="Test only this AIDL instance, or with --direct this device; may repeat.",
        ),
    ] = None,
    bundle: Annotated[
        Path | None, Option(help="A folder from `nnsl build`, for BINARY and for --direct.")
    ] = None,
    label: options.Label = None,
    power_cycle: options.PowerCycle = None,
    direct: Annotated[
        bool,
        Option(
            "--direct",
            help="Use nnsl's libneuralnetworks.so and no HAL. Without -s, run here.",
            callback=options.overriding("driver"),
        ),
    ] = False,
    library: Annotated[
        Path | None, Option(help="With --direct, the support library to test in place of nnsl's.")
    ] = None,
) -> None:
    """Run a gtest binary on boards, or on this machine."""
    if local and serials:
        raise InputError("--local and -s both say where to run; give only one of them")
    if bundle and not (direct and binary.is_file()):
        binary = Bundle.load(bundle).conformance.parent / binary
    selection = selection_of(filter, subset)
    selection = Selection(
        selection.filter, operations or selection.operations, types or selection.types
    )
    words = [*(arguments or ()), *(after_dashes or ())]
    if own := [word for word in words if word.startswith("--gtest_")]:
        raise InputError(f"the runner sets gtest's flags itself, so it cannot pass {own[0]}")
    job = TestJob(
        binary,
        words,
        selection,
        out,
        Limits(timeout, recovery_timeout, power_cycle),
        retries,
        resume,
        _shard(shard) if shard else None,
        required_device,
        baseline,
        update_baseline,
        own_drivers=driver,
        instances=instances or (),
        label=label,
        direct=direct,
        library=library,
        bundle=bundle if direct else None,
    )
    is_here = local or (direct and not serials)
    with Display(as_json) as display:
        run = run_locally(job, display) if is_here else run_on_boards(job, serials or (), display)
    finish({out: run}, as_json)
