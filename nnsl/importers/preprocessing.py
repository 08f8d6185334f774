"""How a picture becomes a model's input: its size, its layout and the range of its values.

A model that gets other values than it was trained on still runs, and is just less accurate. So a
recipe always says what it does, and where that knowledge came from.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
from PIL import Image

from nnsl.core.codes import OperationType
from nnsl.core.model import Array, Model, TensorType
from nnsl.errors import InputError
from nnsl.importers.metadata import Metadata

_IMAGE_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
_AS_ASKED = "as asked"
_PIXELS = (0.0, 255.0)
# The gray with which YOLO's letterbox fills the margins.
_MARGIN = 114


class Layout(StrEnum):
    """Whether the channels are an input's last axis, or come before its height and width."""

    NHWC = "nhwc"
    NCHW = "nchw"


class Interpolation(StrEnum):
    """The filter with which Pillow resizes a picture."""

    NEAREST = "nearest"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"


@dataclass(frozen=True)
class Preprocessing:
    """What the user asks for. What is left out comes from the model, or has a default.

    Pixels are spread over `range`, and then `mean` is subtracted and `std` divides; each of those
    has one value, or one for each channel. A picture is stretched to the input's size, unless
    `letterbox` pads it, or `crop` takes that share of the largest central part that fits.
    """

    range: tuple[float, ...] = ()
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()
    layout: Layout | None = None
    letterbox: bool = False
    crop: float | None = None
    bgr: bool = False
    interpolation: Interpolation = Interpolation.BICUBIC

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (*self.range, *self.mean, *self.std))):
            raise InputError("the range, the mean and the deviation must be finite")
        if self.range and (len(self.range) != 2 or self.range[0] == self.range[1]):
            raise InputError("--range takes the values of black and of white, such as 0,1")
        if 0 in self.std:
            raise InputError("--std must not be 0")
        if self.crop is not None and not 0 < self.crop <= 1:
            raise InputError("--crop takes a share above 0 and up to 1, such as 0.875")
        if self.crop and self.letterbox:
            raise InputError("give either --crop or --letterbox, not both")

    @property
    def sets_values(self) -> bool:
        """Whether it says anything about the values, and not only about where they go."""
        return bool(self.range or self.mean or self.std)


@dataclass(frozen=True)
class Recipe:
    """Preprocessing that is settled for one input. Without `steps.range`, pixels are stored as is.

    `source` says where the knowledge of the values came from, and `is_guess` that there was none.
    """

    type: TensorType
    steps: Preprocessing
    source: str
    is_guess: bool = False

    @property
    def is_asked(self) -> bool:
        """Whether the user has said what the values are."""
        return self.source == _AS_ASKED

    @property
    def image_shape(self) -> tuple[int, int, int] | None:
        """The height, width and channels of the pictures that the input takes, if it takes any."""
        match self.type.shape:
            case (1, channels, height, width) if self.steps.layout is Layout.NCHW:
                pass
            case (1, height, width, channels):
                pass
            case (1, height, width) if min(height, width) > 1:
                channels = 1
            case _:
                return None
        return (height, width, channels) if channels in _IMAGE_MODES else None

    def of_image(self, image: Image.Image) -> Array:
        """Return a picture of 8 bits as the input's value."""
        if self.image_shape is None:
            raise InputError(f"the model takes {self.type}, which is not an image")
        height, width, channels = self.image_shape
        fitted = self._fitted(image.convert(_IMAGE_MODES[channels]), width, height)
        pixels = np.asarray(fitted).reshape(height, width, channels)
        if self.steps.bgr and channels > 1:
            pixels = pixels[..., [2, 1, 0, 3][:channels]]
        values = self.of_pixels(pixels)
        if self.steps.layout is Layout.NCHW:
            values = values.transpose(2, 0, 1)
        return np.ascontiguousarray(values).reshape(self.type.shape)

    def of_pixels(self, pixels: Array) -> Array:
        """Return bytes, whose channels are their last axis, in the input's element type."""
        if not self.steps.range:
            offset = 128 if self.type.dtype == np.int8 else 0
            return (pixels.astype(np.int16) - offset).astype(self.type.dtype)
        black, white = self.steps.range
        return self.of_reals(pixels.astype(np.float32) / (255 / (white - black)) + black)

    def of_reals(self, reals: Array) -> Array:
        """Normalize real numbers, whose channels are their last axis, and quantize them."""
        for name, values in (("--mean", self.steps.mean), ("--std", self.steps.std)):
            if len(values) not in (0, 1, reals.shape[-1]):
                raise InputError(f"{name} has {len(values)} values, for {reals.shape[-1]} channels")
        mean, std = (np.array(x, np.float32) for x in (self.steps.mean or 0, self.steps.std or 1))
        return self.type.quantize((reals - mean) / std)

    def _fitted(self, image: Image.Image, width: int, height: int) -> Image.Image:
        method = Image.Resampling[self.steps.interpolation.name]
        if self.steps.letterbox:
            scale = min(width / image.width, height / image.height)
            size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
            fill = (*[_MARGIN] * 3, 255)[: len(image.getbands())]
            canvas = Image.new(image.mode, (width, height), fill)
            corner = (width - size[0]) // 2, (height - size[1]) // 2
            canvas.paste(image.resize(size, method), corner)
            return canvas
        if self.steps.crop:
            scale = min(image.width / width, image.height / height) * self.steps.crop
            left = max(image.width - width * scale, 0) / 2
            top = max(image.height - height * scale, 0) / 2
            box = left, top, image.width - left, image.height - top
            return image.resize((width, height), method, box)
        return image.resize((width, height), method)

    def describe_values(self) -> str:
        """Say what is done to the pixels' values, and why."""
        steps = self.steps
        if not steps.range:
            stored = "-128 to 127" if self.type.dtype == np.int8 else "0 to 255"
            return f"pixels stored as {stored} ({self.source})"
        words = [f"pixels from {steps.range[0]:.4g} to {steps.range[1]:.4g}", *self.normalizing()]
        return f"{', '.join(words)} ({self.source})"

    def normalizing(self) -> list[str]:
        """Say what `of_reals` does, as a phrase for each step."""
        steps = (("minus", self.steps.mean), ("divided by", self.steps.std))
        words = [f"{verb} {','.join(f'{x:g}' for x in values)}" for verb, values in steps if values]
        return words + ["quantized"] * bool(self.type.scale)

    def __str__(self) -> str:
        if self.image_shape is None:
            return self.describe_values()
        (height, width, channels), steps = self.image_shape, self.steps
        fit = "letterboxed" if steps.letterbox else "stretched"
        if steps.crop:
            fit = f"central {steps.crop:.1%} resized"
        colours = {1: "gray", 3: "BGR" if steps.bgr else "RGB", 4: "BGRA" if steps.bgr else "RGBA"}
        layout = " as NCHW" if steps.layout is Layout.NCHW else ""
        return (
            f"{colours[channels]}{layout}, {fit} to {width}x{height} ({steps.interpolation}), "
            f"{self.describe_values()}"
        )


