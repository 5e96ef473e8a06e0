"""Writing to a results folder. Every change is made under one lock, and renamed into place."""

import errno
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from ..support.errors import InputError
from ..support.notes import say
from .bound_files import set_bounds_aside
from .changes import Change
from .parts import DamagedPart, Manifest, conformed, only_runs, run_starts
from .points import Labels
from .reading import IdSet, Results, open_results, part_paths, stored_results
from .superseded import Review, Writer, remove_if_empty

_WRITERS = ".writers"
_LONG_WAIT = 30  # seconds


def _require_locks(lock: FileLock) -> None:
    try:
        with lock.acquire(timeout=_LONG_WAIT):
            pass
    except Timeout:  # on a disk without `flock`, a command that was killed leaves its lock behind
        say(f"Waiting for {lock.lock_file}. If no other command is at work there, delete it")
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS):
            raise
        raise InputError(
            f"the disk of {Path(lock.lock_file).parent} has no file locks ({error.strerror}). "
            "Without them commands could lose each other's runs, so use an --out on another disk"
        ) from None


class Store:
    """Write access to a folder, which other commands may be writing to as well."""

    def __init__(
        self, folder: Path, update: Callable[[Manifest | None], Manifest], software: dict[str, Any],
        keep: bool,
    ) -> None:  # fmt: skip
        """`update` gives the new manifest from the stored one, which is None in a new folder.

        `software` enters the manifest with the first rows that this command stores.
        With `keep`, the user vouches that edits to learners changed no result.
        """
        self.folder, self._software = folder, software
        self.done, self._known = IdSet(), set[Path]()  # the runs' keys, and the parts read for them
        self._writer = Writer(scratch := folder / ".partial")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
        self._lock = FileLock(folder / ".lock")  # the private methods expect it to be held
        # Held until `close`, or until the process dies. It tells others that we are at work.
        self._presence = FileLock(folder / _WRITERS / uuid.uuid4().hex)
        _require_locks(self._lock)
        with self._lock:
            stored = stored_results(folder)
            self.manifest = update(stored.manifest if stored else None)
            review = stored and Review(stored, self.manifest, keep)  # it may refuse the spec
            for needed in (scratch, folder / "runs", folder / _WRITERS):
                needed.mkdir(exist_ok=True)
            for leftover in scratch.iterdir():
                leftover.unlink()
            if stored and review:
                self._join(stored, review)
            else:
                self._writer.manifest(folder, self.manifest)
            set_bounds_aside(folder, self.manifest)
            self._take_in_new_parts()
            self._presence.acquire()

    def close(self) -> None:
        with self._lock:
            self._presence.release()
            Path(self._presence.lock_file).unlink(missing_ok=True)

    def _join(self, stored: Results, review: Review) -> None:
        """Put the folder under our manifest. While others write to it, no run may be displaced.

        `Change(a, b).is_extension()` says that b has every run of a, finished or not, unchanged.
        """
        if self._others_are_at_work() and not Change(stored.manifest, self.manifest).is_extension():
            if not Change(self.manifest, stored.manifest).is_extension():
                raise InputError(
                    f"another command is adding runs to {self.folder} that this spec lacks, or "
                    "with other code. Wait for it, or use another --out"
                )
            self.manifest = stored.manifest  # it has all of our runs, and theirs too
            return
        self._take_in_new_parts(stored)  # this also upgrades the parts of an earlier format
        if stored.is_outdated:
            self._writer.manifest(self.folder, stored.manifest)
        aside = review.set_aside(self._writer)
        if review.leaving or self.manifest != stored.manifest:
            self._forget_parts()
        if not review.staying:
            self.manifest["software"] = []
        if self.manifest != stored.manifest:
            self._writer.manifest(self.folder, self.manifest)
        if review.leaving:
            say(f"{review.leaving:,} runs are set aside in {aside}, since {review.why}.")
        self._bring_back(review, aside)

    def _bring_back(self, review: Review, just_set_aside: Path) -> None:
        """Restore set-aside runs that fit the manifest. Those just set aside go unannounced."""
        self._take_in_new_parts()
        count = 0
        # `returning` adds these runs' keys to `done`, and `carried` gives them our columns.
        for change, path, returning, rest in review.returning(self.done):
            self._sign(self.manifest, *change.before["software"])
            self._known.add(self._writer.new_part(self.folder, change.carried(returning)))
            self._writer.part(path, rest)  # this removes the part if no run is left
            remove_if_empty(aside := path.parents[1])
            count += 0 if aside == just_set_aside else len(run_starts(returning))
        if count:
            say(f"{count:,} runs that were set aside are back.")

    def _others_are_at_work(self) -> bool:
        found = False
        for path in (self.folder / _WRITERS).iterdir():
            try:
                FileLock(path).acquire(timeout=0).lock.release()
                path.unlink(missing_ok=True)  # its command was killed
            except Timeout:
                found = True
        return found

    def _sign(self, manifest: Manifest, *software: dict[str, Any]) -> None:
        """Add to the manifest's list of the software versions that have stored rows here."""
        if new := [one for one in software if one not in manifest["software"]]:
            manifest["software"] = [*manifest["software"], *new]
            self._writer.manifest(self.folder, manifest)

    def refresh(self) -> None:
        with self._lock:
            self.manifest = self._take_in_new_parts()

    def _take_in_new_parts(self, stored: Results | None = None) -> Manifest:
        """Add the runs of unseen parts to `done`, setting damaged parts aside and dropping repeats.

        Gives the stored manifest, which another command may have extended.
        """
        stored, paths = stored or open_results(self.folder), part_paths(self.folder)
        if self._known - {*paths}:  # their runs may be in other parts now, and are no repeats
            self._forget_parts()
        labels = Labels(stored.manifest)
        for path in paths:
            if path in self._known:
                continue
            try:
                found = stored.read_part(path)
            except DamagedPart as error:
                aside = self.folder / "damaged"
                aside.mkdir(exist_ok=True)
                path.replace(aside / path.name)
                say(f"{error}. It is now in {aside}, and its runs will be done again")
                continue
            keys = labels.keys_in(table := conformed(found, stored.manifest))
            table = only_runs(table, ~self.done.has(keys))
            if stored.is_outdated or not table.equals(found):
                self._writer.part(path, table)
            self._known.add(path)
            self.done.add(keys)
        return stored.manifest

    def _forget_parts(self) -> None:
        self._known.clear()
        self.done.clear()

    def commit(self, table: pa.Table) -> None:
        """Store these runs as one part, apart from any that another command stored first."""
        with self._lock:
            manifest = self._take_in_new_parts()
            if manifest | {"software": []} != self.manifest | {"software": []}:
                if not (change := Change(self.manifest, manifest)).fates(table).stays.all():
                    raise InputError(f"another command has changed the spec of {self.folder}")
                table = change.carried(table)
            keys = Labels(manifest).keys_in(table)
            if len(table := only_runs(table, ~self.done.has(keys))):
                self._sign(manifest, self._software)
                self._known.add(self._writer.new_part(self.folder, table))
                self.done.add(keys)
