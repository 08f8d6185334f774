"""The contract that every way of reaching a machine keeps."""

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

from devboard.command import BoardPath, CommandResult, RunningCommand
from devboard.errors import CommandError
from devboard.storage import replacing


class Transport(ABC):
    """A way to run commands on a machine and to move files. It assumes only a POSIX shell there.

    A new transport implements `name`, `start`, `send` and `receive`; the rest is built on those.

    Threads and lifetime: a transport needs no closing, even if it keeps a connection. Several
    threads may call it at once, and it works again after the machine has rebooted.

    Errors: any call raises BoardLostError if the machine cannot be reached or the link breaks, and
    BoardTimeoutError if it does not answer in time. In both cases the request may or may not have
    taken effect. An OSError is always about a file on this machine that the caller named.
    """

    @property
    @abstractmethod
    def name(self) -> str:
        """What messages call the machine."""

    @abstractmethod
    def start(
        self,
        arguments: Sequence[BoardPath],
        *,
        env: Mapping[str, str] | None = None,
        cwd: BoardPath | None = None,
        merge_output: bool = False,
    ) -> RunningCommand:
        """Start a command with an empty standard input, and return without waiting for it.

        Each argument reaches the program as one word, with no expansion. `env` is added to the
        machine's own environment. With `merge_output`, standard error goes into standard output in
        the order of writing. A program that is missing or cannot be run is no exception: it ends
        with status 127 or 126. A NUL, or a line too long for the transport, is a CommandError.
        """

    @abstractmethod
    def send(self, content: BinaryIO, target: str, mode: int) -> None:
        """Write the rest of `content` to a new file at `target`, and make any missing folders.

        This is not atomic: a failure may lose the old file. A refusal is a TransferError.
        """

    @abstractmethod
    def receive(self, source: str, content: BinaryIO) -> None:
        """Copy the file `source` into `content`.

        If there is no such file, that is a MissingFileError. Any other refusal is a TransferError.
        """

    def reconnect(self) -> None:
        """Try to bring back a link that was lost. It never raises; the next call tells."""
        return

    def run(
        self,
        arguments: Sequence[BoardPath],
        *,
        env: Mapping[str, str] | None = None,
        cwd: BoardPath | None = None,
        timeout: float | None = 120,
        check: bool = True,
    ) -> CommandResult:
        """Run a command to its end. With `check`, a failure status is a CommandError.

        After `timeout` seconds the command is ended, and BoardTimeoutError is raised.
        """
        with self.start(arguments, env=env, cwd=cwd) as command:
            result = command.finish(timeout)
        if check and result.status:
            cause = result.message or f"status {result.status}"
            raise CommandError(f"{arguments[0]} failed on {self.name}: {cause}")
        return result

    def script(self, source: str, *arguments: BoardPath, check: bool = True) -> CommandResult:
        """Run shell source. Names and other data go in `arguments`: "$1", "$2", ..."""
        return self.run(["sh", "-c", source, "sh", *arguments], check=check)

    def stream(
        self,
        arguments: Sequence[BoardPath],
        *,
        env: Mapping[str, str] | None = None,
        cwd: BoardPath | None = None,
    ) -> RunningCommand:
        """Start a command, with its standard error merged into its output in order."""
        return self.start(arguments, env=env, cwd=cwd, merge_output=True)

    def push(self, source: Path | bytes, target: BoardPath, mode: int = 0o644) -> None:
        """Write a file and its folders. As with `adb push`, a failure loses the old file."""
        with io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as content:
            self.send(content, os.fspath(target), mode)

    def read(self, source: BoardPath) -> bytes:
        """Return a file's content."""
        content = io.BytesIO()
        self.receive(os.fspath(source), content)
        return content.getvalue()

    def pull(self, source: BoardPath, target: Path) -> None:
        """Copy a file to this machine. `target` changes only if all of it arrived."""
        with replacing(target) as content:
            self.receive(os.fspath(source), content)