def recipe_for(
    model: Model, asked: Preprocessing, metadata: Metadata | None = None, of_arrays: bool = False
) -> Recipe:
    """Settle the preprocessing of a model's first input. `of_arrays` says that no picture is read.

    The values follow the first of these that knows them: the user, the metadata, and the input's
    quantization. For a float input of which nothing is known, they are a guess.
    """
    if not model.inputs:
        raise InputError("the model has no input")
    type, metadata = model.inputs[0].type, metadata or Metadata()
    steps = replace(asked, layout=asked.layout or _layout_of(type.shape))
    if asked.sets_values:
        # PyTorch's means and deviations are for pixels from 0 to 1, and TensorFlow's for 0 to 255.
        is_unit = max(map(abs, asked.std or asked.mean or (1,))) < 1 and any(asked.mean + asked.std)
        steps = replace(steps, range=asked.range or ((0.0, 1.0) if is_unit else _PIXELS))
        return Recipe(type, steps, _AS_ASKED)
    if described := _from_metadata(type, steps, metadata):
        return described
    if type.dtype.kind != "f":
        return Recipe(type, steps, "the default for integers")
    if calibrated := _calibrated_range(model):
        source = "the range that the model quantizes its input to"
        return Recipe(type, replace(steps, range=calibrated), source)
    # Keras divides arrays such as MNIST by 255, and TensorFlow's image models take -1 to 1.
    guess = (0.0, 1.0) if of_arrays or len(type.shape) != 4 else (-1.0, 1.0)
    source = "a guess: --range, --mean and --std change it"
    return Recipe(type, replace(steps, range=guess), source, is_guess=True)


def _layout_of(shape: tuple[int, ...]) -> Layout:
    is_nchw = len(shape) == 4 and shape[1] in _IMAGE_MODES and shape[3] not in _IMAGE_MODES
    return Layout.NCHW if is_nchw else Layout.NHWC


def _from_metadata(type: TensorType, steps: Preprocessing, metadata: Metadata) -> Recipe | None:
    numbers = (*metadata.mean, *metadata.std)
    if metadata.mean and metadata.std and all(metadata.std) and all(map(math.isfinite, numbers)):
        normalized = replace(steps, range=_PIXELS, mean=metadata.mean, std=metadata.std)
        recipe = Recipe(type, normalized, "from the model's metadata")
    elif metadata.author == "Ultralytics":
        # Its exporter records no normalization, and all of its models take the same.
        recipe = Recipe(type, replace(steps, range=(0.0, 1.0)), "as Ultralytics' models take them")
    else:
        return None
    # Where quantizing only undoes the normalization, doing both would just add a rounding error.
    plain = replace(recipe, steps=steps)
    ends = np.repeat([[0], [255]], max(len(metadata.mean), len(metadata.std), 1), axis=1)
    is_plain = type.scale and np.allclose(recipe.of_pixels(ends), plain.of_pixels(ends), 0, 1)
    return plain if is_plain else recipe


def _calibrated_range(model: Model) -> tuple[float, float] | None:
    """Return the range of the 8 bits to which a model first of all converts its float input."""
    readers = [each for each in model.operations if model.inputs[0] in each.inputs]
    if len(readers) != 1 or readers[0].type is not OperationType.QUANTIZE:
        return None
    type = readers[0].outputs[0].type
    limits = np.iinfo(type.dtype)
    low, high = type.dequantize(np.array([limits.min, limits.max]))
    return float(low), float(high)
