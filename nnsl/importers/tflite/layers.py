"""The names that nnsl 0.1 had for the layers' converters, and for reading their options."""

import tflite

from nnsl.core.codes import Activation, Padding
from nnsl.core.model import Input
from nnsl.importers.tflite.graph import Node
from nnsl.importers.tflite.operators import convert

convolution = fully_connected = transposed_convolution = convert


def activation(node: Node) -> int:
    """Return the operator's fused activation. TFLite's codes are NNAPI's as far as RELU6."""
    code = int(node.options.FusedActivationFunction())
    if code > Activation.RELU6:
        raise node.refusal("has a fused activation that NNAPI lacks")
    return code


def window(node: Node) -> list[Input]:
    """Return the padding scheme and the strides of a convolution or a pool, in NNAPI's order."""
    options = node.options
    same = options.Padding() == tflite.Padding.SAME
    return [Padding.SAME if same else Padding.VALID, options.StrideW(), options.StrideH()]
