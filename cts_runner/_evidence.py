"""What a board has recorded of a crash: its logs, and a tombstone or the backtrace of a core."""

import math
from collections.abc import Sequence
from pathlib import PurePosixPath

from cts_runner.output import MAX_OUTPUT_BYTES
from devboard import Board

_LIMIT = str(MAX_OUTPUT_BYTES)

_LOGCAT = 'logcat -d -v epoch -T "$(($(date +%s) - $1)).000" | tail -c "$2"'
# -L reads the log of the boot before, where a board keeps that.
_EARLIER_LOGCAT = 'logcat -L -d | tail -c "$1"'
# Prints the newest tombstone, unless it is older than the file $1.
_TOMBSTONE = """
newest=$(ls -t /data/tombstones | grep -v '\\.pb$' | head -n 1)
[ -n "$newest" ] && [ ! "$1" -nt "/data/tombstones/$newest" ] && echo "$newest" &&
  head -c "$2" "/data/tombstones/$newest"
"""

# Prints the kernel's lines of the last $1 seconds. A user whom dmesg refuses may still be in a
# group that can read systemd's journal. A line without a time goes with the one before it.
_KERNEL_LOG = """
read -r uptime _ </proc/uptime
{ dmesg || journalctl -q -k -n 2000 -o short-monotonic; } 2>/dev/null |
  awk -v since=$((${uptime%.*} - $1)) '
    BEGIN { is_wanted = 1 }
    match($0, /^\\[ *[0-9]+\\./) { is_wanted = substr($0, 2, RLENGTH - 2) + 0 >= since }
    is_wanted' | tail -c "$2"
"""
# A panic survives only in pstore, from which systemd moves it at boot. A journal on the disk has
# the lines before that.
_EARLIER_KERNEL_LOG = """
{
  journalctl -q -k -b -1 -n 200 -o short-monotonic
  cat /sys/fs/pstore/console-* /sys/fs/pstore/dmesg-*
  find /var/lib/systemd/pstore -type f -newer "$2" -exec cat {} +
} 2>/dev/null | tail -c "$1"
"""
# Prints the backtrace of the newest core that is not older than the file $1. The other arguments
# are pairs of a program and the folder that it ran in. A core in such a folder is then deleted.
# systemd-coredump works in the background, and takes a moment to start and some more to finish.
_BACKTRACE = """
start=$1; shift
read -r pattern </proc/sys/kernel/core_pattern
case $pattern in *systemd-coredump*)
  tries=0
  while sleep 0.5 && [ $((tries += 1)) -lt 60 ]; do
    systemctl list-units --no-legend --state=active,activating 'systemd-coredump@*' | grep -q . ||
      break
  done
  exec coredumpctl -q --no-pager -1 --since "@$(stat -c %Y "$start")" info \\
    "COREDUMP_EXE=$(readlink -f "$1")" "COREDUMP_EXE=$(readlink -f "${3:-$1}")"
esac
while [ $# != 0 ]; do
  for core in "$2"/core "$2"/core.[0-9]*; do
    [ -f "$core" ] && [ ! "$start" -nt "$core" ] || continue
    gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'bt 64' "$1" "$core" 2>/dev/null |
      grep -E '^(#|Core was|Program terminated)' | uniq | grep . && rm -f "$core"
  done
  shift 2
done
"""


def android_evidence(
    board: Board, seconds: float, start_file: str, has_rebooted: bool
) -> tuple[str, str]:
    """Return logcat's last `seconds`, and the newest tombstone since `start_file` was written."""
    log = board.script(_LOGCAT, str(math.ceil(seconds) + 1), _LIMIT, check=False).text
    if has_rebooted:
        log = board.script(_EARLIER_LOGCAT, _LIMIT, check=False).text or log
    return log, board.script(_TOMBSTONE, start_file, _LIMIT, check=False).text


def linux_evidence(
    board: Board,
    seconds: float,
    start_file: str,
    has_rebooted: bool,
    programs: Sequence[tuple[PurePosixPath, PurePosixPath]],
) -> tuple[str, str]:
    """Return the kernel's log of the last `seconds`, and any backtrace after `start_file`.

    `programs` are the one or two that may have crashed, each with the folder that it ran in. After
    a reboot, the log is what is left of the boot before.
    """
    if has_rebooted:
        return board.script(_EARLIER_KERNEL_LOG, _LIMIT, start_file, check=False).text, ""
    log = board.script(_KERNEL_LOG, str(math.ceil(seconds) + 2), _LIMIT, check=False).text
    places = (path for pair in programs for path in pair)
    return log, board.script(_BACKTRACE, start_file, *places, check=False).text[:MAX_OUTPUT_BYTES]
