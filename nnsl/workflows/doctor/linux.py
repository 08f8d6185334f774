"""The checks of a board that runs Linux: its SoC, its NPU's driver, and who may use that."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping

from devboard import Board
from devboard.layout import Deployment
from nnsl.core.socs import hexagon_architecture
from nnsl.errors import InputError
from nnsl.workflows.doctor._galcore import bound_to_vipcore, check_versions
from nnsl.workflows.doctor._linux_survey import DSP_FOLDERS, Node, Survey
from nnsl.workflows.doctor.finding import Finding, Level
from nnsl.workflows.doctor.qualcomm import DspSystem, check_qnn_files, folders_named_in

# The SoCs that have a VeriSilicon NPU, by their name in the device tree and in /sys/devices/soc*.
_VERISILICON_SOCS = {
    "i.MX 8M Plus": ("fsl,imx8mp", "i.MX8MP"),
    "Amlogic A311D": ("amlogic,a311d", "A311D"),
    "Amlogic S905D3": ("amlogic,s905d3", "S905D3"),
}
# The kernel's `soc_id` of the RB3 Gen 2's chips, for a kernel that does not give their names.
_QUALCOMM_IDS = {"497": "QCM6490", "498": "QCS6490"}
_FASTRPC_NODES = ("/dev/fastrpc-cdsp", "/dev/fastrpc-cdsp-secure", "/dev/adsprpc-smd")
_HEAP_NODES = ("/dev/dma_heap/system", "/dev/ion")


def survey_of(board: Board, given: Mapping[str, str], deployment: Deployment | None) -> Survey:
    """Survey a board, and also search the deployment's folder and those that `given` names."""
    own = [posixpath.dirname(deployment.library)] if deployment else []
    return Survey.of(board, [*own, *folders_named_in(given)])


def check_linux(
    survey: Survey, kernel_log: str, given: Mapping[str, str], deployment: Deployment | None
) -> Iterator[Finding]:
    """Yield a note that names the SoC, and then the faults of its NPU's driver and libraries.

    `given` holds the variables of the program that uses QNN.
    """
    own_folder = posixpath.dirname(deployment.library) if deployment else None
    verisilicon, qualcomm = _verisilicon_soc(survey), _qualcomm_soc(survey)
    if verisilicon or {"/dev/galcore", "/dev/vipcore"} & {*survey.nodes}:
        yield _soc_note(
            survey, f"{verisilicon or 'This SoC'} has a VeriSilicon NPU.", "vsi-device-0"
        )
        yield from _galcore(survey, kernel_log)
        yield from _timvx(survey, own_folder)
    elif qualcomm is not None:
        yield _soc_note(
            survey, f"{qualcomm or 'This Snapdragon'} reaches its NPU through FastRPC.", "qnn-htp"
        )
        yield from _fastrpc(survey)
        yield from _qnn(survey, qualcomm, given or survey.variables, own_folder)
    else:
        yield _soc_note(survey, "nnsl knows of no NPU in this SoC.", "nnsl-cpu")


def _soc_words(survey: Survey) -> list[str]:
    """Return what the device tree and each /sys/devices/soc* call the SoC."""
    return [
        *survey.names("compatible"),
        *(word for row in survey.rows("soc") for word in row if word),
    ]


def _soc_note(survey: Survey, cause: str, device: str) -> Finding:
    evidence = "; ".join(_soc_words(survey)) or "there is no device tree, and no /sys/devices/soc0"
    return Finding("soc", evidence, cause, f"use --device {device}", Level.NOTE)


def _verisilicon_soc(survey: Survey) -> str | None:
    text = " ".join(_soc_words(survey))
    found = (soc for soc, names in _VERISILICON_SOCS.items() if any(each in text for each in names))
    return next(found, None)


