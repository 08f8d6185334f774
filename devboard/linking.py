"""Whether the service can load its library on a board, by the board's own linker config."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

from devboard.errors import BoardError
from devboard.files import BoardFile
from devboard.journal import Journal
from devboard.layout import Deployment, Mode
from devboard.tree import BoardTree
from vintf import Edit, FileTree, LinkerConfig
from vintf.linker import GENERATED_CONFIG, Linker, config_path


@dataclass(frozen=True)
class LinkerCure:
    """With no edits, nothing is predicted to fail."""

    failure: str = ""
    edits: list[Edit] = field(default_factory=list)
    content: bytes = b""


def find_cure(tree: FileTree, deployment: Deployment) -> LinkerCure:
    if (path := config_path(tree)) is None:
        return LinkerCure()
    config = LinkerConfig(tree.read(path) or b"", path)
    linker = Linker(
        tree, str(deployment.mode.service), [deployment.library], deployment.library_path
    )
    if not (failures := linker.resolve(config).failures):
        return LinkerCure()
    edits = linker.propose(config)
    if not edits or path != GENERATED_CONFIG or deployment.mode is not Mode.HAL:
        raise BoardError(f"the service would not load: {failures[0].message}")
    for edit in edits:
        config = LinkerConfig(config.added(edit), path)
    return LinkerCure(failures[0].message, edits, config.content)


def cure_linker(journal: Journal, deployment: Deployment) -> LinkerCure:
    """Edit the linker config if the service needs that. Each boot undoes it."""
    if deployment.mode is not Mode.HAL:
        return LinkerCure()
    cure = find_cure(BoardTree(journal.board), deployment)
    if cure.edits:
        journal.install(BoardFile(PurePosixPath(GENERATED_CONFIG), cure.content))
    return cure
