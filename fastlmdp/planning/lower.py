"""The lower bound of the bounded planner: a policy graph, with a layer of nodes for each step.

A node plays one action, and names a node of the next layer for each outcome. Its *values* are what
it earns from there on in each context, so a belief's value is its best product with them.

One improvement is a forward pass and a backward pass. The first finds the exact belief at each node
that the policy uses. The second makes, from the last step back, the best node for each of those
beliefs and for some sampled ones. The policy cannot get worse, and the samples let it grow.
"""

import math
from typing import NamedTuple

import numpy as np

from ..interrupt import breathe
from ..kernels.jit import Floats, Ints, inline, kernel
from ..kernels.simd import LANES, at, dot, fma, largest, load, maximum, multiply, splat, store
from ..kernels.tables import FIRST_STEP_CELL, PRIOR, Layout, reward_row, step_cell
from .search import Bounds, take_highest

BLOCK = 4 * LANES  # nodes or points that are weighed together
_PRODUCTS_PER_CALL = 200_000_000


class Shelves(NamedTuple):
    """Nodes' values, laid out for search. A shelf holds the nodes of one state at one step."""

    first_block: Ints  # shelf i has blocks[first_block[i] : first_block[i + 1]]
    blocks: Floats  # (blocks, M, BLOCK)
    nodes: Ints  # (blocks, BLOCK): whose values those are; spare places repeat the last node


class Layer(NamedTuple):
    cells: Ints  # (nodes,), sorted
    children: Ints  # (nodes, outcomes): in the next layer; 0 beyond a cell's own outcomes
    values: Floats  # (nodes, width)
    shelves: Shelves


class Beliefs(NamedTuple):
    states: Ints
    weights: Floats  # (beliefs, width), of any positive size


