"""A support library's C table through ctypes, for calls that no well-behaved client makes."""

import ctypes as c
import mmap
import os
from enum import IntEnum
from functools import partial
from pathlib import Path

import numpy as np

from nnsl import OperandType, OperationType
from nnsl.paths import binary_path

_LINES = Path(__file__).with_name("sl_slots.txt").read_text().splitlines()
_DECLARED = [line.split() for line in _LINES if not line.startswith("#")]
SLOTS = [name for name, *_ in _DECLARED]
_TYPES = {
    "bool": c.c_bool,
    "float": c.c_float,
    "int32": c.c_int32,
    "int64": c.c_int64,
    "pointer": c.c_void_p,
    "size": c.c_size_t,
    "uint16": c.c_uint16,
    "uint32": c.c_uint32,
    "uint64": c.c_uint64,
    "void": None,
}
SIGNATURES = {name: [_TYPES[each] for each in types] for name, *types in _DECLARED}
Code = IntEnum(
    "Code",
    "OK OUT_OF_MEMORY INCOMPLETE UNEXPECTED_NULL BAD_DATA OP_FAILED BAD_STATE UNMAPPABLE "
    "OUTPUT_INSUFFICIENT_SIZE UNAVAILABLE_DEVICE MISSED_DEADLINE_TRANSIENT",
    start=0,
)


def words(*values):
    return (c.c_uint32 * len(values))(*values)


class Type(c.Structure):
    _fields_ = (
        ("code", c.c_int32),
        ("rank", c.c_uint32),
        ("dimensions", c.POINTER(c.c_uint32)),
        ("scale", c.c_float),
        ("zero_point", c.c_int32),
    )


def operand_type(code=OperandType.TENSOR_FLOAT32, shape=(4,), scale=0, zero_point=0):
    return c.pointer(Type(code, len(shape), words(*shape), scale, zero_point))


class Table:
    """A library's functions as attributes. Those of `must` also assert that the call succeeds."""

    def __init__(self, path=None):
        self.library = c.CDLL(str(path or binary_path("library")))
        self.library.ANeuralNetworks_getSLDriverImpl.restype = c.POINTER(c.c_void_p)
        self.library.nnsl_lastError.restype = c.c_char_p
        self.raw = self.library.ANeuralNetworks_getSLDriverImpl()
        self.must = type("Checked", (), {})()
        # The table starts with its feature level, which takes the room of one pointer.
        for slot, (name, types) in enumerate(SIGNATURES.items(), 1):
            setattr(self, name, c.CFUNCTYPE(*types)(self.raw[slot]))
            setattr(self.must, name, partial(self._checked, name))

    def _checked(self, name, *arguments):
        assert getattr(self, name)(*arguments) == Code.OK, self.last_error

    @property
    def last_error(self):
        return self.library.nnsl_lastError().decode()

    def get(self, name, *arguments, kind=c.c_void_p):
        """Call a slot whose last parameter is its result."""
        result = kind()
        self._checked(name, *arguments, c.byref(result))
        return result.value

    def draft(self, shape=(4,)):
        """Return an unfinished model of y = RELU(x)."""
        model = self.get("Model_create")
        for _ in range(2):
            self.must.Model_addOperand(model, operand_type(shape=shape))
        self.must.Model_addOperation(model, OperationType.RELU, 1, words(0), 1, words(1))
        self.must.Model_identifyInputsAndOutputs(model, 1, words(0), 1, words(1))
        return model

    def model(self, shape=(4,)):
        model = self.draft(shape)
        self.must.Model_finish(model)
        return model

    def unfinished_compilation(self, model=None, devices=(0,)):
        handles = (c.c_void_p * len(devices))(*(self.get("getDevice", each) for each in devices))
        return self.get(
            "Compilation_createForDevices", model or self.model(), handles, len(devices)
        )

    def compilation(self, model=None, devices=(0,)):
        compilation = self.unfinished_compilation(model, devices)
        self.must.Compilation_finish(compilation)
        return compilation

    def execution(self, x, y, compilation=None):
        execution = self.get("Execution_create", compilation or self.compilation())
        self.must.Execution_setInput(
            execution, 0, operand_type(shape=x.shape), x.ctypes.data, x.nbytes
        )
        self.must.Execution_setOutput(execution, 0, None, y.ctypes.data, y.nbytes)
        return execution

    def memory(self, values):
        """Return a memory that holds the values, and an array over the same bytes."""
        fd = os.memfd_create("test")
        os.write(fd, values.tobytes())
        shared = np.frombuffer(mmap.mmap(fd, values.nbytes), values.dtype)
        handle = self.get(
            "Memory_createFromFd", values.nbytes, mmap.PROT_READ | mmap.PROT_WRITE, fd, 0
        )
        os.close(fd)
        return handle, shared
