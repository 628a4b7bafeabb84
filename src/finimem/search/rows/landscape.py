"""The value of a memory class on a problem, as a function of its choices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from finimem import limits
from finimem.chains.acceleration import history_rows
from finimem.model.arrays import Bools, Floats, Ints, offsets, spans
from finimem.model.wiring import Wiring
from finimem.search.dynamics import HIGH, LOW, OBSERVATION, Dynamics, reward_range
from finimem.search.rows.climbing import CHOICE_VECTORS, PAIRS, Plan, climb
from finimem.search.rows.records import Layout, Objective, Workspace

_LARGEST_DENSE = 1500
_CACHED = 20_000
"""Joint states whose vectors, with the accelerator's history, still fit in a cache."""
_WINDOW = 6
_AMPLE = 1e14


@dataclass(frozen=True, eq=False)
class Landscape:
    """The kernels' inputs for one class on one problem. It can be sent to another process.

    Attributes:
        patience: The number of steps that matter, about 1 / (1 − discount).
    """

    dynamics: Dynamics
    layout: Layout
    row_starts: Ints
    fixed: Floats
    reward_range: float
    patience: float

    @property
    def n_choices(self) -> int:
        return len(self.fixed)

    @property
    def size(self) -> int:
        return len(self.layout.start)

    @property
    def is_exact(self) -> bool:
        """Whether chains are eliminated, which is accurate however near 1 the discount is."""
        return self.layout.reach.size > 0

    @property
    def assessment_cost(self) -> float:
        """The work of one round of a climb, if the chain mixes well."""
        layout = self.layout
        return (
            3 * layout.sweep_cost + layout.elimination_cost
            if self.is_exact
            else 12 * layout.sweep_cost
        )

    @property
    def finishing_cost(self) -> float:
        """The work of removing dust from a winner and evaluating it, if the chain mixes slowly."""
        slowness = 1 if self.is_exact else np.clip(np.sqrt(self.patience / 20), 1, 10)
        return float(25 * slowness * self.assessment_cost)

    def by_row(self, reduce: np.ufunc, values: Floats) -> Floats:
        """Each row's sum or maximum, repeated for every choice in the row."""
        reduced = reduce.reduceat(values, self.row_starts[:-1], axis=-1)
        return np.repeat(reduced, np.diff(self.row_starts), axis=-1)

    def normalised(self, weights: Floats) -> Floats:
        """Choices in proportion to `weights`, except in frozen rows."""
        return np.where(np.isnan(self.fixed), weights / self.by_row(np.add, weights), self.fixed)

    def plan(self, objective: Objective, **settings: Any) -> Plan:
        """A way to climb that does nothing but evaluate, except as `settings` say."""
        idle = Plan(
            rounds=0,
            stride=1.0,
            reduction=0.5,
            dust=0.02 * objective.leak,
            deterministic=False,
            refinements=0,
            tolerance=1e-5,
            span=self.reward_range / objective.leak,
        )
        return idle._replace(**settings)

    def workspace(self, steps: int, allowance: float = 0.0, stop: Bools | None = None) -> Workspace:
        """Fresh arrays, with room for a horizon of `steps`, for `allowance` of climbing."""
        size, n_states = len(self.layout.start), len(self.dynamics.start)
        n_steps, dense = len(self.layout.step_action), size * self.is_exact
        return Workspace(
            values=np.zeros(size),
            visits=np.zeros(size),
            advantage=np.empty(self.n_choices),
            spread=np.empty(self.n_choices),
            step_values=np.empty((n_steps, n_states)),
            step_visits=np.empty((n_steps, n_states)),
            active=np.empty(n_steps, np.bool_),
            by_state=np.empty((3, n_states)),
            by_joint=np.empty((2, size)),
            by_choice=np.zeros((CHOICE_VECTORS, self.n_choices)),
            pairs=np.empty((2, PAIRS)),
            levels=np.empty((2, self.layout.island.max() + 1)),
            history=np.zeros((history_rows(_WINDOW), size - dense)),
            timeline=np.empty((max(steps + 1, n_steps * self.is_exact), size)),
            matrix=np.empty((dense, dense + 1)),
            left=np.array([allowance], np.float64),
            stop=np.zeros(1, np.bool_) if stop is None else stop,
        )

    def assess(self, objective: Objective, choices: Floats, work: Workspace) -> float:
        """The value of `choices`, with their occupancy and advantages left in `work`."""
        unhurried = work._replace(left=np.array([_AMPLE]), stop=np.zeros(1, np.bool_))
        value = self.climb(objective, self.plan(objective, tolerance=0.0), choices[None], unhurried)
        work.left[0] -= _AMPLE - unhurried.left[0]
        return float(value[0])

    def climb(
        self,
        objective: Objective,
        plan: Plan,
        starts: Floats,
        work: Workspace,
        rows: Ints | None = None,
    ) -> Floats:
        """Improve each start in place, in the free rows or only in `rows`, and give the values."""
        layout = self.layout if rows is None else self.layout._replace(free_rows=rows)
        values = np.full(len(starts), -np.inf)
        climb(self.dynamics, layout, objective, plan, starts, values, work)
        return values


