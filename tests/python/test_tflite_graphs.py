"""What spans several operators of a TFLite file: shapes, signatures, control flow and state."""

import pickle
import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers

import nnsl
from nnsl.importers.tflite import map_tflite

pytest.importorskip("ai_edge_litert")

from tests.support.tflite_cases import run_in_litert
from tests.support.tflite_cases.tensors import bytes_of, flags, floats, ints, weights
from tests.support.tflite_file import Subgraph, Tensor, constant, file_of
from tests.support.tflite_graphs import (
    ADD,
    MUL,
    ROW,
    accumulating,
    combining,
    flattening,
    looping,
    noises,
)


@pytest.fixture
def write(tmp_path):
    def write(*graphs, **more):
        (tmp_path / "m.tflite").write_bytes(file_of(*graphs, **more))
        return tmp_path / "m.tflite"

    return write


def check_against_litert(path, calls, peer=None, with_xnnpack=False):
    """Return the model, after its outputs for the calls in turn have matched LiteRT's."""
    model = nnsl.load_tflite(path)
    compiled = model.compile("nnsl-ref")
    expected = run_in_litert(peer or path.read_bytes(), calls, with_xnnpack)
    for inputs, outputs in zip(calls, expected, strict=True):
        for ours, theirs in zip(compiled(*inputs), outputs, strict=True):
            assert ours.shape == (theirs.shape or (1,))
            np.testing.assert_allclose(ours, theirs, 1e-5, 1e-5)
    return model


def names(model):
    return [each.type.name for each in model.operations]


def test_arithmetic_on_shapes_is_folded_for_each_size_that_a_call_has(write):
    calls = [noises(floats(batch, 2, 2)) for batch in (1, 3, 5, 3)]
    model = check_against_litert(write(flattening()), calls)
    assert names(model) == ["RESHAPE", "ADD", "RESHAPE"]
    copy = pickle.loads(pickle.dumps(model)).compile()
    assert copy(np.zeros((2, 2, 2)))[0].tolist() == [[0] * 4, [1] * 4]
    with pytest.raises(nnsl.InputError, match=r"must have the shape \[1, 2, 2\], not \[2, 3, 2\]"):
        copy(np.zeros((2, 3, 2)))


@pytest.mark.parametrize("key", [0, "t0", "in0"])
def test_an_input_is_resized_by_position_or_by_either_name(write, key):
    model = nnsl.load_tflite(write(flattening(), signatures=["go"]), shapes={key: [4, 2, 2]})
    assert [each.type.shape for each in model.outputs] == [(4, 4), (3,)]


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({"x": [1]}, "has no input 'x'; its 1 are named 't0'"),
        ({1: [1]}, "has no input 1"),
        ({0: [4, 4]}, "has 3 dimensions, not 2"),
        ({0: [0, 2, 2]}, "no list of positive sizes"),
        ({0: "2x2"}, "no list of positive sizes"),
        ({0: [2, 2, 3]}, r"\('RESHAPE'\) cannot give a tensor of the shape \[2, 2, 3\]"),
    ],
)
def test_a_wrong_shape_is_refused_with_its_cause(write, shapes, cause):
    with pytest.raises(nnsl.InputError, match=cause):
        nnsl.load_tflite(write(flattening()), shapes=shapes)


def test_an_open_size_that_is_too_small_gets_advice(write):
    graph = Subgraph(Tensor((1,), signature=(-1,)))
    path = write(graph.returning(graph.apply("SLICE", [0, constant([2]), constant([2])], ROW)))
    with pytest.raises(nnsl.InputError, match=r"'t0' is \[1\]; give the real ones with --shape"):
        nnsl.load_tflite(path)


def test_a_signature_chooses_the_subgraph_and_names_its_tensors(write):
    graphs = combining("ADD", ADD, ROW, ROW), combining("MUL", MUL, ROW, ROW)
    path = write(*graphs, signatures=["sum", "product"])
    model = nnsl.load_tflite(path, signature="product")
    assert model.compile()([1, 2, 3], [2, 2, 2])[0].tolist() == [2, 4, 6]
    assert [each.name for each in (*model.inputs, *model.outputs)] == ["in0", "in1", "out0"]
    assert names(nnsl.load_tflite(path)) == ["ADD"]
    with pytest.raises(nnsl.InputError, match="no signature 'x'; it has 'sum', 'product'"):
        nnsl.load_tflite(path, signature="x")


def test_an_output_may_be_an_input_or_be_listed_twice(write):
    graph = Subgraph(ROW, flags(2))
    doubled = graph.apply("ADD", [0, 0], ROW, ADD)
    check_against_litert(write(graph.returning(doubled, 1, doubled)), [noises(ROW, flags(2))])


