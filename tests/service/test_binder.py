"""The AIDL service, called with parcels that are written here by hand."""

import json
import os
import random
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from nnsl import OperationType
from nnsl.paths import binary_path
from tests.support.binder import (
    CONSTANT_COPY,
    CONSTANT_POOL,
    GENERAL_FAILURE,
    INPUT,
    INVALID_ARGUMENT,
    MISSED_DEADLINE,
    NO_TIME,
    OUTPUT,
    PACKAGE,
    SUBGRAPH,
    TEMPORARY,
    UNKNOWN_TRANSACTION,
    Callback,
    Remote,
    argument,
    array,
    byte_array,
    floats,
    int_array,
    ints,
    location,
    longs,
    mappable_file,
    model,
    operand,
    operation,
    parcelable,
    request,
    subgraph,
    union,
)
from tests.support.services import eventually, open_descriptors

NEG, ADD = OperationType.NEG, OperationType.ADD
ALLOCATE, EXTENSIONS, SUPPORTED, PREPARE, PREPARE_FROM_CACHE, PREPARE_WITH_CONFIG = (
    1,
    4,
    5,
    8,
    9,
    10,
)
EXECUTE, EXECUTE_FENCED, CREATE_BURST, CREATE_EXECUTION = 1, 2, 3, 4
COPY_FROM, COPY_TO = 1, 2
UNTIMED = ints(0) + longs(NO_TIME, NO_TIME)
X = [1.0, -2.0, 3.0, -4.0]
NEGATED = [-1.0, 2.0, -3.0, 4.0]


def negation(shape=(4,)):
    operands = [operand(INPUT, shape), operand(OUTPUT, shape)]
    return model(subgraph(operands, [operation(NEG, [0], [1])], [0], [1]))


def prepare_arguments(
    described, *, cache_files=0, preference=1, priority=1, deadline=NO_TIME, token=bytes(32)
):
    options = ints(preference, priority) + longs(deadline)
    cache = int_array(*range(cache_files)) + array() + byte_array(token)
    return described + options + cache + ints(0)


def prepare(device, described, *, descriptors=(), **options):
    callback = Callback()
    arguments = prepare_arguments(described, **options)
    reply = device.call(PREPARE, arguments, descriptors=descriptors, binders=[callback])
    assert (reply.error, callback.status) == (0, 0), reply.message
    return callback.prepared


class Pool:
    """A file of eight floats: an input, and room for an output."""

    REQUEST = request([argument(0, 0, 16)], [argument(0, 16, 16)], [mappable_file(0, 32)])

    def __init__(self, path, values=X):
        path.write_bytes(floats(*values, 0, 0, 0, 0))
        self.path, self.fd = path, os.open(path, os.O_RDWR)

    def __del__(self):
        os.close(self.fd)

    @property
    def output(self):
        return np.fromfile(self.path, np.float32)[4:].tolist()


@pytest.fixture
def connect(start_service, folder):
    def start(*arguments, **environment):
        process = start_service("hal", *arguments, **environment)
        device = Remote.connect(folder / "cpu.binder")
        device.process = process
        return device

    return start


@pytest.fixture
def device(connect):
    return connect()


@pytest.fixture
def pool(folder):
    return Pool(folder / "pool")


def negates(prepared, pool):
    reply = prepared.call(EXECUTE, Pool.REQUEST, UNTIMED, descriptors=[pool.fd])
    return reply.error == 0 and pool.output == NEGATED


@pytest.mark.parametrize(
    ("version", "hash"),
    [
        (1, "ae57b48403df6752d8d8d56d215c3e31db74935d"),
        (4, "53178f8de9b8861df391cf0593f6f3e08adad33d"),
    ],
)
def test_every_object_has_the_version_and_only_its_methods(connect, pool, version, hash):
    device = connect(f"--aidl-version={version}")
    prepared = prepare(device, negation())
    for each in (device, prepared, prepared.call(CREATE_BURST).binders[0]):
        assert each.call(0xFFFFFF).words == [0, version]
        assert each.call(0xFFFFFE).message == hash
        assert each.call(77).header == UNKNOWN_TRANSACTION
    config = parcelable(ints(0), longs(NO_TIME))
    created = prepared.call(CREATE_EXECUTION, Pool.REQUEST, config, descriptors=[pool.fd])
    if version == 1:
        assert created.header == UNKNOWN_TRANSACTION
    else:
        assert created.binders[0].call(EXECUTE, longs(NO_TIME)).error == 0
        assert pool.output == NEGATED


