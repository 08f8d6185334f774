"""The checks of VeriSilicon's kernel driver that are the same on Android and on Linux."""

import re
from collections.abc import Iterator

from nnsl.workflows.doctor.finding import Finding

# A release of VeriSilicon's driver and its build number, such as 6.4.11.p2.745085.
_VERSION = r"(\d+\.\d+\.\d+)(?:\.p\d+)?[.:](\d+)"


def bound_to_vipcore(fix: str) -> Finding:
    """Return the fault of a board that has /dev/vipcore in place of /dev/galcore."""
    return Finding(
        "vipcore",
        "there is a /dev/vipcore, and no /dev/galcore",
        "The NPU is bound to vipcore, VeriSilicon's other kernel driver. It serves VIPLite, "
        "and libGAL.so and TIM-VX work only with galcore.",
        fix,
    )


def check_versions(kernel_log: str, library: str) -> Iterator[Finding]:
    """Yield a fault if galcore's line in the kernel's log and libGAL.so's content disagree."""
    kernel = re.search(f"Galcore version {_VERSION}", kernel_log)
    user = re.search(rf"\$VERSION\${_VERSION}", library)
    if kernel and user and kernel.groups() != user.groups():
        yield Finding(
            "galcore-version",
            f"galcore is {'.'.join(kernel.groups())}, and libGAL.so {'.'.join(user.groups())}",
            "The kernel driver and the user-space libraries are from different releases.",
            "nnsl deploy --vendor-lib DIR, with the libraries of galcore's release",
        )
