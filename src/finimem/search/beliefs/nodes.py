"""Kernels for the nodes of a policy graph: their vectors, their occupancy, and backups."""

from typing import NamedTuple

import numpy as np

from finimem.chains.acceleration import accelerate
from finimem.chains.vectors import add_scaled, copy, dot, fill
from finimem.jit import inlined, kernel, subroutine
from finimem.model.arrays import Bools, Floats, Ints
from finimem.search.beliefs.shelves import Shelves, highest, scan, shelve
from finimem.search.beliefs.space import (
    TARGET,
    Space,
    arrive,
    clear_links,
    links_of,
    place_of,
    shown,
)
from finimem.search.dynamics import BASE, HIGH, LOW, add_product, pull_back

_MOST_SWEEPS = 500


class Nodes(NamedTuple):
    """A deterministic controller whose nodes each serve one block, with room to grow.

    Node n owns the elements `starts[n] : starts[n + 1]` of `values` and `mass`.

    Attributes:
        edges: The node that follows each of a node's links; its own number in unused columns.
        values: The value of starting in a node, from each state of its block.
        mass: The discounted visits to a node in each state.
        hits: How often each node has lately been the best for some belief.
        in_use: One number: the nodes in use.
        anchor: A node of each block, for edges that have nowhere better to go.
        ceiling: An upper bound on the value of each [action, state], which rules out actions.
        baseline: By state, what the shelves take off `values` to keep their precision.
        by_state: Rows of working room, but row 2 is all ones.
    """

    block: Ints
    action: Ints
    edges: Ints
    starts: Ints
    values: Floats
    mass: Floats
    hits: Floats
    in_use: Ints
    anchor: Ints
    ceiling: Floats
    baseline: Floats
    by_state: Floats
    by_link: Ints


class Accuracy(NamedTuple):
    """Iteration goes on until the residual is `needed` times the solution, and then until it is
    `ample` times that or `reduction` times the first residual."""

    needed: float
    ample: float
    reduction: float


@inlined
def part(nodes: Nodes, vectors: Floats, node: int) -> Floats:
    return vectors[nodes.starts[node] : nodes.starts[node + 1]]


@subroutine
def _revalue(space: Space, nodes: Nodes, node: int, out: Floats) -> float:
    """Compute a node's vector from its successors', and return the work done."""
    block, action, arrival = nodes.block[node], nodes.action[node], nodes.by_state[0]
    first, end = links_of(space, block, action)
    clear_links(space, first, end, arrival)
    work = 20.0
    for link in range(first, end):
        low, following = space.links[link, LOW], nodes.edges[node, link - first]
        at = nodes.starts[following] + place_of(space, link)
        seen, count = space.links[link, BASE] + low, space.links[link, HIGH] - low
        add_product(arrival, low, 1.0, space.dynamics.emission, seen, nodes.values, at, count)
        work += 6 + count / 5
    pull_back(space.dynamics, action, space.low[block], space.discount, arrival, out)
    return work + _transition_work(space, block, action)


@subroutine
def _transition_work(space: Space, block: int, action: int) -> float:
    starts, row = space.dynamics.transition.starts, action * len(space.dynamics.start)
    low, high = row + space.low[block], row + space.high[block]
    return float(0.6 * (starts[high] - starts[low]) + high - low)


@subroutine
def _pass_on(
    space: Space, nodes: Nodes, node: int, rank: Ints, end_rank: int, back: Floats, leaving: bool
) -> float:
    """Add a node's mass to its successors inside its component, or to those outside.

    Mass for a node that the sweep has already passed goes to `back` instead.
    """
    block, action, arrival = nodes.block[node], nodes.action[node], nodes.by_state[0]
    first, end = links_of(space, block, action)
    arrive(space, block, action, part(nodes, nodes.mass, node), arrival)
    work = 20.0
    for link in range(first, end):
        low, following = space.links[link, LOW], nodes.edges[node, link - first]
        if (rank[following] < end_rank) == leaving:
            at = nodes.starts[following] + place_of(space, link)
            seen, count = space.links[link, BASE] + low, space.links[link, HIGH] - low
            to = back if rank[following] >= rank[node] else nodes.mass
            add_product(to, at, 1.0, space.dynamics.emission, seen, arrival, low, count)
            work += 6 + count / 5
    return work + _transition_work(space, block, action)