@pytest.mark.parametrize("condition", [None, True, False])
def test_if_runs_the_branch_that_its_condition_picks(write, condition):
    graph = Subgraph(ROW, flags(1))
    picks = 1 if condition is None else constant([condition], "bool")
    options = "If", {"thenSubgraphIndex": 1, "elseSubgraphIndex": 2}
    graph.returning(graph.apply("IF", [picks, 0, weights(3)], ROW, options))
    path = write(graph, combining("ADD", ADD, ROW, ROW), combining("MUL", MUL, ROW, ROW))
    model = check_against_litert(path, [[*noises(ROW), np.array([each])] for each in (True, False)])
    assert names(model) == [{None: "IF", True: "ADD", False: "MUL"}[condition]]


@pytest.mark.parametrize(
    ("rounds", "is_unrolled"), [(None, False), (5, True), (0, True), (3000, False)]
)
def test_while_is_unrolled_if_it_is_known_to_be_short(write, rounds, is_unrolled):
    calls = [[*noises(ROW), np.array(each, np.int32)] for each in (4, 0)]
    model = check_against_litert(write(*looping(rounds)), calls)
    assert ("WHILE" not in names(model)) == is_unrolled


def test_a_long_loop_whose_tensor_grows_is_unrolled_all_the_same(write):
    carried = ints(), Tensor((1,), signature=(-1,))
    condition, body, graph = Subgraph(*carried), Subgraph(*carried), Subgraph(floats(1))
    condition.returning(condition.apply("LESS", [0, constant(1100)], flags()))
    last = body.apply(
        "SLICE",
        [1, body.apply("PACK", [0], ints(), ("Pack", {"valuesCount": 1})), constant([1])],
        floats(),
    )
    longer = body.apply(
        "CONCATENATION", [1, body.apply("NEG", [last], floats())], carried[1], ("Concatenation", {})
    )
    body.returning(body.apply("ADD", [0, constant(1)], ints(), ADD), longer)
    subgraphs = "While", {"condSubgraphIndex": 1, "bodySubgraphIndex": 2}
    graph.returning(graph.add("WHILE", [constant(0), 0], carried, subgraphs)[1])
    model = check_against_litert(write(graph, condition, body), [noises(floats(1))])
    assert model.outputs[0].type.shape == (1101,)


def test_stablehlos_while_is_tflites(write):
    path = write(*looping(None, "STABLEHLO_WHILE", "StablehloWhile"))
    check_against_litert(path, [[*noises(ROW), np.array(3, np.int32)]], file_of(*looping(None)))


def test_a_subgraph_that_calls_itself_is_refused(write):
    graph = Subgraph(ROW)
    options = "StableHLOComposite", {"name": "again", "decompositionSubgraphIndex": 0}
    with pytest.raises(nnsl.InputError, match="deeper than the limit of 16"):
        nnsl.load_tflite(
            write(graph.returning(graph.apply("STABLEHLO_COMPOSITE", [0], ROW, options)))
        )


def test_iota_counts_along_its_axis(write):
    graph = Subgraph(floats(2, 3))
    iota = graph.apply("STABLEHLO_IOTA", [], floats(2, 3), ("StablehloIota", {"iotaDimension": 0}))
    model = nnsl.load_tflite(write(graph.returning(graph.apply("ADD", [0, iota], floats(), ADD))))
    assert model.compile()(np.ones((2, 3)))[0].tolist() == [[1] * 3, [2] * 3]


def test_a_variable_lasts_between_calls_until_a_reset(write):
    model = check_against_litert(
        write(*accumulating()), [noises(ROW, seed=each) for each in range(3)]
    )
    first, second = model.compile(), model.compile()
    assert [first([1, 1, 1])[0][0] for _ in range(3)] == [11, 12, 13]
    assert second([1, 1, 1])[0][0] == 11
    first.reset()
    assert first([1, 1, 1])[0][0] == 11


def test_variables_are_all_left_to_tflite_if_a_declined_operator_has_one(write):
    graph, start = accumulating()
    graph.add("Peek", [1], [ROW])
    declined = {each.name for each in map_tflite(write(graph, start)).nodes if each.refusal}
    assert declined == {"CALL_ONCE", "VAR_HANDLE", "READ_VARIABLE", "ASSIGN_VARIABLE", "Peek"}


def test_parts_around_a_declined_operator_share_a_state_by_its_name(write):
    file = map_tflite(write(*accumulating("Unknown")))
    assert [each.position for each in file.nodes if each.refusal] == [4]
    (read,), (assigned,) = (file.part(nodes).model.states for nodes in ([0, 1, 2, 3], [5, 6]))
    assert (read.name, read.current.value.tolist(), read.next) == ("total", [10, 20, 30], None)
    assert (assigned.name, assigned.current, assigned.next.type.shape) == ("total", None, (3,))


