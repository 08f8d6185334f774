"""One boot of the virtual board, in namespaces of its own: its mounts, and its first process."""

import json
import os
import shutil
import signal
import socket
import sys
import traceback
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path

from devboard.virtual import linux
from devboard.virtual.adbd import Adbd, Restart
from devboard.virtual.faults import Fault
from devboard.virtual.partitions import Partitions
from devboard.virtual.service_manager import BadManifestError, declared_instances, started_by_init

SHELL_USER = 2000
# Long after adbd first answers, for a tool that does not wait.
_BOOT_SECONDS = 0.3
_HOST_FOLDERS = ("usr", "bin", "lib", "lib64", "etc/alternatives")
_PROPERTIES = Path("/dev/__properties__")


def fork(work: Callable[[], int]) -> int:
    """Run `work` in a child that dies with this process, and return the child's id."""
    if child := os.fork():
        return child
    status = 1
    try:
        linux.die_with_parent()
        status = work()
    except OSError as error:
        print(error.strerror or error, file=sys.stderr, flush=True)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(status)


def wait_for(child: int) -> int:
    """Return a child's exit status. Orphans that end meanwhile are reaped."""
    while (ended := os.wait())[0] != child:
        pass
    return os.waitstatus_to_exitcode(ended[1])


def boot(root: Path, listener: socket.socket) -> int:
    """Run the board until it reboots, which ends every process on it."""
    linux.become(0, linux.NEW_MOUNTS | linux.NEW_PIDS)
    return wait_for(fork(lambda: _init(root, listener)))


def _init(root: Path, listener: socket.socket) -> int:
    _mount(root)
    partitions = Partitions()
    _start_services()

    def adbd(as_root: bool) -> int:
        if not as_root:
            linux.become(SHELL_USER)
        return Adbd(listener, partitions).serve()

    status: int = Restart.AS_SHELL
    while status in (Restart.AS_SHELL, Restart.AS_ROOT):
        status = wait_for(fork(partial(adbd, status == Restart.AS_ROOT)))
    return status


def _mount(root: Path) -> None:
    linux.keep_mounts_private()
    linux.bind(root, root, writable=True)
    for name in _HOST_FOLDERS:
        if Path("/", name).is_dir():
            (root / name).mkdir(parents=True, exist_ok=True)
            linux.bind(Path("/", name), root / name, writable=False)
    for name in ("dev", "linkerconfig"):
        linux.mount("tmpfs", root / name, "tmpfs")
    for name in ("null", "zero", "random", "urandom"):
        (root / "dev" / name).touch()
        linux.bind(Path("/dev", name), root / "dev" / name, writable=True)
    try:
        linux.mount("proc", root / "proc", "proc")
    except PermissionError:
        # A container that hides parts of /proc allows no fresh one.
        linux.bind(Path("/proc"), root / "proc", writable=True)
    linux.bind(root / "proc/sys", root / "proc/sys", writable=False)
    (root / "dev/boot_id").write_text(f"{uuid.uuid4()}\n")
    linux.bind(root / "dev/boot_id", root / "proc/sys/kernel/random/boot_id", writable=False)
    for name in Partitions.NAMES:
        linux.bind(root / name, root / name, writable=False)
    linux.switch_root(root)


def _start_services() -> None:
    shutil.copyfile("/system/etc/ld.config.txt", "/linkerconfig/ld.config.txt")
    _PROPERTIES.mkdir()
    properties = json.loads(Path("/system/etc/properties.json").read_text())
    for name, value in properties.items():
        (_PROPERTIES / name).write_text(f"{value}\n")
    for name in ("logcat", *Path("/system/etc/device_nodes").read_text().split()):
        Path("/dev", name).touch()
    shim = Path("/dev/socket/nnsl-shim")
    shim.mkdir(parents=True)
    signal.signal(signal.SIGUSR1, lambda *_: os._exit(Restart.BOARD))
    try:
        declared = declared_instances(properties)
    except BadManifestError as error:
        print(f"the boot hangs on its manifest: {error}", file=sys.stderr, flush=True)
        return
    (shim / "declared").write_text("".join(f"{name}\n" for name in declared))
    for name in started_by_init():
        if f"android.hardware.neuralnetworks.IDevice/{name}" in declared:
            (shim / f"{name}.pid").write_text("1\n")
    signal.signal(signal.SIGALRM, lambda *_: (_PROPERTIES / "sys.boot_completed").write_text("1\n"))
    signal.setitimer(signal.ITIMER_REAL, Fault.SLOW_BOOT.value_on() or _BOOT_SECONDS)
