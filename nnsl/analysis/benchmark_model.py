"""Running TFLite's benchmark_model through either delegate, and reading what it prints.

When a delegate fails, that tool only warns and times TFLite's CPU kernels. Here it is an error.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nnsl.analysis.bench import Plan
from nnsl.analysis.place import delegate_at
from nnsl.analysis.probe import Place, Probe, open_probe
from nnsl.errors import InputError, NnslError, SetupError
from nnsl.importers.tflite import map_tflite
from nnsl.importers.tflite.ports import read_shapes

_NUMBER = r"(-?[\d.]+(?:e[-+]?\d+)?)"
_TIMINGS = re.compile(
    rf"Inference timings in us: Init: {_NUMBER}, First inference: {_NUMBER}, "
    rf"Warmup \(avg\): {_NUMBER}, Inference \(avg\): {_NUMBER}"
)
_COMPILED_FOR = re.compile(r"Compilation info: .*? getDeviceIds=([^=\s]+)=")
_STATISTICS = re.compile(r"\bcount=\d+ .*")
_REPLACED = re.compile(
    r"Replacing (\d+) out of (\d+) node\(s\) with delegate \(TfLiteNnapiDelegate"
)
_TAKEN = re.compile(r"nnsl: delegate: (\S+) takes (\d+) of (\d+) nodes")
_APPLIED = re.compile(
    r"Explicitly applied (\w+) delegate, and the model graph will be (?:completely|partially) "
    r"executed by the delegate(?: w/ (\d+) delegate kernels)?"
)
# Patterns of what the tool prints when it falls back to the CPU, and what each message means.
_FALLBACKS = {
    "Unconsumed cmdline flags:.*--use_nnapi": "this build of the tool has no NNAPI flags, which "
    "TFLite's CMake adds only for Android (pass --delegate, or add nnapi_delegate_provider.cc to "
    "its sources)",
    "Unconsumed cmdline flags:.*--external_delegate": "this build of the tool cannot load an "
    "external delegate (configure it with TFLITE_ENABLE_EXTERNAL_DELEGATE)",
    "nnsl: delegate: it cannot start: there is no device": "the library has no such device "
    "(`nnsl devices` lists them)",
    "nnsl: delegate: it cannot start": "nnsl's delegate did not start",
    "nnsl: delegate: this TFLite cannot be used": "the tool's TFLite does not fit nnsl's delegate",
    "nnsl: delegate: with these input shapes": "the device does not take these input shapes",
    "NNAPI acceleration is unsupported": "the tool was given no support library",
    "Attempted to call ANeuralNetworksCompilation_create ": "the tool was given no device's name",
    "Unsupported NnApiSLDriverImpl->implFeatureLevel": "TFLite refuses the library's feature level",
    "Couldn't load NNAPI support library": "the library did not load",
    "Could not find the specified NNAPI accelerator": "the library has no such device "
    "(`nnsl devices` lists them)",
    "Failed to apply (NNAPI|EXTERNAL) delegate": "the device failed to compile the model",
    "Restored original execution plan": "the device failed to compile the model",
    "(NNAPI|EXTERNAL) delegate is explicitly applied, the model graph will not": "the device took "
    "nothing (`nnsl explain` says why)",
    "Disallowed CPU fallback detected": "the device did not take the whole model",
    "NN API returned error": "a call of the library failed",
}
_OWN_FLAGS = (
    "graph",
    "use_nnapi",
    "nnapi_support_library_path",
    "nnapi_accelerator_name",
    "external_delegate_path",
    "external_delegate_options",
)


class FallbackError(NnslError):
    """benchmark_model did not run the model on the device, so its time is not the device's."""


@dataclass(frozen=True)
class ToolResult:
    """What benchmark_model measured, in seconds.

    `is_whole` says that the device ran all of the model. `nodes` counts the delegated nodes and all
    nodes, and is None for a release of TFLite that does not print them. `devices` are those for
    which the library reported a compilation.
    """

    init: float
    first_run: float
    mean: float
    runs: int | None
    statistics: dict[str, float]
    is_whole: bool
    partitions: int
    nodes: tuple[int, int] | None
    devices: tuple[str, ...] = ()


