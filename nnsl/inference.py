"""Run a model file once, as `nnsl run` does."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nnsl import inputs
from nnsl.errors import InputError
from nnsl.library import SupportLibrary
from nnsl.model import Array, Operand
from nnsl.tflite_import import load_tflite


@dataclass(frozen=True)
class RankedClass:
    index: int
    score: float
    label: str | None


@dataclass(frozen=True)
class Output:
    """`top` is empty unless the output is one list of scores."""

    name: str
    values: Array
    top: list[RankedClass]


@dataclass(frozen=True)
class Inference:
    outputs: list[Output]
    compile_seconds: float
    run_seconds: float


def run_model(
    path: Path,
    device: str = "nnsl-cpu",
    *,
    image: Path | None = None,
    input_files: Sequence[Path] = (),
    labels: Path | None = None,
    library: SupportLibrary | None = None,
) -> Inference:
    """Run on the image and then the files, one for each input; with neither, on seeded noise."""
    model = load_tflite(path)
    types = [operand.type for operand in model.inputs]
    given = ([image] if image else []) + list(input_files)
    if given and len(given) != len(types):
        raise InputError(f"{path} takes {len(types)} inputs, not {len(given)}")
    arrays = [
        (inputs.image_input if image and position == 0 else inputs.file_input)(
            file, types[position]
        )
        for position, file in enumerate(given)
    ]
    names = inputs.read_labels(labels) if labels else {}
    started = time.perf_counter()
    compiled = model.compile(device, library=library)
    compiled_at = time.perf_counter()
    arrays = arrays or inputs.noise_inputs(types)
    ready = time.perf_counter()
    results = compiled(*arrays)
    seconds = time.perf_counter() - ready
    outputs = [_describe(*pair, names) for pair in zip(model.outputs, results, strict=True)]
    if labels and len(outputs) == 1 and outputs[0].top:
        _check_label_count(labels, names, outputs[0].values.size)
    return Inference(outputs, compiled_at - started, seconds)


def _describe(operand: Operand, values: Array, names: Mapping[int, str]) -> Output:
    is_list = values.size > 1 and values.size == values.shape[-1] and values.dtype.kind != "b"
    ranked = inputs.top_classes(operand.type.dequantize(values)) if is_list else []
    return Output(
        operand.name, values, [RankedClass(*entry, names.get(entry[0])) for entry in ranked]
    )


def _check_label_count(path: Path, names: Mapping[int, str], classes: int) -> None:
    # With or without a background class, a wrong count would shift every label.
    if list(names) == list(range(len(names))) and len(names) != classes:
        raise InputError(f"{path} has {len(names)} labels, but the model has {classes} classes")
