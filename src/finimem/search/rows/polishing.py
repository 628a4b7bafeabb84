"""From the best rule found to the one returned: precise, free of dust, and simple."""

import numpy as np

from finimem.model.arrays import Bools, Floats, Ints
from finimem.search.rows.landscape import Landscape
from finimem.search.rows.records import Objective
from finimem.search.rows.stages import Stages

_TIE = 1e-10
"""Rules whose values differ by less than this share are equally good."""
_HASTE = 1e-4
"""The share of the rewards' range that a long-run rule may give up in order to settle sooner."""
_NUDGE = 0.02
_VISIBLE = 1e-3


class Polisher:
    """Improves one rule within an allowance of work.

    Attributes:
        ridge: Whether it met other rules nearby that are just as good.
    """

    def __init__(
        self, landscape: Landscape, stages: Stages, choices: Floats, allowance: float, stop: Bools
    ) -> None:
        self._landscape, self._stages = landscape, stages
        self._work = landscape.workspace(stages.steps, allowance, stop)
        self._rows = landscape.layout.free_rows
        self._objective, self._slack = stages.ladder[-1], 0.0
        self.choices, self.score, self.ridge = choices, self._score(choices), False

    def polish(self) -> Floats:
        if self._stages.judge in self._stages.ladder:
            self._accept(self.refitted(self.choices, self._objective), 0.0)
        else:
            self._hasten()
        self._sweep_dust()
        self._simplify()
        self._sweep_dust()
        self.ridge = self._stages.judge in self._stages.ladder and (self.ridge or self._can_slide())
        return self.choices

    def refitted(self, choices: Floats, objective: Objective, rows: Ints | None = None) -> Floats:
        """The nearest optimum, to full precision if the allowance lets it."""
        landscape, start = self._landscape, choices[None].copy()
        cost = 5 * objective.steps * landscape.layout.sweep_cost or 3 * landscape.assessment_cost
        count = int(min(self._left() / cost / 3, 300))
        plan = landscape.plan(
            objective, rounds=min(count, 60), stride=0.5, reduction=0.05, tolerance=1e-13
        )
        plan = plan._replace(refinements=count)
        landscape.climb(objective, plan, start, self._work, rows)
        return start.reshape(-1)

    def _left(self) -> float:
        return 0.0 if self._work.is_over else float(self._work.left[0])

    def _score(self, choices: Floats) -> float:
        return self._stages.factor * self._landscape.assess(self._stages.judge, choices, self._work)

    @property
    def _tie(self) -> float:
        return self._slack + _TIE * (abs(self.score) + 1e-3 * self._landscape.reward_range)

    def _accept(self, choices: Floats, loss: float) -> bool:
        score = self._score(choices)
        if accepted := score >= self.score - loss:
            self.choices, self.score = choices, score
        return accepted

    def _hasten(self) -> None:
        """A long-run supremum needs ever rarer moves; prefer a rule that nearly attains it.

        A rule made for less patience wins if it gains far more early on than it loses in the end.
        """
        self._accept(self.refitted(self.choices, self._objective), 0.0)
        self._sweep_dust()
        landscape, best, score = self._landscape, self.choices, self.score
        for objective in self._stages.ladder[:-1]:
            if not self._left():
                break
            trials = [
                self.refitted(landscape.normalised(best**power), objective) for power in (1, 0.5)
            ]
            trial = max(trials, key=self._score)
            loss = score - self._score(trial)
            early = [landscape.assess(objective, rule, self._work) for rule in (best, trial)]
            if loss < min(
                _HASTE * landscape.reward_range, (early[1] - early[0]) * objective.leak / 10
            ):
                self.choices, self.score, self._objective = trial, score - loss, objective
                self._slack = max(loss / 20, 0.0)
                break

    def _dusted(self, choices: Floats, least: float) -> Floats:
        kept = choices >= np.minimum(least, self._landscape.by_row(np.maximum, choices))
        return self._landscape.normalised(choices * kept)

    def _sweep_dust(self) -> None:
        """Drop every small probability that makes no difference, and settle unvisited rows."""
        landscape = self._landscape
        for least in (1e-2, 1e-4, 1e-7, 1e-11):
            trial = self._dusted(self.choices, least)
            if not (trial < self.choices / 2).any() or self._accept(trial, self._tie):
                break
        # Fresh arrays, since a warm start leaves traces of mass on states no longer reached.
        work = landscape.workspace(self._stages.steps)
        landscape.assess(self._objective, self.choices, work)
        idle = landscape.by_row(np.add, work.spread) < 1e-25 * landscape.reward_range
        if (idle & (self.choices % 1 > 0)).any():
            tilted = self.choices - 1e-9 * np.arange(landscape.n_choices) / landscape.n_choices
            likeliest = tilted == landscape.by_row(np.maximum, tilted)
            self._accept(landscape.normalised(np.where(idle, likeliest, self.choices)), self._tie)

    def _simplify(self) -> None:
        """Row by row, give up the last option that other rows can make up for.

        The order is fixed, so neighbouring problems get the same member of a ridge.
        """
        if not (self.choices % 1 > 0).any():
            return
        movable, tied = np.ones(len(self._rows), np.bool_), self._tied_options()
        for row, (first, end) in enumerate(self._rows.tolist()):
            for option in first + np.flatnonzero(self.choices[first:end])[::-1]:
                if not self._left():
                    return
                trial = self.choices.copy()
                if trial[option] == 1:
                    trial[first:option] = tied[first:option] & (tied[first:option].cumsum() == 1)
                trial[option] = 0
                remaining = np.count_nonzero(trial[first:end])
                if remaining and self.choices[option]:
                    movable[row] = remaining > 1
                    self._give_up(option, trial, self._rows[movable])
            movable[row] = np.count_nonzero(self.choices[first:end]) > 1

    def _give_up(self, option: int, weights: Floats, movable: Ints) -> None:
        """Move to `weights`, which lack the option, if the movable rows can keep the value."""
        trial, visible = self._landscape.normalised(weights), self.choices[option] > _VISIBLE
        if self._accept(trial, self._tie):
            return
        # The far end of a ridge can take several climbs to reach.
        shortfall = self.score - self._score(trial)
        while shortfall > self._tie and self._left():
            trial = self.refitted(trial, self._objective, movable)
            before, shortfall = shortfall, self.score - self._score(trial)
            if shortfall > 0.99 * before:
                break
        trial = self._dusted(trial, 1e-5 * self._objective.leak)
        simpler = np.count_nonzero(trial % 1) <= np.count_nonzero(self.choices % 1)
        if trial[option] == 0 and simpler and self._accept(trial, self._tie):
            self.ridge |= bool(visible)

    def _tied_options(self) -> Bools:
        """Unused options that differ from those in use, yet are as good to first order."""
        self._landscape.assess(self._objective, self.choices, self._work)
        advantage, spread = self._work.advantage, self._work.spread
        unused = (self.choices == 0) & np.isnan(self._landscape.fixed)
        tied: Bools = unused & (np.abs(advantage) < 1e-4 * spread) & (spread > self._tie)
        return tied

    def _can_slide(self) -> bool:
        """Whether an unused option can come in at no loss, once the random rows adjust."""
        landscape, choices = self._landscape, self.choices
        if not (choices % 1 > 0).any():
            return False
        for option in np.flatnonzero(self._tied_options())[:3]:
            trial = choices.copy()
            trial[option] = min(_NUDGE, _rarest(choices) / 20)
            trial = landscape.normalised(trial)
            if self._left() and self._score(trial) < self.score - self._tie:
                others = self._rows[(option < self._rows[:, 0]) | (option >= self._rows[:, 1])]
                trial = self.refitted(trial, self._objective, others)
                if self._score(trial) >= self.score - self._tie:
                    return True
        return False


def _rarest(choices: Floats) -> float:
    return float(choices[choices > 0].min())
