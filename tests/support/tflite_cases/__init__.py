"""Small TFLite files for every operator that the mapping takes, and how to compare with LiteRT.

A case is the arguments of `one_operator`. LiteRT and the mapping both infer shapes, so a case may
state the shape () for an output.
"""

from dataclasses import dataclass

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from tests.support.tflite_cases.arithmetic import ARITHMETIC
from tests.support.tflite_cases.layers import DYNAMIC_RANGE, IN_RARE_TYPES, LAYERS
from tests.support.tflite_cases.movement import MOVEMENT
from tests.support.tflite_cases.plain import PLAIN
from tests.support.tflite_cases.stablehlo import WITH_KERNELS, WITHOUT_KERNELS
from tests.support.tflite_file import one_operator

# The difference is rounded to 8 bits before it is squared, as TFLite's delegate has it.
_STEPS = {"SQUARED_DIFFERENCE": 2}
_USUAL = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES


@dataclass
class Case:
    """`formula` gives the output where LiteRT has no kernel. `tolerance` is for floats."""

    arguments: tuple
    formula: object = None
    tolerance: float = 1e-5

    @property
    def name(self):
        return self.arguments[0]

    @property
    def content(self):
        return one_operator(*self.arguments)

    def noise(self, draw):
        given = (each for each in self.arguments[1] if each and each.value is None)
        return [noise(draw, each) for each in given if not each.is_state]

    def expected(self, calls):
        """Return the outputs for each list of inputs in turn, with the states kept between them."""
        if self.formula:
            return [[np.asarray(self.formula(*inputs))] for inputs in calls]
        # Only XNNPACK has MediaPipe's operators.
        return run_in_litert(self.content, calls, with_xnnpack=not self.name.isupper())

    def check(self, actual, expected):
        outputs = [each for each in self.arguments[2] if not each.is_scratch]
        for ours, theirs, output in zip(actual, expected, outputs, strict=True):
            assert ours.shape == (theirs.shape or (1,))
            tolerance = {"float32": self.tolerance, "float16": 4e-3}.get(output.dtype, 0)
            steps = _STEPS.get(self.name, 1) if output.scale else tolerance
            np.testing.assert_allclose(ours.astype(float), np.atleast_1d(theirs), tolerance, steps)


CASES = [
    *map(Case, (*PLAIN, *ARITHMETIC, *MOVEMENT, *LAYERS, *WITH_KERNELS)),
    # LiteRT rounds the activations of these layers to 8 bits, and the mapping does not.
    *(Case(each, tolerance=0.05) for each in DYNAMIC_RANGE),
    *(Case(each, formula) for formula, *each in (*WITHOUT_KERNELS, *IN_RARE_TYPES)),
]


def noise(draw, tensor):
    dtype = np.dtype(tensor.dtype)
    if dtype.kind == "f":
        return np.asarray(draw.uniform(*tensor.limits or (-2, 2), tensor.shape), dtype)
    # Float32 would round the int32 values, which a composition must not do.
    usual = {"bool": (0, 2), "int8": (-128, 128), "uint8": (0, 256), "int16": (-999, 999)}
    low, high = tensor.limits or usual.get(dtype.name, (-(2**30), 2**30))
    return np.asarray(draw.integers(low, high, tensor.shape), dtype)


def run_in_litert(content, calls, with_xnnpack=False):
    """Return LiteRT's outputs for each list of inputs in turn."""
    kernels = OpResolverType.AUTO if with_xnnpack else _USUAL
    peer = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    indexes, results = [each["index"] for each in peer.get_input_details()], []
    for inputs in calls:
        for index, array in zip(indexes, inputs, strict=True):
            peer.resize_tensor_input(index, array.shape)
        peer.allocate_tensors()
        for index, array in zip(indexes, inputs, strict=True):
            peer.set_tensor(index, array)
        peer.invoke()
        results.append([peer.get_tensor(each["index"]) for each in peer.get_output_details()])
    return results