def _qualcomm_soc(survey: Survey) -> str | None:
    """Return a Snapdragon's name, "" for one that nnsl does not know, or None for another SoC."""
    trees = [each[5:] for each in survey.names("compatible") if each.startswith("qcom,")]
    rows = [row for row in survey.rows("soc") if row[:1] == ["Snapdragon"]]
    if not trees and not rows and not {*_FASTRPC_NODES} & {*survey.nodes}:
        return None
    # The device tree lists the board first and the SoC last.
    for name in (
        *(_QUALCOMM_IDS.get(word, word) for row in rows for word in row[1:]),
        *trees[::-1],
    ):
        try:
            hexagon_architecture(name)
        except InputError:
            continue
        return name.upper()
    return ""


def _access(survey: Survey, node: Node, needed: str) -> Iterator[Finding]:
    """Yield a fault unless the user who logged in may open the node as its library does."""
    if set(needed) <= set(node.access):
        return
    user = "".join(survey.names("user"))
    evidence = (
        f"{node.path} has mode {node.mode} and belongs to {node.owner}:{node.group}; "
        f"{user} is in {' '.join(survey.names('group'))}"
    )
    group_bits = int(node.mode, 8) >> 3
    group_suffices = group_bits & 4 and ("w" not in needed or group_bits & 2)
    if group_suffices and node.group in survey.names("member"):
        cause = f"{user} has joined the group {node.group} since this login began."
        fix = "end any shared ssh connection to the board, and log in again"
    elif group_suffices and node.group != "root":
        cause = f"{user} may not open the NPU's device node, which is for the group {node.group}."
        fix = f"sudo usermod -aG {shlex.join([node.group, user])}, and log in again"
    else:
        cause = f"{user} may not open the NPU's device node, and no group gives access to it."
        rule = f'KERNEL=="{posixpath.basename(node.path)}", GROUP="video", MODE="0660"'
        fix = f"put {rule} into /etc/udev/rules.d/90-npu.rules, join that group and reboot"
    yield Finding("node-access", evidence, cause, fix)


def _galcore(survey: Survey, kernel_log: str) -> Iterator[Finding]:
    nodes, modules = survey.nodes, survey.names("module")
    if node := nodes.get("/dev/galcore"):
        yield from _access(survey, node, "rw")
        # Only root can read the version in debugfs, but the kernel's log may have lost its line.
        in_debugfs = re.search(r"\d+\.\d+\.\d+[\w.]*", "".join(survey.names("galcore")))
        kernel = f"Galcore version {in_debugfs[0]}" if in_debugfs else kernel_log
        yield from check_versions(kernel, "".join(survey.names("libGAL")[:1]))
    elif "/dev/vipcore" in nodes:
        yield bound_to_vipcore("rmmod vipcore, and modprobe the galcore of this kernel")
    elif "etnaviv" in modules:
        yield Finding(
            "etnaviv",
            "the kernel has etnaviv, and there is no /dev/galcore",
            "Mainline Linux drives the NPU with etnaviv, which serves Mesa's Teflon. TIM-VX works "
            "only with VeriSilicon's own driver, galcore.",
            "boot the SoC vendor's kernel; or blacklist etnaviv, and build galcore for this one",
        )
    elif "galcore" in modules:
        cause = "galcore is loaded but has found no NPU, so the device tree may disable it."
        yield Finding("galcore", "there is no /dev/galcore", cause, "dmesg | grep -i galcore")
    else:
        cause = "The NPU's kernel driver is not loaded."
        yield Finding("galcore", "there is no /dev/galcore", cause, "modprobe galcore")


def _timvx(survey: Survey, own_folder: str | None) -> Iterator[Finding]:
    files = survey.files
    if "libGAL.so" not in files:
        cause = "The user-space half of VeriSilicon's driver is not installed."
        fix = (
            "install imx-gpu-viv on an i.MX or aml-npu on a Khadas, or nnsl deploy --vendor-lib DIR"
        )
        yield Finding("openvx", "there is no libGAL.so", cause, fix)
    if "libtim-vx.so" not in files:
        cause = "TIM-VX is not installed. Of NXP's images only imx-image-full has it."
        fix = "add tim-vx to the image, or give `nnsl build` EXT_VIV_SDK, EXT_TIM_VX and TIM_VX_TAG"
        yield Finding("timvx", "there is no libtim-vx.so", cause, fix)
    if own_folder and own_folder not in files.get("libnnsl_timvx.so", ()):
        cause = "The deployed bundle was built without TIM-VX, so it has only the CPU devices."
        fix = "nnsl build --sdk FILE, with tim-vx-dev in that SDK, and deploy again"
        yield Finding("plug-in", f"{own_folder} has no libnnsl_timvx.so", cause, fix)


