"""How the service is started where no init of Android's does it: from a shell, or by systemd."""

import shlex
from dataclasses import dataclass
from pathlib import PurePosixPath

from devboard.layout import Deployment, Mode

# A crash leaves a core only where a backtrace can be made of it: a program such as systemd-coredump
# takes it, or it gets the default name on a board with gdb. Elsewhere it would only fill the disk.
ALLOW_CORES = """
read -r pattern </proc/sys/kernel/core_pattern
case $pattern in
  "|"*) ulimit -S -c "$(ulimit -H -c)" ;;
  core | core.%p) command -v gdb >/dev/null && ulimit -S -c "$(ulimit -H -c)" || ulimit -S -c 0 ;;
esac
"""
_LAUNCHER = """\
# Written by `nnsl deploy --systemd`. It runs the service for the unit nnsl.service.
mkdir -p {folder} && cd {folder} || exit
echo "$$ $(cat /proc/sys/kernel/random/boot_id)" >{process}{allow_cores}\
exec {command} >>{log} 2>&1
"""


@dataclass(frozen=True)
class RunFiles:
    """The files of a running service in `folder`. `process` holds its id, and that of the boot."""

    folder: PurePosixPath

    @property
    def process(self) -> PurePosixPath:
        return self.folder / "process"

    @property
    def log(self) -> PurePosixPath:
        return self.folder / "log"

    @property
    def trace(self) -> PurePosixPath:
        return self.folder / "trace"

    def socket_of(self, deployment: Deployment) -> str:
        """The first release's service listens on a socket file."""
        return deployment.socket or str(self.folder / "socket")


def service_command(deployment: Deployment, files: RunFiles) -> list[str]:
    """Return the command that runs a deployment's service, with its environment."""
    settings = deployment.environment | {
        "NNSL_TRACE": str(files.trace),
        "NNSL_DEVICES": ",".join(deployment.versions),
    }
    # env would take a program whose path holds a = for one more variable.
    command = ["env", *(f"{name}={value}" for name, value in settings.items())]
    command += ["sh", "-c", 'exec "$@"', "sh"] if "=" in str(deployment.service) else []
    command += [str(deployment.service), "--library", deployment.library]
    command += ["--mode", deployment.mode.value]
    command += (f"--device={device}={name}" for name, device in deployment.instances.items())
    if deployment.mode is Mode.SOCKET:
        command += ["--socket", files.socket_of(deployment)]
    return command


def launcher_script(deployment: Deployment, files: RunFiles) -> bytes:
    """Return the script that a unit runs. It leaves the same files as a start from the shell."""
    paths = {"folder": files.folder, "process": files.process, "log": files.log}
    script = _LAUNCHER.format(
        command=shlex.join(service_command(deployment, files)),
        allow_cores=ALLOW_CORES,
        **{name: shlex.quote(str(path)) for name, path in paths.items()},
    )
    return script.encode(errors="surrogateescape")
