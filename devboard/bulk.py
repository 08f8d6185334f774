"""Many small files in a folder of their own, such as test cases."""

from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from devboard.board import Board
from devboard.errors import TransferError
from devboard.journal import Journal
from devboard.storage import file_sha256

_HASH_ALL = '[ -d "$1" ] && cd "$1" && find . -type f -exec sha256sum {} +'
_FILES_PER_MESSAGE = 50


def fill_folder(
    journal: Journal,
    folder: PurePosixPath,
    files: Mapping[str, Path],
    say: Callable[[str], None] = lambda _: None,
) -> None:
    """Make a folder on a board hold `files`, which maps plain file names to their sources.

    The journal gets one entry for the whole folder, and each file costs one request, where
    `Journal.install` takes about eight. The files are not replaced atomically, so nothing may be
    using them. Those that an earlier call has brought whole are not pushed again.
    """
    board = journal.board
    wanted = {name: file_sha256(path) for name, path in files.items()}

    def lacking() -> list[str]:
        present = _hashes_in(board, folder)
        return [name for name in files if present.get(name) != wanted[name]]

    if not (names := lacking()):
        return
    journal.claim_folder(folder)
    for done, name in enumerate(names):
        if done % _FILES_PER_MESSAGE == 0:
            say(f"Pushing to {folder}: {done} of {len(names)} files done")
        board.push(files[name], folder / name)
    if board.is_android:  # What root has made must stay open to the shell user.
        board.run(["chown", "-R", "shell:shell", folder], check=False)
    if damaged := lacking():
        raise TransferError(f"{files[damaged[0]]} arrived damaged on {board.serial}")


def _hashes_in(board: Board, folder: PurePosixPath) -> dict[str, str]:
    lines = board.script(_HASH_ALL, folder, check=False).text.splitlines()
    return {name: digest for digest, _, name in (line.partition("  ./") for line in lines)}
