"""The read-only partitions, and what `adb remount` does to them."""

import os
from pathlib import Path

from devboard.virtual import linux
from devboard.virtual.faults import Fault

_VERITY_OFF = Path("/metadata/verity-disabled")


class Partitions:
    """Made at boot, since a change to verity takes effect only then."""

    NAMES = ("system", "vendor", "odm", "apex")

    def __init__(self) -> None:
        self._has_verity = not _VERITY_OFF.exists()

    def remount(self) -> str:
        if os.getuid() != 0:
            return 'Not running as root. Try "adb root" first.\nRemount failed\n'
        if self._has_verity or Fault.VERITY.value_on():
            _VERITY_OFF.touch()
            return (
                "Successfully disabled verity\nRemount succeeded\n"
                "Now reboot your device for settings to take effect\n"
            )
        for name in self.NAMES:
            linux.set_writable(Path("/", name), True)
        return "Remount succeeded\n"
