"""What the runner adds to a gtest binary, how it scales over boards, and what reports cost.

Run `python -m benchmarks.runner [overhead|ssh|boards|reports] [ROUNDS]`, by default all parts.
It needs a C++ compiler and GoogleTest, and a machine that is otherwise idle. The part `ssh` also
needs the servers that .ci/run installs.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from cts_runner import Outcome, Run, TestResult
from cts_runner.reports.document import write_document
from devboard import private_adb_server
from devboard.virtual import VirtualBoard
from tests.support.linux_boards import LinuxBoard, SshClient

_SOURCE = """
#include <gtest/gtest.h>
#include <unistd.h>
struct Short : testing::TestWithParam<int> {};
TEST_P(Short, Waits) { usleep(1000); }
INSTANTIATE_TEST_SUITE_P(Short, Short, testing::Range(0, 10000));
struct Long : testing::TestWithParam<int> {};
TEST_P(Long, Waits) { usleep(200000); }
INSTANTIATE_TEST_SUITE_P(Long, Long, testing::Range(0, 300));
"""
_NNSL = [sys.executable, "-m", "nnsl"]


class Cost(NamedTuple):
    """What a command took. `cpu_seconds` includes its children, but not a board's processes."""

    seconds: float
    cpu_seconds: float
    megabytes: int


def measure(command: list[str], folder: Path, settings: Mapping[str, str]) -> Cost:
    """Run a command, with both of its outputs in the file `log`."""
    start = time.perf_counter()
    with (folder / "log").open("w") as log:
        environment = {**os.environ, **settings}
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if not (folder / "log").read_text().rstrip().endswith(("skipped", "tests.")):
        sys.exit(f"{command} ended with {status}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024)


def spread(values: Sequence[float]) -> str:
    """Return the median with the quartiles."""
    low, median, high = statistics.quantiles(values, n=4, method="inclusive")
    return f"{median:.3f} ({low:.3f} to {high:.3f})"


def build_binary(folder: Path) -> None:
    """Build the gtest binary `waits`, unless it is there."""
    if not (folder / "waits").exists():
        (folder / "waits.cpp").write_text(_SOURCE)
        command = ["c++", "waits.cpp", "-lgtest_main", "-lgtest", "-o", "waits"]
        subprocess.run(command, cwd=folder, check=True)


@contextmanager
def virtual_boards(folder: Path, count: int) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Build the binary and start boards. Yield their options, and the variables that find them."""
    build_binary(folder)
    with private_adb_server(folder / "adb") as server:
        boards = [VirtualBoard.start(folder, server, outlives_caller=False) for _ in range(count)]
        try:
            settings = {"NNSL_HOME": str(folder), "ANDROID_ADB_SERVER_PORT": str(server.port)}
            yield [f"--serial={board.serial}" for board in boards], settings
        finally:
            for board in boards:
                board.stop(server)


def time_overhead(folder: Path, rounds: int) -> None:
    """Print the runner's time over the bare binary's, here and on a virtual board."""
    with virtual_boards(folder, 1) as ((board,), settings):
        compare_places(folder, {"here": "--local", "on a virtual board": board}, settings, rounds)


def time_over_ssh(folder: Path, rounds: int) -> None:
    """Print the runner's time over the bare binary's, here and through each ssh server."""
    build_binary(folder)
    client, places = SshClient(folder), {"here": "--local"}
    with ExitStack() as stack:
        for server in ("openssh", "dropbear"):
            (folder / server).mkdir()
            board = LinuxBoard(folder / server, client, server)
            stack.callback(board.stop)
            places[f"over {server}"] = f"--serial={board.serial}"
        settings = {"NNSL_HOME": str(folder), "NNSL_SSH": client.command}
        compare_places(folder, places, settings, rounds)


def compare_places(
    folder: Path, places: Mapping[str, str], settings: Mapping[str, str], rounds: int
) -> None:
    """Time the runner with each place's option. Each ratio is of two runs of one round."""
    test = [*_NNSL, "test", "waits", "--filter", "Short*"]
    commands = {label: [*test, option] for label, option in places.items()}
    # These first runs push the binary, fill the caches, and show the requests to a board.
    for option in places.values():
        measure([*test[:-1], "Short*/1", option, "--verbose"], folder, settings)
    log = (folder / "log").read_text()
    commands["bare"] = ["./waits", "--gtest_filter=Short*"]
    costs: dict[str, list[Cost]] = {label: [] for label in commands}
    for number in range(rounds):
        labels, first = list(commands), number % len(commands)
        for label in labels[first:] + labels[:first]:
            costs[label].append(measure(commands[label], folder, settings))
    bare = costs.pop("bare")
    print(f"10,000 tests of 1 ms, median and quartiles of {rounds} rounds")
    print(f"  bare: {spread([each.seconds for each in bare])} s")
    for label, own in costs.items():
        pairs = list(zip(own, bare, strict=True))
        ratios = [ours.seconds / theirs.seconds for ours, theirs in pairs]
        cpu = [ours.cpu_seconds for ours in own]
        print(f"  {label}: {spread(ratios)} x bare, with {spread(cpu)} s of CPU")
    if requests := log.count(": shell,") + log.count(": sync:"):
        print(f"  requests to adb in a first run: {requests}")


def time_boards(folder: Path) -> None:
    """Print the speed-up on four boards."""
    with virtual_boards(folder, 4) as (boards, settings):
        test = [*_NNSL, "test", "waits", "--filter", "Long*"]
        one, four = (measure([*test, *each], folder, settings) for each in (boards[:1], boards))
    print(f"300 tests of 0.2 s: four boards are {one.seconds / four.seconds:.2f}x as fast as one")


def write_results(count: int, path: Path) -> None:
    """Write a results.json in which one test in ten fails, each with an output of its own."""
    prefix = "TestGenerated/GeneratedTest.Test/android_hardware_neuralnetworks_IDevice_npu"
    results = [
        TestResult(f"{prefix}_conv2d_quant8_{n}", Outcome.PASSED, 0.01, device="npu")
        if n % 10
        else TestResult(
            f"{prefix}_add_{n}", Outcome.FAILED, 0.01, f"Failure\nvalue {n} is off\n" * 20
        )
        for n in range(count)
    ]
    write_document(Run({"suite": "benchmark"}, results), path)


def time_reports(folder: Path) -> None:
    """Print how the time to write reports grows with the number of results."""
    costs = []
    for count in (20_000, 200_000):
        write_results(count, folder / "results.json")
        costs.append(measure([*_NNSL, "report", "."], folder, {}))
    small, large = costs
    growth = large.seconds / small.seconds
    print(f"200,000 results: {growth:.1f}x the time of 20,000, in {large.megabytes} MB")


if __name__ == "__main__":
    parts = sys.argv[1:2] or ["overhead", "ssh", "boards", "reports"]
    with tempfile.TemporaryDirectory() as scratch:
        rounds = int(sys.argv[2]) if sys.argv[2:] else 5
        if "overhead" in parts:
            time_overhead(Path(scratch), rounds)
        if "ssh" in parts:
            time_over_ssh(Path(scratch), rounds)
        if "boards" in parts:
            time_boards(Path(scratch))
        if "reports" in parts:
            time_reports(Path(scratch))
