"""TFLite's interpreter, on XNNPACK or through a delegate on nnsl-cpu.

TFLite's own NNAPI delegate comes from checks/tflite_client.py, which says what to install.
"""

import ctypes
import functools
import os
import subprocess
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

from benchmarks.timing import Call
from checks import tflite_client
from nnsl.paths import Binary, binary_path

_INVOKE = "_ZN6tflite4impl11Interpreter6InvokeEv"


def shared_data() -> Path:
    """Return the folder of the test data, or exit if NNSL_TEST_DATA does not name it."""
    return Path(os.environ.get("NNSL_TEST_DATA") or sys.exit("NNSL_TEST_DATA is not set"))


def nnapi_delegate() -> Any:
    """Return TFLite's NNAPI delegate on nnsl-cpu."""
    options = tflite_client.make_options(Namespace(device="nnsl-cpu", burst=False, cache_dir=None))
    return tflite_client.NnapiDelegate(
        tflite_client.load_driver(binary_path(Binary.LIBRARY)), options
    )


def own_delegate() -> Any:
    """Return libnnsl_delegate.so on nnsl-cpu."""
    return load_delegate(str(binary_path(Binary.DELEGATE)), {"device": "nnsl-cpu", "log": "false"})


def started(
    model: bytes, threads: int, delegate: Any = None, *, plain: bool = False
) -> Interpreter:
    """Return an interpreter that is ready to run the model.

    It uses the delegate if one is given, TFLite's built-in kernels if `plain` is set, and otherwise
    XNNPACK. The model is in memory, so a delegate gets its weights by pointer.
    """
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    interpreter = Interpreter(
        model_content=model,
        num_threads=threads,
        experimental_delegates=[delegate] if delegate else None,
        experimental_op_resolver_type=kernels if delegate or plain else OpResolverType.AUTO,
    )
    interpreter.allocate_tensors()
    return interpreter


@functools.cache
def _invoke_address() -> int:
    """Return the address of Interpreter::Invoke, which LiteRT's library does not export."""
    path = Path(sys.modules[Interpreter.__module__].__file__ or "").with_name(
        "libpywrap_litert_common.so"
    )
    listing = subprocess.check_output(["nm", "--defined-only", path], text=True)
    offset = next(int(line[:16], 16) for line in listing.splitlines() if line.endswith(_INVOKE))
    # The first field of the loader's record is where it put the library.
    return ctypes.c_size_t.from_address(ctypes.CDLL(str(path))._handle).value + offset


def invoke_call(interpreter: Interpreter) -> Call:
    """Fill the interpreter's inputs with seeded noise, and return its Invoke as a call to time."""
    tflite_client.invoke(interpreter, tflite_client.make_inputs(interpreter, None))
    return Call(_invoke_address(), interpreter._native_handle())
