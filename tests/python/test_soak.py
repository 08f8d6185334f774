"""`nnsl bench --soak`, on a healthy library and on ones that go wrong after a while."""

import json

import numpy as np
import pytest
from lxml import etree

from nnsl import Model, TensorType
from nnsl.analysis.probe import Place
from nnsl.analysis.soak import Soak, Window, soak
from nnsl.analysis.soak_picture import soak_picture
from nnsl.errors import InputError
from nnsl.paths import binary_path


def relu():
    model = Model()
    model.outputs = [model.apply("RELU", model.input(TensorType.of("float32", [4])))]
    return model, [np.float32([1, -2, 3, -4])]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("leaks", "Memory grew by"),
        ("leaks files", "more open files"),
        ("crashes late", "ended early: the library crashed with SIGABRT"),
    ],
)
def test_a_late_fault_is_named(wrong_library, monkeypatch, fault, said):
    monkeypatch.setenv("FAULT", fault)
    monkeypatch.setenv("REAL_LIBRARY", str(binary_path("library")))
    # A window of a crashing soak is shorter than a run, so that each run is reported at once.
    found = soak(*relu(), 0.1 if fault == "crashes late" else 0.4, place=Place(wrong_library))
    (only,) = found.faults(max_growth=2)
    assert said in only


def test_outputs_that_are_no_longer_written_are_noticed(wrong_library, monkeypatch):
    monkeypatch.setenv("FAULT", "tires")
    monkeypatch.setenv("REAL_LIBRARY", str(binary_path("library")))
    found = soak(*relu(), 0.4, place=Place(wrong_library))
    assert found.changed == found.runs - 1 > 0 and "other outputs" in found.faults()[0]


def test_drift_ignores_the_warm_up_and_a_single_slow_window():
    def of(means):
        return Soak([Window(at + 1, 1, mean, mean, 0, 0, 3, 40) for at, mean in enumerate(means)])

    steady = of([9.0] * 10 + [1.0] * 89 + [50.0])
    assert steady.drift == 0 and not steady.faults(max_drift=0.01)
    throttled = of([1.0] * 50 + [1.5] * 50)
    assert not throttled.faults() and "50.0% slower" in throttled.faults(max_drift=0.2)[0]
    picture = etree.fromstring(soak_picture(throttled, "<a> & b", []).encode())
    assert "<a> & b: 100 runs" in picture.itertext() and len(picture.findall("{*}polyline")) == 5


def test_a_soak_that_cannot_start_is_an_error():
    with pytest.raises(InputError, match="no-such-device"):
        soak(*relu(), 1, "no-such-device")
    with pytest.raises(InputError, match="a soak lasts"):
        soak(*relu(), float("nan"))


def test_a_healthy_soak_on_a_board_passes_and_is_drawn(run_nnsl, models, board, tmp_path):
    plot = tmp_path / "soak.svg"
    model = models / "ad01_int8.tflite"
    done = run_nnsl("bench", model, "-s", board.serial, "--soak", 0.3, "--plot", plot, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["faults"], found["changed"]) == (0, [], 0)
    assert found["runs"] == sum(each["runs"] for each in found["windows"]) > 0
    assert "Every run gave the same outputs." in etree.parse(plot).getroot().itertext()
