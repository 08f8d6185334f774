"""What a Linux board says about its SoC, its NPU's driver and its libraries, in one command."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from devboard import Board

LIBRARY_FOLDERS = ("/usr/lib", "/usr/lib64", "/usr/lib/aarch64-linux-gnu", "/usr/local/lib")
# The folders that FastRPC adds to any search path. Its configuration adds the board's own, under
# /usr/share/qcom.
DSP_FOLDERS = ("/usr/lib/rfsa/adsp", "/usr/lib/dsp")

# Prints one fact a line, with tabs between its fields. The arguments are further folders to search
# for libraries. It needs no root, and only busybox's commands.
_SURVEY = r"""
say() { for field; do printf '%s\t' "$field"; done; echo; }
text() { cat "$1" 2>/dev/null | tr '\0\n' '  '; }
for name in $(text /sys/firmware/devicetree/base/compatible); do say compatible "$name"; done
for soc in /sys/devices/soc[0-9]*; do
  [ -d "$soc" ] || continue
  say soc "$(text "$soc/family")" "$(text "$soc/soc_id")" "$(text "$soc/machine")"
done
user=$(id -un); say user "$user"
for group in $(id -Gn); do say group "$group"; done
awk -F: -v user="$user" 'index("," $4 ",", "," user ",") { print "member\t" $1 }' /etc/group
for node in /dev/galcore /dev/vipcore /dev/fastrpc-cdsp /dev/fastrpc-cdsp-secure /dev/adsprpc-smd \
    /dev/dma_heap/system /dev/ion; do
  [ -e "$node" ] || continue
  access=; [ ! -r "$node" ] || access=r; [ ! -w "$node" ] || access=${access}w
  say node "$node" "$access" $(stat -c '%a %U %G' "$node")
done
for name in galcore vipcore etnaviv; do [ ! -d "/sys/module/$name" ] || say module "$name"; done
for each in /sys/class/remoteproc/*; do
  [ ! -d "$each" ] || say remoteproc "$(text "$each/name")" "$(text "$each/state")"
done
! grep -q -s '^cdsprpcd' /proc/[0-9]*/comm || say process cdsprpcd
[ -z "${DSP_LIBRARY_PATH+set}" ] || say variable DSP_LIBRARY_PATH "$DSP_LIBRARY_PATH"
[ -z "${ADSP_LIBRARY_PATH+set}" ] || say variable ADSP_LIBRARY_PATH "$ADSP_LIBRARY_PATH"
say galcore "$(text /sys/kernel/debug/gc/version)"
IFS=':;'
for folder in "$@" $LD_LIBRARY_PATH $DSP_LIBRARY_PATH $ADSP_LIBRARY_PATH /usr/lib/dsp/cdsp \
    /usr/share/qcom/*/*/*/dsp/cdsp; do
  [ -n "$folder" ] || continue
  for file in "$folder"/libQnnHtp*.so "$folder"/libcdsprpc.so* "$folder"/fastrpc_shell*_3 \
      "$folder"/libGAL.so "$folder"/libtim-vx.so "$folder"/libnnsl_timvx.so; do
    [ -e "$file" ] || continue
    say file "$file"
    case $file in */libGAL.so)
      say libGAL "$(grep -a -o '\$VERSION\$[0-9][0-9.p:]*' "$file" | tail -n 1)" ;;
    esac
  done
done
"""


@dataclass(frozen=True)
class Node:
    """A device node. `access` has `r` and `w` for what the user who logged in may do with it."""

    path: str
    access: str
    mode: str
    owner: str
    group: str


class Survey:
    """The facts of one board. `text` is the report that they are read from."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._rows: dict[str, list[list[str]]] = defaultdict(list)
        for line in text.splitlines():
            kind, *fields = (each.strip() for each in line.removesuffix("\t").split("\t"))
            self._rows[kind].append(fields)

    @classmethod
    def of(cls, board: Board, folders: Sequence[str] = ()) -> "Survey":
        """Ask a board. Libraries are searched for in `folders`, and then in the usual places."""
        done = board.script(_SURVEY, *folders, *LIBRARY_FOLDERS, *DSP_FOLDERS, check=False)
        return cls(done.stdout.decode(errors="replace"))

    def rows(self, kind: str) -> list[list[str]]:
        """Return the fields of each fact of one kind."""
        return self._rows[kind]

    def names(self, kind: str) -> list[str]:
        """Return the first field of each fact of one kind."""
        return [fields[0] for fields in self._rows[kind] if fields]

    @property
    def nodes(self) -> dict[str, Node]:
        """The NPUs' device nodes that exist, by path."""
        return {fields[0]: Node(*fields) for fields in self._rows["node"] if len(fields) == 5}

    @property
    def files(self) -> dict[str, list[str]]:
        """The folders that hold each of the NPUs' libraries, by the library's name."""
        folders = defaultdict(list)
        for path in dict.fromkeys(map(posixpath.normpath, self.names("file"))):
            folders[posixpath.basename(path)].append(posixpath.dirname(path))
        return dict(folders)

    @property
    def variables(self) -> dict[str, str]:
        """The variables of the DSP's search path that a command over ssh gets."""
        return {name: "".join(value) for name, *value in self._rows["variable"]}
