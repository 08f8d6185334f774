import json

import pytest

from devboard import Board, BoardError, BoardTimeoutError, UnknownDeviceError
from devboard.files import BoardFile
from devboard.layout import INSTANCE, Mode
from devboard.virtual import Fault, Profile
from nnsl.environment.boards import locked_board
from nnsl.errors import InputError
from nnsl.paths import binary_path


def declaring(name, more="", version="<version>4</version>"):
    hal = f"<name>android.hardware.neuralnetworks</name>{version}<fqname>IDevice/{name}</fqname>"
    return f'<manifest version="1.0" type="device"><hal format="aidl" {more}>{hal}</hal></manifest>'


def put(virtual, name, text):
    path = virtual.folder / "root" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_a_second_deploy_changes_nothing_and_rollback_restores_all(
    virtual, board, deploy, undo, snapshot
):
    put(virtual, "vendor/lib64/libnnsl.so", "an older one").chmod(0o640)
    (virtual.folder / "root/vendor/bin/hw/nnsl-service").symlink_to("elsewhere")
    before = snapshot(virtual)
    virtual.inject(Fault.SILENT_DF, 1)
    assert deploy(board).rebooted and INSTANCE in board.run(["service", "list"]).text
    deployed, again = snapshot(virtual), deploy(board)
    assert (again.pushed, again.rebooted, snapshot(virtual)) == (0, False, deployed)
    undo(board)
    assert snapshot(virtual) == before


def test_a_plan_shows_each_push_and_diff_and_changes_nothing(start_board, run_nnsl, snapshot):
    virtual = start_board(profile=Profile.IMX8MP)
    before = snapshot(virtual)
    options = ["--retire-old-driver", "--library-name", "libVsiSupportLibrary.so"]
    plan = run_nnsl("deploy", "-s", virtual.serial, "--plan", *options).stdout
    for part in (
        "to /vendor/lib64/libVsiSupportLibrary.so",
        f"+        <fqname>IDevice/{INSTANCE}</fqname>",
        "-        <fqname>IDevice/vsi-npu</fqname>",
        "-service vendor.old_npu",
        "\nreboot",
    ):
        assert part in plan
    assert snapshot(virtual) == before and not Board(virtual.serial).is_root()
    assert run_nnsl("deploy", "-s", virtual.serial, *options).returncode == 0
    assert "vsi-npu" not in Board(virtual.serial).run(["service", "list"]).text
    assert "removed   /vendor/etc/init/" in run_nnsl("status", "-s", virtual.serial).stdout
    assert run_nnsl("rollback", "-s", virtual.serial).returncode == 0
    assert snapshot(virtual) == before
    assert "vsi-npu" in Board(virtual.serial).run(["service", "list"]).text


@pytest.mark.parametrize(
    ("files", "place"),
    [
        ({"vendor/etc/vintf/manifest/a": declaring(INSTANCE)}, "vendor/etc/vintf/manifest/a"),
        (
            {"vendor/etc/vintf/manifest/a": declaring(INSTANCE, version="")},
            "vendor/etc/vintf/manifest/a",
        ),
        (
            {"vendor/etc/vintf/manifest_x.xml": declaring("other")},
            "vendor/etc/vintf/manifest_x.xml",
        ),
        (
            {"odm/etc/vintf/manifest.xml": declaring("other", 'override="true"')},
            "odm/etc/vintf/manifest.xml",
        ),
        (
            {f"vendor/etc/vintf/manifest/{name}": declaring(INSTANCE) for name in "ab"},
            "vendor/etc/vintf/manifest/a",
        ),
    ],
)
def test_the_instance_is_declared_in_exactly_one_place(start_board, deploy, run_nnsl, files, place):
    virtual = start_board(properties={"ro.boot.product.vendor.sku": "x"})
    board = Board(virtual.serial)
    board.make_writable("/vendor")
    for name, text in files.items():
        put(virtual, name, text)
    if len(files) == 1:
        board.reboot()
    deploy(board)
    listed = json.loads(run_nnsl("vintf", "list", "-s", virtual.serial, "--json").stdout)
    assert [(each["file"], each["version"]) for each in listed if each["name"] == INSTANCE] == [
        (f"/{place}", "4")
    ]
    assert run_nnsl("vintf", "check", virtual.folder / "root").returncode == 0


def test_instances_follow_the_devices_that_are_served(board, deploy):
    deploy(board, devices=["nnsl-cpu", "nnsl-ref=oracle"])
    assert board.run(["service", "list"]).text.count("IDevice") == 2
    deploy(board, devices=["nnsl-ref=only"])
    assert board.read("/dev/socket/nnsl-shim/declared").count(b"IDevice/") == 1


def test_no_instance_is_declared_for_a_device_that_is_not_there(board, deploy):
    with pytest.raises(UnknownDeviceError):
        deploy(board, devices=["gpu"])
    with pytest.raises(BoardError, match="finds no NPU"):
        deploy(board, library=binary_path("library"))
    assert INSTANCE.encode() not in board.read("/vendor/etc/vintf/manifest.xml")