def _fastrpc(survey: Survey) -> Iterator[Finding]:
    states = [row[1] for row in survey.rows("remoteproc") if row[0] == "cdsp"]
    if states and states[0] not in ("running", "attached"):
        cause = "The compute DSP is not running, which mostly means that its firmware is missing."
        fix = "dmesg | grep -i -e remoteproc -e cdsp; install the board's linux-firmware package"
        yield Finding("cdsp", f"the remote processor cdsp is {states[0]}", cause, fix)
        return
    for name, paths, cause, option in (
        (
            "fastrpc-node",
            _FASTRPC_NODES,
            "The kernel has no FastRPC channel to the compute DSP.",
            "QCOM_FASTRPC",
        ),
        (
            "dma-heap",
            _HEAP_NODES,
            "FastRPC cannot allocate memory that the DSP shares.",
            "DMABUF_HEAPS_SYSTEM",
        ),
    ):
        nodes = [survey.nodes[path] for path in paths if path in survey.nodes]
        if not nodes:
            yield Finding(
                name, f"there is no {paths[0]}", cause, f"use a kernel with CONFIG_{option}"
            )
        elif not any("r" in each.access for each in nodes):
            # FastRPC opens its nodes only for reading, and takes whichever it may open.
            yield from _access(survey, nodes[0], "r")
    if not survey.names("process"):
        cause = (
            "FastRPC's daemon is not running, so the DSP's own processes cannot load files or log."
        )
        fix = "sudo systemctl enable --now cdsprpcd"
        yield Finding("cdsprpcd", "no process is named cdsprpcd", cause, fix, Level.NOTE)


def _qnn(
    survey: Survey, soc: str, environment: Mapping[str, str], own_folder: str | None
) -> Iterator[Finding]:
    files = survey.files
    if "libcdsprpc.so" not in files:
        versioned = [f"{files[name][0]}/{name}" for name in files if name.startswith("libcdsprpc")]
        if versioned:
            cause = "QNN's stub asks for FastRPC's library by its name without a version."
            link = f"{posixpath.dirname(versioned[0])}/libcdsprpc.so"
            fix = f"sudo ln -s {shlex.join([versioned[0], link])}"
        else:
            cause, fix = "Nothing reaches the DSP without FastRPC's library.", "install fastrpc"
        yield Finding("cdsprpc", "there is no libcdsprpc.so", cause, fix)
    if not any(name.startswith("fastrpc_shell") for name in files):
        cause = "The DSP starts no process without the shell that belongs to its firmware."
        fix = "install the board's DSP binaries, or name their folder in DSP_LIBRARY_PATH"
        # Boards keep it in many places, of which only the usual ones are searched.
        yield Finding("dsp-shell", "no fastrpc_shell_unsigned_3 was found", cause, fix, Level.NOTE)
    if "libQnnHtp.so" not in files:
        fix = "nnsl sdk install qnn-aarch64, and build the bundle with the --qnn-sdk that it prints"
        yield Finding("qnn", "there is no libQnnHtp.so", "QNN is not installed.", fix)
        return
    found = (each for folders in files.values() for each in folders)
    configured = [each for each in found if each.startswith(("/usr/share/qcom/", "/usr/lib/dsp/"))]
    system = DspSystem(
        (*DSP_FOLDERS, *dict.fromkeys(configured)),
        "aarch64-oe-linux-gcc11.2",
        "scp {} BOARD:{}/",
        "the SoC's name",
    )
    # The first folder is the one that nnsl's loader takes, and it adds that to the DSP's path.
    folder = files["libQnnHtp.so"][0]
    yield from check_qnn_files(system, soc, folder, files, environment, own_folder is not None)
