"""Finding and reading a spec, and applying `--set` to it."""

import copy
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..support.errors import InputError, unknown
from ..support.parameters import Text, typed
from ..support.storage import decode, read_bytes

SpecLike = str | os.PathLike[str] | Mapping[str, Any]


def shipped_sweeps() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    folder = package / "shipped_sweeps"
    if not folder.is_dir():  # an editable install
        folder = package.parent / "sweeps"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_spec(given: SpecLike, overrides: Iterable[str] = ()) -> tuple[dict[str, Any], Path]:
    """The spec as plain data, and the folder that its paths start from."""
    if isinstance(given, Mapping):
        data, folder = copy.deepcopy(dict(given)), Path.cwd()
    else:
        path = _locate(Path(given))
        shipped = path in shipped_sweeps().values()
        folder = Path.cwd() if shipped else path.resolve().parent
        try:
            data = tomllib.loads(text := decode(str(path), read_bytes(path)))
        except tomllib.TOMLDecodeError as error:
            hint = ". It has no-break spaces: type plain ones" if "\xa0" in text else ""
            raise InputError(f"{path} is not valid TOML: {error}{hint}") from None
    _list_learners(data)
    for override in overrides:
        _apply(data, override)
        _list_learners(data)
    return data, (folder / typed("paths_from", data.pop("paths_from", "."), Text)).resolve()


def _list_learners(data: dict[str, Any]) -> None:
    """A single [learner] table stands for a list of one."""
    if not isinstance(data.get("learner", []), list):
        data["learner"] = [data["learner"]]


def shipped_values(given: SpecLike) -> dict[str, Any] | None:
    """A shipped sweep's name and its own values, by the keys of `--set`. None for another spec."""
    if (
        isinstance(given, Mapping)
        or (path := _locate(Path(given))) not in shipped_sweeps().values()
    ):
        return None
    data = read_spec(path)[0]
    values: dict[str, Any] = {"sweep": path.stem, **data}
    values |= {f"instance.{key}": value for key, value in values.pop("instance").items()}
    for table in values.pop("learner"):  # a learner may have several tables, so each key has a list
        for key, value in table.items():
            values.setdefault(f"learner.{table['name']}.{key}", []).append(value)
    return values


def _locate(path: Path) -> Path:
    if path.exists() and not path.is_dir():
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"cannot read {path}: no such file")
    if str(path) not in shipped_sweeps():
        raise unknown("file or shipped sweep", str(path), shipped_sweeps())
    return shipped_sweeps()[str(path)]


def _apply(data: dict[str, Any], override: str) -> None:
    """Apply one KEY=VALUE. `learner.batch` sets all learners, `learner.NAME.batch` only one."""
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals):
        raise InputError(f"--set takes KEY=VALUE, as in instance.alpha=0.9, not {override!r}")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = {"True": True, "False": False}.get(text, text)
    of_plugin = re.fullmatch(r"(learner)\.(.+:\w+)\.(\w+)", key)  # its module may have dots
    *path, last = of_plugin.groups() if of_plugin else key.split(".")
    tables = [data]
    for part in path:
        tables = [inner for table in tables for inner in _step_into(table, part, key)]
    for table in tables:
        for one in table if isinstance(table, list) else [table]:
            if not isinstance(one, dict):
                raise InputError(f"--set {key}: {path[-1]} is not a table")
            one[last] = value


def _step_into(table: Any, part: str, key: str) -> list[Any]:
    """What one `part` of a dotted key leads to. In a list it picks tables by index or by name."""
    if isinstance(table, dict):
        return [table.setdefault(part, {})]
    if not (isinstance(table, list) and all(isinstance(one, dict) for one in table)):
        raise InputError(f"--set {key}: {part} is not inside a table")
    chosen = [one for i, one in enumerate(table) if part in (str(i), one.get("name"))]
    if not chosen:
        raise unknown("learner in --set", part, (str(one.get("name")) for one in table))
    return chosen
