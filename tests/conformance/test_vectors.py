"""AOSP's test vectors can be imported and run as cases."""

import pytest

SOURCE = """\
// Generated from twice.mod.py
namespace generated_tests::twice {
const TestModel& get_test_model() {
    static TestModel model = {
        .main = {
            .operands = {{ // op1
                .type = TestOperandType::TENSOR_FLOAT16, .dimensions = {2}, .numberOfConsumers = 2,
                .scale = 0.0f, .zeroPoint = 0, .lifetime = TestOperandLifeTime::SUBGRAPH_INPUT,
                .channelQuant = {}, .isIgnored = false,
                .data = TestBuffer::createFromVector<_Float16>({1.5f, -2e-01f})
            }, { // act
                .type = TestOperandType::INT32, .dimensions = {}, .numberOfConsumers = 1,
                .scale = 0.0f, .zeroPoint = 0, .lifetime = TestOperandLifeTime::CONSTANT_COPY,
                .channelQuant = {}, .isIgnored = false,
                .data = TestBuffer::createFromVector<int32_t>({0})
            }, { // op3
                .type = TestOperandType::TENSOR_FLOAT16, .dimensions = {2}, .numberOfConsumers = 0,
                .scale = 0.0f, .zeroPoint = 0, .lifetime = TestOperandLifeTime::SUBGRAPH_OUTPUT,
                .channelQuant = {}, .isIgnored = false,
                .data = TestBuffer::createFromVector<_Float16>({3.0f, -0.4f})
            }},
            .operations = {{.type = TestOperationType::ADD, .inputs = {0, 0, 1}, .outputs = {2}}},
            .inputIndexes = {0},
            .outputIndexes = {2}
        },
        .referenced = {},
        .isRelaxed = false,
        .expectedMultinomialDistributionTolerance = 0,
        .expectFailure = false,
        .minSupportedVersion = TestHalVersion::V1_2
    };
    return model;
}
const auto dummy_test_model = TestModelManager::get().add("twice", get_test_model());
}
"""


@pytest.fixture
def import_and_run(run_nnsl, conformance, tmp_path):
    def run(content):
        (tmp_path / "twice.example.cpp").write_bytes(content.encode())
        imported = run_nnsl("vectors", "import", tmp_path, "-o", tmp_path / "out")
        return (
            imported
            if imported.returncode
            else conformance("--cases", tmp_path / "out", "--gtest_filter=*/GeneratedTest*")
        )

    return run


@pytest.mark.parametrize(
    "content",
    [SOURCE, "\ufeff" + SOURCE.replace("\n", "\r\n").replace("    ", "\t")],
    ids=["plain", "windows"],
)
def test_aosps_generated_source_is_imported(import_and_run, content):
    assert "_IDevice_nnsl_cpu_twice\n[       OK ]" in import_and_run(content).stdout


def test_an_imported_case_can_fail(import_and_run):
    done = import_and_run(SOURCE.replace("-0.4f", "-0.42f"))
    assert done.returncode == 1 and "1 of 2 values are wrong; [1]" in done.stdout


@pytest.mark.parametrize(
    "content",
    [SOURCE[:900], SOURCE.replace("ADD", "ADDITION"), SOURCE.replace(".referenced", ".other")],
    ids=["cut", "operation", "field"],
)
def test_a_broken_spec_is_named(import_and_run, content):
    done = import_and_run(content)
    assert (
        done.returncode == 2 and done.stderr.count("\n") == 1 and "twice.example.cpp" in done.stderr
    )


def test_a_truncated_file_of_cases_is_refused(import_and_run, conformance, tmp_path):
    import_and_run(SOURCE)
    (cases,) = (tmp_path / "out").iterdir()
    whole = cases.read_bytes()
    for length in range(0, len(whole), 7):
        cases.write_bytes(whole[:length])
        assert conformance("--cases", cases).returncode == 2


def test_every_group_passes_on_the_shared_vectors(run_nnsl, conformance, test_data, tmp_path):
    assert run_nnsl("vectors", "import", test_data / "vectors", "-o", tmp_path).returncode == 0
    # nnsl-cpu asks for no cache, so the tests of one run on nnsl-ref.
    for device, filter in (("nnsl-cpu", "-*Caching*"), ("nnsl-ref", "*Caching*")):
        done = conformance("--cases", tmp_path, f"--gtest_filter={filter}", device=device)
        assert done.returncode == 0 and "SKIPPED" not in done.stdout, done.stdout[-2000:]
