"""Each fault in the drivers' tables is real, and with the table in force does no harm."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

from nnsl import Activation, Model, OperandType, Padding, TensorType
from nnsl.analysis.fuzzing import Graph, Outcome, fuzz
from nnsl.analysis.fuzzing.examiner import Examiner
from nnsl.analysis.probe import Place, open_probe

of = TensorType.of


def ramp(model, type):
    return model.constant(np.arange(np.prod(type.shape)).reshape(type.shape) % 7 + 1, type)


def large_integers(model):
    return model.apply(
        "ADD", model.input(of("int32", [4])), model.constant(np.int32([2**25 + 1])), 0
    )


def half_product(model):
    left, right = (model.input(of("float16", [2, 2])) for _ in range(2))
    return model.apply("BATCH_MATMUL", left, right, False, False)


def product(size, transposes):
    def build(model):
        left, right = (model.input(of("float32", [size, size])) for _ in range(2))
        return model.apply("BATCH_MATMUL", left, right, transposes, transposes)

    return build


def reshaped_slice(model):
    """This is how the head of YOLOv8 cuts its boxes out of its predictions."""
    x = model.input(of("int8", [1, 6, 3], 0.5))
    x = model.apply("RESHAPE", model.apply("SLICE", x, [0, 0, 0], [1, 4, 3]), [1, 2, 2, 3])
    return model.apply("TRANSPOSE", x, [0, 1, 3, 2])


def one_sided_clip(model):
    x = model.input(of("int8", [16], 0.1))
    return model.apply("ADD", x, x, Activation.RELU6, output=of("int8", [16], 0.02))


def off_centre_weights(model):
    x = model.input(of("uint8", [4, 16], 1.0, 128))
    weights = model.constant(np.arange(256).reshape(16, 16).T, of("uint8", [16, 16], 1.0, 100))
    bias = model.constant(np.zeros(16), of("int32", [16], 1.0))
    return model.apply("FULLY_CONNECTED", x, weights, bias, 0, output=of("uint8", (), 16.0, 128))


def maximum_with_constant(model):
    x = model.input(of("uint8", [4], 1.0))
    return model.apply("MAXIMUM", x, ramp(model, x.type))


def innermost_gather(model):
    x = model.input(of("uint8", [2, 4], 1.0))
    return model.apply("GATHER", x, 1, [3, 0, 0], output=x.type.reshaped([2, 3]))


def unit_transpose(model):
    return model.apply("TRANSPOSE", model.input(of("float32", [1, 2, 3, 4])), [2, 0, 3, 1])


def transposed_convolution(model):
    size, stride, activation = 1, 4, Activation.NONE
    x, shape = model.input(of("uint8", [1, 1, 1, 1], 0.25, 100)), [1, stride, stride, 16]
    code, scales = OperandType.TENSOR_QUANT8_SYMM_PER_CHANNEL, (0.25, 0.5) * 8
    weights = ramp(model, TensorType(code, (16, size, size, 1), channel_scales=scales))
    bias = model.constant(np.arange(16, dtype=np.int32) * 20)
    window = Padding.SAME, stride, stride
    return model.apply(
        "TRANSPOSE_CONV_2D",
        x,
        weights,
        bias,
        shape,
        *window,
        activation,
        False,
        output=of("uint8", shape, 0.5),
    )


def signed_sum_with_zero(model):
    x = model.input(of("int8", [1, 2, 3, 1], 2.3, -128))
    return model.apply("ADD", x, model.constant([-128], x.type.reshaped([1])), 0, output=x.type)


def sum_with_zero(model):
    x, zero = model.input(of("uint8", [4], 1.0)), model.constant([0], of("uint8", [1], 1.0))
    return model.apply("ADD", x, zero, 0, output=of("uint8", [4], 2.0, 5))


def channels_first_multiplier(model):
    x = model.input(of("uint8", [1, 2, 3, 3], 0.5))
    weights, bias = (
        ramp(model, of("uint8", [1, 2, 2, 4], 0.01)),
        ramp(model, of("int32", [4], 0.005)),
    )
    return model.apply(
        "DEPTHWISE_CONV_2D",
        x,
        weights,
        bias,
        Padding.VALID,
        1,
        1,
        2,
        0,
        True,
        output=of("uint8", [1, 4, 2, 2], 0.1),
    )


def channels_first_even_filter(model):
    x = model.input(of("uint8", [1, 17, 9, 10], 0.5, 128))
    weights = model.constant(np.full([1, 2, 4, 17], 129), x.type.reshaped(()))
    inputs = x, weights, ramp(model, of("int32", [17], 0.25))
    return model.apply("DEPTHWISE_CONV_2D", *inputs, Padding.SAME, 2, 2, 1, 0, True)


def wide_padding(model):
    x = model.input(of("float16", [1, 6, 4, 5]))
    weights, bias = (ramp(model, of("float16", each)) for each in ([1, 1, 2, 15], [15]))
    return model.apply("DEPTHWISE_CONV_2D", x, weights, bias, 3, 2, 0, 0, 1, 1, 3, 0)


def padded_corner(model):
    x = model.input(of("int8", [1, 2, 3, 4], 0.1, -8))
    return model.apply("PAD", x, np.int32([[0, 0], [0, 0], [0, 1], [0, 1]]))


def chain(dtype, shape, *operations):
    """Each operation is its name, and the inputs after the first."""

    def build(model):
        x = model.input(of(dtype, shape, *([] if "float" in dtype else [0.125, 100])))
        for name, *more in operations:
            x = model.apply(name, x, *more)
        return x

    return build


def one_channel(model):
    x = model.apply("ABS", model.input(of("float16", [3, 8, 5, 1])))
    weights, bias = (ramp(model, of("float16", each)) for each in ([1, 3, 1, 1], [1]))
    return model.apply("DEPTHWISE_CONV_2D", x, weights, bias, Padding.SAME, 3, 2, 1, 0)


def widened_sum(model):
    """The sum's range is that of RELU6, so the lowering adds no node for the activation."""
    x, y, z = (model.input(of("uint8", [1, 2, 2, 4], scale, 128)) for scale in (0.08, 0.02, 0.08))
    total = model.apply("ADD", x, y, Activation.RELU6, output=of("uint8", (), 6 / 255))
    return model.apply("CONCATENATION", z, total, 3)