@subroutine
def _transfer(nodes: Nodes, members: Ints, vectors: Floats, packed: Floats, packing: bool) -> int:
    """Copy the members' vectors to one run in `packed`, or back, and return its length."""
    size = 0
    for node in members:
        own = part(nodes, vectors, node)
        if packing:
            copy(packed[size : size + len(own)], own)
        else:
            copy(own, packed[size:])
        size += len(own)
    return size


@kernel
def settle(
    space: Space,
    nodes: Nodes,
    order: Ints,
    bounds: Ints,
    rank: Ints,
    forwards: bool,
    accuracy: Accuracy,
    room: Floats,
    stop: Bools,
) -> tuple[float, float]:
    """Solve for the values, or forwards for the mass. Returns the work and the residual's norm.

    Components, as `strong_components` gives them, are solved in turn by accelerated Gauss-Seidel.
    Forwards, `mass` holds the start and `room[0]` a first guess, and the unknown is what flows
    against the sweep's order.
    """
    n_components, work, unsettled = len(bounds) - 1, 0.0, 0.0
    back, inflow, before, after = room[0], room[1], room[2], room[3]
    for turn in range(n_components):
        component = n_components - 1 - turn if forwards else turn
        low, members = bounds[component], order[bounds[component] : bounds[component + 1]]
        first, end = links_of(space, nodes.block[members[0]], nodes.action[members[0]])
        cyclic = len(members) > 1
        for link in range(end - first):
            cyclic |= nodes.edges[members[0], link] == members[0]
        size = _transfer(nodes, members, nodes.mass, inflow, True)
        if forwards and dot(inflow[:size], inflow[:size]) == 0:
            continue
        if forwards and cyclic:
            for node in members:
                copy(part(nodes, nodes.mass, node), part(nodes, back, node))
                fill(part(nodes, back, node), 0.0)
            # Against the order, so that what each node passes on comes from the guess alone.
            for node in members:
                work += _pass_on(space, nodes, node, rank, low, back, False)
        _transfer(nodes, members, back if forwards else nodes.values, after, True)
        reduced = change = 0.0
        for count in range(_MOST_SWEEPS if cyclic else 1 - forwards):
            copy(before[:size], after)
            if forwards:
                add_scaled(after[:size], 1.0, inflow)
                _transfer(nodes, members, nodes.mass, after, False)
                for node in members:
                    fill(part(nodes, back, node), 0.0)
                for index in range(len(members) - 1, -1, -1):
                    work += _pass_on(space, nodes, members[index], rank, low, back, False)
            else:
                _transfer(nodes, members, nodes.values, after, False)
                for node in members:
                    work += _revalue(space, nodes, node, part(nodes, nodes.values, node))
            _transfer(nodes, members, back if forwards else nodes.values, after, True)
            change = 0.0
            for i in range(size):
                change += (after[i] - before[i]) ** 2
            reduced = reduced if count else accuracy.reduction**2 * change
            squared = dot(after[:size], after[:size])
            enough = min(max(reduced, accuracy.ample**2 * squared), accuracy.needed**2 * squared)
            if change <= enough or not cyclic or (stop[0] and count > 20):
                break
            accelerate(room[4:], count, before[:size], after[:size])
            work += 6 * size
        unsettled += change * cyclic
        if forwards:
            for node in members:
                own = part(nodes, nodes.mass, node)
                for state in range(len(own)):
                    own[state] = max(own[state], 0.0)
                work += _pass_on(space, nodes, node, rank, low, back, True)
    return work, np.sqrt(unsettled)


@kernel
def reckon(space: Space, nodes: Nodes, chosen: Ints, gains: Floats) -> float:
    """What each chosen node's edges add to the start's value, beyond what its vector says.

    Returns the work done.
    """
    work = 0.0
    for node in chosen:
        own = part(nodes, nodes.values, node)
        change = nodes.by_state[1, : len(own)]
        work += _revalue(space, nodes, node, change)
        add_scaled(change, -1.0, own)
        gains[node] = dot(change, part(nodes, nodes.mass, node))
    return work


