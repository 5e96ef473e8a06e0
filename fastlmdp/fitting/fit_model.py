"""A model from logged episodes: EM for a mixture, shrunk towards the pooled fit.

    1  the pooled fit: one context, with a pseudo-count of 1 in all for each distribution
    2  each context gets `smoothing` times the pooled fit as its pseudo-counts
    3  run 20 times `restarts` starts for a few steps of EM, and finish the likeliest `restarts`
    4  choose `smoothing` and the number of contexts by the likelihood of held-out episodes

A pseudo-count on every outcome would swamp a sparse log, and would reward an empty context. Half of
the starts share the episodes out at random, which does best on long ones. The others begin each
context at one episode, which does best on short ones.

A *row* is one distinct episode, and `weights` says how often each row counts. A *guess* θ is EM's
table of probabilities, with a column for each context, padded to `_width`. A *fold* is a random
half of the episodes, as weights. `outline.contexts` has each row's context, or is None if unknown.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, overload

import numpy as np
import pyarrow as pa
from scipy.optimize import linear_sum_assignment

from ..families.box import Box
from ..kernels.jit import Floats
from ..kernels.simd import WIDE
from ..kernels.tables import FIRST_SYMBOL
from ..model.checks import refuse_entries
from ..model.episodes import Episodes
from ..model.layout import require_room, start_factors
from ..model.lmdp import LMDP, MOST_STEPS, require_model
from ..model.paths import require_episodes
from ..support.errors import InputError
from ..support.notes import Patience, note, say
from ..support.parameters import NonNegative, typed, whole_number
from .blank import require_learnable_rewards
from .box_fit import AGREEMENT, RESAMPLED_SHARE, BoxFit, fit_in_box
from .em import Fit, Problem, climb, normalised, row_likelihoods
from .outline import Outline

_CONTEXTS, _SMOOTHINGS = range(1, 6), (4.0, 1.0, 16.0, 64.0)  # fits at 4 start the other fits
_STEPS_TO_CONVERGE, _STEPS_TO_SCREEN, _STEPS_IN_A_FOLD = 10_000, 6, 300
_SCREENED, _RESTARTS_IN_A_FOLD = 20, 3
_EPISODE_SMOOTHING = 4.0  # of a start from one episode
_ALMOST_NONE = 1e-12  # in place of no smoothing, so that what a context never meets is defined
_ALMOST_ALL = 1e20  # in place of an infinite one
_RESAMPLED_SMOOTHING = 0.5  # shrinking the contexts together would bias a hint's worth
_FIRST_LINE = 5.0  # seconds before progress is shown


@dataclass(frozen=True)
class Report:
    """How a model was fitted. Likelihoods are logarithms, summed over the episodes."""

    log_likelihood: float
    held_out: float  # of each half of the episodes, under a fit to the other half
    bic: float  # lower is better
    smoothing: float
    starts: int  # that were finished
    agreeing: int  # those of them that ended within 1 nat of the best
    selection: pa.Table  # the above for each number of `contexts`, and if it was `chosen`

    def __repr__(self) -> str:
        return (
            f"Report(log_likelihood={self.log_likelihood:.1f}, held_out={self.held_out:.1f}, "
            f"smoothing={self.smoothing:g}, {self.agreeing} of {self.starts} starts agree)"
        )


class _Candidate(NamedTuple):
    contexts: int
    smoothing: float
    held_out: Floats  # (folds, rows): of one episode of each row, under the other fold's fit
    fits: list[Fit]  # the likeliest first
    likelihoods: list[float]


class _Fitter:
    def __init__(self, outline: Outline, rng: np.random.Generator) -> None:
        self.outline, self._rng, self._patience = outline, rng, Patience(_FIRST_LINE)
        half = rng.binomial(outline.weights.astype(np.int64), 0.5).astype(float)
        self.folds = np.array([half, outline.weights - half])

    def problem(self, weights: Floats, contexts: int, smoothing: float) -> Problem:
        """EM's input for the rows of nonzero weight, with the pseudo-counts of lines 1 and 2."""
        outline, rows = self.outline, np.flatnonzero(weights)
        pooled = outline.pooled(weights, 1.0 if smoothing else _ALMOST_NONE)  # a chance per factor
        strength = min(smoothing or _ALMOST_NONE, _ALMOST_ALL)
        pseudo_counts = np.outer(strength * pooled, np.ones(_width(contexts)))
        paths, lengths = outline.paths[rows], outline.lengths[rows]
        return Problem(
            outline.layout, contexts, paths, lengths, weights[rows], pseudo_counts + 1e-300
        )

    def _guess(self, problem: Problem, shares: Floats, pseudo_counts: Any) -> Floats:
        """The guess from shares[row, m] episodes in context m. `incidence` is (factors, rows)."""
        counts = np.zeros(problem.pseudo_counts.shape) + pseudo_counts
        counts[:, : problem.contexts] += self.outline.incidence @ shares
        return normalised(problem.layout, problem.contexts, counts)

    def _start(self, problem: Problem, weights: Floats, from_episodes: bool) -> Floats:
        rng, contexts, pseudo_counts = self._rng, problem.contexts, problem.pseudo_counts
        if not (from_episodes and weights.any()):
            shares = weights[:, None] * rng.dirichlet(np.ones(contexts), len(weights))
            return self._guess(problem, shares, pseudo_counts)
        shares = np.zeros((len(weights), contexts))
        shares[rng.choice(len(weights), contexts, p=weights / weights.sum()), range(contexts)] = 1
        pooled = self.outline.pooled(weights, 1.0)[:, None]
        return self._guess(problem, shares, _EPISODE_SMOOTHING * pooled + 1e-300)

    def refit(self, weights: Floats, contexts: int, smoothing: float, near: Any, steps: int) -> Fit:
        """From the guess `near`. Where the contexts are known, or there is one, it only counts."""
        problem, known = self.problem(weights, contexts, smoothing), self.outline.contexts
        if known is None and contexts > 1:
            return climb(problem, near, steps)
        owners = np.zeros(len(weights), int) if known is None else known
        shares = weights[:, None] * (owners[:, None] == np.arange(contexts))
        return Fit(self._guess(problem, shares, problem.pseudo_counts), math.nan, converged=True)

    def fits(
        self, weights: Floats, contexts: int, smoothing: float, restarts: int, steps: int
    ) -> tuple[list[Fit], list[float]]:
        """Line 3: the finished fits, the likeliest first, and their likelihoods."""
        problem = self.problem(weights, contexts, smoothing)

        def ranked(fits: Iterable[Fit]) -> tuple[list[Fit], list[float]]:
            best: list[tuple[float, Fit]] = []
            for fit in fits:
                self.show_progress(f"fitting {contexts} contexts")
                best.append((float(problem.weights @ row_likelihoods(problem, fit.theta)), fit))
                best = sorted(best, key=lambda pair: -pair[0])[:restarts]
            return [fit for _, fit in best], [likelihood for likelihood, _ in best]

        if contexts == 1 or self.outline.contexts is not None:
            return ranked([self.refit(weights, contexts, smoothing, None, 0)])
        starts = (self._start(problem, weights, i % 2 == 1) for i in range(_SCREENED * restarts))
        screened, _ = ranked(climb(problem, start, _STEPS_TO_SCREEN) for start in starts)
        return ranked(climb(problem, fit.theta, steps) for fit in screened)

    def candidate(self, contexts: int, smoothings: tuple[float, ...], restarts: int) -> _Candidate:
        """The best smoothing for so many contexts, and the fits to all episodes with it."""
        if contexts == 1 and len(smoothings) > 1:
            # On a very sparse log, more contexts would win just by staying nearer the pooled fit.
            smoothings = (*smoothings, math.inf)
        weights, held_out = self.outline.weights, np.zeros((len(smoothings), *self.folds.shape))
        whole, few = self.problem(weights, contexts, 0.0), min(restarts, _RESTARTS_IN_A_FOLD)
        for fold, fitted in enumerate(self.folds[::-1]):  # `fitted` is the other fold
            first = self.fits(fitted, contexts, smoothings[0], few, _STEPS_IN_A_FOLD)[0][0]
            for place, smoothing in enumerate(smoothings):
                fit = self.refit(fitted, contexts, smoothing, first.theta, _STEPS_IN_A_FOLD)
                held_out[place, fold] = row_likelihoods(whole, fit.theta)
        best = int((held_out * self.folds).sum(axis=(1, 2)).argmax())
        found = self.fits(weights, contexts, smoothings[best], restarts, _STEPS_TO_CONVERGE)
        return _Candidate(contexts, smoothings[best], held_out[best], *found)

    def choose(self, candidates: list[_Candidate]) -> _Candidate:
        """Line 4: the fewest contexts that the best do not beat by over two standard errors."""
        best, weights = max(candidates, key=self.held_out), self.folds

        def keeps_up(candidate: _Candidate) -> bool:
            gains = best.held_out - candidate.held_out
            gain = (weights * gains).sum()
            variance = (weights * (gains - gain / weights.sum()) ** 2).sum()
            return bool(gain <= 2 * math.sqrt(variance) + AGREEMENT)

        return next(filter(keeps_up, candidates))

    def held_out(self, candidate: _Candidate) -> float:
        return float((self.folds * candidate.held_out).sum())

    def summary(self, candidate: _Candidate) -> dict[str, Any]:
        contexts, likelihoods = candidate.contexts, candidate.likelihoods
        # `free_parameters` is for one context. The prior adds contexts - 1.
        parameters = contexts * (self.outline.free_parameters + 1) - 1
        return {
            "log_likelihood": likelihoods[0],
            "held_out": self.held_out(candidate),
            "bic": parameters * math.log(self.outline.weights.sum()) - 2 * likelihoods[0],
            "smoothing": candidate.smoothing,
            "starts": len(likelihoods),
            "agreeing": sum(one >= likelihoods[0] - AGREEMENT for one in likelihoods),
        }

    def show_progress(self, task: str) -> None:
        if self._patience.is_up():
            say(f"{task}, after {self._patience.elapsed:.0f} s")


