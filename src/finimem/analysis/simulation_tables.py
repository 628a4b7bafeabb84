"""A rule's joint chains as the tables that the simulator walks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from finimem import limits
from finimem.analysis.simulation_kernels import CELL, Words, fill_cells
from finimem.chains.joint import JointChain
from finimem.chains.phases import Phases, answers
from finimem.model.arrays import Floats, Ints, Sparse, offsets

_SMALL_MATRIX = 2**18
_MOST_PATHS, _LONGEST_LEAP = 2**14, 16
"""Few enough paths for their table to stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class WalkTables:
    """Alias tables, one after another.

    Attributes:
        rewards: By their numbers: the plain sum over a move, and the discounted one.
        handles: Of each joint state.
        bases: Where each of the rule's tables starts in `cells`.
        moves: Draws in a step: 2 if the action and the update are drawn apart, which saves room.
        leap: A small chain without a clock has a last table of all its paths of this many steps,
            at `leap_base`. One draw from it is the same in law as that many single steps.
    """

    cells: Words
    rewards: Floats
    handles: Words
    bases: dict[str, int]
    moves: int
    leap: int
    leap_base: int


class _Moves(NamedTuple):
    """A graph, in which a row may repeat a column, and for each entry its row of `rewards`."""

    graph: Sparse
    numbers: Ints
    rewards: Floats


def walk_tables(phases: Phases, verdicts: bool, discount: float) -> WalkTables:
    chains = list(phases.chains.values())
    whole = all(map(_is_worth_assembling, chains))
    nodes = np.arange(phases.first.size) if whole else phases.first.nodes
    sink = len(nodes) if whole else max(chain.graph.height for chain in chains)
    layout = _assembled if whole else _in_halves
    tables, leap = [_with_sink(layout(chain, verdicts), sink) for chain in chains], 1
    if whole and len(chains) == 1:
        leap, paths = _longest_paths(tables[0], discount)
        tables += [paths] * (leap > 1)
    cells, handles = _alias_cells(tables)
    bases = {name: index * cells.shape[1] for index, name in enumerate(phases.chains)}
    rewards = np.concatenate([table.rewards for table in tables]).ravel()
    last = cells.size - cells.shape[1]
    return WalkTables(cells.ravel(), rewards, handles[nodes], bases, 1 if whole else 2, leap, last)


def _longest_paths(step: _Moves, discount: float) -> tuple[int, _Moves]:
    paths, steps = step, 1
    while steps < _LONGEST_LEAP and step.graph.lengths[paths.graph.columns].sum() <= _MOST_PATHS:
        graph = paths.graph
        path, entry = step.graph.entries_of(graph.columns)
        starts = offsets(step.graph.lengths[graph.columns])[graph.starts]
        weights = graph.weights[path] * step.graph.weights[entry]
        last_step = step.rewards[step.numbers[entry]] * (1, discount**steps)
        paths = _Moves(
            Sparse.adopting(starts, step.graph.columns[entry], weights, graph.width),
            np.arange(len(path)),
            paths.rewards[paths.numbers[path]] + last_step,
        )
        steps += 1
    return steps, paths


def _alias_cells(tables: list[_Moves]) -> tuple[Words, Words]:
    """The words of each table, and the nodes' handles, which all the tables share."""
    longest = np.max([table.graph.lengths for table in tables], axis=0)
    sizes = 2 ** np.ceil(np.log2(longest)).astype(np.int64)
    firsts = offsets(sizes)
    limits.require_within(
        int(firsts[-1]) * len(tables), 2 * limits.TABLE_ENTRIES, "transitions to simulate"
    )
    handles = ((CELL * firsts[:-1] << 32) | CELL * (sizes - 1)).astype(np.uint64)
    cells = np.zeros((len(tables), CELL * firsts[-1]), np.uint64)
    mass, stack, before = np.empty(sizes.max()), np.empty(sizes.max(), np.int64), 0
    for (graph, numbers, rewards), words in zip(tables, cells, strict=True):
        fill_cells(
            graph, before + numbers, handles, sizes, words, words.view(np.uint32), mass, stack
        )
        before += len(rewards)
    return cells, handles


def _is_worth_assembling(chain: JointChain) -> bool:
    graph = chain.graph
    paths = graph.lengths[graph.columns[graph.entries_of(chain.nodes)[1]]].sum()
    return bool(paths <= max(_SMALL_MATRIX, 2 * len(graph.columns)))


def _in_halves(chain: JointChain, verdicts: bool) -> _Moves:
    """The chain's own graph, where the first half of a step pays."""
    graph = chain.graph
    choice, paid = _choices(chain, verdicts)
    rewards, numbers = _numbered(paid)
    by_entry = np.zeros(len(graph.columns), np.int64)
    by_entry[graph.entries_of(chain.nodes)[1]] = numbers[choice]
    return _Moves(graph, by_entry, rewards)


def _assembled(chain: JointChain, verdicts: bool) -> _Moves:
    """Whole steps, kept apart by action, with one more column for the probability that ends."""
    graph, size = chain.graph, chain.size
    choice, paid = _choices(chain, verdicts)
    acted = graph.entries_of(chain.nodes)[1]
    path, updated = graph.entries_of(graph.columns[acted])
    ended = np.flatnonzero(graph.lengths[graph.columns[acted]] == 0)
    merged = Sparse.from_entries(
        choice[np.append(path, ended)],
        np.append(np.searchsorted(chain.nodes, graph.columns[updated]), np.full(len(ended), size)),
        np.append(graph.weights[acted][path] * graph.weights[updated], graph.weights[acted][ended]),
        (len(paid), size + 1),
    )
    starts = merged.starts[offsets(chain.controller.act.lengths[chain.memory])]
    rewards, numbers = _numbered(paid)
    return _Moves(merged._replace(starts=starts), numbers[merged.rows], rewards)


def _choices(chain: JointChain, verdicts: bool) -> tuple[Ints, Floats]:
    """A choice is a joint state with one of its actions. Returns the choice behind each entry of
    the joint states' rows, which the graph lists in this order, and each choice's payoff."""
    problem, act = chain.problem, chain.controller.act
    owner, entry = act.entries_of(chain.memory)
    action, state = act.columns[entry], chain.state[owner]
    outcomes = problem.transition.lengths[action * problem.n_states + state]
    choice = np.repeat(np.arange(len(owner)), outcomes * ~problem.is_terminal[state])
    return choice, problem.reward[answers(chain)[owner] if verdicts else action, state]


def _numbered(payoffs: Floats) -> tuple[Floats, Ints]:
    """Rows of rewards, of which the first pays nothing, and the row of each payoff."""
    distinct, numbers = np.unique(payoffs, return_inverse=True)
    return np.append(0.0, distinct)[:, None].repeat(2, axis=1), numbers + 1


def _with_sink(moves: _Moves, sink: int) -> _Moves:
    """Rows up to `sink`, where each row without entries leads."""
    graph = moves.graph
    lengths = np.pad(graph.lengths, (0, sink + 1 - graph.height))
    gaps = offsets(lengths)[:-1][lengths == 0]
    columns, weights = np.insert(graph.columns, gaps, sink), np.insert(graph.weights, gaps, 1.0)
    filled = Sparse.adopting(offsets(lengths.clip(min=1)), columns, weights, sink + 1)
    return _Moves(filled, np.insert(moves.numbers, gaps, 0), moves.rewards)
