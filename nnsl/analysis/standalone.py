"""A failing case as one C++ file that a vendor can build and run without nnsl.

For one of nnsl's NPUs the file makes the calls to TIM-VX or QNN that the library makes, which the
library itself reports. For any other device it is written against NNAPI. No name or other text from
the model gets into it.
"""

import json
import re
import shlex
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from nnsl.analysis.probe import Probe
from nnsl.core.cases import Case
from nnsl.core.judge import Tolerance
from nnsl.core.model import Array, Model, Operand
from nnsl.environment import sdk
from nnsl.errors import NnslError
from nnsl.paths import source_dir

# A compiler needs about a gigabyte for this many numbers.
MAX_VALUES = 4_000_000

# The element types of TIM-VX in the order of the plug-in's `Element`, and of QNN by their codes.
_TIMVX_ELEMENTS = {
    "FLOAT32": "float32",
    "FLOAT16": "float16",
    "INT32": "int32",
    "UINT8": "uint8",
    "INT8": "int8",
    "BOOL8": "uint8",
}
_QNN_ELEMENTS = {
    0x0032: "int32",
    0x0132: "uint32",
    0x0216: "float16",
    0x0232: "float32",
    0x0308: "int8",
    0x0332: "int32",
}
_CPP_TYPES = {"float32": "float", "float16": "Half", "bool": "uint8_t"}
_UNSAFE = re.compile(r"[^\w .,:=+/-]", re.ASCII)


class Interface(StrEnum):
    """What a reproducer is written against."""

    TIMVX = "TIM-VX"
    QNN = "QNN"
    NNAPI = "NNAPI"


@dataclass(frozen=True)
class Standalone:
    """The `source` of a reproducer. `variables` are those that the device's driver ran with.

    If it is against NNAPI although the device is one of nnsl's NPUs, `caveat` says why.
    """

    interface: Interface
    source: str
    variables: Mapping[str, str]
    caveat: str = ""

    def simulator_commands(self, file: Path) -> tuple[list[str], list[str]] | None:
        """Return the commands that build and run the file on this machine's simulator, if any."""
        program = str(file.absolute().with_suffix(""))
        build = ["c++", "-std=c++17", str(file), "-o", program, "-ldl"]
        if self.interface is Interface.TIMVX and sdk.is_installed(sdk.Sdk.TIMVX):
            variables = sdk.timvx_variables() | dict(self.variables)
            run = ["env", *(f"{name}={value}" for name, value in variables.items()), program]
            return [*build, "-DOLDER_TIM_VX", *sdk.timvx_flags()], run
        if self.interface is Interface.QNN and sdk.is_installed(sdk.Sdk.QNN):
            emulator = sdk.sdk_folder(sdk.Sdk.QNN) / sdk.PACKAGES[sdk.Sdk.QNN].marker
            return build, [program, str(emulator)]
        return None


def standalone_reproducer(probe: Probe, device: str, case: Case) -> Standalone | None:
    """Write a case as a program. Return None if it has subgraphs, or more than MAX_VALUES values.

    The case must store its tolerances.
    """
    model = case.model
    values = [*case.inputs, *case.outputs, *(each.value for each in model.operands)]
    sizes = [each.size for each in values if isinstance(each, np.ndarray)]
    if any(isinstance(each, Model) for each in values) or sum(sizes) > MAX_VALUES or 0 in sizes:
        return None
    try:
        if re.fullmatch(r"vsi-device-\d+", device):
            return _against_timvx(device, case, probe.export(model, device, "timvx-calls"))
        if re.fullmatch(r"qnn-(htp|gpu|dsp|cpu)", device):
            return _against_qnn(device, case, probe.export(model, device, "qnn-cpp"))
    # It may be another maker's library or an older release, or compile this only as it runs.
    except (NnslError, KeyError) as error:
        return _against_nnapi(device, case, f"the library does not tell its calls: {error}")
    return _against_nnapi(device, case)


def _against_timvx(device: str, case: Case, files: Mapping[str, bytes]) -> Standalone:
    graph, dtypes = json.loads(files["graph.json"]), list(_TIMVX_ELEMENTS.values())
    constants = {
        f"t{each['id']}_raw": np.frombuffer(files[name], dtypes[each["element"]])
        for each in graph["tensors"]
        if (name := f"t{each['id']}.raw") in files
    }
    variables = {name: _plain(value) for name, value in graph["variables"].items()}
    shim = _code_of("sl/backends/timvx/plugin/simulator_caps.cpp")
    source = _render(
        "timvx",
        device,
        case,
        json.loads(files["inputs.json"]),
        constants,
        tensors=graph["tensors"],
        nodes=graph["nodes"],
        input_ids=graph["inputs"],
        output_ids=graph["outputs"],
        elements=list(_TIMVX_ELEMENTS),
        variables=shlex.join(f"{name}={value}" for name, value in variables.items()),
        shim=shim,
    )
    return Standalone(Interface.TIMVX, source, variables)


