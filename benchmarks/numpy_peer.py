"""The benchmark's tasks in batched NumPy."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

import fastlmdp as fl
from fastlmdp.planning.belief_graph import belief_graph

Arrays = tuple[np.ndarray, ...]


class Dense:
    """One model as plain tables, with the context last where a task gathers over it."""

    def __init__(self, model: fl.LMDP) -> None:
        self.horizon, self.states, self.actions = model.horizon, model.states, model.actions
        self.prior, self.side, self.initial = model.prior, model.side, model.initial
        self.steps = model.dynamics.reshape(model.contexts, model.states * model.actions, -1)
        self.outcomes = self.steps.shape[-1]
        self.factors = np.ascontiguousarray(self.steps.reshape(model.contexts, -1).T)

    def step_factors(self, states: np.ndarray, actions: np.ndarray, seen: np.ndarray) -> np.ndarray:
        pair = states[:, :-1] * self.actions + actions
        return pair * self.outcomes + seen * self.states + states[:, 1:]


def sample(model: Dense, policy: np.ndarray, count: int, rng: np.random.Generator) -> Arrays:
    def draw(table: np.ndarray, *rows: np.ndarray) -> np.ndarray:
        return (rng.random((count, 1)) >= table.cumsum(axis=-1)[..., :-1][rows]).sum(axis=1)

    context = draw(model.prior)
    side, states, actions, seen = (
        draw(model.side.T, context),
        [draw(model.initial, context)],
        [],
        [],
    )
    for t in range(model.horizon):
        actions.append(policy[t, states[t]] if policy.ndim == 2 else draw(policy[t], states[t]))
        outcome = draw(model.steps, context, states[t] * model.actions + actions[t])
        seen.append(outcome // model.states)
        states.append(outcome % model.states)
    return side, *(np.stack(columns, axis=1) for columns in (states, actions, seen))


def beliefs(model: Dense, side: np.ndarray, *steps: np.ndarray) -> np.ndarray:
    weights = [model.prior * model.side[side] * model.initial.T[steps[0][:, 0]]]
    for factor in model.step_factors(*steps).T:
        weights.append(weights[-1] * model.factors[factor])
    stacked = np.stack(weights, axis=1)
    return stacked / stacked.sum(axis=2, keepdims=True)


def class_tables(models: list[Dense]) -> Arrays:
    """Symbol, start and step factors, each (factor, context, model)."""
    tables = [(one.side * one.prior, one.initial.T, one.factors) for one in models]
    return tuple(np.stack(table, axis=-1) for table in zip(*tables, strict=True))


def log_likelihood(
    model: Dense, tables: Arrays, side: np.ndarray, *steps: np.ndarray
) -> np.ndarray:
    factors, total = model.step_factors(*steps), 0.0
    for low in range(0, len(side), 8):
        part = slice(low, low + 8)
        weights = tables[0][side[part]] * tables[1][steps[0][part, 0]]
        for factor in factors[part].T:
            weights *= tables[2][factor]
        total = total + np.log(weights.sum(axis=1).prod(axis=0))
    return total


def rank_one(features: np.ndarray) -> np.ndarray:
    """Sherman–Morrison from the identity. `features` is (rounds, matrices, dimension)."""
    inverses = np.tile(np.eye(features.shape[2]), (features.shape[1], 1, 1))
    for rows in features:
        moved = np.einsum("bij,bj->bi", inverses, rows)
        scaled = moved / (1 + np.einsum("bi,bi->b", moved, rows))[:, None]
        inverses -= moved[:, :, None] * scaled[:, None, :]
    return inverses


class Explorer:
    """Algorithm 2's line 5, inverting and planning from scratch after each episode.

    It is given our merged beliefs and M-dimensional features, and is spared sampling and
    likelihoods, so the ratio against it is a cautious one.
    """

    def __init__(self, model: fl.LMDP, ridge: float) -> None:
        self.layout, self.graph, self.features = layout, graph, features = belief_graph(model)
        nodes, width = features.vectors.shape
        self.grams = np.tile(ridge * np.eye(width), (features.site.max() + 1, layout.actions, 1, 1))
        self.members = np.split(features.members, features.first_member[1:-1])
        self.moves = np.zeros((nodes, layout.actions, nodes))
        for node in range(layout.states, nodes):
            for action in range(
                layout.actions
                if 0 <= graph.times[node] < layout.horizon - 1
                else node == layout.states
            ):
                record = graph.records[node, action]
                slots = record + 1 + np.arange(np.diff(layout.first)[graph.tape[record]])
                np.add.at(self.moves[node, action], graph.tape[slots], graph.chances[slots])

    def step(self, path: np.ndarray, actions: np.ndarray) -> float:
        layout, graph, vectors = self.layout, self.graph, self.features.vectors
        record = graph.records[layout.states, 0]
        for factor, action in zip(path[1:-1], actions, strict=True):
            node = graph.tape[record + 1 + factor - layout.first[graph.tape[record]]]
            self.grams[self.features.site[node], action] += np.outer(vectors[node], vectors[node])
            record = graph.records[node, action]
        inverses, values = np.linalg.inv(self.grams), np.zeros(len(vectors))
        for inverse, nodes in zip(inverses[::-1], self.members[::-1], strict=True):
            bonuses = np.sqrt((vectors[nodes] @ inverse * vectors[nodes]).sum(axis=2)).T
            values[nodes] = (bonuses + self.moves[nodes] @ values).max(axis=1)
        return float(self.moves[layout.states, 0] @ values)


def expected_counts(theta: np.ndarray, paths: np.ndarray) -> dict[str, Callable[[], np.ndarray]]:
    """One pass of EM. The sparse form's matrix of visits is built once, and is not timed."""
    rows = np.repeat(np.arange(len(paths)), paths.shape[1])
    visits = sparse.csr_array(
        (np.ones(paths.size), (rows, paths.ravel())), (len(paths), len(theta))
    )
    by_factor = visits.T.tocsr()

    def shares(weights: np.ndarray) -> np.ndarray:
        return weights / weights.sum(axis=1, keepdims=True)

    def gathered() -> np.ndarray:
        own = np.repeat(shares(theta[paths].prod(axis=1)).T, paths.shape[1], axis=1)
        return np.stack([np.bincount(paths.ravel(), one, len(theta)) for one in own], axis=1)

    return {
        "gather": gathered,
        "SciPy's sparse products": lambda: by_factor @ shares(np.exp(visits @ np.log(theta))),
    }
