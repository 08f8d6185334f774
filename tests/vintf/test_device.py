import pytest

from vintf import DeviceManifest, FolderTree, OverlayTree
from vintf.matrix import Matrix

VENDOR, ODM = "/vendor/etc/vintf", "/odm/etc/vintf"


def manifest(*hals, attributes='version="1.0"'):
    return f'<manifest type="device" {attributes}>{"".join(hals)}</manifest>'.encode()


def aidl(name, version=4, more=""):
    fqname = f"<fqname>IDevice/{name}</fqname>" if name else ""
    number = f"<version>{version}</version>" if name else ""
    package = "<name>android.hardware.neuralnetworks</name>"
    return f'<hal format="aidl" {more}>{package}{number}{fqname}</hal>'


def hidl(name, version, more=""):
    interface = f"<interface><name>IDevice</name><instance>{name}</instance></interface>"
    package = "<name>android.hardware.neuralnetworks</name><transport>hwbinder</transport>"
    return f"<hal {more}>{package}<version>{version}</version>{interface}</hal>"


@pytest.fixture
def device(tmp_path):
    def read(files, **properties):
        tree = OverlayTree(FolderTree(tmp_path), files)
        skus = {f"ro.boot.product.{name}.sku": value for name, value in properties.items()}
        return DeviceManifest.of(tree, {"ro.build.version.sdk": "34"} | skus)

    return read


def names(device):
    return [each.instance.name for each in device.declarations]


def test_a_skus_file_takes_the_place_of_the_plain_one(device):
    files = {
        f"{VENDOR}/manifest.xml": manifest(aidl("plain")),
        f"{VENDOR}/manifest_x.xml": manifest(aidl("sku")),
        f"{VENDOR}/manifest/.any name": manifest(aidl("fragment")),
        "/odm/etc/manifest_y.xml": manifest(aidl("odm")),
        "/vendor/manifest.xml": manifest(aidl("legacy")),
    }
    assert names(device(files)) == ["plain", "fragment"]
    assert names(device(files, vendor="x", hardware="y")) == ["sku", "fragment", "odm"]
    del files[f"{VENDOR}/manifest.xml"]
    assert names(device(files)) == ["legacy"]


@pytest.mark.parametrize(
    ("later", "left"),
    [
        (aidl("b", more='override="true"'), ["h", "b"]),
        (hidl("i", "1.3", 'override="true"'), ["a", "i"]),
        (aidl("", more='override="true"'), []),
    ],
)
def test_an_override_drops_what_came_before(device, later, left):
    first = manifest(aidl("a"), hidl("h", "1.2"))
    merged = device({f"{VENDOR}/manifest.xml": first, f"{ODM}/manifest.xml": manifest(later)})
    assert (names(merged), merged.check()) == (left, [])


@pytest.mark.parametrize(
    ("fragment", "cause"),
    [
        (manifest(aidl("a", 1)), "is declared at /vendor/etc/vintf/manifest.xml, line 1 too"),
        (manifest(hidl("i", "1.3")), "same major version"),
        (manifest(attributes='version="8.0"'), "schemas up to 7.0"),
        (manifest(attributes='version="1.0" target-level="7"'), "target-level is 7"),
        (manifest(aidl("b").replace("IDevice", "@1.0::IDevice")), "unfit for aidl"),
        (manifest(hidl("i", "2.0").replace("hwbinder", "")), "no <transport>"),
        (b"an editor's backup", "line 1"),
    ],
)
def test_one_bad_fragment_is_fatal(device, fragment, cause):
    first = manifest(aidl("a"), hidl("h", "1.2"), attributes='version="7.0" target-level="8"')
    (finding,) = device({f"{VENDOR}/manifest.xml": first, f"{VENDOR}/manifest/x": fragment}).check()
    assert finding.severity == "fatal" and cause in finding.message


def test_real_manifests_have_no_fatal_finding(real_files):
    for name, content in real_files("vintf"):
        assert bool(DeviceManifest({name: content}).check()) == name.startswith("malformed"), name


def test_the_matrices_decide_the_versions_and_what_is_required(test_data):
    def findings(level, hal, target=""):
        (path,) = (test_data / "android/matrix").glob(f"*level{level}*")
        content = manifest(hal, attributes=f'version="1.0" {target}')
        found = DeviceManifest({"m": content}).check([Matrix(path.read_bytes(), path.name)])
        return " ".join(each.message for each in found)

    assert (
        findings(6, aidl("a", 1)) == findings(6, hidl("a", "1.3")) == findings(8, aidl("a")) == ""
    )
    assert "allows" in findings(6, aidl("a")) and "allows" in findings(8, hidl("a", "1.3"))
    assert "requires android.hardware.audio" in findings(6, "", 'target-level="6"')
    assert "target level 5" in findings(6, "", 'target-level="5"')


def test_links_in_a_folder_lead_where_they_would_on_the_board(tmp_path):
    (tmp_path / "vendor/odm").mkdir(parents=True)
    (tmp_path / "vendor/odm/file").write_text("there")
    (tmp_path / "odm").symlink_to("/vendor/odm")
    (tmp_path / "loop").symlink_to("/loop")
    tree = FolderTree(tmp_path)
    assert (tree.read("/odm/file"), tree.read("/loop"), tree.read("/../etc/passwd")) == (
        b"there",
        None,
        None,
    )
