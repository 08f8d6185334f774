"""Running CMake with its whole output in a log, its progress reported, and its errors quoted."""

import logging
import re
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import cmake as cmake_package

from nnsl.errors import SetupError

_log = logging.getLogger(__name__)

# Ninja starts each line of progress with this, whatever the user's own setting is.
_NINJA_STATUS = "[%f/%t] "
_PROGRESS = re.compile(r"\[(\d+)/(\d+)\] ")
_FAILURE = re.compile(r"FAILED: |CMake Error")
_DIAGNOSTIC = re.compile(r"\berror\b:|undefined reference", re.IGNORECASE)
_EXCERPT_LINES = 30
_CONTEXT_LINES = 6
_EXCERPT_WIDTH = 300


class LoggedCMake:
    """The CMake that nnsl depends on. All runs write to one log, which starts empty."""

    def __init__(
        self, log: Path, say: Callable[[str], None], environment: Mapping[str, str]
    ) -> None:
        self._environment = {**environment, "NINJA_STATUS": _NINJA_STATUS}
        self._log = log
        self._say = say
        log.write_bytes(b"")

    def run(self, *arguments: str | Path) -> None:
        """Run CMake to its end. A failure is a SetupError that quotes the first error."""
        command = [str(Path(cmake_package.CMAKE_BIN_DIR, "cmake")), *map(str, arguments)]
        _log.debug("run: %s", shlex.join(command))
        lines, tenths_said = [], 0
        with (
            self._log.open("a", buffering=1, encoding="utf-8", errors="replace") as log,
            subprocess.Popen(
                command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            ) as cmake,
        ):
            log.write(f"$ {shlex.join(command)}\n")
            for line in cmake.stdout or ():
                log.write(line)
                if not (progress := _PROGRESS.match(line)):
                    lines.append(line.rstrip())
                    continue
                done, total = int(progress[1]), int(progress[2])
                if 10 * done // total > tenths_said:
                    tenths_said = 10 * done // total
                    self._say(f"  {done} of {total} steps")
        if cmake.returncode:
            quoted = _first_error(lines)
            raise SetupError("\n".join(["the build failed:", *quoted, f"The log is {self._log}"]))


def _first_error(lines: Sequence[str]) -> list[str]:
    """Return the lines that explain a failure: the step that failed, and its first diagnostic."""
    lines = [line[:_EXCERPT_WIDTH] for line in lines if line]
    start = next((at for at, line in enumerate(lines) if _FAILURE.match(line)), None)
    if start is None:
        return lines[-_EXCERPT_LINES:]
    failure = lines[start:]
    diagnostic = next((at for at, line in enumerate(failure) if _DIAGNOSTIC.search(line)), 0)
    if diagnostic < _EXCERPT_LINES - _CONTEXT_LINES:
        return failure[:_EXCERPT_LINES]
    # Warnings, or a long chain of includes, come before the error.
    return [failure[0], "...", *failure[diagnostic - _CONTEXT_LINES :][:_EXCERPT_LINES]]
