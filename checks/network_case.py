"""Writes a case whose layers are large enough for nnsl-cpu to use its threads."""

import sys
from pathlib import Path

import numpy as np

from nnsl import Activation, Model, Padding, TensorType
from nnsl.vectors import Case, encode_cases


def network_case() -> Case:
    random, model = np.random.default_rng(0), Model()
    image = random.uniform(-1, 1, (1, 48, 48, 16)).astype(np.float32)
    x = model.input(TensorType.of(np.float32, image.shape))
    bias, window = np.zeros(16), [Padding.SAME, 1, 1]
    y = model.apply(
        "CONV_2D", x, random.uniform(-0.1, 0.1, (16, 3, 3, 16)), bias, *window, Activation.RELU
    )
    y = model.apply(
        "DEPTHWISE_CONV_2D", y, random.uniform(-0.3, 0.3, (1, 3, 3, 16)), bias, *window, 1, 0
    )
    y = model.apply("MAX_POOL_2D", model.apply("ADD", x, y, 0), *window, 3, 3, 0)
    model.outputs = [y]
    return Case("network", model, [image], model.compile("nnsl-ref")(image))


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(encode_cases([network_case()]))
