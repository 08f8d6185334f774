"""A model's accuracy over a data set on a device, beside that of a reference on this machine."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np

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
from nnsl.importers.tflite import load_tflite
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
    relaxed: bool = False,
    progress: Progress | None = None,
) -> Evaluation:
    """Run a .tflite file on every sample of a data set, on a device and on a reference.

    `labels` has a name for each class, or if it is a .csv or .npy file the class of each sample.
    `label_offset` is added to each sample's class. With `limit`, only so many samples run, spread
    evenly over the set. With `needs_truth`, samples without known classes are an InputError.
    """
    progress, place = progress or Progress(), place or Place()
    model, metadata = load_tflite(path, relaxed=relaxed), read_metadata(path)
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

    scorer = Scorer(model.outputs)
    with ExitStack() as stack:
        on_device = _OnDevice(stack.enter_context(open_probe(place, device)), device, stack)
        on_reference = _OnReference(reference, stack)
        progress.advanced(0, count)
        for indexes, samples in _batches(dataset, chosen):
            titles = on_device.titles = [str(dataset.samples[index]) for index in indexes]
            expected, seen = on_reference(model, samples), on_device(model, samples)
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


class _OnDevice:
    """Runs models through the probe, each in a process that compiles it once.

    `titles` name the samples that are about to run, for a message about one that fails.
    """

    def __init__(self, probe: Probe, device: str, stack: ExitStack) -> None:
        self._probe, self._device, self._stack = probe, device, stack
        self._workers: dict[Model, Worker] = {}
        self.titles: list[str] = []
        self.compile_seconds = self.run_seconds = 0.0

    def __call__(self, model: Model, samples: _Samples) -> list[list[Array]]:
        if model not in self._workers:
            self._workers[model] = self._stack.enter_context(Worker(self._probe, self._device))
        outputs: list[list[Array]] = []
        for answer in self._workers[model].stream(model, samples):
            if answer.stage is Stage.DECLINED:
                is_relaxable = "the model is not relaxed" in answer.failure
                advice = (
                    "--relaxed allows that" if is_relaxable else "--split leaves it to nnsl-cpu"
                )
                raise InputError(f"{answer.failure}; {advice}")
            if answer.failure and answer.stage in (Stage.RUNNING, None):
                raise LibraryError("OP_FAILED", f"at {self.titles[len(outputs)]}: {answer.failure}")
            if answer.failure:
                raise answer.error()
            outputs.append(answer.outputs)
            self.compile_seconds += answer.compile_seconds
            self.run_seconds += answer.run_seconds
        return outputs


class _OnReference:
    """Runs models in this process, with a sample on each core."""

    def __init__(self, device: str, stack: ExitStack) -> None:
        self._device = device
        self._compiled: dict[Model, CompiledModel] = {}
        self._threads = stack.enter_context(ThreadPoolExecutor(len(os.sched_getaffinity(0))))

    def __call__(self, model: Model, samples: _Samples) -> list[list[Array]]:
        if model not in self._compiled:
            self._compiled[model] = model.compile(self._device)
        return list(self._threads.map(lambda each: self._compiled[model](*each), samples))
