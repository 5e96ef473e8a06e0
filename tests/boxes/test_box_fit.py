"""Fits of a box's unknowns to a log."""

import boxes
import naive
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

import fastlmdp as fl


def made_up(count, seed, horizon=1, **truth):
    model = boxes.trial(horizon=horizon, **truth)
    return fl.sample(model, np.full((horizon, 1, 2), 0.5), count, seed=seed, batched=True)


def test_the_fit_is_the_maximum_that_scipy_finds():
    log = made_up(2000, 0, horizon=2, a=0.25, b=-0.2, accuracy=0.7)
    ranges = {"a": boxes.EFFECT, "b": boxes.EFFECT, "accuracy": (0.5, 0.99)}
    fit = fl.fit_model(log, like=fl.Box(boxes.trial, ranges, {"horizon": 2}))
    best = minimize(
        lambda point: -naive.log_likelihood(boxes.trial(*point, horizon=2), log),
        [0.1, -0.1, 0.8],
        method="Nelder-Mead",
        bounds=list(ranges.values()),
        options={"xatol": 1e-6, "fatol": 1e-9},
    )
    assert list(fit.report.parameters.values()) == pytest.approx(best.x, abs=1e-4)
    assert fit.report.log_likelihood == pytest.approx(-best.fun, abs=1e-5)
    assert np.array_equal(fit.dynamics, boxes.trial(**fit.report.parameters, horizon=2).dynamics)


def test_resamples_spread_a_little_more_than_the_fit_errs():
    fit = fl.fit_model(made_up(2000, 1, a=0.1, b=-0.1), like=boxes.box())
    spread = np.std([one.report.parameters["a"] for one in fit.resampled(100)])
    error = np.hypot(0.8, 0.2) / 0.6 * np.sqrt(0.25 / 500)  # of a, from 500 cures for each symbol
    assert spread == pytest.approx(error * np.sqrt(3 / 2), rel=0.2)


def test_a_log_that_was_read_fits_as_its_arrays_do():
    log = fl.sample(boxes.trial(0.2, -0.1), np.full((1, 1, 2), 0.5), 500, seed=0)
    columns = {"test": log.side, "drug": log.actions[:, 0], "cured": log.observations[:, 0]}
    frame = pd.DataFrame(columns).rename_axis("id").reset_index()
    read = fl.read_episodes(frame, symbol="test", action="drug", reward="cured")
    first, second = (fl.fit_model(one, like=boxes.box()).report for one in (log, read))
    assert first.parameters == pytest.approx(second.parameters, abs=1e-6)


def test_a_fit_on_the_edge_says_so(capsys):
    fit = fl.fit_model(made_up(10**5, 0, a=0.45, b=0), like=boxes.box())
    assert fit.report.parameters["a"] == pytest.approx(0.3)
    assert "the likeliest a is on the edge" in capsys.readouterr().err


def test_what_a_box_settles_is_refused():
    with pytest.raises(fl.InputError, match="leave out contexts"):
        fl.fit_model(made_up(10, 0, a=0, b=0), like=boxes.box(), contexts=3)


def test_a_long_episode_does_not_favour_the_models_that_rule_it_out():
    def coin(p):
        dynamics = [[[[[1 - max(p, 0)], [max(p, 0)]]]]]
        sizes = {"prior": [1], "side": [[1]], "initial": [[1]], "horizon": 2000}
        return fl.LMDP(dynamics=dynamics, reward=[0, 1], **sizes)

    log = fl.sample(coin(0.5), np.zeros((2000, 1)), 1, seed=0)
    fit = fl.fit_model(log, like=fl.Box(coin, {"p": (-1, 1)}), restarts=1)
    assert fit.report.parameters["p"] == pytest.approx(log.observations.mean(), abs=1e-4)
