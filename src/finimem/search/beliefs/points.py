"""Kernels that tighten an upper bound on the best value with unlimited memory.

The optimal value is convex in the belief. So if a belief is λ times a stored point plus a
remainder, its value is at most λ times the point's bound plus the remainder valued at the
corners (the sawtooth bound). Each point remembers how its successors were split, so that
improvements spread by cheap sweeps. Every number stored is a valid bound at all times.
"""

from typing import NamedTuple

import numpy as np

from finimem.chains.vectors import dot, fill
from finimem.jit import inlined, kernel, subroutine
from finimem.model.arrays import Bools, Floats, Ints
from finimem.search.beliefs.nodes import Nodes, best_node
from finimem.search.beliefs.shelves import Shelves, scan, shelve
from finimem.search.beliefs.space import TARGET, Space, arrive, drawn, follow, links_of

POINTS, SLOTS, CLOCK = range(3)
"""The entries of `Points.counts`."""
CONSTANT, WEIGHT, CHILD_CONSTANT, CHILD_WEIGHT, MASS, LOWER = range(6)
"""The columns of `Points.terms`."""
NEAREST, CHILD = range(2)
"""The columns of `Points.pointers`."""

_SAME_BELIEF = 1 - 1e-9
_CORNER_TRIALS = 0.2
_STALE = 1.1
"""A split is redone once the clock has grown by this factor."""


class Points(NamedTuple):
    """Beliefs with upper bounds, and room for more. Point 0 is the start.

    An action that has been looked into has a *slot* for each of its links. The link adds at most
    CONSTANT + WEIGHT · value[NEAREST] to the action's value, and at least LOWER. CHILD is the
    point that is the link's own belief, if there is one, with terms of the same kind.

    Attributes:
        bounds: By [point, action].
        first_slot: By [point, action]; -1 until the action is looked into.
        split_at: By [point, action], the clock when its links were last split.
        used_at: The clock when each point last served.
        position: Each point's place on the shelves, or -1.
        credit: By place on the shelves, how far the point's bound is below the corners'.
        corner: The bound for certainty of each state.
        corner_point: The point that is each corner, or -1.
    """

    block: Ints
    starts: Ints
    beliefs: Floats
    value: Floats
    bounds: Floats
    rewards: Floats
    first_slot: Ints
    split_at: Ints
    used_at: Ints
    position: Ints
    credit: Floats
    terms: Floats
    pointers: Ints
    corner: Floats
    corner_point: Ints
    counts: Ints
    by_state: Floats


@inlined
def belief_of(points: Points, point: int) -> Floats:
    return points.beliefs[points.starts[point] : points.starts[point + 1]]


@subroutine
def _note_credit(space: Space, points: Points, point: int) -> None:
    if points.position[point] >= 0:
        corners = points.corner[space.low[points.block[point]] :]
        plane = dot(belief_of(points, point), corners)
        points.credit[points.position[point]] = plane - points.value[point]


@subroutine
def _shelve_point(space: Space, points: Points, shelves: Shelves, point: int) -> None:
    block = points.block[point]
    if shelves.filled[block] < shelves.room[block] and not (space.apart and block == space.origin):
        points.position[point] = shelves.item_starts[block] + shelves.filled[block]
        shelve(shelves, block, point, belief_of(points, point), points.by_state[2])
        _note_credit(space, points, point)


@subroutine
def _add_point(
    space: Space, points: Points, shelves: Shelves, ceiling: Floats, block: int, belief: Floats
) -> int:
    """Store a belief, normalised. Returns its number, or -1 if there is no room."""
    point, low, mass = points.counts[POINTS], space.low[block], 0.0
    if point == len(points.block) or points.starts[point] + len(belief) > len(points.beliefs):
        return -1
    points.counts[POINTS], points.starts[point + 1] = point + 1, points.starts[point] + len(belief)
    own = belief_of(points, point)
    for state in range(len(own)):
        mass += belief[state]
    for state in range(len(own)):
        own[state] = belief[state] / mass
    points.block[point], points.position[point], points.value[point] = block, -1, -np.inf
    for action in range(len(ceiling)):
        points.bounds[point, action] = dot(own, ceiling[action, low:])
        points.rewards[point, action] = dot(own, space.dynamics.reward[action, low:])
        points.first_slot[point, action], points.split_at[point, action] = -1, -1
        points.value[point] = max(points.value[point], points.bounds[point, action])
    points.used_at[point] = points.counts[CLOCK]
    _shelve_point(space, points, shelves, point)
    shelves.effort[0] += len(ceiling) * (15 + len(own) / 2)
    return int(point)


