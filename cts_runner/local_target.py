"""A test binary on this machine."""

import os
import select
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from cts_runner.target import Stream, Target
from devboard import BoardTimeoutError, CommandError

# If this process is killed, the pipe to the watcher closes, and that ends the binary.
_WATCHED = 'exec 3<&0; { read -r _ <&3; kill -KILL 0; } >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
_POLL_SECONDS = 0.2


class _Process:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.status: int | None = None
        self._process = process

    def read(self, timeout: float | None = None) -> bytes:
        pipe, left = self._process.stdout, float("inf") if timeout is None else timeout
        assert pipe
        try:
            # A child of the binary's may hold the pipe open after its end.
            while not (
                is_ready := select.select([pipe], [], [], max(0, min(left, _POLL_SECONDS)))[0]
            ):
                if self._process.poll() is not None and not select.select([pipe], [], [], 0)[0]:
                    break
                if (left := left - _POLL_SECONDS) <= 0:
                    raise BoardTimeoutError
            if is_ready and (data := pipe.read(1 << 20)):
                return data
            status = self._process.wait(timeout)
        except subprocess.TimeoutExpired as error:
            raise BoardTimeoutError from error
        self.status = status if status >= 0 else 128 - status
        return b""


class LocalTarget(Target):
    def __init__(
        self,
        binary: Path,
        arguments: Sequence[str] = (),
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._command = [str(binary.absolute()), *arguments]
        # gtest's variables would change what runs, or what is printed.
        inherited = {name: value for name, value in os.environ.items() if name[:6] != "GTEST_"}
        self._environment = inherited | {"NNSL_TRACE": "/dev/stdout"} | dict(environment or {})

    def listing(self, filter: str, timeout: float) -> str:
        output = bytearray()
        with self.start(["--gtest_list_tests", f"--gtest_filter={filter}"]) as stream:
            try:
                while data := stream.read(timeout):
                    output += data
            except BoardTimeoutError as error:
                raise BoardTimeoutError(
                    f"{self._command[0]} listed no tests in {timeout:g} s"
                ) from error
        text = output.decode(errors="replace")
        if stream.status:
            cause = " ".join(text.split())[-300:] or f"status {stream.status}"
            raise CommandError(f"{self._command[0]} cannot list its tests: {cause}")
        return text

    @contextmanager
    def start(self, flags: Sequence[str]) -> Iterator[Stream]:
        with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="surrogateescape") as file:
            print(*flags, sep="\n", file=file, flush=True)
            with subprocess.Popen(
                ["/bin/sh", "-c", _WATCHED, "sh", *self._command, f"--gtest_flagfile={file.name}"],
                env=self._environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                bufsize=0,
                start_new_session=True,
            ) as process:
                try:
                    yield _Process(process)
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
