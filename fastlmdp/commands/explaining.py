"""The command `explain`: one run's story, as a screenful of text and a figure.

`found` is the dict from sweep/explanation.py, which --json prints. Each of `_when`, `_symbols`,
`_decisions` and `_untried` yields a heading and then its lines.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..figures.story import draw_story
from ..rates.folders import from_folder
from ..rates.labels import Namer
from ..rates.question import Question, kept_rows
from ..rates.report import short
from ..support.errors import InputError
from ..support.notes import say
from ..sweep.explanation import explanation
from ..sweep.replay import replay

_SYMBOLS_SHOWN = 4
_name = Namer().text  # any value as one line of printable text


def explain(
    folder: Path, run_id: str | None, only: list[str], spec: str | None, as_json: bool
) -> None:
    if run_id and only:
        raise InputError("--run names one run, so it goes without --only")
    run_id = run_id or _worst_run(folder, Question(only=only))
    story = replay(folder, run_id, spec)
    found = {"run_id": run_id} | explanation(story)
    print(json.dumps(found, default=str) if as_json else as_text(found), flush=True)
    draw_story(story, stem := folder / "figures" / f"explain-{run_id}")
    say(f"Wrote {stem}.pdf, .png and .csv")


def _worst_run(folder: Path, question: Question) -> str:
    """The id of the run with the most final regret, among those that `only` keeps."""
    data = from_folder(folder, question, with_ids=True)
    # `run_ids` has a column for each K that was run, and regret's last columns are their ends.
    ends = data.metrics["regret"][:, -data.run_ids.shape[1] :]
    kept = kept_rows(data, question.wanted)
    return str(data.run_ids[kept].flat[np.nanargmax(ends[kept])])


def as_text(found: dict[str, Any]) -> str:
    lines = [f"WARNING: {found['warning']}.", ""] if found["warning"] else []
    lines.append(_name(found["run"]))
    lines.append(f"It lost {short(found['regret'])} in {short(found['episodes'])} episodes.")
    for key, words in [("parameters", "The truth"), ("estimate", "Its last estimate")]:
        if found[key]:
            lines.append(f"{words}: {Namer().values(found[key])}")
    if found["blind_regret"] is not None:
        lines.append(
            f"It is blind, and lost {short(found['blind_regret'])} against the best blind policy. "
            "Below, the best policy is one that sees the symbol."
        )
    for part in (_when, _symbols, _decisions, _untried) if found["regret"] > 0 else ():
        if own := list(part(found)):
            lines += ["", own[0], *(f"  {line}" for line in own[1:])]
    return "\n".join(lines)


def _when(found: dict[str, Any]) -> Iterator[str]:
    ending = (
        f"still loses {short(found['last_loss'])} an episode"
        if found["last_loss"]
        else "loses nothing"
    )
    yield f"When: mostly {_between(found['lost_between'])}. At the end it {ending}."
    for one in found["policies"]:
        share, span = one["regret"] / found["regret"], _between(one["between"])
        yield f"policy {one['policy']}: {share:.0%} of it, in {short(one['episodes'])} plays {span}"


def _between(ends: list[int]) -> str:
    return f"between episodes {short(ends[0])} and {short(ends[1])}"


def _symbols(found: dict[str, Any]) -> Iterator[str]:
    yield "Under which symbols:"
    for one in found["symbols"][:_SYMBOLS_SHOWN]:
        share, name = one["regret"] / found["regret"], _name(one["symbol"])
        yield f"symbol {name}: {share:.0%} of it, in {one['chance']:.0%} of the episodes"
    if rest := found["symbols"][_SYMBOLS_SHOWN:]:
        yield f"the other {len(rest)}: {sum(one['regret'] for one in rest) / found['regret']:.0%}"


def _decisions(found: dict[str, Any]) -> Iterator[str]:
    yield "By which decisions, while it was losing (the best policy's shares are in brackets):"
    for one in found["decisions"]:
        place = f"symbol {_name(one['symbol'])}, step {one['step']}, state {_name(one['state'])}"
        more, less = (
            f"action {_name(own['action'])} in {own['share']:.0%} ({own['best_share']:.0%})"
            for own in (one["too_often"], one["too_seldom"])
        )
        yield f"{place}: {more}, {less}"
    if not found["decisions"]:  # it lists only places where the shares differ
        yield "the shares are equal, so it took the right actions after the wrong histories"


def _untried(found: dict[str, Any]) -> Iterator[str]:
    if found["untried"]:
        yield "What the best policy does, and this run hardly tried:"
    for one in found["untried"]:
        tries = f"tried {short(one['visits'], 2)} times" if one["visits"] else "never tried"
        if one["visits"] and one["last_by"] < found["episodes"]:
            tries += f", and never after episode {short(one['last_by'])}"
        place = f"action {_name(one['action'])} in state {_name(one['state'])}"
        yield f"{place}: {tries}. The best policy takes it {short(one['best_visits'], 2)} times"
