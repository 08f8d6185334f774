"""Rewrite the table that ends docs/tflite.md, from the converters in sl/tflite.

    python -m checks.tflite_table [NNAPI_DELEGATE_CC OP_MAP_CC]

The arguments are LiteRT's tflite/delegates/nnapi/nnapi_delegate.cc, and op_map.cc of
VeriSilicon/tflite-vx-delegate. Without them, the columns of those two delegates stay as they are.
"""

import re
import sys
from collections.abc import Sequence, Set
from pathlib import Path

from nnsl_native import core

PAGE = Path(__file__).parents[1] / "docs/tflite.md"

_HEADER = (
    "| Operator | LiteRT's NNAPI delegate | VeriSilicon's delegate | nnsl |\n"
    "| --- | :-: | :-: | :-: |\n"
)
# The schema numbers these among the operators, but they are none.
_PLACEHOLDERS = {"CUSTOM", "DELEGATE", "PLACEHOLDER_FOR_GREATER_OP_CODES"}


def _named(pattern: str, source: str) -> set[str]:
    """Return the operators whose C names, such as kTfLiteBuiltinConv2d, follow a pattern."""
    code = re.sub(r"//.*|/\*[\s\S]*?\*/", "", source)
    by_c_name = {name.replace("_", ""): name for name in core.builtin_operators()}
    found = re.findall(rf"{pattern}\s*kTfLiteBuiltin(\w+)", code)
    return {by_c_name[each.upper()] for each in found}


def read_peers(nnapi_delegate: str, op_map: str) -> list[set[str]]:
    """Return the operators that the one validates, and those for which the other has a mapper."""
    validation = nnapi_delegate.partition("NNAPIDelegateKernel::Validate(")[2]
    return [
        _named("case", validation.partition("NNAPIDelegateKernel::Map(")[0]),
        _named(r"REGISTER_OP_MAPPER\(", op_map),
    ]


def stored_peers() -> list[set[str]]:
    """Return the two delegates' columns as the page has them."""
    rows = [line.split("|") for line in PAGE.read_text().partition(_HEADER)[2].splitlines()]
    return [{row[1].strip() for row in rows if row[column].strip() == "yes"} for column in (2, 3)]


def render(peers: Sequence[Set[str]]) -> str:
    """Return the text of docs/tflite.md."""
    names = sorted(set(core.builtin_operators()) - _PLACEHOLDERS)
    columns = [*peers, set(core.mapped_operators())]
    totals = (f"**{len(column & set(names))}**" for column in columns)
    rows = [
        [f"**All {len(names)}**", *totals],
        *([name, *("yes" if name in column else "" for column in columns)] for name in names),
    ]
    table = "".join(f"| {' | '.join(row)} |\n" for row in rows)
    return PAGE.read_text().partition(_HEADER)[0] + _HEADER + table


if __name__ == "__main__":
    sources = [Path(each).read_text() for each in sys.argv[1:]]
    PAGE.write_text(render(read_peers(*sources) if sources else stored_peers()))