def chain(operands=None, operations=None, inputs=(0,), outputs=(2,), **rest):
    """Two negations in a row, with one part replaced."""
    operands = operands or [operand(INPUT), operand(TEMPORARY), operand(OUTPUT)]
    operations = operations or [operation(NEG, [0], [1]), operation(NEG, [1], [2])]
    return model(subgraph(operands, operations, inputs, outputs), **rest)


def chain_with(extra, **rest):
    return chain([operand(INPUT), operand(TEMPORARY), operand(OUTPUT), extra], **rest)


SELF_REFERENCE = operand(SUBGRAPH, (), code=15)
INVALID_MODELS = {
    "before it is written": chain(None, [operation(NEG, [1], [2]), operation(NEG, [0], [1])]),
    "disagrees with the list of outputs": chain(outputs=[1]),
    "disagrees with the list of inputs": chain_with(operand(INPUT)),
    "is listed twice": chain(outputs=[2, 2]),
    "is never written": chain_with(operand(TEMPORARY)),
    "written although it has a value": chain(None, [operation(NEG, [0], [1])] * 2),
    "dimension is -4": chain_with(operand(TEMPORARY, [-4])),
    "no lifetime 7": chain_with(operand(7)),
    "has a location": chain_with(operand(TEMPORARY, where=location(0, 4, 0))),
    "lies outside": chain_with(operand(CONSTANT_COPY, where=location(0, 4, 16)), values=bytes(16)),
    "is in pool 0 of 0": chain_with(operand(CONSTANT_POOL, where=location(0, 0, 16))),
    "has channel scales, and it must": chain_with(operand(TEMPORARY, code=11)),
    "refers to subgraph 0 of 0": chain_with(SELF_REFERENCE),
    "form a cycle": chain_with(SELF_REFERENCE, referenced=[subgraph([SELF_REFERENCE], [], [], [])]),
    "operation 1 (ADD)": chain(None, [operation(NEG, [0], [1]), operation(ADD, [1], [2])]),
}


def test_an_invalid_model_is_refused_in_the_status_and_the_callback(device):
    assert device.call(SUPPORTED, chain()).words == [0, 2, 1, 1]
    for cause, invalid in INVALID_MODELS.items():
        assert device.call(SUPPORTED, invalid).error == INVALID_ARGUMENT, cause
        callback = Callback()
        reply = device.call(PREPARE, prepare_arguments(invalid), binders=[callback])
        assert (reply.error, callback.status) == (INVALID_ARGUMENT, INVALID_ARGUMENT), cause
        assert cause in reply.message


def test_an_invalid_option_is_refused_in_the_status_and_the_callback(device):
    for name, values in {"preference": [-1, 3], "priority": [-1, 3], "deadline": [-2]}.items():
        for value in values:
            callback, arguments = Callback(), prepare_arguments(negation(), **{name: value})
            reply = device.call(PREPARE, arguments, binders=[callback])
            assert (reply.error, callback.status) == (INVALID_ARGUMENT, INVALID_ARGUMENT)
            assert name in reply.message and callback.prepared is None


def test_version_1_has_no_later_operation(connect):
    axis = operand(CONSTANT_COPY, [1], code=4, where=location(0, 0, 4))
    reverse = operation(OperationType.REVERSE, [0, 1], [2])
    described = chain([operand(INPUT), axis, operand(OUTPUT)], [reverse], values=bytes(4))
    assert "has no REVERSE" in connect("--aidl-version=1").call(SUPPORTED, described).message


