"""How a picture becomes an input, and where the knowledge of its range comes from."""

import json

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image

from nnsl import InputError, Model, TensorType
from nnsl.importers.metadata import Metadata, read_metadata
from nnsl.importers.preprocessing import Layout, Preprocessing, recipe_for

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
SMALL = "mobilenet_v1_0.25_128_quant.tflite"


def taking(dtype="float32", shape=(1, 6, 8, 3), scale=0.0, zero_point=0):
    model = Model()
    model.input(TensorType.of(dtype, shape, scale, zero_point))
    return model


def prepared(model, metadata=None, pixels=PIXELS, **asked):
    return recipe_for(model, Preprocessing(**asked), metadata).of_image(Image.fromarray(pixels))[0]


@pytest.mark.parametrize(
    ("asked", "metadata", "expected"),
    [
        ({}, None, PIXELS / 127.5 - 1),
        ({"range": (0, 1)}, Metadata((9,), (9,)), PIXELS / 255),
        ({"mean": MEAN, "std": STD}, None, (PIXELS / 255 - MEAN) / STD),
        (
            {"mean": (104, 117, 123), "bgr": True},
            None,
            PIXELS[..., ::-1] - np.array([104, 117, 123]),
        ),
        ({"std": (255,)}, None, PIXELS / 255),
        ({}, Metadata((127,), (128,)), (PIXELS - 127.0) / 128),
        ({}, Metadata(author="Ultralytics"), PIXELS / 255),
    ],
)
def test_the_values_follow_the_user_and_then_the_metadata(asked, metadata, expected):
    np.testing.assert_allclose(prepared(taking(), metadata, **asked), expected, atol=1e-5)
    nchw = prepared(taking(shape=(1, 3, 6, 8)), metadata, **asked)
    np.testing.assert_allclose(nchw, expected.transpose(2, 0, 1), atol=1e-5)


def test_a_quantized_input_gets_pixels_unless_they_would_stand_for_other_values():
    metadata = Metadata((127.5,), (127.5,))
    assert np.array_equal(prepared(taking("uint8", (1, 6, 8, 3), 1 / 128, 128), metadata), PIXELS)
    wide = prepared(taking("int8", (1, 6, 8, 3), 1 / 64, -3), metadata)
    assert np.abs(wide - ((PIXELS / 127.5 - 1) * 64 - 3)).max() <= 0.501


def test_a_model_that_quantizes_its_input_tells_the_range():
    model = taking()
    model.apply("QUANTIZE", model.inputs[0], output=TensorType.of("int8", (), 1 / 255, -128))
    np.testing.assert_allclose(prepared(model), PIXELS / 255, atol=1e-6)


def test_a_letterbox_and_a_crop_keep_the_proportions():
    square = taking("uint8", (1, 8, 8, 3), 1.0)
    boxed = prepared(square, letterbox=True)
    assert np.array_equal(boxed[1:7], PIXELS) and (boxed[[0, 7]] == 114).all()
    assert np.array_equal(prepared(taking("uint8", (1, 6, 6, 3), 1.0), crop=1), PIXELS[:, 1:7])
    assert np.array_equal(
        prepared(taking("uint8", (1, 2, 2, 3), 1.0), crop=1 / 3), PIXELS[2:4, 3:5]
    )


def test_the_layout_can_be_said_where_the_shape_does_not_tell():
    model, pixels = taking("uint8", (1, 3, 3, 3), 1.0), PIXELS[:3, :3]
    assert np.array_equal(
        prepared(model, None, pixels, layout=Layout.NCHW), pixels.transpose(2, 0, 1)
    )


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"range": (1,)}, "black and of white"),
        ({"std": (0,)}, "must not be 0"),
        ({"mean": (np.nan,)}, "must be finite"),
        ({"mean": (1, 2)}, "2 values, for 3 channels"),
        ({"crop": 87.5}, "a share above 0 and up to 1"),
        ({"crop": 1, "letterbox": True}, "not both"),
    ],
)
def test_impossible_preprocessing_is_refused(asked, cause):
    with pytest.raises(InputError, match=cause):
        prepared(taking(), **asked)


def test_a_real_models_metadata_is_read_and_run_says_so(models, run_nnsl):
    metadata = read_metadata(models / SMALL)
    assert (metadata.mean, metadata.std, len(metadata.labels)) == ((127.5,), (127.5,), 1001)
    arguments = "run", models / SMALL, "--image", models / "cat.bmp", "--crop", 0.875, "--json"
    stated = json.loads(run_nnsl(*arguments, NNSL_DEVICES="nnsl-cpu").stdout)["preprocessing"]
    assert "central 87.5%" in stated and "from the model's metadata" in stated


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.integers(-700, 700), st.integers(0, 255)), min_size=1, max_size=9))
def test_damaged_metadata_never_stops_a_model(models, tmp_path, changes):
    content = bytearray((models / SMALL).read_bytes())
    for start in (content.find(b"M001"), len(content) - 701):
        for offset, value in changes:
            content[start + offset] = value
    (tmp_path / "model").write_bytes(content)
    assert all(isinstance(each, float) for each in read_metadata(tmp_path / "model").mean)
