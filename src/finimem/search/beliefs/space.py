"""Belief space, cut into blocks.

After any history the belief lies within one *block* of states: in a maze with a position sensor,
one position. Vectors then need only a block's states, and are compared only within a block.
"""

from typing import NamedTuple

import numpy as np

from finimem.chains.vectors import fill
from finimem.jit import kernel, subroutine
from finimem.model.arrays import Bools, Floats, Ints, Sparse, offsets
from finimem.model.problem import Problem
from finimem.search.dynamics import (
    BASE,
    HIGH,
    LOW,
    OBSERVATION,
    Dynamics,
    dynamics_of,
    live_states,
    push_forward,
)

_MOST_EDGES = 5_000_000
TARGET = 4
"""`Space.links` has the columns of `Dynamics.signals`, and then the block that follows."""


class Space(NamedTuple):
    """Block b holds the states `low[b] : high[b]`.

    Attributes:
        link_starts: Block b and action a have the links from `link_starts[b * A + a]` on, one for
            each observation that can follow.
        origin: The block of the start.
        apart: Whether that is an extra, last block of all states, because the start fits in no
            other. No link leads to it.
        widest: The most links of one block and action.
    """

    dynamics: Dynamics
    discount: float
    low: Ints
    high: Ints
    link_starts: Ints
    links: Ints
    origin: int
    apart: bool
    widest: int


def space_of(problem: Problem, discount: float) -> Space:
    """The finest blocks that the problem allows."""
    states, size = live_states(problem), problem.n_states
    alive = np.zeros(size, np.bool_)
    alive[states] = True
    leader, first = np.arange(size), np.flatnonzero(alive & (problem.start > 0))
    seen = np.zeros((2, problem.n_observations), np.int64)
    work = np.zeros((5, size), np.int64)
    _join_blocks(problem.transition, problem.emission, alive, first, leader, work, seen)
    _, block, sizes = np.unique(leader[states], return_inverse=True, return_counts=True)
    dynamics = dynamics_of(problem, states[np.argsort(block, kind="stable")])
    bounds, block = offsets(sizes), np.sort(block)
    low, high, starting = bounds[:-1], bounds[1:], np.unique(block[dynamics.start > 0])
    source, state, origin = block, np.arange(len(block)), int(starting[0])
    if len(starting) > 1:
        origin, support = len(low), np.flatnonzero(dynamics.start)
        low, high = np.append(low, 0), np.append(high, len(block))
        source, state = np.append(source, np.full(len(support), origin)), np.append(state, support)
    link_starts, links = _links(problem, dynamics, block, source, state, len(low))
    widest = max(int(np.diff(link_starts).max()), 1)
    space = Space(
        dynamics, discount, low, high, link_starts, links, origin, len(starting) > 1, widest
    )
    # Every node has room for the most links, which a start spread over many blocks makes huge.
    return undivided(space) if len(link_starts) * widest > _MOST_EDGES else space


def undivided(space: Space) -> Space:
    """The same problem as one block, in which a node can serve any belief."""
    dynamics = space.dynamics
    links, starts = np.pad(dynamics.signals, ((0, 0), (0, 1))), dynamics.signal_starts
    bounds = np.array([0]), np.array([len(dynamics.start)])
    widest = int(np.diff(starts).max())
    return Space(dynamics, space.discount, *bounds, starts, links, 0, False, widest)


def _links(
    problem: Problem, dynamics: Dynamics, block: Ints, source: Ints, state: Ints, n_blocks: int
) -> tuple[Ints, Ints]:
    """The links of the blocks, whose members are the pairs (`source`, `state`)."""
    size, n_actions, n_observations = len(block), problem.n_actions, problem.n_observations
    actions = np.arange(n_actions)[:, None]
    owner, entry = dynamics.transition.entries_of((actions * size + state).ravel())
    choice = (source * n_actions + actions).ravel()[owner]
    choice, arrival = np.divmod(_distinct(choice * size + dynamics.transition.columns[entry]), size)
    rows = choice % n_actions * problem.n_states + dynamics.original[arrival]
    owner, entry = problem.emission.entries_of(rows)
    codes = choice[owner] * n_observations + problem.emission.columns[entry]
    order = np.argsort(codes, kind="stable")
    codes, arrival = codes[order], arrival[owner[order]]
    first = np.flatnonzero(np.diff(codes, prepend=-1))
    choice, observation = np.divmod(codes[first], n_observations)
    low, high = arrival[first], np.roll(arrival, 1)[np.roll(first, -1)] + 1
    signal_action = np.repeat(np.arange(n_actions), np.diff(dynamics.signal_starts))
    signal = np.searchsorted(
        signal_action * n_observations + dynamics.signals[:, OBSERVATION],
        choice % n_actions * n_observations + observation,
    )
    links = np.column_stack((observation, low, high, dynamics.signals[signal, BASE], block[low]))
    return np.searchsorted(choice, np.arange(n_blocks * n_actions + 1)), links


