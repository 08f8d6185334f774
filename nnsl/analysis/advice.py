"""What the owner of a model can change so that a device takes more of it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from nnsl.analysis.partitions import Dataflow, Split
from nnsl.analysis.placement import Placement, nnapi_placement
from nnsl.importers.tflite import MappedFile, NodeInfo

# The shapes and numbers in a refusal. Refusals that differ only in these have the same cause.
_SPECIFICS = re.compile(r"\[[\d, ]*\]|(?<![\w.])\d[\d.e-]*")

_RELAX = "Pass --relaxed, which is allow_fp16 in either delegate"
_SWITCH = "Load nnsl's delegate (`nnsl path delegate`) instead of TFLite's NNAPI delegate"

Refusals = Sequence[str | None]


@dataclass(frozen=True)
class Advice:
    """A `change` that a user can make, and the `operations` that it would move to the device.

    `reason` is why the first of them is refused now, and `after` is how the model would be split.
    `delegate` says for which of the two that holds: "nnapi" for TFLite's, or "nnsl".
    """

    reason: str
    operations: list[int]
    after: Split
    change: str = ""
    delegate: str = "nnapi"


@dataclass(frozen=True)
class Placements:
    """What each of the two delegates takes."""

    nnapi: Placement
    nnsl: Placement


def cause_of(refusal: str) -> str:
    """Return what refusals of the same cause have in common."""
    return _SPECIFICS.sub("", refusal)


def advise_on_model(now: Placement, when_relaxed: Placement) -> Iterator[Advice]:
    """Yield the setting that would help a model, and then the rewrite that would help most."""
    if advice := _moving(now, when_relaxed, _RELAX, "nnapi"):
        yield advice
    reasons = {at: each for at, each in enumerate(when_relaxed.refusals) if each}
    yield from _best_rewrite(now, reasons, "nnapi")


def advise_on_file(file: MappedFile, now: Placements, when_relaxed: Placements) -> Iterator[Advice]:
    """Yield the settings that would help, and then the conversions of the model that would.

    `when_relaxed` is what the delegates take if float32 may be computed as float16.
    """
    open_axes = {axis for index in file.inputs for axis in file.tensors[index].open_axes}
    for_shapes = _shape_computations(file, now.nnapi.flow) if open_axes else set()
    if indexes := [at for at in sorted(for_shapes) if now.nnapi.refusals[at]]:
        fixed = "a fixed batch size" + ("" if open_axes == {0} else " and fixed input shapes")
        change = f"Convert the model with {fixed}, so that it computes no shapes"
        fixed_up = nnapi_placement(file, now.nnapi.of_device, cured=for_shapes)
        yield Advice(now.nnapi.refusals[indexes[0]] or "", indexes, fixed_up.split, change)
    nnapi = _moving(now.nnapi, when_relaxed.nnapi, _RELAX, "nnapi")
    nnsl = _moving(now.nnsl, when_relaxed.nnsl, _RELAX, "nnsl")
    if nnapi:
        yield nnapi
    if nnsl and (not nnapi or nnsl.after != nnapi.after):
        yield nnsl
    if advice := _moving(now.nnapi, now.nnsl, _SWITCH, "nnsl"):
        yield advice
    # What remains is beyond both delegates, so these changes are judged with the abler of them.
    best = when_relaxed.nnsl
    left = [
        node for node in file.nodes if node.position in best.of_device or node.refusal is not None
    ]
    for applies, change in _CONVERSIONS:
        if indexes := [node.position for node in left if applies(file, node, best)]:
            yield _curing(best, indexes, change, "nnsl")
            left = [node for node in left if node.position not in indexes]
    # No change of its operands brings a custom operator, or one that nnsl lacks, to a device.
    reasons = {
        node.position: best.of_device[node.position]
        for node in left
        if not node.is_custom and node.position in best.of_device
    }
    yield from _best_rewrite(best, reasons, "nnsl")


def _types_of(file: MappedFile, node: NodeInfo) -> set[str]:
    return {file.tensors[index].type for index in (*node.inputs, *node.outputs) if index >= 0}


def _declines_floats(file: MappedFile, node: NodeInfo, placement: Placement) -> bool:
    """Whether the node computes in float on a device that takes none of this model's floats."""

    def is_float(each: NodeInfo) -> bool:
        outputs = [file.tensors[index] for index in each.outputs if index >= 0]
        return any(at.type == "float32" and not at.is_folded for at in outputs)

    if node.is_custom or node.position not in placement.of_device or not is_float(node):
        return False
    reason = placement.of_device[node.position]
    return "float" in reason.lower() and not any(
        is_float(each) for each in file.nodes if not placement.refusals[each.position]
    )


