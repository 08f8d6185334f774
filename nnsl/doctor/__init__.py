"""Why it does not load, run or answer: findings on this machine, on a board, or in a log."""

from nnsl.doctor.board import check_board
from nnsl.doctor.finding import Finding, Level
from nnsl.doctor.host import check_host
from nnsl.doctor.logs import check_log, check_text
from nnsl.doctor.ticket import write_ticket

__all__ = [
    "Finding",
    "Level",
    "check_board",
    "check_host",
    "check_log",
    "check_text",
    "write_ticket",
]
