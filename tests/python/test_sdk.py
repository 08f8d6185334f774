import json

from nnsl.paths import cache_dir


def test_a_package_with_another_hash_installs_nothing(run_nnsl, tmp_path):
    (tmp_path / "other.whl").write_bytes(b"PK")
    done = run_nnsl(
        "sdk", "install", "timvx", "--wheel", tmp_path / "other.whl", NNSL_HOME=tmp_path
    )
    assert "VeriSilicon's" in done.stdout and "states no licence" in done.stdout
    assert done.returncode == 2 and "not the expected" in done.stderr
    assert json.loads(run_nnsl("sdk", "list", "--json", NNSL_HOME=tmp_path).stdout) == {
        "timvx": None,
        "qnn": None,
        "qnn-aarch64": None,
    }


def test_the_library_finds_the_sdk_with_no_variable_of_ours(npu, run_nnsl, tmp_path):
    (tmp_path / ".cache").mkdir()
    (tmp_path / ".cache/nnsl").symlink_to(cache_dir())
    listing = run_nnsl("devices", "--json", NNSL_HOME="", XDG_CACHE_HOME="", HOME=tmp_path).stdout
    assert npu in [device["name"] for device in json.loads(listing)["devices"]]


def test_a_broken_plug_in_is_why_the_device_is_absent(run_nnsl, tmp_path):
    (tmp_path / "cache/sdk/timvx").mkdir(parents=True)
    (tmp_path / "cache/sdk/timvx/libnnsl_timvx.so").write_text("not a library")
    absent, *_ = json.loads(run_nnsl("devices", "--json", NNSL_HOME=tmp_path).stdout)["absent"]
    assert absent["name"] == "vsi-device-0" and "libnnsl_timvx.so" in absent["reason"]
    assert run_nnsl("sdk", "remove", "timvx", NNSL_HOME=tmp_path).returncode == 0
    assert not (tmp_path / "cache/sdk/timvx").exists()
