"""`nnsl.toml` in the current folder: defaults for options, and named subsets of tests."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nnsl.errors import InputError

CONFIG_VERSION = 1
CONFIG = Path("nnsl.toml")


@dataclass(frozen=True)
class Selection:
    """The tests that a gtest filter selects, narrowed to any operations and data types."""

    filter: str = "*"
    operations: list[str] = field(default_factory=list)
    types: list[str] = field(default_factory=list)


# One common model of each kind, by its names in AOSP's suites and in nnsl's.
_SMOKE_MODELS = """
    add add_quant8 reshape reshape_quant8 conv_float conv_2d conv_quant8 conv_2d_quant8
    depthwise_conv2d_quant8 depthwise_conv_2d_quant8 fully_connected_quant8
    max_pool_quant8_1 max_pool_2d_quant8 softmax_quant8_1 softmax_quant8
    concat_quant8_1 concatenation_quant8
"""
_SMOKE_PATTERNS = (
    "TrivialTest.*",
    "*/NeuralNetworksAidlTest.*",
    *(f"*/GeneratedTest*{name}" for name in _SMOKE_MODELS.split()),
)
# Each selects tests in VTS, CTS, AOSP's suite for support libraries and nnsl's suite.
BUILT_IN_SUBSETS = {
    "smoke": Selection(":".join(_SMOKE_PATTERNS)),
    "quantized": Selection("TestGenerated/*-*Validation*", types=["uint8", "int8", "per-channel"]),
    "validation": Selection("*Validat*.*"),
}


def read_table(name: str, path: Path = CONFIG) -> dict[str, Any]:
    """Return one table of the file, which need not exist."""
    try:
        document = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    if (version := document.pop("version", CONFIG_VERSION)) != CONFIG_VERSION:
        cause = "needs a newer nnsl" if isinstance(version, int) else "is not a whole number"
        raise InputError(f"{path} has version {version!r}, which {cause}")
    for key, table in document.items():
        if key not in ("bringup", "deploy", "test", "subsets") or not isinstance(table, dict):
            raise InputError(f"{path}: {key} is not one of [bringup], [deploy], [test], [subsets]")
    return dict(document.get(name, {}))


def read_subset(name: str, path: Path = CONFIG) -> Selection:
    """Return the selection of that name in the file's [subsets], or else a built-in one."""
    subsets = read_table("subsets", path)
    if name not in subsets and name in BUILT_IN_SUBSETS:
        return BUILT_IN_SUBSETS[name]
    if name not in subsets:
        raise InputError(
            f"{path} has no subset {name!r}; it has {', '.join(subsets) or 'none'}, "
            f"and {', '.join(BUILT_IN_SUBSETS)} are built in"
        )
    fields = subsets[name] if isinstance(subsets[name], dict) else {"filter": subsets[name]}
    for key, value in fields.items():
        if not _is_field_of_subset(key, value):
            raise InputError(
                f"{path}: the subset {name} may have a filter, and lists of operations and types; "
                f"{key} is none of these"
            )
    return Selection(**fields)


def _is_field_of_subset(key: str, value: object) -> bool:
    if key == "filter":
        return isinstance(value, str)
    is_names = isinstance(value, list) and all(isinstance(each, str) for each in value)
    return key in ("operations", "types") and is_names
