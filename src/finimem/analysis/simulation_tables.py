"""A rule's joint chains as the tables that the simulator walks."""

from dataclasses import dataclass

import numpy as np

from finimem import limits
from finimem.analysis.simulation_kernels import CELL, REWARD, Words, fill_cells
from finimem.chains.joint import JointChain
from finimem.chains.phases import Phases, scored
from finimem.model.arrays import Floats, Ints, Sparse, offsets

_SMALL_MATRIX = 2**18


@dataclass(frozen=True, eq=False)
class WalkTables:
    """Alias tables, one after another for the tables of a clocked rule.

    Attributes:
        bases: Where each of the rule's tables starts in `cells`.
        handles: Of each joint state.
        moves: Draws in a step: 2 if the action and the update are drawn apart, which saves room.
    """

    cells: Words
    bases: dict[str, int]
    handles: Words
    moves: int


def walk_tables(phases: Phases, verdicts: bool) -> WalkTables:
    chains = list(phases.chains.values())
    whole = all(map(_is_worth_assembling, chains))
    nodes = np.arange(phases.first.size) if whole else phases.first.nodes
    sink = len(nodes) if whole else max(chain.graph.height for chain in chains)
    graphs = [_with_sink(_assembled(chain) if whole else chain.graph, sink) for chain in chains]
    longest = np.max([graph.lengths for graph in graphs], axis=0)
    sizes = 2 ** np.ceil(np.log2(longest)).astype(np.int64)
    firsts = offsets(sizes)
    limits.require_within(
        int(firsts[-1]) * len(graphs), 2 * limits.TABLE_ENTRIES, "transitions to simulate"
    )
    handles = ((CELL * firsts[:-1] << 32) | CELL * (sizes - 1)).astype(np.uint64)
    cells = np.zeros((len(graphs), CELL * firsts[-1]), np.uint64)
    mass, stack = np.empty(sizes.max()), np.empty(sizes.max(), np.int64)
    for chain, graph, table in zip(chains, graphs, cells, strict=True):
        fill_cells(graph, handles, sizes, table, mass, stack)
        reward = np.zeros(sink + 1)
        reward[nodes] = scored(chain, chain.problem.reward, verdicts)
        table.view(np.float64)[REWARD::CELL] = np.repeat(reward, sizes)
    bases = {name: index * cells.shape[1] for index, name in enumerate(phases.chains)}
    return WalkTables(cells.ravel(), bases, handles[nodes], 1 if whole else 2)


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
