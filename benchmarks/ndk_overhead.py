"""What a small execution costs through libneuralnetworks.so, relative to the library's table.

Run `python -m benchmarks.ndk_overhead`. It needs a C++ compiler.
"""

import ctypes as c
import os
from pathlib import Path

from benchmarks.building import compiled
from benchmarks.timing import Call, in_fresh_process, in_turns, native, processor
from nnsl.paths import Binary, binary_path

_ROUNDS = 21
_HERE = Path(__file__).resolve().parent


def compare(title: str, named_library: str) -> None:
    """Print both ratios. The runtime reads its settings once, so this needs a new process."""
    os.environ.update(NNSL_DEVICES="nnsl-cpu", NNSL_THREADS="1", NNSL_LIBRARY=named_library)
    calls = compiled(_HERE / "ndk_calls.cpp", f"-I{_HERE.parent}/sl/include")
    calls.compile.restype = c.c_void_p
    sides = [calls.compile(bytes(binary_path(each))) for each in (Binary.RUNTIME, Binary.LIBRARY)]
    for kind, function in (("reusable", calls.compute_again), ("new", calls.compute_anew)):
        ours, table = (Call(c.cast(function, c.c_void_p).value or 0, each) for each in sides)
        found = in_turns(ours.round, table.round, _ROUNDS)
        times = " and ".join(f"{each * 1e9:.0f} ns" for each in found.medians)
        print(f"{title}, a {kind} execution: {found}; {times}", flush=True)


def main() -> None:
    """Compare with nnsl's own devices, and with the same ones behind NNSL_LIBRARY."""
    print(processor(), flush=True)
    native()
    in_fresh_process(compare, "Its own devices", "")
    in_fresh_process(compare, "Over NNSL_LIBRARY", str(binary_path(Binary.LIBRARY)))


if __name__ == "__main__":
    main()