def test_an_invalid_request_is_refused_by_every_way_to_execute(device, pool):
    prepared = prepare(device, negation())
    burst = prepared.call(CREATE_BURST).binders[0]
    memory, x, y = mappable_file(0, 32), argument(0, 0, 16), argument(0, 16, 16)
    for cause, invalid in {
        "has 0 inputs": request([], [y], [memory]),
        "and 0 outputs": request([x], [], [memory]),
        "names pool 1 of 1": request([argument(1, 0, 16)], [y], [memory]),
        "do not fit in a pool": request([x], [argument(0, 20, 16)], [memory]),
        "padding lies outside": request([x], [argument(0, 16, 16, padding=1)], [memory]),
        "is negative": request([argument(0, -1, 16)], [y], [memory]),
        "contradicts": request([argument(0, 0, 16, shape=[5])], [y], [memory]),
        "not writable": request([x], [y], [mappable_file(0, 32, protection=1)]),
        "do not fit in a file": request([x], [y], [mappable_file(0, 33)]),
        "without a descriptor": request([x], [y], [mappable_file(-1, 32)]),
        "no device buffer with the token 9": request([x], [argument(1)], [memory, 9]),
    }.items():
        pools = 2 if "device buffer" in cause else 1
        for target, code, *rest in [
            (prepared, EXECUTE, UNTIMED),
            (prepared, EXECUTE_FENCED, array(), UNTIMED, longs(NO_TIME)),
            (prepared, CREATE_EXECUTION, parcelable(ints(0), longs(NO_TIME))),
            (burst, EXECUTE, array(*[longs(-1)] * pools), UNTIMED),
        ]:
            reply = target.call(code, invalid, *rest, descriptors=[pool.fd])
            assert reply.error == INVALID_ARGUMENT and cause in reply.message
    assert negates(prepared, pool)


def test_a_small_pool_may_be_a_device_as_ashmem_is(device, pool):
    prepared = prepare(device, negation())
    asked = request(
        [argument(1, 16, 16)], [argument(0, 0, 16)], [mappable_file(0, 32), mappable_file(1, 32)]
    )

    def execute(path):
        with Path(path).open("r+b", buffering=0) as file:
            return prepared.call(EXECUTE, asked, UNTIMED, descriptors=[pool.fd, file.fileno()])

    assert execute("/dev/zero").error == 0
    assert pool.path.read_bytes()[:16] == floats(-0.0) * 4
    assert "cannot map a pool" in execute("/dev/null").message


def test_padding_is_not_room_for_an_output(device, pool):
    prepared = prepare(device, negation([0]))
    short = argument(0, 16, 12, padding=4)
    asked = request([argument(0, 0, 16, shape=[4])], [short], [mappable_file(0, 32)])
    reply = prepared.call(EXECUTE, asked, UNTIMED, descriptors=[pool.fd])
    shapes = array(parcelable(int_array(4), ints(0)))
    assert reply.data == ints(0) + parcelable(ints(0), shapes, parcelable(longs(NO_TIME, NO_TIME)))
    assert pool.output == [0] * 4


def test_a_passed_deadline_is_missed(device, pool):
    times = ints(0) + longs(1, NO_TIME)
    reply = prepare(device, negation()).call(EXECUTE, Pool.REQUEST, times, descriptors=[pool.fd])
    assert reply.error == MISSED_DEADLINE
    callback = Callback()
    reply = device.call(PREPARE, prepare_arguments(negation(), deadline=1), binders=[callback])
    assert (reply.error, callback.status, callback.prepared) == (0, MISSED_DEADLINE, None)


def test_a_file_that_shrinks_does_not_kill_the_service(device, folder, pool):
    weights = folder / "weights"
    weights.write_bytes(floats(*range(64)))
    constant = operand(CONSTANT_POOL, [16, 4], where=location(0, 0, 256))
    activation = operand(CONSTANT_COPY, (), code=1, where=location(0, 0, 4))
    operands = [operand(INPUT), constant, activation, operand(OUTPUT, [16, 4])]
    graph = subgraph(operands, [operation(ADD, [0, 1, 2], [3])], [0], [3])
    with weights.open("r+b") as file:
        described = model(graph, values=bytes(4), pools=[mappable_file(0, 256)])
        prepared = prepare(device, described, descriptors=[file.fileno()])
    weights.write_bytes(b"")
    os.truncate(pool.path, 16 + 256)
    asked = request([argument(0, 0, 16)], [argument(0, 16, 256)], [mappable_file(0, 16 + 256)])
    config = parcelable(ints(0), longs(NO_TIME))
    execution = prepared.call(CREATE_EXECUTION, asked, config, descriptors=[pool.fd]).binders[0]
    assert execution.call(EXECUTE, longs(NO_TIME)).error == 0
    assert pool.output == (np.arange(64).reshape(16, 4) + X).ravel().tolist()

    os.truncate(pool.path, 0)
    assert "cannot be read" in execution.call(EXECUTE, longs(NO_TIME)).message


