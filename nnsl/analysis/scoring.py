"""Turning a device's and a reference's outputs for many samples into accuracy and error."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from nnsl.analysis.similarity import Similarity
from nnsl.core.model import Array, Operand

TOP_COUNT = 5


@dataclass(frozen=True)
class SampleResult:
    """One sample: its right class if that is known, and each side's best classes, the best first.

    `snr` is the signal-to-noise ratio in dB of the device's output that is furthest off.
    """

    name: str
    truth: int | None
    top: tuple[int, ...]
    reference_top: tuple[int, ...]
    snr: float

    @property
    def is_lost(self) -> bool:
        """Whether the reference gets it right and the device does not."""
        return self.reference_top[:1] == (self.truth,) != self.top[:1]

    @property
    def is_gained(self) -> bool:
        """Whether the device gets it right and the reference does not."""
        return self.top[:1] == (self.truth,) != self.reference_top[:1]


@dataclass
class OutputErrors:
    """One output's error, pooled over all samples, and the sample in which it is worst."""

    name: str
    pooled: Similarity = field(default_factory=Similarity)
    worst: Similarity = field(default_factory=Similarity)
    worst_sample: str = ""


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` finds. Shares are from 0 to 1, and None where they do not apply.

    `preprocessing` says how the samples became inputs, and `truth_source` where their classes are
    from. `on_cpu` and `in_litert` name what a split took away from the device. `run_seconds` is the
    device's time for all samples. `labels` name the classes, where they are known.
    """

    device: str
    reference: str
    results: list[SampleResult]
    outputs: list[OutputErrors]
    preprocessing: list[str]
    is_preprocessing_guessed: bool
    truth_source: str | None
    labels: Mapping[int, str]
    compile_seconds: float
    run_seconds: float
    on_cpu: list[str] = field(default_factory=list)
    in_litert: list[str] = field(default_factory=list)

    @property
    def samples(self) -> int:
        """The number of samples."""
        return len(self.results)

    @property
    def top1(self) -> float | None:
        """The share of samples whose right class the device ranks first."""
        return self._share([each.truth in each.top[:1] for each in self.results])

    @property
    def top5(self) -> float | None:
        """The share of samples whose right class is among the device's best five."""
        return self._share([each.truth in each.top for each in self.results])

    @property
    def reference_top1(self) -> float | None:
        """The same as `top1`, for the reference."""
        return self._share([each.truth in each.reference_top[:1] for each in self.results])

    @property
    def reference_top5(self) -> float | None:
        """The same as `top5`, for the reference."""
        return self._share([each.truth in each.reference_top for each in self.results])

    @property
    def drop(self) -> float | None:
        """The reference's top-1 minus the device's."""
        return self._share([each.is_lost - each.is_gained for each in self.results])

    @property
    def agreement(self) -> float | None:
        """The share of samples for which both rank the same class first."""
        same = [each.top[0] == each.reference_top[0] for each in self.results if each.top]
        return sum(same) / len(same) if same else None

    @property
    def likely_offset(self) -> int:
        """1 or -1 if the reference's answers are mostly that far from the right classes, else 0.

        That is the sign of a background class which only the model, or only the labels, count.
        """
        offsets = Counter(
            each.reference_top[0] - each.truth for each in self.results if each.truth is not None
        )
        return next((each for each in (1, -1) if offsets[each] > 2 * offsets[0] + 2), 0)

    def _share(self, counts: Sequence[int]) -> float | None:
        return sum(counts) / len(counts) if self.truth_source else None


def class_count(outputs: Sequence[Operand]) -> int:
    """Return how many classes a model scores, or 0 if its output is not one list of scores."""
    if len(outputs) != 1:
        return 0
    type = outputs[0].type
    sizes = [size for size in type.shape if size != 1]
    return sizes[0] if len(sizes) == 1 and (type.scale or type.dtype.kind == "f") else 0


class Scorer:
    """Keeps what counts of each sample's outputs, and not the outputs themselves."""

    def __init__(self, outputs: Sequence[Operand]) -> None:
        self._outputs = outputs
        self.results: list[SampleResult] = []
        self.errors = [OutputErrors(each.name) for each in outputs]

    def add(
        self, name: str, truth: int | None, seen: Sequence[Array], expected: Sequence[Array]
    ) -> None:
        """Score one sample's outputs from the device against those from the reference."""
        ratios = []
        for operand, errors, *pair in zip(self._outputs, self.errors, seen, expected, strict=True):
            found = Similarity.of(operand.type, *pair)
            errors.pooled += found
            if found.snr < errors.worst.snr:
                errors.worst, errors.worst_sample = found, name
            ratios.append(found.snr)
        tops = (_best(each[0]) if class_count(self._outputs) else () for each in (seen, expected))
        self.results.append(SampleResult(name, truth, next(tops), next(tops), min(ratios)))


def _best(scores: Array) -> tuple[int, ...]:
    """Return the best classes. Of equal scores the lowest class wins, and a NaN comes last."""
    order = np.argsort(-scores.reshape(-1).astype(np.float64), kind="stable")
    return tuple(order[:TOP_COUNT].tolist())
