"""The options that say how a picture becomes a model's input."""

from typing import Annotated

from typer import Option

from nnsl.errors import InputError
from nnsl.importers.preprocessing import Interpolation, Layout, Preprocessing

__all__ = [
    "Bgr",
    "Crop",
    "Filter",
    "ImageLayout",
    "Interpolation",
    "Letterbox",
    "Mean",
    "Range",
    "Std",
    "preprocessing",
]

_PANEL = "How a picture becomes the input"

Range = Annotated[
    str | None,
    Option(
        "--range",
        metavar="BLACK,WHITE",
        help="The values of the darkest and the brightest pixel, such as 0,1 or -1,1.",
        rich_help_panel=_PANEL,
    ),
]
Mean = Annotated[
    str | None,
    Option(metavar="R,G,B", help="Then subtract this, or one number.", rich_help_panel=_PANEL),
]
Std = Annotated[
    str | None,
    Option(metavar="R,G,B", help="Then divide by this, or one number.", rich_help_panel=_PANEL),
]
ImageLayout = Annotated[
    Layout | None,
    Option(help="Where the channels are. The input's shape usually tells.", rich_help_panel=_PANEL),
]
Letterbox = Annotated[
    bool,
    Option("--letterbox", help="Keep the proportions, and pad with gray.", rich_help_panel=_PANEL),
]
Crop = Annotated[
    float | None,
    Option(
        metavar="SHARE",
        help="Keep the proportions, and take this share of the centre, such as 0.875 or 1.",
        rich_help_panel=_PANEL,
    ),
]
Bgr = Annotated[bool, Option("--bgr", help="Put blue first.", rich_help_panel=_PANEL)]
Filter = Annotated[
    Interpolation, Option(help="The filter that resizes the picture.", rich_help_panel=_PANEL)
]


def preprocessing(
    value_range: str | None,
    mean: str | None,
    std: str | None,
    layout: Layout | None,
    letterbox: bool,
    crop: float | None,
    bgr: bool,
    interpolation: Interpolation,
) -> Preprocessing:
    """Gather the options' values."""
    values = _numbers("--range", value_range), _numbers("--mean", mean), _numbers("--std", std)
    return Preprocessing(*values, layout, letterbox, crop, bgr, interpolation)


def _numbers(option: str, text: str | None) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(","))) if text else ()
    except ValueError:
        raise InputError(f"{option} takes numbers with commas between them, not {text!r}") from None
