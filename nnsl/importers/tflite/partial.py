"""A TFLite file of which only some operators may have become NNAPI operations."""

from dataclasses import dataclass

from nnsl.importers.tflite.mapped import MappedFile


@dataclass(frozen=True)
class PartialModel:
    """A file as `explain` takes it. With `relaxed`, a device may compute float32 as float16."""

    file: MappedFile
    relaxed: bool = False
