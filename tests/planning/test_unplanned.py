import naive
import numpy as np
import pytest
from helpers import DATA, INPUTS, needs_data, random_model

import fastlmdp as fl
from fastlmdp.planning.unplanned import unplanned_share
from fastlmdp.support import notes


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("horizon", [1, 3])
def test_the_share_is_that_of_the_impossible_histories_or_a_little_less(seed, horizon):
    """With one context, histories that share a node are all possible, so the share is exact."""
    for contexts in (1, 2):
        own, other = (
            random_model([seed, i], contexts=contexts, zeros=0.4, horizon=horizon) for i in (0, 1)
        )
        policy = fl.plan(own, informed=True).policy
        impossible = sum(
            chance
            for key, chance in naive.law(other, policy).items()
            if np.isneginf(naive.log_weights(own, key)[-2]).all()
        )
        share = unplanned_share(other, policy)
        assert share <= impossible + 1e-12 and (contexts > 1 or share == pytest.approx(impossible))


def said_of(paths, capsys, **options):
    own, other = (fl.load_model(path, horizon=3, **options) for path in paths)
    notes.say_once.cache_clear()
    fl.evaluate(other, fl.plan(own, informed=False).policy)
    return capsys.readouterr().err


def test_evaluate_says_when_a_plan_meets_other_rewards(capsys):
    paths = [INPUTS / f"pays-{name}.csv" for name in ("0-1", "2-3")]
    assert "in 100% of these episodes" in said_of(paths, capsys)
    assert "impossible" not in said_of(paths[:1] * 2, capsys)


@needs_data
def test_the_hiv_plan_gets_that_note_unless_rewards_are_hidden(capsys):
    paths = [DATA / f"hiv/{name}.csv" for name in ("training", "test")]
    assert "calls impossible" in said_of(paths, capsys)
    assert "impossible" not in said_of(paths, capsys, hide_rewards=True)
