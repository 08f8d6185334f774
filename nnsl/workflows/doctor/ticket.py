"""Packing doctor's findings and their evidence into one archive, to attach to a bug report."""

import json
import re
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from devboard import Board
from devboard.layout import Deployment
from devboard.storage import naming_if_full
from devboard.tree import BoardTree
from nnsl.workflows.doctor.board import board_logs
from nnsl.workflows.doctor.finding import Finding
from nnsl.workflows.doctor.linux import survey_of
from vintf import DeviceManifest, ManifestError
from vintf.linker import GENERATED_CONFIG

_MASK = b"<masked>"
# A serial where it is labelled as one: in getprop's list, on a kernel's command line, in a log.
_LABELLED = re.compile(
    rb"((?:serial_?(?:no|num|number)?|imei\d?|cpuid|psno)[\"'\]]?\s?[:=]\s?[\"'\[]?)([\w.:-]{4,})",
    re.IGNORECASE,
)


def write_ticket(
    target: Path, findings: Sequence[Finding], board: Board | None = None, log: Path | None = None
) -> None:
    """Write a ZIP archive with the findings, a board's logs and configuration, and a log file.

    Serial numbers are masked in every file. Nothing else is, so look through it before sending it.
    """
    files = {"findings.json": json.dumps(list(map(asdict, findings)), indent=1).encode()}
    serials = set()
    if board:
        files |= _evidence_of(board)
        serials = {
            board.serial.encode(),
            *(match[2] for match in _LABELLED.finditer(files.get("properties.txt", b""))),
        }
    if log:
        with log.open("rb") as lines:
            serials |= {match[2] for line in lines for match in _LABELLED.finditer(line)}
    # The longest comes first, in case one serial starts with another. "(?!)" matches nothing.
    longest_first = sorted(serials, key=len, reverse=True)
    known = re.compile(b"|".join(map(re.escape, longest_first)) or b"(?!)")

    def masked(text: bytes) -> bytes:
        return known.sub(_MASK, _LABELLED.sub(rb"\1" + _MASK, text))

    with naming_if_full(target), zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, masked(content))
        if log:
            with log.open("rb") as lines, archive.open("log.txt", "w", force_zip64=True) as copy:
                copy.writelines(map(masked, lines))


def _evidence_of(board: Board) -> dict[str, bytes]:
    files = {f"{name}.txt": text.encode() for name, text in board_logs(board).items()}
    if not board.is_android:
        return files | {"survey.txt": survey_of(board, {}, Deployment.read(board)).text.encode()}
    commands = {
        "properties": ["getprop"],
        "services": ["service", "list"],
        "linker-config": ["cat", GENERATED_CONFIG],
    }
    files |= {
        f"{name}.txt": board.run(words, check=False).stdout for name, words in commands.items()
    }
    with suppress(ManifestError):
        manifests = DeviceManifest.of(BoardTree(board), board.properties()).manifests
        files |= {path[1:]: manifest.content for path, manifest in manifests.items()}
    return files
