"""`status`, `fit`, `compare` and `plot`, and the fit at the end of `run`.

`Data` holds the curves, and a `Question` the options of a fit. A `Fit` is one curve's result.
For a results folder, `data.name` is its path and `data.plot` its spec's [plot] table.
"""

from collections.abc import Callable
from pathlib import Path

from ..rates import report
from ..rates.bounds import bound_fits, distances_as_text
from ..rates.comparison import compare_all
from ..rates.data import Data
from ..rates.exponents import exponents
from ..rates.file_names import file_names
from ..rates.fit import Fit, fit_all
from ..rates.foreign.names import Options
from ..rates.latex import as_latex
from ..rates.question import Question
from ..rates.sources import load
from ..result_folder.bound_files import SUPERSEDED
from ..result_folder.parts import run_starts
from ..result_folder.reading import episode_counts, mixed_versions, open_results, part_paths
from ..support.choices import TableColumns
from ..support.notes import say
from ..support.parameters import typed


def status(folder: Path) -> None:
    manifest, damaged = (results := open_results(folder)).manifest, list[str]()
    # `tables` gives each run once, and adds a message to `damaged` for a part that it cannot read.
    done = sum(len(run_starts(table)) for table in results.tables(damaged))
    parts, spec, lacking = part_paths(folder), manifest["spec"], manifest["runs"] - done
    print(
        f"{folder}: {done:,} of {manifest['runs']:,} runs done" + ("" if lacking else ", complete")
    )
    learners = ", ".join(dict.fromkeys(table["name"] for table in spec["learner"]))
    print(
        f"  {spec['instance']['family']} family, {episode_counts(manifest)} episodes, "
        f"{spec['seeds']} seeds: {learners}"
    )
    print(f"  {len(parts)} parts, {sum(path.stat().st_size for path in parts) / 1e6:.1f} MB")
    for problem in filter(None, [mixed_versions(folder, manifest), *damaged]):
        print(f"  {problem}")
    if (folder / SUPERSEDED).exists():
        print(f"  What edits have superseded is in {folder / SUPERSEDED}")
    if lacking:
        print(f"  {lacking:,} runs are missing. Run the sweep's command again to do them.")


def fit_and_draw(
    folder: Path,
    add_bound: Callable[[str], None],
    unbound: set[tuple[str, str]],
    spec_option: list[str],
) -> None:
    """Print and draw a finished sweep's fits. `add_bound` stores the lower bound on a metric.

    `unbound` has the (learner, metric) pairs that the bound says nothing of. `spec_option` goes
    into any `explain` command that the advice suggests.
    """
    (data := load(folder)).spec_option = spec_option
    fits = fit_all(data, Question())
    for metric in dict.fromkeys(fit["metric"] for fit in fits) if data.plot.get("bound") else ():
        add_bound(metric)
    bounds = bound_fits(data, Question(), fits)  # it reads them from the folder
    print(report.as_text(fits + bounds), flush=True)
    if bounds:
        print(f"\n{distances_as_text(fits, bounds, unbound)}", flush=True)
    draw(fits + bounds, data, folder / "figures", None, file_names(fits, {}))


def read_curves(
    source: list[Path],
    question: Question,
    columns: list[str] | None,  # ROLE=NAME, as given to --column
    wide: str | None,  # "seed" or "learner", if the file has a column for each of those
    per_episode: bool,
) -> Data:
    data = load(source, Options.parse(columns or [], wide, per_episode), question)
    if data.reading:
        say(data.reading)
    return data


def fit(
    data: Data, question: Question, as_json: bool, latex: bool, table: list[str] | None
) -> None:
    fits = exponents(data, question)
    if (latex or table) and not as_json:
        columns = typed("--table", table, TableColumns) if table else data.plot.get("table")
        print(as_latex(fits, data.labels, columns))
    else:
        print(report.as_json(fits) if as_json else report.as_text(fits))


def compare(data: Data, question: Question, first: str, second: str, as_json: bool) -> None:
    pairs = compare_all(data, question, first, second)
    if as_json:
        print(report.as_json([row for rows in pairs for row in rows]))
    else:
        print(report.comparison_as_text(pairs, first, second))


def plot(
    data: Data,
    question: Question,
    source: Path,
    columns: int | None,  # the figure's width, in a paper's columns
    out: Path | None,
    mapped: str | None = None,  # draw which learner wins, over K and this parameter
) -> None:
    beside = Path(data.name, "figures")
    if source.is_file():
        beside = source.with_name(f"{source.stem}-figures")
    if mapped:
        from ..figures.maps import plot_map

        _, stem = plot_map(data, question, mapped, out or beside, columns)
        return say(f"Wrote {stem}.pdf, .png and .csv")
    fits = fit_all(data, question)
    for warning in dict.fromkeys(one for fit in fits for one in fit["warnings"]):
        say(f"warning: {warning}")
    names = file_names(fits, question.wanted)
    draw(fits + bound_fits(data, question, fits), data, out or beside, columns, names)


def draw(
    fits: list[Fit], data: Data, folder: Path, columns: int | None, names: tuple[str, str]
) -> None:
    from ..figures.plots import MOST_PAGES, page_stem, plot_fits

    figure, table = names  # of the files, without suffixes
    report.save_fits(fits, data, folder / table)
    pages = len(plot_fits(fits, data, folder / figure, columns))
    for page in range(pages):
        say(f"Wrote {page_stem(folder / figure, page)}.pdf, .png and .csv")
    if pages == MOST_PAGES:
        say(f"At most {MOST_PAGES} figures are drawn. `fit --json` has every curve.")
