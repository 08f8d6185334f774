"""`nnsl eval`: the layouts of data sets, the figures, the limits, and one compilation for all."""

import csv
import json

import numpy as np
import pytest
from lxml import etree
from PIL import Image

import nnsl
from nnsl.analysis.evaluation import evaluate
from nnsl.analysis.pictures import differences_plot
from nnsl.importers.preprocessing import Preprocessing
from nnsl.paths import binary_path

pytest.importorskip("ai_edge_litert")

from tests.support.tflite_file import Tensor, constant, one_operator

COLOURS = ["red", "green", "blue"]
# The colour of each of six pictures, and its label. The last one is labelled wrongly.
SHOWN, LABELLED = [0, 0, 1, 1, 2, 0], [0, 0, 1, 1, 2, 2]
PIXELS = np.uint8([np.full((6, 8, 3), 200 * np.eye(3)[colour] + 20) for colour in SHOWN])


@pytest.fixture
def model(tmp_path, monkeypatch):
    """A classifier of a picture's main colour."""
    monkeypatch.setenv("NNSL_DEVICES", "nnsl-cpu,nnsl-ref")
    monkeypatch.chdir(tmp_path)
    weights = constant(np.tile(np.eye(3), 4), "float32"), constant([0, 0, 0], "float32")
    content = one_operator(
        "FULLY_CONNECTED",
        [Tensor((1, 2, 2, 3)), *weights],
        [Tensor((1, 3))],
        ("FullyConnected", {}),
    )
    (tmp_path / "colours.tflite").write_bytes(content)
    (tmp_path / "colours.txt").write_text("red, scarlet\nn01234567 Leaf Green, green\nblue")
    return tmp_path / "colours.tflite"


@pytest.fixture
def datasets(test_data):
    if not (test_data / "datasets").is_dir():
        pytest.skip("needs the labelled sets: see docs/data.md")
    return test_data / "datasets"


def write(folder, files):
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_bytes(content.encode())
        elif path.suffix == ".npy":
            np.save(path, content)
        elif path.suffix == ".npz":
            np.savez(path, *content)
        else:
            Image.fromarray(content).save(path, "PNG")
    return folder


def in_folders(*names, suffix="png"):
    return {f"{names[label]}/{at}.{suffix}": PIXELS[at] for at, label in enumerate(LABELLED)}


def rows(pattern, heading="", order=range(6)):
    lines = (pattern.format(at, LABELLED[at], COLOURS[LABELLED[at]]) for at in order)
    return heading + "".join(lines)


FLAT = {f"{at}.PNG": each for at, each in enumerate(PIXELS)}
STACK = {"x.npy": PIXELS}
LAYOUTS = {
    "names": in_folders(*COLOURS) | {"red/._0.png": "", "README.md": ""},
    "other names": in_folders("Scarlet", "leaf_green", "blue"),
    "WordNet ids": in_folders("red", "n01234567", "blue"),
    "numbers": in_folders("0", "1", "02"),
    "sorted": in_folders("a", "b", "c", suffix="npy"),
    "classes.csv": in_folders(*"zyx") | {"classes.csv": "folder,note,label\nx,,2\ny,,1\nz,,0"},
    "another model's classes.csv": in_folders(*COLOURS) | {"classes.csv": "red,1\ngreen,2\nblue,3"},
    "by file": FLAT | {"truth.csv": rows("./{0}.PNG,{1}\n", "file,species\n", range(5, -1, -1))},
    "by stem": FLAT | {"labels.csv": rows('"{2}"; {0}\r\n', "\ufeffLabel;id\r\n\r\n")},
    "pandas": FLAT
    | {
        "labels.csv": ",file,label,\n"
        + "".join(f"{5 - x},{x}.PNG,{LABELLED[x]},\n" for x in range(6))
    },
    "savetxt": STACK | {"labels.csv": rows("{0:e},{1:e}\n")},
    "Caffe": FLAT | {"labels.csv": rows("{0}.PNG {1}\n", "# a comment\n")},
    "by index": STACK | {"labels.csv": rows("{0}\t{1}.0\n", "", range(5, -1, -1))},
    "in order": STACK | {"labels.csv": rows("{2}\n", "colour\n")},
    "one-hot": STACK | {"labels.npy": np.eye(3)[LABELLED]},
    "reals": {"x.npz": [PIXELS[:, :2, :2] / 9.0], "labels.npy": np.array(LABELLED)},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_of_a_data_set_gives_the_same_figures(model, tmp_path, layout):
    found = evaluate(model, write(tmp_path / "d", LAYOUTS[layout]), labels=tmp_path / "colours.txt")
    figures = found.samples, found.top1, found.top5, found.agreement, found.drop
    assert figures == (6, 5 / 6, 1, 1, 0) and len(found.preprocessing) == 1


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"notes.txt": ""}, "holds no pictures"),
        (in_folders("red", "pink", "blue"), "no class is named like the folder 'pink'"),
        (in_folders("1", "2", "3"), "has the class 3, but the model's classes are 0 to 2"),
        (in_folders(*COLOURS) | {"0.png": PIXELS[0]}, "is in none of the classes' folders"),
        (in_folders(*COLOURS) | {"red/9.png": "text"}, "cannot read the image .*red/9.png"),
        (STACK | {"labels.csv": "0\n1\n"}, "has 2 labels, for 6 samples"),
        (STACK | {"labels.csv": "0,0\n1,0\n"}, "has no label for '2'"),
        (STACK | {"labels.csv": "0,0\n0,1\n"}, "has two labels for '0'"),
        (STACK | {"labels.csv": "pink\n" * 6}, "'pink' is neither a class's number nor a name"),
        (STACK | {"labels.csv": rows("{0},\n")}, "'' is neither a class's number"),
        ({"x.npy": np.zeros((6, 5))}, "neither the model's input"),
        ({"x.npz": [PIXELS, PIXELS]}, "has 2 arrays"),
        ({"x.npz": "text"}, "is not a whole .npz file"),
    ],
)
def test_a_bad_data_set_is_refused_with_its_cause(model, tmp_path, files, cause):
    with pytest.raises(nnsl.InputError, match=cause):
        evaluate(model, write(tmp_path / "d", files), labels=tmp_path / "colours.txt")


