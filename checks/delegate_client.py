"""Run a model in a stock TFLite, with or without an external delegate, and save its outputs.

    python checks/delegate_client.py MODEL INPUTS.npz OUTPUTS.npz [--delegate FILE KEY=VALUE...]

INPUTS.npz holds the inputs of one or more successive calls, and OUTPUTS.npz gets the outputs of
all. It uses nothing of nnsl, and also runs on Python 3.9, which old releases of TFLite need.
"""

from __future__ import annotations

import argparse
import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np


def run_calls(interpreter: Any, arrays: Sequence[Any], signature: str | None = None) -> list[Any]:
    """Return the outputs of each call in turn. An input is resized to fit its array."""
    if signature:
        runner = interpreter.get_signature_runner(signature)
        names = sorted(runner.get_input_details())
        results = [
            runner(**{name: arrays[at + offset] for offset, name in enumerate(names)})
            for at in range(0, len(arrays), len(names))
        ]
        return [each[name] for each in results for name in sorted(each)]
    inputs, outputs = interpreter.get_input_details(), []
    for at in range(0, len(arrays), len(inputs)):
        given = {each["index"]: arrays[at + offset] for offset, each in enumerate(inputs)}
        for index, array in given.items():
            interpreter.resize_tensor_input(index, array.shape)
        interpreter.allocate_tensors()
        for index, array in given.items():
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        outputs += [interpreter.get_tensor(at["index"]) for at in interpreter.get_output_details()]
    return outputs


def main() -> None:
    """Run the calls that the command line describes."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "inputs", "outputs"):
        parser.add_argument(name)
    parser.add_argument("--delegate", nargs="+", default=[], help="its path, then its options")
    parser.add_argument("--signature")
    parser.add_argument("--package", default="ai_edge_litert", help="or tflite_runtime")
    arguments = parser.parse_args()
    tflite = importlib.import_module(f"{arguments.package}.interpreter")
    delegates = []
    if arguments.delegate:
        path, *options = arguments.delegate
        delegates.append(tflite.load_delegate(path, dict(each.split("=", 1) for each in options)))
    interpreter = tflite.Interpreter(arguments.model, experimental_delegates=delegates)
    arrays = list(np.load(arguments.inputs).values())
    np.savez(arguments.outputs, *run_calls(interpreter, arrays, arguments.signature))


if __name__ == "__main__":
    main()
