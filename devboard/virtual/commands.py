"""Android's own commands, as far as bring-up tools use them. They are mksh scripts."""

import shutil
import subprocess
from pathlib import Path

_SYSTEM_PATH = "/usr/bin:/bin"

_SCRIPTS = {
    "getprop": """\
cd /dev/__properties__
if [ $# = 0 ]; then
  for name in *; do read -r value <"$name"; printf '[%s]: [%s]\\n' "$name" "$value"; done
elif [ -f "$1" ]; then cat "$1"; else printf '%s\\n' "$2"; fi
""",
    "setprop": """\
case $1 in ro.* | */*) echo "Failed to set property '$1' to '$2'." >&2; exit 1 ;; esac
printf '%s\\n' "$2" >"/dev/__properties__/$1"
""",
    "service": """\
registered() {
  for file in /dev/socket/nnsl-shim/*.pid; do
    name=${file##*/}
    [ -f "$file" ] && read -r id <"$file" && [ -d "/proc/$id" ] &&
      echo "android.hardware.neuralnetworks.IDevice/${name%.pid}"
  done
}
case $1 in
  list) registered | sed 's/.*/0\t&: []/' ;;
  check) echo "Service $2: $(registered | grep -qxF -e "$2" || printf 'not ')found" ;;
  *) echo "service: this board knows only 'list' and 'check'" >&2; exit 10 ;;
esac
""",
    # There are no labels here, so it only checks its arguments.
    "restorecon": 'ls -d -- "$@" >/dev/null\n',
    "getenforce": "[ -f /dev/permissive ] && echo Permissive || echo Enforcing\n",
    "setenforce": """\
[ "$(id -u)" = 0 ] || { echo "setenforce: Permission denied" >&2; exit 1; }
if [ "$1" = 0 ]; then touch /dev/permissive; else rm -f /dev/permissive; fi
""",
    "getconf": """\
case $1 in PAGE*SIZE) getprop ro.boot.hardware.cpu.pagesize 4096 ;; *) exit 1 ;; esac
""",
    "df": """\
free=2000000
[ ! -f /metadata/faults/full-disk ] || free=$(cat /metadata/faults/full-disk)
echo "Filesystem 1024-blocks Used Available Capacity Mounted on"
echo "/dev/block/virtual $free 0 $free 0% /"
""",
    "log": """\
tag=log
[ "$1" != -t ] || { tag=$2; shift 2; }
printf '%s.000 %5d %5d I %s: %s\\n' "$(date +%s)" "$PPID" "$PPID" "$tag" "$*" >>/dev/logcat
""",
    # It always dumps, with the time in seconds, as `-d -v epoch` does.
    "logcat": """\
since=0
while [ $# -gt 0 ]; do
  case $1 in -T) since=${2%.*} ;; -c) : >/dev/logcat ;; -L) exit 1 ;; esac
  shift
done
while IFS= read -r line; do
  [ "${line%%.*}" -lt "$since" ] 2>/dev/null || printf '%s\\n' "$line"
done </dev/logcat
""",
    "dmesg": "cat /system/etc/kernel.log\n",
    "reboot": "kill -USR1 1; sleep 60\n",
}


def install_commands(folder: Path) -> None:
    """Android has mksh and toybox. Where those are not installed, the host's commands stand in."""
    (folder / "sh").symlink_to(shutil.which("mksh", path=_SYSTEM_PATH) or "/bin/sh")
    for name, source in _SCRIPTS.items():
        (folder / name).write_text(f"#!/system/bin/sh\n{source}")
        (folder / name).chmod(0o755)
    if toybox := shutil.which("toybox", path=_SYSTEM_PATH):
        (folder / "toybox").symlink_to(toybox)
        for name in {*subprocess.check_output([toybox], text=True).split()} - {*_SCRIPTS}:
            (folder / name).symlink_to("toybox")


def search_path(root: Path) -> str:
    has_toybox = (root / "system/bin/toybox").is_symlink()
    return "/system/bin:/vendor/bin" + ("" if has_toybox else f":{_SYSTEM_PATH}")
