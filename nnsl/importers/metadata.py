"""What a TFLite file's metadata says about its first input and its labels.

The metadata is a FlatBuffer of its own inside the model, and the files that it names are in a ZIP
archive after the model. The field numbers are those of tflite-support's metadata_schema.fbs.
"""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from flatbuffers.table import Table

from nnsl.errors import InputError
from nnsl.importers.labels import MAX_LABEL_BYTES, parse_labels

_MODEL_BUFFERS, _MODEL_METADATA, _ENTRY_NAME, _ENTRY_BUFFER, _BUFFER_DATA = 4, 6, 0, 1, 0
_SUBGRAPHS, _AUTHOR, _INPUTS, _OUTPUTS, _PROCESS_UNITS, _FILES = 3, 4, 2, 3, 4, 6
_OPTIONS_TYPE, _OPTIONS, _MEAN, _STD, _FILE_NAME, _FILE_TYPE = 0, 1, 0, 1, 0, 2
_NORMALIZATION_OPTIONS, _TENSOR_AXIS_LABELS = 1, 2
_DAMAGE = (struct.error, TypeError, ValueError, LookupError, EOFError, RuntimeError, zlib.error)


@dataclass(frozen=True)
class Metadata:
    """The first input is (pixel - `mean`) / `std`, and `labels` name the first output's classes.

    Whatever the file does not say is empty.
    """

    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    labels: Mapping[int, str] = field(default_factory=dict)
    author: str = ""


def read_metadata(path: Path) -> Metadata:
    """Read a model's metadata. TFLite runs a model whose metadata is damaged, so that is none."""
    try:
        model = _Table.root(path.read_bytes())
        for entry in model.tables(_MODEL_METADATA):
            if entry.string(_ENTRY_NAME) == b"TFLITE_METADATA":
                buffer = model.tables(_MODEL_BUFFERS)[entry.number(_ENTRY_BUFFER, "I")]
                return _described(_Table.root(buffer.string(_BUFFER_DATA)), path)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except _DAMAGE:
        pass
    return Metadata()


def _described(root: _Table, path: Path) -> Metadata:
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    labels: Mapping[int, str] = {}
    subgraph = root.tables(_SUBGRAPHS)[0]
    for tensor in subgraph.tables(_INPUTS)[:1]:
        for unit in tensor.tables(_PROCESS_UNITS):
            if unit.number(_OPTIONS_TYPE, "B") == _NORMALIZATION_OPTIONS:
                mean, std = (unit.table(_OPTIONS).floats(each) for each in (_MEAN, _STD))
    for tensor in subgraph.tables(_OUTPUTS)[:1]:
        for file in tensor.tables(_FILES):
            if not labels and file.number(_FILE_TYPE, "B") == _TENSOR_AXIS_LABELS:
                labels = _packed_labels(path, file.string(_FILE_NAME).decode())
    return Metadata(mean, std, labels, root.string(_AUTHOR).decode(errors="replace"))


def _packed_labels(path: Path, name: str) -> Mapping[int, str]:
    try:
        with zipfile.ZipFile(path) as archive, archive.open(name) as file:
            return parse_labels(file.read(MAX_LABEL_BYTES + 1), name)
    except (zipfile.BadZipFile, InputError, OSError, *_DAMAGE):
        return {}


@dataclass(frozen=True)
class _Table:
    """A table of a FlatBuffer, whose fields are read by their numbers in the schema."""

    raw: Table

    @staticmethod
    def root(content: bytes) -> _Table:
        return _Table(Table(content, *struct.unpack_from("<I", content)))

    def number(self, slot: int, layout: str) -> int:
        if not (offset := self._offset(slot)):
            return 0
        return int(struct.unpack_from(f"<{layout}", self.raw.Bytes, self.raw.Pos + offset)[0])

    def table(self, slot: int) -> _Table:
        return self._at(self.raw.Pos + self._offset(slot))

    def tables(self, slot: int) -> list[_Table]:
        start, count = self._vector(slot, 4)
        return [self._at(start + 4 * index) for index in range(count)]

    def string(self, slot: int) -> bytes:
        start, count = self._vector(slot, 1)
        return bytes(self.raw.Bytes[start : start + count])

    def floats(self, slot: int) -> tuple[float, ...]:
        start, count = self._vector(slot, 4)
        return struct.unpack_from(f"<{count}f", self.raw.Bytes, start)

    def _offset(self, slot: int) -> int:
        return int(self.raw.Offset(4 + 2 * slot))

    def _at(self, position: int) -> _Table:
        return _Table(Table(self.raw.Bytes, self.raw.Indirect(position)))

    def _vector(self, slot: int, item_size: int) -> tuple[int, int]:
        if not (offset := self._offset(slot)):
            return 0, 0
        start, count = self.raw.Vector(offset), self.raw.VectorLen(offset)
        if start + count * item_size > len(self.raw.Bytes):
            raise ValueError("a vector ends outside the file")
        return start, count
