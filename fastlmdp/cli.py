"""The command line: parse, call, print. Heavy imports wait until a command needs them."""

import atexit
import gc
import io
import os
import re
import signal
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Annotated, NoReturn

import typer
from typer import Argument, Option

from . import __version__
from .support import clock
from .support.errors import InputError, RunsFailed

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

SpecFile = Annotated[str, Argument(help="A TOML file, or the name of a shipped sweep.")]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="The results folder. [default: results/NAME]")
]
Jobs = Annotated[int | None, Option(metavar="N", help="Cores to use. [default: all]")]
Overrides = Annotated[
    list[str] | None,
    Option(
        "--set", metavar="KEY=VALUE", help="Override a key of the spec, as in seeds=8. Repeatable."
    ),
]
Curves = Annotated[
    list[Path],
    Argument(
        metavar="DIR_OR_FILE...",
        help="A results folder, or CSV, Parquet or Arrow files with episodes and regret.",
    ),
]
Column = Annotated[
    list[str] | None,
    Option(
        metavar="ROLE=NAME", help="The column of the episode, regret, seed or learner. Repeatable."
    ),
]
Wide = Annotated[
    str | None, Option(metavar="seed|learner", help="Each column is the curve of one of these.")
]
PerEpisode = Annotated[
    bool, Option("--per-episode", help="Regret is that of one episode, so add it up.")
]
WorstOver = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="At each K, take the worst over this. Repeatable."),
]
BestOver = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Then take the best over this tuning. Repeatable."),
]
Window = Annotated[
    tuple[float, float] | None,
    Option(metavar="LOW HIGH", help="The range of episodes to fit over."),
]
Metric = Annotated[
    str | None, Option(metavar="NAME", help="A column to use in place of regret, as policy_gap.")
]
Against = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Take the final value against this parameter, not K."),
]
Law = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="Fit against this parameter or size. Repeat it for a joint law, where episode is K.",
    ),
]
Exponential = Annotated[
    list[str] | None, Option(metavar="NAME", help="The law is exponential in this. Repeatable.")
]
Only = Annotated[
    list[str] | None,
    Option(metavar="KEY=VALUE", help="Keep runs with this learner or parameter. Repeatable."),
]
TuneSeeds = Annotated[
    int | None,
    Option(metavar="N", help="N seeds choose the worst and the best, and the others score them."),
]
Rates = Annotated[
    list[str] | None,
    Option("--rate", metavar="A/B", help="A rate that verdicts may name. Repeatable."),
]
_TABLE_HELP = (
    "Print a LaTeX table with this column: learner, exponent, level, metric, log_corrected, "
    "misfit, window, seeds or verdict. Repeatable."
)
Json = Annotated[bool, Option("--json", help="Print JSON, and nothing else.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _fastlmdp(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Sweeps, regret exponents and figures for latent MDPs with a hint.

    To see it work, try `fastlmdp run smoke`.
    """


@app.command()
def run(
    spec: SpecFile,
    out: Out = None,
    jobs: Jobs = None,
    overrides: Overrides = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="List the runs and estimate their cost.")
    ] = False,
    shard: Annotated[
        str, Option(metavar="I/N", help="Do only the I-th of N shares, from 1.")
    ] = "1/1",
    dask: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    fail_fast: Annotated[bool, Option("--fail-fast", help="Stop at the first failed run.")] = False,
    keep: Annotated[
        bool, Option("--keep", help="The edit to a learner changed no result: keep its runs.")
    ] = False,
    settle: Annotated[
        str | None,
        Option(metavar="TIME", help="Grow grids and add seeds for up to this long, as in 10m."),
    ] = None,
) -> None:
    """Do the runs that the results folder lacks, then fit and draw."""
    if not (parts := re.fullmatch(r"(\d+)/(\d+)", shard)):
        raise InputError(f"--shard takes I/N, as in 2/8, not {shard!r}")
    started = clock.now()
    folder, share = out or Path("results", Path(spec).stem), (int(parts[1]), int(parts[2]))
    try:
        from .commands import sweeps

        if dry_run:
            sweeps.dry_run(spec, overrides or [], folder, jobs, share, keep)
        else:
            runner = sweeps.Runner(jobs, share, dask, fail_fast, True, keep, is_command=True)
            request = sweeps.Request(spec, overrides or [], folder)
            seconds = (
                None if settle is None else max(_seconds(settle) - (clock.now() - started), 0.1)
            )
            if left := sweeps.run(request, runner, seconds):
                _leave(0, left)
    except KeyboardInterrupt:
        _leave(130, f"Interrupted. Finished runs are in {folder}. Run the same command to resume.")
    except RunsFailed as error:
        _leave(
            1,
            f"error: {error}\nFinished runs are in {folder}. "
            "The same command tries the rest again.",
        )
    except BrokenPipeError:  # its reader has left, and the folder is not at fault
        raise
    except OSError as error:
        _leave(
            1,
            f"error: cannot write to {folder}: {error}\nSaved runs are whole. "
            "Once there is room, run the same command to resume.",
        )


def _seconds(text: str) -> float:
    import pandas as pd

    with suppress(ValueError):
        if (seconds := pd.Timedelta(text).total_seconds()) > 1e-3:  # a bare number is nanoseconds
            return seconds
    raise InputError(f"--settle takes a time with its unit, such as 90s, 10m or 2h, not {text!r}")


@app.command()
def bound(
    spec: SpecFile,
    blind: Annotated[
        bool, Option("--blind", help="Bound blind regret, for blind learners.")
    ] = False,
    reference: Annotated[
        int | None, Option(metavar="INDEX", help="The proof's reference. [default: the best found]")
    ] = None,
    against: Law = None,
    exponential: Exponential = None,
    overrides: Overrides = None,
    out: Out = None,
    jobs: Jobs = None,
    as_json: Json = False,
) -> None:
    """Compute, fit and draw the regret that no learner can avoid. No learner runs."""
    folder = out or Path("results", Path(spec).stem)
    try:
        from .commands import sweeps

        sweeps.bound(
            spec, overrides or [], folder, jobs, blind, as_json, reference, against, exponential
        )
    except KeyboardInterrupt:
        _leave(
            130, f"Interrupted. Finished bounds are in {folder}. Run the same command to resume."
        )


@app.command()
def status(folder: Annotated[Path, Argument(metavar="DIR")]) -> None:
    """Say how much of a sweep is done."""
    from .commands import folders

    folders.status(folder)


@app.command("list")
def list_sweeps() -> None:
    """List the shipped sweeps, families and learners."""
    from .commands import sweeps

    sweeps.list_all()


@app.command()
def fit(
    source: Curves,
    worst_over: WorstOver = None,
    best_over: BestOver = None,
    window: Window = None,
    as_json: Json = False,
    latex: Annotated[bool, Option("--latex", help="Print a LaTeX table.")] = False,
    column: Column = None,
    wide: Wide = None,
    per_episode: PerEpisode = False,
    table: Annotated[list[str] | None, Option(metavar="COLUMN", help=_TABLE_HELP)] = None,
    metric: Metric = None,
    against: Law = None,
    exponential: Exponential = None,
    only: Only = None,
    tune_seeds: TuneSeeds = None,
    rates: Rates = None,
) -> None:
    """Fit regret exponents, with intervals and a verdict."""
    from .commands import folders
    from .rates.question import Question

    question = Question(
        worst_over, best_over, window, metric, against, only, tune_seeds, rates, exponential
    )
    data = folders.read_curves(source, question, column, wide, per_episode)
    folders.fit(data, question, as_json, latex, table)


@app.command()
def compare(
    source: Annotated[Path, Argument(metavar="DIR_OR_FILE")],
    first: Annotated[str, Argument(metavar="A")],
    second: Annotated[str, Argument(metavar="B")],
    as_json: Json = False,
    metric: Metric = None,
    only: Only = None,
    worst_over: WorstOver = None,
    best_over: BestOver = None,
    tune_seeds: TuneSeeds = None,
) -> None:
    """Compare two learners seed by seed, and say where one overtakes the other."""
    from .commands import folders
    from .rates.question import Question

    question = Question(worst_over, best_over, None, metric or "regret", None, only, tune_seeds)
    data = folders.read_curves([source], question, None, None, False)
    folders.compare(data, question, first, second, as_json)


@app.command()
def plot(
    source: Curves,
    against: Against = None,
    mapped: Annotated[
        str | None,
        Option("--map", metavar="NAME", help="Draw who wins, over K and this parameter."),
    ] = None,
    worst_over: WorstOver = None,
    best_over: BestOver = None,
    window: Window = None,
    columns: Annotated[
        int | None, Option(min=1, max=2, help="The width, in a paper's columns.")
    ] = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where to write. [default: DIR/figures, or FILE-figures]"),
    ] = None,
    column: Column = None,
    wide: Wide = None,
    per_episode: PerEpisode = False,
    metric: Metric = None,
    only: Only = None,
    tune_seeds: TuneSeeds = None,
    rates: Rates = None,
) -> None:
    """Draw regret against episodes or against a parameter, as PDF, PNG and CSV."""
    from .commands import folders
    from .rates.question import Question

    question = Question(worst_over, best_over, window, metric, against, only, tune_seeds, rates)
    to_read = replace(question, against=mapped or question.to_draw().against)
    data = folders.read_curves(source, to_read, column, wide, per_episode)
    folders.plot(data, question, source[0], columns, out, mapped)


@app.command()
def explain(
    folder: Annotated[Path, Argument(metavar="DIR")],
    run_id: Annotated[
        str | None,
        Option(
            "--run",
            metavar="ID",
            help="The run_id to play. [default: the one with the most regret]",
        ),
    ] = None,
    only: Only = None,
    spec: Annotated[
        str | None, Option(metavar="FILE", help="The sweep's spec, to find its plug-ins and files.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Play one run again, and say when, under which symbols and by which decisions it lost."""
    try:
        from .commands import explaining

        explaining.explain(folder, run_id, only or [], spec, as_json)
    except KeyboardInterrupt:
        _leave(130, "Interrupted.")


@app.command()
def solve(
    file: Annotated[Path, Argument(help="A multi-model CSV or an .npz model.")],
    horizon: Annotated[
        int | None, Option(metavar="H", help="Actions in an episode. A CSV needs it.")
    ] = None,
    discount: Annotated[float, Option(metavar="G", help="Of the reward at each later step.")] = 1.0,
    start: Annotated[
        int | None, Option(metavar="STATE", help="Start here. [default: initial.csv, else uniform]")
    ] = None,
    hide_rewards: Annotated[
        bool, Option("--hide-rewards", help="The agent sees only states.")
    ] = False,
    side: Annotated[
        Path | None,
        Option(metavar="FILE", help="A side matrix: P(symbol | context), by symbol and context."),
    ] = None,
    prior: Annotated[
        Path | None,
        Option(metavar="FILE", help="Columns idoutcome and probability. [default: uniform]"),
    ] = None,
    strength: Annotated[
        float | None,
        Option(metavar="X", help="A hint that is the context with this chance, else uniform."),
    ] = None,
    tolerance: Annotated[
        float | None,
        Option(metavar="T", help="Plan to within this share of a proven bound. [default: exactly]"),
    ] = None,
    node_budget: Annotated[
        float | None, Option(metavar="N", help="Raise or lower the limit on planning.")
    ] = None,
    policy: Annotated[bool, Option("--policy", help="Print the best policy's decisions.")] = False,
    as_json: Json = False,
) -> None:
    """Give the best blind, informed and clairvoyant values."""
    from .commands import solving
    from .planning.settings import NODE_BUDGET, Planning

    budget = NODE_BUDGET if node_budget is None else node_budget
    settings = {"tolerance": tolerance, "discount": discount, "node_budget": budget}
    try:
        model = solving.load(file, horizon, start, hide_rewards, side, prior, strength)
        planning = Planning.checked(settings, prefix="")
        solving.solve(model, solving.describe_start(file, start), planning, as_json, policy)
    except KeyboardInterrupt:
        _leave(130, "Interrupted.")


def _leave(code: int, message: str) -> NoReturn:
    """Exit at once: a worker thread may be deep in the compiler."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout.flush()
    print(message, file=sys.stderr, flush=True)
    os._exit(code)


def main() -> None:
    gc.set_threshold(200_000)  # collecting during the imports would take a fifth of a short run
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a label's letters
    atexit.register(gc.freeze)
    sys.setswitchinterval(2e-4)  # a thread back from a kernel should not wait 5 ms for the GIL
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # pre-emption saves like Ctrl-C
    try:
        app(prog_name="fastlmdp")
    except (InputError, OSError) as error:
        _leave(2, f"error: {error}")
