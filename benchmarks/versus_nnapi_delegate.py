"""Time models in benchmark_model through nnsl's delegate, against TFLite's NNAPI delegate.

    python -m benchmarks.versus_nnapi_delegate BENCHMARK_MODEL MODEL... [--device D] [--rounds N]

Both run on the same device of the same library, in alternating processes. Each ratio is the median
over the rounds of our fastest run to the other's, so below 1 is faster.
"""

import argparse
import statistics
from pathlib import Path

from nnsl.analysis.bench import Plan
from nnsl.analysis.benchmark_model import ToolResult, run_tool
from nnsl.analysis.place import Place

PLAN = Plan(warm_ups=3, runs=300, seconds=0.1)


def main() -> None:
    """Print a line for each model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tool", type=Path)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--device", default="nnsl-cpu")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()

    def timed(model: Path, is_ours: bool) -> ToolResult:
        device = arguments.device
        return run_tool(arguments.tool, model, device, Place(), PLAN, uses_delegate=is_ours)

    print(f"{'model':<44}{'NNAPI ms':>9}{'ours ms':>9}{'ratio':>7}{'start':>7}  partitions")
    for model in arguments.models:
        pairs = [(timed(model, False), timed(model, True)) for _ in range(arguments.rounds)]
        fastest = [[each.statistics.get("min", each.mean) for each in pair] for pair in pairs]
        times = "".join(f"{min(each) * 1e3:9.3f}" for each in zip(*fastest, strict=True))
        ratio = statistics.median(ours / theirs for theirs, ours in fastest)
        start = statistics.median(ours.init / theirs.init for theirs, ours in pairs)
        partitions = " and ".join(str(each.partitions) for each in pairs[0])
        print(f"{model.stem:<44}{times}{ratio:7.2f}{start:7.2f}  {partitions}", flush=True)


if __name__ == "__main__":
    main()
