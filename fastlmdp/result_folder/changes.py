"""What becomes of stored runs under a new manifest.

A run stays if the new spec has its grid point, and nothing that decides it has changed. It is set
aside if an edit or a changed default affects it. If the spec merely lacks it, the spec is refused.

An *owner* is the family or a learner. Each of its *tables* in a spec lists values for its
parameters. A *part* holds the rows of whole runs. A run's *key* comes from its grid point and seed.
A manifest's `owners` records each one's `defaults`, and digests of its `code` (by module) and
`files`. `classes` has fingerprints of a plug-in family's models. `shipped` has the name and own
values of a shipped sweep, or is None. `Labels.values` maps what a column shows to its value.
"""

import itertools
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from ..model.fingerprint import are_alike
from ..support.arrow import from_numbers
from .parts import Manifest, conformed, measure_columns, run_starts, stream_column
from .points import (
    GridPoint,
    Labels,
    Values,
    hashable,
    instance_key,
    is_file,
    points_of,
    with_seeds,
)


class Cause(NamedTuple):
    """Why a stored run does not belong to the new manifest."""

    text: str
    is_refused: bool = False  # nothing has changed, and the spec only lacks the run
    can_be_kept: bool = False  # only the code is in doubt, so the user can vouch with `keep`


class Fates(NamedTuple):
    """What becomes of the runs of a part. Both arrays have an entry for each run."""

    stays: np.ndarray
    keys: np.ndarray  # under the new manifest, for those that stay
    causes: list[Cause]  # the distinct ones


def is_same_code(before: dict[str, Any], after: dict[str, Any]) -> bool:
    """Whether two records of an owner share code. `kept_code` has versions vouched to be equal."""
    known = [after["code"], *after["kept_code"]]
    return any(code in known for code in [before["code"], *before["kept_code"]])


