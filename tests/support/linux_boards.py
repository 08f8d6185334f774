"""Linux boards for the tests: real OpenSSH and real dropbear on loopback, behind a cable to cut.

Each has keys, accounts and a root folder of its own. The client gets its config through NNSL_SSH,
so nothing reads or writes the user's ~/.ssh.
"""

import os
import select
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from devboard import Board
from devboard.transports.ssh import close_connections

USER = "tester"
# The commands of a Yocto image that has only busybox, from openembedded-core's defconfig and the
# fragments beside it. Those for networks, archives, modules and consoles are left out.
YOCTO_COMMANDS = """[ awk basename cat chgrp chmod chown cmp cp cut date dd df diff dirname du echo
env expr false find free grep groups gzip hostname id kill ln ls md5sum mkdir mkfifo mktemp mv nproc
od printf ps pwd readlink realpath rm rmdir sed seq setsid sh sha256sum sleep sort stat strings sync
tail tar tee test touch tr true uname uniq uptime usleep wc which whoami xargs yes"""
# Debian's busybox has options that Yocto's is built without.
_YOCTO_HEAD = """case " $* " in *" -c"*) echo "head: invalid option -- 'c'" >&2; exit 1 ;; esac
exec busybox head "$@"
"""
_SSHD_CONFIG = """ListenAddress 127.0.0.1:{port}
HostKey /etc/ssh/host_key
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
Banner /etc/issue
SetEnv PATH=/opt/bin:/usr/bin:/bin
"""
_CLIENT_CONFIG = """IdentityFile "{folder}/key"
IdentitiesOnly yes
IdentityAgent none
UserKnownHostsFile "{folder}/known_hosts"
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking yes
UpdateHostKeys no
BatchMode yes
KexAlgorithms curve25519-sha256
"""


