"""What only shows at a user's size. Memory is counted by tracing, which no other load can sway."""

import re
import tracemalloc

import naive
import numpy as np
import pytest
from helpers import mixed_policy, random_model, write_spec

import fastlmdp as fl
from fastlmdp.commands import sweeps
from fastlmdp.model import drawing
from fastlmdp.model.pilot import distinct_at_least, pilot_log_chances
from fastlmdp.model.policy import as_policy

LONG = fl.bernoulli_family(models=1)[0]


def peak_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "use",
    [
        lambda model: fl.sample(model, [[0]], 10),
        lambda model: fl.sample(model, [[0]], 1e9, batched=True, contexts=True),
        lambda model: fl.learn([model], learner="hindsight-ucrl", episodes=1e4, batch=1e4),
    ],
)
def test_memory_grows_like_the_contexts(use):
    def with_contexts(count):
        model = random_model(0, contexts=count, states=1, symbols=1, horizon=1)
        return lambda: use(model)

    with_contexts(2)()  # compiles
    few, many = (peak_megabytes(with_contexts(count)) for count in (600, 2400))
    assert many < 6 * few


def test_too_many_distinct_episodes_are_refused_after_the_first_rows(monkeypatch):
    calls, walk = [], drawing.sample_counts
    monkeypatch.setattr(drawing, "sample_counts", lambda *all: calls.append(1) or walk(*all))
    still = fl.LMDP(  # only its policy is random
        prior=[1], side=[[1]], initial=[[1]], dynamics=np.ones((1, 1, 9, 1, 1)), reward=[0],
        horizon=30,
    )  # fmt: skip
    for model in (LONG, still):
        with pytest.raises(fl.TooLargeError, match="distinct episodes"):
            fl.sample(model, mixed_policy(model), 1e12, batched=True)
    assert len(calls) == 2


@pytest.mark.parametrize("count", [100, 10**4, 10**9])
def test_the_pilot_gives_a_little_less_than_the_distinct_episodes(count):
    model = random_model(2, horizon=2)
    policy = mixed_policy(model)
    law = np.array(list(naive.law(model, policy).values()))
    chances = np.exp(pilot_log_chances(model, as_policy(policy).graph(model.layout)))
    assert np.isclose(chances[:, None], law, rtol=1e-12, atol=0).any(axis=1).all()
    distinct = -np.expm1(count * np.log1p(-law)).sum()
    assert 0.2 * distinct < distinct_at_least(chances, count) < distinct


def test_kept_episodes_are_forecast_and_refused_where_they_cannot_fit(tmp_path, capsys):
    def spec(count):
        sizes = {"contexts": 2, "states": 3, "actions": 2, "horizon": 30, "models": 1}
        return {
            "episodes": count,
            "instance": {"family": "bernoulli", **sizes},
            "learner": [{"name": "em-greedy"}],
            "planning": {"tolerance": 0.5},
        }

    with pytest.raises(fl.TooLargeError, match=r"keeps every distinct episode.* GB"):
        fl.run_sweep(spec(10**12), tmp_path / "out")
    assert not (tmp_path / "out").exists()
    with pytest.raises(fl.TooLargeError, match="keeps every distinct episode"):
        fl.learn([LONG], learner="em-bootstrap", episodes=10**12, planning={"tolerance": 0.5})
    for count in (10, 10**6):
        sweeps.dry_run(str(write_spec(tmp_path / "a.toml", spec(count))), [], tmp_path, 1, (1, 1))
    said = re.findall(r"memory: \D+([\d,]+) MB", capsys.readouterr().out.replace(",", ""))
    assert int(said[1]) - int(said[0]) > 500


def test_a_large_markov_policy_is_evaluated():
    model = fl.random_family(1, 200, 10, 2, 1, horizon=500, models=1)[0]
    moves, state, value = model.dynamics[0].mean(axis=1), model.initial[0], 0.0
    for _ in range(500):
        value, state = value + state @ moves[:, 1].sum(axis=1), state @ moves.sum(axis=1)
    assert fl.evaluate(model, np.full((500, 200, 10), 0.1)) == pytest.approx(value)
    assert len(fl.sample(model, np.full((500, 200, 10), 0.1), 3)) == 3


def test_an_argument_that_is_given_twice_is_refused():
    with pytest.raises(TypeError, match="contexts"):
        fl.hard_family(16, contexts=8)