def test_a_fenced_execution_waits_and_blocks_nobody_else(device, folder, pool):
    prepared, fence = prepare(device, negation()), os.eventfd(0)
    fenced = [Pool.REQUEST, int_array(1), ints(1), longs(NO_TIME, NO_TIME, NO_TIME)]
    with ThreadPoolExecutor() as threads:
        call = threads.submit(prepared.call, EXECUTE_FENCED, *fenced, descriptors=[pool.fd, fence])
        eventually(lambda: "anon_inode:[eventfd]" in open_descriptors(device.process))
        assert negates(prepared, Pool(folder / "other"))
        assert not call.done() and pool.output == [0] * 4
        os.eventfd_write(fence, 1)
    os.close(fence)
    assert pool.output == NEGATED
    info = call.result().binders[0].call(1)
    status, launched, after_fences = struct.unpack("<4xi16xq16xq", info.data)
    assert status == 0 and 0 <= after_fences < launched


def test_a_fenced_execution_refuses_a_broken_fence_and_an_open_shape(device, pool):
    times = ints(0) + longs(NO_TIME, NO_TIME, NO_TIME)
    reader, writer = os.pipe()
    os.close(reader)
    fixed, open_shape = prepare(device, negation()), prepare(device, negation([0]))
    reply = fixed.call(
        EXECUTE_FENCED, Pool.REQUEST, int_array(1), times, descriptors=[pool.fd, writer]
    )
    os.close(writer)
    assert reply.error == INVALID_ARGUMENT and "a fence is in error" in reply.message
    reply = open_shape.call(EXECUTE_FENCED, Pool.REQUEST, array(), times, descriptors=[pool.fd])
    assert reply.error == INVALID_ARGUMENT and "shapes are known" in reply.message


def test_a_burst_keeps_a_pool_until_its_token_is_released(device, folder, pool):
    burst = prepare(device, negation()).call(CREATE_BURST).binders[0]
    other = Pool(folder / "other")

    def execute(given, *tokens):
        named = ints(len(tokens)) + longs(*tokens)
        return burst.call(EXECUTE, Pool.REQUEST, named, UNTIMED, descriptors=[given.fd]).error

    assert [execute(pool), execute(pool, -2)] == [INVALID_ARGUMENT] * 2
    assert [execute(pool, 7), execute(other, 7)] == [0, 0]
    assert (pool.output, other.output) == (NEGATED, [0] * 4)
    assert burst.call(2, longs(7)).error == 0
    assert execute(other, 7) == 0 and other.output == NEGATED


def allocate(device, prepared, inputs, outputs, *, probability=1.0, model_index=0, shape=()):
    def roles(positions):
        frequency = floats(probability)
        return array(*(parcelable(ints(model_index, each), frequency) for each in positions))

    described = parcelable(int_array(*shape)) + array(parcelable(ints(0 if prepared else -1)))
    binders = [prepared] if prepared else []
    return device.call(ALLOCATE, described, roles(inputs), roles(outputs), binders=binders)


def test_a_device_buffer_of_open_shape_carries_a_tensor_between_executions(device, folder, pool):
    prepared = prepare(device, negation([0]))
    reply = allocate(device, prepared, [0], [0])
    buffer, pools = reply.binders.pop(), [mappable_file(0, 32), reply.words[-1]]

    def execute(given, wanted, on=prepared):
        return on.call(EXECUTE, request([given], [wanted], pools), UNTIMED, descriptors=[pool.fd])

    x, y, kept = argument(0, 0, 16, shape=[4]), argument(0, 16, 16), argument(1)
    assert execute(kept, y).error == GENERAL_FAILURE
    assert [execute(x, kept).error, execute(kept, y).error] == [0, 0] and pool.output == X
    assert "also another argument" in execute(kept, kept).message
    assert "not allocated for this role" in execute(kept, y, prepare(device, negation([0]))).message

    copy = Pool(folder / "copy", [5, 6, 7, 8])
    assert (
        buffer.call(COPY_TO, mappable_file(0, 12), descriptors=[copy.fd]).error == INVALID_ARGUMENT
    )
    assert (
        buffer.call(COPY_FROM, mappable_file(0, 8), int_array(2), descriptors=[copy.fd]).error == 0
    )
    assert execute(kept, y).error == 0 and pool.output[:2] == [-5, -6]
    # A failed copy leaves the buffer without contents.
    assert buffer.call(COPY_FROM, mappable_file(0, 8), int_array(), descriptors=[copy.fd]).error
    assert execute(kept, y).error == GENERAL_FAILURE

    del buffer
    eventually(lambda: execute(x, kept).error == INVALID_ARGUMENT)


