"""nnsl-cpu's threads stay off a processor's little cores."""

from pathlib import Path

import pytest

CAPACITY, CLOCK = "cpu_capacity", "cpufreq/cpuinfo_max_freq"


@pytest.fixture(scope="module")
def big_cores(build):
    return build("big_cores.cpp", "big_cores", f"-I{Path(__file__).parents[2]}/sl")


@pytest.mark.parametrize(
    ("file", "speeds", "allowed", "expected"),
    [
        (CAPACITY, [1024] * 4, "0123", "0123"),
        (CAPACITY, [485] * 4 + [1024] * 2, "012345", "45"),
        (CAPACITY, [160] * 4 + [498] * 2 + [1024] * 2, "01234567", "4567"),
        (CAPACITY, [485] * 4 + [1024] * 2, "012", "012"),
        (CAPACITY, [485] * 4 + [1024] * 2, "15", "5"),
        (CAPACITY, [485, "", 1024], "012", "012"),
        (CLOCK, [1800000] * 2 + [2400000] * 2, "0123", "23"),
        (CLOCK, [1800000] * 2 + [2000000] * 2, "0123", "0123"),
        (CLOCK, [], "01", "01"),
    ],
)
def test_only_a_much_slower_kind_of_core_is_left_out(
    big_cores, run, tmp_path, file, speeds, allowed, expected
):
    for core, speed in enumerate(speeds):
        path = tmp_path / f"cpu{core}" / file
        path.parent.mkdir(parents=True)
        path.write_text(f"{speed}\n")
    assert run(big_cores, tmp_path, *allowed).stdout == expected
