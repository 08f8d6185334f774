"""`nnsl build` for Linux, with a stand-in for a Yocto SDK over Debian's aarch64 cross compiler."""

import shutil
import sys
from pathlib import Path

import pytest

from devboard.bundle import Bundle, HalSupport
from nnsl.errors import InputError
from nnsl.workflows import cross_build
from nnsl.workflows.cross_build import LinuxBuild, build_bundle
from nnsl.workflows.toolchains import CrossCompiler, ToolchainFile, YoctoSdk
from vintf.elf import read_elf

PROJECT = Path(__file__).parents[2]
COMPILER = "aarch64-linux-gnu-g++"
# As a real SDK's script does, this one refuses LD_LIBRARY_PATH and puts flags into CXX.
SETUP = """
if [ -n "$LD_LIBRARY_PATH" ]; then echo "Your environment is misconfigured"; return 1; fi
export SDKTARGETSYSROOT={folder}/sysroots/armv8a-poky-linux
export OECORE_NATIVE_SYSROOT={folder}/sysroots/x86_64-pokysdk-linux
export CXX="aarch64-linux-gnu-g++ -DFROM_THE_SDK --sysroot=$SDKTARGETSYSROOT"
export CXXFLAGS=-O1 LDFLAGS=-Wl,--as-needed
"""
# It names no compiler, and calls the processor after the SDK's tuning.
SDK_TOOLCHAIN = """
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR armv8a)
set(CMAKE_SYSROOT $ENV{SDKTARGETSYSROOT})
set(CMAKE_FIND_ROOT_PATH ${CMAKE_SYSROOT})
"""
TINY_PROJECT = """
cmake_minimum_required(VERSION 3.22)
project(tiny CXX)
add_executable(program main.cpp)
foreach(name nnsl-service nnsl-conformance nnsl-probe)
  install(PROGRAMS $<TARGET_FILE:program> DESTINATION bin RENAME ${name})
endforeach()
foreach(name libnnsl.so libnnsl_client.so)
  install(PROGRAMS $<TARGET_FILE:program> DESTINATION lib RENAME ${name})
endforeach()
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def sdk(tmp_path):
    if not shutil.which(COMPILER):
        pytest.skip("the aarch64 cross compiler is not installed")
    folder = tmp_path / "sdk"
    write(folder / "environment-setup-armv8a-poky-linux", SETUP.format(folder=folder))
    cmake = folder / "sysroots/x86_64-pokysdk-linux/usr/share/cmake"
    write(cmake / "OEToolchainConfig.cmake", SDK_TOOLCHAIN)
    (folder / "sysroots/armv8a-poky-linux").mkdir()
    return folder


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """Puts a tiny project in nnsl's place, and returns a function that builds it."""
    write(tmp_path / "src/CMakeLists.txt", TINY_PROJECT)
    write(tmp_path / "src/main.cpp", "int main() { return FROM_THE_SDK; }")
    monkeypatch.setattr(cross_build, "source_dir", lambda: tmp_path / "src")
    monkeypatch.setenv("NNSL_HOME", str(tmp_path / "a home"))
    return lambda toolchain, **more: build_bundle(LinuxBuild(toolchain, tmp_path / "out", **more))


@pytest.mark.parametrize("kind", ["sdk", "sdk without cmake", "file", "compiler"])
def test_each_kind_of_toolchain_gives_a_bundle_for_its_machine(sdk, tiny, monkeypatch, kind):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/nowhere")
    if kind == "sdk without cmake":
        shutil.rmtree(sdk / "sysroots/x86_64-pokysdk-linux")
    text = f"set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_CXX_COMPILER {COMPILER} -DFROM_THE_SDK)"
    toolchain = {
        "file": ToolchainFile(write(sdk / "my.cmake", text)),
        "compiler": CrossCompiler(f"{COMPILER} -DFROM_THE_SDK"),
    }.get(kind, YoctoSdk(sdk))
    bundle = tiny(toolchain)
    assert (bundle.abi, bundle.api_level, bundle.hal) == ("linux-aarch64", 0, HalSupport.STAND_IN)
    # __libc_start_main, which every program calls, got a new version in glibc 2.34.
    assert bundle.is_for_linux and bundle.needed_glibc() == (2, 34)


def test_a_wrong_toolchain_is_named_and_the_old_bundle_stays(sdk, tiny, tmp_path):
    tiny(YoctoSdk(sdk))
    for toolchain, cause in (
        (YoctoSdk(tmp_path / "src"), "has none"),
        (YoctoSdk(write(tmp_path / "quiet", "true")), "does not set SDKTARGETSYSROOT"),
        (YoctoSdk(write(tmp_path / "moved", SETUP.format(folder="/gone"))), "cannot be moved"),
        (ToolchainFile(tmp_path / "absent"), "no toolchain file"),
        (CrossCompiler("no-such-g++"), "no compiler"),
        (CrossCompiler(COMPILER, tmp_path / "absent"), "no folder"),
    ):
        with pytest.raises(InputError, match=cause):
            tiny(toolchain)
    with pytest.raises(InputError, match=r"no libQnnHtp\.so for aarch64"):
        tiny(YoctoSdk(sdk), qnn_sdk=tmp_path)
    assert Bundle.load(tmp_path / "out").abi == "linux-aarch64"


def test_exactly_one_toolchain_is_named(run_nnsl, tmp_path):
    def refusal(*options, **environment):
        done = run_nnsl("build", "-o", tmp_path / "out", *options, **environment)
        assert done.returncode == 2
        return done.stderr

    assert "name one of" in refusal("--ndk", tmp_path, "--compiler", "c++")
    assert "no compiler" in refusal("--compiler", "no-such-g++", ANDROID_NDK_HOME=tmp_path)


def test_an_sdk_gets_neon_and_a_plug_in_on_its_own_old_timvx(sdk, run, tmp_path):
    setup = YoctoSdk(sdk).set_up(tmp_path)

    def cmake(*arguments):
        done = run(sys.executable, "-m", "cmake", *arguments, **setup.environment)
        assert done.returncode == 0, done.stdout + done.stderr

    usr, (timvx, nnsl) = sdk / "sysroots/armv8a-poky-linux/usr", (tmp_path / "t", tmp_path / "n")
    (tmp_path / "driver/include/VX").mkdir(parents=True)
    toolchain = "--toolchain", setup.toolchain_file
    driver = f"-DEXTERNAL_VIV_SDK={tmp_path / 'driver'}"
    cmake("-S", PROJECT / "tests/support/timvx", "-B", timvx, *toolchain, driver)
    cmake("--build", timvx)
    cmake("--install", timvx, "--prefix", usr)
    (usr / "include/tim/vx/ops/pad_v2.h").unlink()
    cmake("-S", PROJECT, "-B", nnsl, *toolchain, "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert "neon" in (nnsl / "compile_commands.json").read_text().replace(str(tmp_path), "")
    cmake("--build", nnsl, "--target", "nnsl_timvx_plugin")
    plugin = (nnsl / "lib/libnnsl_timvx.so").read_bytes()
    assert "libtim-vx.so" in read_elf(plugin, "").needed and b"nnsl_timvxLacksKind" in plugin
