"""A spec as a user gave it, joined with what settling has added in its results folder."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from ..plugins.loading import name_of
from ..result_folder.reading import SETTLED
from ..support.errors import InputError
from ..support.storage import decode, read_bytes, replacing
from .additions import Additions
from .files import SpecLike, read_spec
from .spec import Spec, spec_from

_ADDED = "settled.json"


@dataclass
class Request:
    """A spec as it was given, for a results folder."""

    given: SpecLike
    overrides: list[str]
    folder: Path

    def stored_additions(self) -> Additions:
        if not (path := self.folder / _ADDED).is_file():
            return Additions()
        try:
            return Additions(**json.loads(decode(str(path), read_bytes(path))))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{path} is damaged ({error}). Delete it, and run {self.folder / SETTLED}"
            ) from None

    def spec(self, additions: Additions | None = None, needs_learner: bool = True) -> Spec:
        """The checked spec with these additions, or by default with the folder's stored ones."""
        data, start = read_spec(self.given, self.overrides)
        (additions or self.stored_additions()).apply_to(data)
        return spec_from(data, start, self.given, needs_learner)

    def save(self, additions: Additions) -> None:
        """Store the additions, and a whole spec with them that can fill an empty folder alike."""
        data, start = read_spec(self.given, self.overrides)
        additions.apply_to(data)
        data = {"paths_from": os.path.relpath(start, self.folder.resolve())} | _plain(data)
        texts = {SETTLED: tomli_w.dumps(data), _ADDED: json.dumps(asdict(additions))}
        for name, text in texts.items():
            with replacing(self.folder / name) as temporary:
                temporary.write_text(text, encoding="utf-8")


def _plain(value: Any) -> Any:
    """As TOML can hold it."""
    if isinstance(value, dict):
        return {key: _plain(one) for key, one in value.items() if one is not None}
    if isinstance(value, list | tuple | range | np.ndarray):
        if any(one is None for one in value):
            raise InputError(
                f"settling stores the spec as TOML, which cannot list None, as in {value}. Give "
                "the default a table of its own, without that key"
            )
        return [_plain(one) for one in value]
    if isinstance(value, np.generic):
        return value.item()
    return name_of(value) if callable(value) else str(value) if isinstance(value, Path) else value
