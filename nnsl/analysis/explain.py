"""Which of a model's operations a device supports, and how each delegate would split the model."""

import copy
import math
from dataclasses import dataclass, field
from functools import partial

from nnsl.analysis.advice import Advice, Placements, advise_on_file, advise_on_model
from nnsl.analysis.partitions import Dataflow, Split, Step
from nnsl.analysis.placement import Placement, nnapi_placement, nnsl_placement, withheld_operators
from nnsl.analysis.probe import Place, Probe, open_probe
from nnsl.analysis.submodels import every_value
from nnsl.core.codes import OperandType
from nnsl.core.model import Model, TensorType
from nnsl.errors import NnslError
from nnsl.importers.inputs import noise_inputs
from nnsl.importers.tflite import MappedFile
from nnsl.importers.tflite.nnapi_limits import LEVEL_5, LEVEL_7
from nnsl.importers.tflite.partial import PartialModel

__all__ = ["Advice", "Explanation", "Row", "Split", "explain"]


@dataclass(frozen=True)
class Row:
    """One operator of a file, or one operation of a `Model`, and where it would run.

    `operator` is the TFLite operator with its position, and `output` its first output's type.
    `reads` are the rows whose outputs it uses. `refusal` is None if the device gets it through
    TFLite's NNAPI delegate. For a file, `nnsl_refusal` and `nnsl_partition` say the same of nnsl's
    own delegate.
    """

    index: int
    type: str
    operator: str
    output: str
    refusal: str | None
    partition: int
    reads: list[int]
    nnsl_refusal: str | None = None
    nnsl_partition: int | None = None


@dataclass(frozen=True)
class Explanation:
    """What `explain` finds. `split` is the NNAPI delegate's, and `nnsl_split` that of nnsl's own.

    `changes` are what a user can do so that the device takes more, and `advice` is the first of
    them. It is None if the device takes every operation, or if no such change would help.
    """

    device: str
    rows: list[Row]
    split: Split
    advice: Advice | None
    changes: list[Advice] = field(default_factory=list)
    nnsl_split: Split | None = None


def explain(model: Model | PartialModel, device: str, place: Place | None = None) -> Explanation:
    """Ask a device about each operation, and work out the partitions that TFLite would form.

    A file from `load_tflite_partly` gets a row for each of its operators, and the partitions of
    both delegates. A `Model` gets one for each of its operations.
    """
    place = place or Place()
    with open_probe(place, device) as probe:
        if isinstance(model, Model):
            return _explain_model(model, probe, device)
        level = _feature_level(model.file, place, probe, device)
        return _explain_file(model, probe, device, level)


def _explain_file(given: PartialModel, probe: Probe, device: str, level: int) -> Explanation:
    file = given.file

    def placements(relaxed: bool) -> Placements:
        ask = partial(probe.refusals_of_each, device=device)
        nnsl, of_device = nnsl_placement(file, ask, relaxed)
        return Placements(nnapi_placement(file, of_device, level), nnsl)

    now = placements(given.relaxed)
    has_floats = any(tensor.type == "float32" for tensor in file.tensors)
    may_relax = now.nnsl.of_device and has_floats and not given.relaxed
    changes = list(advise_on_file(file, now, placements(True) if may_relax else now))
    nnapi, nnsl = (each.flow.partition(each.taken) for each in (now.nnapi, now.nnsl))
    rows = []
    for at, node in enumerate(file.nodes):
        outputs = [file.tensors[index] for index in node.outputs if index >= 0]
        output = f"{outputs[0].type} {list(outputs[0].shape)}" if outputs else ""
        described = at, node.name, f"{at} {node.name}", output
        reads = sorted(set(now.nnsl.flow.reads[at].values()))
        rows.append(
            Row(
                *described,
                now.nnapi.refusals[at],
                nnapi[at],
                reads,
                now.nnsl.refusals[at],
                nnsl[at],
            )
        )
    first = next(iter(changes), None)
    return Explanation(device, rows, now.nnapi.split, first, changes, now.nnsl.split)


def _feature_level(file: MappedFile, place: Place, probe: Probe, device: str) -> int:
    """Listing the devices takes time, so it is done only for a model to which the level matters."""
    if withheld_operators(file, LEVEL_5) == withheld_operators(file, LEVEL_7):
        return LEVEL_7
    listed = (probe if place.driver else probe.opening_only(device)).listing().devices
    return next((each.feature_level for each in listed if each.name == device), LEVEL_7)


def _explain_model(model: Model, probe: Probe, device: str) -> Explanation:
    types = _settled_types(model)
    steps = [
        Step([at.index for at in each.inputs], [at.index for at in each.outputs])
        for each in model.operations
    ]
    sizes = {at: math.prod(each.shape) * each.dtype.itemsize for at, each in types.items()}
    flow = Dataflow(steps, sizes)
    now = when_relaxed = Placement(flow, _refusals(model, probe, device))
    has_floats = any(each.type.code is OperandType.TENSOR_FLOAT32 for each in model.operands)
    if any(now.refusals) and has_floats and not model.relaxed:
        relaxed = copy.copy(model)
        relaxed.relaxed = True
        when_relaxed = Placement(flow, _refusals(relaxed, probe, device))
    partitions = flow.partition(now.taken)
    rows = [
        Row(
            at,
            each.type.name,
            str(each.origin or ""),
            str(types[each.outputs[0].index]),
            now.refusals[at],
            partitions[at],
            sorted(set(flow.reads[at].values())),
        )
        for at, each in enumerate(model.operations)
    ]
    changes = list(advise_on_model(now, when_relaxed))
    return Explanation(device, rows, now.split, next(iter(changes), None), changes)


def _refusals(model: Model, probe: Probe, device: str) -> list[str | None]:
    """One operator may have become several operations, and a delegate takes all or none."""
    pairs = list(zip(model.operations, probe.refusals(model, device), strict=True))
    of_operators = {each.origin: answer for each, answer in pairs if each.origin and answer}
    return [
        each.origin.withheld or answer or of_operators.get(each.origin) if each.origin else answer
        for each, answer in pairs
    ]


def _settled_types(model: Model) -> dict[int, TensorType]:
    """Return the type of each result, by its operand's index. An open shape needs a run."""
    written = [operand for each in model.operations for operand in each.outputs]
    types = {operand.index: operand.type for operand in written}
    if all(each.shape and 0 not in each.shape for each in types.values()):
        return types
    try:
        values = every_value(model, noise_inputs([each.type for each in model.inputs]), "nnsl-cpu")
    except NnslError:
        return types  # Noise is not a valid input of every model, and the table needs no shapes.
    return {each.index: each.type.reshaped(values[each].shape) for each in written}
