"""Faults that show only in fused operations, rounding that is no fault, and the reproducers."""

import json
import shlex

import numpy as np
import pytest

from nnsl import Activation, Model, OperandType, TensorType, load_tflite
from nnsl.analysis.answers import Answer
from nnsl.analysis.compare import compare
from nnsl.analysis.probe import Place, Probe, open_probe
from nnsl.analysis.similarity import Similarity
from nnsl.analysis.standalone import standalone_reproducer
from nnsl.analysis.submodels import part_of
from nnsl.analysis.worker import Worker
from nnsl.core.cases import Case
from nnsl.importers.inputs import image_input, noise_inputs
from nnsl.paths import binary_path

pytest.importorskip("ai_edge_litert")

from tests.support.tflite_file import Tensor, one_operator


def int8(*shape, scale=0.5):
    return TensorType.of("int8", shape, scale, 0)


@pytest.fixture
def pretend(monkeypatch):
    """Make the device one that runs nnsl-ref's kernels, and lets `change` alter each result."""

    def install(change):
        def answer(model, inputs):
            values = dict(zip(model.inputs, inputs, strict=True))
            for operation in model.operations:
                part = part_of(model, [operation], values)
                (result,) = part.model.compile("nnsl-cpu")(*part.job(values)[1])
                values[operation.outputs[0]] = change(model, operation, result)
            return Answer([values[each] for each in model.outputs])

        for runner in (Probe, Worker):
            monkeypatch.setattr(runner, "run", lambda _, jobs, *__: [answer(*x) for x in jobs])

    return install


def moved(values, by):
    return np.clip(values.astype(int) + by, -128, 127).astype(values.dtype)


def rounded_otherwise(model, operation, result, seed=0):
    """A fifth of the computed values are one step off, and which ones depends on the graph."""
    if "CONV" not in operation.type.name and operation.type.name != "ADD":
        return result
    random = np.random.default_rng([seed, len(model.outputs), operation.outputs[0].index])
    steps = random.choice([-1, 0, 1], result.shape, p=[0.1, 0.8, 0.1])
    return moved(result, steps * (result > -128))


def is_fused(model, operation, after):
    hidden = {each.outputs[0] for each in model.operations if each.type.name == after}
    return bool((hidden - set(model.outputs)) & set(operation.inputs))


@pytest.mark.parametrize("name", ["pretrainedResnet_quant", "vww_96_int8", "kws_ref_model"])
@pytest.mark.parametrize("seed", range(2))
def test_rounding_that_grows_along_a_network_is_no_fault(pretend, models, name, seed):
    pretend(lambda *arguments: rounded_otherwise(*arguments, seed))
    model = load_tflite(models / f"{name}.tflite")
    found = compare(model, noise_inputs([model.inputs[0].type], seed), "nnsl-cpu")
    assert max(each.accumulated.difference for each in found.layers) > 2
    assert (found.first_wrong, found.fault, found.is_wrong_as_written) == (None, None, False)


def chain(length):
    """Slices a reshape in the middle of a chain of sums."""
    model, random = Model(), np.random.default_rng(0)
    x = model.input(int8(8, 16))
    for index in range(length):
        if index == length // 2:
            x = model.apply("RESHAPE", x, [16, 8], output=int8(16, 8))
            x = model.apply("TRANSPOSE", x, [1, 0], output=int8(8, 16))
        addend = model.constant(random.integers(-9, 9, 16), int8(16, scale=0.3))
        x = model.apply("ADD", x, addend, 0, output=int8(8, 16))
    model.outputs = [x]
    return model, [random.integers(-40, 40, (8, 16)).astype(np.int8)]


@pytest.mark.parametrize(("error", "shows_as_written"), [(60, True), (5, False)])
def test_a_fault_of_two_fused_operations_is_found_among_rounding(pretend, error, shows_as_written):
    def change(model, operation, result):
        if operation.type.name == "TRANSPOSE" and is_fused(model, operation, "RESHAPE"):
            return moved(result, error)
        return rounded_otherwise(model, operation, result)

    pretend(change)
    found = compare(*chain(40), "nnsl-cpu")
    assert found.is_wrong_as_written == shows_as_written
    assert found.fault.operations == (20, 21) and found.fault.kept == []
    assert [each.index for each in found.layers if each.is_wrong] == [20, 21]
    assert not any(each.is_wrong_alone for each in found.layers)
    assert found.reproducer.inputs[0].size == 1