@kernel
def stock(space: Space, nodes: Nodes, shelves: Shelves, chosen: Ints) -> None:
    """Put these nodes on empty shelves."""
    for node in chosen:
        block, own = nodes.block[node], part(nodes, nodes.values, node)
        baseline = nodes.baseline[space.low[block] : space.high[block]]
        if shelves.filled[block] == 0:
            copy(baseline, own)
        shelve(shelves, block, node, own, baseline)


@subroutine
def best_node(
    nodes: Nodes, shelves: Shelves, block: int, at: int, belief: Floats, mass: float, excluded: int
) -> tuple[int, float]:
    """The best shelved node and its value, or -1 and −∞, for a belief on the states from `at`."""
    scan(shelves, block, at, belief, mass, False)
    node = highest(shelves, block, excluded)
    if node < 0:
        return node, -np.inf
    nodes.hits[node] += 1
    return node, dot(belief, nodes.values[nodes.starts[node] + at :])


@subroutine
def back_up(
    space: Space, nodes: Nodes, shelves: Shelves, block: int, belief: Floats, least: float
) -> tuple[int, float]:
    """The best action for a belief and its value, or -1 if none beats `least`.

    Its edges are left in `by_link[1]`, with -1 where the belief rules the observation out.
    """
    low, arrivals, best_action = space.low[block], nodes.by_state[0], -1
    for action in range(len(space.dynamics.reward)):
        if dot(belief, nodes.ceiling[action, low:]) <= least:
            continue
        value = dot(belief, space.dynamics.reward[action, low:])
        arrive(space, block, action, belief, arrivals)
        shelves.effort[0] += _transition_work(space, block, action)
        first, end = links_of(space, block, action)
        for link in range(first, end):
            later, mass = shown(space, link, arrivals, nodes.by_state[1])
            nodes.by_link[0, link - first] = -1
            if mass > 0:
                target, at = space.links[link, TARGET], place_of(space, link)
                node, gain = best_node(nodes, shelves, target, at, later, mass, -1)
                nodes.by_link[0, link - first] = node
                value += gain
        if value > least:
            best_action, least = action, value
            for link in range(end - first):
                nodes.by_link[1, link] = nodes.by_link[0, link]
    return best_action, least


@subroutine
def complete_edges(
    space: Space, nodes: Nodes, shelves: Shelves, node: int, action: int, edges: Ints
) -> None:
    """Fill in missing edges with the best node for one who knows only the observation."""
    first, end = links_of(space, nodes.block[node], action)
    for link in range(end - first, len(edges)):
        edges[link] = node
    for link in range(first, end):
        if edges[link - first] < 0:
            block = space.links[link, TARGET]
            later, mass = shown(space, link, nodes.by_state[2], nodes.by_state[1])
            following = best_node(nodes, shelves, block, place_of(space, link), later, mass, -1)[0]
            edges[link - first] = following if following >= 0 else nodes.anchor[block]


@inlined
def add_node(space: Space, nodes: Nodes, shelves: Shelves, block: int, action: int) -> None:
    """Make a node of the latest backup, if there is room for it."""
    node = nodes.in_use[0]
    end = nodes.starts[node] + space.high[block] - space.low[block]
    full = node == len(nodes.block) or end > len(nodes.values)
    if full or shelves.filled[block] == shelves.room[block]:
        return
    nodes.in_use[0], nodes.starts[node + 1] = node + 1, end
    nodes.block[node], nodes.action[node], nodes.hits[node] = block, action, 1
    for link in range(space.widest):
        nodes.edges[node, link] = nodes.by_link[1, link]
    complete_edges(space, nodes, shelves, node, action, nodes.edges[node])
    shelves.effort[0] += _revalue(space, nodes, node, part(nodes, nodes.values, node))
    fill(part(nodes, nodes.mass, node), 0.0)
    baseline = nodes.baseline[space.low[block] :]
    shelve(shelves, block, node, part(nodes, nodes.values, node), baseline)
