"""`nnsl bench`."""

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cts_runner.results import printable
from devboard.storage import write_atomically
from nnsl.analysis import bench as timing
from nnsl.analysis.benchmark_model import FallbackError, ToolResult, run_tool
from nnsl.analysis.overwriting import check_not_overwritten
from nnsl.analysis.pipeline import Loading, counted, open_model
from nnsl.analysis.probe import DEFAULT_SECONDS, Place, default_device
from nnsl.analysis.soak import DEFAULT_MAX_GROWTH
from nnsl.analysis.split_bench import SplitBenchmark, bench_split
from nnsl.cli._soak import SoakJob
from nnsl.cli.model_options import (
    MAX_LISTED_OPERATIONS,
    Device,
    Driver,
    EveryOperation,
    FromBundle,
    Image,
    InputFiles,
    Library,
    ModelFile,
    OnBoard,
    Relaxed,
    RunTimeout,
    Shapes,
    Signature,
    Split,
)
from nnsl.cli.options import Json, Option, print_json
from nnsl.cli.status import ExitStatus
from nnsl.errors import InputError
from nnsl.importers.inputs import model_inputs

commands = typer.Typer()

_SLOWEST_LISTED = 10


@commands.command()
def bench(
    model: ModelFile,
    flags: Annotated[
        list[str] | None, typer.Argument(help="After `--`, further flags for benchmark_model.")
    ] = None,
    device: Device = None,
    tool: Annotated[
        Path | None,
        Option("--benchmark-model", help="Time the model with this build of TFLite's tool."),
    ] = None,
    runs: Annotated[
        int, Option(min=1, max=timing.MAX_RUNS, help="How many runs to time.")
    ] = timing.Plan.runs,
    warm_up: Annotated[
        int, Option(min=0, max=timing.MAX_RUNS, help="How many untimed runs come first.")
    ] = timing.Plan.warm_ups,
    seconds: Annotated[
        float,
        Option(min=0, max=timing.MAX_SECONDS, help="Stop timing early after this many seconds."),
    ] = timing.Plan.seconds,
    timeout: RunTimeout = DEFAULT_SECONDS,
    trace: Annotated[Path | None, Option(help="Write a Perfetto trace to this file.")] = None,
    image: Image = None,
    files: InputFiles = None,
    relaxed: Relaxed = False,
    library: Library = None,
    serial: OnBoard = None,
    as_json: Json = False,
    driver: Driver = False,
    bundle: FromBundle = None,
    lists_all: EveryOperation = False,
    soak: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Run this long instead; watch outputs, memory and drift."),
    ] = None,
    plot: Annotated[Path | None, Option(help="Draw the soak into this SVG file.")] = None,
    max_growth: Annotated[
        float, Option(min=0, metavar="MB", help="Fail a soak whose memory grows by more.")
    ] = DEFAULT_MAX_GROWTH,
    max_drift: Annotated[
        float | None,
        Option(min=0, help="Fail a soak whose runs slow down by more than this share."),
    ] = None,
    uses_delegate: Annotated[
        bool, Option("--delegate", help="Let benchmark_model load nnsl's delegate, not use NNAPI.")
    ] = False,
    split: Split = False,
    signature: Signature = None,
    shapes: Shapes = None,
) -> None:
    """Time a model on a device: its compilation, its runs and each operation."""
    check_not_overwritten([model, image, library, *(files or ())], [trace, plot])
    if soak is None and (plot or max_drift is not None):
        raise InputError("--plot and --max-drift go with --soak")
    if soak is not None and (tool or trace or split):
        raise InputError("--benchmark-model, --trace and --split do not go with --soak")
    place = Place(library, serial, timeout, bundle, driver)
    device = device or default_device(place)
    plan = timing.Plan(warm_up, runs, seconds)
    if tool:
        if trace or image or files:
            raise InputError("--trace, --image and --input do not go with --benchmark-model")
        try:
            result = run_tool(
                tool,
                model,
                device,
                place,
                plan,
                relaxed=relaxed,
                flags=flags or (),
                uses_delegate=uses_delegate,
                signature=signature,
                shapes=shapes or (),
            )
        except FallbackError as error:
            typer.echo(printable(f"nnsl: {error}"), err=True)
            raise typer.Exit(ExitStatus.FAILED) from None
        if as_json:
            print_json({"device": device} | asdict(result))
        else:
            _print_tool(result, device)
        return
    if flags or uses_delegate:
        option = flags[0] if flags else "--delegate"
        raise InputError(f"{option} is for benchmark_model: name it with --benchmark-model")
    pipeline = open_model(
        model, Loading(signature, shapes or (), relaxed, split), image, files or ()
    )
    pipeline = pipeline.suited_to(device, place)
    given = model_inputs(pipeline.outline, image, files or ())
    if split and (shared := bench_split(pipeline, given, device, place, plan)):
        _report_split(shared, pipeline.in_litert, device, as_json)
        if trace:
            typer.echo("nnsl: a split model has no trace, so none is written", err=True)
        return
    piece = pipeline.only_piece(given)
    loaded, inputs = piece.model, piece.inputs
    if soak is not None:
        job = SoakJob(soak, max_growth, max_drift, plot, model.name, as_json)
        raise typer.Exit(job.run(loaded, inputs, device, place))
    found = timing.bench(loaded, inputs, device, place, plan)
    if as_json:
        print_json({"device": device} | _document(found))
    else:
        _print_operations(found, len(loaded.operations), lists_all)
        _print_times(found, device)
    if trace:
        write_atomically(trace, json.dumps(timing.perfetto_trace(found, device)))


