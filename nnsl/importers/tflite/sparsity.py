"""TFLite's sparse tensors, made dense by the native mapping."""

from pathlib import Path
from typing import Any

import numpy as np
import tflite

from nnsl.core.model import Array
from nnsl.importers.tflite._flatbuffer import sparsity_of
from nnsl.importers.tflite.description import Description, Subgraph, TensorInfo
from nnsl.importers.tflite.mapped import MappedFile


def densify(values: Array, shape: list[int], sparsity: Any) -> Array:
    """Return the dense tensor of `shape` that `values` and the table `sparsity` describe."""
    # Numbering the values from 1 works for any element type, and leaves 0 for the gaps.
    numbers = np.arange(1, values.size + 1, dtype=np.int32)
    tensor = TensorInfo(
        "", tflite.TensorType.INT32, tuple(shape), sparsity=sparsity_of(sparsity), data=numbers
    )
    file = MappedFile(Path("the tensor"), b"", Description([Subgraph([tensor], [], (), ())], {}))
    return np.asarray(np.insert(values.ravel(), 0, 0)[file.constant(0)])
