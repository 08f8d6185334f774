"""--split, --signature, --shape and --state in the commands."""

import json
import sys

import numpy as np
import pytest

import nnsl
from nnsl.analysis.inference import run_model
from nnsl.analysis.pipeline import Loading, open_model
from nnsl.importers.tflite.ports import read_shapes

pytest.importorskip("ai_edge_litert")

from tests.support.tflite_cases import run_in_litert
from tests.support.tflite_cases.tensors import flags, floats
from tests.support.tflite_file import Subgraph, Tensor, constant
from tests.support.tflite_graphs import ADD, MUL, ROW, accumulating, combining, noises, spectrum


@pytest.fixture(autouse=True)
def only_the_cpu(monkeypatch):
    monkeypatch.setenv("NNSL_DEVICES", "nnsl-cpu,nnsl-ref")


@pytest.fixture
def saved(tmp_path):
    def saved(array, name="x.npy"):
        np.save(tmp_path / name, array) if name.endswith("npy") else array.tofile(tmp_path / name)
        return tmp_path / name

    return saved


def in_process(model, samples):
    return [model.compile("nnsl-ref")(*each) for each in samples]


def test_a_split_happens_only_when_asked_and_is_stated(write, saved, run_nnsl):
    path, (given,) = write(spectrum()), noises(floats(3, 2, 4))
    refused = run_nnsl("run", path)
    assert refused.returncode == 2
    assert all(each in refused.stderr for each in ("RFFT2D", "COMPLEX_ABS", "with --split"))
    done = run_nnsl(
        "run", path, "--split", "--input", saved(given), "--save", path.parent / "y.npz"
    )
    assert "The model is split: LiteRT ran 1 RFFT2D, 1 COMPLEX_ABS." in done.stdout
    ((expected,),) = run_in_litert(path.read_bytes(), [[given]])
    np.testing.assert_allclose(np.load(path.parent / "y.npz")["arr_0"], expected, 1e-5, 1e-5)


