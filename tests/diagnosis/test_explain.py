import json
import sys
from pathlib import Path

import pytest
from lxml import etree

from nnsl import Model, TensorType
from nnsl.analysis.explain import Split, explain
from nnsl.analysis.pictures import graph_picture
from nnsl.importers.tflite import load_tflite_partly
from nnsl.paths import binary_path

# Models of which the NNAPI delegate's own limits keep operators from any device.
WITH_LIMITS = ["conformer", "yamnet", "einsum_16x8"]


def test_partitions_and_the_best_change(npu):
    """The NPU refuses arithmetic on int32, and division of it for another reason."""
    model = Model()
    small, large = (model.input(TensorType.of("int32", [count])) for count in (2, 100))

    def moved(value):
        return model.apply("REVERSE", value, [0], output=value.type)

    negated = moved(model.apply("NEG", moved(large), output=large.type))
    divided = moved(model.apply("DIV", moved(small), small, 0, output=small.type))
    model.outputs = [negated, divided]
    found = explain(model, npu)
    assert [row.partition for row in found.rows] == [0, 1, 2, 0, 1, 2]
    assert found.split == Split(partitions=2, crossing_bytes=816, refused=2)
    assert (found.advice.operations, found.advice.after) == ([1], Split(2, 16, 1))


def test_a_refusals_markup_stays_text_in_the_picture(npu):
    model = Model()
    model.outputs = [model.apply("NEG", model.input(TensorType.of("int32", [2])))]
    found = explain(model, npu)
    object.__setattr__(found.rows[0], "refusal", "<script>&\x01")
    assert "<script>&" in "".join(etree.fromstring(graph_picture(found).encode()).itertext())


def test_a_split_happens_only_when_asked_and_is_stated(htp, run_nnsl, models):
    arguments = "run", next(models.glob("coco*.tflite")), "--device", htp
    refused = run_nnsl(*arguments)
    assert refused.returncode == 2 and "--split leaves it to nnsl-cpu" in refused.stderr
    assert (
        "DETECTION_POSTPROCESSING"
        in json.loads(run_nnsl(*arguments, "--split", "--json").stdout)["on_cpu"]
    )


@pytest.mark.parametrize("name", ["nnsl-cpu", "nnsl-ref", "npu", "htp"])
def test_it_agrees_with_what_the_delegate_is_told(run, models, wrong_library, request, name):
    pytest.importorskip("ai_edge_litert")
    device = name if name.startswith("nnsl") else request.getfixturevalue(name)
    paths = sorted(models.glob("*.tflite"))
    if name == "nnsl-cpu":
        paths += [models.parent / f"more-models/{each}.tflite" for each in WITH_LIMITS]
    script = sys.executable, "-m", "tests.support.delegate_plans"
    # The answers are the device's own. A simulator would take minutes to compile for them.
    swap = {"FAULT": "compiles for the cpu", "REAL_LIBRARY": binary_path("library")}
    done = run(*script, wrong_library, device, *paths, cwd=Path(__file__).parents[2], **swap)
    assert done.returncode == 0, done.stderr
    for path, (left, partitions) in zip(paths, json.loads(done.stdout), strict=True):
        found = explain(load_tflite_partly(path), device)
        refused = {row.index for row in found.rows if row.refusal}
        assert (refused, found.split.partitions) == ({*left}, partitions), path.name
        assert all(len(row.refusal.split()) > 5 for row in found.rows if row.refusal)
