"""`explain` on files that a delegate cannot take whole, and the changes that it suggests."""

import json

import pytest

import nnsl
from nnsl.analysis.explain import Split, explain
from nnsl.importers.tflite import load_tflite_partly

pytest.importorskip("ai_edge_litert")

from tests.support.tflite_file import Tensor, constant, operators_in_a_row

ROW, COMPLEX = Tensor((1, 4)), Tensor((1, 4), "complex64")
MIXED = (
    [ROW, ROW, ROW, COMPLEX, ROW, ROW, ROW, ROW],
    ("RELU", [0], 1),
    ("FLOOR_DIV", [1, 1], 2),
    ("My<Op>", [2], 3),
    ("COMPLEX_ABS", [3], 4),
    ("TANH", [4], 5),
    ("FLOOR_DIV", [5, 1], 6),
    ("ABS", [6], 7),
)


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.setenv("NNSL_DEVICES", "nnsl-cpu")

    def write(*graph):
        (tmp_path / "m.tflite").write_bytes(operators_in_a_row(*graph))
        return tmp_path / "m.tflite"

    return write


def flattening(signature):
    """Return the graph that Keras makes of a Flatten layer, whose batch it reads as it runs."""
    image, flat = Tensor((1, 2, 2), signature=signature), Tensor((1, 4))
    numbers = [constant([0]), constant([1]), constant(4)]
    return (
        [
            image,
            image,
            Tensor((3,), "int32"),
            *numbers,
            Tensor((), "int32"),
            Tensor((2,), "int32"),
            flat,
            flat,
        ],
        ("RELU", [0], 1),
        ("SHAPE", [1], 2),
        ("STRIDED_SLICE", [2, 3, 4, 4], 6, ("StridedSlice", {"shrinkAxisMask": 1})),
        ("PACK", [6, 5], 7, ("Pack", {"valuesCount": 2})),
        ("RESHAPE", [1, 7], 8),
        ("TANH", [8], 9),
    )


def test_operators_that_cannot_be_imported_are_left_to_the_cpu(write, run_nnsl, tmp_path):
    done = run_nnsl("explain", write(*MIXED), "--json", "--picture", tmp_path / "graph.svg")
    found = json.loads(done.stdout)
    assert [(row["type"], row["partition"], bool(row["refusal"])) for row in found["rows"]] == [
        ("RELU", 0, False),
        ("FLOOR_DIV", 1, True),
        ("My<Op>", 1, True),
        ("COMPLEX_ABS", 1, True),
        ("TANH", 2, False),
        ("FLOOR_DIV", 3, True),
        ("ABS", 4, False),
    ]
    custom = found["rows"][2]
    assert custom["output"] == "complex64 [1, 4]" and "custom operator" in custom["refusal"]
    assert found["split"] == {"partitions": 3, "crossing_bytes": 64, "refused": 4}
    assert [row["nnsl_partition"] for row in found["rows"]] == [0, 0, 1, 1, 2, 2, 2]
    assert found["nnsl_split"] == {"partitions": 2, "crossing_bytes": 32, "refused": 2}
    assert found["advice"]["change"].startswith("Load nnsl's delegate")
    assert found["advice"]["operations"] == [1, 5]
    assert "My&lt;Op&gt;" in (tmp_path / "graph.svg").read_text()


def test_loading_names_every_such_operator_at_once(write):
    listed = r"2 \('My<Op>'\) .*; .*'COMPLEX_ABS'"
    with pytest.raises(nnsl.InputError, match=listed):
        nnsl.load_tflite(write(*MIXED))


def test_a_model_of_which_nothing_can_be_imported_has_a_table_too(write):
    path = write([Tensor((1,), "string"), ROW], ("Tokenize", [0], 1))
    assert explain(load_tflite_partly(path), "nnsl-cpu").split == Split(0, 0, 1)


@pytest.mark.parametrize(
    ("signature", "changes"),
    [
        ((-1, 2, 2), ["a fixed batch size"]),
        ((-1, -1, 2), ["a fixed batch size and fixed input shapes"]),
        (None, []),
    ],
)
def test_a_fixed_batch_is_advised_only_where_one_is_open(write, signature, changes):
    found = explain(load_tflite_partly(write(*flattening(signature))), "nnsl-cpu")
    # TFLite computes PACK only in a run, so the reshaped tensor is dynamic.
    assert found.split == Split(0, 0, 6) and "dynamic tensor" in found.rows[0].refusal
    *conversions, switch = found.changes
    assert (switch.after, switch.delegate) == (Split(1, 0, 0), "nnsl")
    assert [(each.change, each.after) for each in conversions] == [
        (f"Convert the model with {each}, so that it computes no shapes", Split(1, 0, 0))
        for each in changes
    ]


def test_an_open_batch_is_no_cure_for_other_operators(write):
    path = write([Tensor((1, 4), signature=(-1, 4)), ROW], ("FLOOR_DIV", [0, 0], 1))
    (advice,) = explain(load_tflite_partly(path), "nnsl-cpu").changes
    assert advice.change.startswith("Load nnsl's delegate")


def test_relaxed_is_named_when_it_is_the_cure(htp, write, run_nnsl):
    path = write(*MIXED)
    strict, relaxed = (
        run_nnsl("explain", path, "--device", htp, *more, NNSL_DEVICES=htp).stdout
        for more in ([], ["--relaxed"])
    )
    assert "takes 0 of 7" in strict and "Pass --relaxed" in strict
    assert "could then take 3 of 7" in strict and "could then take 5 of 7" in strict
    assert "takes 3 of 7" in relaxed and "--relaxed" not in relaxed


def test_a_detector_gets_a_short_table_and_no_advice_that_nobody_can_follow(run_nnsl, models):
    def lines(*more):
        model = next(models.glob("coco*.tflite"))
        return run_nnsl("explain", model, *more, NNSL_DEVICES="nnsl-cpu").stdout.splitlines()

    short = lines()
    assert len(short) < 15 and short[1].split()[:2] == ["34", "CONV_2D"]
    assert "NNAPI delegate, nnsl-cpu takes 63 of 64" in short[-4] and "64 of 64" in short[-3]
    assert not any("Change the model" in line for line in short)
    assert len(lines("--all")) > 64


@pytest.mark.parametrize(
    ("name", "cure"),
    [("yamnet", "Compute the spectrogram"), ("seanet_conv_16x8", "with int8 activations")],
)
def test_what_no_delegate_takes_gets_a_cure(test_data, write, name, cure):
    found = explain(load_tflite_partly(test_data / f"more-models/{name}.tflite"), "nnsl-cpu")
    assert cure in found.advice.change and found.advice.after == Split(1, 0, 0)


def test_yamnet_is_split_as_tflites_delegate_splits_it(test_data, write):
    found = explain(load_tflite_partly(test_data / "more-models/yamnet.tflite"), "nnsl-cpu")
    refused = [row.operator for row in found.rows if row.refusal]
    assert (refused, found.split.partitions) == (["7 RFFT2D", "8 RESHAPE", "9 COMPLEX_ABS"], 2)
