"""Learners, plug-ins and the bound on a box."""

import itertools

import boxes
import numpy as np
import pytest

import fastlmdp as fl
from fastlmdp.evidence.box_list import BoxList
from fastlmdp.learners import LEARNERS

TRUTH = {"a": 0.01, "b": -0.01}  # between the points of any first list


def final(run, column="regret"):
    return run[column][-1].as_py()


def late_loss(run):
    """For each episode of the last decade."""
    regret, episode = run["regret"].to_numpy(), run["episode"].to_numpy()
    return (regret[-1] - regret[-5]) / (episode[-1] - episode[-5])


WORST_LOSS = 0.6 * 0.01  # of an episode with the wrong drug after either symbol


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_finds_the_best_policy_of_a_truth_between_the_first_points(name):
    own = {"nats": 4} if "explore-commit" in name else {"batch": 0.3}
    run = fl.learn(boxes.box(size=64), TRUTH, learner=name, episodes=10**12, **own)
    if LEARNERS[name].traits.blind:  # the drugs tie for a learner that ignores the symbol
        assert late_loss(run) == pytest.approx(WORST_LOSS / 2)
    elif name != "greedy":  # it may drop a drug for ever
        assert late_loss(run) < WORST_LOSS / 20
    assert (final(run, "a"), final(run, "b"), final(run, "truth")) == (0.01, -0.01, None)


def test_a_fixed_list_does_not():
    marks = np.linspace(-0.28, 0.32, 7)
    grid = [boxes.trial(a, b) for a in marks for b in marks]
    run = fl.learn(grid, boxes.trial(**TRUTH), learner="omle-informed", episodes=10**12, batch=0.3)
    assert late_loss(run) > WORST_LOSS / 5


def test_posterior_sampling_loses_what_it_does_on_a_fine_grid():
    marks = (np.arange(40) + 0.5) / 40 * 0.6 - 0.3
    grid = fl.ModelClass([boxes.trial(a, b) for a in marks for b in marks])
    truth, settings = boxes.trial(0.2, -0.2), {"learner": "posterior-informed", "episodes": 100}
    on_box, on_grid = (
        np.array([final(fl.learn(models, truth, seed=seed, **settings)) for seed in range(seeds)])
        for models, seeds in [(boxes.box(size=64), 100), (grid, 400)]
    )
    error = on_grid.std() * np.sqrt(1 / 100 + 1 / 400)
    assert abs(on_box.mean() - on_grid.mean()) < 3 * error < 0.2 * on_grid.mean()


@pytest.mark.parametrize(
    ("box", "truth", "planning"),
    [
        (lambda: boxes.box(boxes.clipped, 64), {"a": 0.25, "b": -0.3}, None),
        (lambda: boxes.box(size=32, horizon=3), {"a": 0.03, "b": -0.03}, {"discount": 0.8}),
        (lambda: boxes.box(size=32, horizon=3), {"a": 0.03, "b": -0.03}, {"tolerance": 1e-4}),
    ],
    ids=["zeros", "discount", "tolerance"],
)
def test_learning_with_other_models_and_plans(box, truth, planning):
    settings = {"learner": "posterior-informed", "episodes": 10**7, "batch": 0.3}
    assert late_loss(fl.learn(box(), truth, planning=planning, **settings)) < 3e-4


def test_a_plugin_is_told_the_parameters_and_all_episodes_whether_compiled_or_not():
    settings = {"truth": {"a": 0.2, "b": 0.1}, "episodes": 10**8, "batch": 0.3}
    python, compiled = (
        fl.learn(boxes.box(size=64), learner=one, **settings).drop_columns("learner")
        for one in (boxes.PythonLeader, boxes.CompiledLeader)
    )
    assert python.equals(compiled)
    assert final(python, "guess") == pytest.approx(0.2, abs=0.001) != python["guess"][0].as_py()
    assert fl.Knowledge(boxes.box(size=20)).parameters.shape == (20, 2)


def test_a_plugin_without_knowledge_is_made_once_and_may_ask_for_the_sizes():
    made = []

    class Second:
        def __init__(self, sizes):
            made.append(sizes)

        def propose(self):
            return np.ones((made[0].horizon, made[0].states), int)

        def observe(self, episodes):
            pass

    run = fl.learn(boxes.box(), {"a": 0.1, "b": -0.1}, learner=Second, episodes=10**6, batch=1)
    assert [(one.contexts, one.actions, one.symbols) for one in made] == [(2, 2, 2)]
    assert final(run) == pytest.approx(0.03 * 10**6)


def test_a_plugin_that_would_keep_one_list_is_refused():
    class Lister:
        def __init__(self, models):
            pass

        propose = observe = print

    with pytest.raises(fl.InputError, match="takes `models` without `knowledge`"):
        fl.learn(boxes.box(), learner=Lister, episodes=10)


def test_the_seed_draws_the_unknowns_that_are_left_out():
    runs = [
        fl.learn(boxes.box(size=16), {"a": 0.1}, learner="greedy", episodes=1, seed=seed)
        for seed in (0, 1, 0)
    ]
    first, second, again = (final(run, "b") for run in runs)
    assert first == again != second and abs(first) < 0.3
    assert {final(run, "a") for run in runs} == {0.1}