def _program(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    return Path(found or pytest.skip(f"needs {name}: see .ci/run"))


def _keygen(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


class SshClient:
    """A user's key, config and known hosts. `command` is the value for NNSL_SSH."""

    def __init__(self, folder):
        self.config, self.known_hosts = folder / "config", folder / "known_hosts"
        self.command = shlex.join([str(_program("ssh")), "-F", str(self.config)])
        self.public_key = _keygen(folder / "key")
        self.config.write_text(_CLIENT_CONFIG.format(folder=folder))

    def trust(self, port, host_key):
        with self.known_hosts.open("a") as file:
            print(f"[127.0.0.1]:{port} {host_key.strip()}", file=file)


class Cable:
    """Forwards a loopback port to a board's server. Nothing passes while the file `hung` exists."""

    def __init__(self, server_port, hung):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port, self.logins = self._listener.getsockname()[1], 0
        self._server_port, self._hung = server_port, hung
        self._is_plugged_in, self._pairs = True, []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, *, board_notices=True):
        """Break every connection, and refuse new ones until `mend`.

        A board whose cable is pulled does not notice that, and goes on with its commands.
        """
        self._is_plugged_in = False
        for pair in self._pairs:
            pair["keeps_board"] = not board_notices
            with suppress(OSError):
                pair["client"].shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._is_plugged_in = True

    def close(self):
        self.cut()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for pair in self._pairs:
            pair["board"].close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                threading.Thread(target=self._forward, args=[client], daemon=True).start()

    def _forward(self, client):
        with client, suppress(OSError, ValueError):
            if not self._is_plugged_in or self._hung.exists():
                return
            board = socket.create_connection(("127.0.0.1", self._server_port))
            self._pairs.append(pair := {"client": client, "board": board, "keeps_board": False})
            self.logins += 1
            try:
                self._pass_on({client: board, board: client})
            finally:
                if not pair["keeps_board"]:
                    board.close()

    def _pass_on(self, other_end):
        for end in other_end:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while True:
            for end in select.select(other_end, [], [])[0]:
                if not (data := end.recv(1 << 18)):
                    return
                if not self._hung.exists():
                    other_end[end].sendall(data)


class LinuxBoard:
    """A board that runs `server`: "openssh" with this machine's /usr, or "dropbear" with busybox.

    `serial` is its name for -s, and `root` the folder that is its root. `files` maps paths there to
    their text. With `read_only`, only /tmp, /run and /dev are writable.
    """

    def __init__(self, root, client, server, *, files=None, read_only=False, sshd_options=()):
        home = f"/home/{USER}"
        self.root, self.home = root, root / home.lstrip("/")
        self._tools = "usr/bin" if server == "dropbear" else "opt/bin"
        for name in ("dev", "etc/ssh", "proc", "run", "sbin", "tmp", "var/tmp", self._tools):
            (root / name).mkdir(parents=True)
        (root / "bin").symlink_to("usr/bin")
        # A socket that is bound and does not listen keeps the port free for the server alone.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        port = self._reservation.getsockname()[1]
        set_up = self._set_up_dropbear if server == "dropbear" else self._set_up_openssh
        command, host_key, shell = set_up(port)
        self.write(f"{home}/.ssh/authorized_keys", client.public_key)
        self.write("/etc/passwd", f"{USER}:*:1000:1000::{home}:{shell}\n")
        self.write("/etc/group", f"{USER}:x:1000:\n")
        self.write("/etc/shells", f"{shell}\n")
        self.write("/etc/os-release", f'PRETTY_NAME="A board with {server}"\n')
        self.write("/etc/issue", "A banner\n")
        self.write(f"{home}/.bashrc", "echo A greeting; echo A warning >&2\n")
        self.add_command("reboot", "kill -USR1 1")
        # The real one would show this machine's log.
        self.add_command("dmesg", "cat /run/kernel.log 2>/dev/null")
        for path, text in {
            **(files or {}),
            **({"/etc/read-only": ""} if read_only else {}),
        }.items():
            self.write(path, text)
        self._log = root.with_name(f"{root.name}.log")
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "tests.support.linux_boot", root, *command, *sshd_options],
                cwd=Path(__file__).parents[2],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.cable = Cable(port, root / "run/hung")
        client.trust(self.cable.port, host_key)
        self.serial = f"ssh://{USER}@127.0.0.1:{self.cable.port}"
        self.board = Board(self.serial)
        self._wait_for_server(port)

    @property
    def power_cycle_command(self):
        """A shell command that ends every process on the board, and boots it again."""
        return f"kill -USR1 {self._process.pid}"

    def write(self, path, text):
        file = self.root / path.lstrip("/")
        file.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        file.write_text(text)
        file.chmod(0o755 if text.startswith("#!") else 0o644)

    def add_command(self, name, source):
        """Give the board a shell script that is found before any other command of that name."""
        self.write(f"{self._tools}/{name}", f"#!/bin/sh\n{source}\n")

    def snapshot(self):
        """Return every byte, mode and link that the board's user could have changed on its disk."""
        paths = [
            path
            for top in self.root.iterdir()
            if top.name not in ("bin", "run", "sbin", "usr")
            for path in (top, *top.rglob("*"))
        ]
        return {
            str(path.relative_to(self.root)): (
                path.lstat().st_mode,
                path.readlink() if path.is_symlink() else path.is_file() and path.read_bytes(),
            )
            for path in paths
        }

    def stop(self):
        close_connections()
        self.cable.close()
        self._process.kill()
        self._process.wait()
        self._reservation.close()

    def _set_up_openssh(self, port):
        sshd, config = _program("sshd").resolve(), _SSHD_CONFIG.format(port=port)
        shutil.copy(sshd, self.root / "sbin")
        # From OpenSSH 9.8 on, the server is several programs.
        for part in (sshd.parent.parent / "lib/openssh").glob("sshd-*"):
            if part.name in ("sshd-session", "sshd-auth"):
                shutil.copy(part, self.root / "sbin")
                config += f"Sshd{part.name.removeprefix('sshd-')}Path /sbin/{part.name}\n"
        self.write("/etc/ssh/sshd_config", config)
        return ["/sbin/sshd", "-D", "-e"], _keygen(self.root / "etc/ssh/host_key"), "/bin/bash"

    def _set_up_dropbear(self, port):
        tools, key = self.root / self._tools, self.root / "etc/ssh/host_key"
        shutil.copy(_program("dropbear"), self.root / "sbin")
        shutil.copy(_program("busybox"), tools)
        shutil.copy(_program("flock"), tools)  # Yocto's busybox has it, and Debian's does not.
        for name in YOCTO_COMMANDS.split():
            (tools / name).symlink_to("busybox")
        self.add_command("head", _YOCTO_HEAD)
        command = [_program("dropbearkey"), "-t", "ed25519", "-f", key]
        made = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        host_key = next(line for line in made.splitlines() if line.startswith("ssh-"))
        options = [
            "-F",
            "-E",
            "-s",
            "-r",
            "/etc/ssh/host_key",
            "-P",
            "/run/pid",
            "-b",
            "/etc/issue",
        ]
        return ["/sbin/dropbear", *options, "-p", f"127.0.0.1:{port}"], host_key, "/bin/sh"

    def _wait_for_server(self, port):
        deadline = time.monotonic() + 120
        while True:
            with suppress(ConnectionRefusedError):
                return socket.create_connection(("127.0.0.1", port)).close()
            is_hopeless = self._process.poll() is not None or time.monotonic() > deadline
            assert not is_hopeless, self._log.read_text()
            time.sleep(0.02)
