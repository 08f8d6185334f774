"""A device manifest. An edit leaves every other byte as it was."""

import codecs
import re
from dataclasses import dataclass
from xml.parsers import expat

from lxml import etree

MAX_MANIFEST_BYTES = 4 << 20

_INDENT = re.compile(rb"^([ \t]+)<hal\b", re.MULTILINE)
_HIDL_VERSION = re.compile(r"^@[\d.]+::")


class ManifestError(Exception):
    """A manifest cannot be read or edited. The message names the file and the cause."""


@dataclass(frozen=True)
class Instance:
    format: str
    package: str
    interface: str
    name: str


def nnapi_instance(name: str) -> Instance:
    return Instance("aidl", "android.hardware.neuralnetworks", "IDevice", name)


def _text(element: etree._Element | None) -> str:
    return "" if element is None else (element.text or "").strip()


class Manifest:
    """`source` names the file in messages."""

    def __init__(self, content: bytes, source: str = "the manifest") -> None:
        if len(content) > MAX_MANIFEST_BYTES:
            raise ManifestError(f"{source} is larger than the limit of {MAX_MANIFEST_BYTES} bytes")
        if b"\0" in content:
            raise ManifestError(f"{source} is not UTF-8, the only encoding that Android reads")
        parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True)
        # Android's parser allows space before the declaration; a strict one does not.
        self._start = len(content) - len(content.removeprefix(codecs.BOM_UTF8).lstrip())
        try:
            self._root = etree.fromstring(content[self._start :], parser)
        except etree.XMLSyntaxError as error:
            line = (error.lineno or 1) + content.count(b"\n", 0, self._start)
            raise ManifestError(
                f"{source}, line {line}: {error.msg.partition(', line')[0]}"
            ) from error
        if self._root.tag != "manifest" or self._root.get("type") != "device":
            raise ManifestError(f'{source} is not a <manifest type="device">')
        self._content = content

    def instances(self) -> list[Instance]:
        """Return the instances in either form, as `<fqname>` or under `<interface>`."""
        found = []
        for hal in self._root.iterfind("hal"):
            names = [
                _HIDL_VERSION.sub("", _text(each)).partition("/")[::2]
                for each in hal.iterfind("fqname")
            ]
            names += [
                (_text(interface.find("name")), _text(instance))
                for interface in hal.iterfind("interface")
                for instance in interface.iterfind("instance")
            ]
            found += [
                Instance(hal.get("format", "hidl"), _text(hal.find("name")), *name)
                for name in names
            ]
        return found

    def with_instance(self, instance: Instance, version: int) -> bytes:
        """Return the file with an AIDL instance declared at its end, unless it has that already."""
        if instance.format != "aidl":
            raise ManifestError(
                f"only AIDL instances can be added, and {instance.name} is {instance.format}"
            )
        if instance in self.instances():
            return self._content
        hal = etree.Element("hal", format="aidl")
        fields = {
            "name": instance.package,
            "version": version,
            "fqname": f"{instance.interface}/{instance.name}",
        }
        for tag, text in fields.items():
            etree.SubElement(hal, tag).text = str(text)
        indent = match[1] if (match := _INDENT.search(self._content)) else b"    "
        etree.indent(hal, indent.decode(), level=1)
        newline = b"\r\n" if b"\r\n" in self._content else b"\n"
        block = (indent + etree.tostring(hal) + b"\n").replace(b"\n", newline)

        end = self._root_end()
        before, after = self._content[:end], self._content[end:]
        if not after.startswith(b"</"):
            return before.removesuffix(b"/>") + b">" + newline + block + b"</manifest>" + after
        line_start = len(before.rstrip(b" \t"))
        if before[:line_start].endswith(b"\n"):
            return before[:line_start] + block + before[line_start:] + after
        return before + newline + block + after

    def _root_end(self) -> int:
        """Return where the closing tag starts, or the empty element ends. lxml keeps no offsets."""
        parser, ends = expat.ParserCreate(), []
        # Only with this handler does expat move past an empty element before it reports its end.
        parser.StartElementHandler = lambda *_: None
        parser.EndElementHandler = lambda _: ends.append(parser.CurrentByteIndex)
        parser.Parse(self._content[self._start :], True)
        return self._start + ends[-1]
