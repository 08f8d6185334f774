"""Floats far from 1, as masks and unscaled pixels give. The fuzzer's values stay below 100."""

import numpy as np
import pytest

from nnsl import Model, TensorType

_MAGNITUDES = np.float32([1e-3, 0.3, 1, 5, 10, 50, 88, 90, 100, 130, 200, 300, 1000, 1e4])
_LINE = np.concatenate([-_MAGNITUDES, [0], _MAGNITUDES], dtype=np.float32)
_PAIRS = np.stack([each.ravel() for each in np.meshgrid(_LINE, _LINE)], 1)
_IMAGE = np.float32(np.random.default_rng(0).standard_normal((1, 8, 8, 4)) * [1, 30, 300, 3000])

CASES = {
    "EXP": (_LINE[_LINE <= 10],),
    "ELU": (_LINE, 1.0),
    "LOGISTIC": (_LINE,),
    "TANH": (_LINE,),
    "SOFTMAX": (np.float32([[1, 2, -1e4, -1e9, 0, 3, -np.inf, 1]]), 1.0),
    "LOG_SOFTMAX": (_PAIRS, 1.0, -1),
    "INSTANCE_NORMALIZATION": (_IMAGE, 1.0, 0.0, 1e-3, False),
    "LOCAL_RESPONSE_NORMALIZATION": (_IMAGE, 2, 1.0, 1e-4, 0.75),
}


@pytest.mark.parametrize("name", CASES)
def test_a_function_is_right_on_the_htp_wherever_float16_holds_its_result(htp, name):
    x, *parameters = CASES[name]
    model = Model(relaxed=True)
    model.outputs = [model.apply(name, model.input(TensorType.of("float32", x.shape)), *parameters)]
    (found,), (wanted,) = (model.compile(device)(x) for device in (htp, "nnsl-ref"))
    np.testing.assert_allclose(found, wanted, rtol=0.01, atol=0.01)


@pytest.mark.parametrize("operation", [("LOGISTIC",), ("SOFTMAX", 1.0)])
def test_small_scores_keep_their_digits_on_the_htp(htp, operation):
    name, *parameters = operation
    x, model = np.float32([[-9, -8, -7, -6.5, -5.25, -3, -1, 0]]), Model(relaxed=True)
    model.outputs = [model.apply(name, model.input(TensorType.of("float32", x.shape)), *parameters)]
    (found,), (wanted,) = (model.compile(device)(x) for device in (htp, "nnsl-ref"))
    np.testing.assert_allclose(found, wanted, rtol=0.01)
