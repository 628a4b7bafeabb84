"""Saturating counters of evidence, as starts for Moore classes when only two states matter.

Long counters are among the best rules of such problems, and no small change leads to one.
"""

from itertools import product

import numpy as np

from finimem.model.arrays import Floats, Ints
from finimem.model.wiring import NOWHERE, Wiring
from finimem.search.dynamics import BASE, HIGH, LOW, OBSERVATION, Dynamics
from finimem.search.rows.landscape import Landscape
from finimem.search.rows.stages import Stages
from finimem.search.seeds import certain_choices

_SPACINGS, _KEPT = 24, 3
_SKEWS = (1.0, 1.2, 1 / 1.2, 1.5, 1 / 1.5)
"""Factors for the steps up. The ends of a counter lose evidence, which a tilt can make up for."""
_CERTAIN = 30.0
"""Log odds that count as certainty."""


def counter_starts(
    wiring: Wiring, landscape: Landscape, stages: Stages, allowance: float
) -> tuple[list[Floats], float]:
    """The best few counters, each with its actions improved, and the work done."""
    dynamics, n = landscape.dynamics, wiring.size
    evidence = np.abs(_log_odds_after(dynamics, np.zeros(1)))
    largest = evidence[evidence < _CERTAIN].max(initial=0) or 1.0
    counters: dict[bytes, Floats] = {}
    for skew, spacing in product(_SKEWS, largest * np.geomspace(1, 1 / n, _SPACINGS)):
        choices = _counter(wiring, dynamics, spacing * (np.arange(n) - (n - 1) / 2), skew)
        counters[choices.tobytes()] = choices
    starts, work = np.array(list(counters.values())), landscape.workspace(stages.steps, allowance)
    plan = landscape.plan(stages.judge, deterministic=True, refinements=n)
    rows = landscape.layout.free_rows
    acting = rows[rows[:, 0] < wiring.row_starts[n]]
    values = landscape.climb(stages.judge, plan, starts, work, acting)
    return list(starts[np.argsort(-values)[:_KEPT]]), allowance - float(work.left[0])


def _counter(wiring: Wiring, dynamics: Dynamics, rungs: Floats, skew: float) -> Floats:
    """The rule that rounds its log odds to these rungs. Any evidence moves it by at least one."""
    n, spacing = len(rungs), rungs[1] - rungs[0]
    change = (_log_odds_after(dynamics, rungs) - rungs[:, None]) / spacing
    change *= np.where(change > 0, skew, 1 / skew)
    moves = np.where(abs(change) < 1, np.sign(change.round(9)), change.round())
    following: Ints = np.clip(np.arange(n)[:, None] + moves, 0, n - 1).astype(np.int64)
    state = np.arange(n)  # The rule starts in state 0, so the prior's rung takes that number.
    first = int(np.abs(rungs - _log_odds(dynamics.start)).argmin())
    state[[0, first]] = first, 0
    steps = state[:, None] * len(wiring.actions) + _signal_actions(dynamics)
    places = wiring.step_next[steps, dynamics.signals[:, OBSERVATION]]
    used, action = places != NOWHERE, (_beliefs(rungs) @ dynamics.reward.T).argmax(axis=1)
    return certain_choices(
        wiring, np.append(state, places[used]), np.append(action, state[following][used])
    )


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
    return np.asarray(1 + np.tanh(np.outer(log_odds, (-0.5, 0.5)))) / 2


def _log_odds(weights: Floats) -> Floats:
    logs = np.log(weights + 1e-300)
    return np.asarray(logs[..., 1] - logs[..., 0])