def _document(found: timing.Benchmark) -> dict[str, object]:
    document = asdict(found) | {"percentiles": found.percentiles()}
    del document["profile"]
    return document


def _report_split(found: SplitBenchmark, in_litert: list[str], device: str, as_json: bool) -> None:
    if as_json:
        on_cpu = [name for piece in found.pieces for name in piece.on_cpu]
        shares = {"on_cpu": on_cpu, "in_litert": in_litert, "litert_seconds": found.litert_seconds}
        pieces = [asdict(each) for each in found.pieces]
        print_json({"device": device, **_document(found.total), **shares, "pieces": pieces})
        return
    print("The model is split. Its parts are timed apart, without the copies between them:")
    for number, piece in enumerate(found.pieces):
        helped = f", of which nnsl-cpu ran {counted(piece.on_cpu)}" if piece.on_cpu else ""
        ran = f"piece {number}: {piece.operations} operation(s){helped}"
        print(f"{piece.seconds * 1e3:10.3f} ms  {ran}")
    if in_litert:
        ran = f"LiteRT, on this machine: {counted(in_litert)}"
        print(printable(f"{found.litert_seconds * 1e3:10.3f} ms  {ran}"))
    print(f"Cold start: {_start_times(found.total.cold)}")
    times = _listed(found.total.percentiles())
    print(f"{device} and the CPU, {len(found.total.run_seconds)} runs, in ms: {times}")


def _listed(times: dict[str, float]) -> str:
    return ", ".join(f"{name} {seconds * 1e3:.3f}" for name, seconds in times.items())


def _print_operations(found: timing.Benchmark, count: int, lists_all: bool) -> None:
    if not found.operations:
        print("The device does not tell the time of each operation.")
        return
    total = sum(each.seconds for each in found.operations) or 1
    by_type: dict[str, float] = defaultdict(float)
    for each in found.operations:
        by_type[each.type] += each.seconds
    listed = found.operations
    if not lists_all and len(listed) > MAX_LISTED_OPERATIONS:
        listed = sorted(listed, key=lambda each: -each.seconds)[:_SLOWEST_LISTED]
        print(f"The slowest {len(listed)} of {len(found.operations)} operations; --all lists each.")
    print(f"{'#':>4} {'operation':<29}{'output':<28}{'ms':>9}{'share':>8}")
    for each in listed:
        times = f"{each.seconds * 1e3:9.4f}{each.seconds / total:8.1%}"
        print(f"{each.index:4} {each.type:<29}{each.output:<28}{times}")
    for name, seconds in sorted(by_type.items(), key=lambda pair: -pair[1]):
        print(f"{'all':>4} {name:<57}{seconds * 1e3:9.4f}{seconds / total:8.1%}")
    if gone := count - len(found.operations):
        print(f"{gone} more operation(s) are folded, fused into another, or move no data.")


def _start_times(start: timing.Start) -> str:
    return f"{start.compile * 1e3:.2f} ms, and {start.first_run * 1e3:.3f} ms to run"


def _print_times(found: timing.Benchmark, device: str) -> None:
    print(f"Cold start: {_start_times(found.cold)}")
    cached = _start_times(found.cached) if found.cached else "the device writes no cache"
    print(f"Cached start: {cached}")
    print(f"{device}, {len(found.run_seconds)} runs, in ms: {_listed(found.percentiles())}")


def _print_tool(result: ToolResult, device: str) -> None:
    nodes = "{} of {} nodes".format(*result.nodes) if result.nodes else "some nodes"
    if result.is_whole:
        timed = f"{device} alone"
    else:
        timed = f"{device} ({nodes} in {result.partitions} partition(s)) and TFLite's CPU kernels"
    print(f"Start: {result.init * 1e3:.2f} ms, and {result.first_run * 1e3:.3f} ms to run")
    times = _listed({"mean": result.mean} | result.statistics)
    runs = f"{result.runs} runs, " if result.runs else ""
    print(f"{timed}, {runs}in ms: {times}")
