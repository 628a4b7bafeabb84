"""Rules for `coin-test`. Those "after" a paper are as it is recalled, and not checked against it.

Each takes the two biases `p` from the problem, if it is given one, and otherwise 0.9 and 0.5.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import product

import numpy as np

from finimem.catalogue.bandit_rules import mixture, state_count
from finimem.catalogue.bounds import evidence
from finimem.catalogue.coins import TOSSES, checked_biases, coin_names, head_chances
from finimem.catalogue.registry import entry
from finimem.errors import InputError
from finimem.limits import require_in
from finimem.model.arguments import require_kind
from finimem.model.clocked import ClockedRule
from finimem.model.controller import Controller
from finimem.model.controller_builders import controller_from_names
from finimem.model.families import GrowingRuns
from finimem.model.names import Lottery
from finimem.model.problem import Problem

COINS = coin_names(2)
_RAREST = 1e-250


@entry("rule", "hellman-cover")
def hellman_cover(
    m: int = 3,
    delta: float | None = None,
    p: Sequence[float] | None = None,
    prior: float | None = None,
    problem: Problem | None = None,
) -> Controller:
    """A counter with sticky ends that nears the Hellman–Cover bound (after Hellman and Cover 1970).

    It moves up on the toss that favours the first bias, and down on the other. It leaves state 1
    with chance `delta`, and state m with k times that, for the best k. The excess error is of order
    `delta`, and settling takes of order 1/`delta` steps. By default the likelier of the two chances
    is 0.01, or 1 for m = 2, where that costs nothing.
    """
    first, second = _biases(p, problem)
    if prior is None:
        prior = float(problem.start[0]) if problem and problem.n_states == 2 else 0.5
    require_in("prior", prior, 0, 1)
    m = state_count(m, "m")
    root = math.prod(evidence((first, second))) ** ((m - 1) / 2)
    if root**2 * max(prior, 1 - prior) >= min(prior, 1 - prior):
        return _guessing({"sure": COINS[prior < 0.5]}, lambda state, _: state)
    if {first, second} & {0, 1}:
        return _until_refuted(first, second)

    log_odds = np.log([first / (1 - first), second / (1 - second)]) * np.sign(first - second)
    roots = math.sqrt(prior), math.sqrt(1 - prior)
    log_k = (m - 1) / 2 * log_odds.sum()
    log_k += math.log((roots[1] - roots[0] * root) / (roots[0] - roots[1] * root))
    if abs(log_k) > -math.log(_RAREST):
        raise InputError(f"hellman-cover: with m={m} one end would be left with under {_RAREST:g}")
    k = math.exp(log_k)
    if delta is None:
        delta = (1.0 if m == 2 else 0.01) / max(1, k)
    require_in("delta", delta, 0, 1, "(]")
    if k * delta > 1 + 1e-12:
        raise InputError(
            f"hellman-cover: delta is the chance of leaving state 1. For these biases state {m} "
            f"must be left {k:.3g} times as readily, so delta must be at most {1 / k:.13g}, "
            f"not {delta}; leave it out for a value that fits"
        )
    leave = {1: delta, m: min(k * delta, 1)}

    log_weights = np.outer(log_odds, np.arange(m)) - np.log([leave.get(n + 1, 1) for n in range(m)])
    log_weights -= np.logaddexp.reduce(log_weights, axis=1, keepdims=True)
    is_second = (log_weights + np.log([[prior], [1 - prior]])).argmax(axis=0)
    states = {f"state {n}": n for n in range(1, m + 1)}

    def update(state: str, toss: str) -> Lottery:
        n = states[state]
        moved = min(max(n + (1 if (toss == "head") == (first > second) else -1), 1), m)
        return mixture(f"state {moved}", leave.get(n, 1.0), state)

    act = {name: COINS[is_second[n - 1]] for name, n in states.items()}
    return _guessing(act, update, f"state {(m + 1) // 2}")


def _until_refuted(first: float, second: float) -> Controller:
    """Guess the coin that always lands alike, until it does not."""
    sure = int(first not in (0, 1))
    usual = TOSSES[int((first, second)[sure])]
    act = {"so far": COINS[sure], "refuted": COINS[1 - sure]}
    return _guessing(act, lambda state, toss: state if toss == usual else "refuted")


@entry("rule", "wilson")
def wilson(
    eta: float = 0.2,
    leave: Sequence[float] | None = None,
    middle: float = 0.5,
    p: Sequence[float] | None = None,
    problem: Problem | None = None,
) -> Controller:
    """Three states with sticky ends, for a test that stops with chance eta (after Wilson 2014).

    The middle state follows the toss, and guesses the higher bias with chance `middle`. An end
    returns to it on a contrary toss with chance `leave`: one number, or the low end's and the high
    end's. The default, (√(2η − η²) − η)/(1 − η), is the best symmetric rule for biases ρ and 1 − ρ.
    The chance of a right final guess is η times the value at discount 1 − η.
    """
    require_in("eta", eta, 0, 1, "()")
    require_in("middle", middle, 0, 1)
    chances = [(math.sqrt(eta * (2 - eta)) - eta) / (1 - eta)] if leave is None else [*leave]
    if len(chances) not in (1, 2):
        raise InputError(f"leave must list 1 or 2 chances, not {len(chances)}")
    for chance in chances:
        require_in("leave", chance, 0, 1)
    low, high = _low_and_high(p, problem)

    def update(state: str, toss: str) -> Lottery:
        pointed = "high" if toss == "head" else "low"
        if state in ("middle", pointed):
            return pointed
        return mixture("middle", chances[0 if state == "low" else -1], state)

    act = {"low": low, "middle": mixture(high, middle, low), "high": high}
    return _guessing(act, update, "middle")


@entry("rule", "run-machine")
def run_machine(
    a: int = 4, b: int = 4, p: Sequence[float] | None = None, problem: Problem | None = None
) -> Controller:
    """Decide for good on a run of a heads or b tails (after Berg, Ordentlich, Shayevitz 2020)."""
    low, high = _low_and_high(p, problem)
    a, b = state_count(a, "a"), state_count(b, "b")
    runs = {f"{run:+}": run for run in range(-b, a + 1)}

    def update(state: str, toss: str) -> Lottery:
        run = runs[state]
        if run in (a, -b):
            return state
        return f"{max(run, 0) + 1 if toss == 'head' else min(run, 0) - 1:+}"

    return _guessing({name: high if run > 0 else low for name, run in runs.items()}, update, "+0")


@entry("rule", "cover-1969")
def cover_1969(
    threshold: float | None = None,
    p: Sequence[float] | None = None,
    problem: Problem | None = None,
) -> ClockedRule:
    """Four states and a clock tell if the bias is above a threshold, at last (after Cover 1969).

    A block of all heads sets the guess to the higher bias, and a block of all tails to the lower.
    The blocks grow so that, almost surely, only the right kind keeps succeeding. The threshold is
    by default midway between the biases.
    """
    low, high = _low_and_high(p, problem)
    family = GrowingRuns(
        round(sum(_biases(p, problem)) / 2, 12) if threshold is None else threshold
    )
    states = {" ".join(state): state for state in product(("low", "high"), ("broken", "unbroken"))}

    def table(side: str, part: str) -> Controller:
        def update(state: str, toss: str) -> Lottery:
            guess, run = states[state]
            if f"{toss}s" != side or (run == "broken" and part in ("continue", "close")):
                return f"{guess} broken"
            if part in ("close", "single"):
                return "high broken" if side == "heads" else "low broken"
            return f"{guess} unbroken"

        act = {name: high if guess == "high" else low for name, (guess, _) in states.items()}
        return _guessing(act, update)

    return ClockedRule({name: table(*name.split("-")) for name in sorted(family.tables)}, family)


def _biases(p: Sequence[float] | None, problem: Problem | None) -> list[float]:
    require_kind(problem, Problem | None, "problem")
    if p is None:
        p = (0.9, 0.5) if problem is None else head_chances(problem)[0].tolist()
    biases: list[float] = checked_biases(p, count=2).tolist()
    return biases


def _low_and_high(p: Sequence[float] | None, problem: Problem | None) -> tuple[str, str]:
    first, second = _biases(p, problem)
    return (COINS[1], COINS[0]) if first >= second else (COINS[0], COINS[1])


def _guessing(
    act: Mapping[str, Lottery], update: Callable[[str, str], Lottery], start: str | None = None
) -> Controller:
    return controller_from_names(
        COINS, TOSSES, act=act, update=lambda state, _, toss: update(state, toss), start=start
    )
