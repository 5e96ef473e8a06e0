"""Each model's *score*, its log-likelihood so far, and the searches that learners make in it.

Models are ranked in the learner's order of preference and cut into buckets. A binary tree over the
buckets keeps their highest scores, so sparse ratios cost a few buckets' work, not the class's.
After scores change, `settle` must run before any search.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Flags, Floats, Ints, Longs, Records, Words, inline, kernel, scalars
from ..kernels.random import uniform
from ..kernels.simd import LANES, at, fma, load, padded, put, splat, store
from .ratios import RatioCache

_BUCKET = 256
_FAR = 200.0  # scores are re-centred before exp(score) can overflow
_STATE = scalars(top=np.float64, leader=np.int64, all_stale=np.bool_, changed=np.int64)


class Evidence(NamedTuple):
    state: Records  # `top` is the highest score, and `leader` is a model that has it
    scores: Floats  # log-likelihoods, up to one constant, and padded with -inf
    order: Ints  # the models, most preferred first
    rank: Ints  # its inverse
    peaks: Floats  # node i has the children 2i and 2i + 1, and the second half are the buckets
    masses: Floats  # (buckets,): each one's sum of `_draw_weight`, or negative where out of date
    stale: Flags  # (buckets,): whether its scores have changed since `settle`
    changed: Ints  # its first `state.changed` are the stale buckets


def new_evidence(order: Ints) -> Evidence:
    models, buckets = len(order), -(-len(order) // _BUCKET)
    scores = np.zeros(padded(models))
    scores[models:] = -np.inf
    rank = np.empty_like(order)
    rank[order] = np.arange(models)
    state = np.zeros(1, _STATE)
    state["all_stale"], peaks = True, np.full(2 << (buckets - 1).bit_length(), -np.inf)
    peaks[1 << np.arange(len(peaks).bit_length() - 1)] = 0.0  # the path down to the first bucket
    masses, stale = np.full(buckets, -1.0), np.zeros(buckets, bool)
    return Evidence(state, scores, order, rank, peaks, masses, stale, np.empty(buckets, np.int32))


@inline
def add_ratios(evidence: Evidence, cache: RatioCache, entry: int, count: int) -> int:
    """Add `count` times a cache entry's log-likelihood ratios. Gives how many scores it touched."""
    scores, start, end = evidence.scores, cache.entries[entry].start, cache.entries[entry].end
    if end - start == len(scores):  # a ratio for every model; else only for those in cache.models
        # Relative to the leader: raw totals near 1e14 would lose the digits that matter.
        reference = at(cache.values, start + evidence.state[0].leader)
        shift, weight = splat(reference if reference > -math.inf else 0.0), splat(float(count))
        for i in range(0, len(scores), LANES):
            store(scores, i, fma(load(cache.values, start + i) - shift, weight, load(scores, i)))
        evidence.state[0].all_stale = True
    else:
        for i in range(start, end):
            scores[cache.models[i]] += count * cache.values[i]
            bucket, state = at(evidence.rank, at(cache.models, i)) // _BUCKET, evidence.state[0]
            if not evidence.stale[bucket]:
                evidence.stale[bucket], evidence.changed[state.changed] = True, bucket
                state.changed += 1
    return end - start


@inline
def _bucket_peak(evidence: Evidence, bucket: int) -> float:
    scores, order = evidence.scores, evidence.order
    low, high = bucket * _BUCKET, min((bucket + 1) * _BUCKET, len(order))
    front = back = -math.inf
    while low < high:  # from both ends, so that the processor can overlap the comparisons
        high -= 1
        front, back = max(front, at(scores, at(order, low))), max(back, at(scores, at(order, high)))
        low += 1
    return max(front, back)


@inline
def settle(evidence: Evidence) -> bool:
    """Bring the peaks, `top` and `leader` up to date. Gives False if every model is impossible."""
    state, peaks = evidence.state[0], evidence.peaks
    for i in range(len(evidence.masses) if state.all_stale else state.changed):
        bucket = i if state.all_stale else at(evidence.changed, i)
        evidence.masses[bucket], evidence.stale[bucket] = -1.0, False
        node = len(peaks) // 2 + bucket
        put(peaks, node, _bucket_peak(evidence, bucket))
        while node > 1:
            node >>= 1
            put(peaks, node, max(at(peaks, 2 * node), at(peaks, 2 * node + 1)))
    state.all_stale, state.changed, top = False, 0, at(peaks, 1)
    if top == -math.inf:
        return False
    if abs(top) > _FAR:
        for model in range(len(evidence.scores)):
            evidence.scores[model] -= top
        for node in range(len(peaks)):
            peaks[node] -= top
        evidence.masses[:], top = -1.0, 0.0
    state.top = top
    if evidence.scores[state.leader] < top:
        state.leader = first_within(evidence, 0.0)
    return True


@inline
def first_within(evidence: Evidence, margin: float) -> int:
    """The most preferred model whose score is within `margin` of the highest."""
    threshold, node, leaves = evidence.state[0].top - margin, 1, len(evidence.peaks) // 2
    while node < leaves:
        node = 2 * node + (at(evidence.peaks, 2 * node) < threshold)
    rank = (node - leaves) * _BUCKET
    while at(evidence.scores, at(evidence.order, rank)) < threshold:
        rank += 1
    return at(evidence.order, rank)


@kernel
def begin_at(evidence: Evidence, scores: Floats) -> None:
    """Set the scores, for a new list of models that takes over the episodes of an earlier one."""
    for model in range(len(scores)):
        evidence.scores[model] = scores[model]
    evidence.state[0].all_stale = True
    settle(evidence)


@inline
def is_within(evidence: Evidence, model: int, margin: float) -> bool:
    return evidence.scores[model] >= evidence.state[0].top - margin


@inline
def count_within(evidence: Evidence, margin: float) -> int:
    threshold, count = evidence.state[0].top - margin, 0
    for model in range(len(evidence.order)):
        count += evidence.scores[model] >= threshold
    return count


@inline
def _draw_weight(evidence: Evidence, model: int, played: Longs, batch: float) -> float:
    """The likelihood, over the length of the model's next round. `played` counts its episodes."""
    return math.exp(evidence.scores[model]) / np.floor(1.0 + batch * played[model])


@inline
def draw_from_posterior(evidence: Evidence, played: Longs, batch: float, rng: Words) -> int:
    """A model, such that its share of the episodes is proportional to its likelihood.

    A model that will be held for longer is drawn that much less often. Otherwise a likely model
    whose policy teaches nothing would be held for exponentially many episodes.
    """
    order, masses = evidence.order, evidence.masses
    whole = 0.0
    for bucket in range(len(masses)):
        if masses[bucket] < 0.0:
            masses[bucket] = 0.0
            for model in order[bucket * _BUCKET : (bucket + 1) * _BUCKET]:
                masses[bucket] += _draw_weight(evidence, model, played, batch)
        whole += masses[bucket]
    while True:  # again only if rounding leaves the target beyond its bucket
        target, bucket = uniform(rng) * whole, 0
        while bucket < len(masses) - 1 and target >= masses[bucket]:
            target -= masses[bucket]
            bucket += 1
        for model in order[bucket * _BUCKET : (bucket + 1) * _BUCKET]:
            target -= _draw_weight(evidence, model, played, batch)
            if target < 0.0:
                masses[bucket] = -1.0  # its weight changes once it is played
                return model
