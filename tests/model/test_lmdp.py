import pickle

import numpy as np
import pytest
from helpers import arrays, model_lists, random_model
from hypothesis import given

import fastlmdp as fl

PARTS = ("prior", "side", "initial", "dynamics", "reward")


def given_arrays(**sizes):
    return arrays(np.random.default_rng(0), **sizes)


@pytest.mark.parametrize("hidden", [False, True])
def test_a_model_gives_back_its_arrays_and_cannot_be_changed_through_them(hidden):
    parts = given_arrays(zeros=0.5, hidden=hidden)
    model = fl.LMDP(**parts)
    for name in PARTS:
        getattr(model, name).fill(7)
        np.testing.assert_array_equal(getattr(model, name), parts[name])


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("prior", 1, -0.1, r"prior\[1\] is -0.1, but probabilities cannot be negative"),
        ("side", (2, 1), np.nan, r"side\[2, 1\] is nan"),
        ("side", (slice(None), 1), 0.3, r"side\[:, 1\] sums to 0.9, not 1"),
        ("initial", 2, 0.6, r"initial\[2, :\] sums to 1.2"),
        ("dynamics", (1, 0, 1), 0.0, r"dynamics\[1, 0, 1, :, :\] sums to 0,"),
        ("reward", 0, np.inf, r"reward\[0\] is inf"),
    ],
)
def test_an_error_names_the_array_the_index_and_the_value(name, index, value, message):
    parts = given_arrays()
    parts[name][index] = value
    with pytest.raises(fl.InputError, match=message):
        fl.LMDP(**parts)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"side": np.ones((1, 2))}, r"side has shape \(1, 2\), but must have shape \(I, M=3\)"),
        ({"reward": [0, 1, 2]}, r"\(O=2\) or \(M=3, S=2, A=2\)"),
        ({"prior": [[1], [1, 2]]}, "prior must be a rectangular array"),
        ({"prior": ["a"]}, "real numbers"),
        ({"horizon": 0}, "horizon must be at least 1"),
        ({"horizon": 2.5}, "horizon must be a whole number"),
    ],
)
def test_wrong_shapes_are_refused(change, message):
    with pytest.raises(fl.InputError, match=message):
        fl.LMDP(**given_arrays() | change)


@pytest.mark.parametrize(
    "prior", [[1 / 9] * 9, [0.333333333333] * 3, np.full(7, 1 / 7, np.float32)]
)
def test_rounding_is_accepted(prior):
    model = fl.LMDP(**given_arrays(contexts=len(prior)) | {"prior": prior})
    assert model.prior.sum() == pytest.approx(1, abs=1e-14)


def test_factors_multiply():
    parts = given_arrays()
    joint = parts.pop("dynamics")
    model = fl.LMDP.from_factors(
        transition=joint.sum(axis=3), observation=joint.sum(axis=4), **parts
    )
    np.testing.assert_allclose(model.dynamics, np.einsum("msaot,msapu->msaou", joint, joint))


@given(model_lists(count=4))
def test_a_class_holds_its_models_unchanged(members):
    models = pickle.loads(pickle.dumps(fl.ModelClass(members)))
    assert len(models) == 4
    for i, member in enumerate(members):
        for name in PARTS:
            np.testing.assert_array_equal(getattr(models[i], name), getattr(member, name))
            np.testing.assert_array_equal(getattr(models.aligned(i), name), getattr(member, name))


def test_a_class_is_a_sequence():
    models = fl.hard_family(8)
    assert (len(list(models)), len(models[1:4])) == (9, 3)
    np.testing.assert_array_equal(models[-1].dynamics, models[8].dynamics)
    with pytest.raises(IndexError):
        models[9]


def test_a_class_refuses_models_that_do_not_fit():
    with pytest.raises(fl.InputError, match=r"models\[1\] has states = 3, but models\[0\]"):
        fl.ModelClass([random_model(0), random_model(0, states=3)])
    with pytest.raises(fl.InputError, match="at least one"):
        fl.ModelClass([])