def test_a_part_gets_the_constants_that_other_operators_fold(write):
    file = map_tflite(write(flattening()), shapes={0: [2, 2, 2]})
    part = file.part([8])
    assert part.inputs == list(file.nodes[4].outputs) and part.outputs == file.outputs[:1]
    assert part.model.compile()(np.ones((2, 4)))[0].tolist() == [[1] * 4, [2] * 4]
    shapes = file.part([0])
    assert shapes.model is None and file.constant(*shapes.constants).tolist() == [2, 2, 2]


def test_mediapipes_unpooling_puts_each_maximum_back(write):
    image, small = floats(1, 4, 6, 3), floats(1, 2, 3, 3)
    graph, options = Subgraph(image), struct.pack("<10i", 1, 2, 2, 2, 2, 0, 0, 0, 0, 0)
    pooled = graph.add("MaxPoolingWithArgmax2D", [0], [small, small], options)
    path = write(graph.returning(graph.apply("MaxUnpooling2D", pooled, image, options)))
    (x,) = noises(image)
    maxima = x.reshape(2, 2, 3, 2, 3).max((1, 3)).repeat(2, 0).repeat(2, 1)
    np.testing.assert_array_equal(nnsl.load_tflite(path).compile()(x)[0], x * (x == maxima))


@pytest.mark.parametrize(("tensor", "is_relaxed"), [(bytes_of(3), True), (ROW, False)])
def test_only_floats_between_8_bit_tensors_are_relaxed_unasked(write, tensor, is_relaxed):
    graph = Subgraph(tensor)
    path = write(graph.returning(graph.apply("GELU", [0], tensor, ("Gelu", {}))))
    assert nnsl.load_tflite(path).relaxed == is_relaxed


def test_the_names_of_the_first_release_still_import_operator_by_operator(write):
    from nnsl.tflite_import import graph, operators

    source = Subgraph(ROW)
    doubled = source.apply("Twice", [source.apply("COS", [0], ROW)], ROW)
    file = graph.Graph(write(source.returning(doubled)).read_bytes())
    for node in file.nodes():
        if node.name == "Twice":
            node.emit("ADD", node.input(), node.input(), 0)
        else:
            operators.convert(node)
    np.testing.assert_allclose(file.finish().compile()([0, 1, 2])[0], 2 * np.cos([0, 1, 2]), 1e-5)


def test_what_follows_a_shape_that_depends_on_data_is_declined(write):
    graph, found = Subgraph(flags(3), ROW), Tensor((1, 1), "int64", signature=(-1, 1))
    places = graph.apply("WHERE", [0], found)
    picked = graph.apply("GATHER_ND", [1, places], Tensor((1,), signature=(-1,)))
    total = graph.apply("SUM", [picked, constant([0])], floats(), ("Reducer", {}))
    file = map_tflite(write(graph.returning(graph.apply("ADD", [1, total], ROW, ADD))))
    assert ["on data" in (each.refusal or "") for each in file.nodes] == [False, True, True, False]


def test_an_operator_that_writes_its_own_input_is_declined(write):
    graph = Subgraph(ROW)
    with pytest.raises(nnsl.InputError, match="writes a tensor that is already in use"):
        nnsl.load_tflite(write(graph.returning(graph.apply("ADD", [0, ROW], 1, ADD))))


def detecting(threshold, output):
    """Return a detector of three boxes that lie apart, with one of its four outputs."""
    options = {f"{axis}_scale": 5.0 for axis in "yxhw"} | {"nms_score_threshold": threshold}
    options |= {"max_detections": 3, "max_classes_per_detection": 1, "num_classes": 1}
    packed = bytes(flexbuffers.Dumps(options | {"nms_iou_threshold": 0.5}))
    graph = Subgraph(floats(1, 3, 4), bytes_of(1, 3, 1, scale=1, zero_point=9, dtype="uint8"))
    scores = graph.apply("LOGISTIC", [1], bytes_of(scale=2**-8, zero_point=0, dtype="uint8"))
    anchors = constant([[0, 0, 1, 1], [5, 5, 1, 1], [9, 9, 1, 1]], "float32")
    found = graph.add("TFLite_Detection_PostProcess", [0, scores, anchors], [floats()] * 4, packed)
    return graph.returning(found[output])


@pytest.mark.parametrize("threshold", [-np.inf, 0.0, 0.5])
def test_the_detector_counts_a_score_that_equals_its_threshold(write, threshold):
    # The scores are 0, 0.5 and 0.73.
    inputs = [*noises(floats(1, 3, 4)), np.uint8([[[0], [9], [10]]])]
    check_against_litert(write(detecting(threshold, output=3)), [inputs])


def test_the_detector_lists_boxes_of_equal_scores_in_their_order(write):
    inputs = [*noises(floats(1, 3, 4)), np.uint8([[[9], [9], [10]]])]
    check_against_litert(write(detecting(0.1, output=0)), [inputs])
