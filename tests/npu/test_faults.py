"""Each fault in the drivers' tables is real, and with the table in force does no harm."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from nnsl import Model, OperandType, TensorType
from nnsl.analysis.fuzzing import Graph, Outcome, fuzz
from nnsl.analysis.fuzzing.examiner import Examiner
from nnsl.analysis.probe import Place, open_probe
from tests.npu.fault_cases import ALSO_AVOIDED_BY, FAULTS, OTHER_FORMS

of = TensorType.of


@pytest.mark.parametrize(
    ("fault", "case"),
    [*FAULTS.items(), *OTHER_FORMS],
    ids=[*FAULTS, *(f"{fault}-again" for fault, _ in OTHER_FORMS)],
)
def test_a_fault_is_avoided_and_shows_when_overridden(request, monkeypatch, fault, case):
    device = request.getfixturevalue("npu" if fault.startswith("vsi") else "htp")
    model = Model()
    outputs = case(model)
    model.outputs = outputs if isinstance(outputs, list) else [outputs]
    draw = np.random.default_rng(0)
    inputs = [
        draw.integers(-99, 99, each.type.shape).astype(each.type.dtype) for each in model.inputs
    ]

    def outcome():
        with open_probe(Place(seconds=120)) as probe, Examiner(probe, device, steps=1) as examiner:
            return examiner.examine_whole(Graph(model, inputs)).outcome

    assert outcome() is (Outcome.DECLINED if fault == "vsi-int32" else Outcome.RIGHT)
    monkeypatch.setenv("NNSL_FAULTS", f"-{fault},-{ALSO_AVOIDED_BY.get(fault, fault)}")
    assert outcome().is_fault


@pytest.mark.parametrize(
    ("fault", "printed"),
    [
        ("vsi-slice-view", "create view tensor failed"),
        ("vsi-aligned-matmul", ": [matrixmul_evis.c:"),
    ],
)
def test_an_error_that_the_driver_prints_fails_the_compilation(npu, monkeypatch, fault, printed):
    model = Model()
    model.outputs = [FAULTS[fault](model)]
    inputs = [np.zeros(each.type.shape, each.type.dtype) for each in model.inputs]
    monkeypatch.setenv("NNSL_FAULTS", f"-{fault}")
    with open_probe(Place(seconds=60), npu) as probe:
        (answer,) = probe.run([(model, inputs)], [npu])
    assert "TIM-VX cannot compile the graph" in answer.failure and printed in answer.failure


@pytest.mark.parametrize("dtype", ["int8", "uint8", "float16"])
def test_paddings_in_a_row_are_right_on_the_htp(htp, dtype):
    draw = np.random.default_rng(0)
    for _ in range(15):
        model, shape = Model(), draw.integers(1, 9, draw.integers(2, 5))
        values = draw.integers(1, 50, shape).astype(dtype)
        y = model.input(of(dtype, shape, *([] if dtype == "float16" else [0.1, 60])))
        blank = model.constant(77, TensorType(OperandType.FLOAT16)) if dtype == "float16" else 77
        wanted = values
        for axis in (-1, draw.integers(len(shape))):
            widths = np.zeros((len(shape), 2), np.int32)
            widths[axis] = draw.integers(0, 2), draw.integers(1, 4)
            wanted = np.pad(wanted, widths, constant_values=77)
            y = model.apply("PAD_V2", y, widths, blank, output=y.type.reshaped(wanted.shape))
        model.outputs = [y]
        assert np.array_equal(model.compile(htp)(values)[0], wanted)


@pytest.mark.parametrize(("fixture", "seeds"), [("npu", range(5, 8)), ("htp", range(200))])
def test_random_graphs_are_right_on_an_npu(request, fixture, seeds):
    report = fuzz(request.getfixturevalue(fixture), seeds)
    assert not report.findings and report.ran > 0.9 * len(seeds)


def test_a_graph_that_the_htp_cannot_finalize_is_a_failed_operation(htp, run):
    script = (
        "from nnsl import Model; from tests.npu.fault_cases import *; model = Model();"
        "model.outputs = [maximum_with_constant(model)]\n"
        "try: model.compile('qnn-htp')\n"
        "except Exception as error: print(error.code, error)"
    )
    project = Path(__file__).parents[2]
    done = run(sys.executable, "-c", script, cwd=project, NNSL_FAULTS="-htp-constant-extreme")
    assert done.stdout.startswith("OP_FAILED QNN's graphFinalize failed with 1002"), done.stderr


def test_a_transposed_convolution_with_a_long_filter_compiles_in_time(htp):
    """Overriding htp-long-transposed would only show a hang, so it is not among FAULTS."""
    draw, model = np.random.default_rng(0), Model()
    x = model.input(of("float16", [3, 3, 4, 9]))
    weights = draw.integers(-1, 2, (1, 1, 954, 9)).astype(np.float16)
    padding, strides = (3, 2, 3, 1), (1, 3)
    arguments = weights, np.zeros(1, np.float16), *padding, *strides, 0, False
    model.outputs = [
        model.apply("TRANSPOSE_CONV_2D", x, *arguments, output=of("float16", [3, 3, 952, 1]))
    ]
    inputs = [draw.integers(-3, 4, x.type.shape).astype(np.float16)]
    with open_probe(Place(seconds=120)) as probe, Examiner(probe, htp, steps=1) as examiner:
        assert examiner.examine_whole(Graph(model, inputs)).outcome is Outcome.RIGHT


def test_no_fault_is_without_its_test():
    tables = (Path(__file__).parents[2] / "sl/backends").glob("*/faults.cpp")
    assert {
        name for path in tables for name in re.findall(r'^  {"([\w-]+)"', path.read_text(), re.M)
    } == {*FAULTS, "htp-long-transposed"}


def test_matrix_products_do_not_use_up_the_drivers_kernels(npu):
    model = Model()
    x = y = model.input(of("float32", [2, 2]))
    for _ in range(100):
        y = model.apply("BATCH_MATMUL", y, x, False, False, output=x.type)
    model.outputs = [y]
    for _ in range(11):
        compiled = model.compile(npu)
    assert compiled([[0, 1], [1, 0]])[0].tolist() == [[0, 1], [1, 0]]
