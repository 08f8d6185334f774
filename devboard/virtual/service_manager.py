"""What the board reads from its VINTF files as it boots. It shares no code with `vintf`."""

from pathlib import Path
from xml.etree import ElementTree


class BadManifestError(Exception):
    """With this, a real board loses every HAL."""


def declared_instances(root: Path) -> list[str]:
    """Return each AIDL instance, as `package.IInterface/name`."""
    folder = root / "vendor/etc/vintf"
    fragments = [path for path in folder.glob("manifest/*") if not path.is_dir()]
    declared: list[str] = []
    for path in [folder / "manifest.xml", *fragments]:
        try:
            manifest = ElementTree.parse(path).getroot()
        except (OSError, ElementTree.ParseError) as error:
            raise BadManifestError(f"{path.name}: {error}") from error
        if manifest.tag != "manifest" or manifest.get("type") != "device":
            raise BadManifestError(f"{path.name} is not a device's manifest")
        for hal in manifest.iterfind("hal[@format='aidl']"):
            names = [fqname.text for fqname in hal.iterfind("fqname")] + [
                f"{interface.findtext('name')}/{instance.text}"
                for interface in hal.iterfind("interface")
                for instance in interface.iterfind("instance")
            ]
            declared += [f"{hal.findtext('name')}.{name}" for name in names]
    if len(set(declared)) < len(declared):
        raise BadManifestError("Conflicting FqInstance")
    return declared
