"""How a machine is reached: running commands on it, and moving files to and from it."""

from devboard.transports.adb import AdbTransport
from devboard.transports.base import Transport
from devboard.transports.local import LocalTransport
from devboard.transports.ssh import SshTransport

__all__ = ["AdbTransport", "LocalTransport", "SshTransport", "Transport"]
