"""Merging the nodes of a deterministic controller that never disagree where it matters."""

import numpy as np

from finimem.jit import kernel, subroutine
from finimem.model.arrays import Ints

UNUSED = -1


def folded(action: Ints, successor: Ints, root: int) -> tuple[Ints, Ints]:
    """A controller that behaves the same and is often smaller. It starts in node 0.

    A successor of UNUSED is a move that never occurs, and may become anything. The smallest such
    controller is hard to find, so nodes are merged greedily, in order of their numbers.
    """
    table, size = successor.astype(np.int64, order="C"), len(action)
    leader = np.arange(size)
    log = np.empty((2, size * (table.shape[1] + 1) + 1, 2), np.int64)
    _merge(action.astype(np.int64), table, leader, log[0], log[1])
    while (leader != leader[leader]).any():
        leader = leader[leader]
    kept = np.unique(leader)
    kept = np.append(leader[root], kept[kept != leader[root]])
    position = np.full(size + 1, UNUSED)
    position[kept] = np.arange(len(kept))
    return action[kept], position[np.append(leader, size)[table[kept]]]


@kernel
def _merge(action: Ints, table: Ints, leader: Ints, pending: Ints, undo: Ints) -> None:
    for node in range(len(action)):
        for other in range(node):
            if leader[node] != node:
                break
            if leader[other] == other and action[other] == action[node]:
                pending[0, 0], pending[0, 1] = other, node
                _try_joining(action, table, leader, pending, undo)


@subroutine
def _try_joining(action: Ints, table: Ints, leader: Ints, pending: Ints, undo: Ints) -> None:
    """Merge the first pending pair and all that this forces, or undo it at a conflict."""
    n_pending, done, n_changes = 1, 0, 0
    while done < n_pending:
        first, second = pending[done, 0], pending[done, 1]
        done += 1
        while leader[first] != first:
            first = leader[first]
        while leader[second] != second:
            second = leader[second]
        if first == second:
            continue
        if action[first] != action[second]:
            for change in range(n_changes):
                if undo[change, 1] < 0:
                    leader[undo[change, 0]] = undo[change, 0]
                else:
                    table[undo[change, 0], undo[change, 1]] = UNUSED
            return
        first, second = min(first, second), max(first, second)
        leader[second], undo[n_changes, 0], undo[n_changes, 1] = first, second, -1
        n_changes += 1
        for seen in range(table.shape[1]):
            if table[second, seen] == UNUSED:
                continue
            if table[first, seen] == UNUSED:
                table[first, seen] = table[second, seen]
                undo[n_changes, 0], undo[n_changes, 1] = first, seen
                n_changes += 1
            else:
                pending[n_pending, 0], pending[n_pending, 1] = (
                    table[first, seen],
                    table[second, seen],
                )
                n_pending += 1
