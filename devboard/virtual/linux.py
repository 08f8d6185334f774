"""The Linux calls that Python 3.11 lacks."""

import ctypes
import os
import platform
import signal
from pathlib import Path

NEW_MOUNTS, NEW_USER, NEW_PIDS = 0x20000, 0x10000000, 0x20000000

_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE, _RELATIME = 1, 32, 4096, 16384, 1 << 18, 1 << 21
# A user namespace may not clear these. statvfs() and mount() number them alike.
_LOCKED = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC | os.ST_NOATIME | os.ST_NODIRATIME
_DETACH = 2
_SET_PARENT_DEATH_SIGNAL = 1
_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41}

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, action: str) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), f"cannot {action}: {os.strerror(ctypes.get_errno())}")


def die_with_parent() -> None:
    _check(_libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL, 0, 0, 0), "follow the parent")


def become(user: int, namespaces: int = 0) -> None:
    """Enter a new user namespace, and any others, as `user`."""
    outer = {"uid_map": os.getuid(), "gid_map": os.getgid()}
    _check(_libc.unshare(NEW_USER | namespaces), "create a user namespace")
    Path("/proc/self/setgroups").write_text("deny")
    for name, number in outer.items():
        Path("/proc/self", name).write_text(f"{user} {number} 1")


def mount(source: str | Path, target: Path, kind: str = "", flags: int = 0) -> None:
    names = os.fsencode(source), os.fsencode(target), kind.encode()
    _check(_libc.mount(*names, ctypes.c_ulong(flags), None), f"mount {target}")


def keep_mounts_private() -> None:
    mount("", Path("/"), flags=_RECURSIVE | _PRIVATE)


def bind(source: Path, target: Path, *, writable: bool) -> None:
    mount(source, target, flags=_BIND | _RECURSIVE)
    if not writable:
        set_writable(target, False)


def set_writable(target: Path, writable: bool) -> None:
    now = os.statvfs(target).f_flag
    kept = now & _LOCKED | (_RELATIME if now & os.ST_RELATIME else 0)
    mount("", target, flags=_REMOUNT | _BIND | kept | (0 if writable else _READ_ONLY))


def switch_root(root: Path) -> None:
    """Make a mount the root. After chroot() instead, no further user namespace could be made."""
    os.chdir(root)
    _check(_libc.syscall(_PIVOT_ROOT[platform.machine()], b".", b"."), "switch the root")
    _check(_libc.umount2(b".", _DETACH), "detach the host's root")
    os.chdir("/")