def read_output(text: str, delegate: str = "NNAPI") -> ToolResult:
    """Read what benchmark_model of TFLite 2.13 or later printed.

    `delegate` is the tool's name for the one that should have run: NNAPI, or EXTERNAL for nnsl's.
    """
    for sign, cause in _FALLBACKS.items():
        if line := re.search(f"{sign}.*", text):
            raise FallbackError(f"no time is reported, since {cause}: {line[0].strip()}")
    timings = _TIMINGS.search(text)
    if not timings:
        # The first run with a compilation cache reports the missing file as an error, and goes on.
        errors = re.findall("ERROR: (?!File .* couldn't be opened for reading)(.*)", text)
        errors = errors or text.strip().splitlines()[-1:] or ["no output"]
        raise SetupError(f"benchmark_model gave no timings: {errors[0].strip()}")
    applied = _APPLIED.findall(text)
    if (names := [name for name, _ in applied]) != [delegate]:
        ran = " and ".join(names) or "no delegate"
        cause = f"the model ran on {ran}, not {delegate} alone"
        if delegate == "EXTERNAL" and not names:
            cause += "; the tool does not say why it could not load the delegate's file"
        raise FallbackError(f"no time is reported, since {cause}")
    # The tool prints statistics for the warm-up and then for the timed runs.
    lines = _STATISTICS.findall(text[: timings.start()])
    last = lines[-1] if lines else ""
    values = {name: float(value) for name, value in re.findall(rf"(\w+)={_NUMBER}", last)}
    taken = _TAKEN.findall(text)
    replaced = _REPLACED.findall(text) or [counts for _, *counts in taken]
    delegated = sum(int(count) for count, _ in replaced)
    total = sum(int(count) for _, count in replaced)
    # It counts the delegate's kernels only if TFLite runs some of the model itself.
    _, kernels = applied[0]
    init, first_run, _, mean = (float(each) / 1e6 for each in timings.groups())
    return ToolResult(
        init,
        first_run,
        mean,
        int(values["count"]) if values else None,
        {name: values[name] / 1e6 for name in ("min", "median", "p95", "max") if name in values},
        is_whole=not kernels,
        partitions=int(kernels or 1),
        nodes=(delegated, total) if replaced else None,
        devices=tuple(dict.fromkeys(_COMPILED_FOR.findall(text) or [name for name, *_ in taken])),
    )


def run_tool(
    tool: Path,
    model: Path,
    device: str,
    place: Place,
    plan: Plan,
    *,
    relaxed: bool = False,
    flags: Sequence[str] = (),
    uses_delegate: bool = False,
    signature: str | None = None,
    shapes: Sequence[str] = (),
) -> ToolResult:
    """Time a .tflite file on a device with `tool`, a build of benchmark_model for that machine.

    `flags` are passed on, and replace any default of ours with the same name. With
    `uses_delegate`, the tool loads nnsl's external delegate instead of using its NNAPI delegate.
    """
    given = {flag.lstrip("-").partition("=")[0] for flag in flags}
    if taken := given.intersection(_OWN_FLAGS):
        raise InputError(f"nnsl bench sets --{min(taken)} itself")
    for file in (tool, model):
        if not file.is_file():
            raise InputError(f"{file} is not a file")
    with open_probe(place, device) as probe:
        probe = probe.opening_only(device)
        settings: dict[str, object] = {
            "graph": probe.bring(model, "model.tflite"),
            **(_own_delegate if uses_delegate else _nnapi_delegate)(probe, place, device, relaxed),
            **_input_flags(model, signature, shapes),
            "use_xnnpack": "false",
            # The first run that the tool reports is one of these.
            "warmup_runs": max(plan.warm_ups, 1),
            "num_runs": plan.runs,
            # Otherwise the two counts are only the least that the tool runs in these times.
            "warmup_min_secs": 0,
            "min_secs": 0,
            "max_secs": plan.seconds,
        }
        ours = [f"--{name}={value}" for name, value in settings.items() if name not in given]
        command = [probe.bring(tool, "benchmark_model"), *ours, *flags]
        done = probe.call(command, probe.seconds + 2 * plan.seconds)
    text = (done.stdout + b"\n" + done.stderr).decode(errors="replace")
    if signature and re.search("Unconsumed cmdline flags:.*--signature_to_run_for", text):
        raise InputError("this benchmark_model is too old to choose a signature")
    result = read_output(text, "EXTERNAL" if uses_delegate else "NNAPI")
    if others := [name for name in result.devices if name != device]:
        raise FallbackError(f"no time is reported, since the model ran on {others[0]}")
    if done.status:
        raise SetupError(f"benchmark_model ended with status {done.status}")
    return result


def _nnapi_delegate(probe: Probe, _: Place, device: str, relaxed: bool) -> dict[str, str]:
    return {
        "use_nnapi": "true",
        "nnapi_support_library_path": probe.library,
        "nnapi_accelerator_name": device,
        "nnapi_allow_fp16": str(relaxed).lower(),
    }


def _own_delegate(probe: Probe, place: Place, device: str, relaxed: bool) -> dict[str, str]:
    options = {"device": device, "library": probe.library, "allow_fp16": str(relaxed).lower()}
    for value in options.values():
        if re.search("[:;]", value):
            raise InputError(f"benchmark_model drops a delegate's option with : or ; as in {value}")
    return {
        "external_delegate_path": delegate_at(place, probe.board, probe.folder, probe.library),
        "external_delegate_options": ";".join(f"{name}:{each}" for name, each in options.items()),
    }


def _input_flags(model: Path, signature: str | None, shapes: Sequence[str]) -> dict[str, str]:
    """Return the tool's flags for --signature and --shape."""
    if not signature and not shapes:
        return {}
    file = map_tflite(model, signature=signature, shapes=read_shapes(shapes))
    flags = {"signature_to_run_for": signature} if signature and file.subgraph else {}
    if shapes:
        inputs = [file.tensors[index] for index in file.inputs]
        flags["input_layer"] = ",".join(each.name for each in inputs)
        flags["input_layer_shape"] = ":".join(",".join(map(str, each.shape)) for each in inputs)
    return flags
