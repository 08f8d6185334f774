"""Which of a file's operators each of the two delegates would give to a device."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from nnsl.analysis.answers import Answer
from nnsl.analysis.partitions import Dataflow, Split
from nnsl.core.model import Model
from nnsl.errors import InputError
from nnsl.importers.tflite import MappedFile, NodeInfo
from nnsl.importers.tflite.nnapi_limits import LEVEL_7

# For each model, why the device declines each operation, or how the question failed.
Ask = Callable[[Sequence[Model]], Sequence[Sequence[str | None] | Answer]]

FOR_TFLITE = "it computes a constant for an operator that stays in TFLite"
_VARIABLES = "TFLite keeps this model's variables"

# The input whose values give the shape of each of these operators' outputs. If TFLite knows them
# only in a run, it calls the output dynamic.
_SHAPE_INPUTS = {
    "RESHAPE": 1,
    "FILL": 0,
    "TILE": 1,
    "BROADCAST_TO": 1,
    "RANGE": 1,
    "RESIZE_BILINEAR": 1,
    "RESIZE_NEAREST_NEIGHBOR": 1,
    "TRANSPOSE_CONV": 0,
    "SLICE": 2,
    "STRIDED_SLICE": 2,
    "PAD": 1,
    "TOPK_V2": 1,
    "WHERE": 0,
    "UNIQUE": 0,
}
# TFLite computes these ahead of a run if it knows their inputs by then. PACK is not among them.
_COMPUTED_AHEAD = (
    *("MUL", "CONCATENATION", "TILE", "GATHER", "RANGE", "REDUCE_PROD"),
    *("RESHAPE", "STRIDED_SLICE", "BROADCAST_ARGS"),
)
# The NNAPI delegate does not look for these types, and then builds a model that NNAPI rejects.
_UNCHECKED_TYPES = {
    "CONV_2D": "int16",
    "DEPTHWISE_CONV_2D": "int16",
    "TRANSPOSE_CONV": "int16",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "int8",
}


@dataclass(frozen=True)
class Placement:
    """For each step of `flow`, why a delegate leaves it to TFLite, or None if it takes it.

    `of_device` has those reasons that are the device's own, by step.
    """

    flow: Dataflow
    refusals: list[str | None]
    of_device: dict[int, str] = field(default_factory=dict)

    @property
    def taken(self) -> list[bool]:
        """Whether the device gets each step."""
        return [refusal is None for refusal in self.refusals]

    @property
    def split(self) -> Split:
        """How the model is divided."""
        return self.flow.split(self.taken)


def nnsl_placement(file: MappedFile, ask: Ask, relaxed: bool) -> tuple[Placement, dict[int, str]]:
    """Return what libnnsl_delegate.so takes. It follows the rules of delegate/selection.cpp.

    Also return why the device declines operators in their usual forms, which are NNAPI's.
    """
    usual = _placement(file, ask, relaxed, for_npus=False)
    if any(may_have_form_for_npus(file.nodes[at]) for at in usual.of_device):
        other = _placement(file, ask, relaxed, for_npus=True)
        if sum(other.taken) > sum(usual.taken):
            return other, usual.of_device
    return usual, usual.of_device


def may_have_form_for_npus(node: NodeInfo, float_lstm: bool = False) -> bool:
    """Say whether the mapping may have a less exact form of an operator that more NPUs take.

    An 8-bit LSTM in floats can be many steps off, so it counts only with `float_lstm`.
    """
    return node.name == "CAST" or (float_lstm and node.name.endswith("LSTM"))


def _placement(file: MappedFile, ask: Ask, relaxed: bool, for_npus: bool) -> Placement:
    refusals = [node.refusal and f"it {node.refusal}" for node in file.nodes]
    placement = Placement(Dataflow.of_file(file), refusals)
    asked: set[tuple[int, ...]] = set()
    while True:
        _settle_variables(file, refusals)
        _settle_constants(file, refusals)
        taken = placement.taken
        groups = [tuple(group) for group in placement.flow.groups(taken) if taken[group[0]]]
        if not (new := [group for group in groups if group not in asked]):
            return placement
        asked.update(new)
        questions = []
        for group in new:
            try:
                if model := file.part(group, relaxed=relaxed, for_npus=for_npus).model:
                    questions.append((group, model))
            except InputError as error:
                for position in group:
                    refusals[position] = f"its partition cannot be built: {error}"
        answers = ask([model for _, model in questions]) if questions else []
        for (group, model), answer in zip(questions, answers, strict=True):
            for position, reason in _declined(group, model, answer):
                refusals[position] = placement.of_device.setdefault(position, reason)


def _declined(
    group: Sequence[int], model: Model, answer: Sequence[str | None] | Answer
) -> list[tuple[int, str]]:
    if isinstance(answer, Answer):
        if not answer.is_refusal:
            raise answer.error()
        return [(each, f"its partition cannot be built: {answer.failure}") for each in group]
    declined = []
    members = set(group)
    for operation, reason in zip(model.operations, answer, strict=True):
        if reason:
            position = operation.origin.position if operation.origin else -1
            declined += [(each, reason) for each in ([position] if position in members else group)]
    return declined


def _settle_variables(file: MappedFile, refusals: list[str | None]) -> None:
    """Signatures share their variables, so the delegate keeps them only if there is but one."""
    users = [node.position for node in file.nodes if node.variable or node.name == "CALL_ONCE"]
    if len(file.signatures) > 1 or any(refusals[each] for each in users):
        for each in users:
            refusals[each] = refusals[each] or _VARIABLES


def _settle_constants(file: MappedFile, refusals: list[str | None]) -> None:
    read_by_tflite: set[int] = set()
    for node in reversed(file.nodes):
        if any(at in read_by_tflite and file.tensors[at].is_folded for at in node.outputs):
            refusals[node.position] = refusals[node.position] or FOR_TFLITE
        if refusals[node.position]:
            read_by_tflite.update(at for at in node.inputs if at >= 0)


def nnapi_placement(
    file: MappedFile, of_device: dict[int, str], level: int = LEVEL_7, cured: Collection[int] = ()
) -> Placement:
    """Return what TFLite's NNAPI delegate takes, if it may form any number of partitions.

    `of_device` says why the device declines operators, as nnsl maps them. The NNAPI delegate's own
    mapping is nearly always the same. The operators in `cured` count as taken.
    """
    halves = [node for node in file.nodes if _widens_weights(file, node)]
    flow = Dataflow.of_file(file, ready={node.outputs[0] for node in halves})
    if reason := _why_nothing_is_taken(file, cured):
        return Placement(flow, [reason] * len(file.nodes), of_device)
    refusals: list[str | None] = [
        None if at in cured else each or None
        for at, each in enumerate(withheld_operators(file, level))
    ]
    declined = {
        node.position: reason
        for node in file.nodes
        if (reason := of_device.get(node.position) or (node.refusal and f"it {node.refusal}"))
        and not refusals[node.position]
        and node.position not in cured
    }
    if halves and declined:
        reason = (
            "TFLite's NNAPI delegate takes nothing of a model with float16 weights "
            f"if the device declines any of it, as it does operator {min(declined)}"
        )
        declined = {node.position: declined.get(node.position, reason) for node in file.nodes}
    elif halves and any(refusals):
        declined = {
            node.position: "TFLite widens float16 weights itself in a model that is split"
            for node in halves
        }
    _decline_sparse_partitions(file, flow, refusals, declined)
    return Placement(flow, [own or declined.get(at) for at, own in enumerate(refusals)], of_device)


def withheld_operators(file: MappedFile, level: int = LEVEL_7) -> list[str]:
    """Return why the NNAPI delegate offers each operator to no device, or an empty string."""
    return [file.withheld(node.position, level) for node in file.nodes]


def _decline_sparse_partitions(
    file: MappedFile, flow: Dataflow, withheld: Sequence[str | None], declined: dict[int, str]
) -> None:
    reason = "TFLite's NNAPI delegate takes a partition with sparse weights whole or not at all"
    for group in flow.groups([not each for each in withheld]):
        is_sparse = any(file.nodes[each].name == "DENSIFY" for each in group)
        if is_sparse and any(each in declined for each in group):
            declined |= {each: declined.get(each, reason) for each in group}


def _widens_weights(file: MappedFile, node: NodeInfo) -> bool:
    if node.name != "DEQUANTIZE" or not node.inputs or not node.outputs:
        return False
    weights = file.tensors[node.inputs[0]]
    return weights.type == "float16" and weights.is_constant


def _why_nothing_is_taken(file: MappedFile, cured: Collection[int]) -> str | None:
    """Return why one operator keeps the whole model from the NNAPI delegate, if any does."""
    known = {
        at for at, tensor in enumerate(file.tensors) if tensor.is_constant or 0 in tensor.shape
    }
    for node in file.nodes:
        named = f"operator {node.position} ({node.name})"
        if node.name in ("SHAPE", "RANK") or (
            node.name in _COMPUTED_AHEAD and known.issuperset(node.inputs)
        ):
            known.update(node.outputs)
        if node.is_custom or node.position in cured:
            continue
        if node.name in _SHAPE_INPUTS:
            deciding = node.inputs[_SHAPE_INPUTS[node.name] :][:1]
            if not known.issuperset(deciding):
                return (
                    f"TFLite's NNAPI delegate takes no model with a dynamic tensor, as {named} has"
                )
        types = {file.tensors[index].type for index in node.inputs if index >= 0}
        if (type := _UNCHECKED_TYPES.get(node.name)) in types and not file.withheld(node.position):
            return f"TFLite's NNAPI delegate fails on the whole model, since {named} reads {type}"
    return None
