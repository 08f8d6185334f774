"""A data set on disk, as samples for a model. A sample is read only when it is needed."""

import math
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from nnsl.core.model import Array, Operand, TensorType
from nnsl.core.tensors import convert_exactly
from nnsl.errors import InputError
from nnsl.importers.ground_truth import ClassNames, GroundTruth, from_folders, from_table
from nnsl.importers.inputs import read_image, read_npy
from nnsl.importers.preprocessing import Layout, Recipe

_PICTURES = {".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_ARRAYS = {".npy", ".npz"}
# The tables of ground truth that a data set's folder may hold, the first of which counts.
_TABLES = ("labels.csv", "classes.csv", "labels.npy")


@dataclass(frozen=True)
class Sample:
    """A `file`, by its path in the data set, or one `row` of the arrays in it."""

    file: PurePosixPath
    row: int | None = None

    def __str__(self) -> str:
        return str(self.file) if self.row is None else f"{self.file}[{self.row}]"


class Dataset:
    """The pictures and arrays in a folder and below it, in the order of their paths, or one file.

    A .npy file has one sample, or a stack of them. A .npz file has the same for each of a model's
    `inputs`, by name or in order. `for_pictures` and `for_arrays` prepare the first input.
    """

    def __init__(
        self,
        path: Path,
        inputs: Sequence[Operand],
        for_pictures: Recipe,
        for_arrays: Recipe,
        table: Path | None = None,
    ) -> None:
        if not path.exists():
            raise InputError(f"there is no data set at {path}")
        self._folder = path if path.is_dir() else path.parent
        self._table, self._is_table_given = table or _table_of(path), bool(table)
        self._inputs, self._for_pictures, self._for_arrays = inputs, for_pictures, for_arrays
        self._open: tuple[PurePosixPath, list[Array]] | None = None
        # What has been done to the samples so far, and whether any of it rested on a guess.
        self.preparations: dict[str, bool] = {}
        files = _files_below(path) if path.is_dir() else [path]
        names = [
            PurePosixPath(each.relative_to(self._folder))
            for each in files
            if not (self._table and self._table.exists() and each.samefile(self._table))
        ]
        self.samples = [sample for name in names for sample in self._samples_in(name)]
        if not self.samples:
            raise InputError(f"{path} holds no pictures, and no .npy or .npz file with samples")

    @property
    def files(self) -> list[Path]:
        """The files that the data set is read from."""
        names = dict.fromkeys(sample.file for sample in self.samples)
        return [*(self._folder / name for name in names), *filter(None, [self._table])]

    def ground_truth(self, labels: Mapping[int, str], class_count: int) -> GroundTruth | None:
        """Return the right class of each sample, or None if the data set does not say."""
        names, files = ClassNames(labels), [each.file for each in self.samples]
        # A data set's own numbers are for one kind of model, and the model's labels are for this.
        is_by_class = self._table == self._folder / "classes.csv" and not self._is_table_given
        if self._table and not (is_by_class and names.knows({x.parts[0] for x in files})):
            return from_table(self._table, files, names)
        if not any(len(each.parts) > 1 for each in files):
            return None
        if loose := next((each for each in files if len(each.parts) == 1), None):
            raise InputError(f"{self._folder / loose} is in none of the classes' folders")
        return from_folders([each.parts[0] for each in files], names, class_count)

    def read(self, sample: Sample) -> list[Array]:
        """Return a sample as a value for each of the model's inputs."""
        path = self._folder / sample.file
        if path.suffix.lower() not in _ARRAYS:
            self.preparations[str(self._for_pictures)] = self._for_pictures.is_guess
            return [self._for_pictures.of_image(read_image(path))]
        arrays = [x if sample.row is None else x[sample.row] for x in self._arrays(sample.file)]
        try:
            first = self._prepared(np.asarray(arrays[0]))
            others = zip(arrays[1:], self._inputs[1:], strict=True)
            return [first, *(_converted(np.asarray(each), input.type) for each, input in others)]
        except InputError as error:
            raise InputError(f"{self._folder / str(sample)}: {error}") from error

    def _samples_in(self, name: PurePosixPath) -> Iterator[Sample]:
        path, type = self._folder / name, self._inputs[0].type
        if len(self._inputs) > 1 and name.suffix.lower() != ".npz":
            raise InputError(
                f"the model takes {len(self._inputs)} inputs, so {path} must be a .npz"
            )
        if name.suffix.lower() not in _ARRAYS:
            yield Sample(name)
            return
        first, *others = self._arrays(name)
        if _fits(first.shape, type):
            yield Sample(name)
        elif first.ndim and (_fits(first.shape[1:], type) or self._is_picture(first, 1)):
            if any(each.shape[:1] != first.shape[:1] for each in others):
                raise InputError(f"the arrays in {path} have different numbers of samples")
            yield from (Sample(name, row) for row in range(len(first)))
        elif self._is_picture(first, 0):
            yield Sample(name)
        else:
            raise InputError(
                f"{path} holds {first.dtype.name} {list(first.shape)}, which is neither the "
                f"model's input {type} nor a stack of such"
            )

    def _is_picture(self, array: Array, first_axis: int) -> bool:
        """Whether an array's axes from one on are the bytes of a picture, for a model of such."""
        shape = array.shape[first_axis:]
        has_pixels = (len(shape) == 2 and shape[1] > 4) or (
            len(shape) == 3 and shape[2] in (1, 3, 4)
        )
        return has_pixels and array.dtype == np.uint8 and bool(self._for_arrays.image_shape)

    def _arrays(self, name: PurePosixPath) -> list[Array]:
        """Return a file's array for each input. The last file stays open, for its next rows."""
        if self._open is None or self._open[0] != name:
            path = self._folder / name
            is_archive = name.suffix.lower() == ".npz"
            self._open = name, _read_npz(path, self._inputs) if is_archive else [read_npy(path)]
        return self._open[1]

    def _prepared(self, array: Array) -> Array:
        recipe, type = self._for_arrays, self._inputs[0].type
        is_nchw = recipe.steps.layout is Layout.NCHW and len(type.shape) == 4
        fits = _fits(array.shape, type)
        if array.dtype == np.uint8 and self._is_picture(array, 0) and not (fits and is_nchw):
            pixels = array[..., 0] if array.shape[2:] == (1,) else array
            self.preparations[str(recipe)] = recipe.is_guess
            return recipe.of_image(Image.fromarray(pixels))
        # A mean and a deviation go along the channels, which the recipe wants last.
        array = (
            np.moveaxis(array.reshape(type.shape), 1, -1) if is_nchw else array.reshape(type.shape)
        )
        if array.dtype == np.uint8 and (type.scale or type.dtype.kind == "f"):
            self.preparations[recipe.describe_values()] = recipe.is_guess
            values = recipe.of_pixels(array)
        elif recipe.is_asked:
            values = self._normalized(array)
        else:
            is_quantized = type.scale and array.dtype.kind == "f"
            self.preparations[
                "real values, quantized" if is_quantized else "values as they are"
            ] = False
            values = _converted(array, replace(type, shape=array.shape))
        return np.ascontiguousarray(np.moveaxis(values, -1, 1) if is_nchw else values)

    def _normalized(self, array: Array) -> Array:
        recipe = self._for_arrays
        if array.dtype.kind != "f" or not (recipe.steps.mean or recipe.steps.std):
            raise InputError(
                f"it holds {array.dtype.name}; --range is for uint8, and --mean and --std for that "
                "and floats"
            )
        self.preparations[f"real values, {', '.join(recipe.normalizing())} (as asked)"] = False
        return recipe.of_reals(array)


def _files_below(folder: Path) -> list[Path]:
    """Return the files that may be samples. Hidden ones, such as macOS's "._a.jpg", are none."""
    files = [
        path
        for top in folder.iterdir()
        for path in (top, *top.glob("**/*"))  # A class's folder may be a link, which ** skips.
        if path.suffix.lower() in _PICTURES | _ARRAYS
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path != folder / _TABLES[-1]
        and not path.is_dir()
    ]
    return sorted(files)


def _table_of(data: Path) -> Path | None:
    """Find a data set's table. Beside a single file, only one of the usual names counts."""
    folder = data if data.is_dir() else data.parent
    if named := next((folder / name for name in _TABLES if (folder / name).is_file()), None):
        return named
    tables = sorted(each for each in data.glob("*.csv") if not each.name.startswith("."))
    if len(tables) > 1:
        raise InputError(
            f"{folder} has {len(tables)} CSV files; name the one of labels in --labels"
        )
    return tables[0] if tables else None


def _fits(shape: Sequence[int], type: TensorType) -> bool:
    """Whether values have an input's shape but for axes of 1, or are its elements in one row."""
    ours, theirs = ([size for size in each if size != 1] for each in (shape, type.shape))
    return ours == theirs or (len(ours) == 1 and ours[0] == math.prod(theirs))


def _converted(array: Array, type: TensorType) -> Array:
    """Return an array in an input's type. Floats for a quantized input are real values."""
    if not _fits(array.shape, type):
        raise InputError(f"an array has the shape {list(array.shape)}, but the input is {type}")
    if type.scale and array.dtype.kind == "f":
        return type.quantize(array).reshape(type.shape)
    return convert_exactly(array, type.dtype, "a sample").reshape(type.shape)


def _read_npz(path: Path, inputs: Sequence[Operand]) -> list[Array]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            names = [each.name for each in inputs]
            names = names if set(names) <= set(archive.files) else archive.files
            if len(names) != len(inputs):
                wanted = ", ".join(repr(each.name) for each in inputs)
                raise InputError(f"{path} has {len(names)} arrays, but the inputs are {wanted}")
            return [np.asarray(archive[name]) for name in names]
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path} is not a whole .npz file of numbers: {error}") from error
