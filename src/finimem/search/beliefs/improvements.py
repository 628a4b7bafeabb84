"""Kernels that look for better nodes, better edges, and nodes to spare."""

import numpy as np

from finimem.chains.acceleration import copy, dot
from finimem.jit import kernel, subroutine
from finimem.model.arrays import Bools, Floats, Ints
from finimem.search.beliefs.nodes import Nodes, add_node, back_up, best_node, complete_edges, part
from finimem.search.beliefs.shelves import Shelves
from finimem.search.beliefs.space import TARGET, Space, arrive, drawn, follow, links_of
from finimem.search.dynamics import BASE, HIGH, LOW

TRIAL_DRAWS = 5
"""Uniform numbers for each step of a trial."""


@kernel
def propose(
    space: Space,
    nodes: Nodes,
    shelves: Shelves,
    chosen: Ints,
    gains: Floats,
    actions: Ints,
    edges: Ints,
    stop: Bools,
) -> None:
    """Back up each chosen node at its own occupancy. Rows stay as they are where nothing gains."""
    for index in range(len(chosen)):
        node = chosen[index]
        mass = part(nodes, nodes.mass, node)
        current = dot(mass, part(nodes, nodes.values, node))
        action, value = back_up(space, nodes, shelves, nodes.block[node], mass, current)
        if action >= 0:
            gains[index], actions[index] = value - current, action
            for link in range(space.widest):
                edges[index, link] = nodes.by_link[1, link]
            complete_edges(space, nodes, shelves, node, action, edges[index])
        if stop[0]:
            return


@kernel
def survey(
    space: Space,
    nodes: Nodes,
    shelves: Shelves,
    chosen: Ints,
    wanted: Bools,
    flows: Floats,
    substitutes: Ints,
    losses: Floats,
) -> None:
    """The mass along each edge of the chosen nodes.

    Where `wanted` marks an edge's target, also the best other shelved node and what it would lose.
    """
    arrivals = nodes.by_state[0]
    for index in range(len(chosen)):
        node = chosen[index]
        first, end = links_of(space, nodes.block[node], nodes.action[node])
        arrive(
            space, nodes.block[node], nodes.action[node], part(nodes, nodes.mass, node), arrivals
        )
        for link in range(end - first):
            later, mass = follow(space, first + link, arrivals, nodes.by_state[1])
            flows[index, link], target = mass, nodes.edges[node, link]
            if wanted[target] and mass > 0:
                other, value = best_node(nodes, shelves, nodes.block[target], later, mass, target)
                substitutes[index, link] = other
                losses[index, link] = dot(later, part(nodes, nodes.values, target)) - value
            elif wanted[target]:
                later, mass = follow(space, first + link, nodes.by_state[2], nodes.by_state[1])
                block = nodes.block[target]
                substitutes[index, link] = best_node(nodes, shelves, block, later, mass, target)[0]


@subroutine
def offer(
    space: Space, nodes: Nodes, shelves: Shelves, block: int, belief: Floats, price: float
) -> None:
    """Add a node for this belief if it gains more than `price`."""
    mass = dot(belief, nodes.by_state[2])
    current = best_node(nodes, shelves, block, belief, mass, -1)[1]
    action = back_up(space, nodes, shelves, block, belief, current + price)[0]
    if action >= 0:
        add_node(space, nodes, shelves, block, action)


@kernel
def split(
    space: Space,
    nodes: Nodes,
    shelves: Shelves,
    sources: Ints,
    links: Ints,
    price: float,
    stop: Bools,
) -> None:
    """Offer a node for the belief along each of these edges."""
    for index in range(len(sources)):
        node, arrivals = sources[index], nodes.by_state[0]
        block, action = nodes.block[node], nodes.action[node]
        arrive(space, block, action, part(nodes, nodes.mass, node), arrivals)
        link = links_of(space, block, action)[0] + links[index]
        later = follow(space, link, arrivals, nodes.by_state[3])[0]
        offer(space, nodes, shelves, space.links[link, TARGET], later, price)
        if stop[0]:
            return


@kernel
def run_trial(
    space: Space,
    nodes: Nodes,
    shelves: Shelves,
    block: int,
    belief: Floats,
    draws: Floats,
    habits: Floats,
    price: float,
    path: Floats,
    blocks: Ints,
) -> None:
    """Simulate a step for each row of `draws`, then offer a node for each belief, last first.

    `habits` weighs four ways to act: as the graph would; as one who knew the hidden state; by the
    upper bound for the belief; at random.
    """
    n_actions, arrivals, weights = len(nodes.ceiling), nodes.by_state[0], nodes.by_state[3]
    copy(path[0, : len(belief)], belief)
    blocks[0], depth = block, 0
    state = space.low[block] + drawn(belief, draws[0, 4])
    while depth < len(draws):
        block, low = blocks[depth], space.low[blocks[depth]]
        belief = path[depth, : space.high[block] - low]
        habit, action = drawn(habits, draws[depth, 0]), int(draws[depth, 1] * n_actions)
        if habit == 0:
            action = nodes.action[best_node(nodes, shelves, block, belief, 1.0, -1)[0]]
        elif habit < 3:
            top, offset = -np.inf, action
            for turn in range(n_actions):
                other = (offset + turn) % n_actions
                row = nodes.ceiling[other]
                value = row[state] if habit == 1 else dot(belief, row[low:])
                if value > top:
                    action, top = other, value
        starts, columns, chances, size = space.dynamics.transition
        first, end = starts[action * size + state], starts[action * size + state + 1]
        if first == end:
            break
        state = columns[first + drawn(chances[first:end], draws[depth, 2])]
        first, end = links_of(space, block, action)
        for link in range(first, end):
            inside = space.links[link, LOW] <= state < space.links[link, HIGH]
            weights[link - first] = (
                space.dynamics.emission[space.links[link, BASE] + state] if inside else 0.0
            )
        link = first + drawn(weights[: end - first], draws[depth, 3])
        arrive(space, block, action, belief, arrivals)
        later, mass = follow(space, link, arrivals, path[depth + 1])
        if mass <= 0:
            break
        for i in range(len(later)):
            later[i] /= mass
        depth += 1
        blocks[depth] = space.links[link, TARGET]
    for step in range(depth, -1, -1):
        block = blocks[step]
        belief = path[step, : space.high[block] - space.low[block]]
        offer(space, nodes, shelves, block, belief, price)
