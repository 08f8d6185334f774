"""Prints, for each model, the operators that TFLite's delegate leaves out, and its partitions.

Arguments: the folder of tflite_client.py, a library, a device, and the models. Nothing is run.
"""

import json
import sys
from argparse import Namespace
from pathlib import Path

sys.path.append(sys.argv[1])
import tflite_client as client

table, constructor, plans = (
    client.load_driver(Path(sys.argv[2])),
    client.find_constructor(),
    [],
)
client.find_constructor = lambda: constructor
for path in map(Path, sys.argv[4:]):
    options = client.make_options(Namespace(device=sys.argv[3], burst=False, cache_dir=None))
    delegate, kernels = client.NnapiDelegate(table, options), client.OpResolverType.BUILTIN_REF
    count = len(client.open_model(path, kernels)._get_ops_details())
    client.open_model(path, kernels, delegate)
    left = [node for node in delegate.plan if node < count]
    plans.append((left, len(delegate.plan) - len(left)))
print(json.dumps(plans))
