"""Check that models give LiteRT's answers through `nnsl run --split` and through the delegate.

    python -m checks.litert_answers DEVICE MODEL... [--image FILE] [--only-8-bit] [--way run]

The answer is that of LiteRT's reference kernels. An output's error is the root mean square of the
difference, as a share of that of the answer. It passes within the larger of two bounds: one for
its precision, and three times the error of LiteRT's own faster kernels on the same input. No
bound is above one half.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from PIL import Image

from checks import delegate_client
from nnsl.core.model import Array
from nnsl.importers.tflite import map_tflite
from nnsl.paths import binary_path

WAYS = ("run", "delegate")
FLOAT32_BOUND, FLOAT16_BOUND = 1e-4, 2e-2
# For a model that quantizes anything. LiteRT rounds a dynamic-range model's activations to 8 bits,
# and nnsl does so only in its delegate.
QUANTIZED_BOUND = 5e-2
# An 8-bit output also passes if its error is at most this many of its steps.
STEPS_BOUND = 1.0
# The share of indexes, such as the classes of a segmentation, that may differ.
INDEX_BOUND = 2e-2
# LiteRT's kernels can differ wildly among themselves. An output of zeros has the error 1.
LOOSEST_BOUND = 0.5
# A detector ranks its weak candidates by rounding noise, so only those above this score count.
CONFIDENT_SCORE = 0.6
STATEFUL_CALLS = 3
# The sizes that are tried in turn for open dimensions, until LiteRT accepts one.
OPEN_SIZES = (3, 48, 1280)

_KERNELS = (
    OpResolverType.BUILTIN_REF,
    OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    OpResolverType.BUILTIN,
)


@dataclass(frozen=True)
class Case:
    """A model's inputs for each call, and what LiteRT's reference and faster kernels answer.

    `inputs` and `outputs` are LiteRT's details of those tensors.
    """

    path: Path
    signature: str | None
    calls: list[list[Array]]
    answer: list[Array]
    rivals: list[list[Array]]
    inputs: list[Any]
    outputs: list[Any]
    types: set[str]
    is_detector: bool

    def __str__(self) -> str:
        return self.path.stem + (f":{self.signature}" if self.signature else "")


def _interpreter(path: Path, kernels: Any = OpResolverType.BUILTIN_REF) -> Any:
    return Interpreter(str(path), experimental_op_resolver_type=kernels, num_threads=1)


def _input(detail: Any, open_size: int, image: Path | None, random: np.random.Generator) -> Array:
    signature, dtype = detail["shape_signature"].tolist(), np.dtype(detail["dtype"])
    shape = [
        open_size if each == -1 and (axis or len(signature) == 1 or open_size < 4) else size
        for axis, (each, size) in enumerate(zip(signature, detail["shape"].tolist(), strict=True))
    ]
    if image and len(shape) == 4 and shape[0] == 1 and 3 in (shape[1], shape[3]):
        is_last = shape[3] == 3
        size = (shape[2], shape[1]) if is_last else (shape[3], shape[2])
        pixels = np.asarray(Image.open(image).convert("RGB").resize(size), np.float32)[None]
        pixels = pixels if is_last else pixels.transpose(0, 3, 1, 2)
        offset = 128 if dtype == np.int8 else 0
        return (pixels / 255 if dtype.kind == "f" else pixels - offset).astype(dtype, order="C")
    if dtype.kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    if dtype.kind in "iu" and dtype.itemsize <= 2:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max + 1, shape).astype(dtype)
    return random.integers(0, 2, shape).astype(dtype)  # These are indexes or flags.


def _case(path: Path, signature: str | None, open_size: int, image: Path | None) -> Case:
    interpreter = _interpreter(path)
    operators = {each["op_name"] for each in interpreter._get_ops_details()}
    types = {np.dtype(each["dtype"]).name for each in interpreter.get_tensor_details()}
    inputs, outputs = interpreter.get_input_details(), interpreter.get_output_details()
    if signature:
        runner = interpreter.get_signature_runner(signature)
        inputs, outputs = (
            [details[name] for name in sorted(details)]
            for details in (runner.get_input_details(), runner.get_output_details())
        )
    is_stateful = any(re.search("VAR_HANDLE|LSTM|RNN|SVDF", name) for name in operators)
    random = np.random.default_rng(0)
    calls = [
        [_input(each, open_size, image, random) for each in inputs]
        for _ in range(STATEFUL_CALLS if is_stateful else 1)
    ]
    arrays = [array for call in calls for array in call]
    answers = []
    for kernels in _KERNELS:
        # Only XNNPACK has MediaPipe's operators, and it fails on some models that the others run.
        try:
            answers.append(
                delegate_client.run_calls(_interpreter(path, kernels), arrays, signature)
            )
        except RuntimeError as error:
            failure = error
    if not answers:
        raise failure
    answer, *rivals = answers
    is_detector = "TFLite_Detection_PostProcess" in operators and len(outputs) == 4
    return Case(path, signature, calls, answer, rivals, inputs, outputs, types, is_detector)


def cases_of(path: Path, image: Path | None) -> list[Case]:
    """Return a case for each signature. Raise LiteRT's error if it cannot run the model."""
    signatures = list(_interpreter(path).get_signature_list())
    cases = []
    for signature in signatures if len(signatures) > 1 else [None]:
        for open_size in OPEN_SIZES:
            try:
                case = _case(path, signature, open_size, image)
            except (RuntimeError, ValueError):
                if open_size == OPEN_SIZES[-1]:
                    raise
                continue
            if all(each.size for each in case.answer) or open_size == OPEN_SIZES[-1]:
                cases.append(case)
                break
    return cases


