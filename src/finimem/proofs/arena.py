"""The product of a problem and a memory class, as one graph.

A *decision node* is a place and a problem state, with an edge for each option. A *step node* is a
step and a problem state: it pays a reward, and its edges are the outcomes. The nodes of memory
states come first, then those of update places, then the step nodes, so that one pass in order is
one step of value iteration. A short horizon is laid out in layers, the last step first, so that
one pass is the whole backward induction.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from finimem.model.arrays import Floats, Ints, Sparse, offsets, spans
from finimem.model.criterion import Average, Criterion, Discounted, Horizon, total_weight
from finimem.model.problem import Problem
from finimem.model.wiring import NOWHERE, Wiring

Indices = NDArray[np.uint32]
"""Unsigned, which spares kernels the test for negative indices."""

STEP = -1
"""In `Arena.row`: a step node."""
DISCOUNTED, LAYERED, AVERAGE, LONG_HORIZON = range(4)
MOST_EDGES = 2_000_000
_MOST_LAYERED_EDGES = 500_000
_MOST_STEPS = 500
_SLOW_LEAK = 3e-7
"""Stands in for no discounting. It balances the error of that against the error of rounding."""
_FAINT_LEAK = 1e-290
_NEGLIGIBLE = 1e-18
"""Well inside the allowance for rounding."""
_ELIMINATION_ERROR = 1e-12


class Terms(NamedTuple):
    """A criterion, as the kernels use it.

    Attributes:
        leak: 1 − the discount at which relaxations are solved.
        lifetime: How many steps can add their errors to the value of a relaxation.
        weight: The value of a reward of 1 at every step.
        tail: The discount on what follows a long horizon.
        exact_leak: The leak at which elimination gives a single rule's value.
        rounding: A bound on the relative error of one step of value iteration.
        doubt: A bound on the error in a single rule's value.
        steps: A horizon too long for layers but short enough to step through, or else 0.
    """

    kind: int
    discount: float
    leak: float
    lifetime: float
    weight: float
    tail: float
    exact_leak: float
    rounding: float
    doubt: float
    steps: int = 0


class Arena(NamedTuple):
    """The graph. Rewards are to be maximised, and at most 1 in size.

    Attributes:
        starts: Node n has the edges `starts[n] : starts[n + 1]`.
        row: The choice row of each decision node.
        ending: The probability that a step is the last to pay anything.
        roots: The nodes at the start, which have the probabilities `prior`.
        action: The action of each choice, or 0 at an update place.
        parent: For a row of update places, a choice that leads there. Elsewhere −1.
    """

    starts: Indices
    targets: Indices
    weights: Floats
    row: Ints
    reward: Floats
    ending: Floats
    roots: Indices
    prior: Floats
    row_starts: Ints
    action: Ints
    parent: Ints
    terms: Terms


def reward_scale(problem: Problem) -> float:
    """The factor from the problem's terms to the arena's. As a power of 2, it does not round."""
    exponent = math.frexp(np.abs(problem.reward).max())[1]
    return math.ldexp(problem.sign, -max(exponent, -1000))


def fits(problem: Problem, wiring: Wiring) -> bool:
    """Whether the arena is small enough to lay out."""
    options = len(wiring.option_target) * problem.n_states
    if options > 5 * MOST_EDGES:
        return False
    action = problem.transition.rows // problem.n_states
    arrival = action * problem.n_states + problem.transition.columns
    outcomes = np.bincount(action, problem.emission.lengths[arrival], problem.n_actions)
    return bool(outcomes[wiring.step_action].sum() + options / 5 <= MOST_EDGES)


def arena_for(problem: Problem, wiring: Wiring, criterion: Criterion) -> Arena:
    n_states, n_steps = problem.n_states, len(wiring.step_action)
    source, arrival, chance, ending = _outcomes(problem, wiring)
    first_states = np.flatnonzero((problem.start > 0) & ~problem.is_settled)

    occurs = np.zeros((wiring.n_places, n_states), np.bool_)
    occurs.flat[arrival] = occurs[0, first_states] = True
    updates = slice(wiring.option_starts[wiring.n_memories], None)
    np.logical_or.at(occurs, wiring.option_target[updates], occurs[wiring.option_place[updates]])
    number = np.cumsum(occurs) - 1
    place, state = np.nonzero(occurs)
    n_decisions = len(place)

    n_options = np.diff(wiring.option_starts)[place]
    codes = wiring.option_target[spans(wiring.option_starts[place], n_options)] * n_states
    codes += np.repeat(state, n_options)
    n_acting = n_options[place < wiring.n_memories].sum()
    moves = Sparse.from_entries(source, number[arrival], chance, (n_steps * n_states, len(number)))
    lengths = np.append(n_options, moves.lengths)
    targets = np.concatenate(
        (n_decisions + codes[:n_acting], number[codes[n_acting:]], moves.columns)
    )
    reward = problem.reward[wiring.step_action].ravel() * reward_scale(problem)
    n_terms = int(moves.lengths.max() + 4 * wiring.row_lengths.max())
    # A pair of tables is multiplied and summed, and each of their rows may miss 1 by rounding.
    n_terms += int(problem.transition.lengths.max() + problem.emission.lengths.max())
    action, parent = _actions_and_parents(wiring)
    criterion = _shortened(problem, criterion)
    arena = Arena(
        starts=offsets(lengths).astype(np.uint32),
        targets=targets.astype(np.uint32),
        weights=np.append(np.zeros(len(codes)), moves.weights),
        row=np.append(wiring.place_row[place], np.full(len(reward), STEP)),
        reward=np.append(np.zeros(n_decisions), reward),
        ending=np.append(np.zeros(n_decisions), ending),
        roots=number[first_states].astype(np.uint32),
        prior=problem.start[first_states],
        row_starts=wiring.row_starts.copy(),
        action=action,
        parent=parent,
        terms=_terms(criterion, len(targets) + len(lengths), (n_terms + 8) * 2.0**-52),
    )
    if isinstance(criterion, Horizon) and arena.terms.kind == LAYERED:
        return _layered(arena, criterion.steps, n_acting, len(codes))
    return arena


def _outcomes(problem: Problem, wiring: Wiring) -> tuple[Ints, Ints, Floats, Floats]:
    """Edges from (step, state) to (place, state), and each source's probability of taking none."""
    n_states = problem.n_states
    rows = (wiring.step_action[:, None] * n_states + np.arange(n_states)).ravel()
    source, move = problem.transition.entries_of(rows)
    state = problem.transition.columns[move]
    owner, signal = problem.emission.entries_of(rows[source] // n_states * n_states + state)
    source, state = source[owner], state[owner]
    chance = problem.transition.weights[move[owner]] * problem.emission.weights[signal]
    place = wiring.step_next[source // n_states, problem.emission.columns[signal]]
    ends = (place == NOWHERE) | problem.is_settled[state]
    ending = np.bincount(source, chance * ends, len(rows)).astype(np.float64)
    return source[~ends], (place * n_states + state)[~ends], chance[~ends], ending


def _actions_and_parents(wiring: Wiring) -> tuple[Ints, Ints]:
    acting = slice(wiring.option_starts[wiring.n_memories])
    choices, steps = wiring.option_choice[acting], wiring.option_target[acting]
    action, parent = np.zeros(len(wiring.fixed), np.int64), np.full(wiring.n_rows, -1)
    action[choices] = wiring.step_action[steps]
    option, seen = np.nonzero((wiring.step_next >= wiring.n_memories)[steps])
    parent[wiring.place_row[wiring.step_next[steps[option], seen]]] = choices[option]
    return action, parent


def _shortened(problem: Problem, criterion: Criterion) -> Criterion:
    """An equivalent criterion without the steps of a horizon that cannot matter."""
    if not isinstance(criterion, Horizon):
        return criterion
    if criterion.discount ** float(criterion.steps) < _NEGLIGIBLE:
        return Discounted(criterion.discount)
    moves, running = problem.transition, ~problem.is_settled
    for steps in range(1, min(criterion.steps, _MOST_LAYERED_EDGES // len(moves.columns))):
        goes_on = np.logical_or.reduceat(running[moves.columns], moves.starts[:-1])
        longer = np.logical_or.reduce(goes_on.reshape(-1, problem.n_states))
        if not longer[problem.start > 0].any():
            return Horizon(steps, criterion.discount)
        if np.array_equal(longer, running):
            break
        running = longer
    return criterion


def _terms(criterion: Criterion, size: int, rounding: float) -> Terms:
    weight = total_weight(criterion)
    doubt = weight * (_ELIMINATION_ERROR + rounding)
    if isinstance(criterion, Average):
        slow = (_SLOW_LEAK, 1 / _SLOW_LEAK)
        return Terms(AVERAGE, 1.0, *slow, weight, 0.0, _FAINT_LEAK, rounding, doubt)
    discount, leak = criterion.discount, 1 - criterion.discount
    if isinstance(criterion, Discounted):
        return Terms(DISCOUNTED, discount, leak, weight, weight, 0.0, leak, rounding, doubt)
    if criterion.steps * size <= _MOST_LAYERED_EDGES:
        doubt = weight * weight * rounding
        return Terms(LAYERED, discount, leak, weight, weight, 0.0, leak, rounding, doubt)
    leak, tail = max(leak, _SLOW_LEAK), discount ** float(criterion.steps)
    terms = Terms(LONG_HORIZON, discount, leak, 1 / leak, weight, tail, leak, rounding, math.inf)
    return terms._replace(steps=criterion.steps) if criterion.steps <= _MOST_STEPS else terms


def _layered(arena: Arena, steps: int, n_acting: int, n_choosing: int) -> Arena:
    """Copies in which memory states lead to the steps of the copy before, and the first ends."""
    size, n_edges = len(arena.row), len(arena.targets)
    layer = np.arange(steps + 1)[:, None]
    is_acting = np.arange(n_edges) < n_acting
    targets = (arena.targets + size * np.maximum(layer - is_acting, 0)).ravel()
    lengths = np.tile(np.diff(arena.starts), steps + 1)
    lengths[:size][arena.row == STEP] = 0
    kept = np.r_[:n_choosing, n_edges : len(targets)]
    return arena._replace(
        starts=offsets(lengths).astype(np.uint32),
        targets=targets[kept].astype(np.uint32),
        weights=np.tile(arena.weights, steps + 1)[kept],
        row=np.tile(arena.row, steps + 1),
        reward=np.tile(arena.reward, steps + 1),
        ending=np.append(np.ones(size), np.tile(arena.ending, steps)),
        roots=(arena.roots + size * steps).astype(np.uint32),
    )
