"""The lower bound: α-vectors, improved by point-based backups (Pineau, Gordon and Thrun 2003).

The policy is a graph with a layer of nodes for each step. A node plays an action a, and names a
child in the next layer for each outcome z = (o, s'). Its α-vector is its value in each context m:

    α(m) = r(m, s, a) + γ Σ_z P(z | m, s, a) α_child(z)(m)

So V(t, s, b) ≥ max_α b · α, over the nodes of the *site* (t, s). A *backup* at the belief point b
makes the node with the highest b · α, given the next layer. The belief points include the exact
belief at each node that the policy reaches, so a pass of backups cannot make the policy worse.

A *cell* is an (s, a), and its outcomes are *factors*, numbered from layout.first[cell]. Factor f
has the chance vectors[f, m] in context m. A state's *choices* are its actions of distinct effect.
`multiply(out, i, ...)` puts the product of two rows in out[i], and gives its sum. `take_highest`
gives the choice with the highest bound in a row and sets that to -inf, so each comes once.
"""

import math
from typing import NamedTuple

import numpy as np

from ..kernels.jit import Floats, Ints, inline, kernel
from ..kernels.simd import LANES, at, dot, fma, largest, load, maximum, multiply, splat, store
from ..kernels.tables import FIRST_STEP_CELL, PRIOR, Layout, reward_row, step_cell
from ..support.interrupt import breathe
from .search import Bounds, take_highest

TILE = 4 * LANES  # α-vectors or belief points that lie side by side for vector instructions
_PRODUCTS_PER_CALL = 200_000_000
_BOUNDS = 1  # the row of `lanes` for each choice's QMDP bound; `best_node` works in the other


class AlphaVectors(NamedTuple):
    """The α-vectors of each site, in tiles, so that the best for a belief is found quickly."""

    first_tile: Ints  # site i has tiles[first_tile[i] : first_tile[i + 1]]
    tiles: Floats  # (tiles, M, TILE)
    nodes: Ints  # (tiles, TILE): the node of each α-vector; spare places repeat the last


class Layer(NamedTuple):
    """The policy's nodes at one step."""

    cells: Ints  # (nodes,), sorted: each node's FIRST_STEP_CELL + s * A + a
    children: Ints  # (nodes, outcomes): in the next layer; 0 beyond a cell's own outcomes
    values: Floats  # (nodes, width): the α-vector of each node
    alphas: AlphaVectors  # the same, in tiles, with a site for each state


class Beliefs(NamedTuple):
    states: Ints
    weights: Floats  # (beliefs, width); they need not sum to 1