def test_litert_is_needed_only_for_what_cannot_be_imported(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert.tools", None)
    assert run_model(write(combining("ADD", ADD, ROW, ROW)), split=True).in_litert == []
    with pytest.raises(nnsl.SetupError, match=r"pip install 'nnsl\[litert\]'"):
        run_model(write(spectrum()), split=True)


def test_an_operator_that_litert_lacks_too_is_named(write):
    graph = Subgraph(ROW)
    with pytest.raises(nnsl.InputError, match=r"LiteRT cannot run it: .*custom op: Mine"):
        run_model(write(graph.returning(graph.apply("Mine", [0], ROW))), split=True)


def test_samples_whose_shapes_part_ways_each_get_their_answer(write):
    graph, some = Subgraph(floats(4)), Tensor((1,), signature=(-1,))
    above = graph.apply("GREATER", [0, constant([0], "float32")], flags(4))
    found = graph.apply("WHERE", [above], Tensor((1, 1), "int64", signature=(-1, 1)))
    kept = graph.apply("GATHER_ND", [0, found], some)
    path = write(graph.returning(graph.apply("TANH", [kept], some)))
    samples = [[np.float32(each)] for each in ([1, 2, -3, 4], [-1, 2, -3, -4], [-1] * 4)]
    results = open_model(path, Loading(split=True)).run(samples, in_process)
    for (given,), (result,) in zip(samples, results, strict=True):
        np.testing.assert_allclose(result, np.tanh(given[given > 0]), 1e-5)


def test_text_goes_to_litert_as_it_is(write, saved):
    graph = Subgraph(Tensor((2,), "string"))
    path = write(graph.returning(graph.apply("GATHER", [0, constant([1])], Tensor((1,), "string"))))
    found = run_model(path, split=True, input_files=[saved(np.array([b"one", b"three"]))])
    assert found.outputs[0].values.tolist() == [b"three"]


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("name", ["x.npy", "x.raw"])
def test_an_int64_input_takes_a_file_of_either_width(write, saved, dtype, name):
    wide = Tensor((2,), "int64")
    files = [saved(np.array([1, -2], dtype), name)] * 2
    found = run_model(write(combining("ADD", ADD, wide, wide)), input_files=files)
    assert found.outputs[0].values.tolist() == [2, -4]


@pytest.mark.parametrize("name", ["x.npy", "x.raw"])
def test_an_input_file_gives_an_open_dimension_its_size(write, saved, name):
    found = run_model(
        write(spectrum()), split=True, input_files=[saved(np.ones((5, 2, 4), "f"), name)]
    )
    assert found.outputs[0].values.shape == (5, 6)


@pytest.mark.parametrize(
    ("texts", "shapes"),
    [
        (["1,16000", "2x3"], {0: [1, 16000], 1: [2, 3]}),
        (["a:0=b = [1, 2]", "(3,)", "1=4 5"], {"a:0=b": [1, 2], 0: [3], 1: [4, 5]}),
    ],
)
def test_shapes_are_read_as_people_write_them(texts, shapes):
    assert read_shapes(texts) == shapes


@pytest.mark.parametrize("texts", [["1,-1"], ["x="], ["1,,2"], ["1.5"], ["1", "0=2"]])
def test_a_bad_shape_is_refused(texts):
    with pytest.raises(nnsl.InputError, match="--shape"):
        read_shapes(texts)


def test_a_signature_is_chosen_by_name(write, saved):
    graphs = combining("ADD", ADD, ROW, ROW), combining("MUL", MUL, ROW, ROW)
    path, files = write(*graphs, signatures=["sum", "product"]), [saved(np.float32([1, 2, 3]))] * 2
    first, chosen = (run_model(path, input_files=files, signature=at) for at in (None, "product"))
    assert (first.outputs[0].values.tolist(), first.other_signatures) == ([2, 4, 6], ["product"])
    assert (chosen.outputs[0].values.tolist(), chosen.outputs[0].name) == ([1, 4, 9], "out0")


def split_accumulator():
    """Return `accumulating` with two operators of LiteRT's between its read and its write."""
    graph, start = accumulating("ABS")
    total, result = graph.operators[4][1].inputs[0], graph.operators[4][1].outputs[0]
    after = graph.operators[5:]
    del graph.operators[4:]
    graph.apply("REAL", [graph.apply("CAST", [total], Tensor((3,), "complex64"))], result)
    graph.operators += after
    return graph, start


@pytest.mark.parametrize("graphs", [accumulating, split_accumulator])
def test_state_lasts_in_a_file_until_a_reset(write, saved, tmp_path, graphs):
    path, files = write(*graphs()), [saved(np.ones(3, "f"))]

    def total(**options):
        return run_model(path, input_files=files, split=True, **options).outputs[0].values[0]

    state = tmp_path / "state"
    assert [total(state=state) for _ in range(3)] + [total()] == [11, 12, 13, 11]
    assert [total(state=state, reset=True), total(state=state)] == [11, 12]


def test_a_file_that_is_no_state_is_left_alone(write, tmp_path):
    (notes := tmp_path / "notes").write_text("mine")
    for reset in (False, True):
        with pytest.raises(nnsl.InputError, match="not a file that --state wrote"):
            run_model(write(*accumulating()), state=notes, reset=reset)
    assert notes.read_text() == "mine"
    with pytest.raises(nnsl.InputError, match="has no variables"):
        run_model(write(combining("ADD", ADD, ROW, ROW)), state=tmp_path / "new")


def test_bench_times_each_part_of_a_split_model(write, run_nnsl):
    done = run_nnsl(
        "bench", write(spectrum()), "--split", "--shape", "3,2,4", "--runs", 4, "--json"
    )
    found = json.loads(done.stdout)
    assert found["in_litert"] == ["RFFT2D", "COMPLEX_ABS"] and len(found["pieces"]) == 2
    assert len(found["run_seconds"]) == 4 and found["litert_seconds"] > 0
