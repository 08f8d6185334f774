"""What the names of real tests say about their operations and data types."""

import gzip
import re
from collections import Counter
from fnmatch import filter as matching
from pathlib import Path

import pytest

from checks.model_names import true_subjects
from cts_runner.output import listed_tests
from cts_runner.purposes import checks_rules
from nnsl.importers.vectors import find_specs, read_spec
from nnsl.workflows.config import BUILT_IN_SUBSETS
from nnsl.workflows.gtest_names import check_choices, classify, picked
from nnsl.workflows.model_names import subject_of_model

CTS = "TestGenerated/GeneratedTests.Sync/"
INSTANCE = "android_hardware_neuralnetworks_IDevice_"
VTS = f"TestGenerated/GeneratedTest.Test/{INSTANCE}nnapi_sample_quant_"
TENSOR_TYPES = {
    "per-channel": {"QUANT8_SYMM_PER_CHANNEL"},
    "int8": {"QUANT8_ASYMM_SIGNED"},
    "uint8": {"QUANT8_ASYMM"},
    "float16": {"FLOAT16"},
    "relaxed": {"FLOAT32"},
    "float32": {"FLOAT32"},
    "int32": {"INT32"},
    "bool": {"BOOL8"},
    "other": {"QUANT8_SYMM", "QUANT16_SYMM", "QUANT16_ASYMM"},
}


@pytest.mark.parametrize("suite", [CTS, VTS, VTS.replace("nnapi_sample_quant", "add")])
@pytest.mark.parametrize(
    ("model", "operation", "data_type"),
    [
        ("transpose_quant8_signed", "TRANSPOSE", "int8"),
        ("transpose_quant8_signed_nhwc_quant8_signed_4", "TRANSPOSE_CONV_2D", "int8"),
        ("resize_quant8_signed_shape_nhwc_quant8_signed_2", "RESIZE_BILINEAR", "int8"),
        ("resize_quant8_signed_shape_nhwc_quant8_signed_3", "RESIZE_NEAREST_NEIGHBOR", "int8"),
        ("pad_quant8_signed_all_tensors_as_inputs_all_inputs_as_internal_5", "PAD_V2", "int8"),
        ("quantized_lstm", "QUANTIZED_16BIT_LSTM", "uint8"),
        ("svdf2_relaxed", "SVDF", "relaxed"),
        ("reverse_dim1_quant8_asymm_signed", "REVERSE", "int8"),
        ("logical_not", "LOGICAL_NOT", "bool"),
        ("slice_all_inputs_as_internal_5", "SLICE", "uint8"),
        ("slice_5", "SLICE", "int32"),
        ("mobilenet_quantized", "CONV_2D", "uint8"),
        ("mobilenet_224_gender_basic_fixed_relaxed", "CONV_2D", "relaxed"),
    ],
)
def test_a_model_is_known_whatever_its_name_suggests(suite, model, operation, data_type):
    assert classify(suite + model) == (operation, data_type)
    check_choices([operation], [data_type])


def test_a_whole_network_is_selected_by_each_of_its_operations():
    names = [CTS + "bbox_graph_zero_sized", CTS + "relu_zero_sized", CTS + "roi_align_nhwc"]
    assert picked(names, ["roi_align"], ["float32"]) == [names[0], names[2]]


def test_every_built_in_case_is_read_rightly():
    subjects = true_subjects([])
    assert {name: subject_of_model(name) for name in subjects} == subjects


def test_every_vector_is_read_rightly(test_data):
    subjects = true_subjects([test_data / "vectors"])
    assert len(subjects) > 9000
    assert {name: subject_of_model(name) for name in subjects} == subjects


def test_the_names_agree_with_the_table_that_was_recorded_with_vts(recordings):
    table = recordings / "suite-output/vts/models-operations-types.tsv.gz"
    rows = [line.split("\t") for line in gzip.decompress(table.read_bytes()).decode().splitlines()]
    assert len(rows) > 8700
    for model, operations, types in rows:
        operation, data_type = classify(VTS + model)
        present = set(operations.split(","))
        # These three also serve to feed another operation, and the subgraphs of a loop have more.
        tested = present & {"IF", "WHILE"} or present - {"ADD", "BOX_WITH_NMS_LIMIT", "ROI_ALIGN"}
        assert operation in (tested or present), model
        assert TENSOR_TYPES[data_type] & set(types.split(",")), model
        assert classify(CTS + model) == (operation, data_type)


