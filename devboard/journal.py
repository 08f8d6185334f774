"""What nnsl has changed on a board, written down before each change.

The journal and its backups are kept on the board, so that any machine can see and undo a deploy.
"""

import logging
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from filelock import FileLock, Timeout

from devboard._journal_copies import VENDOR_COPY, JournalCopies
from devboard._journal_format import JOURNAL_VERSION, Entry, Kind, Record
from devboard._later_edits import KeptEdit, is_shared, keep_copy, without_nnsl
from devboard._reconciling import reconcile, with_older
from devboard.board import Board
from devboard.errors import BoardLostError, MissingFileError, TransferError
from devboard.files import (
    BoardFile,
    FileState,
    PathState,
    file_labels,
    file_states,
    install_file,
    path_states,
    remove_file,
)
from devboard.layout import INSTANCE, Deployment
from devboard.lease import Lease, LeaseTerms, busy_error, lease_holder, leased
from vintf import Instance, Manifest
from vintf.instances import NNAPI_PACKAGE

__all__ = [
    "JOURNAL_VERSION",
    "Entry",
    "Journal",
    "KeptEdit",
    "Kind",
    "journal_folder",
    "open_journal",
]

_log = logging.getLogger(__name__)

_MISSING_FOLDERS = """
for folder; do [ -d "$folder" ] && echo 0 || echo 1; done
"""
_LINK = 'mkdir -p "${2%/*}" && ln -sfn -- "$1" "$2" && sync "${2%/*}"'


