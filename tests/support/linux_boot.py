"""A Linux board in namespaces of its own: `python linux_boot.py ROOT SERVER ARGUMENTS...`.

It runs a real ssh server with the folder ROOT as its root, so the server sees none of this
machine's accounts, keys or homes. SIGUSR1, to this process or to the board's init, reboots it.
"""

import os
import signal
import sys
import uuid
from pathlib import Path

from devboard.virtual import linux

USER_ID = 1000
_HOST_FOLDERS = ("usr", "lib", "lib64", "etc/alternatives")


def _mount(root):
    linux.keep_mounts_private()
    linux.bind(root, root, writable=True)
    for name in _HOST_FOLDERS:
        # A board with a /usr of its own has only busybox's commands, and this machine's libraries.
        source = "usr/lib" if name == "usr" and (root / "usr/bin/busybox").exists() else name
        if Path("/", source).is_dir():
            (root / source).mkdir(parents=True, exist_ok=True)
            linux.bind(Path("/", source), root / source, writable=False)
    for name in ("dev", "tmp"):
        linux.mount("tmpfs", root / name, "tmpfs")
    (root / "dev").chmod(0o755)
    (root / "dev/shm").mkdir()
    for name in ("null", "zero", "random", "urandom"):
        (root / "dev" / name).touch()
        linux.bind(Path("/dev", name), root / "dev" / name, writable=True)
    (root / "dev/fd").symlink_to("/proc/self/fd")
    (root / "dev/stdout").symlink_to("/proc/self/fd/1")
    try:
        linux.mount("proc", root / "proc", "proc")
    except PermissionError:  # A container that hides parts of /proc allows no fresh one.
        linux.bind(Path("/proc"), root / "proc", writable=True)
    (root / "dev/boot_id").write_text(f"{uuid.uuid4()}\n")
    linux.bind(root / "dev/boot_id", root / "proc/sys/kernel/random/boot_id", writable=False)
    linux.bind(root / "run", root / "run", writable=True)
    if (root / "etc/read-only").exists():
        linux.set_writable(root, False)
    linux.switch_root(root)


def _init(root, server):
    signal.signal(signal.SIGUSR1, lambda *_: os._exit(0))
    _mount(root)
    Path("/run/hung").unlink(missing_ok=True)
    if not os.fork():
        os.setsid()
        # The server starts as under nohup. Unlike OpenSSH, dropbear passes that on to each command.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.execve(server[0], server, {})
    while True:
        os.wait()


def _boot(root, server):
    linux.become(USER_ID, linux.NEW_MOUNTS | linux.NEW_PIDS)
    init = linux.fork(lambda: _init(root, server))
    signal.signal(signal.SIGUSR1, lambda *_: os.kill(init, signal.SIGKILL))
    return int(os.waitstatus_to_exitcode(os.waitpid(init, 0)[1]) > 0)


def main(root, server):
    linux.die_with_parent()
    status = 0
    while not status:
        boot = linux.fork(lambda: _boot(root, server))
        signal.signal(signal.SIGUSR1, lambda *_, boot=boot: os.kill(boot, signal.SIGUSR1))
        status = os.waitpid(boot, 0)[1]


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
