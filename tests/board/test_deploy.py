from dataclasses import replace

import pytest

from devboard import Board, BoardError, BoardLostError, UnknownDeviceError
from devboard.deploy import INSTANCE, Mode, deploy
from devboard.journal import open_journal
from devboard.service import Service, undo_deploy
from nnsl.bringup import installed_bundle

BUNDLE = installed_bundle("nnsl-cpu")


def snapshot(virtual):
    root = virtual.folder / "root"
    paths = [path for top in ("vendor", "data") for path in (root / top).rglob("*")]
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


@pytest.fixture
def deploy_to(tmp_path):
    def run(board, device="nnsl-cpu", bundle=BUNDLE, mode=Mode.HAL):
        with open_journal(board, tmp_path) as journal:
            return deploy(board, journal, bundle, mode, device)

    return run


@pytest.fixture
def roll_back(tmp_path):
    def run(board):
        with open_journal(board, tmp_path) as journal:
            undo_deploy(board, journal)

    return run


def test_a_second_deploy_changes_nothing_and_rollback_restores_all(
    virtual, board, deploy_to, roll_back
):
    old = virtual.folder / "root/vendor/lib64/libnnsl.so"
    old.write_text("an older one")
    old.chmod(0o640)
    before = snapshot(virtual)
    assert deploy_to(board).declared
    boot, again = board.boot_id(), deploy_to(board)
    assert (again.pushed, again.declared, board.boot_id()) == (0, False, boot)
    Service(board, Mode.HAL).start("nnsl-cpu")
    assert INSTANCE in board.run(["service", "list"]).text
    roll_back(board)
    assert snapshot(virtual) == before


class CutBoard(Board):
    """Loses its connection before a given push, or after it and before the rename."""

    def __init__(self, serial, cut):
        super().__init__(serial)
        self.steps_left = cut

    def push(self, *arguments):
        for step in (lambda: Board.push(self, *arguments), lambda: None):
            if self.steps_left == 0:
                raise BoardLostError("cut")
            self.steps_left -= 1
            step()


@pytest.mark.parametrize("cut", [0, 1, 5, 8, 9])
def test_an_interrupted_deploy_can_be_undone_or_completed(
    virtual, board, deploy_to, roll_back, cut
):
    before = snapshot(virtual)
    with pytest.raises(BoardLostError):
        deploy_to(CutBoard(board.serial, cut))
    board.reboot()
    if cut == 5:
        assert deploy_to(board).declared
    roll_back(board)
    assert snapshot(virtual) == before


def test_no_instance_is_declared_for_a_device_that_is_not_there(board, deploy_to):
    with pytest.raises(UnknownDeviceError):
        deploy_to(board, "gpu")
    with pytest.raises(BoardError, match="is absent"):
        deploy_to(board, "vsi-device-0")
    assert INSTANCE.encode() not in board.read("/vendor/etc/vintf/manifest.xml")
    with pytest.raises(BoardError, match="did not declare"):
        Service(board, Mode.HAL).start("nnsl-cpu")


def test_an_instance_in_a_fragment_is_not_declared_twice(virtual, board, deploy_to):
    hal = f"<name>android.hardware.neuralnetworks</name><fqname>IDevice/{INSTANCE}</fqname>"
    fragment = virtual.folder / "root/vendor/etc/vintf/manifest/npu.xml"
    fragment.write_text(
        f'<manifest version="1.0" type="device"><hal format="aidl">{hal}</hal></manifest>'
    )
    assert not deploy_to(board).declared


def test_binaries_for_another_abi_change_nothing(virtual, board, deploy_to):
    before = snapshot(virtual)
    with pytest.raises(BoardError, match="are for arm64-v8a"):
        deploy_to(board, bundle=replace(BUNDLE, abi="arm64-v8a"))
    assert snapshot(virtual) == before and not board.is_root()


def test_a_journal_is_for_one_run_and_one_build(board, deploy_to, tmp_path):
    deploy_to(board, mode=Mode.SOCKET)
    with open_journal(board, tmp_path), pytest.raises(BoardError, match="another run"):
        deploy_to(board)
    board.script("echo other >/dev/__properties__/ro.build.fingerprint")
    with pytest.raises(BoardError, match="has been flashed"):
        deploy_to(board)
