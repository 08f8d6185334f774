"""Commands on a board, over adb's shell protocol version 2, which carries the exit status."""

import shlex
import socket
import struct
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from devboard.errors import BoardLostError, BoardTimeoutError
from devboard.server import adb_errors

BoardPath = str | PurePosixPath

_FRAME_HEADER = struct.Struct("<BI")
_STDOUT, _STDERR, _EXIT, _CLOSE_STDIN = 1, 2, 3, 4


def command_line(
    arguments: Sequence[BoardPath],
    env: Mapping[str, str] | None = None,
    cwd: BoardPath | None = None,
) -> str:
    """Return a line for the board's shell in which every argument stays one literal word."""
    # With exec, the hang-up that adbd sends when a stream closes reaches the command itself.
    steps = [f"exec {shlex.join(map(str, arguments))}"]
    if env:
        steps.insert(0, shlex.join(["export", *(f"{name}={value}" for name, value in env.items())]))
    if cwd is not None:
        steps.insert(0, shlex.join(["cd", "--", str(cwd)]))
    return " && ".join(steps)


@dataclass(frozen=True)
class CommandResult:
    """How a command ended. A status of 128 + N stands for signal N."""

    status: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        """Standard output as text, without the white space around it."""
        return self.stdout.decode(errors="replace").strip()

    @property
    def message(self) -> str:
        """All that the command printed, on one line."""
        return " ".join((self.stderr + b" " + self.stdout).decode(errors="replace").split())


class CommandStream:
    """A running command. Closing the stream hangs up on it (SIGHUP)."""

    def __init__(self, connection: socket.socket, serial: str, name: str) -> None:
        self.status: int | None = None
        self._connection = connection
        self._serial = serial
        self._name = name
        self._received = bytearray()
        with adb_errors(serial):
            connection.sendall(_FRAME_HEADER.pack(_CLOSE_STDIN, 0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def read(self, timeout: float | None = None) -> bytes:
        """Return the next output, or b"" once the command has ended and `status` is set.

        After a BoardTimeoutError the command still runs, and reading can go on.
        """
        return self._next_output(_deadline(timeout))[1]

    def finish(self, timeout: float | None = None) -> CommandResult:
        """Wait for the command to end, and return the output that was not read yet."""
        deadline = _deadline(timeout)
        output = {_STDOUT: bytearray(), _STDERR: bytearray()}
        while self.status is None:
            kind, data = self._next_output(deadline)
            output[kind] += data
        return CommandResult(self.status, bytes(output[_STDOUT]), bytes(output[_STDERR]))

    def _next_output(self, deadline: float | None) -> tuple[int, bytes]:
        while self.status is None:
            self._receive(_FRAME_HEADER.size, deadline)
            kind, length = _FRAME_HEADER.unpack_from(self._received)
            end = _FRAME_HEADER.size + length
            self._receive(end, deadline)
            data = bytes(self._received[_FRAME_HEADER.size : end])
            del self._received[:end]
            if kind == _EXIT:
                self.status = data[0]
            elif kind in (_STDOUT, _STDERR) and data:
                return kind, data
        return _STDOUT, b""

    def _receive(self, count: int, deadline: float | None) -> None:
        while len(self._received) < count:
            remaining = None if deadline is None else deadline - time.monotonic()
            try:
                if remaining is not None and remaining <= 0:
                    raise TimeoutError
                self._connection.settimeout(remaining)
                data = self._connection.recv(1 << 18)
            except TimeoutError as error:
                raise BoardTimeoutError(f"{self._name} timed out on {self._serial}") from error
            except ConnectionError:
                data = b""
            if not data:
                raise BoardLostError(f"lost {self._serial} while {self._name} was running")
            self._received += data


def _deadline(timeout: float | None) -> float | None:
    # The shortest wait still takes what has already arrived.
    return None if timeout is None else time.monotonic() + max(timeout, 0.005)
