"""The right class of each of a data set's samples, from a table or from the names of folders."""

import csv
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nnsl.errors import InputError
from nnsl.importers.inputs import read_npy
from nnsl.importers.labels import MAX_LABEL_BYTES, label_lines

_LABEL_HEADINGS = ("label", "labels", "class", "class_id", "class_index", "target", "category", "y")
_NUMBER = re.compile(r"[0-9]{1,9}(\.0*)?")


@dataclass(frozen=True)
class GroundTruth:
    """The right class of each sample, and a phrase for where that is from."""

    classes: list[int]
    source: str


class ClassNames:
    """Finds a model's classes by name, whatever the case and the separators between words.

    A label such as "tench, Tinca tinca" is found whole, by its first name, or else by any other.
    """

    def __init__(self, labels: Mapping[int, str]) -> None:
        self._tiers: list[dict[str, set[int]]] = [defaultdict(set) for _ in range(3)]
        for index, label in labels.items():
            first, *others = label.split(",")
            # ImageNet's lists often start with the WordNet id, by which its folders are named.
            if synset := re.fullmatch(r"(n[0-9]{8})\s+(.*)", first):
                others.append(synset[1])
                first = synset[2]
            for tier, names in zip(self._tiers, ([label], [first], others), strict=True):
                for name in names:
                    tier[_simplified(name)].add(index)

    def find(self, name: str) -> int | None:
        """Return the class of a name, or None. A name of several classes is an InputError."""
        for tier in self._tiers:
            if len(found := tier.get(_simplified(name), set())) > 1:
                classes = " and ".join(map(str, sorted(found)[:2]))
                raise InputError(f"{name!r} names the classes {classes}; give its number in a CSV")
            if found:
                return min(found)
        return None


def _simplified(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", name.strip().casefold()))


def from_table(path: Path, samples: Sequence[PurePosixPath], names: ClassNames) -> GroundTruth:
    """Read the samples' classes from a CSV file, or from a .npy file of numbers.

    `samples` has each sample's file. A row is a class alone, or starts with a sample's file, folder
    or index. The class is a number or a name, in the column with such a heading or else the second.
    """
    rows = _rows(path)
    headings = [cell.casefold() for cell in rows[0]]
    column = next((headings.index(each) for each in _LABEL_HEADINGS if each in headings), None)
    if column is not None:
        rows = rows[1:]
    if len(headings) == 1:
        has_heading = column is None and len(rows) == len(samples) + 1
        cells = [row[0] for row in rows[has_heading and not _NUMBER.fullmatch(rows[0][0]) :]]
        if len(cells) != len(samples):
            raise InputError(f"{path} has {len(cells)} labels, for {len(samples)} samples")
    else:
        cells = _by_key(path, rows, 1 if column is None else column, samples)
    return GroundTruth([_class_of(cell, names, path) for cell in cells], path.name)


def _rows(path: Path) -> list[list[str]]:
    try:
        if path.suffix.lower() == ".npy":
            values = read_npy(path)
            is_one_hot = values.ndim == 2 and values.shape[1] > 1
            rows = [[str(each)] for each in (values.argmax(1) if is_one_hot else values).flat]
        else:
            with path.open("rb") as file:
                lines = label_lines(file.read(MAX_LABEL_BYTES + 1), path)
            rows = _cells(lines)
    except (OSError, csv.Error) as error:
        raise InputError(f"cannot read the labels {path}: {error}") from error
    if not rows:
        raise InputError(f"{path} has no labels")
    return rows


def _cells(lines: list[str]) -> list[list[str]]:
    separator = next((each for each in ",;\t" if lines and each in lines[0]), None)
    if separator is None:
        # Caffe's lists have a file and a number on each line, with a space between them.
        pairs = [line.rsplit(None, 1) for line in lines]
        if all(len(each) == 2 for each in pairs) and all(_NUMBER.match(x[1]) for x in pairs[1:]):
            return pairs
    rows = csv.reader(lines, delimiter=separator or ",", skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows if any(row)]


def _by_key(
    path: Path, rows: list[list[str]], column: int, samples: Sequence[PurePosixPath]
) -> list[str]:
    table: dict[str, str] = {}
    for row in rows:
        if len(row) <= column:
            raise InputError(f"{path}: the row {','.join(row)!r} has no label")
        key = row[1 if column == 0 else 0].replace("\\", "/").removeprefix("./")
        if table.setdefault(key, row[column]) != row[column]:
            raise InputError(f"{path} has two labels for {key!r}")
    # One kind of key serves for all, since a file's stem could otherwise pass for another's index.
    kinds = [
        [str(each) for each in samples],
        [each.name for each in samples],
        [each.stem for each in samples],
        [each.parts[0] for each in samples],
        [str(index) for index in range(len(samples))],
    ]
    keys = max(kinds, key=lambda each: sum(key in table for key in each))
    if missing := next((key for key in keys if key not in table), None):
        raise InputError(f"{path} has no label for {missing!r}")
    return [table[key] for key in keys]


def _class_of(cell: str, names: ClassNames, path: Path) -> int:
    found = int(float(cell)) if _NUMBER.fullmatch(cell) else names.find(cell)
    if found is None:
        raise InputError(f"{path}: {cell!r} is neither a class's number nor a name in --labels")
    return found


def from_folders(folders: Sequence[str], names: ClassNames, class_count: int) -> GroundTruth:
    """Take each sample's class from the name of its folder.

    That is a label, or a number. Otherwise, if each class has a folder, their sorted order counts,
    as it does when Keras or torchvision train from such folders.
    """
    distinct = sorted(set(folders))
    named = {each: index for each in distinct if (index := names.find(each)) is not None}
    if len(named) == len(distinct):
        classes, source = named, "the folders' names"
    elif all(map(_NUMBER.fullmatch, distinct)):
        classes, source = {each: int(float(each)) for each in distinct}, "the folders' numbers"
    elif len(distinct) == class_count and not named:
        classes = {each: index for index, each in enumerate(distinct)}
        source = "the sorted order of the folders"
    else:
        unknown = next(each for each in distinct if each not in named)
        raise InputError(
            f"no class is named like the folder {unknown!r}; give the model's --labels, "
            "or a classes.csv with each folder and its class's number"
        )
    return GroundTruth([classes[each] for each in folders], source)
