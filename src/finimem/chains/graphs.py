"""Kernels that build a chain's graph and order it."""

import numpy as np
from numpy.typing import NDArray

from finimem.jit import kernel
from finimem.model.arrays import Bools, Floats, Ints, Sparse

NEEDS_ROOM = -1
FINISHED = -2


@kernel
def explore(
    transition: Sparse,
    emission: Sparse,
    terminal: Bools,
    act: Sparse,
    update: Sparse,
    twin: Ints,
    number: NDArray[np.int32],
    latest: Ints,
    codes: Ints,
    starts: Ints,
    columns: Ints,
    weights: Floats,
    progress: Ints,
) -> int:
    """Extend the graph of the joint chain, breadth first, from the nodes found so far.

    A node is (memory n, state s), with code n·S + s, or half a step later (branch k, next state
    s'), with code (N + k)·S + s'. Keeping the halves apart makes the graph the sum of the
    problem's tables rather than their product. Branch k uses the nodes of `twin[k]`, which has
    the same future. Nodes in terminal states have no edges.

    `number[code]` is 1 + the node's index, or 0. `progress` holds the numbers of nodes found and
    finished. `latest` is the newest edge to each memory state, which observations that lead there
    share. Returns FINISHED, NEEDS_ROOM, or the row of `update` that is undefined but needed.
    """
    n_states, n_memories = transition.width, len(act.starts) - 1
    found, entries = progress[0], starts[progress[1]]
    while progress[1] < found:
        node = progress[1]
        owner, state = divmod(codes[node], n_states)
        deciding = owner < n_memories
        table = transition if deciding else emission
        first = act.starts[owner] if deciding else owner - n_memories
        last = act.starts[owner + 1] if deciding else first + 1
        for branch in range(first, first if terminal[state] else last):
            row = act.columns[branch] * n_states + state
            for entry in range(table.starts[row], table.starts[row + 1]):
                outcome = table.columns[entry]
                moves = branch * emission.width + outcome
                low, high = (0, 1) if deciding else (update.starts[moves], update.starts[moves + 1])
                if low == high:
                    return int(moves)
                if entries + high - low > len(columns) or found + high - low > len(codes):
                    progress[0] = found
                    return NEEDS_ROOM
                for move in range(low, high):
                    if deciding:
                        code = (n_memories + twin[branch]) * n_states + outcome
                        weight = act.weights[branch]
                    else:
                        target, weight = update.columns[move], update.weights[move]
                        if latest[target] >= starts[node]:
                            weights[latest[target]] += weight * table.weights[entry]
                            continue
                        code, latest[target] = target * n_states + state, entries
                    if number[code] == 0:
                        codes[found] = code
                        found += 1
                        number[code] = found
                    columns[entries] = number[code] - 1
                    weights[entries] = weight * table.weights[entry]
                    entries += 1
        starts[node + 1] = entries
        progress[1] = node + 1
    progress[0] = found
    return FINISHED


@kernel
def order_components(starts: Ints, columns: Ints, order: Ints, bounds: Ints, work: Ints) -> int:
    """Tarjan's strongly connected components, each listed after all those that it leads to.

    Component c is `order[bounds[c] : bounds[c + 1]]`, in the order in which the search left its
    nodes, which suits Gauss-Seidel sweeps. SciPy's routine gives neither order. `work` is five
    zeroed rows. Returns the number of components.
    """
    size = len(order)
    entered, lowest, cursor, path, waiting = work[0], work[1], work[2], work[3], work[4]
    clock = n_waiting = n_ordered = n_components = 0
    bounds[0] = 0
    for root in range(size):
        depth = 0 if entered[root] == 0 else -1
        path[0] = root
        while depth >= 0:
            node = path[depth]
            if entered[node] == 0:
                clock += 1
                entered[node] = lowest[node] = clock
                cursor[node] = starts[node]
            entry, low = cursor[node], lowest[node]
            while entry < starts[node + 1] and entered[np.uint64(columns[entry])] != 0:
                low = min(low, lowest[np.uint64(columns[entry])])
                entry += 1
            cursor[node], lowest[node] = entry, low
            if entry < starts[node + 1]:
                depth += 1
                path[depth] = columns[entry]
                continue
            depth -= 1
            waiting[n_waiting] = node
            n_waiting += 1
            if low == entered[node]:
                first = n_waiting - 1
                while first > 0 and entered[waiting[first - 1]] > low:
                    first -= 1
                for position in range(first, n_waiting):
                    order[n_ordered] = waiting[position]
                    lowest[waiting[position]] = size + 1
                    n_ordered += 1
                n_waiting = first
                n_components += 1
                bounds[n_components] = n_ordered
    return n_components


@kernel
def permute(
    matrix: Sparse, order: Ints, position: Ints, starts: Ints, columns: Ints, weights: Floats
) -> None:
    """Renumber the nodes so that `order[i]` becomes i."""
    for new in range(len(order)):
        position[order[new]] = new
    entries = starts[0] = 0
    for new in range(len(order)):
        for entry in range(matrix.starts[order[new]], matrix.starts[order[new] + 1]):
            columns[entries] = position[np.uint64(matrix.columns[np.uint64(entry)])]
            weights[entries] = matrix.weights[np.uint64(entry)]
            entries += 1
        starts[new + 1] = entries
