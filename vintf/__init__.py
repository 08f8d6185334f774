"""Android's VINTF manifests and linker config as documents. Nothing here talks to a board."""

from vintf.device import DeviceManifest, Finding, Severity
from vintf.errors import DocumentError, LinkerError, ManifestError
from vintf.instances import Declaration, Instance, aidl_version, nnapi_instance
from vintf.linker_config import Edit, LinkerConfig
from vintf.manifest import Form, Manifest
from vintf.tree import FileTree, FolderTree, OverlayTree

__all__ = [
    "Declaration",
    "DeviceManifest",
    "DocumentError",
    "Edit",
    "FileTree",
    "Finding",
    "FolderTree",
    "Form",
    "Instance",
    "LinkerConfig",
    "LinkerError",
    "Manifest",
    "ManifestError",
    "OverlayTree",
    "Severity",
    "aidl_version",
    "nnapi_instance",
]
