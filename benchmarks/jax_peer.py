"""The benchmark's tasks in JAX. Each comes in several forms, and the fastest one counts."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpy_peer import Arrays, Dense, class_tables

import fastlmdp as fl
from fastlmdp.planning.plans import class_plans

jax.config.update("jax_enable_x64", True)
Forms = dict[str, Callable[[], Any]]


def _form(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """Compiled, with its arguments already on the device."""
    compiled, placed = jax.jit(function), jax.device_put(arguments)
    return lambda: jax.block_until_ready(compiled(*placed))


def _alias_table(chances: np.ndarray) -> Arrays:
    keep, alias = chances * chances.shape[-1], np.zeros(chances.shape, np.int32)
    for row in np.ndindex(chances.shape[:-1]):
        left = list(range(chances.shape[-1]))
        while left:
            left.sort(key=keep[row].__getitem__)
            short, tall = left[0], left[-1]
            alias[*row, short] = tall
            keep[*row, tall] -= 1 - keep[*row, short]
            del left[0]
    return keep, alias


def _draw(chances: np.ndarray, aliased: bool, points: Any, row: Any = 0) -> Any:
    size = chances.shape[-1]
    if not aliased:
        ends = jnp.asarray(chances.reshape(-1, size).cumsum(axis=1)[:, :-1])
        return (points[:, None] >= ends[row]).sum(axis=1, dtype=jnp.int32)
    keep, alias = (jnp.asarray(table.ravel()) for table in _alias_table(chances))
    slot = (points * size).astype(jnp.int32)
    place = row * size + slot
    return jnp.where(points * size - slot < _take(keep, place), slot, _take(alias, place))


def _take(table: Any, rows: Any) -> Any:
    return jnp.asarray(table).at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _sample(model: Dense, policy: np.ndarray, count: int, aliased: bool, key: Any) -> Any:
    points = iter(jax.random.uniform(key, (3 + model.horizon * (policy.ndim - 1), count)))
    context = _draw(model.prior, aliased, next(points))
    side = _draw(model.side.T, aliased, next(points), context)
    states, actions, seen = [_draw(model.initial, aliased, next(points), context)], [], []
    for t in range(model.horizon):
        mixed = policy.ndim == 3
        actions.append(
            _draw(policy[t], aliased, next(points), states[t])
            if mixed
            else _take(policy[t].astype(np.int32), states[t])
        )
        row = (context * model.states + states[t]) * model.actions + actions[t]
        outcome = _draw(model.steps, aliased, next(points), row)
        seen.append(outcome // model.states)
        states.append(outcome % model.states)
    return side, *(jnp.stack(columns, axis=1) for columns in (states, actions, seen))


def sample(model: Dense, policy: np.ndarray, count: int) -> Forms:
    return {
        f"{'alias' if aliased else 'inverse CDF'}, {generator}": _form(
            partial(_sample, model, policy, count, aliased), jax.random.key(0, impl=generator)
        )
        for aliased in (False, True)
        for generator in ("threefry2x32", "rbg")
    }


def beliefs(model: Dense, episodes: Arrays) -> Forms:
    def start(side: Any, states: Any) -> Any:
        return _take(model.side * model.prior, side) * _take(model.initial.T, states[:, 0])

    def unrolled(axis: int, side: Any, *steps: Any) -> Any:
        weights = [start(side, steps[0])]
        for factor in model.step_factors(*steps).T:
            weights.append(weights[-1] * _take(model.factors, factor))
        return jnp.stack([one / one.sum(axis=1, keepdims=True) for one in weights], axis=axis)

    def scanned(side: Any, *steps: Any) -> Any:
        def step(weights: Any, factor: Any) -> Any:
            weights = weights * _take(
                jnp.vstack([model.factors, jnp.ones(len(model.prior))]), factor
            )
            return weights, weights / weights.sum(axis=1, keepdims=True)

        factors = jnp.vstack(
            [jnp.full((1, len(side)), len(model.factors)), model.step_factors(*steps).T]
        )
        return jax.lax.scan(step, start(side, steps[0]), factors)[1]

    starts = np.einsum("m,im,ms->ism", model.prior, model.side, model.initial)

    def in_blocks(side: Any, *steps: Any) -> Any:
        """Blocks that fit the cache, one table for the symbol and start, and sums as products."""
        ones = jnp.ones((len(model.prior), 1))

        def one_block(rows: Any) -> Any:
            weights, found = 1.0, []
            for t in range(model.horizon + 1):
                table = model.factors if t else starts.reshape(-1, len(ones))
                weights = weights * jnp.asarray(table)[rows[:, t]]
                found.append(weights := weights * (1 / (weights @ ones)))
            return jnp.stack(found, axis=1)

        rows = jnp.column_stack([side * model.states + steps[0][:, 0], model.step_factors(*steps)])
        blocks = jax.lax.map(one_block, rows.reshape(-1, 1024, model.horizon + 1))
        return blocks.reshape(len(side), model.horizon + 1, -1)

    return {
        "blocks": _form(in_blocks, *episodes),
        "unrolled": _form(partial(unrolled, 1), *episodes),
        "unrolled, time first": _form(partial(unrolled, 0), *episodes),
        "scan, time first": _form(scanned, *episodes),
    }


def log_likelihood(model: Dense, tables: Arrays, episodes: Arrays) -> Forms:
    """Models are on the last axis, and as many episodes share one logarithm as doubles allow."""
    models, together = tables[0].shape[-1], 16 if model.horizon < 10 else 8

    def chances(tables: Any, rows: Any) -> Any:
        row = partial(jax.lax.dynamic_index_in_dim, keepdims=False, allow_negative_indices=False)
        take = _take if rows.ndim > 1 else row
        weights = take(tables[0], rows[0]) * take(tables[1], rows[1])
        for factor in rows[2:]:
            weights *= take(tables[2], factor)
        return weights.sum(axis=-2)

    def gathered(tables: Any, block: Any) -> Any:
        return chances(tables, block.T).prod(axis=0)

    def nested(tables: Any, block: Any) -> Any:
        ones = jnp.ones(tables[0].shape[-1])
        return jax.lax.scan(
            lambda so_far, rows: (so_far * chances(tables, rows), None), ones, block
        )[0]

    def scanned(product: Any, tables: Any, side: Any, *steps: Any) -> Any:
        rows = jnp.column_stack([side, steps[0][:, 0], model.step_factors(*steps)])

        def one_tile(tile: Any) -> Any:
            def add(total: Any, block: Any) -> Any:
                return total + jnp.log(product(tile, block)), None

            return jax.lax.scan(
                add, jnp.zeros(tile[0].shape[-1]), rows.reshape(-1, together, rows.shape[1])
            )[0]

        return jax.lax.map(one_tile, tables).ravel()

    def tiled(tiles: int) -> Arrays:
        return tuple(np.stack(np.split(table, tiles, axis=-1)) for table in tables)

    def fused(starts: Any, factors: Any, rows: Any) -> Any:
        """One table for the symbol and start, sums as products, and rows that come encoded."""

        def times_one(so_far: Any, row: Any) -> Any:
            weights = math.prod((factors[one] for one in row[1:]), start=starts[row[0]])
            return so_far * (jnp.ones(len(weights)) @ weights), None

        def add(total: Any, block: Any) -> Any:
            return total + jnp.log(jax.lax.scan(times_one, jnp.ones(models), block)[0]), None

        return jax.lax.scan(add, jnp.zeros(models), rows.reshape(-1, together, rows.shape[1]))[0]

    side, *steps = episodes
    rows = np.column_stack([side * model.states + steps[0][:, 0], model.step_factors(*steps)])
    starts = (tables[0][:, None] * tables[1]).reshape(-1, *tables[0].shape[1:])
    return {"fused": _form(fused, starts, tables[2], rows.astype(np.int32))} | {
        f"{product.__name__}, {tiles} tiles": _form(
            partial(scanned, product), tiled(tiles), *episodes
        )
        for product, tiles in [
            (gathered, 1),
            *((nested, models // tile) for tile in (256, 64, 32, 16)),
        ]
    }


def rank_one(features: np.ndarray) -> Forms:
    _, matrices, size = features.shape
    unit = np.tile(np.eye(size), (matrices, 1, 1))

    def one(inverse: Any, row: Any) -> Any:
        moved = (inverse * row).sum(axis=1)
        return inverse - moved[:, None] * (moved / (1 + (moved * row).sum(axis=0)))

    def mapped(rounds: Any) -> Any:
        return jax.lax.scan(lambda stack, rows: (jax.vmap(one)(stack, rows), None), unit, rounds)[0]

    def matrices_last(rounds: Any) -> Any:
        stack = jax.lax.scan(lambda stack, rows: (one(stack, rows), None), unit.T, rounds)[0]
        return stack.transpose(2, 0, 1)

    return {
        "scan of vmap": _form(mapped, features),
        "scan, matrices last": _form(matrices_last, features.transpose(0, 2, 1).copy()),
    }


def omle_blind(models: fl.ModelClass, truth: int, episodes: int, seeds: int) -> Callable[[], Any]:
    """Each seed's blind regret. The plans are ours, as tables; all hard instances tie in value."""
    dense, layout = Dense(models[truth]), models.layout
    tables = class_tables([Dense(model) for model in models])
    (first, tape, _), roots, best, values = class_plans(models, informed=False)
    roots = roots[best]
    cells = tape[first]
    following = np.zeros((len(first), dense.outcomes), np.int32)
    for node, cell in enumerate(cells):
        factors = np.arange(layout.first[cell], layout.first[cell + 1])
        outcomes = layout.observation[factors] * dense.states + layout.target[factors]
        following[node, outcomes] = tape[first[node] + 1 :][: len(factors)]
    gaps = values[truth] - np.array(
        [fl.evaluate(models[truth], fl.plan(one, informed=False).policy) for one in models]
    )
    ranks = np.random.default_rng(0).random((seeds, len(models))) + (values < values.max() - 1e-12)
    beta = math.log(episodes * len(models) / 0.05)

    def episode(carried: Any, key: Any) -> Any:
        scores, regret = carried
        chosen = jnp.where(scores >= scores.max(axis=1, keepdims=True) - beta, ranks, 9).argmin(
            axis=1
        )
        points = iter(jax.random.uniform(key, (3 + dense.horizon, seeds)))
        context = _draw(dense.prior, True, next(points))
        outcome, node = _draw(dense.initial, True, next(points), context), _take(roots, chosen)
        weights = _take(tables[0], _draw(dense.side.T, True, next(points), context)) * _take(
            tables[1], outcome
        )
        for _ in range(dense.horizon):
            node = _take(following.ravel(), node * dense.outcomes + outcome)
            pair = _take(cells, node) - 2
            outcome = _draw(dense.steps, True, next(points), context * dense.steps.shape[1] + pair)
            weights *= _take(tables[2], pair * dense.outcomes + outcome)
        return (scores + jnp.log(weights.sum(axis=1)), regret + _take(gaps, chosen)), None

    def run(key: Any) -> Any:
        start = (jnp.zeros(ranks.shape), jnp.zeros(seeds))
        return jax.lax.scan(episode, start, jax.random.split(key, episodes))[0][1]

    return _form(run, jax.random.key(0, impl="rbg"))


def expected_counts(theta: np.ndarray, paths: np.ndarray) -> Forms:
    """One pass of EM."""

    def shares(theta: Any, steps: Any) -> Any:
        weights = math.prod(_take(theta, factors) for factors in steps)
        return weights / weights.sum(axis=1, keepdims=True)

    def scattered(theta: Any, steps: Any) -> Any:
        return jnp.zeros(theta.shape).at[steps].add(shares(theta, steps), mode="promise_in_bounds")

    def scanned(theta: Any, steps: Any) -> Any:
        own = shares(theta, steps)
        return jax.lax.scan(
            lambda counts, factors: (counts.at[factors].add(own, mode="promise_in_bounds"), None),
            jnp.zeros(theta.shape),
            steps,
        )[0]

    def likelihood(logs: Any, steps: Any) -> Any:
        return jax.nn.logsumexp(logs[steps].sum(axis=0), axis=1).sum()

    return {
        "scatter": _form(scattered, theta, paths.T.copy()),
        "scan of scatters": _form(scanned, theta, paths.T.copy()),
        "gradient": _form(jax.grad(likelihood), np.log(theta), paths.T.copy()),
    }
