"""The likeliest model in a box. A *point* has each unknown as a share of its range, from 0 to 1."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from ..families.box import Box
from ..kernels.jit import Floats
from ..model.episodes import Episodes, labelled
from ..model.likelihood import log_likelihood
from ..model.lmdp import LMDP
from ..model.model_class import ModelClass
from ..support.errors import InputError
from ..support.notes import note
from ..support.parameters import whole_number

# The share of the episodes in a resample. A hint's worth is the difference of two best values, so
# its estimate is biased, and intervals from resamples of full size miss too often.
RESAMPLED_SHARE = 2 / 3
AGREEMENT = 1.0  # nats; log-likelihoods this close count as equally good
_SCREENED = 50  # points for each start
_STEP, _INSET = 1e-6, 1e-9  # shares of a range: for a derivative, and from the box's edge
# For each draw (symbol, start, steps): below the log of any float. A -inf would stop a search.
_IMPOSSIBLE = -1e3


@dataclass(frozen=True)
class BoxReport:
    """How a model was fitted. The likelihood is a logarithm, summed over the episodes."""

    parameters: dict[str, float]
    log_likelihood: float
    bic: float  # lower is better
    starts: int
    agreeing: int  # those of them that ended within 1 nat of the best


class BoxFit(LMDP):
    """An LMDP with a `report` of its fit."""

    report: BoxReport
    _box: Box
    _episodes: Episodes
    _point: Floats

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={one:.4g}" for name, one in self.report.parameters.items())
        return f"{super().__repr__()}, fitted: {values}"

    def resampled(self, count: int = 100, seed: int = 0) -> list["BoxFit"]:
        """Fits to episodes that are drawn again from the log. Each has its `report.parameters`."""
        rng, episodes = np.random.default_rng(whole_number("seed", seed, 0)), self._episodes
        total, fits = episodes.counts.sum(), []
        for _ in range(whole_number("count", count, 1)):
            counts = rng.multinomial(math.ceil(RESAMPLED_SHARE * total), episodes.counts / total)
            arrays = episodes.side, episodes.states, episodes.actions, episodes.observations
            drawn = labelled(episodes._labels, *arrays, counts, lengths=episodes._lengths)
            fits.append(_best_from(self._box, drawn[counts > 0], self._point[None]))
        return fits


def fit_in_box(box: Box, episodes: Episodes, restarts: int, rng: np.random.Generator) -> BoxFit:
    """Screen many random points, and improve the likeliest `restarts` by a quasi-Newton search."""
    if episodes.contexts is not None:
        raise InputError("a fit in a box does not use contexts, so give the episodes without them")
    points = rng.random((_SCREENED * restarts, len(box.unknown)))
    likelihoods = _likelihoods(box, episodes, points)
    fit = _best_from(box, episodes, points[np.argsort(-likelihoods, kind="stable")[:restarts]])
    if fit.report.log_likelihood == -math.inf:
        raise InputError("some episodes are impossible in every model that was tried in the box")
    for name, share in zip(box.unknown, fit._point, strict=True):
        if min(share, 1 - share) < _STEP:
            note(f"the likeliest {name} is on the edge of its range, so a wider one may fit better")
    return fit


def _likelihoods(box: Box, episodes: Episodes, points: Floats) -> Floats:
    """Each point's log-likelihood. `each` is (points, rows), for one episode of each row."""
    each = log_likelihood(ModelClass(box.models_at(points)), episodes, each=True)
    return np.einsum("me,e->m", each.clip(_IMPOSSIBLE * (episodes.lengths + 2)), episodes.counts)


def _best_from(box: Box, episodes: Episodes, starts: Floats) -> BoxFit:
    total, steps = episodes.counts.sum(), _STEP * np.eye(len(box.unknown))

    def loss_and_slope(point: Floats) -> tuple[float, Floats]:
        """The mean negative log-likelihood of an episode, and its central-difference gradient."""
        above, below = ((point + one).clip(_INSET, 1 - _INSET) for one in (steps, -steps))
        losses = -_likelihoods(box, episodes, np.vstack([above, below, point])) / total
        rises = losses[: len(steps)] - losses[len(steps) : -1]
        return losses[-1], rises / (above - below).diagonal()

    bounds, options = [(_INSET, 1 - _INSET)] * len(steps), {"ftol": 1e-14, "gtol": 1e-8}
    ends = [
        minimize(loss_and_slope, one, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        for one in starts
    ]
    best = min(ends, key=lambda end: end.fun)
    (model,), fit = box.models_at(best.x[None]), BoxFit.__new__(BoxFit)
    vars(fit).update(vars(model), _box=box, _episodes=episodes, _point=best.x)
    likelihood = float(log_likelihood(model, episodes)[0])
    fit.report = BoxReport(
        box.parameters_at(best.x),
        likelihood,
        bic=len(steps) * math.log(total) - 2 * likelihood,
        starts=len(ends),
        agreeing=sum(bool((end.fun - best.fun) * total <= AGREEMENT) for end in ends),
    )
    return fit
