"""What system a machine runs: how it describes itself, gives root, and boots."""

from devboard.systems.android import AndroidSystem
from devboard.systems.base import BoardInfo, System
from devboard.systems.linux import LinuxSystem

__all__ = ["AndroidSystem", "BoardInfo", "LinuxSystem", "System"]
