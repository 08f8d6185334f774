"""`nnsl explain`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from cts_runner.results import printable
from devboard.storage import write_atomically
from nnsl.analysis import explain as explaining
from nnsl.analysis.advice import cause_of
from nnsl.analysis.explain import Explanation, Row, Split
from nnsl.analysis.overwriting import check_not_overwritten
from nnsl.analysis.pictures import graph_picture
from nnsl.analysis.probe import Place, default_device
from nnsl.cli.model_options import (
    MAX_LISTED_OPERATIONS,
    Device,
    Driver,
    EveryOperation,
    FromBundle,
    Library,
    ModelFile,
    OnBoard,
    Relaxed,
    Shapes,
    Signature,
)
from nnsl.cli.options import Json, Option, print_json
from nnsl.importers.tflite import load_tflite_partly
from nnsl.importers.tflite.ports import read_shapes

commands = typer.Typer()

_DELEGATES = {"nnapi": "TFLite's NNAPI delegate", "nnsl": "nnsl's delegate"}
# The default of the NNAPI delegate's max_number_delegated_partitions. benchmark_model lifts it.
_PARTITIONS_IN_AN_APP = 3


@commands.command()
def explain(
    model: ModelFile,
    device: Device = None,
    picture: Annotated[Path | None, Option(help="Draw the graph in this .svg file.")] = None,
    relaxed: Relaxed = False,
    library: Library = None,
    serial: OnBoard = None,
    as_json: Json = False,
    driver: Driver = False,
    bundle: FromBundle = None,
    lists_all: EveryOperation = False,
    signature: Signature = None,
    shapes: Shapes = None,
) -> None:
    """Show which operations a device supports, why not the others, and how the model is split."""
    check_not_overwritten([model, library], [picture])
    place = Place(library, serial, bundle=bundle, driver=driver)
    device = device or default_device(place)
    loaded = load_tflite_partly(
        model, relaxed=relaxed, signature=signature, shapes=read_shapes(shapes or ())
    )
    found = explaining.explain(loaded, device, place)
    if picture:
        write_atomically(picture, graph_picture(found, model.name))
    if as_json:
        print_json(asdict(found))
        return
    is_short = lists_all or len(found.rows) <= MAX_LISTED_OPERATIONS
    for line in (*(_by_operation if is_short else _by_kind)(found), *_conclusion(found)):
        print(printable(line.rstrip()))


def _reasons(row: Row) -> str:
    """Say why a row stays on the CPU. If nnsl's delegate has a reason, that is the deeper one."""
    return row.nnsl_refusal or row.refusal or ""


def _parts(rows: Sequence[Row]) -> str:
    """Return the two columns that give some rows' partitions under each delegate."""
    nnapi = "CPU" if rows[0].refusal else _some(sorted({row.partition for row in rows}))
    own = sorted({row.nnsl_partition or 0 for row in rows})
    return f"{nnapi:<11} {'CPU' if rows[0].nnsl_refusal else _some(own):<11} "


_PARTS_HEADING = f"{'NNAPI part':<12}{'nnsl part':<12}why on the CPU"


def _by_operation(found: Explanation) -> Iterator[str]:
    yield f"{'#':>4} {'operator':<29}{'output':<28}{_PARTS_HEADING}"
    for row in found.rows:
        yield f"{row.index:4} {row.type:<28} {row.output:<27} {_parts([row])}{_reasons(row)}"


def _by_kind(found: Explanation) -> Iterator[str]:
    """Yield a line for all operators of one type that run in one place for one reason."""
    kinds: dict[object, list[Row]] = defaultdict(list)
    for row in found.rows:
        kinds[row.type, bool(row.refusal), bool(row.nnsl_refusal), cause_of(_reasons(row))].append(
            row
        )
    yield f"{'count':>5} {'operator':<29}{'first':>5}  {_PARTS_HEADING}"
    for rows in sorted(kinds.values(), key=lambda each: bool(_reasons(each[0]))):
        first = rows[0]
        yield f"{len(rows):5} {first.type:<29}{first.index:5}  {_parts(rows)}{_reasons(first)}"
    yield "--all lists each operator."


def _some(numbers: Sequence[int]) -> str:
    if len(numbers) > 3:
        return f"{numbers[0]},{numbers[1]}...{numbers[-1]}"
    return ",".join(map(str, numbers))


def _conclusion(found: Explanation) -> Iterator[str]:
    def described(split: Split) -> str:
        count = len(found.rows)
        return (
            f"{count - split.refused} of {count} operators in {split.partitions} partition(s), "
            f"and {split.crossing_bytes} bytes cross to or from the CPU"
        )

    own = found.nnsl_split or found.split
    yield f"Through {_DELEGATES['nnapi']}, {found.device} takes {described(found.split)}."
    if found.split.partitions > _PARTITIONS_IN_AN_APP:
        yield (
            f"  An app gets only the {_PARTITIONS_IN_AN_APP} largest, "
            "unless it raises max_number_delegated_partitions."
        )
    yield f"Through {_DELEGATES['nnsl']}, {found.device} takes {described(own)}."
    for advice in found.changes:
        yield f"{advice.change}."
        through = _DELEGATES[advice.delegate]
        yield f"  Through {through} it could then take {described(advice.after)}."
    if own.refused:
        yield "The rest is left to TFLite's own CPU kernels."
