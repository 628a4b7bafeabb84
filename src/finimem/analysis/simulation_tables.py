"""A rule's joint chains as the tables that the simulator walks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from finimem import limits
from finimem.analysis.simulation_kernels import CELL, Words, fill_cells
from finimem.chains.joint import JointChain
from finimem.chains.phases import Phases, scored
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
    tables, leap = [], 1
    for chain in chains:
        graph = _with_sink(_assembled(chain) if whole else chain.graph, sink)
        rewards = np.zeros((sink + 1, 2))
        rewards[nodes] = scored(chain, chain.problem.reward, verdicts)[:, None]
        tables.append(_Moves(graph, graph.rows, rewards))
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
        last_step = step.rewards[graph.columns[path]] * (1, discount**steps)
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


def _assembled(chain: JointChain) -> Sparse:
    """The one-step matrix, with one more column for the probability that ends."""
    graph, size = chain.graph, chain.size
    source, acted = graph.entries_of(chain.nodes)
    path, updated = graph.entries_of(graph.columns[acted])
    return _joined(
        (source[path], np.arange(size)),
        (np.searchsorted(chain.nodes, graph.columns[updated]), np.full(size, size)),
        (graph.weights[acted][path] * graph.weights[updated], chain.ending),
        (size, size + 1),
    )


def _with_sink(graph: Sparse, sink: int) -> Sparse:
    """Rows up to `sink`, where each row without entries leads."""
    ended = np.flatnonzero(np.pad(graph.lengths, (0, sink + 1 - graph.height)) == 0)
    return _joined(
        (graph.rows, ended),
        (graph.columns, np.full(len(ended), sink)),
        (graph.weights, np.ones(len(ended))),
        (sink + 1, sink + 1),
    )


def _joined(
    rows: tuple[Ints, Ints],
    columns: tuple[Ints, Ints],
    weights: tuple[Floats, Floats],
    shape: tuple[int, int],
) -> Sparse:
    return Sparse.from_entries(np.append(*rows), np.append(*columns), np.append(*weights), shape)
