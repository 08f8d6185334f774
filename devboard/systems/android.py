"""Android: system properties, and root and remounting as adbd offers them."""

import re
from collections.abc import Callable

from devboard.command import BoardPath
from devboard.errors import LockedError
from devboard.paths import ANDROID_PATHS, BoardPaths
from devboard.systems.base import BoardInfo, System
from devboard.transports import AdbTransport

_PROPERTY = re.compile(r"^\[([^]\n]+)\]: \[(.*?)\]\r?$", re.MULTILINE | re.DOTALL)
_VIRTUAL_PROPERTIES = ("ro.hardware.virtual_device", "ro.boot.qemu", "ro.kernel.qemu")
# It ignores a hang-up, so that a broken connection cannot leave the file behind.
_TRY_WRITING = 'trap "" HUP; touch "$1" && rm "$1"'
_ADBD_RESTART_SECONDS = 60
_VERITY_STEPS = (
    "Unlock the bootloader (`fastboot flashing unlock`, which wipes /data), and run `adb root`, "
    "`adb disable-verity` and `adb reboot`. If that does not last, run `fastboot --disable-verity "
    "--disable-verification flash vbmeta vbmeta.img`"
)


class AndroidSystem(System):
    """Android, which needs adb: only adbd can give root and remount the system's partitions."""

    transport: AdbTransport

    def __init__(self, transport: AdbTransport) -> None:
        super().__init__(transport)

    def properties(self) -> dict[str, str]:
        """Return the system properties that adbd's current user may read."""
        return dict(_PROPERTY.findall(self.transport.run(["getprop"]).text))

    def set_property(self, name: str, value: str) -> None:
        """Set a system property. A refusal is a CommandError."""
        self.transport.run(["setprop", name, value])

    def info(self) -> BoardInfo:
        """Describe the board from its system properties."""
        values = self.properties()
        virtual = any(values.get(name) == "1" for name in _VIRTUAL_PROPERTIES)
        return BoardInfo(
            serial=self.transport.serial,
            kind="virtual" if virtual else "hardware",
            model=values.get("ro.product.model", ""),
            fingerprint=values.get("ro.build.fingerprint", ""),
            api_level=int(values.get("ro.build.version.sdk") or "0"),
            abis=tuple(values.get("ro.product.cpu.abilist", "").split(",")),
            debuggable=values.get("ro.debuggable") == "1",
        )

    def paths(self) -> BoardPaths:
        """Return paths in /data/local/tmp, where the shell user may write and run programs."""
        return ANDROID_PATHS

    def page_size(self) -> int:
        """Return the size of a memory page."""
        return int(self.transport.run(["getconf", "PAGE_SIZE"]).text)

    def enforces_selinux(self) -> bool:
        """Say whether SELinux denies what its policy forbids. Otherwise it only logs that."""
        return self.transport.run(["getenforce"]).text == "Enforcing"

    def root(self) -> None:
        """Restart adbd as root unless it is. That ends every process that adbd has started."""
        if self.is_root():
            return
        answer = self.transport.request("root:")
        if "cannot run as root" in answer or "disabled" in answer:
            raise LockedError(f"{self.transport.name} refuses root: {answer}")
        self._wait_until(self.is_root, _ADBD_RESTART_SECONDS, "come back as root")

    def unroot(self) -> None:
        """Restart adbd as the shell user unless it is. That ends its processes too."""
        if self.is_root():
            self.transport.request("unroot:")
            self._wait_until(
                lambda: not self.is_root(), _ADBD_RESTART_SECONDS, "come back as the shell user"
            )

    def make_writable(
        self, folder: BoardPath, before_reboot: Callable[[], None] = lambda: None
    ) -> None:
        """Become root and remount, with the reboot that a first remount needs."""
        for may_reboot in (True, False):
            self.root()
            answer = " ".join(self.transport.request("remount:").split())
            # adb's own status is 0 even if a reboot is still needed, so only a write is proof.
            if not self.transport.script(_TRY_WRITING, f"{folder}/.nnsl-probe", check=False).status:
                return
            problem = f"{folder} stays read-only on {self.transport.name}"
            if "reboot" not in answer.lower():
                raise LockedError(f"{problem}: {answer}")
            if not may_reboot:
                raise LockedError(
                    f"{problem}, since verity is still on after a reboot. {_VERITY_STEPS}"
                )
            before_reboot()
            self.reboot()

    def _request_reboot(self) -> None:
        self.transport.request("reboot:")

    def _boot_test(self) -> str:
        return '[ "$(getprop sys.boot_completed)" = 1 ]'
