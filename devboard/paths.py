"""Where nnsl keeps its files on a board, outside the system's own partitions."""

from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class BoardPaths:
    """The paths of a deployment in `work`. The journal and the scratch files lie beside it.

    `lease` does not follow from `work`, since all deployments on a board share one lease.
    `is_volatile` says that `work` is in memory, so that a reboot empties it.
    """

    work: PurePosixPath
    lease: PurePosixPath
    is_volatile: bool = False

    @property
    def service(self) -> PurePosixPath:
        """The service for socket mode, which also lists a library's devices."""
        return self.work / "nnsl-service"

    @property
    def client(self) -> PurePosixPath:
        """The support library whose devices are those of a service."""
        return self.work / "libnnsl_client.so"

    @property
    def conformance(self) -> PurePosixPath:
        """nnsl's own suite."""
        return self.work / "nnsl-conformance"

    @property
    def probe(self) -> PurePosixPath:
        """The program that runs single models."""
        return self.work / "nnsl-probe"

    @property
    def tests(self) -> PurePosixPath:
        """The folder of the user's test binaries."""
        return self.work / "tests"

    @property
    def record(self) -> PurePosixPath:
        """The file that says what is deployed. `Deployment` reads and writes it."""
        return self.work / "deployment.json"

    @property
    def launcher(self) -> PurePosixPath:
        """The script through which a systemd unit runs the service."""
        return self.work / "nnsl-service.sh"

    @property
    def run(self) -> PurePosixPath:
        """The folder of logs and scratch files. It is in no journal, and goes as a whole."""
        return self._beside("run")

    @property
    def journal(self) -> PurePosixPath:
        """The folder of the journal and its backups."""
        return self._beside("journal")

    @property
    def edited(self) -> PurePosixPath:
        """The folder for copies of configuration files that someone has edited after a deploy."""
        return self._beside("edited")

    def _beside(self, purpose: str) -> PurePosixPath:
        return self.work.with_name(f"{self.work.name}-{purpose}")


ANDROID_PATHS = BoardPaths(
    PurePosixPath("/data/local/tmp/nnsl"), PurePosixPath("/data/local/tmp/nnsl-lease")
)
