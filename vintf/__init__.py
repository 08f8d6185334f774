"""Android's VINTF manifests as documents. Nothing here talks to a board."""

from vintf.manifest import Instance, Manifest, ManifestError, nnapi_instance

__all__ = ["Instance", "Manifest", "ManifestError", "nnapi_instance"]
