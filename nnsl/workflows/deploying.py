"""A deploy in the user's terms: which binaries, and which devices under which names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from devboard import Board
from devboard.bundle import Bundle
from devboard.deploy import Deployed, deploy
from devboard.journal import Journal
from devboard.layout import INSTANCE, Mode
from devboard.plan import Plan, Request, check_request, make_plan
from nnsl.environment.host_bundle import installed_bundle
from nnsl.errors import InputError
from nnsl.progress import Progress


@dataclass(frozen=True)
class Deploy:
    """The settings of one deploy. They are the options of `nnsl deploy`.

    Each of `devices` is DEVICE or DEVICE=INSTANCE. Without any, hardware serves its first NPU and a
    virtual board serves nnsl-cpu. Without a `bundle`, the binaries are those of this installation,
    which only a virtual board, or a Linux board of this machine's kind, can run. `yes` agrees in
    advance to a first change of hardware, or of any Linux board. On Linux the mode is always
    socket, and `systemd` adds a unit that starts the service at each boot.
    """

    devices: Sequence[str] = ()
    mode: Mode = Mode.HAL
    bundle: Path | None = None
    service_binary: Path | None = None
    library: Path | None = None
    library_name: str | None = None
    vendor_files: Sequence[Path] = ()
    test_binaries: Sequence[Path] = ()
    retire_old_driver: bool = False
    permissive: bool = False
    yes: bool = False
    systemd: bool = False

    def __post_init__(self) -> None:
        if self.mode not in list(Mode):
            raise InputError(f"there is no mode {self.mode!r}; choose {' or '.join(Mode)}")
        object.__setattr__(self, "mode", Mode(self.mode))  # a plain string is accepted too

    def request(self, board: Board) -> Request:
        """Resolve the settings for one board: load the bundle, and name each instance."""
        instances = self._instances(board)
        bundle = Bundle.load(self.bundle) if self.bundle else installed_bundle(*instances.values())
        if self.service_binary and not board.is_android:
            raise InputError(
                f"--service-binary is for Android's hal mode, and {board.name} is Linux"
            )
        if self.service_binary and self.mode is Mode.HAL:
            bundle = bundle.with_service(self.service_binary)
        library = self.library or bundle.library
        return Request(
            replace(bundle, library=library),
            self.mode if board.is_android else Mode.SOCKET,
            instances,
            library_name=self.library_name or library.name,
            vendor_files=[file for path in self.vendor_files for file in _files_in(path)],
            test_binaries=self.test_binaries,
            retire_old_driver=self.retire_old_driver,
            permissive=self.permissive,
            systemd=self.systemd,
        )

    def plan(self, board: Board) -> Plan:
        """Return what would change. This changes nothing, and does not ask for root."""
        return make_plan(board, self.request(board))

    def carry_out(self, journal: Journal, progress: Progress) -> Deployed:
        """Deploy. Before a first change of hardware, `progress` must agree to the plan."""
        board = journal.board
        request = self.request(board)
        is_first_change = not journal.entries and not self.yes
        # Whatever ssh reaches is somebody's machine, even if it is a virtual one.
        must_ask = is_first_change and (not board.is_android or board.info().kind == "hardware")
        if must_ask and not progress.confirm(make_plan(board, request)):
            kind = "hardware" if board.is_android else "a Linux board"
            raise InputError(
                f"{board.serial} is {kind}, and was left as it is; --yes agrees to the plan"
            )
        if request.mode is Mode.HAL:
            check_request(board, request)
            board.root()  # SELinux hides parts of /vendor from the shell user
        plan = make_plan(board, request)
        for note in plan.notes:
            progress.step(f"Note: {note}")
        return deploy(journal, plan, progress.step)

    def _instances(self, board: Board) -> dict[str, str]:
        """The first device gets the default instance, and each further one its own name."""
        instances: dict[str, str] = {}
        for choice in self.devices or [self._default_device(board)]:
            device, _, name = choice.partition("=")
            name = name or (device if instances else INSTANCE)
            if instances.setdefault(name, device) != device:
                raise InputError(f"the instance {name} is named twice")
        return instances

    def _default_device(self, board: Board) -> str:
        has_own_npu = self.library is not None or board.info().kind == "hardware"
        return "" if has_own_npu else "nnsl-cpu"


def _files_in(path: Path) -> list[Path]:
    return sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