def _width(contexts: int) -> int:
    return -(-contexts // WIDE) * WIDE


class FittedModel(LMDP):
    """An LMDP with a `report` of its fit."""

    report: Report
    _outline: Outline
    _theta: Floats

    def __repr__(self) -> str:
        return f"{super().__repr__()}, fitted: {self.report}"

    def resampled(self, count: int = 100, seed: int = 0) -> list[LMDP]:
        """Models fitted to episodes that are drawn again from the log: a bootstrap.

        Parameters
        ----------
        count : int
            How many models.
        seed : int

        Returns
        -------
        list of LMDP
            Each has the fit's contexts, in their order. A number's quantiles across them are its
            interval. Each gets 2/3 of the episodes and little smoothing, so that this is wide.

        Examples
        --------
        >>> import fastlmdp as fl
        >>> fit = fl.fit_model(fl.sample(fl.random_family()[0], [[0, 1, 0]] * 3, 100, seed=0))
        >>> len(fit.resampled(5))
        5
        """
        count, outline, contexts = whole_number("count", count, 1), self._outline, self.contexts
        require_room("The models", count * self.vectors.size, "Ask for fewer.")
        rng, models = np.random.default_rng(whole_number("seed", seed, 0)), []
        fitter, episodes = _Fitter(outline, rng), outline.weights.sum()
        drawn = math.ceil(RESAMPLED_SHARE * episodes)
        smoothing = min(self.report.smoothing, _RESAMPLED_SMOOTHING)
        counts = (outline.incidence @ outline.weights)[FIRST_SYMBOL:]
        for done in range(count):
            fitter.show_progress(f"resampling: {done:,} of {count:,} models")
            weights = rng.multinomial(drawn, outline.weights / episodes).astype(float)
            fit = fitter.refit(weights, contexts, smoothing, self._theta, _STEPS_TO_CONVERGE)
            theta = fit.theta[:, :contexts]
            if outline.contexts is None:  # EM may have swapped contexts, so match them to the fit's
                own, other = (
                    np.sqrt(one[FIRST_SYMBOL:, :contexts]) for one in (self._theta, theta)
                )
                theta = theta[:, linear_sum_assignment((counts * own.T) @ other, maximize=True)[1]]
            models.append(outline.model(theta, self.horizon))
        return models


@overload
def fit_model(episodes: Episodes, *, like: Box, restarts: int = 10, seed: int = 0) -> BoxFit: ...
@overload
def fit_model(
    episodes: Episodes, *, like: LMDP | None = None, contexts: int | Iterable[int] | None = None,
    restarts: int = 10, seed: int = 0, smoothing: float | None = None, horizon: int | None = None,
) -> FittedModel: ...  # fmt: skip
def fit_model(
    episodes: Episodes,
    *,
    like: LMDP | Box | None = None,
    contexts: int | Iterable[int] | None = None,
    restarts: int = 10,
    seed: int = 0,
    smoothing: float | None = None,
    horizon: int | None = None,
) -> FittedModel | BoxFit:
    """Fit a latent MDP to logged episodes, by EM. The logging policy must not see the context.

    Parameters
    ----------
    episodes : Episodes
        From `read_episodes` or arrays. If they carry their contexts, they are counted.
    like : LMDP or Box, optional
        A model gives the sizes, names and rewards, in place of the episodes, and no probability.
        With a box, the fit is its likeliest model, and `report.parameters` has the unknowns.
    contexts : int or list of int, optional
        How many to fit, or some to choose from. By default that of `like`, or else 1 to 5.
    restarts : int
        The starts that are finished, of 20 times as many.
    seed : int
    smoothing : float, optional
        How many episodes' worth of the pooled fit each context gets. With 0 it is plain maximum
        likelihood. By default it is chosen from 1, 4, 16 and 64, on held-out episodes.
    horizon : int, optional
        Of the model. By default that of `like`, or else the longest episode's.

    Returns
    -------
    LMDP
        With a `report`. Its method `resampled(n)` gives n models that are fitted to resampled
        episodes, for intervals. Its contexts come by falling prior, unless episodes carry theirs.

    Examples
    --------
    >>> import fastlmdp as fl
    >>> log = {"id": [1, 1, 1, 2, 2], "stage": ["mild", "mild", "bad", "mild", "bad"]}
    >>> fit = fl.fit_model(fl.read_episodes(log, state="stage"), contexts=1, smoothing=0)
    >>> fit.names["state"], fit.dynamics[0, 1, 0, 0].round(3).tolist()
    (['bad', 'mild'], [0.667, 0.333])
    """
    require_episodes(episodes)
    if not episodes.counts.any():
        raise InputError("there are no episodes to fit a model to")
    restarts = whole_number("restarts", restarts, 1)
    rng, merged = np.random.default_rng(whole_number("seed", seed, 0)), Episodes.join([episodes])
    if isinstance(like, Box):
        if (contexts, smoothing, horizon) != (None, None, None):
            raise InputError(
                "a box gives the whole model, so leave out contexts, smoothing and horizon"
            )
        return fit_in_box(like, merged[merged.counts > 0], restarts, rng)
    if like is not None:
        require_model(like, "like")
    choices = _numbers_of_contexts(contexts, like, episodes)
    smoothings = _SMOOTHINGS if smoothing is None else (typed("smoothing", smoothing, NonNegative),)
    if horizon is None:
        horizon = like.horizon if like else max(int(episodes.lengths.max(initial=0)), 1)
    horizon = whole_number("horizon", horizon, 1, MOST_STEPS)
    outline = Outline(merged[merged.counts > 0], like, _width(choices[-1]))
    size = (restarts + 8.0) * len(outline.layout.target) + len(outline.paths)
    require_room("The fit", size * _width(choices[-1]), "Use fewer contexts or restarts.")
    fitter = _Fitter(outline, rng)
    candidates = [fitter.candidate(count, smoothings, restarts) for count in choices]
    chosen = fitter.choose(candidates)
    if not chosen.fits[0].converged:
        note(
            f"the best fit did not converge in {_STEPS_TO_CONVERGE:,} steps of EM. The episodes "
            "may not tell so many contexts apart."
        )
    outline.note_gaps()
    theta, count = chosen.fits[0].theta, chosen.contexts
    if outline.contexts is None:
        priors = theta[start_factors(outline.layout), :count].sum(axis=0)
        theta[:, :count] = theta[:, np.argsort(-priors, kind="stable")]
    rows = [
        {"contexts": one.contexts} | fitter.summary(one) | {"chosen": one is chosen}
        for one in candidates
    ]
    fit = FittedModel.__new__(FittedModel)
    vars(fit).update(vars(outline.model(theta[:, :count], horizon)), _outline=outline, _theta=theta)
    fit.report = Report(**fitter.summary(chosen), selection=pa.Table.from_pylist(rows))
    return fit


def _numbers_of_contexts(given: Any, like: LMDP | None, episodes: Episodes) -> list[int]:
    known = episodes.contexts
    if given is None:
        given = like.contexts if like else _CONTEXTS if known is None else known.max(initial=0) + 1
    listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    choices = sorted({whole_number("contexts", count, 1) for count in listed})
    if not choices:
        raise InputError("contexts is an empty list")
    if known is not None:
        outside = (known < 0) | (known >= choices[0])
        refuse_entries("contexts", known, outside, f"there are {choices[0]} contexts")
    for count in choices if like else ():
        require_learnable_rewards(like, count, known is not None)  # type: ignore[arg-type]
    return choices