@inlined
def _split_link(
    space: Space,
    points: Points,
    shelves: Shelves,
    ceiling: Floats,
    block: int,
    belief: Floats,
    slot: int,
) -> None:
    """Lower a slot's bound to the best that the shelved points give for its belief."""
    low, mass, terms = space.low[block], points.terms[slot, MASS], points.terms[slot]
    scan(shelves, block, 0, belief, mass, True)
    first, nearest, gain, twin = shelves.item_starts[block], -1, 0.0, -1
    for column in range(shelves.filled[block]):
        if points.credit[first + column] > gain * shelves.scores[column]:
            nearest = shelves.items[first + column]
            gain = points.credit[first + column] / shelves.scores[column]
        if shelves.scores[column] < 1.000001:
            twin = shelves.items[first + column]
    plane = dot(belief, points.corner[low:])
    best = terms[CONSTANT] + terms[WEIGHT] * points.value[points.pointers[slot, NEAREST]]
    informed = -np.inf
    for action in range(len(ceiling)):
        informed = max(informed, dot(belief, ceiling[action, low:]))
    if min(plane, informed) < best:
        best = min(plane, informed)
        terms[CONSTANT], terms[WEIGHT] = best, 0.0
    for other in (nearest, twin):
        if other < 0:
            continue
        inner, weight = belief_of(points, other), mass
        for state in range(len(inner)):
            if inner[state] * weight > belief[state]:
                weight = belief[state] / inner[state]
        constant = plane - weight * dot(inner, points.corner[low:])
        if weight > _SAME_BELIEF * mass and points.pointers[slot, CHILD] < 0:
            points.pointers[slot, CHILD] = other
            terms[CHILD_CONSTANT], terms[CHILD_WEIGHT] = constant, weight
        if constant + weight * points.value[other] < best:
            best = constant + weight * points.value[other]
            terms[CONSTANT], terms[WEIGHT], points.pointers[slot, NEAREST] = constant, weight, other
            points.used_at[other] = points.counts[CLOCK]
    shelves.effort[0] += shelves.filled[block] + len(belief) * (3 + len(ceiling) / 4)


@subroutine
def _link_bound(points: Points, slot: int) -> float:
    """A slot's bound, after switching it to its child if that is no worse."""
    terms, nearest, child = (
        points.terms[slot],
        points.pointers[slot, NEAREST],
        points.pointers[slot, CHILD],
    )
    bound = terms[CONSTANT] + terms[WEIGHT] * points.value[nearest]
    if child >= 0:
        own = terms[CHILD_CONSTANT] + terms[CHILD_WEIGHT] * points.value[child]
        if own <= bound:
            terms[CONSTANT], terms[WEIGHT] = terms[CHILD_CONSTANT], terms[CHILD_WEIGHT]
            points.pointers[slot, NEAREST], bound = child, own
    return float(bound)


@subroutine
def _relax(space: Space, points: Points, point: int) -> int:
    """Recompute a point's bounds from its slots, and return its most promising action.

    An action that returns to the point with weight w is worth at most c + w · v. It can be the
    best only if v ≤ c / (1 − w), so that number serves as its bound on v.
    """
    best = 0
    for action in range(points.bounds.shape[1]):
        slot = points.first_slot[point, action]
        if slot >= 0 and points.bounds[point, action] >= points.bounds[point, best]:
            first, end = links_of(space, points.block[point], action)
            total, staying = points.rewards[point, action], 0.0
            for link in range(slot, slot + end - first):
                bound = _link_bound(points, link)
                returns = points.pointers[link, NEAREST] == point
                total += points.terms[link, CONSTANT] if returns else bound
                staying += points.terms[link, WEIGHT] if returns else 0.0
            points.bounds[point, action] = min(points.bounds[point, action], total / (1 - staying))
        if points.bounds[point, action] > points.bounds[point, best]:
            best = action
    points.value[point] = min(points.value[point], points.bounds[point, best])
    return best


@subroutine
def _look_into(
    space: Space, points: Points, shelves: Shelves, nodes: Nodes, lower: Shelves, point: int
) -> int:
    """Split the links of the most promising action until that is one whose splits are fresh.

    Returns that action, or -1 if there is no room.
    """
    block, arrivals = points.block[point], points.by_state[0]
    while True:
        action = _relax(space, points, point)
        split_at, (first, end) = points.split_at[point, action], links_of(space, block, action)
        if split_at >= 0 and points.counts[CLOCK] <= _STALE * split_at:
            _note_credit(space, points, point)
            return action
        if split_at < 0:
            if points.counts[SLOTS] + end - first > len(points.terms):
                return -1
            points.first_slot[point, action] = points.counts[SLOTS]
            points.counts[SLOTS] += end - first
        points.split_at[point, action] = points.counts[CLOCK]
        arrive(space, block, action, belief_of(points, point), arrivals)
        for link in range(first, end):
            slot = points.first_slot[point, action] + link - first
            later, mass = follow(space, link, arrivals, points.by_state[1])
            if split_at < 0:
                fill(points.terms[slot], 0.0)
                points.terms[slot, CONSTANT] = np.inf if mass > 0 else 0.0
                points.terms[slot, MASS] = mass
                points.pointers[slot, NEAREST], points.pointers[slot, CHILD] = 0, -1
            if mass > 0:
                target = space.links[link, TARGET]
                _split_link(space, points, shelves, nodes.ceiling, target, later, slot)
                points.terms[slot, LOWER] = best_node(nodes, lower, target, 0, later, mass, -1)[1]


