"""Setting runs aside, and bringing them back.

Each time that runs are set aside, they get a numbered folder in superseded/. That is a results
folder of its own, with the manifest that they were done under. A run is always written to its new
place before it leaves the old one, so a command that is killed loses none.
`Change.fates` says which runs of a part stay under a new manifest, their keys there, and why not.
"""

import copy
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from ..support.errors import InputError
from ..support.storage import replacing
from .bound_files import SUPERSEDED
from .changes import Cause, Change
from .parts import Manifest, only_runs, part_bytes
from .reading import MANIFEST, IdSet, Results, open_results, part_paths

_ADVICE = (
    "A spec can only add seeds, grid values and learners to a folder. Keep the old values, or use "
    "another --out"
)
_CAUSES_SHOWN = 3


class Writer:
    """Writes whole files, by way of a scratch folder."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch

    def manifest(self, folder: Path, manifest: Manifest) -> None:
        with replacing(folder / MANIFEST, self._scratch) as temporary:
            temporary.write_text(json.dumps(manifest, indent=1), encoding="utf-8")

    def part(self, path: Path, table: pa.Table) -> None:
        """Replace a part. One with no rows left is removed."""
        if len(table) == 0:
            return path.unlink()
        with replacing(path, self._scratch) as temporary:
            temporary.write_bytes(part_bytes(table))

    def new_part(self, folder: Path, table: pa.Table) -> Path:
        self.part(path := folder / "runs" / f"part-{uuid.uuid4().hex}.parquet", table)
        return path


def superseded_folders(folder: Path) -> list[Path]:
    """The latest comes first."""
    found = [path.parent for path in (folder / SUPERSEDED).glob(f"*/{MANIFEST}")]
    return sorted((one for one in found if one.name.isdigit()), key=lambda one: -int(one.name))


class Review:
    """What a new manifest does to a folder. Making one changes nothing, but may refuse the spec."""

    def __init__(self, stored: Results, manifest: Manifest, keep: bool) -> None:
        self._stored, self._keep = stored, keep  # `keep`: learners' edits changed no result
        self._change = Change(stored.manifest, manifest, keep)
        # `staying` has the new keys of the runs that stay, and `leaving` counts the others.
        self.staying, self.leaving, causes = IdSet(), 0, dict[Cause, None]()
        for _, part in stored.parts(damaged=[]):
            fates = self._change.fates(part)
            self.staying.add(fates.keys[fates.stays])
            self.leaving += int((~fates.stays).sum())
            causes |= dict.fromkeys(fates.causes)
        if refusal := next((one for one in causes if one.is_refused), None):
            raise InputError(f"{refusal.text}. {_ADVICE}")
        self._causes, self._latest = list(causes), superseded_folders(stored.folder)[:1]

    @property
    def why(self) -> str:
        texts = [one.text for one in self._causes]
        more = f", and for {len(texts) - _CAUSES_SHOWN} more reasons"
        said = "; ".join(texts[:_CAUSES_SHOWN]) + (more if len(texts) > _CAUSES_SHOWN else "")
        if any(one.can_be_kept for one in self._causes):
            return f"{said}. If that changes no result, --keep (keep=True) keeps them"
        return said

    def set_aside(self, writer: Writer) -> Path:
        """Move the runs that leave, and give their new folder, which is made only if any move.

        Where columns change their meaning, all runs go there, and come back by `returning`. So the
        parts in runs/ agree with the manifest beside them at every moment.
        """
        folder, change = self._stored.folder, self._change
        aside = folder / SUPERSEDED / str(1 + sum(int(one.name) for one in self._latest))
        if change.only_adds_columns and not self.leaving:
            return aside
        for path, part in self._stored.parts():
            stays = change.fates(part).stays & change.only_adds_columns
            if not stays.all():
                if not (aside / MANIFEST).exists():
                    (aside / "runs").mkdir(parents=True, exist_ok=True)
                    writer.manifest(aside, change.before)
                writer.new_part(aside, only_runs(part, ~stays))
                writer.part(path, only_runs(part, stays))
        return aside

    def usable(self) -> IdSet:
        """The keys of the runs that stay or come back."""
        done = copy.copy(self.staying)  # shallow, since `add` makes a new array
        for _ in self.returning(done):
            pass
        return done

    def returning(self, done: IdSet) -> Iterator[tuple[Change, Path, pa.Table, pa.Table]]:
        """Yield each set-aside part with runs that fit the new manifest and are not in `done`.

        It comes as its change, its path, those runs, and the rest. Their keys are added to `done`.
        """
        before, after = self._change.before, self._change.after
        # `keep` vouches for one edit only: the one that is new now, or else the latest before it.
        is_edited = self.leaving or any(
            own["code"] != after["owners"].get(name, own)["code"]
            for name, own in before["owners"].items()
        )
        for folder in superseded_folders(self._stored.folder):
            aside = open_results(folder)
            is_vouched_for = aside.manifest == before or (folder in self._latest and not is_edited)
            change = Change(aside.manifest, after, self._keep and is_vouched_for)
            for path, part in aside.parts(damaged=[]):
                fates = change.fates(part)
                if (wanted := fates.stays & ~done.has(fates.keys)).any():
                    done.add(fates.keys[wanted])
                    yield change, path, only_runs(part, wanted), only_runs(part, ~wanted)


def remove_if_empty(aside: Path) -> None:
    if not part_paths(aside):
        (aside / MANIFEST).unlink()
        shutil.rmtree(aside / "runs")
        with suppress(OSError):  # it may hold figures, and superseded/ may hold other runs
            aside.rmdir()
            aside.parent.rmdir()
