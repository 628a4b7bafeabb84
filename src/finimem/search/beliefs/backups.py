"""Kernels that look for better nodes, better edges, and nodes to spare."""

from finimem.chains.vectors import dot
from finimem.jit import kernel
from finimem.model.arrays import Bools, Floats, Ints
from finimem.search.beliefs.nodes import Nodes, add_node, back_up, best_node, complete_edges, part
from finimem.search.beliefs.shelves import Shelves
from finimem.search.beliefs.space import Space, arrive, links_of, place_of, shown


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
            later, mass = shown(space, first + link, arrivals, nodes.by_state[1])
            flows[index, link], target = mass, nodes.edges[node, link]
            if not wanted[target]:
                continue
            if mass == 0:
                later, mass = shown(space, first + link, nodes.by_state[2], nodes.by_state[1])
            block, at = nodes.block[target], place_of(space, first + link)
            other, value = best_node(nodes, shelves, block, at, later, mass, target)
            substitutes[index, link] = other
            if flows[index, link] > 0:
                losses[index, link] = dot(later, nodes.values[nodes.starts[target] + at :]) - value


@kernel
def offer(
    space: Space,
    nodes: Nodes,
    shelves: Shelves,
    beliefs: Floats,
    blocks: Ints,
    price: float,
    stop: Bools,
) -> None:
    """For each row of `beliefs`, last first, add a node if it gains more than `price`."""
    for index in range(len(blocks) - 1, -1, -1):
        block = blocks[index]
        belief = beliefs[index, : space.high[block] - space.low[block]]
        mass = dot(belief, nodes.by_state[2])
        current = best_node(nodes, shelves, block, 0, belief, mass, -1)[1]
        action = back_up(space, nodes, shelves, block, belief, current + price)[0]
        if action >= 0:
            add_node(space, nodes, shelves, block, action)
        if stop[0]:
            return