@pytest.mark.parametrize(
    ("options", "fault", "cause"),
    [
        ({"profile": Profile.ARM64}, None, "`nnsl build --ndk DIR --abi arm64-v8a"),
        ({"profile": Profile.LOCKED}, None, "production build, without root; `--mode socket`"),
        ({"properties": {"ro.boot.hardware.cpu.pagesize": "1048576"}}, None, "max-page-size"),
        ({"properties": {"ro.hardware.virtual_device": "0"}}, None, "--yes"),
        ({}, (Fault.VERITY, 1), "verity is still on.*disable-verity.*`--mode socket`"),
        ({}, (Fault.FULL_DISK, 100), "has 102400 bytes free"),
    ],
)
def test_an_unfit_board_is_left_as_it_is(start_board, deploy, snapshot, options, fault, cause):
    virtual = start_board(**options)
    before = snapshot(virtual)
    if fault:
        virtual.inject(*fault)
    with pytest.raises((BoardError, InputError), match=cause):
        deploy(virtual)
    assert snapshot(virtual) == before


def test_bringup_on_arm64_without_a_bundle_prints_the_build_command(
    start_board, run_nnsl, snapshot, tmp_path
):
    before = snapshot(virtual := start_board(profile=Profile.ARM64))
    done = run_nnsl("bringup", "-s", virtual.serial, "--out", tmp_path)
    assert (done.returncode, snapshot(virtual)) == (3, before) and "nnsl build --ndk" in done.stderr


def test_a_locked_board_takes_socket_mode(start_board, deploy):
    assert not deploy(start_board(profile=Profile.LOCKED), mode=Mode.SOCKET).rebooted


def test_a_slow_boot_is_waited_for(virtual, board, deploy):
    virtual.inject(Fault.SLOW_BOOT, 2)
    assert deploy(board).rebooted and board.properties()["sys.boot_completed"] == "1"


def test_names_stay_names_and_skeletons_go_to_the_dsps_folder(
    virtual, board, deploy, undo, link, snapshot, tmp_path
):
    name, before = "a b'\"$(touch x)`id`*;,.so", snapshot(virtual)
    (tmp_path / name).write_text("a test")
    skeleton = link(tmp_path / "vendor/libSkel.so")
    content = skeleton.read_bytes()
    skeleton.write_bytes(content[:18] + (164).to_bytes(2, "little") + content[20:])
    (tmp_path / f"vendor/-{name}").write_text("a vendor's")
    deploy(
        board,
        library_name=name,
        vendor_files=[tmp_path / "vendor"],
        test_binaries=[tmp_path / name],
    )
    added = {
        str(path.relative_to(virtual.folder / "root")) for path in snapshot(virtual).keys() - before
    }
    assert {each for each in added if each.endswith(".so") and "nnsl_" not in each} == {
        f"vendor/lib64/{name}",
        f"vendor/lib64/-{name}",
        "vendor/lib/rfsa/adsp/libSkel.so",
        f"data/local/tmp/nnsl/tests/{name}",
        "data/local/tmp/nnsl/runtime/libneuralnetworks.so",
    }
    undo(board)
    assert snapshot(virtual) == before and not list(virtual.folder.rglob("x"))


def test_the_linker_config_is_edited_only_for_a_library_that_needs_it(
    virtual, board, deploy, build, link, run_nnsl
):
    config, root = board.read("/linkerconfig/ld.config.txt"), virtual.folder / "root"
    deploy(board)
    assert board.read("/linkerconfig/ld.config.txt") == config
    link(root / "system/lib64/libandroidfw.so", "libicu.so")
    link(root / "apex/com.android.i18n/lib64/libicu.so")
    android = link(root / "vendor/lib64/libandroid.so", "libandroidfw.so")
    ours = [f"-L{binary_path('library').parent}", "-lnnsl"]
    library = build(
        "native_window.cpp", "libsl.so", "-shared", "-fPIC", "-Wl,--no-as-needed", android, *ours
    )
    deploy(board, library=library, devices=["nnsl-cpu"])
    assert (
        len(board.read("/linkerconfig/ld.config.txt").splitlines()) == len(config.splitlines()) + 2
    )
    board.reboot()
    assert "ld.config.txt (a boot has undone this)" in run_nnsl("status", "-s", board.serial).stdout
    assert run_nnsl("service", "status", "-s", board.serial).returncode == 1
    assert run_nnsl("service", "start", "-s", board.serial).returncode == 0
    assert run_nnsl("service", "status", "-s", board.serial).stdout.startswith("running")
    assert run_nnsl("service", "stop", "-s", board.serial).returncode == 0
    assert INSTANCE not in board.run(["service", "list"]).text


def test_selinux_is_made_permissive_only_by_flag_and_is_restored(board, deploy, undo):
    deploy(board, mode=Mode.SOCKET)
    assert board.run(["getenforce"]).text == "Enforcing"
    deploy(board, mode=Mode.SOCKET, permissive=True)
    assert board.run(["getenforce"]).text == "Permissive"
    undo(board)
    assert board.run(["getenforce"]).text == "Enforcing"


def test_a_boot_that_hangs_on_its_manifest_can_be_rolled_back(virtual, board, undo, snapshot):
    before = snapshot(virtual)
    with locked_board(board.serial) as journal:
        board.make_writable("/vendor")
        journal.install(BoardFile(Mode.HAL.service.parents[2] / "etc/vintf/manifest.xml", b"<"))
    with pytest.raises(BoardTimeoutError):
        board.reboot(timeout=2)
    undo(board)
    assert snapshot(virtual) == before and board.properties()["sys.boot_completed"] == "1"
