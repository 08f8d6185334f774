"""The CPU's tuned kernels agree with the reference kernels on every instruction set."""

import numpy as np
import pytest

import nnsl
from checks.element_cases import element_case
from checks.instruction_sets import instruction_sets
from checks.layer_cases import layer_case
from checks.matrix_cases import matrix_case
from nnsl.importers.vectors import encode_cases

COUNT = 570
MATRIX_COUNT = 320
ELEMENT_COUNT = 1040


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    path = tmp_path_factory.mktemp("layers") / "layers.cases"
    cases = [*map(layer_case, range(COUNT)), *map(matrix_case, range(MATRIX_COUNT))]
    cases += map(element_case, range(ELEMENT_COUNT))
    path.write_bytes(encode_cases(cases))
    return path


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("isa", instruction_sets())
def test_each_instruction_set_matches_the_reference(conformance, layers, isa, threads):
    done = conformance(
        "--cases", layers, "--gtest_filter=*/GeneratedTest*", NNSL_ISA=isa, NNSL_THREADS=threads
    )
    total = COUNT + MATRIX_COUNT + ELEMENT_COUNT
    assert f"[  PASSED  ] {total} tests." in done.stdout, done.stdout[-2000:]


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("NNSL_ISA", "this processor runs portable"), ("NNSL_THREADS", "not a whole number")],
)
def test_a_bad_setting_is_why_the_device_is_absent(run_nnsl, setting, cause):
    line = next(
        line
        for line in run_nnsl("devices", **{setting: "many"}).stdout.splitlines()
        if "nnsl-cpu" in line
    )
    assert "absent" in line and f"{setting} is 'many'" in line and cause in line


def test_every_float16_survives_the_way_through_float32():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    floats = (
        np.random.default_rng(0)
        .integers(0x33000000, 0x47900000, 1 << 16)
        .astype(np.uint32)
        .view(np.float32)
    )
    for values, target in ((halves, np.float32), (floats, np.float16)):
        model = nnsl.Model()
        source = model.input(nnsl.TensorType.of(values.dtype, values.shape))
        model.outputs = [model.apply("CAST", source, output=nnsl.TensorType.of(target))]
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(model.compile()(values)[0], values.astype(target))
