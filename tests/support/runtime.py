"""libneuralnetworks.so through ctypes, with the interface of `Table`."""

import ctypes as c
from functools import partial

import numpy as np

from nnsl import OperandType
from tests.support.table import SIGNATURES, Table, Type, words

_ATTRIBUTE = (c.c_int32, c.c_void_p, c.c_char_p, c.c_uint16, c.c_void_p, c.c_size_t)
_ONLY_IN_THE_RUNTIME = {
    "Compilation_create": (c.c_int32, c.c_void_p, c.c_void_p),
    "Execution_startCompute": (c.c_int32, c.c_void_p, c.c_void_p),
    "Compilation_addExtensionAttribute": _ATTRIBUTE,
    "Execution_addExtensionAttribute": _ATTRIBUTE,
}
# The table's slots after these are those that only a support library has.
_SHARED_SLOTS = 71
FUNCTIONS = dict(list(SIGNATURES.items())[:_SHARED_SLOTS]) | _ONLY_IN_THE_RUNTIME


def symbol(name):
    return f"ANeuralNetworks{'_' * name[0].islower()}{name}"


def strict_type(shape, code=OperandType.TENSOR_FLOAT32):
    """An operand type as Android wants it, with null for the dimensions of rank 0."""
    return c.pointer(Type(code, len(shape), words(*shape) if shape else None, 0, 0))


class Runtime(Table):
    def __init__(self, path):
        self.library = c.CDLL(str(path))
        self.library.nnsl_lastError.restype = c.c_char_p
        self.must = type("Checked", (), {})()
        for name, types in FUNCTIONS.items():
            setattr(self, name, c.CFUNCTYPE(*types)((symbol(name), self.library)))
            setattr(self.must, name, partial(self._checked, name))

    def device_names(self):
        count = self.get("getDeviceCount", kind=c.c_uint32)
        devices = (self.get("getDevice", index) for index in range(count))
        return [self.get("Device_getName", each, kind=c.c_char_p).decode() for each in devices]

    def graph(
        self, operations, outputs, shape=(4,), code=OperandType.TENSOR_FLOAT32, constant=None
    ):
        """Return a model of operations (type, input, ...), of which the Nth writes operand N + 1.

        Operand 0 is the input, and -1 stands for a constant: by default, no fused activation.
        """
        model, last = self.get("Model_create"), len(operations) + 1
        for _ in range(last):
            self.must.Model_addOperand(model, strict_type(shape, code))
        value = np.int32(0) if constant is None else constant
        kind = OperandType.INT32 if value.shape == () else code
        self.must.Model_addOperand(model, strict_type(value.shape, kind))
        self.must.Model_setOperandValue(model, last, value.tobytes(), value.nbytes)
        for output, (operation, *inputs) in enumerate(operations, 1):
            reads = words(*(last if each < 0 else each for each in inputs))
            self.must.Model_addOperation(model, operation, len(inputs), reads, 1, words(output))
        self.must.Model_identifyInputsAndOutputs(model, 1, words(0), len(outputs), words(*outputs))
        self.must.Model_finish(model)
        return model

    def chosen_compilation(self, model, preference=1):
        """Return a finished compilation for the devices that the runtime chooses."""
        compilation = self.get("Compilation_create", model)
        self.must.Compilation_setPreference(compilation, preference)
        self.must.Compilation_finish(compilation)
        return compilation

    def computed(self, compilation, x):
        y = np.full_like(x, 99)
        self.must.Execution_compute(self.execution(x, y, compilation))
        return y
