"""Estimate the throughput of the element-wise NEON loops with llvm-mca. Nothing is measured.

Run `python -m checks.neon_element_loops`. It needs what checks/neon_loops.py needs.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from checks.neon_loops import cycles, functions, loops

_CORES = ("cortex-a53", "neoverse-n1")
# The loops are instances of one template, so each is recognized by a pattern in its function's name
# and by how often it has some instructions. The number is the elements of one iteration.
_Loop = tuple[str, Mapping[str, int], int]
_COMPUTING: dict[str, _Loop] = {
    "ADD, float32": ("mapFloats", {"fadd": 4, "fmin": 0, "fmul": 0}, 16),
    "PRELU, float32": ("mapFloats", {"fcmlt": 4, "fmul": 4, "fmla": 0}, 16),
    "HARD_SWISH, float32": ("mapFloats", {"fmul": 8, "fmin": 4, "fmla": 0}, 16),
    "EXP, float32": ("mapFloats", {"shl": 8, "fdiv": 0}, 16),
    "LOGISTIC, float32": ("mapFloats", {"fneg": 4, "fdiv": 4}, 16),
    "TANH, float32": ("mapFloats", {"fmin": 8, "fdiv": 4}, 16),
    "ADD, 8 bits": ("exactSum", {"sqrdmulh": 8}, 16),
    "MUL, 8 bits": ("mapBytes", {"sqrdmulh": 4, "mul": 4}, 16),
    "A table, 8 bits": ("lookUpBytes", {"tbx": 3}, 16),
    "QUANTIZE": ("quantizer", {"fcvtns": 4}, 16),
    "DEQUANTIZE": ("mapConversions", {"scvtf": 4, "fmul": 4}, 16),
    "A sum along a line, float32": ("reduceLines", {"fadd": 4, "fcvtl": 0}, 16),
    "The powers of a softmax": ("softmaxLines", {"shl": 4}, 16),
    "ARGMAX, 8 bits": ("placeOfByteInFew", {"umax": 2}, 16),
    "RESIZE_BILINEAR, 8 bits": ("blendAllCorners", {"scvtf": 16}, 16),
}
_COPYING: dict[str, _Loop] = {
    "TRANSPOSE, float32": (r"transposeTiles<16ul, unsigned int", {"zip1": 4}, 16),
    "TRANSPOSE, 8 bits": (r"transposeTiles<16ul, unsigned char", {"zip1": 32}, 256),
    "TRANSPOSE of 3 channels, 8 bits": (r"deinterleave<unsigned char, 3", {"ld3": 1}, 48),
}


def _has(loop: Sequence[str], wanted: Mapping[str, int]) -> bool:
    counts = Counter(line.split()[0] for line in loop)
    return all(counts[name] == count for name, count in wanted.items())


def main() -> None:
    """Print a table with the shortest loop that fits each description."""
    print(f"| Loop | Instructions | On the stack | Cycles an element on {' and '.join(_CORES)} |")
    for file, wanted in (("neon", _COMPUTING), ("portable_copies", _COPYING)):
        compiled = functions(file, "armv8-a", "elements")
        for title, (pattern, counts, elements) in wanted.items():
            bodies = [body for name, body in compiled.items() if re.search(pattern, name)]
            found = [loop for body in bodies for loop in loops(body) if _has(loop, counts)]
            if not found:
                print(f"| {title} | not recognized in this compiler's output |")
                continue
            loop = min(found, key=len)
            rates = ", ".join(f"{cycles(loop, core) / elements:.2f}" for core in _CORES)
            print(f"| {title} | {len(loop)} | {sum('[sp' in line for line in loop)} | {rates} |")


if __name__ == "__main__":
    main()
