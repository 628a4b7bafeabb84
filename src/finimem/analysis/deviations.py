"""What each option would gain if it were chosen once, with the rule followed from then on."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from finimem.analysis.beliefs import Visits
from finimem.chains.bias import gain_and_bias
from finimem.chains.criteria import values
from finimem.chains.joint import joint_chain
from finimem.model.arrays import Floats
from finimem.model.criterion import Average, Discounted
from finimem.model.problem import Problem
from finimem.model.wiring import NOWHERE, Wiring

_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Deviation:
    """One place that occurs, with each option's advantage over the rule's own choice there.

    Attributes:
        advantages: By option, as something to maximise. Under the average criterion it is the
            change in the long-run average or, where that is nil, in the total payoff.
        best: The option to prefer.
    """

    place: int
    visits: Visits
    chances: Floats
    advantages: Floats
    best: int


class _Prospect(NamedTuple):
    """The worth of each option of a place, as [average or total, option], at the belief there."""

    place: int
    visits: Visits
    worth: Floats


def deviations(
    problem: Problem,
    wiring: Wiring,
    stated: Floats,
    visits: Mapping[int, Visits],
    criterion: Discounted | Average,
    tie: float,
) -> list[Deviation]:
    """The deviations at each memory state in `visits`, and at the update places after them.

    The weights need not be the criterion's own occupancy, so this is not the search's gradient.
    Places that share a row are one choice, and pool their visits. `stated` is NaN where the rule
    says nothing: the update after a new action is then the best one, and later choices uniform.
    Averages that differ by at most `tie` count as equal.
    """
    outlook = _Outlook(problem, wiring, stated, criterion, tie)
    by_row: dict[int, list[_Prospect]] = defaultdict(list)
    for memory, weights in visits.items():
        for prospect in outlook.prospects(memory, weights):
            by_row[int(wiring.place_row[prospect.place])].append(prospect)
    found = []
    for tied in by_row.values():
        lasting = [p for p in tied if p.visits.is_lasting] or tied
        shares = [p.visits.leading.sum() for p in lasting]
        worth = np.average([p.worth for p in lasting], axis=0, weights=shares)
        chances = outlook.choices[wiring.row_at(tied[0].place)]
        change = worth - (worth @ chances)[:, None]
        change *= abs(change) > _ROUNDING * abs(worth).max(axis=1, keepdims=True)
        advantages = np.where(abs(change[0]) > tie, change[0], change[1])
        found += [
            Deviation(p.place, p.visits, chances, advantages, _best(change, tie)) for p in tied
        ]
    return sorted(found, key=lambda deviation: deviation.place)


def _best(worth: Floats, tie: float) -> int:
    """The option with the best total among those with the best average."""
    return int(np.where(worth[0] >= worth[0].max() - tie, worth[1], -np.inf).argmax())


class _Outlook:
    """Looks one step ahead, to the rule's values from every (memory state, problem state)."""

    def __init__(
        self,
        problem: Problem,
        wiring: Wiring,
        stated: Floats,
        criterion: Discounted | Average,
        tie: float,
    ) -> None:
        self._problem, self._wiring, self._tie = problem, wiring, tie
        self._silent = np.isnan(stated)
        self.choices = np.where(self._silent, wiring.uniform_choices(), stated)
        self._reward, n, size = problem.sign * problem.reward, wiring.n_memories, problem.n_states
        rule = replace(wiring.controller(self.choices), start=np.full(n, 1 / n))
        chain = joint_chain(problem.starting_from(np.full(size, 1 / size)), rule)
        paid = chain.expected(self._reward)
        self._values = np.zeros((2, n, size))
        if isinstance(criterion, Discounted):
            self._discount = criterion.discount
            self._values[1, chain.memory, chain.state] = values(chain, paid[None], criterion)[0]
        else:
            self._discount = 1.0
            self._values[:, chain.memory, chain.state] = gain_and_bias(chain, paid)
        transition, emission = problem.transition.to_scipy(), problem.emission.to_scipy()
        blocks = [slice(a * size, (a + 1) * size) for a in range(problem.n_actions)]
        self._moves = [transition[block].T for block in blocks]
        self._signals = [emission[block].T.tocsr() for block in blocks]

    def prospects(self, memory: int, visits: Visits) -> Iterator[_Prospect]:
        """Those of a memory state, and of the update places that the rule reaches from it."""
        wiring, belief = self._wiring, visits.belief
        options, chances = wiring.options_at(memory), self.choices[wiring.row_at(memory)]
        weights = np.column_stack((belief, visits.lasting, visits.passing))
        worth = np.zeros((2, len(options)))
        for option, step in enumerate(wiring.option_target[options]):
            action = wiring.step_action[step]
            worth[1, option] = self._reward[action] @ belief
            arrivals = self._moves[action] @ weights * ~self._problem.is_terminal[:, None]
            signals = self._signals[action]
            for seen in np.flatnonzero(signals @ arrivals.sum(axis=1)):
                span = slice(*signals.indptr[seen : seen + 2])
                flow = np.zeros_like(arrivals)
                flow[signals.indices[span]] = (
                    arrivals[signals.indices[span]] * signals.data[span, None]
                )
                place = int(wiring.step_next[step, seen])
                place = memory if place == NOWHERE else place
                worth[:, option] += self._discount * self._onward(place, flow[:, 0])
                onward = Visits(*(flow[:, 1:].T * chances[option]))
                if place >= wiring.n_memories and onward.occurs:
                    # An update is made within this step, and bears only on the later ones.
                    later = self._discount * self._update_worth(place, onward.belief)
                    yield _Prospect(place, onward, later)
        yield _Prospect(memory, visits, worth)

    def _onward(self, place: int, flow: Floats) -> Floats:
        if place < self._wiring.n_memories:
            return self._values[:, place] @ flow
        worth, row = self._update_worth(place, flow), self._wiring.row_at(place)
        if self._silent[row].any():
            return worth[:, _best(worth, self._tie * flow.sum())]
        return worth @ self.choices[row]

    def _update_worth(self, place: int, flow: Floats) -> Floats:
        targets = self._wiring.option_target[self._wiring.options_at(place)]
        states = np.flatnonzero(flow)
        return self._values[:, targets[:, None], states] @ flow[states]
