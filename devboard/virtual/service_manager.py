"""What the board reads from its VINTF and rc files as it boots. It shares no code with `vintf`."""

import re
from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree


class BadManifestError(Exception):
    """With this, a real board loses every HAL."""


def _files(properties: Mapping[str, str]) -> list[Path]:
    found: list[Path] = []
    for partition, sku in (("vendor", "vendor"), ("odm", "hardware")):
        folder = Path(f"/{partition}/etc/vintf")
        special = folder / f"manifest_{properties.get(f'ro.boot.product.{sku}.sku')}.xml"
        found += [path for path in (special, folder / "manifest.xml") if path.exists()][:1]
        found += (path for path in sorted(folder.glob("manifest/*")) if not path.is_dir())
    return found


def declared_instances(properties: Mapping[str, str]) -> list[str]:
    """Return each AIDL instance, as `package.IInterface/name`."""
    declared: list[str] = []
    for path in _files(properties):
        try:
            manifest = ElementTree.parse(path).getroot()
        except (OSError, ElementTree.ParseError) as error:
            raise BadManifestError(f"{path.name}: {error}") from error
        if manifest.tag != "manifest" or manifest.get("type") != "device":
            raise BadManifestError(f"{path.name} is not a device's manifest")
        for hal in manifest.iterfind("hal[@format='aidl']"):
            package = hal.findtext("name")
            if hal.get("override") == "true":
                declared = [name for name in declared if not name.startswith(f"{package}.I")]
            names = {fqname.text for fqname in hal.iterfind("fqname")} | {
                f"{interface.findtext('name')}/{instance.text}"
                for interface in hal.iterfind("interface")
                for instance in interface.iterfind("instance")
            }
            declared += [f"{package}.{name}" for name in names]
            if len(set(declared)) < len(declared):
                raise BadManifestError("Conflicting FqInstance")
    return declared


def started_by_init() -> list[str]:
    """Return NNAPI's instances that an rc file names. They are listed, and serve nothing."""
    texts = (path.read_text() for path in Path("/vendor/etc/init").glob("*.rc"))
    pattern = re.compile(r"interface aidl android\.hardware\.neuralnetworks\.IDevice/(\S+)")
    return [name for text in texts if "disabled" not in text for name in pattern.findall(text)]
