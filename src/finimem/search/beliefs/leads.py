"""Following the upper bound's optimism, which finds what the graph's own trials overlook."""

from finimem.jit import kernel
from finimem.model.arrays import Floats, Ints
from finimem.search.beliefs.improvements import offer
from finimem.search.beliefs.nodes import Nodes
from finimem.search.beliefs.points import CHILD, MASS, Points, belief_of
from finimem.search.beliefs.shelves import Shelves
from finimem.search.beliefs.space import Space, drawn, links_of


@kernel
def follow_lead(
    space: Space,
    nodes: Nodes,
    shelves: Shelves,
    points: Points,
    draws: Floats,
    price: float,
    path: Ints,
) -> None:
    """Take the bound's best actions from the start, then offer a node for each point, last first."""
    depth = path[0] = 0
    chances = nodes.by_state[3]
    while depth < len(draws):
        point, action = path[depth], 0
        for other in range(points.bounds.shape[1]):
            if points.bounds[point, other] > points.bounds[point, action]:
                action = other
        slot, (first, end) = (
            points.first_slot[point, action],
            links_of(space, points.block[point], action),
        )
        if slot < 0:
            break
        for link in range(end - first):
            chances[link] = points.terms[slot + link, MASS] * (
                points.pointers[slot + link, CHILD] >= 0
            )
        link = drawn(chances[: end - first], draws[depth])
        if link < 0:
            break
        depth += 1
        path[depth] = points.pointers[slot + link, CHILD]
    for step in range(depth, -1, -1):
        offer(space, nodes, shelves, points.block[path[step]], belief_of(points, path[step]), price)
