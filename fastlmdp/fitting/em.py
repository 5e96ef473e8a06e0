"""Expectation maximisation for an LMDP, with pseudo-counts, sped up by SQUAREM.

A *cell* is one draw of an episode: the symbol, the start, or the outcome of an (s, a). Its possible
results are its *factors*, from layout.first[cell] up to layout.first[cell + 1]. A *path* lists an
episode's factors: the symbol, the start, and one for each step. A *guess* θ has each factor's
chance (a row) in each context (a column), padded with columns of 0 to a multiple of WIDE. Its start
rows hold prior × start as one distribution, so its row PRIOR is just 1 for each context. The rows
before FIRST_SYMBOL are not fitted. The objective is the log-likelihood plus Σ pseudo-count · log θ.

    1  count the factors of each episode, shared among the contexts by their posterior under θ
    2  θ = those counts plus the pseudo-counts, normalised

SQUAREM takes two such steps, and leaps along the curve through the three guesses. A leap that
lowers the objective is undone.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, kernel
from ..kernels.simd import WIDE, aligned, at, load_wide, scale, splat_wide, store, total
from ..kernels.tables import FIRST_SYMBOL, PRIOR, START_CELL, Layout
from ..support.interrupt import breathe

_SETTLED = 0.01  # about twice the nats that one more step would gain
LEAST_LOG = -46.0  # no probability is below 1e-20, so seven of them cannot underflow
_SEGMENT, _SMALL = 7, 1e-150  # every 7 factors, a product below _SMALL is rescaled
_CAP_FACTOR = 4  # by which the cap on a leap's length grows or shrinks
_NOT_WANTED = np.empty(0)


class Problem(NamedTuple):
    layout: Layout
    contexts: int
    paths: Ints
    lengths: Ints  # of the paths, in steps
    weights: Floats  # how many episodes each path counts for
    pseudo_counts: Floats  # shaped like θ


class Step(NamedTuple):
    objective: float  # of the guess that it started from
    counts: Floats  # expected under that guess, plus the pseudo-counts
    theta: Floats  # the next guess


class Fit(NamedTuple):
    theta: Floats
    objective: float
    converged: bool


def em_step(problem: Problem, theta: Floats) -> Step:
    breathe()  # hears Ctrl-C
    counts, live = aligned(*theta.shape), np.s_[FIRST_SYMBOL:, : problem.contexts]
    counts[:] = problem.pseudo_counts  # `aligned` gives an empty array
    likelihood = _expected_counts(problem, theta, counts, _NOT_WANTED)
    objective = likelihood + float((problem.pseudo_counts[live] * np.log(theta[live])).sum())
    return Step(objective, counts, normalised(problem.layout, problem.contexts, counts))


def row_likelihoods(problem: Problem, theta: Floats) -> Floats:
    """The log-likelihood of one episode of each path."""
    each = np.zeros(len(problem.paths))
    _expected_counts(problem, theta, np.zeros(theta.shape), each)
    return each


def _expected_counts(problem: Problem, theta: Floats, counts: Floats, each: Floats) -> float:
    work = aligned(1, theta.shape[1])
    return _expect(problem.paths, problem.lengths, problem.weights, theta, counts, each, work)


def normalised(layout: Layout, contexts: int, weights: Floats) -> Floats:
    """The guess that is proportional to `weights`, which must have a positive sum in each cell."""
    theta = aligned(*weights.shape)
    theta[:] = 0
    _normalise(layout, contexts, weights, theta)
    return theta


def climb(problem: Problem, theta: Floats, most_steps: float) -> Fit:
    """Improve `theta` until it settles or has had `most_steps`. The objective never falls."""
    live, cap, steps = np.s_[FIRST_SYMBOL:, : problem.contexts], 1.0, 1
    first = em_step(problem, theta)
    while True:
        change = (first.counts[live] * (1 - theta[live] / first.theta[live]) ** 2).sum()
        if change < _SETTLED or steps >= most_steps:
            return Fit(theta, first.objective, bool(change < _SETTLED))
        second = em_step(problem, first.theta)
        logs = [np.log(one[live]) for one in (theta, first.theta, second.theta)]
        slope, bend = logs[1] - logs[0], logs[2] - 2 * logs[1] + logs[0]
        weights = first.counts[live]
        ratio = (weights * slope**2).sum() / max((weights * bend**2).sum(), 1e-300)
        # A leap of length 1 lands on second.theta, as plain EM would.
        length, leap = min(max(math.sqrt(ratio), 1.0), cap), np.zeros(theta.shape)
        leap[live] = np.exp((logs[0] + 2 * length * slope + length**2 * bend).clip(LEAST_LOG, 0))
        landed = em_step(problem, normalised(problem.layout, problem.contexts, leap))
        if landed.objective >= second.objective:
            theta, cap = landed.theta, cap * _CAP_FACTOR if length == cap else cap
        else:
            theta, cap = second.theta, max(cap / _CAP_FACTOR, 1.0)
        first, steps = em_step(problem, theta), steps + 3


@kernel
def _expect(
    paths: Ints, lengths: Ints, weights: Floats, theta: Floats, counts: Floats, each: Floats,
    work: Floats,
) -> float:  # fmt: skip
    """Add line 1 to `counts`. Gives the log-likelihood, and each path's in `each` unless empty."""
    width, likelihood = theta.shape[1], 0.0
    for i in range(len(paths)):
        # work[m] becomes P(path, context m) / exp(before), and `mass` is its sum over m.
        # `scale(a, r, b, s, x)` sets a[r] = x · b[s]. `at`, loads and stores take flat offsets.
        scale(work, 0, theta, PRIOR, 1.0)
        mass, before, begin = 1.0, 0.0, i * paths.shape[1]
        end = begin + at(lengths, i) + 2
        for low in range(begin, end, _SEGMENT):
            if mass < _SMALL:
                scale(work, 0, work, 0, 1.0 / mass)
                before += math.log(mass)
            sums = splat_wide(0.0)
            for m in range(0, width, WIDE):
                product = load_wide(work, m)
                for place in range(low, min(low + _SEGMENT, end)):
                    product = product * load_wide(theta, at(paths, place) * width + m)
                store(work, m, product)
                sums = sums + product
            mass = total(sums)
        own = before + math.log(mass)
        likelihood += weights[i] * own
        if len(each):
            each[i] = own
        for m in range(0, width, WIDE):
            share = load_wide(work, m) * splat_wide(1.0 / mass) * splat_wide(weights[i])
            for place in range(begin, end):
                offset = at(paths, place) * width + m
                store(counts, offset, load_wide(counts, offset) + share)
    return likelihood


@kernel
def _normalise(layout: Layout, contexts: int, weights: Floats, theta: Floats) -> None:
    """Write line 2 into `theta`. The start cell sums to 1 over all contexts, others in each."""
    starts = 0.0
    for factor in range(layout.first[START_CELL], layout.first[START_CELL + 1]):
        for m in range(contexts):
            starts += weights[factor, m]
    for m in range(contexts):
        theta[PRIOR, m] = 1.0
        for cell in range(len(layout.first) - 1):
            whole = 0.0
            for factor in range(layout.first[cell], layout.first[cell + 1]):
                whole += weights[factor, m]
            whole = starts if cell == START_CELL else whole
            for factor in range(layout.first[cell], layout.first[cell + 1]):
                theta[factor, m] = max(weights[factor, m] / whole, math.exp(LEAST_LOG))