def _layer(layout: Layout, cells: Ints, children: Ints, values: Floats, contexts: int) -> Layer:
    """A layer of these nodes, with their α-vectors copied into tiles state by state."""
    sizes = np.bincount((cells - FIRST_STEP_CELL) // layout.actions, minlength=layout.states)
    tiles, ends = -(-sizes // TILE), np.cumsum(sizes)
    first_tile = np.append(0, np.cumsum(tiles)).astype(np.int32)
    state = np.repeat(np.arange(layout.states), tiles)[:, None]
    place = np.arange(first_tile[-1] * TILE).reshape(-1, TILE) - TILE * first_tile[state]
    nodes = np.minimum(place + (ends - sizes)[state], ends[state] - 1).astype(np.int32)
    laid_out = np.ascontiguousarray(values[nodes, :contexts].transpose(0, 2, 1))
    return Layer(cells, children, values, AlphaVectors(first_tile, laid_out, nodes))


def backed_up_layers(
    layout: Layout, vectors: Floats, bounds: Bounds, contexts: int, targets: list[Beliefs]
) -> tuple[list[Layer], float]:
    """Back up at `targets[t]`, from the last step to the first.

    Gives the new layers, and the work done as a count of multiplications.
    """
    states, width = np.arange(layout.states, dtype=np.int32), vectors.shape[1]
    outcomes = int(np.diff(layout.first)[FIRST_STEP_CELL:].max())
    ending = FIRST_STEP_CELL + states * layout.actions, np.zeros((len(states), outcomes), np.int32)
    layers, products = [_layer(layout, *ending, np.zeros((len(states), width)), contexts)], 0.0
    work, lanes = np.empty((1, width)), np.empty((2, max(TILE, layout.actions)))
    for t in range(layout.horizon - 1, -1, -1):
        # Every state gets a node for the prior, so that the policy acts after any history.
        own = np.append(states, targets[t].states)
        weights = np.concatenate([np.tile(vectors[PRIOR], (len(states), 1)), targets[t].weights])
        records, values = np.zeros((len(own), 1 + outcomes), np.int32), np.empty((len(own), width))
        later, done = layers[-1], 0  # `done` counts the points that are backed up
        while done < len(own):
            breathe()
            done, more = _back_up(
                layout, vectors, bounds, t, later, Beliefs(own, weights), done, records, values,
                work, lanes, np.empty(outcomes, np.int32),
            )  # fmt: skip
            products += more
        kept = np.unique(records.view(f"V{records[0].nbytes}").ravel(), return_index=True)[1]
        kept = kept[np.argsort(records[kept, 0], kind="stable")]  # distinct nodes, by cell
        layers.append(_layer(layout, records[kept, 0], records[kept, 1:], values[kept], contexts))
    return layers[:0:-1], products  # by step, without the layer of zeros after the last


def beliefs_at_nodes(
    layout: Layout, vectors: Floats, layers: list[Layer], initial: Beliefs
) -> list[Beliefs]:
    """For each step, the joint probability of each context and each node that is reached."""
    weights, found = np.zeros(layers[0].values.shape), []
    np.add.at(weights, first_nodes(layers[0], initial), initial.weights)
    for layer, later in zip(layers, [*layers[1:], None], strict=True):
        used = np.flatnonzero(weights.any(axis=1))
        found.append(
            Beliefs((layer.cells[used] - FIRST_STEP_CELL) // layout.actions, weights[used])
        )
        if later:
            _pass_on(layout, vectors, layer, weights, weights := np.zeros(later.values.shape))
    return found


def first_nodes(layer: Layer, initial: Beliefs) -> Ints:
    """The best node of the first layer for each initial belief."""
    nodes = np.empty(len(initial.states), np.int32)
    _find_nodes(layer.alphas, initial, nodes, np.empty(TILE))
    return nodes


@kernel
def _find_nodes(alphas: AlphaVectors, beliefs: Beliefs, nodes: Ints, lanes: Floats) -> None:
    for i in range(len(nodes)):
        nodes[i] = best_node(alphas, beliefs.states[i], beliefs.weights, i, lanes)[1]


@kernel
def _pass_on(layout: Layout, vectors: Floats, layer: Layer, weights: Floats, later: Floats) -> None:
    """Add each node's `weights` to those of its children in `later`, outcome by outcome."""
    width = vectors.shape[1]
    for node in range(len(layer.cells)):
        first = layout.first[layer.cells[node]]
        for factor in range(first, layout.first[layer.cells[node] + 1]):
            child = layer.children[node, factor - first] * width
            for m in range(0, width, LANES):
                flow = load(weights, node * width + m), load(vectors, factor * width + m)
                store(later, child + m, fma(flow[0], flow[1], load(later, child + m)))


@inline
def _tile_values(tiles: Floats, tile: int, weights: Floats, row: int) -> tuple:
    """b · α for each α-vector of a tile, where b is weights[row]."""
    contexts = tiles.shape[1]
    a = b = c = d = splat(0.0)
    for m in range(contexts):
        weight = splat(at(weights, row * weights.shape[1] + m))
        offset = (tile * contexts + m) * TILE
        a, b = fma(weight, load(tiles, offset), a), fma(weight, load(tiles, offset + LANES), b)
        c = fma(weight, load(tiles, offset + 2 * LANES), c)
        d = fma(weight, load(tiles, offset + 3 * LANES), d)
    return a, b, c, d


@inline
def best_node(
    alphas: AlphaVectors, site: int, weights: Floats, row: int, lanes: Floats
) -> tuple[float, int]:
    """max_α b · α over a site, where b is weights[row], and its node. The site must have one."""
    best, best_tile = -math.inf, 0
    for tile in range(at(alphas.first_tile, site), at(alphas.first_tile, site + 1)):
        a, b, c, d = _tile_values(alphas.tiles, tile, weights, row)
        value = largest(maximum(maximum(a, b), maximum(c, d)))
        if value > best:
            best, best_tile = value, tile
            store(lanes, 0, a)
            store(lanes, LANES, b)
            store(lanes, 2 * LANES, c)
            store(lanes, 3 * LANES, d)
    place = 0
    while at(lanes, place) < best:
        place += 1
    return best, at(alphas.nodes, best_tile * TILE + place)


@inline
def clairvoyant_q(
    bounds: Bounds, t: int, state: int, choice: int, weights: Floats, row: int
) -> float:
    """QMDP's bound b · Q(t, state, choice), where b is weights[row]."""
    value = 0.0
    for m in range(weights.shape[1]):
        value += weights[row, m] * bounds.q[t, state, choice // LANES, m, choice % LANES]
    return value


@kernel
def _back_up(
    layout: Layout, vectors: Floats, bounds: Bounds, t: int, later: Layer, beliefs: Beliefs,
    start: int, records: Ints, values: Floats, work: Floats, lanes: Floats, children: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Back up at each belief point from `start` on.

    Writes the best node's cell and children to `records`, and its α-vector to `values`. Actions are
    tried in the order of their QMDP bounds, until no other can win. Gives the index of the first
    point that is left for the next call, and the multiplications done.
    """
    alphas, weights, width, products = later.alphas, beliefs.weights, vectors.shape[1], 0
    for i in range(start, len(records)):
        if products > _PRODUCTS_PER_CALL:
            return i, products
        state, best = beliefs.states[i], -math.inf
        for choice in range(bounds.choices[state]):
            lanes[_BOUNDS, choice] = clairvoyant_q(bounds, t, state, choice, weights, i)
        while True:
            choice, bound = take_highest(lanes, _BOUNDS, bounds.choices[state])
            if bound <= best:
                break
            cell = step_cell(layout, state, bounds.actions[state, choice])
            first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
            value = dot(weights, i, vectors, reward_row(layout, cell))
            for slot in range(size):
                target = layout.target[first + slot]
                possible = multiply(work, 0, weights, i, vectors, first + slot) > 0.0
                if not possible:  # it still needs a child: the best one for prior ∘ outcome
                    multiply(work, 0, vectors, PRIOR, vectors, first + slot)
                worth, children[slot] = best_node(alphas, target, work, 0, lanes)
                value += bounds.discount * worth * possible
                tiles = alphas.first_tile[target + 1] - alphas.first_tile[target]
                products += (tiles + 2) * TILE * width
            if value > best:
                best, records[i, 0] = value, cell
                for slot in range(len(children)):
                    records[i, 1 + slot] = children[slot] if slot < size else 0
        cell = records[i, 0]
        for m in range(0, width, LANES):
            ahead = splat(0.0)
            for factor in range(layout.first[cell], layout.first[cell + 1]):
                child = records[i, 1 + factor - layout.first[cell]] * width
                ahead = fma(load(vectors, factor * width + m), load(later.values, child + m), ahead)
            reward = load(vectors, reward_row(layout, cell) * width + m)
            store(values, i * width + m, fma(splat(bounds.discount), ahead, reward))
    return len(records), products
