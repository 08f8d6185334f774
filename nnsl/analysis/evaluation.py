"""A model's accuracy over a data set on a device, beside that of a reference on this machine."""

import copy
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from nnsl.analysis.inference import with_cure
from nnsl.analysis.pipeline import Loading, open_model, split_devices
from nnsl.analysis.probe import Place, Probe, Stage, open_probe
from nnsl.analysis.scoring import Evaluation, Scorer, class_count
from nnsl.analysis.worker import Worker
from nnsl.core.library import CompiledModel
from nnsl.core.model import Array, Model
from nnsl.errors import InputError, LibraryError
from nnsl.importers.datasets import Dataset
from nnsl.importers.ground_truth import GroundTruth
from nnsl.importers.labels import read_labels, why_labels_do_not_fit
from nnsl.importers.metadata import read_metadata
from nnsl.importers.preprocessing import Interpolation, Preprocessing, recipe_for
from nnsl.progress import Progress

# TensorFlow's and PyTorch's recipes for measuring accuracy resize so.
DEFAULT_INTERPOLATION = Interpolation.BILINEAR

# Samples go to the device in batches, since each transfer to a board takes its time. A batch grows
# until it takes this long or is this large, so that progress shows and memory stays bounded.
_BATCH_SECONDS, _BATCH_BYTES = 1.0, 16 << 20

_Samples = Sequence[Sequence[Array]]


