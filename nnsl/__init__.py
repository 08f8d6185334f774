"""Run models through an NNAPI support library, and bring one up on a board."""

from nnsl.codes import Activation, OperandType, OperationType, Padding
from nnsl.errors import InputError, LibraryError, NnslError, SetupError
from nnsl.library import CompiledModel, Device, SupportLibrary, absent_devices, devices
from nnsl.model import Model, Operand, Operation, TensorType
from nnsl.tflite_import import load_tflite

__all__ = [
    "Activation",
    "CompiledModel",
    "Device",
    "InputError",
    "LibraryError",
    "Model",
    "NnslError",
    "Operand",
    "OperandType",
    "Operation",
    "OperationType",
    "Padding",
    "SetupError",
    "SupportLibrary",
    "TensorType",
    "absent_devices",
    "devices",
    "load_tflite",
]
