"""A virtual board's power supply: it boots the board again for as long as that asks for it."""

import socket
import sys
from pathlib import Path

from devboard.virtual import linux
from devboard.virtual.adbd import Restart
from devboard.virtual.boot import boot, fork, wait_for

root, listener = Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2]))
if sys.argv[3] == "attached":
    linux.die_with_parent()
while wait_for(fork(lambda: boot(root, listener))) == Restart.BOARD:
    pass