def test_the_bound_grows_like_a_square_root_and_a_list_of_its_witnesses_proves_it():
    low, high = fl.lower_bound(boxes.box(), [1e4, 1e6]).to_pylist()
    assert high["bound"] > 70 and high["bound"] / low["bound"] == pytest.approx(10, rel=0.1)
    witnesses = [boxes.trial(**one) for one in [high["reference"], *high["binding"]]]
    listed = fl.lower_bound(witnesses, [1e6], reference=0)["bound"][0].as_py()
    assert listed == pytest.approx(high["bound"], rel=0.02)


def longer_for_large_a(a, b):
    return boxes.trial(a, b, horizon=2 if a > 0.29 else 1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fl.Box(boxes.trial, {"a": (0.1, 0.1)}), "the range of a is empty"),
        (lambda: fl.Box(boxes.trial, {"a": 0.1}), "unknown.a must be a range"),
        (lambda: fl.Box(boxes.trial, {"a": (0, np.inf)}), "unknown.a"),
        (lambda: fl.Box(boxes.trial, {"c": (0, 1)}), "parameter in unknown: 'c'"),
        (lambda: fl.Box(boxes.trial, {"a": (0, 0.1)}), "missing 1 required.*'b'"),
        (lambda: fl.Box(boxes.trial, {"a": (0, 0.1)}, {"a": 0}), "both known and unknown"),
        (lambda: fl.Box(boxes.trial, {"a": (0, 0.6)}, {"b": 0}), r"trial\(a=0\.5\d*\) fails"),
        (lambda: boxes.box(longer_for_large_a), r"a=0\.29\d*, .* has horizon = 2"),
        (lambda: fl.Box(lambda a: [boxes.trial(a, a)], {"a": (0, 0.1)}), "must return one LMDP"),
        (lambda: fl.Box(print, {f"x{i}": (0, 1) for i in range(13)}), "past the limit of 12"),
        (lambda: boxes.box(size=2), "size"),
        (lambda: fl.lower_bound(boxes.box(), 10, reference=0), "a box have none"),
    ],
)
def test_a_bad_box_is_refused_by_name(make, message):
    with pytest.raises(fl.InputError, match=message):
        make()


@pytest.mark.parametrize(
    ("truth", "message"),
    [({"a": 0.4}, "a = 0.4 is outside its range"), ({"c": 0}, "'c'"), (3, "a dict of values")],
)
def test_a_bad_truth_is_refused_by_name(truth, message):
    with pytest.raises(fl.InputError, match=message):
        fl.learn(boxes.box(size=16), truth, learner="greedy", episodes=10)


def test_an_added_policy_keeps_its_count_from_one_list_to_the_next():
    counts = []

    class Trying:
        def __init__(self, knowledge):
            self.new_drug, other = knowledge.add([[1]]), knowledge.add([[0]])
            counts.append((knowledge.episode, *knowledge.played[[self.new_drug, other]]))

        def propose(self):
            return self.new_drug

    fl.learn(boxes.box(size=32), TRUTH, learner=Trying, episodes=10**6, batch=0.3)
    assert len(counts) > 2 and all(own == all_ and other == 0 for all_, own, other in counts)


def one_arm(p, horizon=1):
    dynamics = [[[[[0.5], [0.5]], [[1 - p], [p]]]]]
    return fl.LMDP(
        prior=[1], side=[[1]], initial=[[1]], dynamics=dynamics, reward=[0, 1], horizon=horizon
    )


def test_the_bound_finds_a_border_close_to_the_end_of_a_range():
    box = fl.Box(one_arm, {"p": (0, 0.501)})
    assert final(fl.lower_bound(box, [1e6]), "bound") > 10


def test_a_short_list_is_not_drawn_again_after_every_round(monkeypatch):
    lists, draw_again = itertools.count(), BoxList.draw_again

    def counted(box_list):
        assert next(lists) < 200  # K = 1e8 is 27 doublings, for each of the four seeds
        draw_again(box_list)

    monkeypatch.setattr(BoxList, "draw_again", counted)
    box = fl.Box(one_arm, {"p": (0, 1)}, size=16)
    for seed in range(4):
        run = fl.learn(
            box, {"p": 0.7}, learner="posterior-blind", episodes=1e8, batch=0.2, seed=seed
        )
        assert final(run, "episode") == 1e8


def test_the_error_of_an_estimated_regret_carries_over_to_the_next_list():
    class Stepwise:
        def __init__(self, knowledge):
            starts.append(knowledge.episode)

        def propose(self):
            return (lambda symbol, states, actions, seen: seen[-1] if seen else 0), 20

    starts, box = [], fl.Box(one_arm, {"p": (0, 1)}, {"horizon": 17}, size=16)
    errors = fl.learn(box, {"p": 0.7}, learner=Stepwise, episodes=600)["regret_error"].to_numpy()
    assert len(starts) > 1 and (np.diff(errors) >= 0).all()
