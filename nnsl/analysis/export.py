"""A model compiled ahead of time, as files that run without nnsl."""

import hashlib
import json
import os
from enum import StrEnum
from pathlib import Path
from typing import Any

import jinja2

from devboard.storage import write_atomically
from nnsl.core.library import own_library
from nnsl.core.model import Model, Operand
from nnsl.core.socs import hexagon_architecture
from nnsl.errors import InputError
from nnsl.paths import source_dir

EXPORT_VERSION = 1


class Format(StrEnum):
    """What a model is exported as: VeriSilicon's network binary, a QNN context, or C++ for QNN."""

    NBG = "nbg"
    QNN_CONTEXT = "qnn-context"
    QNN_CPP = "qnn-cpp"


def choose_target(device: str, chip: str) -> None:
    """Set the chip that a device compiles for.

    Call it before nnsl's library is first used: a vendor's library keeps its chip for the life of
    the process. A Snapdragon chip that nnsl does not know raises InputError.
    """
    if device.startswith("qnn-") and chip != "auto":
        hexagon_architecture(chip)
    os.environ["NNSL_QNN_SOC" if device.startswith("qnn-") else "NNSL_VSI_CHIP"] = chip


def exported_files(format: Format, out: Path) -> list[Path]:
    """Return the files that an export to `out` may replace. The last one is the JSON record."""
    if format is not Format.QNN_CPP:
        return [out, Path(f"{out}.json")]
    return [*out.glob("weights/*.raw"), out / "qnn_abi.h", out / "model.cpp", out / "model.json"]


def export_model(model: Model, device: str, format: Format, out: Path) -> Path:
    """Compile a model and write it to `out`, which is a folder for qnn-cpp and otherwise a file.

    Return the path of the JSON record that describes its target, inputs and outputs.
    """
    if out.exists() and out.is_dir() != (format is Format.QNN_CPP):
        raise InputError(
            f"{out} is in the way: {format} is a {'file' if out.is_dir() else 'folder'}"
        )
    model = model.suited_to(lambda form: own_library().refusals(form, device)).with_open_states()
    parts = own_library().export(model, device, format)
    graph = json.loads(parts.get("graph.json", "{}"))
    tensors = iter(graph.get("tensors", ()))

    def describe(operand: Operand) -> dict[str, Any]:
        type, tensor = operand.type, next(tensors, None)
        facts = {"name": operand.name, "dtype": type.dtype.name, "shape": type.shape}
        in_qnn = {"qnn_name": tensor["name"], "qnn_id": tensor["id"]} if tensor else {}
        return facts | {"scale": type.scale, "zero_point": type.zero_point} | in_qnn

    record = {
        "version": EXPORT_VERSION,
        "format": format,
        "target": next(each.version for each in own_library().devices() if each.name == device),
        "graph": graph.get("name"),
        "inputs": [
            describe(model.inputs[at]) | {"position": at} for at in json.loads(parts["inputs.json"])
        ],
        "outputs": [
            describe(operand) | {"shape": shape}
            for operand, shape in zip(
                model.outputs, json.loads(parts["output_shapes.json"]), strict=True
            )
        ],
    }
    if format is Format.QNN_CPP:
        _write_model_library(graph, parts, out)
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, parts["binary"])
        record["sha256"] = hashlib.sha256(parts["binary"]).hexdigest()
    described = exported_files(format, out)[-1]
    write_atomically(described, json.dumps(record, indent=1) + "\n")
    return described


def _write_model_library(graph: dict[str, Any], parts: dict[str, bytes], folder: Path) -> None:
    """Write the C++ source and the weights. Tensors are numbered, so no name can become code."""
    (folder / "weights").mkdir(parents=True, exist_ok=True)
    sizes = {}
    for name, content in parts.items():
        if name.endswith(".raw"):
            write_atomically(folder / "weights" / name, content)
            sizes[name.removesuffix(".raw")] = len(content)
    write_atomically(folder / "qnn_abi.h", (source_dir() / "sl/backends/qnn/abi.h").read_bytes())
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("nnsl.analysis"), trim_blocks=True, keep_trailing_newline=True
    )
    source = pages.get_template("qnn_model.cpp.jinja").render(graph, sizes=sizes)
    write_atomically(folder / "model.cpp", source)