def _against_qnn(device: str, case: Case, files: Mapping[str, bytes]) -> Standalone:
    graph, positions = json.loads(files["graph.json"]), json.loads(files["inputs.json"])
    constants = {
        each["name"]: np.frombuffer(files[name], _QNN_ELEMENTS.get(each["type"], "uint8"))
        for each in graph["tensors"]
        if (name := f"{each['name']}.raw") in files
    }
    source = _render(
        "qnn",
        device,
        case,
        positions,
        {f"{name}_raw": values for name, values in constants.items()},
        **graph,
        **json.loads(files["session.json"]),
        sizes={name: values.nbytes for name, values in constants.items()},
        abi=_code_of("sl/backends/qnn/abi.h").replace("nnsl::", ""),
        library=f"libQnn{device.removeprefix('qnn-').title()}.so",
        is_htp=device == "qnn-htp",
        input_count=len(positions),
    )
    return Standalone(Interface.QNN, source, {})


def _against_nnapi(device: str, case: Case, caveat: str = "") -> Standalone:
    constants = {}
    for each in case.model.operands:
        if isinstance(each.value, np.ndarray):
            constants[f"t{each.index}_raw"] = each.value
        if each.type.channel_scales:
            constants[f"kScales{each.index}"] = np.array(each.type.channel_scales, np.float32)
    source = _render("nnapi", device, case, range(len(case.inputs)), constants, model=case.model)
    return Standalone(Interface.NNAPI, source, {}, caveat)


def _render(
    template: str,
    device: str,
    case: Case,
    positions: Sequence[int],
    constants: Mapping[str, Array],
    /,
    **values: Any,
) -> str:
    """Fill in a template. `positions` are those of the case's inputs that the graph takes."""
    arrays = {f"kInput{at}": np.asarray(case.inputs[each]) for at, each in enumerate(positions)}
    arrays |= constants
    outputs = []
    for position, (expected, terms) in enumerate(
        zip(case.outputs, case.tolerances or (), strict=True)
    ):
        tolerance, is_ignored = Tolerance(*terms), position in case.ignored_outputs
        largest = np.abs(expected[np.isfinite(expected)].astype(np.float64)).max(initial=0)
        absolute = float(tolerance.absolute + tolerance.of_largest * largest)
        facts = {"type": _cpp_type(expected), "count": expected.size, "is_ignored": is_ignored}
        outputs.append(facts | {"absolute": absolute, "relative": tolerance.relative})
        if not is_ignored:
            arrays[f"kExpected{position}"] = expected
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("nnsl.analysis"), trim_blocks=True, keep_trailing_newline=True
    )
    pages.filters["real"] = _real
    return pages.get_template(f"{template}_reproducer.cpp.jinja").render(
        values,
        device=_plain(device),
        summary=_summary(case.model),
        arrays=[(_cpp_type(each), name, _listed(each)) for name, each in arrays.items()],
        outputs=outputs,
        has_halves=any(each.dtype == np.float16 for each in (*arrays.values(), *case.outputs)),
    )


def _summary(model: Model) -> list[str]:
    """Return a line for each operation, in NNAPI's terms."""

    def shown(operand: Operand) -> str:
        is_parameter = operand.type.dtype == np.int32 or not operand.type.code.is_tensor
        if isinstance(operand.value, np.ndarray) and is_parameter and operand.value.size <= 8:
            listed = operand.value.tolist()
            return str(listed if operand.type.code.is_tensor else listed[0])
        return "none" if operand.omitted else str(operand.type)

    return [
        f"{each.type.name}({', '.join(map(shown, each.inputs))}) -> "
        + ", ".join(map(shown, each.outputs))
        for each in model.operations
    ]


def _code_of(name: str) -> str:
    """Return a source file of the library without its comments, which are about the library."""
    lines = (source_dir() / name).read_text().splitlines()
    kept = (each for each in lines if not each.lstrip().startswith(("//", "#pragma once")))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip()


def _plain(text: str) -> str:
    """Return text that cannot end a comment or a string."""
    return _UNSAFE.sub("_", text)


def _cpp_type(values: Array) -> str:
    return _CPP_TYPES.get(values.dtype.name, f"{values.dtype.name}_t")


def _listed(values: Array) -> str:
    flat = values.reshape(-1)
    if values.dtype == np.float16:
        words = [f"{{{bits:#06x}}}" for bits in flat.view(np.uint16).tolist()]
    elif values.dtype == np.float32:
        words = list(map(_real, flat.tolist()))
    else:
        words = list(map(str, flat.astype(np.int64).tolist()))
    text = ", ".join(words)
    if len(text) <= 50:
        return text
    return "\n" + textwrap.fill(text, 100, initial_indent="    ", subsequent_indent="    ")


def _real(number: float) -> str:
    """Return C++ for a float. Nine digits read back bit for bit."""
    special = {"nan": "NAN", "inf": "INFINITY", "-inf": "-INFINITY"}
    return special.get(str(number), f"{np.float32(number):#.9g}f")
