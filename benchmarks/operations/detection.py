"""The cases of the operations on boxes, and of the two that sample. LiteRT lacks most of them."""

from collections.abc import Iterator

import numpy as np

from benchmarks.operations.case import FLOATS, LAYOUT, Case, Data, Peer, fixed, given, real, typed
from nnsl.core.model import Array


def _boxes(dtype: str, count: int, extent: float) -> Array:
    random = np.random.default_rng(0)
    corners = random.uniform(0, extent * 0.6, (count, 2))
    sizes = random.uniform(extent * 0.1, extent * 0.35, (count, 2))
    return np.hstack([corners, corners + sizes]).astype(dtype)


def cases(dtype: str) -> Iterator[Case]:
    """Yield the cases for one element type."""
    if dtype not in FLOATS:
        return

    def reals(*values: float) -> list[float]:
        return [real(dtype, value) for value in values]

    def scores(*shape: int) -> Data:
        return Data(typed(dtype, shape), low=0, high=0.51)

    floats, ints, count = typed(dtype), typed("int32"), 100
    boxes, batches = _boxes(dtype, count, 600), np.zeros(count, np.int32)
    sizes = np.array([[600, 600]], dtype)
    regions = [given(dtype, 1, 38, 38, 64), boxes, batches, 7, 7, *reals(16.0, 16.0)]
    yield Case("ROI_ALIGN", "100 boxes", [*regions, 2, 2, LAYOUT])
    yield Case("ROI_POOLING", "100 boxes", [*regions, LAYOUT])
    inputs = [given(dtype, 10, 28, 28, 17), boxes[:10], LAYOUT]
    yield Case("HEATMAP_MAX_KEYPOINT", "17 keypoints", inputs, None, [floats] * 2)
    inputs = [boxes, scores(count, 324), batches, sizes]
    yield Case("AXIS_ALIGNED_BBOX_TRANSFORM", "81 classes", inputs)
    inputs = [scores(count, 81), np.tile(boxes, 81), batches, *reals(0.5), 100, 0]
    inputs += reals(0.5, 1.0, 0.5)
    yield Case("BOX_WITH_NMS_LIMIT", "81 classes", inputs, None, [floats, floats, ints, ints])
    inputs = [scores(1, 38, 38, 9), scores(1, 38, 38, 36), _boxes(dtype, 9, 200), sizes]
    inputs += [*reals(16.0, 16.0), 1000, 100, *reals(0.7, 4.0), LAYOUT]
    yield Case("GENERATE_PROPOSALS", "9 anchors", inputs, None, [floats, floats, ints])
    inputs = [scores(1, 1917, 91), scores(1, 1917, 4), _boxes(dtype, 1917, 1)]
    inputs += [*reals(10.0, 10.0, 5.0, 5.0), False, 10, 1, 100, *reals(0.5, 0.6), False]
    yield Case("DETECTION_POSTPROCESSING", "SSD", inputs, None, [floats, floats, ints, ints])
    inputs = [fixed(dtype, 16, 8), Data(typed("int32", (64, 2))), given(dtype, 64)]
    peer = Peer("LSH_PROJECTION", inputs, ("LSHProjection", {"type": 2}))
    yield Case(peer.name, "dense", [*inputs, 2], peer, [ints])
    logits = given(dtype, 4, 8000)
    peer = Peer("MULTINOMIAL", [logits, 16], ("Random", {}))
    yield Case("RANDOM_MULTINOMIAL", "8,000 classes", [logits, 16, [1, 2]], peer, [ints])
