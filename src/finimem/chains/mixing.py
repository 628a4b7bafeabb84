"""How long a chain takes to settle."""

import numpy as np

from finimem.chains.criteria import limit_occupancy
from finimem.chains.joint import JointChain
from finimem.chains.stretches import Stretch
from finimem.model.arrays import Floats

SETTLED = 0.01
"""The distance from the limit, in total variation, at which a chain counts as settled."""
_LARGEST_DENSE, _MOST_DOUBLINGS = 600, 1000
_MOST_WORK = 3e8


def mixing_time(chain: JointChain) -> float | None:
    """The steps until the law of the joint state is near its limit; None if too many to find.

    A periodic chain never settles, so this counts for the chain that stands still half the time,
    and halves the count.
    """
    share = limit_occupancy(chain)[0]
    limit, law = np.append(share, max(1 - share.sum(), 0)), np.append(chain.start, 0.0)

    def settled(law: Floats) -> bool:
        return bool(np.abs(law - limit).sum() / 2 <= SETTLED)

    if chain.size > _LARGEST_DENSE:
        backwards = chain.matrix.T
        for steps in range(int(_MOST_WORK / (backwards.nnz + 10_000))):
            if settled(law):
                return steps / 2
            law = (law + np.append(backwards @ law[:-1], law[-1] + chain.ending @ law[:-1])) / 2
        return None
    lazy = (chain.closed_matrix() + np.eye(len(law))) / 2
    powers = [Stretch(lazy, np.empty((len(law), 0)))]
    while not settled(law @ powers[-1].transition):
        if len(powers) > _MOST_DOUBLINGS:
            return None
        powers.append(powers[-1].then(powers[-1]))
    steps = int(not settled(law))
    for exponent, power in reversed(list(enumerate(powers))):
        if not settled(later := law @ power.transition):
            law, steps = later, steps + 2**exponent
    return steps / 2
