import naive
import numpy as np
import pytest
from helpers import mixed_policy, model_lists, random_model
from hypothesis import given
from hypothesis import strategies as st

import fastlmdp as fl
from fastlmdp.kernels.keys import belief_key_length, key_table
from fastlmdp.model.paths import paths_of
from fastlmdp.planning.belief_graph import _fill_graph, belief_graph
from fastlmdp.planning.bonus import best_bonus, bonuses_after, note_histories


@given(model_lists(count=2), st.sampled_from([0, 5, 10**4]), st.sampled_from([1e-2, 1.0]))
def test_the_bonus_is_the_printed_one(models, count, ridge):
    episodes = fl.sample(models[0], mixed_policy(models[0]), count, seed=0, batched=True)
    for model in models:  # the second calls some histories impossible
        expected = naive.bonus_value(model, episodes, ridge)
        assert fl.bonus_value(model, episodes, ridge=ridge) == pytest.approx(expected, rel=1e-8)


def test_updates_one_at_a_time_agree_across_refactorings():
    model = random_model(0, contexts=5, states=1, symbols=7, horizon=2)
    episodes = fl.sample(model, mixed_policy(model), 3000, seed=0)
    histories, graph = (
        np.ascontiguousarray(paths_of(episodes, model.layout)[:, 1:]),
        belief_graph(model),
    )
    bonuses = bonuses_after(graph, 1e-3, histories[:0], np.zeros(0))
    for history in histories:
        note_histories(*graph, bonuses, history[None], np.ones(1))
        value = best_bonus(*graph, bonuses)
    assert value == pytest.approx(naive.bonus_value(model, episodes, 1e-3), rel=1e-8)


def test_splitting_each_symbol_in_k_multiplies_the_ridge_by_k():
    few, many = (fl.hard_family(8, symbol_copies=copies)[1] for copies in (1, 10))
    episodes = fl.sample(few, mixed_policy(few), 500, seed=0)
    assert fl.bonus_value(many, episodes, ridge=0.1) == pytest.approx(
        fl.bonus_value(few, episodes, ridge=1.0)
    )


def test_too_many_beliefs_are_refused():
    model = random_model(0, horizon=30)
    with pytest.raises(fl.TooLargeError, match="Reduce the horizon"):
        fl.bonus_value(model, fl.sample(model, mixed_policy(model), 1, seed=0), ridge=1.0)


def test_a_graph_is_refused_a_tape_that_is_one_entry_too_short():
    """Kernels do not check bounds, so the entry would be written past the array's end."""
    model, room = random_model(0, horizon=2), 256
    whole, width = belief_graph(model).graph, model.vectors.shape[1]

    def filled(length):
        arrays = [np.zeros((room, *one.shape[1:]), one.dtype) for one in whole]
        arrays[1:3] = (one[:length] for one in arrays[1:3])  # the tape, and its chances
        beliefs, key = np.zeros((room + 1, width)), np.empty(belief_key_length(width), np.int32)
        table = key_table(room, room * len(key))
        return _fill_graph(model.layout, model.vectors, type(whole)(*arrays), beliefs, table, key)

    assert filled(len(whole.tape)) == (len(whole.times), len(whole.tape))
    assert filled(len(whole.tape) - 1) == (0, 0)
