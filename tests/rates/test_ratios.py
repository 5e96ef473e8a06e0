"""The interval that `compare` gives for a ratio, against theory."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import fastlmdp as fl


def compared(rng, seeds):
    """Curves whose means have the ratio 3, and whose seeds share part of their noise."""
    levels = [[3], [1]] * rng.gamma(9, 1 / 9, seeds) * rng.gamma(25, 1 / 25, (2, seeds))
    learner, seed, step = np.indices((2, seeds, 3)).reshape(3, -1)
    table = {"learner": np.array(["a", "b"])[learner], "seed": seed, "episode": 10**step}
    regrets = (levels[..., None] * [1, 3, 10]).ravel()
    return levels, fl.compare(pa.table(table | {"regret": regrets}), "a", "b").to_pylist()[-1]


def test_a_ratios_interval_is_that_of_the_delta_method():
    (a, b), row = compared(np.random.default_rng(0), seeds=40)
    margin = stats.t.ppf(0.975, 39) * stats.sem(a / a.mean() - b / b.mean())
    ends = np.array([row["ratio_low"], row["ratio_high"]]) / (a.mean() / b.mean())
    # A spread from 1,000 resamples has a standard error of 2.2%.
    assert np.log(ends) == pytest.approx([-margin, margin], rel=0.07)


def test_each_end_of_a_ratios_interval_misses_one_time_in_forty():
    rng = np.random.default_rng(0)
    rows = [compared(rng, seeds=12)[1] for _ in range(400)]
    misses = [sum(row["ratio_low"] > 3 for row in rows), sum(row["ratio_high"] < 3 for row in rows)]
    fewest, most = stats.binom.interval(0.999, len(rows), 1 / 40)
    assert fewest <= min(misses) and max(misses) <= most
