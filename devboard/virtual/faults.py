"""Faults to inject. Each is a file with a number in it, which the board reads when it matters."""

from enum import StrEnum
from pathlib import Path

from devboard.errors import BoardError

_FOLDER = "metadata/faults"


class Fault(StrEnum):
    DISCONNECT = "disconnect"  # the connection breaks once, as the Nth request from now begins
    FULL_DISK = "full-disk"  # so many KiB are free
    SLOW_BOOT = "slow-boot"  # a boot takes so many seconds
    VERITY = "verity"  # a remount never takes effect

    def value_on(self, root: Path = Path("/")) -> int | None:
        path = root / _FOLDER / self
        return int(path.read_text()) if path.exists() else None

    def set_on(self, root: Path, value: int | None) -> None:
        path = root / _FOLDER / self
        path.parent.mkdir(exist_ok=True)
        if value is None:
            path.unlink(missing_ok=True)
        else:
            path.with_suffix(".new").write_text(str(value))
            path.with_suffix(".new").replace(path)


_DEFAULTS = {Fault.DISCONNECT: 20, Fault.FULL_DISK: 0, Fault.SLOW_BOOT: 5, Fault.VERITY: 1}


def parse_fault(text: str) -> tuple[Fault, int | None]:
    """Read `NAME`, `NAME=NUMBER` or `NAME=off`."""
    name, _, value = text.partition("=")
    if name not in _DEFAULTS or not (value in ("", "off") or value.isdecimal()):
        raise BoardError(f"{text!r} is not NAME[=NUMBER|off], with one of {', '.join(Fault)}")
    fault = Fault(name)
    return fault, None if value == "off" else int(value) if value else _DEFAULTS[fault]
