"""Doctor on Linux boards. The surveys are written after the kernel's and the makers' sources."""

import json
import zipfile

import pytest

from nnsl.workflows.doctor import Level
from nnsl.workflows.doctor._linux_survey import Survey
from nnsl.workflows.doctor.linux import check_linux

USER = "user|ubuntu\ngroup|ubuntu\n"
IMX = f"""{USER}compatible|fsl,imx8mp-evk
compatible|fsl,imx8mp
node|/dev/galcore|rw|666|root|root
module|galcore
file|/usr/lib/libGAL.so
libGAL|$VERSION$6.4.11:745085
file|/usr/lib/libtim-vx.so
"""
DSP = "/usr/share/qcom/qcm6490/Thundercomm/RB3gen2/dsp/cdsp"
RB3 = f"""{USER}compatible|qcom,qcs6490-rb3gen2
compatible|qcom,qcm6490
soc||jep106:0070:01f2|
soc|Snapdragon|498|
node|/dev/fastrpc-cdsp|r|664|root|fastrpc
node|/dev/fastrpc-cdsp-secure||600|root|root
node|/dev/dma_heap/system|rw|666|root|root
remoteproc|cdsp|running
process|cdsprpcd
file|/usr/lib/libcdsprpc.so
file|/usr/lib/libcdsprpc.so.1
file|/usr/lib/libQnnHtp.so
file|/usr/lib/libQnnHtpV68Stub.so
file|{DSP}/libQnnHtpV68Skel.so
file|{DSP}/fastrpc_shell_unsigned_3
"""
GALCORE = "node|/dev/galcore|rw|666|root|root\nmodule|galcore"
KERNEL_LOG = "[    2.1] Galcore version 6.4.11.p2.745085"


def findings(survey, given=None):
    return list(check_linux(Survey(survey.replace("|", "\t")), KERNEL_LOG, given or {}, None))


@pytest.mark.parametrize(
    ("survey", "soc"), [(IMX, "i.MX 8M Plus"), (RB3, "QCS6490"), (USER, "no NPU")]
)
def test_a_healthy_board_gets_only_the_note_of_its_soc(survey, soc):
    (only,) = findings(survey)
    assert (only.id, only.level) == ("soc", Level.NOTE) and soc in only.cause


@pytest.mark.parametrize(
    ("healthy", "old", "new", "found", "words"),
    [
        (IMX, GALCORE, "module|etnaviv", "etnaviv", "blacklist"),
        (IMX, GALCORE, "node|/dev/vipcore|rw|666|root|root", "vipcore", "rmmod"),
        (IMX, GALCORE, "", "galcore", "modprobe"),
        (IMX, GALCORE, "module|galcore", "galcore", "device tree"),
        (IMX, "6.4.11:745085", "6.4.3:398061", "galcore-version", "6.4.3"),
        (IMX, "module|galcore", "galcore|6.4.3.p4.398061 built at x", "galcore-version", "6.4.3"),
        (IMX, "rw|666|root|root", "|660|root|video", "node-access", "usermod -aG video ubuntu"),
        (IMX, "rw|666|root|root", "|660|root|video\nmember|video", "node-access", "has joined"),
        (IMX, "rw|666|root|root", "r|644|root|video", "node-access", "udev"),
        (IMX, "file|/usr/lib/libtim-vx.so", "", "timvx", "imx-image-full"),
        (RB3, "cdsp|running", "cdsp|offline", "cdsp", "firmware"),
        (RB3, "cdsp|r|664", "cdsp||660", "node-access", "usermod -aG fastrpc"),
        (RB3, "node|/dev/dma_heap/system|rw|666|root|root", "", "dma-heap", "DMABUF"),
        (RB3, "process|cdsprpcd", "", "cdsprpcd", "systemctl"),
        (RB3, "file|/usr/lib/libcdsprpc.so\n", "", "cdsprpc", "ln -s /usr/lib/libcdsprpc.so.1"),
        (RB3, "V68Stub", "V73Stub", "stub-architecture", "aarch64-oe-linux"),
        (RB3, "file|/usr/lib/libQnnHtp.so", "", "qnn", "qnn-aarch64"),
        (RB3, f"{DSP}/libQnnHtpV68", "/opt/qnn/libQnnHtpV68", "skeleton-path", "/opt/qnn;"),
    ],
    ids=lambda value: value[:20],
)
def test_each_fault_is_found_alone(healthy, old, new, found, words):
    assert old in healthy
    _soc, only = findings(healthy.replace(old, new))
    assert only.id == found and words in str(only)


def test_dsp_library_path_hides_adsp_library_path():
    survey = RB3.replace(f"{DSP}/libQnnHtpV68", "/opt/qnn/libQnnHtpV68")
    assert len(findings(survey + "variable|ADSP_LIBRARY_PATH|/opt/qnn")) == 1
    _soc, fault = findings(survey, {"ADSP_LIBRARY_PATH": "/opt/qnn", "DSP_LIBRARY_PATH": "/opt"})
    assert "is ignored once DSP_LIBRARY_PATH is set" in fault.cause
    assert fault.fix.startswith("export DSP_LIBRARY_PATH='/opt/qnn;")


def test_a_board_is_surveyed_over_ssh(linux, run_nnsl, tmp_path):
    linux.write("/sys/firmware/devicetree/base/compatible", "khadas,vim3\0amlogic,a311d\0")
    linux.write("/opt/a folder/libGAL.so", "\0\x01text\0$VERSION$6.4.8:415784$\0more")
    linux.write("/run/kernel.log", f"{KERNEL_LOG}\n")
    linux.add_command("journalctl", "true")
    linux.board.script("touch /dev/galcore && chmod 444 /dev/galcore")
    options = "--env", "LD_LIBRARY_PATH=/opt/a folder", "--bundle", tmp_path / "ticket.zip"
    done = run_nnsl("doctor", "-s", linux.serial, "--json", *options)
    assert not done.stderr
    found = {each["id"]: each for each in json.loads(done.stdout)["findings"]}
    assert (done.returncode, list(found)) == (1, ["soc", "node-access", "galcore-version", "timvx"])
    assert "A311D" in found["soc"]["cause"] and "6.4.8" in found["galcore-version"]["evidence"]
    assert b"amlogic,a311d" in zipfile.ZipFile(tmp_path / "ticket.zip").read("survey.txt")
