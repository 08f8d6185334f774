"""A classifier's labels, from a text file."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from nnsl.errors import InputError

MAX_LABEL_BYTES = 64 << 20

_NUMBERED_LABEL = re.compile(r"([0-9]{1,18})[\s:]+(.*)")
_HOW_TO_NUMBER = "if its numbers are part of the labels, put each label's class before it, from 0"


def read_labels(path: Path) -> Mapping[int, str]:
    """Read one label a line. If every line starts with a number, that is its class."""
    try:
        with path.open("rb") as file:
            return parse_labels(file.read(MAX_LABEL_BYTES + 1), path)
    except OSError as error:
        raise InputError(f"cannot read the labels {path} as UTF-8 text: {error}") from error


def label_lines(content: bytes, path: Path | str) -> list[str]:
    """Return the lines of a file of labels that are neither empty nor comments."""
    if len(content) > MAX_LABEL_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_LABEL_BYTES} bytes")
    try:
        lines = [line.strip() for line in content.decode("utf-8-sig").splitlines()]
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read the labels {path} as UTF-8 text: {error}") from error
    return [line for line in lines if line and not line.startswith("#")]


def parse_labels(content: bytes, path: Path | str) -> Mapping[int, str]:
    """Do what `read_labels` does, for the content of a file that errors call `path`."""
    labels = label_lines(content, path)
    numbered = [match for line in labels if (match := _NUMBERED_LABEL.fullmatch(line))]
    if len(numbered) < len(labels):
        return dict(enumerate(labels))
    for number, count in Counter(int(match[1]) for match in numbered).items():
        if count > 1:
            raise InputError(f"{path} has {count} labels for the class {number}; {_HOW_TO_NUMBER}")
    return {int(match[1]): match[2] for match in numbered}


def why_labels_do_not_fit(labels: Mapping[int, str], classes: int) -> str | None:
    """Return why labels cannot be those of so many classes, as the rest of a sentence, or None.

    A file with a background class too many or too few would otherwise shift every name.
    """
    numbers = sorted(labels)
    if numbers == list(range(len(numbers))):
        is_complete = len(numbers) == classes
        return (
            None
            if is_complete
            else f"has {len(numbers)} labels, but the model has {classes} classes"
        )
    if numbers[-1] < classes:
        return None
    counts_from_one = numbers == list(range(1, classes + 1))
    return (
        f"has a label for the class {numbers[-1]}, but the model's classes are 0 to {classes - 1}; "
        + ("number them from 0" if counts_from_one else _HOW_TO_NUMBER)
    )
