"""Runs a model with TFLite's stock NNAPI delegate, which opens libneuralnetworks.so by itself.

Prints how many nodes the interpreter is left with, and the largest difference from TFLite's own
reference kernels. The arguments are the model and, optionally, an accelerator's name.
"""

import ctypes
import sys
from pathlib import Path

import numpy as np

from checks import tflite_client as client

# StatefulNnApiDelegate(Options) has the options where the other constructor has the table.
client.CONSTRUCTOR = "_ZN6tflite21StatefulNnApiDelegateC1ENS0_7OptionsE"
name = sys.argv[2].encode() if sys.argv[2:] else None
options = client.Options(preference=-1, device=name, priority=100, execution_cache_size=4)
delegate = client.NnapiDelegate(ctypes.addressof(options), options)
kernels = client.OpResolverType.BUILTIN_REF
interpreters = [client.open_model(Path(sys.argv[1]), kernels, each) for each in (delegate, None)]
inputs = client.make_inputs(interpreters[0], None)
outputs = []
for each in interpreters:
    client.invoke(each, inputs)
    outputs.append(each.get_tensor(each.get_output_details()[0]["index"]).astype(float))
print(len(delegate.plan), np.abs(outputs[0] - outputs[1]).max())