def widened_signed_sum(model):
    x, y = (model.input(of("int8", [1, 2, 2, 4], scale)) for scale in (0.0078, 0.045))
    total = model.apply("ADD", x, y, Activation.RELU, output=of("int8", (), 0.0488, -128))
    return model.apply("CONCATENATION", x, total, 3, output=of("int8", (), 0.097))


def packed_concatenation(model):
    x, y, z = (model.input(of("int8", [size], 0.5)) for size in (66, 17, 115))
    joined = model.apply("CONCATENATION", x, y, ramp(model, of("int8", [32], 0.5)), 0)
    return model.apply("PACK", 1, joined, z)


def fine_hard_swish(model):
    x = model.input(of("int8", [1, 1, 32, 32], 0.02036, 78))
    return model.apply("HARD_SWISH", x, output=of("int8", (), 0.004076, -36))


def strided_pointwise(model):
    x = model.input(of("float16", [1, 20, 8, 32]))
    weights, bias = (ramp(model, of("float16", each)) for each in ([32, 1, 1, 32], [32]))
    return model.apply("CONV_2D", x, weights, bias, Padding.SAME, 2, 2, 0)


def scaled_rows(model):
    x = model.input(of("float16", [2, 1, 4, 3]))
    return model.apply("MUL", x, model.apply("MEAN", model.apply("ABS", x), [1, 2], 1), 0)


def attention_weights(model):
    left, right = (model.input(of("int8", [1, 2, rows, 8], 0.02)) for rows in (16, 3))
    scores = model.apply("BATCH_MATMUL", left, right, False, True, output=of("int8", (), 0.1))
    return model.apply("SOFTMAX", scores, 1.0, output=of("int8", (), 1 / 256, -128))


def gather_by_input(model):
    x, rank = model.input(of("float16", [3, 2, 8])), model.input(of("float16", [2, 2]))
    return model.apply("GATHER", x, 1, model.apply("ARGMAX", rank, 1, output=of("int32", [2])))


def product_with_constant(model):
    x = model.input(of("float16", [2, 8, 5]))
    return model.apply("BATCH_MATMUL", x, ramp(model, of("float16", [2, 1, 8])), True, True)


def padded_minimum(model):
    model.relaxed = True
    x = model.apply("PAD_V2", model.input(of("float32", [1, 1, 1])), [[1, 5], [0, 1], [1, 0]], 7.0)
    return model.apply("REDUCE_MIN", x, [1], False)


def padded_cast(model):
    model.relaxed = True
    x = model.apply("CAST", model.input(of("float16", [3, 8])), output=of("float32"))
    return model.apply("PAD_V2", x, [[1, 1], [1, 1]], 2.0)


def column_maximum(model):
    x, y = (model.input(of("int8", [48, 1, 1], 0.0224, -128)) for _ in range(2))
    return model.apply("RELU6", model.apply("MAXIMUM", x, y, output=of("int8", (), 0.0345, -128)))


def lesser_of_two(model):
    return model.apply("ARGMIN", model.input(of("float16", [36, 2])), 1, output=of("int32"))


