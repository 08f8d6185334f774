"""The systemd unit that starts the service on a Linux board at each boot, and after a crash."""

from dataclasses import dataclass
from pathlib import PurePosixPath

from devboard.board import Board
from devboard.command import CommandResult
from devboard.errors import BoardError

UNIT_NAME = "nnsl.service"

_SYSTEM_FOLDERS = PurePosixPath("/etc/systemd/system"), PurePosixPath("/run/systemd/system")
# Prints the folder for the unit, and then whether systemd runs such units while nobody is logged
# in. Where the usual folder is read-only, systemd's folder in /run serves until the next boot.
_FIND_FOLDER = """
[ -d /run/systemd/system ] || { echo "it does not run systemd" >&2; exit 1; }
if [ "$(id -u)" = 0 ]; then
  usual=/etc/systemd/system spare=/run/systemd/system linger=/
else
  systemctl --user show-environment >/dev/null || exit
  usual=${XDG_CONFIG_HOME:-$HOME/.config}/systemd/user spare=$XDG_RUNTIME_DIR/systemd/user
  linger=/var/lib/systemd/linger/$(id -un)
fi
existing=$usual
until [ -e "$existing/" ]; do existing=${existing%/*}; done
# busybox's test calls any folder writable for root, and this changes nothing.
is_writable() { [ -w "$1" ] && touch -c -r "$1" "$1" 2>/dev/null; }
if is_writable "$existing/"; then echo "$usual"; else echo "$spare"; fi
[ ! -e "$linger" ] || echo lingers
"""
_UNIT = """\
# Written by `nnsl deploy --systemd`, and removed by `nnsl rollback`.
[Unit]
Description=nnsl's NNAPI service
After=cdsprpcd.service

[Service]
ExecStart=/bin/sh "{launcher}"
Restart=on-failure
RestartSec=2
TimeoutStopSec=5

[Install]
WantedBy={target}
"""


@dataclass(frozen=True)
class Unit:
    """The unit file at `path`. It is the system's if root has deployed it, and else the user's."""

    path: PurePosixPath

    @property
    def is_users(self) -> bool:
        """Whether the user's own instance of systemd runs it."""
        return self.path.parent not in _SYSTEM_FOLDERS

    @property
    def link(self) -> PurePosixPath:
        """The link that `systemctl enable` would make."""
        return self.path.parent / f"{self._target}.wants" / UNIT_NAME

    def content(self, launcher: PurePosixPath) -> bytes:
        """Return the text of a unit that runs the shell script `launcher`."""
        quoted = str(launcher)
        for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("%", "%%"), ("$", "$$")):
            quoted = quoted.replace(special, escaped)
        return _UNIT.format(launcher=quoted, target=self._target).encode(errors="surrogateescape")

    def control(self, board: Board, verb: str, *, check: bool = True) -> CommandResult:
        """Run `systemctl VERB` on the unit."""
        return board.run([*self._systemctl, verb, UNIT_NAME], check=check)

    def reload(self, board: Board, *, check: bool = True) -> None:
        """Have systemd read the unit again, or forget one that is gone, with its failures."""
        self.control(board, "reset-failed", check=False)
        board.run([*self._systemctl, "daemon-reload"], check=check)

    @property
    def _systemctl(self) -> list[str]:
        return ["systemctl", "--user"] if self.is_users else ["systemctl"]

    @property
    def _target(self) -> str:
        return "default.target" if self.is_users else "multi-user.target"


def plan_unit(board: Board) -> tuple[Unit, list[str]]:
    """Return the unit that suits a board and its user, with notes on when it will not start."""
    result = board.script(_FIND_FOLDER, check=False)
    if result.status:
        raise BoardError(
            f"{board.name} cannot take a unit, so leave --systemd out: {result.message}"
        )
    folder, _, lingers = result.text.partition("\n")
    unit, notes = Unit(PurePosixPath(folder, UNIT_NAME)), []
    if unit.path.is_relative_to("/run"):
        notes.append(f"the usual folder is read-only, so {unit.path} lasts until the next boot")
    elif not lingers:
        notes.append(
            "systemd runs a user's units only while that user is logged in. To start the service "
            "at boot, run `loginctl enable-linger` on the board"
        )
    return unit, notes


def is_unit_file(path: PurePosixPath) -> bool:
    """Say whether a path is that of nnsl's unit, and not of the link to it."""
    return path.match(f"systemd/*/{UNIT_NAME}")
