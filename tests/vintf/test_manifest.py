import pytest
from hypothesis import given
from hypothesis import strategies as st

from vintf import Form, Instance, Manifest, ManifestError, nnapi_instance

OURS = nnapi_instance("a<b&c")
HIDL_OURS = Instance("hidl", "android.hardware.neuralnetworks", "IDevice", "ours")
ROOT = '<manifest version="1.0" type="device">'
HIDL = (
    "<hal><name> p </name><version>1.2</version><fqname>@1.3::IDevice/x/0</fqname>"
    "<interface><name>I</name><instance>y</instance></interface></hal>"
)


def check_round_trip(content, instance=OURS, version=4, form=Form.FQNAME):
    added = Manifest(content).with_instance(instance, version, form)
    instances = Manifest(added).instances()
    instances.remove(instance)
    assert instances == Manifest(content).instances()
    assert Manifest(added).with_instance(instance, version, form) == added
    assert Manifest(added).without_instance(instance) == content
    return added


def test_both_forms_of_an_instance_are_listed():
    manifest = Manifest(f"{ROOT}{HIDL}<!--{HIDL}--></manifest>".encode())
    assert list(map(str, manifest.declarations())) == ["p@1.3::IDevice/x/0", "p@1.2::I/y"]


GAP = st.sampled_from(["", " ", "\n", "\r\n\t", "\n\n  ", "<!-- \u00e9 </manifest> -->", HIDL])


@given(
    st.sampled_from(["", "\ufeff", "\n <?xml version='1.0'?>"]),
    st.lists(GAP),
    st.sampled_from(Form),
)
def test_add_then_remove_restores_any_layout(start, gaps, form):
    content = f"{start}{ROOT}{''.join(gaps)}</manifest >\n<!-- </manifest> -->".encode()
    check_round_trip(content, form=form)
    check_round_trip(content, HIDL_OURS, "1.3", form)


def test_an_addition_follows_the_files_line_ends_and_indent():
    added = check_round_trip(f"{ROOT}\r\n\t{HIDL}\r\n</manifest>".encode())
    assert added.count(b"\n") == added.count(b"\r\n")
    assert b"\r\n\t\t<version>4</version>\r\n" in added


def test_an_empty_root_element_is_opened_and_closed_again():
    check_round_trip(ROOT.replace(">", ' a=">" />').encode())


def test_a_hidl_instance_joins_the_version_that_is_there_or_is_refused():
    content = f"{ROOT}{HIDL}</manifest>".encode()
    for interface in ("I", "IOther"):
        added = check_round_trip(
            content, Instance("hidl", "p", interface, "z"), "1.2", Form.INTERFACE
        )
        assert added.count(b"<hal") == 1
    with pytest.raises(ManifestError, match="would conflict"):
        Manifest(content).with_instance(Instance("hidl", "p", "I", "z"), "1.3", Form.INTERFACE)


def test_real_manifests(real_files):
    for name, content in real_files("vintf"):
        if name.startswith("malformed"):
            with pytest.raises(ManifestError, match=r"line \d+"):
                Manifest(content)
            continue
        check_round_trip(content)
        check_round_trip(content, form=Form.INTERFACE)
        check_round_trip(content, HIDL_OURS, "1.3")
        before = Manifest(content).instances()
        after = Manifest(Manifest(content).without_instance(before[-1])).instances()
        assert after == [each for each in before if each != before[-1]]


@pytest.mark.parametrize(
    ("text", "spelled", "version"),
    [
        ("npu-1.x", "android.hardware.neuralnetworks.IDevice/npu-1.x", None),
        ("IDevice/npu", "android.hardware.neuralnetworks.IDevice/npu", None),
        ("a.b.IFoo/x/0", "a.b.IFoo/x/0", None),
        ("@1.3::IDevice/npu", "android.hardware.neuralnetworks::IDevice/npu", "1.3"),
        ("a.b@2.0::IFoo/x", "a.b::IFoo/x", "2.0"),
    ],
)
def test_spellings_of_an_instance(text, spelled, version):
    instance, found = Instance.parse(text)
    assert (str(instance), found) == (spelled, version)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1"),
        (b"\n\n<a>\n</b>", "line 4"),
        (ROOT.encode("utf-16"), "not UTF-8"),
        (b'<manifest type="framework"/>', "device"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(ManifestError, match=cause):
        Manifest(content)


def test_an_external_entity_is_not_read(tmp_path):
    (tmp_path / "secret").write_text("I/secret")
    doctype = f'<!DOCTYPE manifest [<!ENTITY e SYSTEM "{tmp_path}/secret">]>'
    manifest = Manifest(f"{doctype}{ROOT}<hal><fqname>&e;</fqname></hal></manifest>".encode())
    assert "secret" not in repr(manifest.instances())
    with pytest.raises(ManifestError, match="declares an entity"):
        manifest.with_instance(OURS, 4)


def test_the_commands_edit_in_place_and_leave_a_malformed_file(run_nnsl, tmp_path):
    path, content = tmp_path / "manifest.xml", f"{ROOT}\n</manifest>"
    path.write_text(content)
    path.chmod(0o640)
    assert run_nnsl("vintf", "add", path, "--instance", "npu", "--api-level", 31).returncode == 0
    assert "IDevice/npu (version 1)" in run_nnsl("vintf", "list", tmp_path).stdout
    assert run_nnsl("vintf", "check", path).returncode == 0
    assert run_nnsl("vintf", "remove", path, "--instance", "npu").returncode == 0
    assert (path.read_text(), path.stat().st_mode & 0o777) == (content, 0o640)
    path.write_text(ROOT + "\n<hal>")
    done = run_nnsl("vintf", "add", path, "--instance", "npu")
    assert (done.returncode, path.read_text()) == (2, ROOT + "\n<hal>") and "line 2" in done.stderr
    assert run_nnsl("vintf", "check", path).returncode == 1
