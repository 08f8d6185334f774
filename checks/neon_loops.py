"""Estimate the throughput of the matrix engine's NEON loops with llvm-mca. Nothing is measured.

Run `python -m checks.neon_loops`. It needs aarch64-linux-gnu-g++, and llvm-mca or $LLVM_MCA, from
LLVM 17 or later. `-v` also prints each loop.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

_SL = Path(__file__).parents[1] / "sl"
_FLOAT_LOOPS = {
    "Product, float32": r"multiplyTile<.*, float, 4",
    "Depthwise 3x3, float32": r"convolvePixels<.*, float, 3ul, 8ul, 2",
    "Depthwise, strided, float32": r"convolvePixels<.*, float, 0ul, 8ul, 2",
}
_BYTE_LOOPS = {
    "Product, 8 bits": r"multiplyTile<.*, unsigned char, 4",
    "Depthwise 3x3, 8 bits": r"convolvePixels<.*, unsigned char, 3ul, 8ul, 2",
    "Depthwise, strided, 8 bits": r"convolvePixels<.*, unsigned char, 0ul, 8ul, 2",
}
# Each file has an architecture, cores and loops. LLVM models the Cortex-A76 with the older
# A57's timings. The Neoverse N1, which is nearly the same core, has the right ones, and so has the
# N2 for the Cortex-A710.
_BUILDS = {
    "neon": ("armv8-a", ["cortex-a53", "neoverse-n1"], _FLOAT_LOOPS | _BYTE_LOOPS),
    "neon_dot": ("armv8.2-a+dotprod", ["cortex-a55", "neoverse-n1", "neoverse-n2"], _BYTE_LOOPS),
    "neon_i8mm": (
        "armv8.2-a+dotprod+i8mm",
        ["neoverse-n2"],
        {"Product, 8 bits": r"multiplyTileByPairs<4"},
    ),
    "neon_half": (
        "armv8.2-a+fp16",
        ["cortex-a55", "neoverse-n1"],
        {"Product, float16": r"multiplyHalfTile<2"},
    ),
}
# The multiplications that each vector instruction does, with 32-bit sums.
_PRODUCTS = {"fmla": 4, "smlal": 4, "smlal2": 4, "sdot": 16, "smmla": 32}


def functions(isa: str, architecture: str, folder: str = "matrix") -> dict[str, list[str]]:
    """Compile one instruction set's loops, and return each function's assembly by its name."""
    flags = ["-std=c++17", "-O3", "-ffp-contract=off", f"-march={architecture}", f"-I{_SL}"]
    source = _SL / f"backends/cpu/tuned/{folder}/isa/{isa}.cpp"
    command = ["aarch64-linux-gnu-g++", *flags, "-S", str(source), "-o", "-"]
    text = subprocess.check_output(["c++filt"], input=subprocess.check_output(command)).decode()
    found = re.findall(r"^([^.\s].*):\n((?:.*\n)*?)\t\.cfi_endproc", text, re.M)
    return {name: body.splitlines() for name, body in found}


def loops(lines: list[str]) -> Iterator[list[str]]:
    """Yield each loop in a function: the instructions from a label to a branch back to it."""
    labels: dict[str, int] = {}
    for number, line in enumerate(lines):
        if line.endswith(":"):
            labels[line[:-1]] = number
        elif re.match(r"\t(b|cb|tb)", line) and (start := labels.get(line.split()[-1])):
            yield [each for each in lines[start : number + 1] if re.match(r"\t\w", each)]


def products(loop: list[str]) -> int:
    """Return the number of multiplications in one iteration of a loop."""
    return sum(
        _PRODUCTS.get(line.split()[0], 0) * (2 if re.match(r"\tfmla\sv\d+\.8h", line) else 1)
        for line in loop
    )


def cycles(loop: list[str], core: str) -> float:
    """Return llvm-mca's estimate of the cycles that one iteration takes on a core."""
    tool = os.environ.get("LLVM_MCA", "llvm-mca")
    command = [tool, "-mtriple=aarch64", f"-mcpu={core}", "-iterations=100"]
    report = subprocess.check_output(command, input="\n".join(loop), text=True)
    return int(re.findall(r"Total Cycles:\s*(\d+)", report)[0]) / 100


def main() -> None:
    """Print a table with the densest loop of each kernel."""
    print("| Loop | Set | Instructions | On the stack | Multiplications a cycle |")
    for isa, (architecture, cores, patterns) in _BUILDS.items():
        compiled = functions(isa, architecture)
        for title, pattern in patterns.items():
            bodies = [body for name, body in compiled.items() if re.search(pattern, name)]
            candidates = [loop for body in bodies for loop in loops(body) if products(loop) >= 36]
            loop = max(candidates, key=lambda each: products(each) / len(each))
            rates = ", ".join(
                f"{products(loop) / cycles(loop, core):.1f} on {core}" for core in cores
            )
            spills = sum("[sp" in line for line in loop)
            print(f"| {title} | {isa} | {len(loop)} | {spills} | {rates} |")
            if "-v" in sys.argv:
                print(*loop, sep="\n")


if __name__ == "__main__":
    main()
