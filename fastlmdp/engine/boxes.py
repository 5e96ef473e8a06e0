"""A run on a box, which is a class that is given by a range for each of some real unknowns.

The learner plays on a finite *list* of models from the box. Once too few of them are still likely,
the list is *spent*: a new one is drawn, given all episodes so far, and the learner begins anew.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ..evidence.box_list import BoxList
from ..families.box import Box
from ..kernels.jit import Floats
from ..model.model_class import ModelClass
from .account import CONFIDENCE_SIZE, ESTIMATE, TRUTH_IN_SET
from .run import Run
from .world import ListIsSpent

_OF_ONE_LIST = [CONFIDENCE_SIZE, TRUTH_IN_SET, ESTIMATE]  # measures that mean nothing across lists


def play_on_box(run: Run, box: Box, play: Callable[[], Floats]) -> Floats:
    """`play` makes the learner anew. The run keeps its account, and the list keeps the episodes."""
    # The run's next `World` opens a new account, and those on later lists go on with it.
    run.account, run.box_list = None, BoxList(box, np.random.default_rng([*run.rng, 3]))
    run.counts_of_added = dict  # an earlier `stop` of the same run may have left its counts
    while True:
        run.take_list(ModelClass(run.box_list.models))
        with suppress(ListIsSpent):
            measures = play()
            measures[:, _OF_ONE_LIST] = np.nan
            return measures
        run.box_list.draw_again()
