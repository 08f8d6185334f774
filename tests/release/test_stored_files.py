"""Files that release 1f43a07 wrote still open whole, and can be used.

write_files.py made them. Never write them again: users' disks hold files like these.
"""

import hashlib
import json
import shutil
import struct
import sys
from pathlib import Path, PurePosixPath

import pytest

from cts_runner.proof import Witness
from cts_runner.reports import read_run
from devboard import Board, BundleError
from devboard.bundle import Bundle
from devboard.files import file_states
from devboard.journal import journal_folder
from devboard.layout import Deployment
from nnsl import paths
from nnsl.workflows.config import Selection, read_subset, read_table
from tests.release import conversation, samples

STORED = Path(__file__).parent / "1f43a07"
DEPLOYMENT = "/data/local/tmp/nnsl/deployment.json"


def stored_json(name):
    return json.loads((STORED / name).read_text())


def stored_lines(name):
    return [json.loads(line) for line in (STORED / name).read_text().splitlines()]


def restricted(new, old):
    """Return `new` without the keys that `old` lacks, at any depth. Formats may gain keys."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: restricted(new.get(key), old[key]) for key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(restricted, new, old))
    return new


@pytest.fixture(scope="module")
def unruly(build):
    return build("unruly_gtest.cpp", "unruly", "-lgtest_main", "-lgtest", "-pthread")


def test_results_are_reported_again_with_nothing_lost(run_nnsl, tmp_path):
    done = run_nnsl("report", STORED / "results.json", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    old, new = stored_json("results.json"), json.loads((tmp_path / "results.json").read_text())
    assert restricted(new, old) == old | {"version": new["version"]}


def test_a_progress_log_holds_the_same_run_as_its_results(tmp_path):
    shutil.copy(STORED / "progress.jsonl", tmp_path)
    logged, finished = read_run(tmp_path), read_run(STORED / "results.json")
    assert logged.facts == finished.facts
    assert [(each.name, each.outcome, each.output) for each in logged.results] == [
        (each.name, each.outcome, each.output) for each in finished.results
    ]


def test_a_killed_run_resumes_with_its_config_and_baseline(run_nnsl, unruly, tmp_path):
    heading, *results = stored_lines("progress.jsonl")
    # The same source gives another binary on each machine.
    heading["facts"]["suite_sha256"] = hashlib.sha256(unruly.read_bytes()).hexdigest()
    results[0]["output"] = "from before the kill"
    (tmp_path / "results").mkdir()
    lines = [json.dumps(each) + "\n" for each in (heading, *results[:3])]
    (tmp_path / "results/progress.jsonl").write_text("".join(lines))
    shutil.copy(STORED / "nnsl.toml", tmp_path)

    options = "--resume", "--baseline", STORED / "baseline.txt"
    done = run_nnsl("test", unruly, *options, cwd=tmp_path, TMPDIR=tmp_path)
    assert done.returncode == 0, done.stdout + done.stderr
    resumed = read_run(tmp_path / "results").results
    assert [(each.name, each.outcome, each.verdict) for each in resumed] == [
        (each["name"], each["outcome"], "expected") for each in stored_json("results.json")["tests"]
    ]
    assert resumed[0].output == "from before the kill"


def test_a_config_keeps_its_other_tables():
    config = STORED / "nnsl.toml"
    assert read_table("bringup", config) == {"mode": "socket", "device": ["nnsl-cpu"]}
    assert read_subset("quantized", config) == Selection("TestGenerated*", ["CONV_2D"], ["uint8"])


def test_a_releases_deploy_is_shown_and_rolled_back(start_board, run_nnsl):
    journal, texts = stored_json("journal/journal.json"), stored_json("deployed-texts.json")
    files = [each for each in journal["entries"] if each["kind"] == "file"]
    board = Board(start_board(properties={"ro.build.fingerprint": journal["fingerprint"]}).serial)
    board.root()
    board.make_writable(PurePosixPath("/vendor"))
    for each in files:
        if each["after"]:
            board.push(texts.get(each["name"], "in place of a binary").encode(), each["name"])
    shutil.copytree(STORED / "journal", journal_folder(paths.journals_dir(), board.name))

    deployment = Deployment.read(board)
    assert (deployment.mode, deployment.library) == ("hal", "/vendor/lib64/libnnsl.so")
    assert deployment.instances == {"nnapi-sample_sl_updatable": "nnsl-cpu", "second": "nnsl-ref"}
    shown = run_nnsl("status", "-s", board.serial)
    assert all(each["name"] in shown.stdout for each in files), shown.stdout + shown.stderr

    done = run_nnsl("rollback", "-s", board.serial)
    assert done.returncode == 0, done.stderr
    board.reconnect()
    states = file_states(board, [PurePosixPath(each["name"]) for each in files])
    assert [state and (state.sha256, state.mode) for state in states] == [
        each["before"] and (each["before"], each["mode"]) for each in files
    ]
    assert board.run(["test", "-e", "/data/local/tmp/nnsl"], check=False).status != 0


def test_a_releases_deployment_starts_the_service(board, run_nnsl, tmp_path):
    def succeed(*arguments):
        done = run_nnsl(*arguments, "-s", board.serial, cwd=tmp_path)
        assert done.returncode == 0, done.stdout + done.stderr

    succeed("deploy", "--mode", "socket")
    succeed("service", "stop")
    board.push(STORED / "socket-deployment.json", DEPLOYMENT)
    succeed("service", "start")
    only_add = "--filter", "*/GeneratedTest.*_add", "--require-device", "nnsl-cpu"
    succeed("test", paths.binary_path("conformance"), *only_add)


def test_a_bundle_loads_and_its_hashes_are_still_checked(tmp_path):
    shutil.copy(STORED / "bundle.json", tmp_path)
    for name in stored_json("bundle.json")["files"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(name)
    bundle = Bundle.load(tmp_path)
    # The release's service had no binder of its own, so hal mode must not be offered with it.
    assert (bundle.abi, bundle.api_level, bundle.hal) == ("arm64-v8a", 31, "nothing")
    assert bundle.beside_library.keys() == {"libnnsl_timvx.so", "libtim-vx.so"}
    bundle.library.write_text("changed")
    with pytest.raises(BundleError, match=r"libnnsl\.so"):
        Bundle.load(tmp_path)


def test_cases_and_their_serialized_models_pass(conformance):
    done = conformance("--cases", STORED / "four.cases", "--gtest_filter=*/GeneratedTest.*")
    assert done.returncode == 0 and "[  PASSED  ] 4 tests." in done.stdout, done.stdout


@pytest.mark.parametrize("verb", ["ask", "run", "time,0,1,0,0"])
def test_the_probe_takes_the_same_words_and_cases(run, tmp_path, verb):
    files = paths.binary_path("library"), STORED / "four.cases"
    done = run(paths.binary_path("probe"), verb, *files, 0, 60, tmp_path / "answers", "nnsl-cpu")
    assert done.returncode == 0, done.stderr
    answers, codes = (tmp_path / "answers").read_bytes(), []
    while answers:
        codes.append(int.from_bytes(answers[4:8], "little"))
        answers = answers[4 + int.from_bytes(answers[:4], "little") :]
    assert codes == [0] * 4


def test_a_cache_is_used_or_rebuilt_and_the_trace_keeps_its_form(tmp_path, run):
    shutil.copytree(STORED / "cache", tmp_path / "cache")
    script = """if True:
        import sys
        from tests.release import samples
        model, expected = samples.dense_layer()
        (found,) = model.compile("nnsl-cpu", cache_dir=sys.argv[1])(samples.INPUT)
        assert (found == expected).all()
    """
    trace = tmp_path / "trace.jsonl"
    command = sys.executable, "-c", script, tmp_path / "cache"
    done = run(*command, cwd=STORED.parents[2], NNSL_TRACE=trace, NNSL_DEVICES="nnsl-cpu")
    assert done.returncode == 0, done.stderr
    records = [json.loads(line) for line in trace.read_text().splitlines()]
    assert records[0]["cache"] in ("hit", "rebuilt")
    for new, old in zip(records, stored_lines("trace.jsonl")[2:], strict=True):
        varying = {key: new[key] for key in ("cache", "duration", "pid", "time")}
        assert restricted(new, old) == old | varying


def test_a_trace_still_proves_where_a_test_ran():
    witness = Witness(is_traced=True)
    witness.begin_test()
    assert all(map(witness.hear, (STORED / "trace.jsonl").read_bytes().splitlines()))
    assert witness.end_test() == "nnsl-cpu"


def test_an_exports_record_keeps_every_field_that_users_programs_read(htp, run, tmp_path):
    # QNN numbers its tensors through the life of a process, so the record's ids are those of the
    # release only in a process that has compiled nothing else.
    script = (
        "import sys, pathlib; from nnsl.export import Format, export_model;"
        "from tests.release.samples import dense_layer;"
        "export_model(dense_layer()[0], sys.argv[1], Format.QNN_CONTEXT, pathlib.Path(sys.argv[2]))"
    )
    done = run(sys.executable, "-c", script, htp, tmp_path / "out", cwd=STORED.parents[2])
    assert done.returncode == 0, done.stderr
    old, new = stored_json("export.json"), json.loads((tmp_path / "out.json").read_text())
    assert restricted(new, old) == old | {"sha256": new["sha256"], "target": new["target"]}


def test_signatures_keep_the_meaning_of_each_field(run_nnsl, tmp_path):
    def findings(*lines):
        (tmp_path / "log").write_text("\n".join(lines))
        options = "--log", tmp_path / "log", "--signatures", STORED / "signatures.toml"
        return run_nnsl("doctor", *options).stdout

    found = findings("npu: rail 2 is low", "firmware version: 1", "driver version: 2")
    assert "larger power supply" in found and "matching firmware" in found
    cleared = "npu: rail 2 is low", "npu: rail restored", "self test: npu: rail 1 is low"
    assert "No fault found" in findings(*cleared, "firmware version: 1", "driver version: 1")


def test_the_service_answers_a_recorded_conversation_as_the_release_did(tmp_path_factory):
    recorded, path = stored_json("conversation.json"), tmp_path_factory.mktemp("s") / "socket"
    with samples.socket_service(path):
        described, *others = conversation.replay(recorded, path)
    assert others == recorded[1:]
    assert samples.dense_layer()[1].tobytes().hex() in others[-1]["descriptors"][0]["after"]

    def without_version_text(exchange):
        """The description holds the device's version, which names this machine's CPU."""
        answer = bytes.fromhex(exchange["answer"])
        start = answer.index(b"nnsl-cpu") + len(b"nnsl-cpu")
        length = int.from_bytes(answer[start : start + 4], "little")
        return answer[:start], answer[start + 4 + length :]

    # The description ends with the numbers of cache files that the device asks for. The release's
    # nnsl-cpu asked for one. Today's compiles faster than it could read that, and asks for none.
    head, facts = without_version_text(recorded[0])
    assert facts.endswith(struct.pack("<II", 1, 0))
    assert without_version_text(described) == (head, facts[:-8] + struct.pack("<II", 0, 0))