def _distinct(codes: Ints) -> Ints:
    # Sorting nearly sorted numbers is far quicker than the hashing in `np.unique`.
    codes = np.sort(codes)
    return codes[np.diff(codes, prepend=-1) > 0]


@kernel
def _join_blocks(
    transition: Sparse,
    emission: Sparse,
    alive: Bools,
    first: Ints,
    leader: Ints,
    work: Ints,
    seen: Ints,
) -> None:
    """Merge the states that one action and observation can lead to from the start or a block."""
    size = len(leader)
    ring, count, dirty, visited, members = work[0], work[1], work[2], work[3], work[4]
    for state in range(size):
        ring[state], count[state], dirty[state] = state, 1, alive[state]
    for index in range(len(first)):
        members[index] = first[index]
    n_members, turn, cursor, idle = len(first), 0, 0, 0
    while n_members:
        for offset in range(0, len(transition.starts) - 1, size):
            turn += 1
            for index in range(n_members):
                row = offset + members[index]
                for entry in range(transition.starts[row], transition.starts[row + 1]):
                    state = transition.columns[entry]
                    if visited[state] == turn or not alive[state]:
                        continue
                    visited[state] = turn
                    for sign in range(
                        emission.starts[offset + state], emission.starts[offset + state + 1]
                    ):
                        signal = emission.columns[sign]
                        if seen[0, signal] != turn:
                            seen[0, signal], seen[1, signal] = turn, state
                        large, small = leader[seen[1, signal]], leader[state]
                        if large == small:
                            continue
                        if count[large] < count[small]:
                            large, small = small, large
                        member = small
                        for _ in range(count[small]):
                            leader[member], member = large, ring[member]
                        ring[large], ring[small] = ring[small], ring[large]
                        count[large] += count[small]
                        dirty[large], dirty[small] = 1, 0
        idle = 0
        while idle < size and not dirty[cursor]:
            cursor, idle = (cursor + 1) % size, idle + 1
        n_members, member = count[cursor] * dirty[cursor], cursor
        dirty[cursor] = 0
        for index in range(n_members):
            members[index], member = member, ring[member]


@subroutine
def links_of(space: Space, block: int, action: int) -> tuple[int, int]:
    choice = block * len(space.dynamics.reward) + action
    return space.link_starts[choice], space.link_starts[choice + 1]


@subroutine
def clear_links(space: Space, first: int, end: int, by_state: Floats) -> None:
    """Zero the states that these links lead to."""
    low = high = 0
    for link in range(first, end):
        if space.links[link, LOW] < low or space.links[link, HIGH] > high:
            low, high = space.links[link, LOW], space.links[link, HIGH]
            fill(by_state[low:high], 0.0)


@subroutine
def arrive(space: Space, block: int, action: int, belief: Floats, arrivals: Floats) -> None:
    """The discounted mass on each state that the action can lead to from a block's belief."""
    first, end = links_of(space, block, action)
    clear_links(space, first, end, arrivals)
    push_forward(space.dynamics, action, space.low[block], space.discount, belief, arrivals)


@subroutine
def follow(space: Space, link: int, arrivals: Floats, room: Floats) -> tuple[Floats, float]:
    """The part of `arrivals` that shows the link's observation, on its block, and its mass."""
    block = space.links[link, TARGET]
    belief = room[: space.high[block] - space.low[block]]
    fill(belief, 0.0)
    return belief, shown(space, link, arrivals, belief[place_of(space, link) :])[1]


@subroutine
def shown(space: Space, link: int, arrivals: Floats, room: Floats) -> tuple[Floats, float]:
    """Like `follow`, on only the states that the link can lead to."""
    low, high = space.links[link, LOW], space.links[link, HIGH]
    belief, own = room[: high - low], arrivals[low:high]
    seen, mass = space.dynamics.emission[space.links[link, BASE] + low :], 0.0
    for state in range(len(belief)):
        belief[state] = own[state] * seen[state]
        mass += belief[state]
    return belief, mass


@subroutine
def place_of(space: Space, link: int) -> int:
    """Where those states start in their block."""
    return int(space.links[link, LOW] - space.low[space.links[link, TARGET]])


@subroutine
def drawn(weights: Floats, uniform: float) -> int:
    """An index with probability in proportion to its weight; -1 if all are 0."""
    left, last = 0.0, -1
    for index in range(len(weights)):
        left += weights[index]
    left *= uniform
    for index in range(len(weights)):
        if weights[index] > 0:
            left, last = left - weights[index], index
            if left < 0:
                break
    return last
