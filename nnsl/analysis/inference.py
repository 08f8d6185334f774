"""Run a model file once, as `nnsl run` does."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nnsl.analysis.answers import Answer
from nnsl.analysis.pipeline import Loading, open_model, split_devices
from nnsl.analysis.probe import Place, Probe, Stage, open_probe
from nnsl.analysis.state_file import read_state, write_state
from nnsl.core.model import Array, Model, Operand
from nnsl.errors import InputError
from nnsl.importers import inputs
from nnsl.importers.labels import read_labels, why_labels_do_not_fit
from nnsl.importers.preprocessing import Preprocessing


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

    `in_litert` names the operators that it left to LiteRT. `stateful` says that the model has
    variables, and `other_signatures` are those of its signatures that did not run.
    `preprocessing` says how the image became the input, if there was one.
    """

    outputs: list[Output]
    compile_seconds: float
    run_seconds: float
    on_cpu: list[str]
    preprocessing: str | None = None
    in_litert: list[str] = field(default_factory=list)
    stateful: bool = False
    other_signatures: list[str] = field(default_factory=list)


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
    signature: str | None = None,
    shapes: Sequence[str] = (),
    state: Path | None = None,
    reset: bool = False,
) -> Inference:
    """Run a .tflite file once on a device.

    The image and then `input_files` give one input each; with neither, the inputs are seeded noise.
    With `split`, nnsl-cpu runs the operations that the device declines, and LiteRT the operators
    that cannot be imported. `signature` and `shapes` are as for --signature and --shape. The
    model's variables start from the file `state`, unless it is missing or `reset` is set, and
    end up there.
    """
    if reset and not state:
        raise InputError("--reset goes with --state; without that, every run starts afresh")
    pipeline = open_model(path, Loading(signature, shapes, relaxed, split), image, input_files)
    if state and not pipeline.has_state:
        raise InputError(f"{path} has no variables for --state to keep")
    # A reset too reads the file first, so that it never replaces a file of another kind.
    variables = read_state(state) if state else None
    if variables and reset:
        variables.clear()
    recipe = inputs.image_recipe(pipeline.outline, path, image, preprocessing)
    arrays = inputs.model_inputs(pipeline.outline, image, input_files, recipe)
    names = read_labels(labels) if labels else {}
    place = place or Place()
    pipeline = pipeline.suited_to(device, place)
    with open_probe(place, device) as probe:
        runner = _PieceRunner(probe, device, place, split)
        (results,) = pipeline.run([arrays], runner.execute, variables)
    outputs = [_describe(*pair, names) for pair in zip(pipeline.outputs, results, strict=True)]
    is_classifier = len(outputs) == 1 and outputs[0].top
    if labels and is_classifier and (why := why_labels_do_not_fit(names, outputs[0].values.size)):
        raise InputError(f"{labels} {why}")
    if state and variables is not None:
        write_state(state, variables)
    return Inference(
        outputs,
        sum(each.compile_seconds for each in runner.answers),
        sum(each.run_seconds for each in runner.answers) + pipeline.litert_seconds,
        runner.on_cpu,
        str(recipe) if recipe else None,
        pipeline.in_litert,
        pipeline.has_state,
        [key for key in pipeline.file.signatures if key != pipeline.file.signature],
    )


@dataclass
class _PieceRunner:
    """Runs each piece of a model through the probe, and notes where and for how long it ran."""

    probe: Probe
    device: str
    place: Place
    split: bool
    answers: list[Answer] = field(default_factory=list)
    on_cpu: list[str] = field(default_factory=list)

    def execute(self, model: Model, samples: Sequence[Sequence[Array]]) -> list[list[Array]]:
        """Return a piece's outputs for each list of inputs."""
        devices = [self.device]
        if self.split:
            devices, declined = split_devices(self.probe, model, self.device, self.place)
            self.on_cpu += declined
        answers = self.probe.run([(model, each) for each in samples], devices)
        for answer in answers:
            if answer.stage is Stage.DECLINED and not self.split:
                raise InputError(with_cure(answer.failure, self.place))
            if answer.failure:
                raise answer.error()
        self.answers += answers
        return [answer.outputs for answer in answers]


def with_cure(refusal: str, place: Place) -> str:
    """Return why a device declines a model, with the option or the command that helps."""
    if "the model is not relaxed" in refusal:
        return f"{refusal}; --relaxed allows that"
    if place.driver:
        return f"{refusal}; `nnsl explain` shows which"
    return f"{refusal}; --split leaves it to nnsl-cpu"


def _describe(operand: Operand, values: Array, names: Mapping[int, str]) -> Output:
    is_list = values.size > 1 and values.size == values.shape[-1] and values.dtype.kind != "b"
    ranked = inputs.top_classes(operand.type.dequantize(values)) if is_list else []
    if why_labels_do_not_fit(names, values.size):
        names = {}  # They are for another output, or for none, as with a detector's scores.
    return Output(
        operand.name, values, [RankedClass(*entry, names.get(entry[0])) for entry in ranked]
    )
