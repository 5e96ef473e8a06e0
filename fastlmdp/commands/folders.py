"""`status`, `fit` and `plot`, and the fit at the end of `run`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ..notes import say
from ..rates import report
from ..rates.data import Data
from ..rates.fit import Names, fit_all, named_axes
from ..rates.foreign.names import Options
from ..rates.sources import load
from ..sweep.results import part_paths, read_manifest, survey


def status(folder: Path) -> None:
    manifest = read_manifest(folder)
    (done, damaged), parts, spec = survey(folder, manifest), part_paths(folder), manifest["spec"]
    lacking = manifest["runs"] - len(done)
    print(
        f"{folder}: {len(done):,} of {manifest['runs']:,} runs done"
        + ("" if lacking else ", complete")
    )
    learners = ", ".join(dict.fromkeys(table["name"] for table in spec["learner"]))
    print(
        f"  {spec['instance']['family']} family, {spec['episodes']:,} episodes, "
        f"{spec['seeds']} seeds: {learners}"
    )
    print(f"  {len(parts)} parts, {sum(path.stat().st_size for path in parts) / 1e6:.1f} MB")
    for problem in damaged:
        print(f"  {problem}")
    if lacking:
        print(f"  {lacking:,} runs are missing. Run the sweep's command again to do them.")


def fit_and_draw(folder: Path) -> None:
    from ..rates.plots import plot_rates

    fits = fit_all(load(folder), None, None, None)
    print(report.as_text(fits), flush=True)
    report.save_fits(fits, folder / "figures")
    _announce(plot_rates(fits, folder / "figures", columns=1))


def read_curves(
    source: list[Path], columns: list[str] | None, wide: str | None, per_episode: bool, *axes: Names
) -> Data:
    options = Options.parse(columns or [], wide, per_episode)
    data = load(source, replace(options, axes=named_axes(*axes)))
    if data.reading:
        say(data.reading)
    return data


def fit(
    data: Data, worst_over: Names, best_over: Names, window: Any, as_json: bool, latex: bool
) -> None:
    write = report.as_json if as_json else report.as_latex if latex else report.as_text
    print(write(fit_all(data, worst_over, best_over, window)))


def plot(
    data: Data, source: Path, against: str | None, worst_over: Names, best_over: Names,
    window: Any, columns: int, out: Path | None,
) -> None:  # fmt: skip
    from ..rates.plots import plot_against, plot_rates

    out = out or (
        Path(data.name, "figures")
        if source.is_dir()
        else source.with_name(f"{source.stem}-figures")
    )
    if against:
        _announce(plot_against(data, against, worst_over, best_over, out, columns))
    else:
        fits = fit_all(data, worst_over, best_over, window)
        for warning in dict.fromkeys(one for fit in fits for one in fit["warnings"]):
            say(f"warning: {warning}")
        report.save_fits(fits, out)
        _announce(plot_rates(fits, out, columns))


def _announce(stems: list[Path]) -> None:
    from ..rates.plots import MOST_PAGES

    for stem in stems:
        say(f"Wrote {stem}.pdf, .png and .csv")
    if len(stems) == MOST_PAGES:
        say(f"At most {MOST_PAGES} figures are drawn. `fit --json` has every curve.")
