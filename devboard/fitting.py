"""Whether a Linux board can run a bundle, or a single program."""

from pathlib import Path

from devboard.board import Board
from devboard.bundle import Bundle
from devboard.errors import BoardError, BundleError
from devboard.systems import BoardInfo, LinuxSystem

# The ABI for each value of e_machine in a little-endian ELF header.
_ELF_MACHINES = {40: "linux-arm", 62: "linux-x86_64", 183: "linux-aarch64", 243: "linux-riscv64"}
_BUILD_ADVICE = (
    "Run `nnsl build --sdk ENVIRONMENT_SETUP -o bundle` with the board's own SDK, or `nnsl build "
    "--compiler CXX -o bundle`, and pass `--bundle bundle`"
)


def check_fits_linux(board: Board, info: BoardInfo, bundle: Bundle) -> None:
    """Raise BoardError if a bundle is for another machine, or needs a newer glibc than it has."""
    assert isinstance(board.system, LinuxSystem)
    if bundle.abi not in info.abis:
        built_for = bundle.abi if bundle.is_for_linux else f"Android on {bundle.abi}"
        raise BoardError(
            f"{board.name} runs {info.abis[0]}, and these binaries are for {built_for}, so nothing "
            f"was changed. {_BUILD_ADVICE}"
        )
    needed, present = bundle.needed_glibc(), board.system.glibc_version()
    if needed and (present is None or present < needed):
        has = f"has glibc {present[0]}.{present[1]}" if present else "has no glibc"
        raise BoardError(
            f"{board.name} {has}, and these binaries need glibc {needed[0]}.{needed[1]}, so "
            f"nothing was changed. {_BUILD_ADVICE}"
        )


def check_program_fits_linux(board: Board, program: Path) -> None:
    """Raise BundleError if a program is for another machine. A script fits any."""
    with program.open("rb") as file:
        header = file.read(20)
    abi = _ELF_MACHINES.get(int.from_bytes(header[18:], "little"))
    if header.startswith(b"\x7fELF") and abi and abi not in (abis := board.info().abis):
        raise BundleError(f"{program} is built for {abi}, and {board.name} runs {abis[0]}")
