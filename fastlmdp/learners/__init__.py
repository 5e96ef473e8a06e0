"""The learners. A new one is a file like omle.py, and a line in `LEARNERS`."""

from ..engine.adapter.plugin import plugin_learner
from ..engine.learner import Learner
from ..plugins.loading import is_plugin
from ..support.errors import unknown
from . import (
    directed,
    em_bootstrap,
    em_explore_commit,
    em_greedy,
    explore_commit,
    greedy,
    hindsight_ucrl,
    omle,
    posterior,
    uniform_commit,
)

LEARNERS = {
    "omle-blind": omle.OMLE_BLIND,
    "omle-informed": omle.OMLE_INFORMED,
    "explore-commit": explore_commit.EXPLORE_COMMIT,
    "posterior-blind": posterior.POSTERIOR_BLIND,
    "posterior-informed": posterior.POSTERIOR_INFORMED,
    "directed": directed.DIRECTED,
    "greedy": greedy.GREEDY,
    "uniform-commit": uniform_commit.UNIFORM_COMMIT,
    "em-greedy": em_greedy.EM_GREEDY,
    "em-bootstrap": em_bootstrap.EM_BOOTSTRAP,
    "em-explore-commit": em_explore_commit.EM_EXPLORE_COMMIT,
    "hindsight-ucrl": hindsight_ucrl.HINDSIGHT_UCRL,
}


def find_learner(name: str | type) -> Learner:
    """A built-in learner, or a plug-in as its class or as "module:Class"."""
    if not isinstance(name, str) or is_plugin(name):
        return plugin_learner(name)
    if name not in LEARNERS:
        raise unknown("learner", name, LEARNERS)
    return LEARNERS[name]
