"""A whole device's manifest, merged from its files as libvintf merges them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from vintf.errors import ManifestError
from vintf.instances import Declaration, Instance
from vintf.manifest import Hal, Manifest
from vintf.matrix import Matrix, incompatibilities
from vintf.tree import FileTree

_NEWEST_SCHEMA = {31: 4, 32: 4, 33: 5, 34: 7, 35: 8}
_MATRIX_FOLDERS = ("/system/etc/vintf", "/system_ext/etc/vintf", "/product/etc/vintf")


class Severity(StrEnum):
    FATAL = "fatal"  # every HAL is lost, and the board may not boot
    INCOMPATIBLE = "incompatible"  # it boots, and fails the build's check and VTS


@dataclass(frozen=True)
class Finding:
    severity: Severity
    message: str


class DeviceManifest:
    """`files` maps each path to its content, in the order of merging."""

    def __init__(self, files: Mapping[str, bytes], api_level: int | None = None) -> None:
        self.manifests: dict[str, Manifest] = {}
        self.faults: list[str] = []
        self.file_count = len(files)
        self._api_level = api_level
        self._settings: dict[str, tuple[str, str]] = {}
        self._declared: dict[tuple[str, str, str], dict[Instance, Declaration]] = {}
        self._versioned: dict[tuple[str, str, str], str] = {}
        for path, content in files.items():
            try:
                self.manifests[path] = Manifest(content, path)
            except ManifestError as error:
                self.faults.append(str(error))
            else:
                self._merge(self.manifests[path])

    @classmethod
    def of(cls, tree: FileTree, properties: Mapping[str, str]) -> Self:
        """Read the files that a board with these system properties reads."""
        level = properties.get("ro.build.version.sdk", "")
        files = {path: tree.read(path) or b"" for path in _manifest_paths(tree, properties)}
        if not files:
            raise ManifestError("there is no vendor or ODM manifest")
        return cls(files, int(level) if level.isdecimal() else None)

    @property
    def declarations(self) -> list[Declaration]:
        """What is left after overrides."""
        return [each for group in self._declared.values() for each in group.values()]

    def check(self, matrices: Sequence[Matrix] = ()) -> list[Finding]:
        findings = [Finding(Severity.FATAL, fault) for fault in self.faults]
        if matrices and not findings:
            level = self._settings.get("target-level", ("", ""))[0]
            problems = incompatibilities(
                matrices, int(level) if level.isdecimal() else None, self.declarations
            )
            findings += [Finding(Severity.INCOMPATIBLE, problem) for problem in problems]
        return findings

    def _merge(self, manifest: Manifest) -> None:
        source, schema = manifest.source, manifest.schema_version
        newest = _NEWEST_SCHEMA.get(self._api_level or 0)
        if not re.fullmatch(r"\d+\.\d+", schema):
            self.faults.append(f"{source}: <manifest> needs a version such as 1.0, not {schema!r}")
        elif newest and float(schema) > newest:
            self.faults.append(
                f"{source}: this release reads schemas up to {newest}.0, not {schema}"
            )
        for name, value in manifest.settings.items():
            first, where = self._settings.setdefault(name, (value, source))
            if first != value:
                self.faults.append(f"{source}: its {name} is {value}, and that of {where} {first}")
        for hal in manifest.hals():
            where = f"{source}, line {hal.line}"
            if faults := [f"{where}: {fault}" for fault in hal.faults()]:
                self.faults += faults
            else:
                self._add(hal, where)

    def _add(self, hal: Hal, where: str) -> None:
        if hal.overrides:
            keys = [(hal.package, hal.format, major) for major in hal.majors]
            if not hal.versions and not hal.declarations:
                keys = [key for key in (*self._declared, *self._versioned) if key[0] == hal.package]
            for key in keys:
                self._declared.pop(key, None)
                self._versioned.pop(key, None)
        for version in hal.versions if hal.format != "aidl" else ():
            key = hal.package, hal.format, version.partition(".")[0]
            if key in self._versioned:
                self.faults.append(
                    f"{where}: {hal.package} {version} conflicts with the same major version "
                    f"at {self._versioned[key]}"
                )
            self._versioned[key] = where
        for each in hal.declarations:
            group = self._declared.setdefault((hal.package, hal.format, each.major), {})
            first = group.setdefault(each.instance, each)
            if first not in hal.declarations:
                self.faults.append(
                    f"{where}: {each} is declared at {first.source}, line {first.line} too"
                )


def _manifest_paths(tree: FileTree, properties: Mapping[str, str]) -> list[str]:
    def first(folders: Iterable[str], sku: str | None) -> list[str]:
        names = [f"manifest_{sku}.xml"] * bool(sku) + ["manifest.xml"]
        paths = (f"{folder}/{name}" for folder in folders for name in names)
        return next(([path] for path in paths if tree.read(path) is not None), [])

    vendor = first(["/vendor/etc/vintf"], properties.get("ro.boot.product.vendor.sku"))
    odm = first(["/odm/etc/vintf", "/odm/etc"], properties.get("ro.boot.product.hardware.sku"))
    if not vendor and not odm:
        return first(["/vendor"], None)
    fragments = tree.files("/vendor/etc/vintf/manifest") if vendor else []
    return [*vendor, *fragments, *odm, *tree.files("/odm/etc/vintf/manifest")]


def framework_matrices(tree: FileTree) -> list[Matrix]:
    paths = (path for folder in _MATRIX_FOLDERS for path in tree.files(folder))
    return [
        Matrix(tree.read(path) or b"", path) for path in paths if "/compatibility_matrix" in path
    ]
