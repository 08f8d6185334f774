"""Float layers with 8-bit weights, whose inputs nnsl-cpu rounds to 8 bits for the delegate."""

import numpy as np
import pytest

from nnsl import load_tflite
from nnsl.core.library import own_library

pytest.importorskip("ai_edge_litert")

from checks.delegate_client import run_calls
from tests.delegate.test_external_delegate import interpreter
from tests.support.tflite_cases.tensors import byte_weights, floats, weights
from tests.support.tflite_file import Subgraph


def has_byte_product():
    version = next(each.version for each in own_library().devices() if each.name == "nnsl-cpu")
    return version.endswith(("-vnni", "-dot", "-i8mm"))


def random_layer(draw):
    """Return a layer that is followed by a SiLU, and the shape of its input."""
    depth, units = (int(draw.choice(each)) for each in ([33, 40, 64, 131], [32, 35, 80, 130]))
    options = {"fusedActivationFunction": int(draw.choice([0, 0, 1, 3]))}
    axis = 0
    if draw.random() < 0.3:
        name, kind, shape = "FULLY_CONNECTED", "FullyConnected", (int(draw.integers(3, 70)), depth)
        filter, axis = (units, depth), draw.choice([0, None])
    else:
        name, kind = "CONV_2D", "Conv2D"
        shape = (int(draw.integers(1, 4)), *map(int, draw.integers(7, 24, 2)), depth)
        filter = (units, *map(int, draw.integers(1, 4, 2)), depth)
        steps = draw.choice([1, 1, 2, 3], 4).tolist()
        names = "strideW", "strideH", "dilationWFactor", "dilationHFactor"
        options |= dict(zip(names, steps, strict=True), padding=int(draw.integers(2)))
    graph = Subgraph(floats(*shape))
    inputs = [0, byte_weights(*filter, axis=axis, scale=0.001), weights(units)]
    y = graph.apply(name, inputs, floats(), (kind, options))
    gate = graph.apply("LOGISTIC", [y], floats())
    return graph.returning(graph.apply("MUL", [y, gate], floats(), ("Mul", {}))), shape


def on_a_grid(draw, shape):
    """Return images that rounding leaves as they are. Each has a range of its own."""
    steps = draw.integers(0, 256, shape).reshape(shape[0], -1)
    steps[:, :2] = 0, 255
    zero_points, scales = draw.integers(0, 256, (shape[0], 1)), draw.random((shape[0], 1)) / 40
    return np.float32((steps - zero_points) * scales).reshape(shape)


def delegated(path, x, **options):
    return run_calls(interpreter(path, device="nnsl-cpu", log=False, **options), [x])[0]


def exact(path, x):
    return load_tflite(path).compile("nnsl-ref")(x)[0]


@pytest.mark.parametrize("seed", range(40))
def test_rounding_moves_each_input_to_the_nearest_step_of_its_image(write, seed):
    draw = np.random.default_rng(seed)
    graph, shape = random_layer(draw)
    path, x = write(graph), on_a_grid(draw, shape)
    wanted = exact(path, x)
    np.testing.assert_allclose(delegated(path, x), wanted, 1e-4, 1e-4)
    # Values that lie less than half a step from the grid, and within its range, round back to it.
    flat = x.reshape(shape[0], -1)
    low, high = flat[:, :1], flat[:, 1:2]
    noise = draw.uniform(-0.45, 0.45, flat.shape) * (high - low) / 255
    noise[:, :2] = 0
    noisy = np.float32(np.clip(flat + noise, low, high)).reshape(shape)
    if not has_byte_product():
        wanted = exact(path, noisy)
    np.testing.assert_allclose(delegated(path, noisy), wanted, 1e-4, 1e-4)


def dense_layer(dequantizes):
    graph = Subgraph(floats(8, 64))
    matrix = byte_weights(48, 64)
    if dequantizes:
        matrix = graph.apply("DEQUANTIZE", [matrix], floats(48, 64))
    inputs = [0, matrix, weights(48)]
    return graph.returning(graph.apply("FULLY_CONNECTED", inputs, floats(), ("FullyConnected", {})))


@pytest.mark.parametrize(
    ("dequantizes", "options"), [(True, {}), (False, {"dynamic_quantization": False})]
)
def test_nothing_is_rounded_where_tflite_or_the_user_wants_floats(write, dequantizes, options):
    path = write(dense_layer(dequantizes))
    x = np.random.default_rng(0).standard_normal((8, 64), np.float32)
    np.testing.assert_allclose(delegated(path, x, **options), exact(path, x), 1e-5, 1e-5)


def test_nothing_is_rounded_through_nnapi_alone(write):
    path = write(dense_layer(False))
    x = np.random.default_rng(0).standard_normal((8, 64), np.float32)
    (found,) = load_tflite(path).compile("nnsl-cpu")(x)
    np.testing.assert_allclose(found, exact(path, x), 1e-5, 1e-5)


def test_an_infinity_or_a_nan_shows_in_its_own_row_only(write):
    path = write(dense_layer(False))
    x = on_a_grid(np.random.default_rng(0), (8, 64))
    x[1, 63], x[2, 5], x[3] = np.nan, np.inf, 0
    found, is_valid = delegated(path, x), np.isfinite(x).all(1)
    assert not np.isfinite(found[~is_valid]).any()
    np.testing.assert_allclose(found[is_valid], exact(path, x)[is_valid], 1e-4, 1e-4)
