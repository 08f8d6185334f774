"""libnnsl_delegate.so in stock LiteRT, against LiteRT's own kernels."""

import ctypes
import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest

from nnsl.analysis.explain import explain
from nnsl.importers.tflite import load_tflite_partly
from nnsl.paths import binary_path

pytest.importorskip("ai_edge_litert")

from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

from checks.delegate_client import run_calls
from tests.support.tflite_cases import CASES
from tests.support.tflite_cases.tensors import flags, floats, weights
from tests.support.tflite_file import Subgraph, Tensor, constant
from tests.support.tflite_graphs import (
    ADD,
    MUL,
    ROW,
    accumulating,
    combining,
    flattening,
    looping,
    noises,
    spectrum,
)

PROJECT = Path(__file__).parents[2]


def interpreter(content, **options):
    """Return an interpreter with the delegate, or without options one that has none."""
    return Interpreter(
        model_content=content.read_bytes() if isinstance(content, Path) else content,
        experimental_delegates=[load_delegate(str(binary_path("delegate")), options)]
        if options
        else [],
        experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    )


@pytest.fixture
def check(capfd):
    """Run successive calls with and without the delegate. Return what it took, and its log."""

    def check(path, calls, signature=None, device="nnsl-cpu", **options):
        arrays = [array for call in calls for array in call]
        expected = run_calls(interpreter(path), arrays, signature)
        found = run_calls(interpreter(path, device=device, **options), arrays, signature)
        for ours, theirs in zip(found, expected, strict=True):
            assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5)
        log = capfd.readouterr().err
        taken = re.findall(r"takes (\d+) of (\d+) nodes in (\d+)", log)
        return [tuple(map(int, each)) for each in taken], log

    return check


@pytest.mark.parametrize("case", CASES, ids=[each.name for each in CASES])
def test_each_operators_options_are_read_from_tflites_structures(case, capfd):
    draw = np.random.default_rng(0)
    calls = [case.noise(draw), case.noise(draw)]
    try:
        delegated = interpreter(case.content, device="nnsl-ref")
    except ValueError:
        assert case.formula  # LiteRT does not even load an operator for which it has no kernel.
        return
    # The delegate finds a subgraph's inputs in the file, which it reaches through a constant.
    assert not re.search("declined(?!.*needs subgraph)", capfd.readouterr().err)
    for inputs, outputs in zip(calls, case.expected(calls), strict=True):
        case.check([np.atleast_1d(each) for each in run_calls(delegated, inputs)], outputs)


def test_a_resized_input_is_followed_through_arithmetic_on_shapes(write, check):
    calls = [noises(floats(batch, 2, 2)) for batch in (1, 3, 5, 2, 7, 3, 1)]
    assert check(write(flattening()), calls)[0] == [(9, 9, 1)]


def test_partitions_around_tflites_nodes_follow_a_resize_too(write, check):
    calls = [noises(floats(batch, 2, 4)) for batch in (2, 3, 2)]
    taken, log = check(write(spectrum()), calls)
    assert taken == [(5, 7, 2)]
    assert re.search(r"declined node 2 \(RFFT2D\): it \w+", log)


def test_what_has_a_shape_that_depends_on_data_stays_in_tflite(write, check):
    graph = Subgraph(floats(4))
    found = Tensor((1, 1), "int64", signature=(-1, 1))
    above = graph.apply("GREATER", [0, constant([0], "float32")], flags(4))
    kept = graph.apply("GATHER_ND", [0, graph.apply("WHERE", [above], found)], open_row())
    graph.returning(graph.apply("TANH", [kept], open_row()))
    calls = [[np.float32(each)] for each in ([1, 2, -3, 4], [-1, 2, -3, -4], [-1] * 4)]
    assert check(write(graph), calls)[0] == [(1, 4, 1)]


def open_row():
    return Tensor((1,), signature=(-1,))