def evaluate(
    path: Path,
    data: Path,
    device: str = "nnsl-cpu",
    *,
    labels: Path | None = None,
    label_offset: int = 0,
    preprocessing: Preprocessing | None = None,
    reference: str = "nnsl-ref",
    limit: int | None = None,
    needs_truth: bool = False,
    place: Place | None = None,
    loading: Loading | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Run a .tflite file on every sample of a data set, on a device and on a reference.

    `labels` has a name for each class, or if it is a .csv or .npy file the class of each sample.
    `loading` has --relaxed, --split, --signature and --shape. `label_offset` is added to each
    sample's class. With `limit`, only so many samples run, spread evenly over the set. With
    `needs_truth`, samples without known classes are an InputError.
    """
    progress, place, loading = progress or Progress(), place or Place(), loading or Loading()
    pipeline, metadata = open_model(path, loading), read_metadata(path)
    model = pipeline.outline
    if foreign := next(
        (each for each in model.outputs if each.type.dtype.kind not in "biuf"), None
    ):
        raise InputError(f"the output {foreign.name!r} is {foreign.type}, and not real numbers")
    asked = preprocessing or Preprocessing(interpolation=DEFAULT_INTERPOLATION)
    table = labels if labels and labels.suffix.lower() in (".csv", ".npy") else None
    recipes = (recipe_for(model, asked, metadata, of_arrays) for of_arrays in (False, True))
    dataset = Dataset(data, model.inputs, next(recipes), next(recipes), table)
    classes = class_count(model.outputs)
    names = _class_names(None if table else labels, metadata.labels, classes)
    truth = dataset.ground_truth(names, classes) if classes else None
    if needs_truth and not truth:
        raise InputError(
            f"there is no top-1 to check: {data} has no folders of classes and no CSV of labels"
            if classes
            else "there is no top-1 to check: the model's output is not one list of scores"
        )
    right = _right_classes(truth, label_offset, classes, dataset)
    count = min(limit or len(right), len(right))
    chosen = np.linspace(0, len(right), count, endpoint=False).astype(int).tolist()

    scorer, suited = Scorer(model.outputs), pipeline.suited_to(device, place)
    with ExitStack() as stack:
        probe = stack.enter_context(open_probe(place, device))
        on_device = _OnDevice(probe, device, place, loading.split, stack)
        on_reference = _OnReference(reference, stack)
        progress.advanced(0, count)
        for indexes, samples in _batches(dataset, chosen):
            titles = [str(dataset.samples[index]) for index in indexes]
            try:
                seen = suited.run(samples, on_device)
            except _SampleError as error:
                # In a split model, the samples need not reach a piece all at once or in order.
                title = titles[0 if pipeline.in_litert else error.position]
                where = "at or soon after" if pipeline.in_litert else "at"
                raise LibraryError("OP_FAILED", f"{where} {title}: {error.failure}") from None
            expected = pipeline.run(samples, on_reference)
            for title, index, *outputs in zip(titles, indexes, seen, expected, strict=True):
                scorer.add(title, right[index], *outputs)
            progress.advanced(len(scorer.results), count)
    return Evaluation(
        device,
        reference,
        scorer.results,
        scorer.errors,
        list(dataset.preparations),
        any(dataset.preparations.values()),
        truth.source if truth else None,
        names,
        on_device.compile_seconds,
        on_device.run_seconds,
        on_device.on_cpu,
        pipeline.in_litert,
    )


def _class_names(labels: Path | None, packed: Mapping[int, str], classes: int) -> Mapping[int, str]:
    """Return the names in the user's file, or else those in the model's metadata if they fit."""
    names = read_labels(labels) if labels else packed
    if classes and (why := why_labels_do_not_fit(names, classes)):
        if labels:
            raise InputError(f"{labels} {why}")
        return {}
    return names


def _right_classes(
    truth: GroundTruth | None, offset: int, classes: int, dataset: Dataset
) -> list[int | None]:
    if truth is None:
        return [None] * len(dataset.samples)
    for sample, right in zip(dataset.samples, truth.classes, strict=True):
        if not 0 <= right + offset < classes:
            raise InputError(
                f"by {truth.source}, {sample} has the class {right + offset}, but the model's "
                f"classes are 0 to {classes - 1}; --label-offset shifts them"
            )
    return [right + offset for right in truth.classes]


def _batches(dataset: Dataset, chosen: list[int]) -> Iterator[tuple[list[int], _Samples]]:
    """Yield the indexes and the values of some samples, and time what the caller does with them."""
    done, size = 0, 1
    while indexes := chosen[done : done + size]:
        start = time.monotonic()
        samples = [dataset.read(dataset.samples[index]) for index in indexes]
        yield indexes, samples
        done += size
        is_small = 2 * size * sum(each.nbytes for each in samples[0]) <= _BATCH_BYTES
        if is_small and time.monotonic() - start < _BATCH_SECONDS:
            size *= 2


@dataclass
class _SampleError(Exception):
    """The device failed on the sample at a position among those that it was given."""

    position: int
    failure: str


@dataclass
class _OnDevice:
    """Runs a file's pieces through the probe, each in a process that compiles it once."""

    probe: Probe
    device: str
    place: Place
    split: bool
    stack: ExitStack
    workers: dict[Model, Worker] = field(default_factory=dict)
    on_cpu: list[str] = field(default_factory=list)
    compile_seconds: float = 0.0
    run_seconds: float = 0.0

    def __call__(self, model: Model, samples: _Samples) -> list[list[Array]]:
        outputs: list[list[Array]] = []
        for answer in self._worker(model).stream(model, samples):
            if answer.stage is Stage.DECLINED and not self.split:
                raise InputError(with_cure(answer.failure, self.place))
            if answer.failure and answer.stage in (Stage.RUNNING, None):
                raise _SampleError(len(outputs), answer.failure)
            if answer.failure:
                raise answer.error()
            outputs.append(answer.outputs)
            self.compile_seconds += answer.compile_seconds
            self.run_seconds += answer.run_seconds
        return outputs

    def _worker(self, model: Model) -> Worker:
        if model not in self.workers:
            devices = [self.device]
            if self.split:
                devices, declined = split_devices(self.probe, model, self.device, self.place)
                self.on_cpu += declined
            self.workers[model] = self.stack.enter_context(Worker(self.probe, *devices))
        return self.workers[model]


class _OnReference:
    """Runs models in this process, with a sample on each core."""

    def __init__(self, device: str, stack: ExitStack) -> None:
        self._device = device
        self._compiled: dict[Model, CompiledModel] = {}
        self._threads = stack.enter_context(ThreadPoolExecutor(len(os.sched_getaffinity(0))))

    def __call__(self, model: Model, samples: _Samples) -> list[list[Array]]:
        if model not in self._compiled:
            stateless = copy.copy(model)
            stateless.states = []  # Otherwise each sample would start from the last one's state.
            self._compiled[model] = stateless.compile(self._device)
        return list(self._threads.map(lambda each: self._compiled[model](*each), samples))
