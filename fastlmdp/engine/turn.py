"""A learner's side of a round: its menu, and what it may say beside the number that it proposes."""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, Longs, Records, inline, scalars
from ..kernels.tables import Automaton
from ..model.graphs import PolicyGraph

ONLY_POLICY = 0  # of a menu of one
PROPOSAL = scalars(
    number=np.int64,
    count=np.float64,  # of episodes; 0 leaves that to `batch`
    is_rewritten=np.bool_,  # the policy has changed since it was last played
    is_waiting=np.bool_,  # it has been proposed, and not yet played
    work=np.int64,  # about the nanoseconds since the last pause
)


class Menu(NamedTuple):
    """The policies that a learner chooses among, by proposing a number. Numbers may share one."""

    policies: Automaton  # one graph that holds them all
    roots: Ints  # (policies,): the node at which each begins
    plans: int  # the first so many policies are the best ones of the class's models
    policy_of: Ints  # (numbers,)
    played: Longs  # (numbers,): the episodes so far; a round adds 1 + ⌊batch · played⌋ by default


def menu_of_one(policy: PolicyGraph, played: int = 0) -> Menu:
    roots, policy_of = np.array([policy.root], np.int32), np.zeros(1, np.int32)
    return Menu(policy.automaton, roots, 0, policy_of, np.array([played], np.int64))


class Turn(NamedTuple):
    """A learner passes it to the functions below, and never looks inside it."""

    proposal: Records
    diagnostics: Floats  # the account's `latest`, by measure


@inline
def hold_for(turn: Turn, episodes: float) -> None:
    turn.proposal[0].count = episodes


@inline
def mark_rewritten(turn: Turn) -> None:
    turn.proposal[0].is_rewritten = True


@inline
def diagnose(turn: Turn, measure: int, value: float) -> None:
    """Set a diagnostic, for the checkpoints from now on."""
    turn.diagnostics[measure] = value


@inline
def note_work(turn: Turn, nanoseconds: int) -> None:
    """The learner's own work counts towards the next pause too."""
    turn.proposal[0].work += nanoseconds
