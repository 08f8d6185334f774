"""Linux as Yocto, Debian and Ubuntu make it. nnsl works there as the user who logs in."""

import os
import re
import shlex
from collections.abc import Callable
from pathlib import PurePosixPath

from devboard.bundle import linux_abi
from devboard.command import BoardPath
from devboard.errors import BoardError, LockedError
from devboard.paths import BoardPaths
from devboard.systems.base import BoardInfo, System
from devboard.transports import Transport

# Prints lines of NAME=VALUE, as /etc/os-release has them. Yocto's /etc/version dates the image.
_DESCRIBE = """
cat /etc/os-release 2>/dev/null || cat /usr/lib/os-release 2>/dev/null; echo
show() { value=; [ ! -r "$2" ] || value=$(tr '\\0\\n' '  ' <"$2"); echo "$1=$value"; }
show image /etc/version
show model /proc/device-tree/model
show compatible /proc/device-tree/compatible
show product /sys/class/dmi/id/product_name
show maker /sys/class/dmi/id/sys_vendor
echo "kernel=$(uname -r -m)"
echo loaders= /lib/ld-linux-*
"""
# An arm64 kernel may run a 32-bit system, or both kinds of program.
_ARM_LOADERS = {"/lib/ld-linux-aarch64.so.1": "aarch64", "/lib/ld-linux-armhf.so.3": "armv7l"}
# Small images have neither getconf nor ldd, but the library states its own version.
_GLIBC = """
for file in /lib/libc.so.6 /lib64/libc.so.6 /usr/lib/libc.so.6 /lib/*-linux-gnu*/libc.so.6; do
  [ ! -f "$file" ] || { grep -a -m 1 'GNU C Library.* version [0-9]' "$file" && exit; }
done
"""
_GLIBC_VERSION = re.compile(r"GNU C Library.* version (\d+)\.(\d+)")

# Prints where the deployment goes by default, where it goes if the user has named the folder $1,
# and the type of the file system that it is on. A place that is in use comes first, so that the
# answer stays the same after a remount. A read-only root often includes the home folder. The other
# places are shared, so there the name has the user's id, and must not be another user's already.
_PLACES = """
user=$(id -u) default=
mount_of() {
  real=$(cd "$1" && pwd -P) awk '{ point = $2; gsub(/\\\\040/, " ", point); sub(/\\/$/, "", point) }
    index(ENVIRON["real"] "/", point "/") == 1 && length(point) >= longest {
      longest = length(point); found = $3 " ," $4 "," }
    END { print found }' /proc/mounts
}
is_usable() {
  [ -d "$1" ] && [ -w "$1" ] || return
  case $(mount_of "$1") in *,ro,* | *,noexec,*) return 1 ;; esac
}
is_ours() { for path in "$1" "$1"-*; do [ ! -e "$path" ] || [ -O "$path" ] || return; done; }
for wanted in used usable; do
  for place in "${HOME%/}" /var/lib /data /opt /var/tmp /tmp /dev/shm; do
    case $place in "" | *[:\\;$]*) continue ;; "${HOME%/}") work=$place/.nnsl ;;
      *) work=$place/.nnsl-$user; is_ours "$work" || continue ;; esac
    case $wanted in
      used) [ -e "$work-journal" ] || [ -e "$work-lease" ] || continue ;;
      usable) is_usable "$place" || continue ;;
    esac
    default=$work; break 2
  done
done
work=$default
if [ -n "$1" ]; then
  work=
  if is_usable "$1" || [ -e "$1/.nnsl-journal" ]; then work=$(cd "$1" && pwd)/.nnsl; fi
fi
printf '%s\\n' "$default" "$work"
[ -z "$work" ] || mount_of "${work%/*}"
"""
_IN_MEMORY = ("tmpfs", "ramfs", "rootfs")
# sshd starts early, so the drivers and FastRPC's daemon may not be up yet. systemd says "degraded"
# if any unit has failed, which is common and harmless. A unit that never finishes starting, such as
# one that waits for a second network, must not keep the board from being used.
_BOOTED = """{
case $(systemctl is-system-running 2>/dev/null) in
  stopping) false ;;
  initializing | starting) read -r up _ </proc/uptime; [ "${up%.*}" -ge 120 ] ;;
esac; }"""
_REBOOT = 'if [ "$(id -u)" = 0 ]; then reboot; else reboot || sudo -n reboot; fi'