def _confident(outputs: Sequence[Array], answer: Sequence[Array]) -> list[Array]:
    """Return a detector's boxes, classes and scores, as far as the answer is sure of them."""
    count = max(int((answer[2] > CONFIDENT_SCORE).sum()), 1)
    return [each[:, :count] for each in outputs[:3]]


def _error(given: Array, wanted: Array, quantization: tuple[float, int]) -> float:
    if np.atleast_1d(given).shape != np.atleast_1d(wanted).shape:
        return np.inf
    if wanted.dtype.kind not in "fc" and not quantization[0]:
        return float(np.mean(given != wanted))
    same = (given == wanted) | (np.isnan(given) & np.isnan(wanted))
    difference = np.where(same, 0, given.astype(np.complex128) - wanted)
    finite = wanted[np.isfinite(wanted)].astype(np.complex128) - quantization[1]
    error = float(np.linalg.norm(difference))
    return error and error / max(float(np.linalg.norm(finite)), 1e-30)


def judge(case: Case, outputs: Sequence[Array], is_relaxed: bool) -> tuple[float, float]:
    """Return the error and the bound of the output that comes closest to failing."""
    if len(outputs) != len(case.answer):
        return np.inf, 0
    lists = [outputs, case.answer, *case.rivals]
    if case.is_detector:
        lists = [_confident(each, case.answer) for each in lists]
    verdicts = []
    quantizations = [each["quantization"] for each in case.outputs] * len(case.calls)
    for quantization, given, wanted, *rivals in zip(quantizations, *lists, strict=False):
        bound = FLOAT16_BOUND if is_relaxed else FLOAT32_BOUND
        if wanted.dtype.kind not in "fc" and not quantization[0]:
            bound = INDEX_BOUND
        elif case.types & {"int8", "uint8", "int16"}:
            bound = QUANTIZED_BOUND
        if quantization[0] and wanted.dtype.kind != "f" and (wanted != quantization[1]).any():
            # Steps are counted only where the answer is not zero, as most of a softmax is.
            real = wanted.astype(np.float64) - quantization[1]
            one_step = np.sqrt(np.count_nonzero(real)) / np.linalg.norm(real)
            bound = max(bound, STEPS_BOUND * float(one_step))
        bound = max([bound, *(3 * _error(each, wanted, quantization) for each in rivals)])
        error = np.nan_to_num(_error(given, wanted, quantization), nan=np.inf)
        verdicts.append((error, min(bound, LOOSEST_BOUND)))
    return max(verdicts, key=lambda pair: pair[0] / pair[1])


def _call(*command: object) -> str:
    done = subprocess.run(
        [sys.executable, *map(str, command)], capture_output=True, text=True, check=False
    )
    if done.returncode:
        last = done.stderr.strip().rpartition("\n")[2]
        raise RuntimeError(f"status {done.returncode}: {last}")
    return done.stdout + done.stderr