def test_nodes_are_chosen_for_an_open_size_that_is_too_small_in_the_file(write, check):
    graph = Subgraph(open_row())
    path = write(graph.returning(graph.apply("SLICE", [0, constant([2]), constant([3])], ROW)))
    assert check(path, [noises(floats(6))])[0] == [(1, 1, 1)]
    with pytest.raises(RuntimeError, match=r"with these input shapes, node 0 \(SLICE\)"):
        interpreter(path, device="nnsl-cpu").allocate_tensors()


def test_a_loop_is_taken_whole_and_its_body_is_not_offered_again(write, check):
    calls = [[*noises(ROW), np.array(each, np.int32)] for each in (4, 0, 9)]
    assert check(write(*looping(None)), calls)[0] == [(1, 1, 1)]


def test_a_branch_gets_its_inputs_in_the_files_order(write, check):
    graph, backwards = Subgraph(ROW, flags(1)), combining("SUB", ("Sub", {}), ROW, ROW)
    backwards.inputs.reverse()
    options = "If", {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}
    graph.returning(graph.apply("IF", [1, 0, weights(3)], ROW, options))
    path = write(graph, backwards, combining("MUL", MUL, ROW, ROW))
    assert check(path, [[*noises(ROW), np.array([each])] for each in (True, False)])[0] == [
        (1, 1, 1)
    ]


def test_a_variable_lasts_between_calls(write, check):
    calls = [noises(ROW, seed=each) for each in range(3)]
    assert check(write(*accumulating()), calls)[0] == [(7, 7, 1)]


def test_a_variable_that_two_signatures_share_stays_in_tflite(write):
    (first, start), (second, _) = accumulating(), accumulating()
    for graph in (first, second):
        graph.operators[0][1].builtinOptions.initSubgraphIndex = 2
    delegated = interpreter(write(first, second, start, signatures="ab"), device="nnsl-cpu")
    totals = [delegated.get_signature_runner(key)(in0=np.ones(3, "f"))["out0"][0] for key in "aba"]
    assert totals == [11, 12, 13]


def test_tflites_reset_reaches_a_recurrent_state(models):
    delegated = interpreter(models / "trained_lstm.tflite", device="nnsl-cpu")
    given = [np.full((1, 28, 28), 0.01, "f")]
    first, second = (run_calls(delegated, given)[0] for _ in range(2))
    delegated.reset_all_variables()
    assert (run_calls(delegated, given)[0] == first).all() and (second != first).any()


def test_an_int64_that_does_not_fit_fails_the_run(write, check):
    wide = Tensor((2,), "int64")
    path = write(combining("ADD", ADD, wide, wide))
    check(path, [[np.int64([1, -2]), np.int64([3, -4])]])
    with pytest.raises(RuntimeError, match="holds 4294967296, and NNAPI's integers have 32 bits"):
        run_calls(interpreter(path, device="nnsl-cpu"), [np.int64([2**32, 0])] * 2)


def test_only_the_largest_partitions_are_kept_if_asked(write, check):
    taken, log = check(write(spectrum()), [noises(floats(1, 2, 4))], max_partitions=1)
    assert taken[0][2] == 1 and "max_partitions keeps only the largest 1" in log
    assert check(write(spectrum()), [noises(floats(1, 2, 4))], log=False) == ([], "")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"devise": "x"}, "no option 'devise'; there are device, "),
        ({"device": "x"}, "no device 'x'; the library has nnsl-cpu"),
        ({"allow_fp16": "maybe"}, "must be true or false, not 'maybe'"),
        ({"max_partitions": -1}, "must be a whole number, not '-1'"),
        ({"library": "/nowhere.so"}, "/nowhere.so"),
        ({"device": "nnsl-cpu", "cache_dir": "/dev/null/x"}, "cannot create the cache_dir"),
    ],
)
def test_a_bad_option_fails_the_load_with_its_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        load_delegate(str(binary_path("delegate")), options)