class LinuxSystem(System):
    """Linux without Android. `folder` is where the user wants nnsl's files, if anywhere."""

    def __init__(self, transport: Transport, folder: str | None = None) -> None:
        super().__init__(transport)
        self._folder = folder

    def info(self) -> BoardInfo:
        """Describe the board from /etc/os-release, its device tree and its kernel."""
        lines = self.transport.script(_DESCRIBE).text.splitlines()
        values = {name: value.strip(" \"'") for name, _, value in (x.partition("=") for x in lines)}
        release, _, machine = values["kernel"].rpartition(" ")
        loaders = values["loaders"].split() if machine.startswith(("aarch64", "arm")) else []
        machines = [kind for loader, kind in _ARM_LOADERS.items() if loader in loaders]
        build = values.get("PRETTY_NAME"), values.get("BUILD_ID"), values["image"]
        is_qemu = "linux,dummy-virt" in values["compatible"] or values["maker"] == "QEMU"
        return BoardInfo(
            serial=self.transport.name,
            kind="virtual" if is_qemu else "hardware",
            model=values["model"] or values["product"],
            fingerprint=", ".join(filter(None, [*build, f"Linux {release}"])),
            api_level=0,
            abis=tuple(map(linux_abi, machines or [machine])),
            debuggable=False,
        )

    def paths(self) -> BoardPaths:
        """Return paths in the user's folder, or in the first place that can hold programs."""
        answer = os.fsdecode(self.transport.script(_PLACES, self._folder or "").stdout)
        default, work, mount = answer.split("\n")[:3]
        if not work:
            wanted = self._folder or "the home folder, /var/lib, /data, /opt, /var/tmp or /tmp"
            raise BoardError(
                f"{self.transport.name} cannot keep programs in {wanted}. Name a folder that "
                "exists, is writable and is not mounted noexec, as in ssh://HOST/FOLDER"
            )
        lease = PurePosixPath(f"{default or work}-lease")
        return BoardPaths(PurePosixPath(work), lease, mount.partition(" ")[0] in _IN_MEMORY)

    def page_size(self) -> int:
        """Return the size of a memory page, as the kernel shows it for any mapping."""
        command = ["grep", "-m", "1", "^KernelPageSize:", "/proc/self/smaps"]
        words = self.transport.run(command, check=False).text.split()
        return int(words[1]) * 1024 if words else 4096

    def glibc_version(self) -> tuple[int, int] | None:
        """Return the version of the board's glibc, or None if it has another C library."""
        found = _GLIBC_VERSION.search(self.transport.script(_GLIBC, check=False).text)
        return (int(found[1]), int(found[2])) if found else None

    def root(self) -> None:
        """Do nothing if the user is root. nnsl does not raise a user's rights on Linux."""
        if not self.is_root():
            raise LockedError(f"this needs root on {self.transport.name}, so log in as root")

    def make_writable(
        self, folder: BoardPath, before_reboot: Callable[[], None] = lambda: None
    ) -> None:
        """Do nothing if the folder is writable. nnsl remounts nothing on Linux."""
        if self.transport.run(["test", "-w", folder], check=False).status:
            name = self.transport.name
            raise LockedError(f"{shlex.quote(str(folder))} is not writable on {name}")

    def _request_reboot(self) -> None:
        # A command that the shutdown has ended has a signal's status.
        if 0 < (result := self.transport.script(_REBOOT, check=False)).status < 128:
            raise LockedError(f"{self.transport.name} refuses to reboot: {result.message}")

    def _boot_test(self) -> str:
        return _BOOTED
