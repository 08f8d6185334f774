"""`nnsl build`, with a stand-in for the NDK. What it builds runs under qemu-user."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from checks.layer_cases import layer_case
from checks.matrix_cases import matrix_case
from devboard import Board, BundleError
from devboard.bundle import Bundle
from devboard.layout import Mode
from devboard.virtual import Profile
from nnsl.importers.vectors import encode_cases
from nnsl.workflows.deploying import Deploy
from vintf.elf import read_elf

SUPPORT = Path(__file__).parents[1] / "support"
QEMU = ["qemu-aarch64", "-cpu", "max", "-L", "/usr/aarch64-linux-gnu"]


@pytest.fixture
def ndk(run, tmp_path):
    if not all(map(shutil.which, ("aarch64-linux-gnu-g++", "qemu-aarch64"))):
        pytest.skip("the aarch64 cross compiler or qemu-user is not installed")
    folder = shutil.copytree(SUPPORT / "ndk", tmp_path / "ndk")
    run(
        "aarch64-linux-gnu-g++", "-c", "-fPIC", "-Iinclude", "log.cpp", cwd=folder
    ).check_returncode()
    run("aarch64-linux-gnu-ar", "rc", "liblog.a", "log.o", cwd=folder).check_returncode()
    return folder


@pytest.fixture
def timvx(run, tmp_path):
    """The variables for a stand-in repository, whose tag is not its newest commit."""
    remote, driver = shutil.copytree(SUPPORT / "timvx", tmp_path / "remote"), tmp_path / "driver"
    (driver / "include/VX").mkdir(parents=True)
    git = ["git", "-c", "user.name=nnsl", "-c", "user.email=nnsl@example.invalid"]
    for words in (
        "init",
        "add .",
        "commit -m good",
        "tag good",
        "rm stand_in.cpp",
        "commit -m bad",
    ):
        run(*git, *words.split(), cwd=remote).check_returncode()
    return {"EXT_VIV_SDK": driver, "EXT_TIM_VX": remote, "TIM_VX_TAG": "good"}


def test_a_bundle_is_built_runs_and_fits_an_arm64_board(
    ndk, timvx, run, run_nnsl, start_board, tmp_path
):
    out = tmp_path / "the bundle"
    options = "--ndk", ndk, "-o", out, "--build-dir", "objects", "-DNNSL_WERROR=ON"
    quick = "-DCMAKE_CXX_FLAGS_RELEASE=-O1 -DNDEBUG"  # -O3 takes twice as long to compile.
    done = run_nnsl("build", *options, quick, cwd=tmp_path, **timvx)
    assert done.returncode == 0, done.stderr
    bundle = Bundle.load(out)
    assert (bundle.abi, bundle.api_level) == ("arm64-v8a", 31)
    assert bundle.beside_library.keys() == {"libnnsl_timvx.so", "libtim-vx.so"}
    for path in out.glob("*/*"):
        elf = read_elf(path.read_bytes(), path.name)
        assert (elf.machine, elf.alignment) == ("EM_AARCH64", 16384)

    listing = run(
        *QEMU,
        bundle.service,
        "--library",
        bundle.library,
        "--list-devices",
        **{"vendor.nnsl.devices": "nnsl-ref"},
    )
    found = json.loads(listing.stdout)
    assert [each["name"] for each in found["devices"]] == ["nnsl-ref"]
    assert (found["hal"], found["hal_transport"]) == (True, "binder")
    cases = [*map(layer_case, range(60)), *map(matrix_case, range(54))]
    (tmp_path / "layers.cases").write_bytes(encode_cases(cases))
    suite = [
        *QEMU,
        bundle.conformance,
        "--library",
        bundle.library,
        "--device",
        "nnsl-cpu",
        "--gtest_filter=*/GeneratedTest*",
    ]
    assert run(*suite).returncode == 0
    layer, headers = tmp_path / "layer", SUPPORT.parents[1] / "sl/include"
    source = SUPPORT / "dynamic_range_layer.cpp"
    run("aarch64-linux-gnu-g++", "-I", headers, source, "-o", layer).check_returncode()
    for isa in ("neon", "neon-dot", "neon-i8mm"):
        done = run(*QEMU, layer, bundle.library, NNSL_ISA=isa, NNSL_DEVICES="nnsl-cpu")
        assert done.stdout == ("exact\n" if isa == "neon" else "rounded\n"), done.stderr
        assert (
            f"[  PASSED  ] {len(cases)} tests."
            in run(*suite, "--cases", tmp_path / "layers.cases", NNSL_ISA=isa).stdout
        )

    virtual = start_board(profile=Profile.ARM64)
    # The stand-in NDK links to glibc, which the shell's and the vendor's namespaces must both find.
    for partition in ("system", "vendor"):
        shutil.copytree(
            "/usr/aarch64-linux-gnu/lib",
            virtual.folder / "root" / partition / "lib64",
            dirs_exist_ok=True,
            ignore=shutil.ignore_patterns("*.a"),
        )
    board = Board(virtual.serial)
    assert len(Deploy(mode=Mode.SOCKET, bundle=out).plan(board).pushes) == 9
    assert "/vendor/etc/init/nnsl-service.rc" in Deploy(bundle=out).plan(board).startup_files
    bundle.library.write_bytes(b"")
    with pytest.raises(BundleError, match="not the file that was built"):
        Bundle.load(out)


def test_the_preset_builds_the_plug_in_on_a_prebuilt_timvx(ndk, timvx, run, tmp_path):
    def cmake(*arguments):
        done = run(
            sys.executable, "-m", "cmake", *arguments, cwd=SUPPORT.parents[1], ANDROID_NDK_HOME=ndk
        )
        return f"failed: {done.stdout}{done.stderr}" if done.returncode else ""

    first, prebuilt, second = (tmp_path / name for name in ("first", "prebuilt", "second"))
    toolchain = "--toolchain", ndk / "build/cmake/android.toolchain.cmake"
    assert not cmake(
        "-S",
        SUPPORT / "timvx",
        "-B",
        first,
        *toolchain,
        f"-DEXTERNAL_VIV_SDK={timvx['EXT_VIV_SDK']}",
    )
    assert not cmake("--build", first) and not cmake("--install", first, "--prefix", prebuilt)
    configure = "--preset", "android-arm64", "-B", second
    assert "needs all of EXT_VIV_SDK" in cmake(*configure, f"-DEXT_VIV_SDK={timvx['EXT_VIV_SDK']}")
    assert not cmake(*configure, f"-DTIM_VX_PREBUILT={prebuilt}")
    assert not cmake("--build", second, "--target", "nnsl_timvx_plugin")
    assert "libtim-vx.so" in read_elf((second / "lib/libnnsl_timvx.so").read_bytes(), "").needed


def test_a_wrong_ndk_or_a_full_folder_is_refused(run_nnsl, tmp_path):
    (tmp_path / "notes").touch()
    assert "is not an NDK" in run_nnsl("build", "--ndk", tmp_path, "-o", tmp_path / "b").stderr
    done = run_nnsl("build", "--ndk", SUPPORT / "ndk", "-o", tmp_path)
    assert done.returncode == 2 and "neither empty nor a bundle" in done.stderr
