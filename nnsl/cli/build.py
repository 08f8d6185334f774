"""`nnsl build`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from nnsl.cli.options import Option
from nnsl.errors import InputError
from nnsl.workflows.cross_build import ABIS, Build, LinuxBuild, build_bundle
from nnsl.workflows.toolchains import CrossCompiler, Toolchain, ToolchainFile, YoctoSdk

commands = typer.Typer()


@commands.command()
def build(
    ndk: Annotated[
        Path | None,
        Option(
            default_factory=lambda: None,
            envvar="ANDROID_NDK_HOME",
            show_default=False,
            help="For Android: the NDK's folder.",
        ),
    ],
    out: Annotated[Path, Option("-o", "--out", help="The bundle's folder.")],
    abi: Annotated[str, Option(help=f"For Android: one of {', '.join(ABIS)}.")] = Build.abi,
    api_level: Annotated[int, Option(help="The oldest Android to run on.")] = Build.api_level,
    viv_sdk: Annotated[Path | None, Option(envvar="EXT_VIV_SDK", help="The OpenVX driver.")] = None,
    qnn_sdk: Annotated[Path | None, Option(help="Qualcomm's SDK.")] = None,
    defines: Annotated[list[str] | None, Option("-D", help="NAME=VALUE, for CMake.")] = None,
    build_dir: Annotated[
        Path | None, Option(help="Where to keep object files and the log, instead of the cache.")
    ] = None,
    sdk: Annotated[
        Path | None, Option(help="For Linux: a Yocto SDK's environment-setup script.")
    ] = None,
    toolchain: Annotated[Path | None, Option(help="For Linux: a toolchain file for CMake.")] = None,
    compiler: Annotated[
        str | None, Option(help="For Linux: a C++ compiler, such as aarch64-linux-gnu-g++.")
    ] = None,
    sysroot: Annotated[
        Path | None, Option(help="The board's libraries and headers, for --compiler.")
    ] = None,
) -> None:
    """Cross-build the library, the service and the test suite into a bundle for a board."""
    for_linux: list[Toolchain] = [
        *([YoctoSdk(sdk.absolute())] if sdk else []),
        *([ToolchainFile(toolchain.absolute())] if toolchain else []),
        *([CrossCompiler(compiler, sysroot and sysroot.absolute())] if compiler else []),
    ]
    # An NDK that only the environment names gives way to a toolchain for Linux.
    if for_linux and ndk == Path(os.environ.get("ANDROID_NDK_HOME", "")):
        ndk = None
    if len(for_linux) + bool(ndk) != 1:
        raise InputError(
            "name one of --ndk for Android, or --sdk, --toolchain or --compiler for Linux"
        )
    if sysroot and not compiler:
        raise InputError("--sysroot goes with --compiler")
    if for_linux and (abi, api_level) != (Build.abi, Build.api_level):
        raise InputError("--abi and --api-level are for Android; for Linux the toolchain decides")
    rest = viv_sdk, qnn_sdk, tuple(defines or ()), build_dir
    job = Build(ndk, out, abi, api_level, *rest) if ndk else LinuxBuild(for_linux[0], out, *rest)
    bundle = build_bundle(job, lambda step: print(step, flush=True))
    if glibc := bundle.is_for_linux and bundle.needed_glibc():
        print(f"It is for {bundle.abi}, with glibc {glibc[0]}.{glibc[1]} or later.")
    if bundle.is_for_linux and "libnnsl_timvx.so" not in bundle.beside_library:
        print("It has no plug-in for a VeriSilicon NPU, which needs TIM-VX's headers and library.")
    print(f"Wrote {out}. Pass it to `nnsl bringup --bundle`.")