def test_a_tflite_of_another_layout_is_refused():
    said = []
    report = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_char_p)(
        lambda _, __, message: said.append(message.decode())
    )
    # This context has a function for errors, and none of the others.
    context = (ctypes.c_void_p * 64)()
    context[5] = ctypes.cast(report, ctypes.c_void_p)
    delegate = load_delegate(str(binary_path("delegate")), {"device": "nnsl-cpu"})
    face = delegate._get_native_delegate_pointer()
    prepare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
    assert prepare((ctypes.c_void_p * 2).from_address(face)[1])(context, face) != 0
    assert "this TFLite cannot be used" in said[0]


def test_the_cache_is_found_again_and_not_by_other_weights(write, run, tmp_path):
    def cache_use(bias):
        graph = Subgraph(ROW)
        path = write(
            graph.returning(graph.apply("ADD", [0, constant([bias], "float32")], ROW, ADD))
        )
        np.savez(tmp_path / "in.npz", np.zeros(3, "f"))
        files = path, tmp_path / "in.npz", tmp_path / "out.npz"
        options = binary_path("delegate"), "device=nnsl-ref", f"cache_dir={tmp_path}/new/cache"
        trace = tmp_path / "trace"
        client = sys.executable, PROJECT / "checks/delegate_client.py"
        done = run(*client, *files, "--delegate", *options, NNSL_TRACE=trace)
        assert np.load(files[2])["arr_0"].tolist() == [bias] * 3, done.stderr
        return json.loads(trace.read_text().splitlines()[-1])["cache"]

    assert [cache_use(each) for each in (1, 1, 2)] == ["miss", "hit", "miss"]


def test_another_vendors_library_serves_too(write, check, wrong_library, monkeypatch):
    monkeypatch.setenv("REAL_LIBRARY", str(binary_path("library")))
    monkeypatch.setenv("FAULT", "none")
    calls = [noises(floats(batch, 2, 4)) for batch in (2, 2, 3)]
    assert check(write(spectrum()), calls, library=wrong_library)[0] == [(5, 7, 2)]


def test_an_npu_gets_an_8_bit_lstm_in_floats_only_if_asked(htp, test_data, capfd):
    path = test_data / "more-models/dtln_int8.tflite"
    for is_asked, count in ((False, 2), (True, 4)):
        interpreter(path, device=htp, float_lstm=is_asked)
        assert f"takes {count} of 4 nodes" in capfd.readouterr().err
    advice = explain(load_tflite_partly(path), htp).changes[-1]
    assert "float_lstm" in advice.change and advice.after.refused == 0


def test_an_npu_gets_what_explain_says_and_fp16_only_if_allowed(htp, write, capfd):
    path = write(spectrum())
    for relaxed, count in ((False, 0), (True, 5)):
        interpreter(path, device=htp, allow_fp16=relaxed)
        split = explain(load_tflite_partly(path, relaxed=relaxed), htp).nnsl_split
        assert 7 - split.refused == count
        assert f"takes {count} of 7 nodes in {split.partitions} part" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("name", "models"),
    [
        ("nnsl-cpu", ["yamnet", "microwakeword", "multi_signature", "seanet_conv_16x8"]),
        ("htp", ["movie_review", "microwakeword"]),
        ("npu", ["../models/ad01_int8"]),
    ],
)
def test_real_models_give_litert_s_answers(run, test_data, request, name, models):
    device = name if name == "nnsl-cpu" else request.getfixturevalue(name)
    paths = [test_data / "more-models" / f"{each}.tflite" for each in models]
    done = run(sys.executable, "-m", "checks.litert_answers", device, *paths, cwd=PROJECT)
    assert done.returncode == 0 and done.stdout.endswith(" 0 skipped\n"), done.stdout + done.stderr
    if device != "nnsl-cpu":
        assert done.stdout.count(" whole") == len(models), done.stdout
        assert len(re.findall(r"(\d+) of \1 nodes in 1", done.stdout)) == len(models)
