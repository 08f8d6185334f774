"""A model's inputs from images and other files, and the best classes among its outputs."""

import math
import tokenize
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from nnsl.core.library import as_input
from nnsl.core.model import Array, Model, TensorType
from nnsl.errors import InputError
from nnsl.importers.labels import read_labels
from nnsl.importers.metadata import read_metadata
from nnsl.importers.preprocessing import Preprocessing, Recipe, recipe_for

__all__ = [
    "file_input",
    "image_input",
    "image_recipe",
    "model_inputs",
    "noise_inputs",
    "read_image",
    "read_labels",
    "read_npy",
    "top_classes",
]

_TIFF_BITS, _TIFF_PHOTOMETRIC, _TIFF_WHITE_IS_ZERO = 258, 262, 0
# NumPy reads the header of a .npy file as Python source, so damage shows as any of these.
_NPY_ERRORS = (
    ValueError,
    TypeError,
    OverflowError,
    SyntaxError,
    RecursionError,
    tokenize.TokenError,
)


def model_inputs(
    model: Model, image: Path | None, files: Sequence[Path], recipe: Recipe | None = None
) -> list[Array]:
    """Read a model's inputs from the image and then the files. With neither, use seeded noise.

    The image is prepared by `recipe`, or without one as `image_input` does.
    """
    types = [operand.type for operand in model.inputs]
    paths = [image, *files] if image else files
    if not paths:
        return noise_inputs(types)
    if len(paths) != len(types):
        raise InputError(f"the model takes {len(types)} inputs, not {len(paths)}")
    arrays = []
    for position, (path, type) in enumerate(zip(paths, types, strict=True)):
        if image and position == 0:
            array = recipe.of_image(read_image(path)) if recipe else image_input(path, type)
        else:
            array = file_input(path, type)
        try:
            arrays.append(as_input(position, array, type))
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
    return arrays


def image_recipe(
    model: Model, path: Path, image: Path | None, asked: Preprocessing | None
) -> Recipe | None:
    """Settle how an image is prepared for the model of a .tflite file. Without one, return None."""
    if image:
        return recipe_for(model, asked or Preprocessing(), read_metadata(path))
    if asked and asked != Preprocessing():
        raise InputError("preprocessing is for --image; the values of --input are used as they are")
    return None


def image_input(path: Path, type: TensorType) -> Array:
    """Read an image, and resize it to an input.

    Its values are 0 to 255 for uint8, -128 to 127 for int8, and -1 to 1 for floats.
    """
    model = Model()
    model.input(type)
    return recipe_for(model, Preprocessing()).of_image(read_image(path))


def read_image(path: Path) -> Image.Image:
    """Read an image, turned upright, with 8 bits for each channel."""
    try:
        with Image.open(path) as image:
            return _upright_in_8_bits(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read the image {path}: {error}") from error


def _upright_in_8_bits(image: Image.Image) -> Image.Image:
    """Pillow scales deep colour to 8 bits as it reads, but would clip deep gray to white."""
    tags = getattr(image, "tag_v2", {})
    # Pillow holds the 16 bits of a PGM file, and in older releases of a PNG file, in 32.
    is_unsigned = image.mode.startswith("I;16") or (
        image.mode == "I" and image.format in ("PNG", "PPM")
    )
    if image.mode in ("I", "F") and not is_unsigned:
        raise ValueError(
            "its pixels are floats, or signed or 32-bit integers, which have no fixed white; "
            "save it with 8 or 16 bits, or give its values with --input"
        )
    (bits, *_), photometric = tags.get(_TIFF_BITS, (16,)), tags.get(_TIFF_PHOTOMETRIC)
    upright = ImageOps.exif_transpose(image)
    if not is_unsigned:
        return upright
    brightness = np.asarray(upright, np.float32) / (2**bits - 1)
    if photometric == _TIFF_WHITE_IS_ZERO:
        brightness = 1 - brightness
    return Image.fromarray(np.round(brightness * 255).astype(np.uint8))


def file_input(path: Path, type: TensorType) -> Array:
    """Return the array in a .npy file, or any other file's bytes as the input's values."""
    try:
        if path.suffix.lower() == ".npy":
            return read_npy(path)
        size, wanted = path.stat().st_size, math.prod(type.shape) * type.dtype.itemsize
        if size != wanted:
            raise InputError(f"{path} has {size} bytes, but the input {type} takes {wanted}")
        return np.fromfile(path, type.dtype).reshape(type.shape)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the input {path}: {error}") from error


def read_npy(path: Path) -> Array:
    """Map the array of a .npy file into memory."""
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except _NPY_ERRORS as error:
        cause = " ".join(str(error.args[0] if error.args else error).split())
        raise InputError(f"{path} is not a whole .npy file of numbers: {cause}") from error


def noise_inputs(types: Sequence[TensorType], seed: int = 0) -> list[Array]:
    """Return seeded noise for each type. Plain integers are mostly indexes, so they are zeros."""
    random = np.random.default_rng(seed)

    def noise(type: TensorType) -> Array:
        if type.dtype.kind == "f":
            return random.uniform(-1, 1, type.shape).astype(type.dtype)
        if not type.scale or type.dtype == np.int32:
            return np.zeros(type.shape, type.dtype)
        limits = np.iinfo(type.dtype)
        return random.integers(limits.min, limits.max + 1, type.shape).astype(type.dtype)

    return [noise(type) for type in types]


def top_classes(scores: Array, count: int = 5) -> list[tuple[int, float]]:
    """Return the best classes with their scores; of equal scores, the lowest class first."""
    flat = scores.reshape(-1).astype(np.float64)
    return [(int(index), float(flat[index])) for index in np.argsort(-flat, kind="stable")[:count]]
