"""The right class of each of a data set's samples, from a table or from the names of folders."""

import csv
import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nnsl.errors import InputError
from nnsl.importers.inputs import read_npy
from nnsl.importers.labels import MAX_LABEL_BYTES, label_lines

_LABEL_HEADINGS = ("label", "labels", "class", "class_id", "class_index", "target", "category")
# Later columns are not read, and headings are not looked for after this row.
_MAX_COLUMNS, _HEADING_ROWS = 32, 5
_NUMBER = re.compile(r"[0-9]{1,9}(\.[0-9]*)?([eE]\+?0?[0-9])?")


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

    def knows(self, names: Iterable[str]) -> bool:
        """Whether each of the names is that of exactly one class."""
        try:
            return all(self.find(name) is not None for name in names)
        except InputError:
            return False


def _simplified(name: str) -> str:
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFC", name).strip().casefold()))


def from_table(path: Path, samples: Sequence[PurePosixPath], names: ClassNames) -> GroundTruth:
    """Read the samples' classes from a CSV file, or from a .npy file of numbers.

    `samples` has each sample's file. A row is a class alone, or also has a sample's file, folder or
    index. The class is a number or a name, in the column with such a heading or else the second.
    """
    rows = _rows(path)
    if len(rows[0]) == 1:
        has_heading = len(rows) == len(samples) + 1 and not _NUMBER.fullmatch(rows[0][0])
        cells = [row[0] for row in rows[has_heading:]]
        if len(cells) != len(samples):
            raise InputError(f"{path} has {len(cells)} labels, for {len(samples)} samples")
    else:
        # The rows of a title and of the headings can stay, since no sample has their keys.
        headings = {
            cell.casefold(): at for row in rows[_HEADING_ROWS::-1] for at, cell in enumerate(row)
        }
        column = next((headings[each] for each in _LABEL_HEADINGS if each in headings), None)
        cells = _by_key(path, rows, column, samples)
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
    """Return rows of equal length, without empty rows and columns."""
    separator = max(",;\t", key=lambda each: sum(each in line for line in lines))
    if not any(separator in line for line in lines):
        # Caffe's lists have a file and a number on each line, with a space between them.
        pairs = [line.rsplit(None, 1) for line in lines]
        if all(len(each) == 2 for each in pairs) and all(_NUMBER.match(x[1]) for x in pairs[1:]):
            return pairs
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    stripped = [[cell.strip() for cell in row[:_MAX_COLUMNS]] for row in rows]
    columns = [each for each in itertools.zip_longest(*stripped, fillvalue="") if any(each)]
    if len(columns) == 1 and any(len(row) > 1 for row in stripped):
        columns.append(("",) * len(stripped))  # Keys whose labels are missing are no labels.
    return [list(row) for row in zip(*columns, strict=True) if any(row)]


def _by_key(
    path: Path, rows: list[list[str]], column: int | None, samples: Sequence[PurePosixPath]
) -> list[str]:
    """Find each sample's row, by the column and the kind of key that most samples are found by.

    Names go before indexes, since a table's own row numbers need not be in the samples' order.
    If no heading gives the labels' `column`, the first has the keys and the second the labels.
    """
    kinds = [
        [_key(str(each)) for each in samples],
        [_key(each.name) for each in samples],
        [_key(each.stem) for each in samples],
        [_key(each.parts[0]) for each in samples],
        [str(index) for index in range(len(samples))],
    ]
    candidates = [0] if column is None else [at for at in range(len(rows[0])) if at != column]
    columns = [[_key(row[at]) for row in rows] for at in candidates]
    keys, cells = max(
        itertools.product(kinds, columns),
        key=lambda pair: sum(map(set(pair[1]).__contains__, pair[0])),
    )
    table: dict[str, set[str]] = defaultdict(set)
    for cell, row in zip(cells, rows, strict=True):
        table[cell].add(row[1 if column is None else column])
    for key in keys:
        if len(table[key]) != 1:
            raise InputError(f"{path} has {'two labels' if table[key] else 'no label'} for {key!r}")
    return [min(table[key]) for key in keys]


def _key(text: str) -> str:
    """Return a file's name or an index in one spelling, whichever system wrote it."""
    if "." in text and (number := _number(text)) is not None:
        return str(number)
    return unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")


def _number(text: str) -> int | None:
    """Return a whole number, which NumPy or a spreadsheet may have written as a float."""
    is_whole = _NUMBER.fullmatch(text) and float(text).is_integer()
    return int(float(text)) if is_whole else None


def _class_of(cell: str, names: ClassNames, path: Path) -> int:
    found = _number(cell) if _NUMBER.fullmatch(cell) else names.find(cell)
    if found is None:
        raise InputError(f"{path}: {cell!r} is neither a class's number nor a name in --labels")
    return found


def from_folders(folders: Sequence[str], names: ClassNames, class_count: int) -> GroundTruth | None:
    """Take each sample's class from the name of its folder.

    That is a label, or a number. Otherwise, if each class has a folder, their sorted order counts,
    as it does when Keras or torchvision train from such folders. A lone folder of any other name,
    such as "images", says nothing.
    """
    distinct = sorted(set(folders))
    named = {each: index for each in distinct if (index := names.find(each)) is not None}
    if len(named) == len(distinct):
        classes, source = named, "the folders' names"
    elif all(each.isdecimal() for each in distinct):
        classes, source = {each: int(each) for each in distinct}, "the folders' numbers"
    elif len(distinct) == class_count and not named:
        classes = {each: index for index, each in enumerate(distinct)}
        source = "the sorted order of the folders"
    elif len(distinct) == 1:
        return None
    else:
        unknown = next(each for each in distinct if each not in named)
        raise InputError(
            f"no class is named like the folder {unknown!r}; give the model's --labels, "
            "or a classes.csv with each folder and its class's number"
        )
    return GroundTruth([classes[each] for each in folders], source)
