"""The world of a learner's twin: the truth, the random numbers and the rows, written plainly."""

import naive
import numpy as np
import pytest

from fastlmdp.kernels.random import stream
from fastlmdp.kernels.simd import padded
from fastlmdp.kernels.tables import FIRST_STEP_CELL, START_CELL, SYMBOL_CELL, Automaton
from fastlmdp.model.drawing import draw_counts
from fastlmdp.model.graphs import PolicyGraph
from fastlmdp.model.hindsight import with_contexts


def branch(model, policy, symbol):
    """What a policy plays under one symbol, as {(states, observations): action}."""
    found, histories = {}, [((state,), ()) for state in range(model.states)]
    for states, seen in histories:
        found[states, seen] = policy.action(symbol, states, seen)
        if len(states) < model.horizon:
            outcomes = np.ndindex(model.observations, model.states)
            histories += [((*states, s), (*seen, o)) for o, s in outcomes]
    return found


class Blind:
    """A branch as a policy. It plays 0 after a history that the branch lacks."""

    def __init__(self, actions):
        self.actions = actions

    def action(self, symbol, states, observations):
        return self.actions.get((states, observations), 0)


def as_tree(layout, mixtures, informed):
    """The sampler's form of the policy that draws from mixtures[ι], a list of (weight, policy).

    It draws each action among the policies that agree with the history so far.
    """
    first, tape, mix = [], [], []

    def node(head, children):
        first.append(len(tape))
        tape.extend([head, *children])
        return len(first) - 1

    def draw(cell, mixture, symbol, states, seen):
        factors = range(layout.first[cell], layout.first[cell + 1])
        later = [
            ((*states, layout.target[f]), (*seen, layout.observation[f]) if states else ())
            for f in factors
        ]
        return node(cell, [act(mixture, symbol, *history) for history in later])

    def act(mixture, symbol, states, seen):
        if len(states) > layout.horizon:
            return 0
        chances, agreeing = np.zeros(layout.actions), {}
        for weight, policy in mixture:
            action = policy.action(symbol, states, seen)
            chances[action] += weight
            agreeing.setdefault(action, []).append((weight, policy))
        cell = FIRST_STEP_CELL + states[-1] * layout.actions
        nodes = {a: draw(cell + a, own, symbol, states, seen) for a, own in agreeing.items()}
        if len(nodes) == 1:
            return nodes[action]
        row = np.ones(layout.actions + padded(layout.actions))
        row[: 2 * layout.actions] = np.append(chances, chances.cumsum()) / chances.cumsum()[-1]
        mix.append(row)
        return node(-len(mix), [nodes.get(a, nodes[action]) for a in range(layout.actions)])

    roots = [draw(START_CELL, one, symbol, (), ()) for symbol, one in enumerate(mixtures)]
    root = node(SYMBOL_CELL, roots) if informed else roots[0]
    rows = np.array(mix or np.ones((1, layout.actions + padded(layout.actions))))
    return PolicyGraph(Automaton(np.array(first, np.int32), np.array(tape, np.int32), rows), root)


class World:
    def __init__(self, truth, episodes, seed):
        self.truth, self.episodes, self.played = truth, episodes, 0
        self.rng = stream(np.random.SeedSequence([seed, 2]))
        self.generator = np.random.default_rng([*self.rng, 0])  # for the learner's own draws
        self.context_rng = stream(np.random.SeedSequence([*self.rng, 2]))
        self.optima = np.array([naive.best_value(truth, informed) for informed in (True, False)])
        self.regrets = np.zeros(2)
        marks = {min(round(10 ** (j / 4)), episodes) for j in range(57)}
        self.rows = {mark: {"episode": mark} for mark in sorted(marks)}

    def gap(self, policy):
        return self.optima[0] - naive.policy_value(self.truth, policy)

    def charge(self, value, length, **diagnostics):
        """Gives the episodes of the round, which are fewer if the run ends first."""
        count, gaps = int(min(length, self.episodes - self.played)), self.optima - value
        for mark, row in self.rows.items():
            if self.played < mark <= self.played + count:
                regrets = self.regrets + (mark - self.played) * gaps
                row |= {"regret": regrets[0], "blind_regret": regrets[1]} | diagnostics
        self.played, self.regrets = self.played + count, self.regrets + count * gaps
        return count

    def draw(self, mixtures, count, informed=True, hindsight=False):
        tree = as_tree(self.truth.layout, mixtures, informed)
        drawn = draw_counts(self.truth, tree, count, self.rng)
        return with_contexts(self.truth, drawn, self.context_rng) if hindsight else drawn

    def report(self, known, through):
        """A checkpoint inside a round shows what was known before it, and one at its end after."""
        for mark, row in self.rows.items():
            if mark <= through and "policy_gap" not in row:
                row |= known()

    def assert_equals(self, table):
        for row, own in zip(table.to_pylist(), self.rows.values(), strict=True):
            assert {key: row[key] for key in own} == pytest.approx(own, rel=1e-8, abs=1e-8)
            for key in {"estimate", "bonus", "stopped_at", "confidence_size"} - set(own):
                assert row[key] is None