def landscape_of(dynamics: Dynamics, wiring: Wiring, patience: float) -> Landscape:
    n_states, n_steps = len(dynamics.start), len(wiring.step_action)
    limits.require_within(n_steps * n_states, limits.SEARCH_VALUES, f"values in {wiring.spec}")
    low, high, n_edges = _ranges(dynamics, wiring)
    starts = offsets(high[: wiring.n_memories] - low[: wiring.n_memories])
    size, option_counts = int(starts[-1]), np.diff(wiring.option_starts)
    limits.require_within(size, limits.SEARCH_VALUES // 10, f"joint states in {wiring.spec}")

    per_action = (len(dynamics.transition.weights) + len(dynamics.emission) / 5) / len(
        dynamics.reward
    )
    choosing = option_counts @ (3 + (high - low) / 6)
    sweep = 60 + n_steps * (per_action + 2 * n_states) * 0.6 + 5 * n_edges + choosing / 2
    sweep += size * (4 if size < _CACHED else 14)
    low, high = low[: wiring.n_memories], high[: wiring.n_memories]
    assembly = option_counts[: wiring.n_memories] @ (high - low) * (3 + size / 8) / 2
    elimination = assembly + size**3 / 40 + 2 * size**2 + 30 * size
    sweeps_saved = 4 + 2 * np.sqrt(patience)
    eliminate = size <= _LARGEST_DENSE and elimination < sweeps_saved * sweep

    base = starts[:-1] - low
    start = np.zeros(size)
    start[: starts[1]] = dynamics.start[low[0] : high[0]]
    reach, island = np.empty((0, 0, 0)), np.zeros(n_states, np.int64)
    if eliminate:
        state = np.arange(size) - np.repeat(base, high - low)
        reach = dynamics.transition.to_dense().take(state, axis=1).reshape(-1, n_states, size)
        island = _islands(dynamics) if patience > 1e4 else island
    free = np.flatnonzero(wiring.is_free)
    layout = Layout(
        option_starts=wiring.option_starts.astype(np.int64),
        option_target=wiring.option_target.astype(np.int64),
        first_choice=wiring.row_starts[wiring.place_row],
        step_action=wiring.step_action.astype(np.int64),
        step_next=wiring.step_next.astype(np.int64, order="C"),
        low=low,
        high=high,
        base=base,
        start=start,
        free_rows=np.column_stack((wiring.row_starts[free], wiring.row_starts[free + 1])),
        island=island,
        reach=reach,
        sweep_cost=float(sweep),
        elimination_cost=float(elimination + 200 + 15 * len(wiring.fixed) + 40 * wiring.n_places),
    )
    return Landscape(
        dynamics, layout, wiring.row_starts, wiring.fixed, reward_range(dynamics), patience
    )


def _ranges(dynamics: Dynamics, wiring: Wiring) -> tuple[Ints, Ints, int]:
    """The problem states that each place can meet, as a range; and the edges from steps."""
    first = dynamics.signal_starts[wiring.step_action]
    counts = dynamics.signal_starts[wiring.step_action + 1] - first
    signals = dynamics.signals[spans(first, counts)]
    place = wiring.step_next[np.repeat(np.arange(len(first)), counts), signals[:, OBSERVATION]]
    signals, place = signals[place >= 0], place[place >= 0]
    low, high = np.full(wiring.n_places, len(dynamics.start)), np.zeros(wiring.n_places, np.int64)
    support = np.flatnonzero(dynamics.start)
    low[0], high[0] = support[0], support[-1] + 1
    np.minimum.at(low, place, signals[:, LOW])
    np.maximum.at(high, place, signals[:, HIGH])
    updates = slice(wiring.option_starts[wiring.n_memories], None)
    np.minimum.at(low, wiring.option_target[updates], low[wiring.option_place[updates]])
    np.maximum.at(high, wiring.option_target[updates], high[wiring.option_place[updates]])
    return np.minimum(low, high), high, len(place)


def _islands(dynamics: Dynamics) -> Ints:
    from scipy.sparse.csgraph import connected_components

    size = len(dynamics.start)
    links = dynamics.transition.to_dense().reshape(-1, size, size).sum(axis=0) > 0
    island = connected_components(links, directed=False)[1].astype(np.int64) + 1
    return np.where(np.isin(island, island[dynamics.ending.any(axis=0)]), 0, island)
