"""A TFLite file that cannot be imported gets the true reason, and no value changes in silence."""

import numpy as np
import pytest

import nnsl
from nnsl.core.library import own_library

pytest.importorskip("ai_edge_litert")

from tests.support.tflite_cases import CASES
from tests.support.tflite_file import Tensor, constant, one_operator

MATRIX, IMAGE = Tensor((2, 3)), Tensor((1, 4, 4, 1))
LONGS, SHORTS = Tensor((3,), "int64"), Tensor((3,), "int16", 0.5)
FILTER = constant(np.ones((1, 1, 1, 1)), "float32")
STRIDES = "Conv2D", {"strideW": 1, "strideH": 1}


@pytest.fixture
def load(tmp_path):
    def load(*operator):
        (tmp_path / "one.tflite").write_bytes(one_operator(*operator))
        return nnsl.load_tflite(tmp_path / "one.tflite")

    return load


@pytest.mark.parametrize(
    ("operator", "cause"),
    [
        (("CONV_2D", [MATRIX, FILTER], [IMAGE], STRIDES), "needs 4 dimensions for input 0"),
        (("CONV_2D", [IMAGE, FILTER], [IMAGE], ("Add", {})), "has 0 for its option stride_w"),
        (("CONV_2D", [IMAGE], [IMAGE], STRIDES), "lacks input 1"),
        (("POW", [MATRIX, None], [MATRIX]), "lacks input 1"),
        (("UNPACK", [MATRIX], [Tensor((3,))] * 2, ("Unpack", {"axis": 2})), "has the axis 2"),
        (("TOPK_V2", [MATRIX, constant([1, 2])], [MATRIX] * 2), "needs one value for input 1"),
        (("ADD", [LONGS, constant([2**32 + 5], "int64")], [LONGS], ("Add", {})), "4294967301"),
        (("MINIMUM", [LONGS, constant([-(2**40)], "int64")], [LONGS]), "does not fit"),
        (("TRANSPOSE_CONV", [FILTER, FILTER], [IMAGE]), "lacks input 2"),
        (("SQUARED_DIFFERENCE", [IMAGE] * 2, [Tensor((1,), "int8", 1, 200)]), "zero point"),
        (("RELU", [SHORTS], [SHORTS]), "has int16 activations"),
        (("RESHAPE", [MATRIX, constant([4, -1])], [MATRIX]), "cannot give a tensor of the shape"),
        (("TILE", [MATRIX, LONGS], [Tensor((1, 1), signature=(-1, -1))]), "depends on the values"),
        (("GATHER", [MATRIX, constant([2])], [MATRIX]), "has the index 2 for an axis of size 2"),
        (("FILL", [constant([2**30, 2**30]), constant(1.0, "float32")], [MATRIX]), "limit"),
        (
            ("RFFT2D", [MATRIX, constant([2, 4])], [Tensor((2, 3), "complex64")]),
            "cannot be composed",
        ),
        (("TFLite_Detection_PostProcess", [MATRIX], [MATRIX], b"\xff" * 9), "no FlexBuffer"),
    ],
)
def test_a_whole_file_is_never_called_damaged(load, operator, cause):
    with pytest.raises(nnsl.InputError, match=f"operator 0 .'{operator[0]}'. .*{cause}") as raised:
        load(*operator)
    assert "damaged" not in str(raised.value).partition("one.tflite")[2]


def test_a_constant_that_does_not_fill_its_shape_is_damage(load):
    short = Tensor((2, 3), value=np.ones(2, np.float32))
    with pytest.raises(nnsl.InputError, match=r"damaged: tensor 1 is float32 .2, 3., but has 8"):
        load("POW", [MATRIX, short], [MATRIX])


@pytest.mark.parametrize(
    ("begin", "end", "stride"), [(1, 2**63 - 1, 1), (-(2**63), 2**32 + 1, 2), (2**40, -(2**63), -1)]
)
def test_a_slice_to_an_int64_extreme_goes_to_the_end(load, begin, end, stride):
    values = np.arange(5, dtype=np.float32)
    expected = values[begin:end:stride]
    bounds = [constant([each], "int64") for each in (begin, end, stride)]
    model = load(
        "STRIDED_SLICE", [Tensor((5,)), *bounds], [Tensor(expected.shape)], ("StridedSlice", {})
    )
    assert model.compile()(values)[0].tolist() == expected.tolist()


@pytest.mark.parametrize(("name", "limit"), [("MINIMUM", 2**63 - 1), ("MAXIMUM", -(2**63))])
def test_an_int64_extreme_limits_nothing(load, name, limit):
    model = load(name, [LONGS, constant([limit], "int64")], [LONGS])
    assert model.compile()([-7, 0, 9])[0].tolist() == [-7, 0, 9]


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("m.bin", b"\x08\x09\x12\x07pytorch\x1a\x052.1.0", "seems to be ONNX.*onnx2tf"),
        ("m.onnx", b"anything", "seems to be ONNX"),
        ("m.task", b"PK\x03\x04" + bytes(30), "zip archive.*unzip"),
        ("m.tflite", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_file_of_another_kind_gets_advice(tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(nnsl.InputError, match=f"not a TFLite model: .*{advice}"):
        nnsl.load_tflite(tmp_path / name)


def _disturbed(draw, case):
    """Return a case in which one tensor has another shape, type or value, or is missing."""
    name, inputs, outputs, *rest = case.arguments
    sides = [list(inputs), list(outputs)]
    side = sides[int(draw.random() < 0.2)]
    at = draw.integers(len(side))
    tensor = side[at] or Tensor(())
    shape = tuple(draw.integers(0, 5, draw.integers(0, 7)).tolist())
    dtype = str(draw.choice(["float32", "float16", "int32", "int64", "bool", "int8", "int16"]))
    numbers = draw.choice([-(2**31), -2, -1, 0, 1, 2, 3, 5, 2**31 - 1], tensor.shape)
    choices = [Tensor(shape, tensor.dtype), Tensor(tensor.shape, dtype), constant(numbers)]
    side[at] = [*choices, constant(np.ones(shape), dtype), None][
        draw.integers(4 + (side is sides[0]))
    ]
    return name, *sides, *rest


def test_import_gives_a_valid_model_or_a_reason_whatever_the_operands(load):
    draw, imported = np.random.default_rng(0), 0
    for case in CASES:
        try:
            model = load(*_disturbed(draw, case))
        except nnsl.InputError as error:
            assert "damaged" not in str(error).partition("one.tflite")[2]
            continue
        assert not any(own_library().refusals(model.with_open_states(), "nnsl-ref")), case.name
        imported += 1
    assert 0.1 < imported / len(CASES) < 0.75