def test_all_of_ctss_tests_of_an_operation_are_covered(recordings):
    names = listed_tests((recordings / "suite-output/cts/list.txt").read_text())
    wanted = ("TestGenerated/", "TestRandomGraph/", "OperationValidationTest.")
    assert [name for name in names if bool(classify(name)) != name.startswith(wanted)] == []
    validated = {classify(name)[0] for name in names if name.startswith(wanted[2])}
    assert len(validated) == 106
    hand_written = [name for name in names if not name.startswith(wanted[0])]

    def selected(operations, types):
        return [name.partition(".")[2] for name in picked(hand_written, operations, types)]

    assert selected(["PAD_V2"], []) == ["PAD_V2", "PAD_V2_V1_2/0", "PAD_V2_V1_3/0"]
    assert selected(["SLICE", "MAXIMUM"], ["int8"]) == ["MAXIMUM_quant8signed", "SLICE_int8"]
    assert selected(["BIDIRECTIONAL_SEQUENCE_LSTM"], []) == ["LSTM_BIDIRECTIONAL_SEQUENCE"]
    assert Counter(name.partition("_")[0] for name in selected([], ["bool"])) == {
        "LOGICAL": 1,
        "SmallGraph": 4,
        "LargeGraph": 4,
    }


def test_the_manuals_filters_and_baselines_name_tests_that_the_real_suites_have(recordings):
    folder = recordings / "suite-output"
    table = gzip.decompress((folder / "vts/models-operations-types.tsv.gz").read_bytes())
    names = listed_tests((folder / "cts/list.txt").read_text())
    names += listed_tests((folder / "vts/list-raw.txt").read_text())
    names += [
        suite + model for model in re.findall(r"(?m)^\w+", table.decode()) for suite in (CTS, VTS)
    ]
    manual = "\n".join(page.read_text() for page in Path(__file__).parents[2].glob("docs/*.md"))
    filters = re.findall(r"""(?:[- ]filter|^filter =|^smoke =) ['"](.+?)['"]""", manual, re.M)
    known = re.findall(r"^(?:fail|flake|skip|exclude) +(\S*[*/]\S*)", manual, re.M)
    patterns = {each for line in filters for each in line.split(":")} | set(known)
    assert len(patterns) > 8
    assert [each for each in patterns if not matching(names, each)] == []


@pytest.mark.parametrize("subset", BUILT_IN_SUBSETS)
@pytest.mark.parametrize("listing", ["cts/list.txt", "vts/list-raw.txt"])
def test_each_built_in_subset_selects_a_part_of_each_real_suite(recordings, subset, listing):
    names = listed_tests((recordings / "suite-output" / listing).read_text())
    selection = BUILT_IN_SUBSETS[subset]
    wanted, _, unwanted = (each.split(":") for each in selection.filter.partition("-"))
    chosen = {name for each in wanted for name in matching(names, each)}
    chosen -= {name for each in unwanted for name in matching(names, each)}
    chosen = picked(sorted(chosen), selection.operations, selection.types)
    assert 0 < len(chosen) < len(names)
    assert all("Validat" in name for name in chosen) == (subset == "validation")


def test_vtss_fenced_tests_of_empty_outputs_need_not_execute(test_data):
    specs = [each for each in find_specs(test_data / "vectors") if "concat" in each.name]
    cases = [case for spec in specs for case in read_spec(spec) if not case.expects_failure]
    empty = [case.name for case in cases if any(each.size == 0 for each in case.outputs)]
    fenced = f"TestGenerated/FencedComputeTest.Test/{INSTANCE}npu_"
    assert [case.name for case in cases if checks_rules(fenced + case.name)] == empty != []
