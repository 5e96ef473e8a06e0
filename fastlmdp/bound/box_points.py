"""The lists on which the bound for a box is proven. Any finite list inside it gives a valid one.

A learner loses most where the best policy changes. So each list has a reference on such a *border*,
and its neighbours in several directions, at distances that fall geometrically. Whatever K is, some
neighbours are then just too near to be told from the reference.
A *point* is a model of the box, with each unknown parameter as a share of its range.
"""

import itertools

import numpy as np

from ..families.box import Box
from ..information.menu_tables import value_table
from ..kernels.formulas import gap
from ..kernels.jit import Floats
from ..model.model_class import ModelClass
from ..planning.plans import class_plans
from ..planning.settings import Planning

_NET, _BORDERS, _DIAGONALS = 48, 3, 8  # random points; the most borders, and diagonal directions
_HALVINGS = 34  # to 6e-11 of a range, far below the least distance
_DISTANCES = 1.6 ** -np.arange(1.0, 39)  # as shares of a range, down to the 1 / √K of 1e14 episodes


def lists_in(box: Box, informed: bool, planning: Planning) -> list[Floats]:
    """Each list's points, the reference first: one list at the centre, and some on borders."""
    count, rng = len(box.unknown), np.random.default_rng(0)
    signs = np.array(list(itertools.product([-1.0, 1.0], repeat=count)))
    directions = np.concatenate(
        [np.eye(count), -np.eye(count), rng.permutation(signs)[:_DIAGONALS]]
    )

    def mutual_losses(points: Floats) -> Floats:
        """For each pair of points, what each model loses by the other's plan, added up."""
        models = ModelClass(box.models_at(points))
        plans = class_plans(models, informed, planning)  # model i's plan is roots[best[i]]
        # As (models, roots), over all symbols. `gap` is a difference that takes a tie as 0.
        values = value_table(models, plans.automaton, plans.roots, None, planning.discount)
        losses = gap(plans.values[:, None], values[:, plans.best])
        return losses + losses.T

    net = rng.random((_NET, count))
    net_losses = mutual_losses(net)
    if not net_losses.any():  # a border can cut off a corner that no random point is in
        net = box.probe_points()
        net_losses = mutual_losses(net)
    distances = np.linalg.norm(net[:, None] - net, axis=2) + np.eye(len(net))
    steepness = np.triu(net_losses / distances)
    # Users tend to put a tie at the centre, such as an effect of 0, where several borders meet.
    found = [_around(np.full(count, 0.5), directions)]
    for _ in range(_BORDERS if steepness.any() else 0):
        pair = list(np.unravel_index(steepness.argmax(), steepness.shape))
        steepness[pair], steepness[:, pair], (near, far) = 0.0, 0.0, net[pair]  # use each once
        across = (far - near) / np.abs(far - near).max()
        for _ in range(_HALVINGS):  # keep the half over which the plans differ more
            losses = mutual_losses(np.array([near, middle := (near + far) / 2, far]))
            near, far = (near, middle) if losses[0, 1] >= losses[1, 2] else (middle, far)
        found.append(_around(near, np.concatenate([directions, [across, -across]])))
        if not steepness.any():
            break
    return found


def _around(reference: Floats, directions: Floats) -> Floats:
    """The reference, then its neighbours at each distance and direction that are inside the box."""
    points = reference + (_DISTANCES[:, None, None] * np.unique(directions, axis=0)).reshape(
        -1, len(reference)
    )
    return np.concatenate([[reference], points[((points > 0) & (points < 1)).all(axis=1)]])
