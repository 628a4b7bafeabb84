"""Rewards that depend on how a step turns out."""

from dataclasses import dataclass

import numpy as np

from finimem.model.arrays import ArrayRecord, Floats, Ints, Sparse, frozen


@dataclass(frozen=True, eq=False)
class Payoffs(ArrayRecord):
    """R(action, state, next state, observation), without a table of that size.

    Entry k of the problem's transition table pays `table[kind[k], observation]`. The table has
    one column if no payoff depends on the observation.
    """

    kind: Ints
    table: Floats

    def __post_init__(self) -> None:
        used, kind = np.unique(self.kind, return_inverse=True)
        table = np.asarray(self.table, np.float64)[used]
        if (table == table[:, :1]).all():
            table = table[:, :1]
        table, merged = np.unique(table, axis=0, return_inverse=True)
        self._set("kind", frozen(merged.ravel()[kind], np.int64))
        self._set("table", frozen(table))

    def constant(self, transition: Sparse) -> Floats | None:
        """The payoff for each row of `transition`, if the outcome never matters."""
        first = self.kind[transition.starts[:-1]]
        if self.table.shape[1] == 1 and (self.kind == first[transition.rows]).all():
            return frozen(self.table[first, 0])
        return None

    def expected(self, transition: Sparse, emission: Sparse) -> Floats:
        """The expected payoff for each row of `transition`."""
        if self.table.shape[1] == 1:
            return transition.row_sums(transition.weights * self.table[self.kind, 0])
        arrival = transition.rows // transition.width * transition.width + transition.columns
        pairs, pair = np.unique(self.kind * emission.height + arrival, return_inverse=True)
        kinds, arrivals = np.divmod(pairs, emission.height)
        owner, entry = emission.entries_of(arrivals)
        paid = emission.weights[entry] * self.table[kinds[owner], emission.columns[entry]]
        return transition.row_sums(transition.weights * np.bincount(owner, paid)[pair])