def _layer(layout: Layout, cells: Ints, children: Ints, values: Floats, contexts: int) -> Layer:
    sizes = np.bincount((cells - FIRST_STEP_CELL) // layout.actions, minlength=layout.states)
    blocks, ends = -(-sizes // BLOCK), np.cumsum(sizes)
    first_block = np.append(0, np.cumsum(blocks)).astype(np.int32)
    state = np.repeat(np.arange(layout.states), blocks)[:, None]
    place = np.arange(first_block[-1] * BLOCK).reshape(-1, BLOCK) - BLOCK * first_block[state]
    nodes = np.minimum(place + (ends - sizes)[state], ends[state] - 1).astype(np.int32)
    laid_out = np.ascontiguousarray(values[nodes, :contexts].transpose(0, 2, 1))
    return Layer(cells, children, values, Shelves(first_block, laid_out, nodes))


def improved(
    layout: Layout, vectors: Floats, bounds: Bounds, contexts: int, targets: list[Beliefs]
) -> tuple[list[Layer], float]:
    """The backward pass, for some beliefs at each step. Gives the layers and the products done."""
    states, width = np.arange(layout.states, dtype=np.int32), vectors.shape[1]
    outcomes = int(np.diff(layout.first)[FIRST_STEP_CELL:].max())
    ending = FIRST_STEP_CELL + states * layout.actions, np.zeros((len(states), outcomes), np.int32)
    layers, products = [_layer(layout, *ending, np.zeros((len(states), width)), contexts)], 0.0
    work, lanes = np.empty((1, width)), np.empty((2, max(BLOCK, layout.actions)))
    for t in range(layout.horizon - 1, -1, -1):
        # Every state gets a node for the prior, so that the policy acts after any history.
        own = np.append(states, targets[t].states)
        weights = np.concatenate([np.tile(vectors[PRIOR], (len(states), 1)), targets[t].weights])
        records, values = np.zeros((len(own), 1 + outcomes), np.int32), np.empty((len(own), width))
        later, done = layers[-1], 0
        while done < len(own):
            breathe()
            done, more = _back_up(
                layout, vectors, bounds, t, later, Beliefs(own, weights), done, records, values,
                work, lanes, np.empty(outcomes, np.int32),
            )  # fmt: skip
            products += more
        kept = np.unique(records.view(f"V{records[0].nbytes}").ravel(), return_index=True)[1]
        kept = kept[np.argsort(records[kept, 0], kind="stable")]
        layers.append(_layer(layout, records[kept, 0], records[kept, 1:], values[kept], contexts))
    return layers[:0:-1], products


def beliefs_at_nodes(
    layout: Layout, vectors: Floats, layers: list[Layer], openings: Beliefs
) -> list[Beliefs]:
    """The forward pass: for each step, the nodes that the policy reaches, as their beliefs."""
    weights, found = np.zeros(layers[0].values.shape), []
    np.add.at(weights, first_nodes(layers[0], openings), openings.weights)
    for layer, later in zip(layers, [*layers[1:], None], strict=True):
        used = np.flatnonzero(weights.any(axis=1))
        found.append(
            Beliefs((layer.cells[used] - FIRST_STEP_CELL) // layout.actions, weights[used])
        )
        if later:
            _pass_on(layout, vectors, layer, weights, weights := np.zeros(later.values.shape))
    return found


def first_nodes(layer: Layer, openings: Beliefs) -> Ints:
    nodes = np.empty(len(openings.states), np.int32)
    _find_nodes(layer.shelves, openings, nodes, np.empty(BLOCK))
    return nodes


@kernel
def _find_nodes(shelves: Shelves, beliefs: Beliefs, nodes: Ints, lanes: Floats) -> None:
    for i in range(len(nodes)):
        nodes[i] = best_node(shelves, beliefs.states[i], beliefs.weights, i, lanes)[1]


@kernel
def _pass_on(layout: Layout, vectors: Floats, layer: Layer, weights: Floats, later: Floats) -> None:
    width = vectors.shape[1]
    for node in range(len(layer.cells)):
        first = layout.first[layer.cells[node]]
        for factor in range(first, layout.first[layer.cells[node] + 1]):
            child = layer.children[node, factor - first] * width
            for m in range(0, width, LANES):
                flow = load(weights, node * width + m), load(vectors, factor * width + m)
                store(later, child + m, fma(flow[0], flow[1], load(later, child + m)))


@inline
def _block_values(blocks: Floats, block: int, weights: Floats, row: int) -> tuple:
    contexts = blocks.shape[1]
    a = b = c = d = splat(0.0)
    for m in range(contexts):
        weight, offset = (
            splat(at(weights, row * weights.shape[1] + m)),
            (block * contexts + m) * BLOCK,
        )
        a, b = fma(weight, load(blocks, offset), a), fma(weight, load(blocks, offset + LANES), b)
        c = fma(weight, load(blocks, offset + 2 * LANES), c)
        d = fma(weight, load(blocks, offset + 3 * LANES), d)
    return a, b, c, d


@inline
def best_node(
    shelves: Shelves, shelf: int, weights: Floats, row: int, lanes: Floats
) -> tuple[float, int]:
    """The highest value of the belief weights[row] on a shelf, and the node that gives it."""
    best, best_block = -math.inf, 0
    for block in range(at(shelves.first_block, shelf), at(shelves.first_block, shelf + 1)):
        a, b, c, d = _block_values(shelves.blocks, block, weights, row)
        value = largest(maximum(maximum(a, b), maximum(c, d)))
        if value > best:
            best, best_block = value, block
            store(lanes, 0, a)
            store(lanes, LANES, b)
            store(lanes, 2 * LANES, c)
            store(lanes, 3 * LANES, d)
    place = 0
    while at(lanes, place) < best:
        place += 1
    return best, at(shelves.nodes, best_block * BLOCK + place)


@inline
def clairvoyant_q(
    bounds: Bounds, t: int, state: int, choice: int, weights: Floats, row: int
) -> float:
    value = 0.0
    for m in range(weights.shape[1]):
        value += weights[row, m] * bounds.q[t, state, choice // LANES, m, choice % LANES]
    return value


@kernel
def _back_up(
    layout: Layout, vectors: Floats, bounds: Bounds, t: int, later: Layer, beliefs: Beliefs,
    start: int, records: Ints, values: Floats, work: Floats, lanes: Floats, children: Ints,
) -> tuple[int, int]:  # fmt: skip
    """Write the best node of each belief from `start` on, as its cell and then its children.

    Gives how far it came before a pause, and the products done.
    """
    shelves, weights, width, products = later.shelves, beliefs.weights, vectors.shape[1], 0
    for i in range(start, len(records)):
        if products > _PRODUCTS_PER_CALL:
            return i, products
        state, best = beliefs.states[i], -math.inf
        for choice in range(bounds.choices[state]):
            lanes[1, choice] = clairvoyant_q(bounds, t, state, choice, weights, i)
        while True:
            choice, ceiling = take_highest(lanes, 1, bounds.choices[state])
            if ceiling <= best:
                break
            cell = step_cell(layout, state, bounds.actions[state, choice])
            first, size = layout.first[cell], layout.first[cell + 1] - layout.first[cell]
            value = dot(weights, i, vectors, reward_row(layout, cell))
            for slot in range(size):
                target = layout.target[first + slot]
                possible = multiply(work, 0, weights, i, vectors, first + slot) > 0.0
                if not possible:  # the best guess is then what the outcome says by itself
                    multiply(work, 0, vectors, PRIOR, vectors, first + slot)
                worth, children[slot] = best_node(shelves, target, work, 0, lanes)
                value += bounds.discount * worth * possible
                blocks = shelves.first_block[target + 1] - shelves.first_block[target]
                products += (blocks + 2) * BLOCK * width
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
