"""A soak's course as SVG: one panel for each thing that it watches, over the same time axis."""

import math
from dataclasses import dataclass

from nnsl.analysis.pictures import render
from nnsl.analysis.soak import Soak

# The upper edge of a panel is one of these times a power of ten, so that its half is round too.
_ROUND_TOPS = (1, 2, 4, 6, 8, 10)


@dataclass(frozen=True)
class _Panel:
    heading: str
    values: list[float]  # one for each window

    @property
    def top(self) -> float:
        """The value at the panel's upper edge. The lower edge is 0, so noise looks small."""
        largest = max(self.values) or 1
        unit = 10.0 ** math.floor(math.log10(largest))
        return next((each * unit for each in _ROUND_TOPS if each * unit > largest), 20 * unit)


def soak_picture(found: Soak, title: str, faults: list[str]) -> str:
    """Draw a soak that has at least one window. Windows with changed outputs are marked in red."""
    windows = found.windows
    panels = [
        _Panel("Mean run, in ms", [each.mean * 1e3 for each in windows]),
        _Panel("Longest run, in ms", [each.longest * 1e3 for each in windows]),
        _Panel("Resident memory, in MB", [each.resident_bytes / 1e6 for each in windows]),
        _Panel("Open files", [each.descriptors for each in windows]),
    ]
    if any(each.celsius for each in windows):
        panels.append(
            _Panel("Hottest thermal zone, in °C", [each.celsius or 0 for each in windows])
        )
    return render("soak.svg.jinja", it=found, title=title, faults=faults, panels=panels)
