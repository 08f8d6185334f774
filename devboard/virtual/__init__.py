"""A board to rehearse on: a folder laid out like a device, behind a stand-in for adbd."""

from devboard.virtual.fleet import VirtualBoard, running_boards, temporary_board

__all__ = ["VirtualBoard", "running_boards", "temporary_board"]
