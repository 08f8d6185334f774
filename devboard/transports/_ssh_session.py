"""One command on a board, in a shell of the shared login."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from devboard.command import Channel, RunningCommand
from devboard.errors import BoardLostError, BoardTimeoutError
from devboard.transports._ssh_connection import Login
from devboard.transports._ssh_shell import STALL_SECONDS, Shell

_CHUNK_BYTES = 1 << 16
_ATTEMPTS = 5


class Session(RunningCommand):
    """Runs `body`, which is shell source with no newline outside single quotes.

    Opening a shell takes longer than most commands do, so the login keeps one for the next command.
    """

    def __init__(self, login: Login, board_name: str, subject: str, body: str) -> None:
        self._login, self._board_name, self._subject = login, board_name, subject
        self._is_closed = False
        with self._naming_a_timeout():
            self._shell = self._ready_shell()
            try:
                self._shell.start(body)
            except BaseException:
                self._shell.kill()
                raise

    def send_input(self, content: BinaryIO) -> None:
        """Feed the command until `content` ends, or until it takes no more; its output says why."""
        while chunk := content.read(_CHUNK_BYTES):
            with self._naming_a_timeout():
                if not self._shell.write(chunk):
                    break
        self._shell.end_input()

    def next_output(self) -> tuple[Channel, bytes]:
        """Return the next bytes of a transfer, with the channel that they came on."""
        return self._next_output(time.monotonic() + STALL_SECONDS)

    def close(self) -> None:
        was_closed, self._is_closed = self._is_closed, True
        if was_closed or (self._shell.is_reusable and self._login.keep(self._shell)):
            return
        try:
            self._shell.end_input()
        finally:
            self._shell.kill()

    def _ready_shell(self) -> Shell:
        if shell := self._login.take_kept():
            shell.wake()
            if shell.is_ready:
                return shell
        may_log_in = False
        for _ in range(_ATTEMPTS):
            if (shell := self._login.open_shell(may_log_in=may_log_in)).is_ready:
                return shell
            if may_log_in or not self._login.is_open:
                break
            # A server with a low MaxSessions leaves no other way than a login of its own.
            may_log_in = shell.was_refused
        self._login.allow_to_end()
        raise self._loss()

    def _next_output(self, deadline: float | None) -> tuple[Channel, bytes]:
        # Once this is closed, its shell may be running another command.
        while self.status is None and not self._is_closed:
            if self._shell.arrived:
                return self._shell.arrived.popleft()
            self.status = self._shell.status
            with self._naming_a_timeout():
                if self.status is None and not self._shell.receive(deadline):
                    break
        if self.status is None:
            raise self._loss()
        return Channel.STDOUT, b""

    def _loss(self) -> BoardLostError:
        cause = self._login.last_words()
        return BoardLostError(
            f"lost {self._board_name} while {self._subject} was running"
            + (f": {cause}" if cause else "")
        )

    @contextmanager
    def _naming_a_timeout(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise BoardTimeoutError(f"{self._subject} timed out on {self._board_name}") from None
