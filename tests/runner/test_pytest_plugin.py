import sys

from lxml import etree

from devboard import private_adb_server
from devboard.virtual import VirtualBoard

USERS_TEST = """
def test_the_board_answers(board):
    assert board.info().api_level == 34
"""


def test_two_workers_with_an_adb_server_each_give_the_runners_results(
    nnsl_test, run, unruly, tmp_path
):
    filter = "Unruly*:Many*/?-*.Hangs"
    _, expected = nnsl_test(unruly, "--local", "--filter", filter)
    (tmp_path / "test_own.py").write_text(USERS_TEST)
    with private_adb_server(tmp_path / "a") as first, private_adb_server(tmp_path / "b") as second:
        boards = {
            each: VirtualBoard.start(tmp_path, each, outlives_caller=False)
            for each in (first, second)
        }
        try:
            named = [
                f"--nnsl-board=127.0.0.1:{server.port}/{each.serial}"
                for server, each in boards.items()
            ]
            options = [f"--nnsl-gtest={unruly}", f"--nnsl-filter={filter}", "--junitxml=junit.xml"]
            done = run(
                sys.executable, "-m", "pytest", "-n2", "test_own.py", *named, *options, cwd=tmp_path
            )
            assert all(
                (each.folder / "root/data/local/tmp/nnsl/tests/unruly").exists()
                for each in boards.values()
            ), done.stdout
        finally:
            for server, each in boards.items():
                each.stop(server)
    cases = {
        case.get("name"): case for case in etree.parse(tmp_path / "junit.xml").iter("testcase")
    }
    assert len(cases.pop("test_the_board_answers")) == 0
    found = {
        name: case.find("*/property[@name='outcome']").get("value") for name, case in cases.items()
    }
    assert found == {name: test["outcome"] for name, test in expected.items()}
    assert cases["Unruly.Aborts"].find("failure") is not None
