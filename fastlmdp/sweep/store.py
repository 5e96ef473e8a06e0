"""Writing to a results folder. Every change is made under one lock, and renamed into place."""

import json
import uuid
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
from filelock import FileLock

from ..errors import InputError
from ..storage import replacing
from .manifest import require_extension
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


class Store:
    """Write access to a folder, which other commands may be writing to as well."""

    def __init__(
        self,
        folder: Path,
        update: Callable[[Manifest | None], Manifest],
        warn: Callable[[str], None],
    ) -> None:
        """`update` gives the new manifest from the stored one, or refuses."""
        self.folder, self.done, self._warn = folder, IdSet(), warn
        self._scratch, self._known = folder / ".partial", set[str]()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except (FileExistsError, NotADirectoryError, PermissionError) as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
        self._lock = FileLock(folder / ".lock")
        with self._lock:
            stored = stored_manifest(folder)
            self.manifest = update(stored)
            for needed in (self._scratch, folder / "runs"):
                needed.mkdir(exist_ok=True)
            for leftover in self._scratch.iterdir():
                leftover.unlink()
            if self.manifest != stored:
                with replacing(folder / MANIFEST, self._scratch) as temporary:
                    temporary.write_text(json.dumps(self.manifest, indent=1), encoding="utf-8")
            self._take_in_new_parts()

    def refresh(self) -> None:
        with self._lock:
            self._take_in_new_parts()

    def _take_in_new_parts(self) -> Manifest:
        """Gives the manifest as it stands, which another command may have extended."""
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
                self._warn(f"{error}. It is now in {aside}, and its runs will be done again")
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
            try:
                require_extension(self.manifest, manifest)
            except InputError:
                raise InputError(f"another command has changed the spec of {self.folder}") from None
            table = without_runs(conformed(table, manifest), self.done)
            if len(table):
                path = self.folder / "runs" / f"part-{uuid.uuid4().hex}.parquet"
                self._write(table, path)
                self._known.add(path.name)
                self.done.add(ids_in(table))

    def _write(self, table: pa.Table, path: Path) -> None:
        with replacing(path, self._scratch) as temporary:
            temporary.write_bytes(part_bytes(table))
