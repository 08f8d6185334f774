"""The checks of a Snapdragon board: whether QNN's libraries fit the SoC and can be found.

QNN reaches the Hexagon DSP through two libraries for each Hexagon architecture: a stub, which runs
on the CPU, and a skeleton, which the DSP loads from the folders in DSP_LIBRARY_PATH or, if that is
not set, in ADSP_LIBRARY_PATH.
"""

import posixpath
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from devboard import Board
from devboard.layout import Deployment
from nnsl.core.socs import hexagon_architecture
from nnsl.errors import InputError
from nnsl.workflows.doctor.finding import Finding, Level

# The folders that the DSP searches when ADSP_LIBRARY_PATH is not set.
_DSP_FOLDERS = ("/vendor/dsp/cdsp", "/vendor/lib/rfsa/adsp", "/system/lib/rfsa/adsp", "/dsp")
_HEXAGON_SKELETONS = [f"libhexagon_nn_skel{each}.so" for each in ("", "_v65", "_v66")]

# The shell user may list /vendor/lib64, but may not stat most of its files. `find` would leave
# those out, and fill the kernel's log with a denial for each. A glob reads only their names.
_FIND = """
for top; do
  for path in "$top"/lib*.so "$top"/*/lib*.so "$top"/*/*/lib*.so "$top"/*/*/*/lib*.so; do
    case ${path##*/} in libQnnHtp* | libhexagon_* | libcdsprpc.so) echo "$path" ;; esac
  done
done
"""
_ENVIRONMENTS = 'for file in /proc/[0-9]*/environ; do cat "$file"; echo; done'

# For each library's file name, the folders that hold it.
Files = Mapping[str, list[str]]


@dataclass(frozen=True)
class DspSystem:
    """How Android and Linux differ for QNN's files.

    The DSP always searches `folders`. `sdk_folder` is the one in the SDK's `lib` with the stubs.
    `copying` is a command with places for a file and a board's folder, and `soc_source` is what
    names the SoC.
    """

    folders: tuple[str, ...]
    sdk_folder: str
    copying: str
    soc_source: str


_ANDROID = DspSystem(_DSP_FOLDERS, "aarch64-android", "adb push {} {}/", "ro.soc.model")


def check_qualcomm(
    board: Board,
    properties: Mapping[str, str],
    given: Mapping[str, str],
    deployment: Deployment | None,
) -> Iterator[Finding]:
    """Yield the faults of QNN's and the Hexagon delegate's libraries. Other SoCs have none.

    `given` holds the variables of the program that uses QNN. If it is empty, they are read from a
    running process.
    """
    soc = properties.get("ro.soc.model", "")
    maker = properties.get("ro.soc.manufacturer")
    if maker not in ("QTI", "Qualcomm") and not re.match(r"(SM|QC[SM]|SA|SC|SXR)\d", soc):
        return
    files = _find_libraries(board, given)
    uses_dsp = "libQnnHtp.so" in files or "libhexagon_interface.so" in files
    if uses_dsp and "libcdsprpc.so" not in files:
        cause = "Nothing reaches the DSP without the vendor's FastRPC library."
        yield Finding(
            "cdsprpc",
            "there is no /vendor/lib64/libcdsprpc.so",
            cause,
            "fastboot flash vendor, with the firmware's own image",
        )
    for folder in files.get("libQnnHtp.so", ()):
        if folder.endswith("/onnxruntime_qnn"):
            continue  # This is the emulator of `nnsl sdk install`, which needs no DSP.
        environment = given or _environment_for(board, folder)
        # nnsl's own loader adds its folder to the DSP's path.
        is_ours = deployment is not None and folder in (
            deployment.qnn_folder,
            posixpath.dirname(deployment.library),
        )
        yield from check_qnn_files(_ANDROID, soc, folder, files, environment, is_ours)
    for folder in files.get("libhexagon_interface.so", ()):
        yield from _hexagon_delegate(folder, files)


def folders_named_in(environment: Mapping[str, str]) -> list[str]:
    """Return every absolute path in the values of some variables."""
    words = (word for value in environment.values() for word in re.split("[:;]", value))
    return [word for word in words if word.startswith("/")]


def _find_libraries(board: Board, environment: Mapping[str, str]) -> Files:
    """Search the usual folders, and those that `environment` names, for the DSP's libraries."""
    named = folders_named_in(environment)
    places = ["/data/local/tmp/", "/vendor/lib64/", "/odm/lib64/", *_DSP_FOLDERS, *named]
    found = board.script(_FIND, *places, check=False).text.splitlines()
    folders: dict[str, list[str]] = defaultdict(list)
    for path in sorted(set(map(posixpath.normpath, found))):
        folders[posixpath.basename(path)].append(posixpath.dirname(path))
    return dict(folders)