def test_preprocessing_and_the_limit_choose_what_the_model_sees(model, tmp_path):
    data = write(tmp_path / "d", LAYOUTS["numbers"])
    found = evaluate(model, data, preprocessing=Preprocessing(bgr=True), limit=3)
    assert [(each.name, each.top[0]) for each in found.results] == [
        ("0/0.png", 2),
        ("02/4.png", 0),
        ("1/2.png", 1),
    ]
    assert found.preprocessing[0].startswith("BGR") and found.is_preprocessing_guessed


def test_a_model_of_two_inputs_and_no_classes_gets_its_outputs_error(model, tmp_path, run_nnsl):
    square = Tensor((2, 2), "uint8", 0.5, 3)
    model.write_bytes(one_operator("ADD", [square, square], [square], ("Add", {})))
    write(tmp_path, {"pairs.npz": np.ones((2, 5, 2, 2))})
    found = json.loads(run_nnsl("eval", model, "--data", "pairs.npz", "--json").stdout)
    assert [found[each] for each in ("top1", "top5", "agreement", "samples")] == [*[None] * 3, 5]
    assert found["outputs"][0]["max_error"] == 0 and "quantized" in found["preprocessing"]
    done = run_nnsl("eval", model, "--data", "pairs.npz", "--min-top1", 0.5)
    assert done.returncode == 2 and "there is no top-1 to check" in done.stderr


def test_names_stay_text_in_the_plot_and_the_table(model, tmp_path, run_nnsl):
    write(tmp_path / "d", {"=1+1.png": PIXELS[0], "labels.csv": "0"})
    assert run_nnsl("eval", model, "--data", "d", "--min-top1", 1).returncode == 0
    (row,) = csv.DictReader((tmp_path / "nnsl-eval/samples.csv").read_text().splitlines())
    assert (row["sample"], row["truth"], row["device"]) == ("./=1+1.png", "0", "0")
    plot = differences_plot(evaluate(model, tmp_path / "d"), "<&>")
    assert etree.fromstring(plot).findtext("{*}text").startswith("<&> on nnsl-cpu")


def test_a_board_compiles_once_and_gives_this_machines_figures(model, tmp_path, board, monkeypatch):
    data = write(tmp_path / "d", LAYOUTS["numbers"])
    monkeypatch.setenv("NNSL_TRACE", str(tmp_path / "trace"))
    here = evaluate(model, data)
    records = [json.loads(line) for line in (tmp_path / "trace").read_text().splitlines()]
    events = [each["event"] for each in records if "nnsl-cpu" in json.dumps(each)]
    assert events == ["compilation"] + ["execution"] * 6
    monkeypatch.delenv("NNSL_TRACE")
    assert evaluate(model, data, place=nnsl.analysis.place.Place(serial=board.serial)).results == (
        here.results
    )
    assert board.run(["ls", "/data/local/tmp"]).text == ""


def test_a_device_that_loses_accuracy_fails_the_limits(
    run_nnsl, models, datasets, wrong_library, tmp_path
):
    model, data = models / "mobilenet_v1_0.25_128_quant.tflite", datasets / "caltech101"
    limits = "--max-drop", 0.05, "--min-top1", 0.2, "--min-snr", 20, "--limit", 30
    arguments = "eval", model, "--data", data, "-o", tmp_path, *limits
    settings = {"REAL_LIBRARY": binary_path("library"), "NNSL_DEVICES": "nnsl-cpu,nnsl-ref"}
    assert run_nnsl(*arguments, **settings).returncode == 0
    arguments += "--library", wrong_library
    done = run_nnsl(*arguments, "--json", FAULT="shifts one layer", **settings)
    found = json.loads(done.stdout)
    assert done.returncode == 1 and len(found["failures"]) == 3 and found["agreement"] < 0.9
    assert found["drop"] == pytest.approx(found["reference_top1"] - found["top1"])
    assert "lost" in (tmp_path / "differences.svg").read_text()
    done = run_nnsl(*arguments, FAULT="crashes on one layer", **settings)
    assert done.returncode > 0 and "image_0001.jpg: the library crashed" in done.stderr


def test_the_lstm_scores_what_litert_does_on_mnist(models, datasets):
    model, data = models / "trained_lstm.tflite", datasets / "mnist"
    assert evaluate(model, data).top1 == 0.978
    assert evaluate(model, data, preprocessing=Preprocessing(range=(-1, 1))).top1 == 0.145