SAME, VALID = Padding.SAME, Padding.VALID
FAULTS = {
    "vsi-int32": large_integers,
    "vsi-narrow-matmul": half_product,
    "vsi-aligned-matmul": product(4, transposes=False),
    "vsi-transposed-matmul": product(3, transposes=True),
    "vsi-narrow-gather": innermost_gather,
    "vsi-unit-transpose": unit_transpose,
    "vsi-merged-slice": chain(
        "uint8",
        [3, 1, 1, 2],
        ("MAX_POOL_2D", SAME, 2, 2, 3, 3, 0),
        ("SLICE", [0] * 4, [2, 1, 1, 2]),
    ),
    "vsi-slice-view": reshaped_slice,
    "vsi-merged-pad": chain(
        "float32",
        [3, 4, 1, 8],
        ("PAD", [[0, 0], [0, 0], [1, 0], [1, 0]]),
        ("MAX_POOL_2D", SAME, 3, 2, 2, 1, 0, True),
    ),
    "vsi-lost-clamping": widened_signed_sum,
    "vsi-concatenation-view": packed_concatenation,
    "vsi-negative-pad": chain(
        "uint8", [1, 3, 3, 2], ("PAD_V2", [[0, 0], [0, 0], [1, 1], [0, 0]], 9)
    ),
    "vsi-uneven-resize": chain(
        "uint8", [1, 4, 4, 2], ("RESIZE_BILINEAR", 8, 4, False, False, True)
    ),
    "vsi-coarse-hard-swish": fine_hard_swish,
    "vsi-sparse-deconvolution": transposed_convolution,
    "htp-int8": signed_sum_with_zero,
    "htp-identity": sum_with_zero,
    "htp-multiplier": channels_first_multiplier,
    "htp-uncommon-depthwise": channels_first_even_filter,
    "htp-wide-padding": wide_padding,
    "htp-channel-pad": padded_corner,
    "htp-padded-slice": chain("uint8", [5], ("SLICE", [2], [2]), ("PAD", [[2, 1]])),
    "htp-padded-average": chain("uint8", [1, 1, 4, 3], ("AVERAGE_POOL_2D", SAME, 1, 1, 3, 3, 0)),
    "htp-column-pool": chain("float16", [1, 4, 8, 8], ("MAX_POOL_2D", SAME, 2, 2, 1, 2, 0)),
    "htp-short-rows": chain("uint8", [4, 17, 8], ("TILE", [1, 2, 1])),
    "htp-one-channel": one_channel,
    "htp-reduced-pad": chain("int8", [1, 2], ("PAD", [[0, 1], [0, 0]]), ("MEAN", [0], 1)),
    "htp-folded-clip": one_sided_clip,
    "htp-off-centre-weights": off_centre_weights,
    "htp-constant-extreme": maximum_with_constant,
    "htp-lost-clamping": widened_sum,
    "htp-narrow-average": chain(
        "float16", [1, 16, 6, 8], ("AVERAGE_POOL_2D", VALID, 1, 1, 2, 2, 0)
    ),
    "htp-cast-pad": padded_cast,
    "htp-column-extreme": column_maximum,
    "htp-argmin-of-two": lesser_of_two,
    "htp-narrow-pointwise": strided_pointwise,
    "htp-merged-pad": chain(
        "uint8",
        [1, 8, 8, 2],
        ("RELU",),
        ("PAD", [[0, 0], [1, 1], [1, 1], [0, 0]]),
        ("AVERAGE_POOL_2D", VALID, 1, 1, 2, 2, 0),
    ),
    "htp-batched-scaling": scaled_rows,
    "htp-float-minimum": padded_minimum,
    "htp-product-softmax": attention_weights,
    "htp-column-resize": chain("float16", [1, 2, 1, 8], ("RESIZE_BILINEAR", 2, 4, False)),
    "htp-quarter-slice": chain("uint8", [17, 16], ("SLICE", [0, 0], [17, 4])),
    "htp-sliced-slice": chain(
        "uint8",
        [2, 12, 1],
        ("SLICE", [0, 0, 0], [2, 4, 1]),
        ("RESHAPE", [2, 2, 2, 1]),
        ("TRANSPOSE", [0, 1, 3, 2]),
        ("SLICE", [0, 0, 0, 1], [2, 2, 1, 1]),
    ),
    "htp-inner-gather": gather_by_input,
    "htp-transposed-matmul": product_with_constant,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_avoided_and_shows_when_overridden(request, monkeypatch, fault):
    device = request.getfixturevalue("npu" if fault.startswith("vsi") else "htp")
    model = Model()
    model.outputs = [FAULTS[fault](model)]
    draw = np.random.default_rng(0)
    inputs = [
        draw.integers(-99, 99, each.type.shape).astype(each.type.dtype) for each in model.inputs
    ]

    def outcome():
        with open_probe(Place(seconds=120)) as probe, Examiner(probe, device, steps=1) as examiner:
            return examiner.examine_whole(Graph(model, inputs)).outcome

    assert outcome() is (Outcome.DECLINED if fault == "vsi-int32" else Outcome.RIGHT)
    # The known case of htp-one-channel also has the strides that a broader workaround avoids.
    broader = ",-htp-uncommon-depthwise" if fault == "htp-one-channel" else ""
    monkeypatch.setenv("NNSL_FAULTS", f"-{fault}{broader}")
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
        "from tests.npu.test_faults import *; model = Model();"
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
