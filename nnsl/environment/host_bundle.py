"""nnsl's own binaries as a bundle, for a board that runs this machine's programs."""

import platform

from devboard.bundle import Bundle, linux_abi
from nnsl.environment import sdk
from nnsl.paths import install_prefix


def installed_bundle(*devices: str) -> Bundle:
    """Return nnsl's own binaries, which are built for this machine, with what the devices need."""
    beside = {name: path for each in devices for name, path in sdk.files_for_device(each).items()}
    return Bundle.installed_in(install_prefix(), linux_abi(platform.machine()), beside)
