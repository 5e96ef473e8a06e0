import itertools

import numpy as np
import pytest
from helpers import open_loop

import fastlmdp as fl
from fastlmdp.families.hard import HardShape


@pytest.mark.parametrize("contexts", [8, 12, 16, 20])
@pytest.mark.parametrize("epsilon", [1e-5, 0.1, 1.0])
def test_values_have_their_closed_forms(contexts, epsilon):
    models = fl.hard_family(contexts, 2, 2, epsilon, 0.5)
    assert len(models) == 1 + 2 * 2 ** (contexts // 4)
    for index, gain in [(0, 0), (1, epsilon), (len(models) - 2, epsilon)]:
        informed, blind = (fl.plan(models[index], informed=one).value for one in (True, False))
        assert informed == pytest.approx(17 / 32 + 7 * gain / (16 * contexts), rel=1e-14)
        assert blind == pytest.approx(
            max(1 / contexts, 1 / 16 + 7 * gain / (8 * contexts)), rel=1e-14
        )


@pytest.mark.parametrize(
    ("contexts", "hard_right", "first_right", "alpha"),
    [
        (8, 6.4654799545e-3, 4.0841846984e-3, 1 / 80),
        (12, 4.3103199696e-3, 2.7563761729e-3, 1 / 160),
        (16, 3.2327399772e-3, 2.0924719102e-3, 1 / 240),
    ],
)
def test_divergences_and_alpha_have_their_exact_values(contexts, hard_right, first_right, alpha):
    models, shape = fl.hard_family(contexts, 2, 2, 0.1, 0.1), HardShape(contexts, 2, 2, 0.1, 0.1)
    for sequence in itertools.product(range(2), repeat=shape.depth):
        hard, first = (
            fl.kl_divergence(models[0], models[1], open_loop(shape, 0, sequence), symbol=symbol)
            for symbol in (2 * contexts, 0)
        )
        assert hard == pytest.approx(0 if any(sequence) else hard_right, rel=1e-10, abs=1e-25)
        assert first == pytest.approx(1.0075912203e-4 if any(sequence) else first_right, rel=1e-10)
    assert models[0].side[-1] @ models[0].prior == pytest.approx(1 / 4)
    assert fl.revealing_alpha(models[0]) == pytest.approx(alpha, rel=1e-9)


def test_spliced_instances_equal_those_built_one_by_one():
    models, shape = fl.hard_family(12, 2, 3, 0.2, 0.5), HardShape(12, 2, 3, 0.2, 0.5)
    for index, (explore, *sequence) in enumerate(np.ndindex(2, 3, 3, 3), start=1):
        built = shape.model([explore], [[control] for control in sequence])
        np.testing.assert_array_equal(models[index].dynamics, built.dynamics)
        assert fl.evaluate(models[index], open_loop(shape, explore, sequence)) == pytest.approx(
            1 / 16 + 1.4 / 96
        )


def test_a_class_of_131073_models_shares_its_vectors():
    models = fl.hard_family(control_actions=16)
    assert len(models) == 131_073
    assert len(models.tables.pool) < 2000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"contexts": 10}, "contexts must be a multiple of 4, not 10"),
        ({"epsilon": 1.5}, "epsilon must be at most 1, not 1.5"),
        ({"alpha": float("nan")}, "alpha must be a finite number"),
        ({"control_actions": 1}, "at least 2"),
        ({"control_actions": 64}, "33,554,433 models is past the limit"),
        ({"epsilom": 0.1}, "Did you mean 'epsilon'"),
    ],
)
def test_wrong_parameters_are_refused(change, message):
    with pytest.raises(fl.InputError, match=message):
        fl.hard_family(**change)


def test_the_random_family_follows_its_seed():
    first, again, other = (fl.random_family(instance_seed=seed)[2].dynamics for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).all()