def test_an_invalid_allocation_is_refused(device):
    prepared = prepare(device, negation())
    for cause, reply in {
        "at least one role": allocate(device, prepared, [], []),
        "same role twice": allocate(device, prepared, [0, 0], []),
        "has no output 1": allocate(device, prepared, [], [1]),
        "probability": allocate(device, prepared, [0], [], probability=float("nan")),
        "did not prepare": allocate(device, Callback(), [0], []),
        "this device did not prepare": allocate(device, None, [0], []),
        "names model 1 of 1": allocate(device, prepared, [0], [], model_index=1),
        "contradicts": allocate(device, prepared, [0], [], shape=[5]),
    }.items():
        assert reply.error == INVALID_ARGUMENT and cause in reply.message


@pytest.mark.parametrize("declared", [[2, 2], [0, 2]])
def test_a_copy_must_fit_the_device_buffer(device, pool, declared):
    buffer = allocate(device, prepare(device, negation(declared)), [0], []).binders[0]

    def copy(direction, length, *rest):
        return buffer.call(direction, mappable_file(0, length), *rest, descriptors=[pool.fd]).error

    assert copy(COPY_TO, 16) == GENERAL_FAILURE
    for length, shape in [(8, [2, 2]), (32, [2, 2]), (16, [4]), (16, [1, 4]), (16, [2, 2, 1])]:
        assert copy(COPY_FROM, length, int_array(*shape)) == INVALID_ARGUMENT, (length, shape)
    assert copy(COPY_FROM, 16, int_array(2, 2)) == 0
    assert [copy(COPY_TO, each) for each in (8, 32, 16)] == [INVALID_ARGUMENT, INVALID_ARGUMENT, 0]


class TestCache:
    @pytest.fixture
    def use_cache(self, folder):
        """Prepare a model with the cache file, and return what the library found in it."""

        def use(device, described=None, **options):
            with (folder / "cache").open("r+b") as file:
                given = described or negation()
                prepare(device, given, cache_files=1, descriptors=[file.fileno()], **options)
            return json.loads((folder / "trace").read_text().splitlines()[-1])["cache"]

        (folder / "cache").touch()
        return use

    @pytest.fixture
    def start(self, connect, folder):
        # nnsl-cpu asks for no cache.
        return lambda *arguments: connect(
            *arguments, device="nnsl-ref", NNSL_TRACE=folder / "trace"
        )

    def test_no_changed_byte_reaches_the_library(self, start, use_cache, folder):
        device, file = start(), folder / "cache"
        assert [use_cache(device), use_cache(device)] == ["miss", "hit"]
        signed = file.read_bytes()
        flipped = [
            signed[:index] + bytes([signed[index] ^ 1]) + signed[index + 1 :]
            for index in range(0, len(signed), 5)
        ]
        # Without its trailer, the file is one that the library itself would accept. The library
        # would say "rebuilt" of bytes that it had seen and rejected.
        for tampered in [*flipped, signed[:-16], signed[:3], signed + b"\0"]:
            file.write_bytes(tampered)
            assert use_cache(device) == "miss"
        assert use_cache(device) == "hit"

    def test_a_cache_serves_only_its_own_model_and_token(self, start, use_cache):
        device = start()
        uses = [{}, {"described": chain()}, {"described": chain(), "token": bytes([1]) * 32}]
        assert [use_cache(device, **each) for each in uses] == ["miss"] * 3

    def test_a_cache_outlasts_the_service_only_with_its_key(self, start, use_cache, folder):
        kept = f"--state-dir={folder}"
        found = [use_cache(start(*each)) for each in ([kept], [kept], ["--state-dir=/none"], [])]
        assert found == ["miss", "hit", "miss", "miss"]
        assert (folder / "cache-key").stat().st_mode & 0o777 == 0o600

    def test_a_wrong_number_of_files_compiles_without_a_cache(self, device, pool):
        before = pool.path.read_bytes()
        prepared = prepare(device, negation(), cache_files=2, descriptors=[pool.fd, pool.fd])
        assert pool.path.read_bytes() == before and negates(prepared, pool)

    def test_preparing_from_the_cache_alone_fails_so_that_the_model_is_sent(self, device, pool):
        callback, files = Callback(), int_array(0) + array() + byte_array(bytes(32))
        reply = device.call(
            PREPARE_FROM_CACHE,
            longs(NO_TIME),
            files,
            ints(0),
            descriptors=[pool.fd],
            binders=[callback],
        )
        assert (reply.error, callback.status) == (GENERAL_FAILURE, GENERAL_FAILURE)


