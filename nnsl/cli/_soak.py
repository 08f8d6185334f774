"""What `nnsl bench --soak` prints and writes."""

import sys
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from cts_runner.results import printable
from devboard.storage import write_atomically
from nnsl.analysis.probe import Place
from nnsl.analysis.soak import Soak, soak
from nnsl.analysis.soak_picture import soak_picture
from nnsl.cli.options import print_json
from nnsl.cli.status import ExitStatus
from nnsl.core.model import Array, Model

_SECONDS_BETWEEN_LINES = 10


@dataclass(frozen=True)
class SoakJob:
    """The options of a soak. `title` names the model in the plot."""

    seconds: float
    max_growth: float
    max_drift: float | None
    plot: Path | None
    title: str
    as_json: bool

    def run(self, model: Model, inputs: Sequence[Array], device: str, place: Place) -> ExitStatus:
        """Soak the model with progress on standard error, report, and return the exit status."""
        last_line = time.monotonic()

        def show(so_far: Soak) -> None:
            nonlocal last_line
            if time.monotonic() - last_line >= _SECONDS_BETWEEN_LINES:
                last_line = time.monotonic()
                print(_summary(so_far), file=sys.stderr, flush=True)

        found = soak(model, inputs, self.seconds, device, place, show)
        faults = found.faults(self.max_growth, self.max_drift)
        if self.plot:
            write_atomically(self.plot, soak_picture(found, f"{self.title} on {device}", faults))
        if self.as_json:
            totals = ("runs", "changed", "growth_bytes", "descriptor_growth", "drift")
            document = {"device": device, "faults": faults}
            print_json(document | {name: getattr(found, name) for name in totals} | asdict(found))
        else:
            print(f"{device}, {_summary(found)}", *map(printable, faults), sep="\n")
        return ExitStatus.FAILED if faults else ExitStatus.OK


def _summary(found: Soak) -> str:
    last = found.windows[-1]
    heat = f", {last.celsius:.0f} °C" if last.celsius else ""
    return (
        f"{last.elapsed:.0f} s, {found.runs} runs, {found.changed} with other outputs; "
        f"{last.mean * 1e3:.3f} ms a run ({found.drift:+.1%}), "
        f"{last.resident_bytes / 1e6:.1f} MB ({found.growth_bytes / 1e6:+.1f}){heat}"
    )