def through_run(case: Case, device: str, is_relaxed: bool, folder: Path) -> tuple[list[Array], str]:
    """Return the outputs of `nnsl run --split`, and what it says of the split."""
    options: list[object] = ["--device", device, "--split", "--save", folder / "out.npz"]
    options += ["--relaxed"] * is_relaxed + ["--signature", case.signature] * bool(case.signature)
    options += ["--state", folder / "state.npz"] * (len(case.calls) > 1)
    # A signature lists its tensors by name, and the command takes them in the subgraph's order.
    file = map_tflite(case.path, signature=case.signature)
    files = [f"--input={folder}/{tensor}.npy" for tensor in file.inputs]
    outputs: list[Array] = []
    for call in case.calls:
        for detail, array in zip(case.inputs, call, strict=True):
            np.save(folder / f"{detail['index']}.npy", array)
        said = _call("-m", "nnsl", "run", case.path, *options, *files)
        saved = dict(zip(file.outputs, np.load(folder / "out.npz").values(), strict=True))
        outputs += [saved[detail["index"]] for detail in case.outputs]
    split = re.search("The model is split: (.*)", said)
    return outputs, split[1] if split else "whole"


def through_delegate(
    case: Case, device: str, is_relaxed: bool, folder: Path
) -> tuple[list[Array], str]:
    """Return the outputs of LiteRT with the delegate, and what the delegate says that it took."""
    np.savez(folder / "in.npz", *(array for call in case.calls for array in call))
    files = case.path, folder / "in.npz", folder / "out.npz"
    delegate = binary_path("delegate"), f"device={device}", f"allow_fp16={is_relaxed}"
    signature = ["--signature", case.signature] * bool(case.signature)
    said = _call(delegate_client.__file__, *files, "--delegate", *delegate, *signature)
    taken = re.findall(r"takes (\d+ of \d+ nodes in \d+)|(nnsl-cpu runs them)", said)
    return list(np.load(files[2]).values()), ", ".join("".join(each) for each in taken[:3])


def check(case: Case, device: str, ways: Sequence[str] = WAYS) -> Iterator[tuple[bool, str]]:
    """Yield, for each way, whether the answer is right, and a line that says so."""
    # Qualcomm's HTP has no float32.
    is_relaxed = device.startswith("qnn")
    for way in ways:
        heading = f"{case!s:<48} {way:<9}"
        with tempfile.TemporaryDirectory() as folder:
            try:
                run = through_run if way == "run" else through_delegate
                outputs, note = run(case, device, is_relaxed, Path(folder))
            except RuntimeError as error:
                yield False, f"{heading} FAILED {error}"
                continue
        worst, bound = judge(case, outputs, is_relaxed)
        if all(np.unique(each).size <= 1 < each.size for each in case.answer):
            note += " (the answer is a constant)"
        verdict = "ok    " if worst <= bound else "WRONG "
        yield worst <= bound, f"{heading} {verdict} {worst:8.2g} of {bound:<8.2g} {note}"


def main() -> int:
    """Check each model, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--image", type=Path, help="for inputs that look like an image")
    parser.add_argument("--only-8-bit", action="store_true", help="skip the other models")
    parser.add_argument("--way", choices=WAYS, help="check only this one")
    arguments = parser.parse_args()
    verdicts, skipped = [], 0
    for path in arguments.models:
        try:
            # LiteRT crashes on some files, which then breaks only the pool.
            with ProcessPoolExecutor(1) as pool:
                cases = pool.submit(cases_of, path, arguments.image).result()
        except (RuntimeError, ValueError) as error:
            print(f"{path.stem:<48} LiteRT cannot run it: {' '.join(str(error).split())[:90]}")
            skipped += 1
            continue
        for case in cases:
            if arguments.only_8_bit and not case.types & {"int8", "uint8"}:
                continue
            for is_right, line in check(
                case, arguments.device, [arguments.way] if arguments.way else WAYS
            ):
                verdicts.append(is_right)
                print(line, flush=True)
    print(f"{sum(verdicts)} passed, {verdicts.count(False)} failed, {skipped} skipped")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
