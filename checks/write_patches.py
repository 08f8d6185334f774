"""Writes the patch that adds the service to an AOSP tree: `python -m checks.write_patches`."""

import re
from pathlib import Path

PROJECT = Path(__file__).parents[1]
PATCH = PROJECT / "patches/0001-add-the-nnsl-service.patch"

_HEADING = """\
Subject: Add nnsl-service, which serves any support library through the shim

It is written from nnsl's sources by `python -m checks.write_patches`.
---
"""


def service_files() -> dict[str, Path]:
    """Return what Android.bp builds and all that this includes, by its path in the patch."""
    android = PROJECT / "service/android"
    listed = re.findall(r'"([\w/-]+\.(?:cpp|rc|xml))"', (android / "Android.bp").read_text())
    paths = [*(PROJECT / name for name in listed), *android.glob("sepolicy/*")]
    for path in paths:
        # Soong's build has no socket mode.
        text = re.sub(r"#ifdef NNSL_HAS_SOCKET.*?#endif", "", path.read_text(), flags=re.DOTALL)
        for name in re.findall(r'#include "(.+)"', text):
            places = (PROJECT / folder / name for folder in ("", "sl", "sl/include"))
            if (header := next(filter(Path.exists, places))) not in paths:
                paths.append(header)
    files = {str(path.relative_to(PROJECT)): path for path in sorted(paths)}
    return {"Android.bp": android / "Android.bp"} | files


def patch_text() -> str:
    parts = [_HEADING]
    for name, path in service_files().items():
        lines, target = path.read_text().splitlines(), f"driver/nnsl/{name}"
        parts += [
            f"diff --git a/{target} b/{target}\nnew file mode 100644\n",
            f"--- /dev/null\n+++ b/{target}\n@@ -0,0 +1,{len(lines)} @@\n",
            *(f"+{line}\n" for line in lines),
        ]
    return "".join(parts)


if __name__ == "__main__":
    PATCH.write_text(patch_text())
