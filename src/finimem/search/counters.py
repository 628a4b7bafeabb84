"""Saturating counters of evidence, as starts for Moore classes when only two states matter.

Long counters are among the best rules of such problems, and no small change leads to one.
"""

from collections.abc import Iterator
from heapq import nlargest
from itertools import product

import numpy as np

from finimem.model.arrays import Bools, Floats, Ints
from finimem.model.wiring import NOWHERE, Wiring
from finimem.search.dynamics import BASE, HIGH, LOW, OBSERVATION, Dynamics
from finimem.search.rows.batches import Candidate
from finimem.search.rows.landscape import Landscape
from finimem.search.rows.stages import Stages
from finimem.search.seeds import certain_choices

_SPACINGS, _KEPT = 24, 3
_SKEWS = (1.0, 1.2, 1 / 1.2, 1.5, 1 / 1.5)
"""Factors for the steps up. The ends of a counter lose evidence, which a tilt can make up for."""
_CERTAIN = 30.0
"""Log odds that count as certainty."""


def counter_starts(
    wiring: Wiring, landscape: Landscape, stages: Stages, allowance: float, stop: Bools
) -> tuple[list[Floats], float]:
    """The best few counters, each with its actions improved, and the work done."""
    n, objective, rows = wiring.size, stages.ladder[-1], landscape.layout.free_rows
    plan = landscape.plan(objective, deterministic=True, refinements=n)
    work, acting = (
        landscape.workspace(stages.steps, allowance, stop),
        rows[rows[:, 0] < wiring.row_starts[n]],
    )

    def improved() -> Iterator[Candidate]:
        for rungs, following in _designs(landscape.dynamics, n):
            choices = _counter(wiring, landscape.dynamics, rungs, following)
            yield Candidate(
                landscape.climb(objective, plan, choices[None], work, acting)[0], choices
            )
            if work.is_over:
                return

    best = nlargest(_KEPT, improved(), key=lambda candidate: candidate.score)
    return [candidate.choices for candidate in best], allowance - float(work.left[0])


def _designs(dynamics: Dynamics, n: int) -> Iterator[tuple[Floats, Ints]]:
    """Evenly spaced log odds, and the nearest to each after each signal. Any evidence moves it."""
    evidence = np.abs(_log_odds_after(dynamics, np.zeros(1)))
    largest, seen = evidence[evidence < _CERTAIN].max(initial=0) or 1.0, set()
    for skew, spacing in product(_SKEWS, largest * np.geomspace(1, 1 / n, _SPACINGS)):
        rungs = spacing * (np.arange(n) - (n - 1) / 2)
        change = (_log_odds_after(dynamics, rungs) - rungs[:, None]) / spacing
        change *= np.where(change > 0, skew, 1 / skew)
        moves = np.where(abs(change) < 1, np.sign(change.round(9)), change.round())
        following = np.clip(np.arange(n)[:, None] + moves, 0, n - 1).astype(np.int64)
        if following.tobytes() not in seen:
            seen.add(following.tobytes())
            yield rungs, following


def _counter(wiring: Wiring, dynamics: Dynamics, rungs: Floats, following: Ints) -> Floats:
    """The counter that takes the action which pays best at each rung's belief."""
    # The rule starts in state 0, so the prior's rung takes that number.
    state = np.arange(len(rungs))
    first = int(np.abs(rungs - _log_odds(dynamics.start)).argmin())
    state[[0, first]] = first, 0
    steps = state[:, None] * len(wiring.actions) + _signal_actions(dynamics)
    places = wiring.step_next[steps, dynamics.signals[:, OBSERVATION]]
    used, action = places != NOWHERE, (_beliefs(rungs) @ dynamics.reward.T).argmax(axis=1)
    places, options = np.append(state, places[used]), np.append(action, state[following][used])
    return wiring.rounded(certain_choices(wiring, places, options))


def _log_odds_after(dynamics: Dynamics, before: Floats) -> Floats:
    """Bayes's rule, by [log odds before, signal]."""
    low, high, base = (dynamics.signals[:, column, None] for column in (LOW, HIGH, BASE))
    states = np.arange(2)
    seen = dynamics.emission.take(base + states, mode="clip") * ((low <= states) & (states < high))
    moves = dynamics.transition.to_dense().reshape(-1, 2, 2)[_signal_actions(dynamics)]
    return _log_odds(np.einsum("bs,gst->bgt", _beliefs(before), moves) * seen)


def _signal_actions(dynamics: Dynamics) -> Ints:
    return np.repeat(np.arange(len(dynamics.reward)), np.diff(dynamics.signal_starts))


def _beliefs(log_odds: Floats) -> Floats:
    return np.asarray(np.exp(-np.logaddexp(0, np.outer(log_odds, (1, -1)))))


def _log_odds(weights: Floats) -> Floats:
    logs = np.log(weights + np.finfo(float).tiny)
    return np.asarray(logs[..., 1] - logs[..., 0])
