"""A box's list against the exact sets and posteriors, from a fine grid or a formula."""

import boxes
import naive
import numpy as np
import pytest
from scipy import stats

import fastlmdp as fl
from fastlmdp.evidence.box_list import BoxList
from fastlmdp.evidence.likelihoods import no_likelihoods


def drawn_list(box, parts, is_weighted, seed):
    """The list's values, and a learner's likelihoods over it, after each of `parts` was seen."""
    drawn, order = BoxList(box, np.random.default_rng(seed)), np.arange(box.size, dtype=np.int32)

    def shared():
        likelihoods = no_likelihoods(fl.ModelClass(drawn.models), order, 10**8, 0.05)
        drawn.share_with(likelihoods, is_weighted)
        return likelihoods

    for part in parts:
        shared()
        drawn.episodes.append(part)
        drawn.draw_again()
    return box.values_at(drawn.points), shared()


def played(model, episodes, seed=0, chances=None):
    chances = np.full(model.actions, 1 / model.actions) if chances is None else chances
    return fl.sample(model, np.tile(chances, (1, 1, 1)), episodes, seed=seed, batched=True)


def cures(episodes, actions):
    """By symbol, drug and outcome."""
    table = np.zeros((2, actions, 2))
    cells = episodes.side, episodes.actions[:, 0], episodes.observations[:, 0]
    np.add.at(table, cells, episodes.counts)
    return table


def test_the_list_is_uniform_on_the_confidence_set():
    """The likelihood is Gaussian here, so in two unknowns its drop is uniform from 0 to β."""
    episodes = played(boxes.trial(0.1, -0.05), 10**7)
    values, likelihoods = drawn_list(boxes.box(size=1024), [episodes], False, seed=0)
    exact = np.array([naive.log_likelihood(boxes.trial(*one), episodes) for one in values])
    scores = likelihoods.evidence.scores[: len(values)]
    assert scores == pytest.approx(exact - exact.max(), abs=1e-5)
    drops = -scores[scores >= -likelihoods.beta] / likelihoods.beta
    assert len(drops) > len(values) / 2 and stats.kstest(drops, "uniform").statistic < 0.08
    assert np.abs(values - [0.1, -0.05]).max() < 0.005


def test_both_modes_keep_their_share():
    parts = [played(boxes.mirrored(0.2, 0.1), 10**power, power) for power in range(1, 8)]
    values, _ = drawn_list(boxes.box(boxes.mirrored), parts, False, seed=0)
    assert np.abs(values[:, 0]) == pytest.approx(0.2, abs=0.003)
    assert (values[:, 0] > 0).mean() == pytest.approx(0.5, abs=0.12)


def test_a_samplers_scores_keep_the_tail_of_a_drug_that_is_no_longer_played():
    """With six unknowns. Copying alone would lose that tail, as the other drugs become known."""
    truth, tails, errors = boxes.four_drugs(0, 0, 0, 0, 0, 0), [], []
    for seed in range(4):
        first = played(truth, 4000, seed)
        later = [played(truth, 3**power, seed, [0, 0, 0.5, 0.5]) for power in range(8, 17)]
        values, likelihoods = drawn_list(boxes.box(boxes.four_drugs), [first, *later], True, seed)
        weights = naive.normalised(likelihoods.evidence.scores[: len(values)])
        chances = 0.5 + values[:, [0, 3]] @ np.array([[0.8, 0.2], [0.2, 0.8]])  # by symbol
        failed, cured = cures(first, 4)[:, 1].T
        ranks = stats.beta.cdf(chances, cured + 1, failed + 1)
        errors.append(weights @ ranks - 0.5)
        tails += [weights @ (ranks > 0.99), weights @ (ranks < 0.01)]
    assert np.mean(np.square(errors)) < 1 / 12 / 10  # as good as 10 draws from the posterior
    assert np.min(tails) > 0.01 / 100 and np.mean(tails) == pytest.approx(0.01, rel=0.5)
