"""VINTF manifests as documents."""
