"""Rules for the operations on boxes and regions, and those that hash or draw at random.

Boxes must be well formed, so most of these operations get inputs of their own.
"""

import numpy as np

from nnsl.analysis.fuzzing.builder import FLOATS, INT32, Builder, is_quantized
from nnsl.analysis.fuzzing.rules.rule import IMAGES, REALS, Rules
from nnsl.core.model import Array, Input, Operand, TensorType

rules = Rules()

_RARE = 0.1
_MATRICES = range(2, 3)


def _given(builder: Builder, x: Operand, real: Array) -> Operand:
    return builder.tensor(real, x.type, is_constant=False)


def _corners(builder: Builder, count: int, width: float = 16, height: float = 16) -> Array:
    """Return boxes within an image, as (left, top, right, bottom) in multiples of 1/8."""
    extents = np.array([width, height])
    first = builder.dice.uniform([count, 2], 0, 0.45) * extents
    last = builder.dice.uniform([count, 2], 0.55, 1) * extents
    return np.asarray(np.floor(np.hstack([first, last]) * 8) / 8)


def _scores(builder: Builder, *shape: int) -> Array:
    """Return scores that all differ, since NNAPI does not say how equal ones are ordered."""
    count = int(np.prod(shape))
    return np.asarray(builder.dice.arrays.permutation(count).reshape(shape) + 0.5) / count


def _batches(builder: Builder, count: int, images: int = 1) -> Operand:
    return builder.tensor(np.sort(builder.dice.integers([count], 0, images)), INT32, False)


@rules.of("ROI_ALIGN ROI_POOLING", REALS, IMAGES, 0.2)
def _regions(builder: Builder, name: str, x: Operand) -> Operand:
    dice, (images, height, width, _) = builder.dice, x.type.shape
    count = dice.pick(1, 2, 5)
    type = TensorType.of("uint16", (), 0.125) if is_quantized(x) else x.type
    boxes = builder.tensor(_corners(builder, count, width - 1, height - 1), type, False)
    inputs: list[Input] = [boxes, _batches(builder, count, images)]
    inputs += [dice.pick(1, 2, 3), dice.pick(1, 2, 3), builder.scalar(x, 1), builder.scalar(x, 1)]
    if name == "ROI_ALIGN":
        inputs += [dice.pick(1, 2), dice.pick(1, 2)]
    return builder.apply(name, x, *inputs, False)


@rules.of("HEATMAP_MAX_KEYPOINT", FLOATS, IMAGES, _RARE)
def _keypoints(builder: Builder, name: str, x: Operand) -> Operand:
    count, size, points = (builder.dice.pick(*each) for each in ((1, 3), (3, 4, 8), (1, 4)))
    # Each map is a bowl, whose peak is well defined.
    peaks = builder.dice.uniform([2, count, 1, 1, points], 0.6, size - 1.6)
    rows, columns = np.mgrid[:size, :size][..., None]
    maps = 4 - ((rows - peaks[0]) ** 2 + (columns - peaks[1]) ** 2) / 2
    inputs = _given(builder, x, maps), _given(builder, x, _corners(builder, count))
    return builder.add(name, [*inputs, False], [x.type] * 2)[0]


@rules.of("AXIS_ALIGNED_BBOX_TRANSFORM", FLOATS, _MATRICES, 0.3)
def _transform_boxes(builder: Builder, name: str, x: Operand) -> Operand:
    count, images = x.type.shape[0], builder.dice.pick(1, 2)
    deltas = builder.dice.normal([count, 4 * builder.dice.pick(1, 2, 3)], 0.3)
    inputs = [_given(builder, x, each) for each in (_corners(builder, count), deltas)]
    sizes = _given(builder, x, builder.dice.uniform([images, 2], 12, 20))
    return builder.add(name, [*inputs, _batches(builder, count, images), sizes], [x.type])[0]


@rules.of("BOX_WITH_NMS_LIMIT", FLOATS, _MATRICES, _RARE)
def _suppress(builder: Builder, name: str, x: Operand) -> Operand:
    count, classes = builder.dice.pick(2, 5, 8), builder.dice.pick(2, 3)
    boxes = _corners(builder, count * classes).reshape(count, -1)
    inputs: list[Input] = [_given(builder, x, _scores(builder, count, classes))]
    inputs += [_given(builder, x, boxes), _batches(builder, count), builder.scalar(x, 0.125), -1, 0]
    inputs += [builder.scalar(x, each) for each in (0.5, 1.0, 0.125)]
    return builder.add(name, inputs, [x.type, x.type, INT32, INT32])[1]


@rules.of("GENERATE_PROPOSALS", FLOATS, IMAGES, _RARE)
def _propose(builder: Builder, name: str, x: Operand) -> Operand:
    size, anchors = builder.dice.pick(1, 2, 3), builder.dice.pick(1, 3)
    deltas = builder.dice.normal([1, size, size, 4 * anchors], 0.2)
    reals = _scores(builder, 1, size, size, anchors), deltas, _corners(builder, anchors)
    inputs: list[Input] = [_given(builder, x, each) for each in (*reals, np.full([1, 2], 32))]
    inputs += [builder.scalar(x, 4), builder.scalar(x, 4), -1, builder.dice.pick(-1, 3)]
    inputs += [builder.scalar(x, 0.5), builder.scalar(x, 1), False]
    return builder.add(name, inputs, [x.type, x.type, INT32])[1]


@rules.of("DETECTION_POSTPROCESSING", FLOATS, range(3, 4), _RARE)
def _postprocess(builder: Builder, name: str, x: Operand) -> Operand:
    dice = builder.dice
    count, classes = dice.pick(4, 8), dice.pick(2, 4)
    anchors = np.hstack([dice.uniform([count, 2], 0, 16), dice.uniform([count, 2], 1, 4)])
    reals = _scores(builder, 1, count, classes), dice.normal([1, count, 4]), anchors
    inputs: list[Input] = [_given(builder, x, each) for each in reals]
    inputs += [*(builder.scalar(x, each) for each in (10, 10, 5, 5)), dice.chance(0.5), 2, 1, 2]
    inputs += [builder.scalar(x, 0), builder.scalar(x, 0.5), dice.chance(0.5)]
    return builder.add(name, inputs, [x.type, x.type, INT32, INT32])[1]


@rules.of("LSH_PROJECTION", ("int32",), weight=0.3)
def _hash(builder: Builder, name: str, x: Operand) -> Operand:
    dice = builder.dice
    # A hash would turn any rounding into an unrelated result, so it reads a new input.
    items = _given(builder, x, builder.real(x))
    shape = [dice.pick(1, 4), dice.pick(2, 8)]
    seeds = builder.tensor(dice.normal(shape), TensorType.of("float32"), is_constant=True)
    return builder.apply(name, seeds, items, None, dice.pick(2, 3), output=INT32)


@rules.of("RANDOM_MULTINOMIAL", FLOATS, _MATRICES, _RARE)
def _sample(builder: Builder, name: str, x: Operand) -> Operand:
    seeds = builder.dice.integers([2], 1, 100)
    # Each device draws other samples, so nothing may read them.
    builder.tensors.remove(builder.apply(name, x, builder.dice.size(), seeds, output=INT32))
    return x
