"""Writing to a results folder. Every change is made under one lock, and renamed into place."""

import json
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyarrow as pa
from filelock import FileLock, Timeout

from ..errors import InputError
from ..notes import say
from ..storage import replacing
from .manifest import is_extension, with_software
from .parts import DamagedPart, Manifest, conformed, part_bytes, read_part
from .results import (
    MANIFEST,
    IdSet,
    ids_in,
    part_paths,
    read_manifest,
    stored_manifest,
    without_runs,
)

_WRITERS = ".writers"


class Store:
    """Write access to a folder, which other commands may be writing to as well."""

    def __init__(
        self, folder: Path, update: Callable[[Manifest | None], Manifest], software: dict[str, Any]
    ) -> None:
        """`update` gives the new manifest from the stored one, or refuses.

        `software` enters the manifest with the first rows that this command stores.
        """
        self.folder, self.done, self._software = folder, IdSet(), software
        self._scratch, self._known = folder / ".partial", set[str]()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
        self._lock = FileLock(folder / ".lock")
        # Held until `close`, or until the process dies. It tells others that we are at work.
        self._presence = FileLock(folder / _WRITERS / uuid.uuid4().hex)
        with self._lock:
            stored = stored_manifest(folder)
            self.manifest = update(stored)
            for needed in (self._scratch, folder / "runs", folder / _WRITERS):
                needed.mkdir(exist_ok=True)
            if self._others_are_at_work() and stored and not is_extension(stored, self.manifest):
                if not is_extension(self.manifest, stored):
                    raise InputError(
                        f"another command is adding runs to {folder} that this spec lacks. Wait "
                        "for it, or use another --out"
                    )
                self.manifest = stored  # it has all of our runs, and theirs too
            for leftover in self._scratch.iterdir():
                leftover.unlink()
            if self.manifest != stored:
                self._write_manifest(self.manifest)
            self._take_in_new_parts()
            self._presence.acquire()

    def close(self) -> None:
        with self._lock:
            self._presence.release()
            Path(self._presence.lock_file).unlink(missing_ok=True)

    def _others_are_at_work(self) -> bool:
        found = False
        for path in (self.folder / _WRITERS).iterdir():
            try:
                FileLock(path).acquire(timeout=0).lock.release()
                path.unlink(missing_ok=True)  # its command was killed
            except Timeout:
                found = True
        return found

    def _write_manifest(self, manifest: Manifest) -> None:
        with replacing(self.folder / MANIFEST, self._scratch) as temporary:
            temporary.write_text(json.dumps(manifest, indent=1), encoding="utf-8")

    def refresh(self) -> None:
        with self._lock:
            self.manifest = self._take_in_new_parts()

    def _take_in_new_parts(self) -> Manifest:
        """Add the runs of unseen parts to `done`, setting damaged parts aside and dropping repeats.

        Gives the stored manifest, which another command may have extended.
        """
        manifest = read_manifest(self.folder)
        for path in part_paths(self.folder):
            if path.name in self._known:
                continue
            try:
                stored = read_part(path, manifest)
            except DamagedPart as error:
                aside = self.folder / "damaged"
                aside.mkdir(exist_ok=True)
                path.replace(aside / path.name)
                say(f"{error}. It is now in {aside}, and its runs will be done again")
                continue
            table = without_runs(conformed(stored, manifest), self.done)
            if len(table) == 0:
                path.unlink()
            elif not table.equals(stored):
                self._write(table, path)
            self._known.add(path.name)
            self.done.add(ids_in(table))
        return manifest

    def commit(self, table: pa.Table) -> None:
        """Store these runs as one part, apart from any that another command stored first."""
        with self._lock:
            manifest = self._take_in_new_parts()
            if not is_extension(self.manifest, manifest):
                raise InputError(f"another command has changed the spec of {self.folder}")
            table = without_runs(conformed(table, manifest), self.done)
            if len(table):
                if (signed := with_software(manifest, self._software)) != manifest:
                    self._write_manifest(signed)
                path = self.folder / "runs" / f"part-{uuid.uuid4().hex}.parquet"
                self._write(table, path)
                self._known.add(path.name)
                self.done.add(ids_in(table))

    def _write(self, table: pa.Table, path: Path) -> None:
        with replacing(path, self._scratch) as temporary:
            temporary.write_bytes(part_bytes(table))