_CONVERSIONS: list[tuple[Callable[[MappedFile, NodeInfo, Placement], bool], str]] = [
    (
        lambda _, node, __: node.is_custom and node.name.startswith("Flex"),
        "Convert the model without SELECT_TF_OPS, using only TFLite's built-in operators",
    ),
    (
        lambda file, node, _: "complex64" in _types_of(file, node),
        "Compute the spectrogram in the application, and convert the model from there on",
    ),
    (
        lambda file, node, _: "string" in _types_of(file, node),
        "Turn the text into numbers in the application, and convert the model from there on",
    ),
    (
        lambda file, node, _: node.refusal is not None and "int16" in _types_of(file, node),
        "Quantize the model with int8 activations (TFLITE_BUILTINS_INT8) instead of int16",
    ),
    (
        lambda file, node, placement: (
            node.name.endswith("LSTM")
            and node.position in placement.of_device
            and file.tensors[node.inputs[0]].type == "int8"
        ),
        "Set the option float_lstm of nnsl's delegate, which is less exact",
    ),
    (_declines_floats, "Quantize the model to int8, with a representative data set"),
]


def _moving(now: Placement, then: Placement, change: str, delegate: str) -> Advice | None:
    """Return the advice to go from one placement to another, if the device gains by that."""
    pairs = enumerate(zip(now.refusals, then.refusals, strict=True))
    moved = [at for at, (before, after) in pairs if before and not after]
    if not moved or then.split.refused >= now.split.refused:
        return None
    return Advice(now.refusals[moved[0]] or "", moved, then.split, change, delegate)


def _curing(now: Placement, indexes: list[int], change: str, delegate: str) -> Advice:
    cured = set(indexes)
    after = now.flow.split([taken or at in cured for at, taken in enumerate(now.taken)])
    return Advice(now.refusals[indexes[0]] or "", indexes, after, change, delegate)


def _best_rewrite(now: Placement, reasons: dict[int, str], delegate: str) -> Iterator[Advice]:
    groups: dict[str, list[int]] = defaultdict(list)
    for index, reason in reasons.items():
        groups[cause_of(reason)].append(index)
    rewrites = [
        _curing(now, each, f"Change the model to avoid this: {reasons[each[0]]}", delegate)
        for each in groups.values()
    ]
    if rewrites:
        yield min(rewrites, key=lambda each: _cost(each.after, takes_none=not any(now.taken)))


def _cost(split: Split, takes_none: bool) -> tuple[int, ...]:
    # If the device takes nothing yet, few partitions are no merit: the most operations win.
    if takes_none:
        return (split.refused,)
    return split.partitions, split.crossing_bytes, split.refused


def _shape_computations(file: MappedFile, flow: Dataflow) -> set[int]:
    """Return the operators that exist only to compute a shape, and the reshapes that use one."""
    computing: set[int] = set()
    using: set[int] = set()
    for node, reads in zip(file.nodes, flow.reads, strict=True):
        variables = [at for at in node.inputs if at >= 0 and not file.tensors[at].is_constant]
        from_shapes = [reads.get(each) in computing for each in variables]
        if node.name == "SHAPE" or (from_shapes and all(from_shapes)):
            computing.add(node.position)
        elif node.name == "RESHAPE" and any(from_shapes):
            using.add(node.position)
    return computing | using
