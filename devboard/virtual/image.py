"""The files of a new virtual board: an Android 14 userdebug build, changed by its profile."""

import json
import platform
import uuid
from collections.abc import Mapping
from pathlib import Path

from devboard.virtual.commands import install_commands
from devboard.virtual.profiles import TRAITS, Profile

_FOLDERS = """
    apex data/local/tmp data/tombstones data/vendor dev etc linkerconfig metadata odm/etc proc
    system/bin system/etc system/lib64 vendor/bin/hw vendor/etc/init vendor/etc/vintf/manifest
    vendor/lib64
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

# The board's C library is the host's, wherever its distribution keeps it.
_HOST_LIBRARIES = f"/lib/{platform.machine()}-linux-gnu:/usr/lib64:/usr/lib"
_LINKER_CONFIG = f"""\
dir.system = /system/bin/
dir.vendor = /vendor/bin/
dir.unrestricted = /data/local/tmp
[system]
additional.namespaces = com_android_i18n,com_android_os_statsd
namespace.default.isolated = true
namespace.default.search.paths = /system/${{LIB}}:{_HOST_LIBRARIES}
namespace.com_android_i18n.search.paths = /apex/com.android.i18n/${{LIB}}
namespace.com_android_os_statsd.search.paths = /apex/com.android.os.statsd/${{LIB}}
[vendor]
namespace.default.isolated = true
namespace.default.search.paths = /odm/${{LIB}}
namespace.default.search.paths += /vendor/${{LIB}}
namespace.default.search.paths += {_HOST_LIBRARIES}
namespace.default.permitted.paths = /odm:/vendor
[unrestricted]
namespace.default.search.paths = /system/${{LIB}}:/vendor/${{LIB}}:{_HOST_LIBRARIES}
"""


def create_image(root: Path, profile: Profile, properties: Mapping[str, str]) -> None:
    traits = TRAITS[profile]
    every_property = {
        "ro.build.fingerprint": f"nnsl/{profile}/virtual:14/{uuid.uuid4().hex[:12]}:test-keys",
        "ro.build.type": "userdebug",
        "ro.build.version.release": "14",
        "ro.build.version.sdk": "34",
        "ro.debuggable": "1",
        "ro.hardware.virtual_device": "1",
        # It runs this machine's programs, and not the NDK's.
        "ro.product.cpu.abilist": f"linux-{platform.machine()}",
        "ro.product.model": f"nnsl virtual board ({profile})",
        **traits.properties,
        **properties,
    }
    files = {
        "vendor/etc/vintf/manifest.xml": _MANIFEST,
        "system/etc/ld.config.txt": _LINKER_CONFIG,
        "system/etc/properties.json": json.dumps(every_property),
        "system/etc/kernel.log": traits.kernel_log,
        "system/etc/device_nodes": " ".join(traits.device_nodes),
        # Bionic has these built in; the host's C library looks them up.
        "etc/passwd": "root:x:0:0::/:/bin/sh\nshell:x:2000:2000::/:/bin/sh\n",
        "etc/group": "root:x:0:\nshell:x:2000:\n",
        **traits.files,
    }
    for folder in _FOLDERS.split():
        (root / folder).mkdir(parents=True)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    install_commands(root / "system/bin")
