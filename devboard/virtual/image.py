"""The files of a new virtual board: an Android 14 userdebug build."""

import json
import platform
import shutil
import subprocess
import uuid
from pathlib import Path

_FOLDERS = """
    data/local/tmp data/vendor dev etc linkerconfig metadata proc system/bin system/etc
    vendor/bin/hw vendor/etc/init vendor/etc/vintf/manifest vendor/lib64
"""

_MANIFEST = """\
<manifest version="7.0" type="device" target-level="8">
    <hal format="aidl">
        <name>android.hardware.health</name>
        <version>2</version>
        <fqname>IHealth/default</fqname>
    </hal>
    <sepolicy>
        <version>34.0</version>
    </sepolicy>
</manifest>
"""

_LINKER_CONFIG = """\
dir.system = /system/bin/
dir.vendor = /vendor/bin/
dir.unrestricted = /data/local/tmp
[system]
namespace.default.isolated = true
namespace.default.search.paths = /system/${LIB}
[vendor]
namespace.default.isolated = true
namespace.default.search.paths = /odm/${LIB}
namespace.default.search.paths += /vendor/${LIB}
[unrestricted]
namespace.default.search.paths = /system/${LIB}:/vendor/${LIB}
"""

_COMMANDS = {
    "getprop": """\
cd /dev/__properties__
if [ $# = 0 ]; then
  for name in *; do read -r value <"$name"; printf '[%s]: [%s]\\n' "$name" "$value"; done
elif [ -f "$1" ]; then cat "$1"; else printf '%s\\n' "$2"; fi
""",
    "setprop": """\
case $1 in ro.* | */*) echo "Failed to set property '$1' to '$2'." >&2; exit 1 ;; esac
printf '%s\\n' "$2" >"/dev/__properties__/$1"
""",
    "service": """\
[ "$1" = list ] || { echo "service: this board knows only 'list'" >&2; exit 10; }
for socket in /dev/socket/nnsl-shim/*.socket; do
  name=${socket##*/}
  [ ! -S "$socket" ] || echo "0\tandroid.hardware.neuralnetworks.IDevice/${name%.socket}: []"
done
""",
    # There are no labels here, so it only checks its arguments.
    "restorecon": 'ls -d -- "$@" >/dev/null\n',
}

_SYSTEM_PATH = "/usr/bin:/bin"


def create_image(root: Path) -> None:
    for folder in _FOLDERS.split():
        (root / folder).mkdir(parents=True)
    (root / "vendor/etc/vintf/manifest.xml").write_text(_MANIFEST)
    (root / "system/etc/ld.config.txt").write_text(_LINKER_CONFIG)
    # Bionic has these built in; the host's C library looks them up.
    (root / "etc/passwd").write_text("root:x:0:0::/:/bin/sh\nshell:x:2000:2000::/:/bin/sh\n")
    (root / "etc/group").write_text("root:x:0:\nshell:x:2000:\n")
    build = uuid.uuid4().hex[:12]
    properties = {
        "ro.build.fingerprint": f"nnsl/virtual/virtual:14/{build}:userdebug/test-keys",
        "ro.build.type": "userdebug",
        "ro.build.version.release": "14",
        "ro.build.version.sdk": "34",
        "ro.debuggable": "1",
        "ro.hardware.virtual_device": "1",
        # It runs this machine's programs, and not the NDK's.
        "ro.product.cpu.abilist": f"linux-{platform.machine()}",
        "ro.product.model": "nnsl virtual board",
    }
    (root / "system/etc/properties.json").write_text(json.dumps(properties))
    _install_commands(root / "system/bin")


def _install_commands(folder: Path) -> None:
    """Android has mksh and toybox. Where those are not installed, the host's commands stand in."""
    (folder / "sh").symlink_to(shutil.which("mksh", path=_SYSTEM_PATH) or "/bin/sh")
    for name, source in _COMMANDS.items():
        (folder / name).write_text(f"#!/system/bin/sh\n{source}")
        (folder / name).chmod(0o755)
    if toybox := shutil.which("toybox", path=_SYSTEM_PATH):
        (folder / "toybox").symlink_to(toybox)
        for name in subprocess.check_output([toybox], text=True).split():
            (folder / name).symlink_to("toybox")


def search_path(root: Path) -> str:
    has_toybox = (root / "system/bin/toybox").is_symlink()
    return "/system/bin:/vendor/bin" + ("" if has_toybox else f":{_SYSTEM_PATH}")