def _environment_for(board: Board, folder: str) -> dict[str, str]:
    """Return the variables of a process with `folder` on its library path, or else the shell's."""
    texts = board.script(_ENVIRONMENTS, check=False).text.splitlines()
    environments = [dict(each.partition("=")[::2] for each in text.split("\0")) for text in texts]
    users = [
        each for each in environments if folder in _split(each.get("LD_LIBRARY_PATH", ""), ":")
    ]
    if users:
        return users[-1]
    shell = (line.partition("=") for line in board.run(["printenv"], check=False).text.splitlines())
    return {name: value for name, _, value in shell}


def _split(paths: str, separator: str) -> list[str]:
    return [posixpath.normpath(each) for each in paths.split(separator) if each]


def _versions(files: Files, kind: str) -> set[int]:
    """Return the Hexagon architectures for which there is a library of this kind: Stub or Skel."""
    return {
        int(match[1])
        for name in files
        if (match := re.fullmatch(rf"libQnnHtpV(\d+){kind}\.so", name))
    }


def check_qnn_files(
    system: DspSystem,
    soc: str,
    folder: str,
    files: Files,
    environment: Mapping[str, str],
    is_ours: bool,
) -> Iterator[Finding]:
    """Yield the faults of the stub and the skeleton that the libQnnHtp.so in `folder` needs."""
    try:
        known = [hexagon_architecture(soc)]
    except InputError:
        known = []
    stubs, skeletons = _versions(files, "Stub"), _versions(files, "Skel")
    # If the SoC is unknown, all that can be checked is that the stub and the skeleton match.
    number = next(iter(known or sorted(stubs & skeletons or stubs or skeletons)), None)
    if not known:
        yield Finding(
            "unknown-soc",
            f"{system.soc_source} is {soc or 'not set'}",
            "nnsl does not know this SoC, so the libraries' Hexagon architecture was not checked "
            "against it.",
            "look up the SoC's architecture in the QNN SDK's table of supported Snapdragon devices",
            Level.NOTE,
        )
    if number is None:
        return
    subject = f"{soc} has Hexagon v{number}" if known else f"the libraries are for v{number}"
    for kind, present, place in (
        ("Stub", stubs, system.sdk_folder),
        ("Skel", skeletons, f"hexagon-v{number}/unsigned"),
    ):
        if number not in present:
            others = ", ".join(f"v{each}" for each in sorted(present))
            word = "skeleton" if kind == "Skel" else "stub"
            found = f"a {word} only for {others}" if others else f"no {word}"
            source = f"$QNN_SDK_ROOT/lib/{place}/libQnnHtpV{number}{kind}.so"
            yield Finding(
                f"{word}-architecture",
                f"{subject}; there is {found}",
                f"QNN's {word} does not match the SoC's Hexagon architecture.",
                system.copying.format(source, shlex.quote(folder)),
            )
    if holders := files.get(f"libQnnHtpV{number}Skel.so"):
        added = [folder] if is_ours else []
        yield from _search_path(system, holders, environment, added)


def _search_path(
    system: DspSystem, holders: list[str], environment: Mapping[str, str], added: list[str]
) -> Iterator[Finding]:
    """Yield a fault if the DSP searches none of `holders`, the folders that have the skeleton.

    `added` are the folders that the program adds to the search path.
    """
    variable = "DSP_LIBRARY_PATH" if "DSP_LIBRARY_PATH" in environment else "ADSP_LIBRARY_PATH"
    value = environment.get(variable, "")
    if {*holders} & {*_split(value, ";"), *system.folders, *added}:
        return
    wanted = f"{variable}=" + shlex.quote(";".join([holders[0], *system.folders]))
    if {*holders} & {*_split(environment.get("ADSP_LIBRARY_PATH", ""), ";")}:
        reason = "ADSP_LIBRARY_PATH has its folder, but is ignored once DSP_LIBRARY_PATH is set"
    elif ":" in value:
        reason = "it is split at semicolons, and not at colons"
    else:
        reason = "the DSP does not search LD_LIBRARY_PATH"
    setting = repr(value) if value else "not set"
    yield Finding(
        "skeleton-path",
        f"the skeleton is in {holders[0]}, and {variable} is {setting}",
        "The skeleton is not on the DSP's search path, so creating the device fails with 14001; "
        f"{reason}.",
        f"export {wanted} before the program starts; `nnsl doctor --env {wanted}` checks that",
    )


def _hexagon_delegate(folder: str, files: Files) -> Iterator[Finding]:
    if missing := [
        name for name in _HEXAGON_SKELETONS if not {folder, *_DSP_FOLDERS} & {*files.get(name, ())}
    ]:
        yield Finding(
            "hexagon-skeletons",
            f"{folder} has libhexagon_interface.so, and lacks {', '.join(missing)}",
            "The Hexagon delegate needs all three of its skeletons.",
            f"adb push {' '.join(missing)} {shlex.quote(folder)}/",
        )