class Journal:
    """The changes that nnsl has made to one board, from any machine, with backups of old files.

    Every method records a change on the board's disk before it makes it. So the journal may list a
    change that never happened, but it never lacks one, and `roll_back` can always undo the rest. A
    change outside /data needs /vendor to be writable, since that is where it is recorded. `folder`
    holds this machine's copy. Making the object only reads.

    `instances` maps each instance that nnsl has declared or withdrawn to whether it was declared
    before. `unfinished` names a deploy or a rollback that was interrupted or has failed. `damage`
    is empty unless no copy can be read. `kept_edits` lists other people's edits that this object
    has come across, and `say` is told of each at once.

    One thread uses it at a time; `open_journal` keeps other processes and machines out.
    """

    def __init__(
        self,
        board: Board,
        folder: Path,
        lease: Lease | None = None,
        say: Callable[[str], None] = _log.warning,
    ) -> None:
        self.board, self.folder, self._lease, self._say = board, folder, lease, say
        self.kept_edits: list[KeptEdit] = []
        self.reload()

    def reload(self) -> None:
        """Read the journal again, as after a boot that has mounted /data."""
        self._copies = copies = JournalCopies(self.board, self.folder)
        record = reconcile(self.board, copies)
        self.entries, self.instances = record.entries, record.instances
        self.unfinished, self._stale_boot = record.unfinished, record.stale_boot
        is_readable = copies.vendor or copies.data or copies.host
        self.damage = "" if is_readable else "; ".join(copies.damage)
        self._data_copy = copies.data
        # Whether this machine has a journal of its own, which no board has a copy of.
        self._has_older = False
        if copies.host and not copies.host.is_on_board:
            self.entries = with_older(self.board, self.entries, copies.host, str(self.folder))
            self._has_older = True

    @property
    def has_data(self) -> bool:
        """Whether the board had mounted /data. If not, the changes there are unknown."""
        return self._copies.has_data

    @property
    def is_in_vendor(self) -> bool:
        """Whether /vendor holds a copy of the journal, or a part of one."""
        return self._copies.exists(VENDOR_COPY)

    def check_lease(self) -> None:
        """Raise BoardBusyError if another run has had the board since the journal was opened."""
        if self._lease:
            self._lease.check()

    def install(self, file: BoardFile) -> None:
        """Put a file on the board, once there is a record from which to undo that."""
        self._record_file(file.path, file.state())
        install_file(self.board, file)

    def install_all(self, files: Sequence[BoardFile], say: Callable[[str], None]) -> None:
        """Do as `install` for files outside the system's partitions, with one record for all."""
        if not files:
            return
        states = path_states(self.board, [str(file.path) for file in files])
        self._add_missing_folders(*(file.path.parent for file in files))
        entries = [self._changed(each.path, each.state(), states[str(each.path)]) for each in files]
        self._record(*entries)
        for file in files:
            say(f"Pushing {file.path}")
            self.check_lease()
            install_file(self.board, file)

    def link(self, path: PurePosixPath, target: PurePosixPath) -> None:
        """Make a symbolic link, unless it is there already."""
        state = path_states(self.board, [str(path)])[str(path)]
        if not state.is_link or state.value != str(target):
            self._add_missing_folders(path.parent)
            self._record(replace(self._changed(path, None, state), after=str(target)))
            self.board.script(_LINK, target, path)

    def rewrite(self, path: PurePosixPath, content: bytes | None) -> None:
        """Give a file new content and keep its mode, or with None delete it."""
        if content is None:
            self.remove(path)
        else:
            (state,) = file_states(self.board, [path])
            self.install(BoardFile(path, content, state.mode if state else 0o644))

    def remove(self, path: PurePosixPath) -> None:
        """Delete a file, once it is backed up."""
        self._record_file(path, None)
        remove_file(self.board, path)

    def accept(self, path: PurePosixPath) -> None:
        """Record what a file holds now as what nnsl has left there."""
        self._record_file(path, file_states(self.board, [path])[0])

    def relabel(self, path: PurePosixPath, label: str) -> None:
        """Give an existing file another SELinux context."""
        self.accept(path)
        self.board.run(["chcon", label, path])
        self.board.run(["sync"])

    def claim_folder(self, path: PurePosixPath) -> None:
        """Note that a folder of nnsl's own is about to be made. A rollback deletes it whole.

        A folder that is there already is not nnsl's, and stays.
        """
        if self.board.run(["test", "-e", path], check=False).status:
            self._add_missing_folders(path.parent)
            self._record(self._entry(Kind.TREE, path))

    def set_property(self, name: str, value: str) -> None:
        """Set a system property, which lasts until the next boot."""
        before = self.board.run(["getprop", name]).text
        self._record_setting(Entry(Kind.PROPERTY, name, before, value))
        self.board.set_property(name, value)

    def set_permissive(self) -> None:
        """Stop SELinux from enforcing until the next boot. This needs root."""
        if self.board.android.enforces_selinux():
            self._record_setting(Entry(Kind.SELINUX, "SELinux", "Enforcing", "Permissive"))
            self.board.run(["setenforce", "0"])

    def begin(self, job: str, instances: Mapping[str, bool] | None = None) -> None:
        """Note that a job begins, and which instances it may declare or withdraw.

        This is written with the job's first change, so a job that changes nothing writes nothing.
        """
        self.unfinished, self.instances = job, {**(instances or {}), **self.instances}

    def finish(self) -> None:
        """Note that the job has ended."""
        self.unfinished = ""
        self._save(self.board.paths.journal)

    def require_reboot(self) -> None:
        """Note that a file which Android reads at boot is about to change."""
        self._stale_boot = self.board.boot_id()
        self._save()

    def needs_reboot(self) -> bool:
        """Say whether the board still runs the boot in which `require_reboot` was called."""
        return self._stale_boot is not None and self._stale_boot == self.board.boot_id()

    def backup_of(self, path: str) -> Path | None:
        """Return the copy of what a file held before nnsl changed it, while that change lasts.

        Its hash is checked, and a damaged or missing one is replaced from another copy of the
        journal. The result is None if there was no such file, or if no sound copy is left.
        """
        for entry in self.entries:
            is_backed_up = entry.name == path and entry.backup
            if is_backed_up and (entry.boot_id is None or entry.boot_id == self.board.boot_id()):
                return self._copies.backup(entry.backup or "", entry.path)
        return None

    def keep_later_edit(self, entry: Entry, state: PathState) -> bytes | None:
        """Make sure that an edit which someone has made since nnsl's change is not lost.

        `state` is what the entry's path holds now. If nnsl's change can be taken out of the edited
        file, the result is the file without it. Otherwise a copy is saved, and the result is None,
        as it is for a file that no one has edited.
        """
        if state.value in (None, entry.before, entry.after):
            return None
        original = self.backup_of(entry.name) if is_shared(entry.path) else None
        if original is None and state.value == entry.previous:
            return None
        try:
            current = self.board.read(entry.path)
        except MissingFileError:  # a link to nothing
            return None
        if original:
            before = original.read_bytes()
            is_touched = partial(self._is_touched, entry, before)
            rest = without_nnsl(entry.path, current, before, is_touched)
            if rest == before:
                return None
            if rest is not None:
                self._note_edit(KeptEdit(entry.name))
                return rest
        self._note_edit(keep_copy(self.board, entry.path, current, self.edited_folder))
        return None

    @property
    def edited_folder(self) -> Path:
        """Where copies of edited files go. It is beside `folder`, which a rollback deletes."""
        return Path(f"{self.folder}.edited")

    def free_vendor_backups(self) -> None:
        """Delete the backups in /vendor to make room there. Those elsewhere must be sound."""
        names = {entry.backup for entry in self.entries if entry.backup}
        self._copies.erase_backups(VENDOR_COPY, names)

    def forget(self, kind: Kind) -> None:
        """Drop the entries of one kind, once they have been undone."""
        self.entries = [entry for entry in self.entries if entry.kind is not kind]
        self._save()

    def forget_system(self) -> None:
        """Drop the entries outside /data once they have been undone, and the copy in /vendor."""
        self.check_lease()
        self._copies.erase(VENDOR_COPY)
        self.entries = [entry for entry in self.entries if not entry.is_system]
        self.instances = {}
        self._save()

    def clear(self) -> None:
        """Drop every entry and backup, once all has been undone."""
        self.check_lease()
        self.entries, self.instances, self._stale_boot = [], {}, None
        self.unfinished = self.damage = ""
        self._copies.erase(VENDOR_COPY)
        self._save(self.board.paths.journal)

    def _is_touched(self, entry: Entry, manifest: bytes, instance: Instance) -> bool:
        """Say whether nnsl has declared or withdrawn an instance. `manifest` is the original."""
        if str(instance) in self.instances:
            return True
        if entry.owner is not None or instance.package != NNAPI_PACKAGE:
            return False
        # Version 1 recorded no owners and no instances, so any driver may have been retired.
        deployment = Deployment.read_if_sound(self.board)
        served = deployment.instances if deployment else [INSTANCE]
        return instance.name in served or instance in Manifest(manifest).instances()

    def _note_edit(self, edit: KeptEdit) -> None:
        self.kept_edits.append(edit)
        self._say(str(edit))

    def _record_file(self, path: PurePosixPath, new: FileState | None) -> None:
        state = path_states(self.board, [str(path)])[str(path)]
        if not state.exists:
            self._add_missing_folders(path.parent)
        self._record(self._changed(path, new, state))

    def _changed(self, path: PurePosixPath, new: FileState | None, state: PathState) -> Entry:
        """Return the entry for a path that now has `state`, and is about to hold `new`."""
        boot_id = self.board.boot_id() if path.is_relative_to("/linkerconfig") else None
        after = new.sha256 if new else None
        if (entry := self._earlier(str(path), boot_id)) is None:
            entry = self._with_backup(replace(self._entry(Kind.FILE, path), boot_id=boot_id), state)
        elif (is_shared(path) or state.value != after) and (
            edited := self.keep_later_edit(entry, state)
        ) is not None:
            # From now on the file to go back to is the one with the other person's edit.
            entry = replace(entry, before=self._copies.add_backup(edited))
        mode = new.mode if new else None
        return replace(entry, after=after, after_mode=mode, previous=state.value)

    def _entry(self, kind: Kind, path: PurePosixPath) -> Entry:
        return Entry(kind, str(path), is_on_linux=not self.board.is_android)

    def _record_setting(self, entry: Entry) -> None:
        boot_id = self.board.boot_id()
        first = self._earlier(entry.name, boot_id) or entry
        self._record(replace(first, after=entry.after, boot_id=boot_id))

    def _earlier(self, name: str, boot_id: str | None) -> Entry | None:
        key = name, boot_id
        return next((each for each in self.entries if (each.name, each.boot_id) == key), None)

    def _record(self, *new: Entry) -> None:
        """Add entries, or put each in the place of the one with its name."""
        entries = {each.name: each for each in (*self.entries, *new)}
        self.entries = list(entries.values())
        self._save(VENDOR_COPY if any(each.is_system for each in new) else self.board.paths.journal)

    def _with_backup(self, entry: Entry, state: PathState) -> Entry:
        """Return the entry with what its path holds now."""
        path = entry.path
        if state.is_hidden:
            raise TransferError(f"{path} cannot be backed up without root, so it was left as it is")
        if state.value is None:
            return entry
        (label,) = file_labels(self.board, [path])
        if state.is_link:
            return replace(entry, kind=Kind.LINK, before=state.value, label=label)
        if self._copies.backup(state.value, path) is None:
            raise TransferError(f"the backup of {path} arrived damaged, so it was left as it is")
        owner = self.board.run(["stat", "-c", "%u:%g", path]).text
        return replace(entry, before=state.value, mode=state.mode, label=label, owner=owner)

    def _add_missing_folders(self, *folders: PurePosixPath) -> None:
        """Add an entry for each part of the folders' paths that does not exist yet."""
        parts = sorted({part for folder in folders for part in (*folder.parents, folder)})
        flags = self.board.script(_MISSING_FOLDERS, *parts).text.split()
        for part, flag in zip(parts, flags, strict=True):
            if flag == "1" and all(entry.path != part for entry in self.entries):
                self.entries.append(self._entry(Kind.FOLDER, part))

    @cached_property
    def _fingerprint(self) -> str:
        return self.board.info().fingerprint

    def _save(self, required: PurePosixPath | None = None) -> None:
        """Write the copies. It is an error only if the `required` one cannot be written.

        So a full or read-only /data does not stop the rollback of /vendor.
        """
        self.check_lease()
        needs_reboot = self.needs_reboot()
        record = Record(
            self._fingerprint,
            self._stale_boot if needs_reboot else None,
            # In the order in which they are read back, so that no change means no write.
            sorted(self.entries, key=lambda entry: not entry.is_system),
            dict(self.instances),
            self.unfinished,
            is_on_board=True,
        )
        if required == VENDOR_COPY:
            self._copies.write(VENDOR_COPY, record)
        is_empty = not self.entries and not needs_reboot
        try:
            if is_empty:
                self._copies.erase(self.board.paths.journal)
            elif record != self._data_copy:
                self._copies.write(self.board.paths.journal, record)
            self._data_copy = None if is_empty else record
        except TransferError:
            if required == self.board.paths.journal:
                raise
            if self._has_older:
                return
        if self._has_older:
            if self.is_in_vendor and required != VENDOR_COPY:
                return  # The copy in /vendor would overrule it, and does not have its entries yet.
            self._set_older_aside()
        if is_empty:
            self._copies.erase_here()
        else:
            self._copies.write_here(record)

    def _set_older_aside(self) -> None:
        """Keep a journal that only this machine has. A serial can pass to another board."""
        self._has_older = False
        with suppress(FileNotFoundError):
            shutil.copytree(self.folder, f"{self.folder}.old", dirs_exist_ok=True)


def journal_folder(parent: Path, name: str) -> Path:
    """Return the folder, among all journals in `parent`, for the board of that name."""
    return parent / quote(name, safe="")


@contextmanager
def open_journal(
    board: Board,
    parent: Path,
    *,
    terms: LeaseTerms | None = None,
    say: Callable[[str], None] = _log.warning,
) -> Iterator[Journal]:
    """Return the board's journal, and hold the lease that keeps all other runs off the board.

    If another run has it, that is a BoardBusyError. `say` is told of any wait, and of kept edits.
    """
    folder, terms = journal_folder(parent, board.name), terms or LeaseTerms()
    parent.mkdir(parents=True, exist_ok=True)
    try:
        # A run on several boards takes each lock in one thread, and releases it in another.
        lock = FileLock(f"{folder}.lock", thread_local=False).acquire(timeout=terms.wait)
    except Timeout as error:
        holder = None
        with suppress(BoardLostError):  # the holder may be rebooting it
            holder = lease_holder(board)
        raise busy_error(board, holder) from error
    with lock, leased(board, Path(f"{folder}.lease"), terms, say) as lease:
        yield Journal(board, folder, lease, say)
