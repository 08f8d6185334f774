"""A model's graph, its layers' errors, and its differences over a data set, as SVG."""

import itertools
import math
import re
import textwrap
from collections import Counter
from dataclasses import dataclass

import jinja2

from cts_runner.results import printable
from nnsl.analysis.compare import Comparison
from nnsl.analysis.explain import Explanation, Row
from nnsl.analysis.scoring import Evaluation, SampleResult
from nnsl.core.judge import Deviation

_LOWEST, _HIGHEST = -2, 3  # powers of ten on the plot's axis
_MAX_UNFOLDED = 24  # operations; a longer chain does not fit on a screen
_LINE_LENGTH = 42  # characters in a box
_BIN_DB, _BIN_COUNT = 5, 12  # the bars of signal-to-noise ratios, from 0 dB up
_MAX_CHANGED_CLASSES = 15
_BLUE, _AMBER, _RED, _GREEN = "#7aa6d6", "#e8b04a", "#d9483b", "#2f7d4f"


def render(name: str, **values: object) -> str:
    """Fill in one of the package's templates. Every value stays text."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("nnsl.analysis"),
        autoescape=True,
        finalize=lambda value: printable(str(value)),
        trim_blocks=True,
    )
    return pages.get_template(name).render(values)


@dataclass(frozen=True)
class _Box:
    """One operation in the graph's picture, or several that are folded into one."""

    rows: list[Row]
    reads: list[int]  # the positions of other boxes
    column: int
    level: int

    @property
    def refusal(self) -> str | None:
        return self.rows[0].refusal

    @property
    def heading(self) -> str:
        first, last = self.rows[0], self.rows[-1]
        if first is last:
            return f"{first.index} {first.type}"
        return f"{len(self.rows)} operations, from {first.index} to {last.index}"

    @property
    def content(self) -> str:
        if len(self.rows) == 1:
            return self.rows[0].output
        counts = Counter(row.type for row in self.rows)
        return ", ".join(f"{count}\N{NO-BREAK SPACE}{name}" for name, count in counts.most_common())

    @property
    def lines(self) -> list[str]:
        """The text below the heading, cut to fit."""
        if not self.refusal:
            return textwrap.wrap(self.content, _LINE_LENGTH, max_lines=3, placeholder=" …")
        return [
            *textwrap.wrap(self.content, _LINE_LENGTH, max_lines=1, placeholder=" …"),
            *textwrap.wrap(self.refusal, _LINE_LENGTH, max_lines=2, placeholder=" …"),
        ]


def graph_picture(explanation: Explanation, model_name: str = "") -> str:
    """Draw a model's graph as SVG. Each box is one row below the last that it reads from.

    In a big model, each partition on the device is folded into one box. If many operations are
    refused, so is each run of those that have the same reason.
    """
    rows = explanation.rows
    groups = _folded(rows) if len(rows) > _MAX_UNFOLDED else [[row] for row in rows]
    position_of = {row.index: position for position, group in enumerate(groups) for row in group}
    boxes: list[_Box] = []
    widths: Counter[int] = Counter()
    for position, group in enumerate(groups):
        reads = sorted({position_of[each] for row in group for each in row.reads} - {position})
        level = max((boxes[each].level + 1 for each in reads), default=0)
        boxes.append(_Box(group, reads, widths[level], level))
        widths[level] += 1
    return render(
        "graph.svg.jinja",
        it=explanation,
        model_name=model_name,
        boxes=boxes,
        line_count=max((len(box.lines) for box in boxes), default=0),
        columns=max(widths.values(), default=0),
        depth=len(widths),
    )


def _folded(rows: list[Row]) -> list[list[Row]]:
    """Group the operations that share a box.

    Partition by partition is an order in which the model can run. Only neighbours in that order are
    grouped, so the boxes cannot form a cycle.
    """
    has_few_refusals = sum(bool(row.refusal) for row in rows) <= _MAX_UNFOLDED

    def kind(row: Row) -> object:
        if row.refusal and has_few_refusals:
            return row.index
        return row.partition, re.sub(r"\[.*?\]|\b\d+\b", "", row.refusal or "")

    in_running_order = sorted(rows, key=lambda row: row.partition)
    return [list(group) for _, group in itertools.groupby(in_running_order, kind)]


def error_plot(comparison: Comparison, model_name: str = "") -> str:
    """Plot each layer's error as SVG, as a multiple of its tolerance, and below that its SNR."""

    def height(error: Deviation | None) -> float | None:
        if error is None:
            return None
        power = min(max(math.log10(error.ratio or 1e-9), _LOWEST), _HIGHEST)
        return (power - _LOWEST) / (_HIGHEST - _LOWEST)

    heights = [
        (1.0 if each.failure else height(each.isolated), height(each.accumulated))
        for each in comparison.layers
    ]
    return render(
        "errors.svg.jinja",
        it=comparison,
        model_name=model_name,
        heights=heights,
        ratios=[_snr_height(each.accumulated) for each in comparison.layers],
        decibels=range(0, _BIN_DB * _BIN_COUNT + 1, 20),
        powers=range(_LOWEST, _HIGHEST + 1),
    )


def _snr_height(error: Deviation | None) -> float | None:
    if error is None or error.snr is None:
        return None
    return min(max(error.snr / (_BIN_DB * _BIN_COUNT), 0), 1)


def differences_plot(evaluation: Evaluation, model_name: str = "") -> str:
    """Draw as SVG how far the samples are from the reference, and which classes gain or lose."""
    results = evaluation.results
    kinds = [("the same first class", _BLUE), ("another first class", _AMBER)]
    if evaluation.truth_source:
        kinds += [("right only on the reference", _RED), ("right only on the device", _GREEN)]
    elif evaluation.agreement is None:
        kinds = [("samples", _BLUE)]
    titles = [f"{at * _BIN_DB}-{(at + 1) * _BIN_DB}" for at in range(_BIN_COUNT)]
    titles = ["< 0", *titles, f"≥ {_BIN_COUNT * _BIN_DB}", "equal"]
    counts = [[0] * len(kinds) for _ in titles]
    for each in results:
        bar = min(max(each.snr / _BIN_DB + 1, 0), _BIN_COUNT + 1)
        counts[-1 if each.snr == math.inf else int(bar)][_kind_of(each)] += 1
    lost = Counter(each.truth for each in results if each.is_lost)
    gained = Counter(each.truth for each in results if each.is_gained)
    changes = [
        (f"{index} {evaluation.labels.get(index or 0, '')}", lost[index], gained[index])
        for index, _ in (lost + gained).most_common(_MAX_CHANGED_CLASSES)
    ]
    return render(
        "differences.svg.jinja",
        it=evaluation,
        model_name=model_name,
        kinds=kinds,
        bins=list(zip(titles, counts, strict=True)),
        tallest=max(map(sum, counts)),
        changes=changes,
        longest=max([*lost.values(), *gained.values()], default=0),
    )


def _kind_of(sample: SampleResult) -> int:
    """Return a sample's position in the legend of `differences_plot`."""
    if sample.is_lost or sample.is_gained:
        return 2 if sample.is_lost else 3
    return int(sample.top[:1] != sample.reference_top[:1])
