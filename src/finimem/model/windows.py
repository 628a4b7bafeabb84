"""The wiring of a window of recent (action, observation) pairs."""

from functools import cache
from typing import NamedTuple

import numpy as np

from finimem import limits
from finimem.errors import InputError
from finimem.model.arrays import Bools, Ints
from finimem.model.problem import Problem
from finimem.model.wiring import NOWHERE, Wiring

Pair = tuple[int, int]
Recent = tuple[Pair, ...]
StateSet = int
"""One bit for each state, so that sets are cheap to join, compare and hash."""


class _Basis(NamedTuple):
    """All that the next window depends on. Windows with the same basis share their steps."""

    recent: Recent
    may_forget: bool


def window_wiring(problem: Problem, length: int, forget: str | None, spec: str) -> Wiring:
    """Act rows for the reachable windows, and keep-or-record rows where forgetting is allowed."""
    basis_of, following = _reachable_windows(problem, length, forget, spec, limits.WINDOWS)
    windows = sorted(basis_of, key=lambda window: (len(window), window))
    position = {window: index for index, window in enumerate(windows)}
    bases = {basis: k for k, basis in enumerate(dict.fromkeys(map(basis_of.__getitem__, windows)))}
    n, n_actions = len(windows), problem.n_actions
    limits.require_within(
        n * n_actions * problem.n_observations, limits.CHOICE_OPTIONS, f"moves in {spec}"
    )
    step_next = np.full((len(bases) * n_actions, problem.n_observations), NOWHERE)
    dilemmas: list[tuple[int, Pair, int]] = []
    for basis, index in bases.items():
        for pair in sorted(following[basis]):
            place = position[_extended(basis.recent, pair, length)]
            if basis.may_forget and place != position[basis.recent]:
                dilemmas.append((position[basis.recent], pair, place))
                place = n + len(dilemmas) - 1
            step_next[index * n_actions + pair[0], pair[1]] = place
    first_step = n_actions * np.array([bases[basis_of[window]] for window in windows])

    def pair_name(pair: Pair) -> str:
        return f"{problem.actions[pair[0]]}:{problem.observations[pair[1]]}"

    memories = tuple(" ".join(map(pair_name, window)) or "null" for window in windows)

    def place_name(place: int) -> str:
        if place < n:
            return memories[place]
        old, pair, _ = dilemmas[place - n]
        return f"{memories[old]} after {pair_name(pair)}"

    def target_name(place: int, target: int) -> str:
        if place < n:
            return problem.actions[target % n_actions]
        return "keep" if target == dilemmas[place - n][0] else "record"

    record_or_keep = np.array([(new, old) for old, _, new in dilemmas], np.int64)
    return Wiring.untied(
        np.repeat([n_actions, 2], [n, len(dilemmas)]),
        spec=spec,
        size=n,
        actions=problem.actions,
        observations=problem.observations,
        memories=memories,
        option_target=np.append(first_step[:, None] + np.arange(n_actions), record_or_keep),
        step_action=np.tile(np.arange(n_actions), len(bases)),
        step_next=step_next,
        place_name=place_name,
        target_name=target_name,
    )


def longest_window(problem: Problem, most_length: int, most_windows: int) -> int:
    """The greatest length, from 0 up, whose class is within these sizes and the limit on moves."""
    moves = problem.n_actions * problem.n_observations
    most = min(most_windows, limits.CHOICE_OPTIONS // moves)
    for length in range(most_length):
        try:
            _reachable_windows(problem, length + 1, None, "the class", most)
        except InputError:
            return length
    return most_length


def _extended(window: Recent, pair: Pair, length: int) -> Recent:
    return (*window, pair)[-length:] if length else ()


def _reachable_windows(
    problem: Problem, length: int, forget: str | None, spec: str, most: int
) -> tuple[dict[Recent, _Basis], dict[_Basis, set[Pair]]]:
    """Each window that can occur with its basis, and the pairs that can follow each basis."""
    successors = cache(lambda states: _successors(problem, states))
    basis_of: dict[Recent, _Basis] = {}
    support: dict[_Basis, StateSet] = {}
    pending: dict[_Basis, None] = {}

    def reach(window: Recent, states: StateSet) -> None:
        may_forget = forget == "any" or (forget == "null" and not window)
        whole = may_forget or len(window) < length
        basis = basis_of[window] = _Basis(window if whole else window[1:], may_forget)
        if states & ~support.get(basis, 0):
            support[basis], pending[basis] = support.get(basis, 0) | states, None

    reach((), _packed(problem.start > 0))
    while pending:
        for basis in list(pending):
            del pending[basis]
            for pair, states in successors(support[basis]).items():
                reach(_extended(basis.recent, pair, length), states)
                if basis.may_forget:
                    reach(basis.recent, states)
            if len(basis_of) > most:
                raise InputError(f"{spec} has more windows than the limit of {most:,}")
    return basis_of, {basis: set(successors(states)) for basis, states in support.items()}


def _successors(problem: Problem, states: StateSet) -> dict[Pair, StateSet]:
    """Where the problem can be, and still running, after each pair that can follow `states`."""
    size = problem.n_states
    rows = (np.arange(problem.n_actions)[:, None] * size + _unpacked(states, size)).ravel()
    owner, entry = problem.transition.entries_of(rows)
    arrivals = np.unique(rows[owner] // size * size + problem.transition.columns[entry])
    arrivals = arrivals[~problem.is_terminal[arrivals % size]]
    owner, entry = problem.emission.entries_of(arrivals)
    action, state = np.divmod(arrivals[owner], size)
    pairs, pair = np.unique(
        action * problem.n_observations + problem.emission.columns[entry], return_inverse=True
    )
    reached = np.zeros((len(pairs), size), np.bool_)
    reached[pair, state] = True
    return {
        divmod(code, problem.n_observations): _packed(row)
        for code, row in zip(pairs.tolist(), reached, strict=True)
    }


def _packed(members: Bools) -> StateSet:
    return int.from_bytes(np.packbits(members, bitorder="little").tobytes(), "little")


def _unpacked(states: StateSet, size: int) -> Ints:
    packed = np.frombuffer(states.to_bytes((size + 7) // 8, "little"), np.uint8)
    return np.flatnonzero(np.unpackbits(packed, bitorder="little"))
