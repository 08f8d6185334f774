"""One file of a device manifest. An edit leaves every other byte as it was."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from lxml import etree

from vintf.document import Document, Element, text_of
from vintf.errors import ManifestError
from vintf.instances import Declaration, Instance

_FQNAME = re.compile(r"(?:@(?P<version>[^:]*)::)?(?P<interface>[^/]*)/?(?P<name>.*)", re.DOTALL)
_VERSION = {"aidl": re.compile(r"[1-9]\d*"), "hidl": re.compile(r"\d+\.\d+")}


class Form(StrEnum):
    """How an instance is written."""

    FQNAME = "fqname"
    INTERFACE = "interface"


@dataclass(frozen=True)
class Hal:
    """A `<hal>` element. `versions` are those of its `<version>` tags."""

    format: str
    package: str
    versions: list[str]
    transport: str
    overrides: bool
    declarations: list[Declaration]
    line: int

    @property
    def majors(self) -> set[str]:
        if self.format == "aidl":
            return {""}
        versions = [*self.versions, *(each.version for each in self.declarations)]
        return {version.partition(".")[0] for version in versions}

    def faults(self) -> Iterator[str]:
        """Yield what makes libvintf refuse it."""
        if not self.package:
            yield "a <hal> has no <name>"
        if self.format not in ("aidl", "hidl", "native"):
            yield f"{self.package} has the unknown format {self.format!r}"
        if self.format == "hidl" and self.declarations and not self.transport:
            yield f"{self.package} is HIDL, and has no <transport>"
        if self.format == "aidl" and len(self.versions) > 1:
            yield f"{self.package} is AIDL, and has more than one <version>"
        for each in self.declarations if self.format in _VERSION else ():
            if not (each.instance.interface and each.instance.name):
                yield f"{self.package} has an instance that is not INTERFACE/NAME"
            elif not _VERSION[self.format].fullmatch(each.version):
                yield f"{each.instance} has the version {each.version!r}, unfit for {self.format}"


class Manifest:
    """`source` names the file in messages."""

    def __init__(self, content: bytes, source: str = "the manifest") -> None:
        self._document = Document(content, source)
        self.content, self.source, self._root = content, source, self._document.root
        if self._root.tag != "manifest" or self._root.get("type") != "device":
            raise ManifestError(f'{source} is not a <manifest type="device">')

    @property
    def schema_version(self) -> str:
        return self._root.get("version", "")

    @property
    def settings(self) -> dict[str, str]:
        """What the files of one device must agree on, as far as this one says."""
        kernel = self._root.find("kernel")
        values = {
            "target-level": self._root.get("target-level"),
            "sepolicy version": text_of(self._root.find("sepolicy/version")),
            "kernel target-level": None if kernel is None else kernel.get("target-level"),
        }
        return {name: value for name, value in values.items() if value}

    def hals(self) -> list[Hal]:
        return [self._read_hal(element) for element in self._root.iterfind("hal")]

    def declarations(self) -> list[Declaration]:
        return [each for hal in self.hals() for each in hal.declarations]

    def instances(self) -> list[Instance]:
        return [each.instance for each in self.declarations()]

    def with_instance(
        self, instance: Instance, version: int | str, form: Form = Form.FQNAME
    ) -> bytes:
        """Return the file with an instance declared, unless it has that already."""
        wanted = Declaration(instance, str(version), self.source, 0)
        if not _VERSION[instance.format].fullmatch(wanted.version):
            raise ManifestError(f"{wanted.version!r} is no version for {instance.format}")
        if any((d.instance, d.major) == (instance, wanted.major) for d in self.declarations()):
            return self.content
        if form is Form.INTERFACE and instance.format == "hidl":
            # Two <version> tags with one major conflict, so it must join the one that is there.
            for element in self._root.iterfind("hal"):
                hal = self._read_hal(element)
                majors = [each.partition(".")[0] for each in hal.versions]
                if (hal.format, hal.package) == (
                    "hidl",
                    instance.package,
                ) and wanted.major in majors:
                    return self._joined(element, hal, wanted)
        return self._document.appended(self._root, _new_hal(wanted, form))

    def without_instance(self, instance: Instance) -> bytes:
        """Return the file without an instance, in any form and at any version."""
        manifest = self
        while (element := manifest._removable(instance)) is not None:
            manifest = Manifest(manifest._document.without(element), self.source)
        return manifest.content

    def _joined(self, element: Element, hal: Hal, wanted: Declaration) -> bytes:
        if hal.versions != [wanted.version]:
            raise ManifestError(
                f"{self.source}, line {hal.line}: version {', '.join(hal.versions)} of "
                f"{hal.package} would conflict with {wanted.version}; use the fqname form"
            )
        interface = _new_interface(wanted.instance)
        for other in element.iterfind("interface"):
            if text_of(other.find("name")) == wanted.instance.interface:
                return self._document.appended(other, interface[1])
        return self._document.appended(element, interface)

    def _removable(self, instance: Instance) -> Element | None:
        """Return the largest element that declares the instance, and does nothing else."""
        for hal in self._root.iterfind("hal"):
            named = list(_named_instances(hal))
            for element, _ in (each for each in named if each[1] == instance):
                if len(named) == 1 and hal.get("override") != "true":
                    return hal
                parent = element.getparent()
                assert parent is not None
                is_last = parent is not hal and len(parent.findall("instance")) == 1
                return parent if is_last else element
        return None

    def _read_hal(self, hal: Element) -> Hal:
        kind = hal.get("format", "hidl")
        versions = [text_of(each) for each in hal.iterfind("version")]
        found: dict[tuple[Instance, str], Declaration] = {}
        for element, instance in _named_instances(hal):
            own = _fqname(element)["version"] if element.tag == "fqname" else None
            if kind == "aidl":
                each_version = [f"@{own}"] if own else versions[:1] or ["1"]
            else:
                each_version = [own or ""] if element.tag == "fqname" else versions
            for version in each_version:
                line = self._document.line_of(element)
                found.setdefault(
                    (instance, version), Declaration(instance, version, self.source, line)
                )
        return Hal(
            kind,
            text_of(hal.find("name")),
            versions,
            text_of(hal.find("transport")),
            hal.get("override") == "true",
            list(found.values()),
            self._document.line_of(hal),
        )


def _fqname(element: Element) -> re.Match[str]:
    match = _FQNAME.fullmatch(text_of(element))
    assert match  # any text matches
    return match


def _named_instances(hal: Element) -> Iterator[tuple[Element, Instance]]:
    kind, package = hal.get("format", "hidl"), text_of(hal.find("name"))
    for element in hal.iterfind("fqname"):
        yield element, Instance(kind, package, *_fqname(element).group("interface", "name"))
    for interface in hal.iterfind("interface"):
        name = text_of(interface.find("name"))
        for element in interface.iterfind("instance"):
            yield element, Instance(kind, package, name, text_of(element))


def _new_interface(instance: Instance) -> Element:
    interface = etree.Element("interface")
    etree.SubElement(interface, "name").text = instance.interface
    etree.SubElement(interface, "instance").text = instance.name
    return interface


def _new_hal(wanted: Declaration, form: Form) -> Element:
    instance, is_hidl = wanted.instance, wanted.instance.format == "hidl"
    hal = etree.Element("hal", format=instance.format)
    etree.SubElement(hal, "name").text = instance.package
    if is_hidl:
        etree.SubElement(hal, "transport").text = "hwbinder"
    if form is Form.INTERFACE or not is_hidl:
        etree.SubElement(hal, "version").text = wanted.version
    if form is Form.INTERFACE:
        hal.append(_new_interface(instance))
    else:
        prefix = f"@{wanted.version}::" if is_hidl else ""
        etree.SubElement(hal, "fqname").text = f"{prefix}{instance.interface}/{instance.name}"
    return hal