def test_a_slight_fault_does_not_hide_the_one_that_ruins_the_model(pretend):
    def change(model, operation, result):
        if operation.type.name == "TRANSPOSE" and is_fused(model, operation, "RESHAPE"):
            return moved(result, 60)
        return moved(result, 2 * (operation.inputs[1].value is first))

    model, inputs = chain(6)
    first = model.operations[0].inputs[1].value
    pretend(change)
    found = compare(model, inputs, "nnsl-cpu")
    assert found.layers[0].is_wrong_alone and found.fault.operations == (3, 4)


def test_a_layer_that_reads_its_input_before_rounding_is_right(pretend):
    """The HTP merges a DEQUANTIZE into the layer before it, which then does not round."""
    model = Model()
    x = model.input(int8(64))
    total = model.apply("ADD", x, x, 0, output=int8(64, scale=3.0))
    model.outputs = [model.apply("DEQUANTIZE", total, output=TensorType.of("float32", [64]))]

    def off_by(amount):
        pretend(lambda it, _, x: x + amount if x.dtype.kind == "f" and it.operations[1:] else x)
        return compare(model, noise_inputs([x.type]), "nnsl-cpu").first_wrong

    assert off_by(1.4) is None and off_by(30) is not None


def test_a_device_may_choose_among_equal_maxima(pretend):
    model = Model()
    x = model.input(int8(2, 3))
    model.outputs = [model.apply("ARGMAX", x, 1, output=TensorType.of("int32", [2]))]
    for chosen, is_wrong in (([2, 1], False), ([1, 1], True), ([3, 1], True)):
        pretend(lambda *_, chosen=chosen: np.int32(chosen))
        found = compare(model, [np.int8([[7, 0, 7], [1, 2, 0]])], "nnsl-cpu", search_seconds=0)
        assert bool(found.first_wrong) == is_wrong


@pytest.mark.parametrize("seed", range(3))
def test_cosine_and_snr_are_those_of_the_real_values(seed):
    seen, expected = np.random.default_rng(seed).integers(0, 256, (2, 50)).astype(np.uint8)
    type = TensorType.of("uint8", [50], 0.25, 100)
    halves = [Similarity.of(type, seen[at], expected[at]) for at in (slice(20), slice(20, None))]
    found, ours, theirs = sum(halves, Similarity()), seen - 100.0, expected - 100.0
    norm = np.linalg.norm
    assert found.cosine == pytest.approx(ours @ theirs / norm(ours) / norm(theirs))
    assert found.snr == pytest.approx(20 * np.log10(norm(theirs) / norm(ours - theirs)))
    assert found.largest == 0.25 * np.abs(ours - theirs).max()


def simulated(run, build, start):
    built = run(*build, "-Wall", "-Wextra", "-Werror")
    assert built.returncode == 0, built.stderr
    return run(*start)


def test_the_htps_dropped_clip_is_shown_without_nnsl(htp, run, run_nnsl, tmp_path):
    x, y = Tensor((8, 8), "int8", 0.1, 0), Tensor((8, 8), "int8", 0.02, 0)
    relu6 = "Add", {"fusedActivationFunction": Activation.RELU6}
    (model := tmp_path / "add.tflite").write_bytes(one_operator("ADD", [x, x], [y], relu6))
    arguments = "compare", model, "--device", htp, "-o", tmp_path
    done = run_nnsl(*arguments, NNSL_FAULTS="-htp-folded-clip", NNSL_DEVICES=f"{htp},nnsl-ref")
    assert done.returncode == 1 and "none of the model's weights or inputs" in done.stdout
    (line,) = (each for each in done.stdout.splitlines() if each.startswith("On the simulator: "))
    shown = simulated(run, *map(shlex.split, line.partition(": ")[2].split(" && ")))
    assert shown.returncode == 1 and "1 of 1 values are wrong" in shown.stdout
    assert '#include "' not in (tmp_path / "reproducer.cpp").read_text()
    found = json.loads(run_nnsl(*arguments, "--json").stdout)
    assert not found["is_wrong_as_written"] and not (tmp_path / "reproducer.cpp").exists()


def test_timvxs_lost_view_is_narrowed_and_shown_without_nnsl(npu, run, monkeypatch, tmp_path):
    """The chain is that of YOLOv8's head."""
    model = Model()
    x = model.apply("NEG", model.input(TensorType.of("float32", [1, 6, 3])))
    x = model.apply("QUANTIZE", x, output=int8(1, 6, 3, scale=0.01))
    x = model.apply("STRIDED_SLICE", x, [0] * 3, [1, 4, 3], [1] * 3, 0, 0, 0)
    x = model.apply("TRANSPOSE", model.apply("RESHAPE", x, [1, 2, 2, 3]), [0, 1, 3, 2])
    x.name, model.outputs = "*/ secret", [x]
    monkeypatch.setenv("NNSL_FAULTS", "-vsi-slice-view")
    found = compare(model, noise_inputs([model.inputs[0].type]), npu, by_layer=False)
    assert found.fault.operations == (2, 3, 4) and "secret" not in found.standalone.source
    (source := tmp_path / "reproducer.cpp").write_text(found.standalone.source)
    shown = simulated(run, *found.standalone.simulator_commands(source))
    assert shown.returncode == 1 and "WRONG" in shown.stdout


