"""Run a model file once, as `nnsl run` does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nnsl.analysis.probe import Place, Probe, Stage, open_probe
from nnsl.core.model import Array, Model, Operand
from nnsl.errors import InputError
from nnsl.importers import inputs
from nnsl.importers.labels import read_labels, why_labels_do_not_fit
from nnsl.importers.preprocessing import Preprocessing
from nnsl.importers.tflite import load_tflite


@dataclass(frozen=True)
class RankedClass:
    """One of the best-scoring classes of a classifier's output."""

    index: int
    score: float
    label: str | None


@dataclass(frozen=True)
class Output:
    """One output of a run. If it is a single list of scores, `top` has its best classes."""

    name: str
    values: Array
    top: list[RankedClass]


@dataclass(frozen=True)
class Inference:
    """The result of one run. `on_cpu` names the operations that a split left to nnsl-cpu.

    `preprocessing` says how the image became the input, if there was one.
    """

    outputs: list[Output]
    compile_seconds: float
    run_seconds: float
    on_cpu: list[str]
    preprocessing: str | None = None


def run_model(
    path: Path,
    device: str = "nnsl-cpu",
    *,
    image: Path | None = None,
    input_files: Sequence[Path] = (),
    labels: Path | None = None,
    place: Place | None = None,
    split: bool = False,
    relaxed: bool = False,
    preprocessing: Preprocessing | None = None,
) -> Inference:
    """Run a .tflite file once on a device.

    The image and then `input_files` give one input each; with neither, the inputs are seeded noise.
    With `split`, nnsl-cpu runs the operations that the device declines.
    """
    model = load_tflite(path, relaxed=relaxed)
    recipe = inputs.image_recipe(model, path, image, preprocessing)
    arrays = inputs.model_inputs(model, image, input_files, recipe)
    names = read_labels(labels) if labels else {}
    place = place or Place()
    with open_probe(place, device) as probe:
        on_cpu = _declined(probe, model, device) if split else []
        if on_cpu and place.driver:
            raise InputError(
                f"{device} declines {on_cpu[0]}, and --driver has no CPU to --split to"
            )
        (answer,) = probe.run([(model, arrays)], [device, "nnsl-cpu"] if on_cpu else [device])
    if answer.stage is Stage.DECLINED and not split:
        advice = "`nnsl explain` shows which" if place.driver else "--split leaves it to nnsl-cpu"
        if "the model is not relaxed" in answer.failure:
            advice = "--relaxed allows that"
        raise InputError(f"{answer.failure}; {advice}")
    if answer.failure:
        raise answer.error()
    outputs = [_describe(*pair, names) for pair in zip(model.outputs, answer.outputs, strict=True)]
    is_classifier = len(outputs) == 1 and outputs[0].top
    if labels and is_classifier and (why := why_labels_do_not_fit(names, outputs[0].values.size)):
        raise InputError(f"{labels} {why}")
    prepared = str(recipe) if recipe else None
    return Inference(outputs, answer.compile_seconds, answer.run_seconds, on_cpu, prepared)


def _declined(probe: Probe, model: Model, device: str) -> list[str]:
    answers = zip(model.operations, probe.refusals(model, device), strict=True)
    return [operation.type.name for operation, refusal in answers if refusal]


def _describe(operand: Operand, values: Array, names: Mapping[int, str]) -> Output:
    is_list = values.size > 1 and values.size == values.shape[-1] and values.dtype.kind != "b"
    ranked = inputs.top_classes(operand.type.dequantize(values)) if is_list else []
    if why_labels_do_not_fit(names, values.size):
        names = {}  # They are for another output, or for none, as with a detector's scores.
    return Output(
        operand.name, values, [RankedClass(*entry, names.get(entry[0])) for entry in ranked]
    )
