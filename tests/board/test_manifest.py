import pytest

from vintf import Instance, Manifest, ManifestError, nnapi_instance

OURS = nnapi_instance("a<b&c")
ROOT = '<manifest version="1.0" type="device">'
HIDL = (
    "<hal><name> p </name><fqname>@1.3::IDevice/x/0</fqname>"
    "<interface><name>I</name><instance>y</instance></interface></hal>"
)


def check_addition(content):
    """The instance is added once, as one insertion, beside those that were there."""
    added = Manifest(content).with_instance(OURS, 4)
    assert Manifest(added).instances() == [*Manifest(content).instances(), OURS]
    assert Manifest(added).with_instance(OURS, 4) == added
    kept = next(at for at, (old, new) in enumerate(zip(content, added, strict=False)) if old != new)
    assert added.endswith(content[kept:])
    return added


def test_both_forms_of_an_instance_are_listed():
    manifest = Manifest(f"{ROOT}{HIDL}<!--{HIDL}--></manifest>".encode())
    assert manifest.instances() == [
        Instance("hidl", "p", "IDevice", "x/0"),
        Instance("hidl", "p", "I", "y"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        f"{ROOT}\n\t{HIDL}\n</manifest>\n",
        f"\ufeff\n <?xml version='1.0'?>{ROOT}{HIDL}</manifest >",
        f"<!-- \u00e9 </manifest> -->{ROOT}\n  </manifest>\n<!-- </manifest> -->\n\n",
    ],
)
def test_an_addition_keeps_every_other_byte(text):
    check_addition(text.encode())


def test_an_addition_follows_the_files_line_ends_and_indent():
    added = check_addition(f"{ROOT}\r\n\t{HIDL}\r\n</manifest>".encode())
    assert (
        added.count(b"\n") == added.count(b"\r\n") and b"\r\n\t\t<version>4</version>\r\n" in added
    )


def test_an_empty_root_element_is_opened():
    assert Manifest(
        Manifest(ROOT.replace(">", "/>").encode()).with_instance(OURS, 1)
    ).instances() == [OURS]


def test_real_manifests(test_data):
    paths = sorted((test_data / "android/vintf").glob("*.xml"))
    assert len(paths) >= 20
    for path in paths:
        if path.name.startswith("malformed"):
            with pytest.raises(ManifestError, match=r"line \d+"):
                Manifest(path.read_bytes())
        else:
            check_addition(path.read_bytes())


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