def as_case(model):
    """A case that every right device passes, with room for the rounding of a few operations."""
    inputs = noise_inputs([each.type for each in model.inputs])
    expected = model.compile("nnsl-ref")(*inputs)
    tolerances = [(3, 0, 0) if each.type.scale else (0, 0, 0.01) for each in model.outputs]
    return Case("", model, inputs, expected, tolerances=tolerances)


def mixed():
    """Has per-channel weights, float16, booleans, and an input that nothing reads."""
    model, random = Model(), np.random.default_rng(0)
    model.input(int8(3))
    x = model.input(TensorType.of("int8", [1, 5, 4, 2], 0.05, -7))
    scaled = TensorType(OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, (), 0, 0, (0.01, 0.02, 0.005))
    weights = model.constant(random.integers(-127, 128, (3, 3, 2, 2)), scaled)
    x = model.apply("CONV_2D", x, weights, [500, 0, -900], 1, 1, 2, 0, output=int8(scale=0.2))
    model.outputs = [model.apply("MAX_POOL_2D", x, 2, 1, 1, 2, 2, 0)]
    y = model.input(TensorType.of("float16", [2, 3]))
    y = model.apply("MUL", y, np.float16([0.5, -2, 3]), 0)
    is_positive = model.apply("GREATER", y, np.float16([0]), output=TensorType.of("bool"))
    model.outputs += [y, is_positive]
    return model


def rearranged():
    """Only moves values, since VeriSilicon's simulator takes many seconds to compile a layer."""
    model = Model()
    x = model.apply("TRANSPOSE", model.input(int8(2, 3, 4)), [2, 0, 1])
    ramp = model.constant(np.arange(12).reshape(4, 1, 3), int8())
    model.outputs = [model.apply("CONCATENATION", x, ramp, 1)]
    return model


@pytest.mark.parametrize(("fixture", "build"), [("htp", mixed), ("npu", rearranged)])
def test_a_reproducer_blames_no_driver_that_is_right(request, run, tmp_path, fixture, build):
    device, case = request.getfixturevalue(fixture), as_case(build())
    with open_probe(Place(), device) as probe:
        standalone = standalone_reproducer(probe.opening_only(device), device, case)
    (source := tmp_path / "reproducer.cpp").write_text(standalone.source)
    shown = simulated(run, *standalone.simulator_commands(source))
    assert shown.returncode == 0 and shown.stdout.count("\n0 of ") == len(case.outputs), (
        shown.stdout
    )


def test_another_makers_library_gets_a_reproducer_against_nnapi(
    wrong_library, run, models, monkeypatch, tmp_path
):
    monkeypatch.setenv("FAULT", "shifts one layer")
    monkeypatch.setenv("REAL_LIBRARY", str(binary_path("library")))
    monkeypatch.setenv("NNSL_DEVICES", "nnsl-cpu,nnsl-ref")
    model = load_tflite(models / "mobilenet_v1_0.25_128_quant.tflite")
    inputs = [image_input(models / "cat.bmp", model.inputs[0].type)]
    found = compare(model, inputs, "nnsl-cpu", Place(wrong_library), by_layer=False)
    assert found.fault.operations == (8,) and found.standalone.interface == "NNAPI"
    (source := tmp_path / "reproducer.cpp").write_text(found.standalone.source)
    folder, program = binary_path("runtime").parent, tmp_path / "reproducer"
    build = "c++", source, f"-L{folder}", f"-Wl,-rpath,{folder}", "-lneuralnetworks", "-o", program
    assert simulated(run, build, [program]).returncode == 0
    shown = run(program, NNSL_LIBRARY=wrong_library)
    assert shown.returncode == 1 and "WRONG" in shown.stdout


def test_an_lstm_in_float16_is_not_blamed_for_the_length_of_its_sequence(htp, models):
    model = load_tflite(models / "trained_lstm.tflite", relaxed=True)
    found = compare(model, noise_inputs([model.inputs[0].type]), htp)
    assert found.first_wrong is None and found.layers[0].isolated.difference > 0