class Change:
    """With `keep`, the user vouches that edits to learners changed no result."""

    def __init__(self, before: Manifest, after: Manifest, keep: bool = False) -> None:
        self.before, self.after, self._keep = before, after, keep
        self._old, self._new = Labels(before), Labels(after)
        self._axes = {  # each owner's new tables, with the values keyed by their hashable form
            owner: [
                {name: {hashable(one): one for one in values} for name, values in table.items()}
                for table in tables
            ]
            for owner, tables in self._new.tables.items()
        }
        self._known: dict[Hashable, tuple[Values, list[Cause]]] = {}  # the cache of `_values`

    def fates(self, part: pa.Table) -> Fates:
        points, places, seeds = self._old.points_in(part)  # run i is at points[places[i]]
        moved, causes = zip(*map(self._moved, points), strict=True)
        keys = with_seeds(np.array([point.key for point in moved], np.uint64)[places], seeds)
        is_listed = seeds < self.after["spec"]["seeds"]
        found = [*itertools.chain(*causes), *([] if is_listed.all() else [self._lacks("seeds")])]
        stays = np.array([not own for own in causes])[places] & is_listed
        return Fates(stays, keys, list(dict.fromkeys(found)))

    def carried(self, part: pa.Table) -> pa.Table:
        """The part in the columns of the new manifest. All of its runs must be ones that stay."""
        points, places, _ = self._old.points_in(part)
        point_of = from_numbers(np.repeat(places, np.diff(run_starts(part), append=len(part))))
        labels = self._new.arrays([self._moved(point)[0] for point in points])
        columns = {name: part[name] for name in ("run_id", "seed", "truth")}
        columns |= {name: values.take(point_of) for name, values in labels.items()}
        columns |= {new: part[old] for old, new in self._measures.items()}
        return conformed(pa.table(columns), self.after)

    @cached_property
    def _measures(self) -> dict[str, str]:
        """The new name of each column that is no parameter's."""
        old, new = measure_columns(self.before), measure_columns(self.after)
        streams = {stream_column(self.before): stream_column(self.after)}
        return {old[name]: new[name] for name in old if name in new} | streams

    @cached_property
    def only_adds_columns(self) -> bool:
        """Whether the parts of runs that stay mean the same under both manifests."""
        old, new = self._old, self._new
        for owner in old.columns.keys() & new.columns.keys():
            if old.columns[owner] != new.columns[owner]:
                return False
            for name in old.columns[owner]:
                values = old.values[owner][name]
                now = {hashable(value): shown for shown, value in new.values[owner][name].items()}
                if any(now.get(hashable(value), shown) != shown for shown, value in values.items()):
                    return False
        is_named_alike = all(old == new for old, new in self._measures.items())
        return is_named_alike and self.before["total_column"] in (None, self.after["total_column"])

    def is_extension(self) -> bool:
        """Whether every run that the old spec has, finished or not, stays as it is."""
        old, new = self.before["spec"], self.after["spec"]
        problems = itertools.product(np.ravel(old["episodes"]), np.ravel(old["truth"]).tolist())
        if new["seeds"] < old["seeds"] or any(self._problem_causes(*one) for one in problems):
            return False
        outcomes = itertools.chain.from_iterable(map(self.of_owner, self._old.tables))
        return all(old == new and not causes for old, new, causes in outcomes)

    def of_owner(self, owner: str) -> Iterator[tuple[Values, Values, list[Cause]]]:
        """Each old combination of an owner's values, its new form, and any causes against it."""
        for table in self._old.tables[owner]:
            for values in points_of(table):
                yield values, *self._values(owner, values)

    def _moved(self, point: GridPoint) -> tuple[GridPoint, list[Cause]]:
        """The point in the new spec, and any causes. Those that `keep` cannot lift hide others."""
        if causes := self._problem_causes(point.episodes, point.truth):
            return point, causes
        instance, of_family = self._values(self._old.family, point.instance)
        parameters, of_learner = self._values(point.learner, point.parameters)
        causes = of_family + of_learner
        lasting = [one for one in causes if not one.can_be_kept]
        return point._replace(instance=instance, parameters=parameters), lasting or causes

    def _problem_causes(self, episodes: int, truth: Any) -> list[Cause]:
        """Causes other than parameters and code: K, the truth, fixed settings, another family."""
        old, new = self.before["spec"], self.after["spec"]
        is_among_all = new["truth"] == "all" and truth is not None  # None: the seed drew it
        has = {
            "episodes": episodes in _listed(new["episodes"]),
            "truth": is_among_all or truth in _listed(new["truth"]),
        }
        fixed = "seed", "checkpoints", "planning", "unknown", "box_size"
        has |= {key: old[key] == new[key] for key in fixed}
        causes = [self._lacks(key) for key in has if not has[key]]
        if (family := self._old.family) != self._new.family:
            text = f"instance.family is {family!r} in the results folder"
            causes.append(self._dropped("instance.family", text))
        return causes

    def _lacks(self, key: str) -> Cause:
        old, new = self.before["spec"][key], self.after["spec"][key]
        return self._dropped(key, f"{key} is {old} in the results folder, but {new} here")

    def _dropped(self, key: str, refusal: str) -> Cause:
        """Refuse the spec, unless a shipped sweep changed its own `key`, which the user did not."""
        old, new = self.before["shipped"], self.after["shipped"]
        if old and new and old["sweep"] == new["sweep"] and key in old and old[key] != new.get(key):
            return Cause(f"the shipped sweep {new['sweep']} has changed")
        return Cause(refusal, is_refused=True)

    def _values(self, owner: str, values: Values) -> tuple[Values, list[Cause]]:
        """An owner's values in the nearest of its new tables, and any causes against them."""
        if owner not in self._axes or owner not in self._old.tables:
            text = f"the results folder has the learner {owner!r}, and this spec lacks it"
            return values, [self._dropped(f"learner.{owner}.name", text)]
        if (key := (owner, *map(hashable, values.values()), *values)) not in self._known:
            tries = (self._in_table(owner, values, axes) for axes in self._axes[owner])
            found, causes = min(
                tries, key=lambda one: (sum(cause.is_refused for cause in one[1]), len(one[1]))
            )
            self._known[key] = found, causes or list(self._edits(owner, values, found))
        return self._known[key]

    def _in_table(
        self, owner: str, values: Values, axes: dict[str, dict[Hashable, Any]]
    ) -> tuple[Values, list[Cause]]:
        """Look the values up in one new table. A parameter may come or go, if at its default."""
        before, after = self.before["owners"][owner], self.after["owners"][owner]
        had, has = self._old.columns[owner], self._new.columns[owner]
        found, causes = {}, []
        for name in dict.fromkeys([*had, *has]):
            value = values.get(name) if name in had else after["defaults"].get(name)
            if name not in has and value == before["defaults"].get(name):
                continue
            # A table without the parameter has only None for it.
            if hashable(value) not in (axis := axes.get(name, {None: None})):
                causes.append(self._missing_value(owner, name, value, axis))
            elif name in axes:
                found[name] = axis[hashable(value)]
        return found, causes

    def _missing_value(self, owner: str, name: str, value: Any, axis: dict[Hashable, Any]) -> Cause:
        """Why `axis` lacks a stored value: other parameters, a new default or file, or the spec."""
        before, after = self.before["owners"][owner], self.after["owners"][owner]
        had, has = self._old.columns[owner], self._new.columns[owner]
        key = f"instance.{name}" if owner == self._old.family else f"learner.{owner}.{name}"
        if (name in had) != (name in has) and before["code"] != after["code"]:
            return Cause(f"{owner} has other parameters")
        was_default = (name, value) in before["defaults"].items()
        if was_default and after["defaults"].get(name, value) in axis:
            return Cause(f"the default of {name} has changed in {owner}")
        if is_file(value):
            value = self._old.shown(value, had[name])
            if value in self._new.values[owner].get(name, ()):
                return Cause(f"{value} has changed")
        had_it = f"{key} = {value!r}"
        if value is None:  # TOML cannot list that among other values
            had_it = f"{key} at its default"
            if owner != self._old.family:
                had_it += " (a second [[learner]] table without it would keep that)"
        return self._dropped(key, f"the results folder has {had_it}, and this spec lacks it")

    def _edits(self, owner: str, old_values: Values, values: Values) -> Iterator[Cause]:
        """Causes against values that the spec still has: other code, models, logs or files."""
        before, after = self.before["owners"][owner], self.after["owners"][owner]
        if before["code"] is None:  # a plug-in in a folder of an earlier format
            if not (self._keep and self._has_its_logs(owner)):
                yield Cause(f"the folder has no record of the code of {owner}", can_be_kept=True)
            return
        codes = before["code"], after["code"]
        edited = [name for name in codes[0] | codes[1] if codes[0].get(name) != codes[1].get(name)]
        edit = f"{' and '.join(edited)} {'were' if len(edited) > 1 else 'was'} edited"
        if before["revision"] != after["revision"]:
            yield Cause(f"this version of fastlmdp has other rules for {owner}")
        elif owner == self._old.family:
            old = self.before["classes"].get(instance_key(old_values))
            if not are_alike(old, new := self.after["classes"].get(instance_key(values))):
                effect = "fails" if new is None else "gives other models"
                yield Cause(f"{edit}, and {owner} {effect}" if edited else f"{owner} {effect}")
        elif not self._has_its_logs(owner):
            yield Cause(f"{owner} has other logs")
        elif not (self._keep or is_same_code(before, after)):
            yield Cause(edit, can_be_kept=True)
        for name in filter(lambda one: isinstance(one, str), values.values()):
            if before["files"].get(name) != after["files"].get(name):
                yield Cause(f"{name} has changed")

    def _has_its_logs(self, owner: str) -> bool:
        """Whether all that it logged still has a column. If not, kept runs would lose one."""
        return {*self.before["traits"].get(owner, {"logs": ()})["logs"]} <= {*self.after["logs"]}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
