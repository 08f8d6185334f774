"""A board to rehearse on: a folder laid out like a device, behind a stand-in for adbd."""

from devboard.virtual.faults import Fault, parse_fault
from devboard.virtual.fleet import VirtualBoard, running_boards, temporary_board
from devboard.virtual.profiles import Profile

__all__ = ["Fault", "Profile", "VirtualBoard", "parse_fault", "running_boards", "temporary_board"]