def test_another_library_is_served_with_its_extension(connect, build, pool):
    library = build("extension_library.cpp", "libextension.so", "-shared", "-fPIC", "-ldl")
    device = connect("--library", library, REAL_LIBRARY=binary_path("library"))
    assert "com.example.negate".encode("utf-16-le") in device.call(EXTENSIONS).data

    code, extra = 5 << 16 | 1, union(1, byte_array(b"tuned"))
    operands = [operand(each, code=code, extra=extra) for each in (INPUT, OUTPUT)]
    graph = subgraph(operands, [operation(5 << 16, [0], [1])], [0], [1])
    assert negates(prepare(device, model(graph, extensions=[("com.example.negate", 5)])), pool)
    assert device.call(SUPPORTED, model(graph)).error == INVALID_ARGUMENT


def test_a_hardware_buffer_is_rebuilt_from_its_handle(connect, build, pool):
    library = build("handle_native_window.cpp", "libnativewindow.so", "-shared", "-fPIC")
    device = connect(LD_LIBRARY_PATH=library.parent)
    description = parcelable(ints(32, 1, 1, 0x21), longs(0x33), ints(32))
    memory = union(2, parcelable(description, parcelable(int_array(0), int_array(11, 12))))
    asked = request([argument(0, 0, 16)], [argument(0, 16, 16)], [memory])
    reply = prepare(device, negation()).call(EXECUTE, asked, UNTIMED, descriptors=[pool.fd])
    assert reply.error == 0 and pool.output == NEGATED


def test_a_malformed_parcel_gets_an_error_and_the_service_goes_on(device, pool):
    whole = chain()
    for length in range(0, len(whole), 4):
        assert device.call(SUPPORTED, whole[:length]).header != 0
    assert device.call(SUPPORTED, whole, interface=f"{PACKAGE}.IBurst").header != 0
    assert device.call(SUPPORTED, parcelable(parcelable(ints(2**31 - 1)))).header != 0
    assert negates(prepare(device, negation()), pool)


def test_mutated_parcels_never_stop_the_service(device, folder, pool):
    prepared = prepare(device, negation())
    burst = prepared.call(CREATE_BURST).binders[0]
    buffer = allocate(device, prepared, [0], [0]).binders[0]
    role = array(parcelable(ints(0, 0), floats(1)))
    calls = [
        *((device, SUPPORTED, each) for each in INVALID_MODELS.values()),
        (device, PREPARE, prepare_arguments(chain(), cache_files=1)),
        (device, ALLOCATE, parcelable(int_array(4)) + array(parcelable(ints(1))) + role + role),
        (prepared, EXECUTE, Pool.REQUEST + UNTIMED),
        (prepared, EXECUTE_FENCED, Pool.REQUEST + array() + UNTIMED + longs(NO_TIME)),
        (burst, EXECUTE, Pool.REQUEST + ints(1) + longs(3) + UNTIMED),
        (buffer, COPY_FROM, mappable_file(0, 16) + int_array(4)),
    ]
    generator, scratch, outcomes = random.Random(12), Pool(folder / "scratch"), set()
    for _ in range(1500):
        target, code, data = generator.choice(calls[-6:] if generator.random() < 0.6 else calls)
        words = list(struct.unpack(f"<{len(data) // 4}i", data))
        for _ in range(generator.randint(1, 3)):
            words[generator.randrange(len(words))] = generator.choice(
                [0, 1, 2, 4, 5, 16, -1, -2, 1 << 16, 2**31 - 1, -(2**31)]
            )
        binders = [Callback(), prepared] if target is device else []
        reply = target.call(code, ints(*words), descriptors=[scratch.fd], binders=binders)
        outcomes.add("malformed" if reply.header else reply.error)
    assert {"malformed", INVALID_ARGUMENT, 0} <= outcomes
    assert negates(prepared, pool)
