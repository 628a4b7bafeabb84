"""Kernels that find beliefs for which a new node might pay. Each fills `beliefs` and `blocks`."""

import numpy as np

from finimem.chains.vectors import copy, dot
from finimem.jit import kernel
from finimem.model.arrays import Floats, Ints
from finimem.search.beliefs.nodes import Nodes, best_node, part
from finimem.search.beliefs.points import CHILD, MASS, Points, belief_of
from finimem.search.beliefs.shelves import Shelves
from finimem.search.beliefs.space import TARGET, Space, arrive, drawn, follow, links_of
from finimem.search.dynamics import BASE, HIGH, LOW

TRIAL_DRAWS = 5
"""Uniform numbers for each step of a trial."""


@kernel
def along_edges(
    space: Space, nodes: Nodes, sources: Ints, links: Ints, beliefs: Floats, blocks: Ints
) -> None:
    """The mass along each of these edges of the graph."""
    arrivals = nodes.by_state[0]
    for index in range(len(sources)):
        node = sources[index]
        arrive(
            space, nodes.block[node], nodes.action[node], part(nodes, nodes.mass, node), arrivals
        )
        link = links_of(space, nodes.block[node], nodes.action[node])[0] + links[index]
        follow(space, link, arrivals, beliefs[index])
        blocks[index] = space.links[link, TARGET]


@kernel
def along_trial(
    space: Space,
    nodes: Nodes,
    shelves: Shelves,
    draws: Floats,
    habits: Floats,
    beliefs: Floats,
    blocks: Ints,
) -> int:
    """Simulate from the first belief, a step for each row of `draws`. Returns the beliefs met.

    `habits` weighs four ways to act: as the graph would; as one who knew the hidden state; by the
    upper bound for the belief; at random.
    """
    n_actions, arrivals, weights = len(nodes.ceiling), nodes.by_state[0], nodes.by_state[3]
    starts, columns, chances, size = space.dynamics.transition
    state = -1
    for depth in range(len(draws)):
        block, low = blocks[depth], space.low[blocks[depth]]
        belief = beliefs[depth, : space.high[block] - low]
        if depth == 0:
            state = low + drawn(belief, draws[0, 4])
        habit, action = drawn(habits, draws[depth, 0]), int(draws[depth, 1] * n_actions)
        if habit == 0:
            action = nodes.action[best_node(nodes, shelves, block, 0, belief, 1.0, -1)[0]]
        elif habit < 3:
            top, offset = -np.inf, action
            for turn in range(n_actions):
                other = (offset + turn) % n_actions
                row = nodes.ceiling[other]
                value = row[state] if habit == 1 else dot(belief, row[low:])
                if value > top:
                    action, top = other, value
        first, end = starts[action * size + state], starts[action * size + state + 1]
        if first == end:
            return depth + 1
        state = columns[first + drawn(chances[first:end], draws[depth, 2])]
        first, end = links_of(space, block, action)
        for link in range(first, end):
            weights[link - first] = 0.0
            if space.links[link, LOW] <= state < space.links[link, HIGH]:
                weights[link - first] = space.dynamics.emission[space.links[link, BASE] + state]
        link = first + drawn(weights[: end - first], draws[depth, 3])
        arrive(space, block, action, belief, arrivals)
        later, mass = follow(space, link, arrivals, beliefs[depth + 1])
        if not mass > 1e-200 or later[state - space.low[space.links[link, TARGET]]] == 0:
            return depth + 1
        for i in range(len(later)):
            later[i] /= mass
        blocks[depth + 1] = space.links[link, TARGET]
    return len(draws) + 1


@kernel
def along_lead(space: Space, points: Points, draws: Floats, beliefs: Floats, blocks: Ints) -> int:
    """Take the upper bound's best actions from the start. Returns the number of points met.

    Its optimism finds plans that the graph's own trials overlook.
    """
    point, chances = 0, points.by_state[3]
    for depth in range(len(draws)):
        belief, blocks[depth], action = belief_of(points, point), points.block[point], 0
        copy(beliefs[depth, : len(belief)], belief)
        for other in range(points.bounds.shape[1]):
            if points.bounds[point, other] > points.bounds[point, action]:
                action = other
        slot, (first, end) = (
            points.first_slot[point, action],
            links_of(space, blocks[depth], action),
        )
        count = end - first if slot >= 0 else 0
        for link in range(count):
            explored = points.pointers[slot + link, CHILD] >= 0
            chances[link] = explored * points.terms[slot + link, MASS]
        link = drawn(chances[:count], draws[depth])
        if link < 0:
            return depth + 1
        point = points.pointers[slot + link, CHILD]
    return len(draws)