@inlined
def _descend(
    space: Space,
    points: Points,
    shelves: Shelves,
    nodes: Nodes,
    lower: Shelves,
    path: Ints,
    slack: float,
    draws: Floats,
) -> None:
    """From `path[0]`, follow promising actions and uncertain observations; then back up.

    It stops where the bounds, seen from the start of the path, are within `slack`.
    """
    depth, excess = 0, points.by_state[3]
    while depth + 1 < len(path):
        point = path[depth]
        points.used_at[point] = points.counts[CLOCK]
        action = _look_into(space, points, shelves, nodes, lower, point)
        if action < 0:
            break
        first, end = links_of(space, points.block[point], action)
        slot, slack = points.first_slot[point, action], slack / space.discount
        for link in range(end - first):
            terms = points.terms[slot + link]
            excess[link] = _link_bound(points, slot + link) - terms[LOWER] - slack * terms[MASS]
            excess[link] = max(excess[link], 0.0)
        shelves.effort[0] += 100 + 20 * (end - first)
        link = drawn(excess[: end - first], draws[depth])
        if link < 0:
            break
        slot += link
        if points.pointers[slot, CHILD] < 0:
            arrive(space, points.block[point], action, belief_of(points, point), points.by_state[0])
            later, mass = follow(space, first + link, points.by_state[0], points.by_state[1])
            target = space.links[first + link, TARGET]
            points.pointers[slot, CHILD] = _add_point(
                space, points, shelves, nodes.ceiling, target, later
            )
            points.terms[slot, CHILD_WEIGHT] = mass
            points.counts[CLOCK] += 1
        if points.pointers[slot, CHILD] < 0:
            break
        depth += 1
        path[depth] = points.pointers[slot, CHILD]
    for step in range(depth, -1, -1):
        _look_into(space, points, shelves, nodes, lower, path[step])


@kernel
def tighten(
    space: Space,
    points: Points,
    shelves: Shelves,
    nodes: Nodes,
    lower: Shelves,
    shelved: Ints,
    gap: float,
    draws: Floats,
    allowance: float,
    path: Ints,
    stop: Bools,
) -> None:
    """One round: shelve points, run trials until `allowance` is spent, and spread the gains.

    `nodes`, on the shelves `lower`, only say where the bound is loose; `gap` is that at the start.
    """
    until, cursor, certainty = shelves.effort[0] + allowance, 0, points.by_state[1]
    if points.counts[POINTS] == 0:
        start = space.dynamics.start[space.low[space.origin] : space.high[space.origin]]
        _add_point(space, points, shelves, nodes.ceiling, space.origin, start)
    for point in shelved:
        _shelve_point(space, points, shelves, point)
    while shelves.effort[0] < until and not stop[0]:
        cursor = (cursor + 7919) % (len(draws) - len(path) - 3)
        path[0], state = 0, -1
        if draws[cursor] < _CORNER_TRIALS:
            # Remainders are valued at the corners, so those of a typical point get trials too.
            sample = int(draws[cursor + 1] * points.counts[POINTS])
            block = points.block[sample]
            state = space.low[block] + drawn(belief_of(points, sample), draws[cursor + 2])
            if points.corner_point[state] < 0 and not (space.apart and block == space.origin):
                certain = certainty[: space.high[block] - space.low[block]]
                fill(certain, 0.0)
                certain[state - space.low[block]] = 1.0
                points.corner_point[state] = _add_point(
                    space, points, shelves, nodes.ceiling, block, certain
                )
            path[0] = max(points.corner_point[state], 0)
        slack = gap * (0.1 + 0.8 * draws[cursor + 1])
        _descend(space, points, shelves, nodes, lower, path, slack, draws[cursor + 3 :])
        if path[0] > 0:
            points.corner[state] = min(points.corner[state], points.value[path[0]])
        points.counts[CLOCK] += 1
    until = shelves.effort[0] + allowance / 4
    while shelves.effort[0] < until and not stop[0]:
        change = 0.0
        for point in range(points.counts[POINTS] - 1, -1, -1):
            before = points.value[point]
            _relax(space, points, point)
            change = max(change, before - points.value[point])
        shelves.effort[0] += 4 * points.counts[SLOTS] + points.counts[POINTS] * (
            10 + 2 * len(nodes.ceiling)
        )
        if change < 1e-4 * gap * (1 - space.discount):
            break
