"""Rules for two arms. Those "after" a paper are as it is recalled, and not checked against it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import product

from finimem import limits
from finimem.catalogue.bounds import evidence
from finimem.catalogue.coins import TOSSES, arm_names, head_chances
from finimem.catalogue.registry import entry
from finimem.errors import InputError
from finimem.limits import require_in
from finimem.model.arguments import require_kind
from finimem.model.clocked import ClockedRule
from finimem.model.controller import Controller
from finimem.model.controller_builders import controller_from_names
from finimem.model.families import GrowingTrials, trial_schedule
from finimem.model.names import Lottery
from finimem.model.problem import Problem

ARMS = arm_names(2)
_OTHER = dict(zip(ARMS, reversed(ARMS), strict=True))


def state_count(value: int, name: str, least: int = 1) -> int:
    return limits.require_count(value, name, least, limits.MEMORY_STATES)


def mixture(first: str, chance: float, second: str) -> Lottery:
    """`first` with this chance, and otherwise `second`."""
    return first if first == second else {first: chance, second: 1 - chance}


@entry("rule", "win-stay-lose-shift")
def win_stay_lose_shift() -> Controller:
    """Keep the arm after a head, and switch after a tail."""
    return _two_armed(
        {arm: arm for arm in ARMS}, lambda _, arm, toss: arm if toss == "head" else _OTHER[arm]
    )


@entry("rule", "robbins")
def robbins(r: int = 3) -> Controller:
    """Switch after r tails in a row, or a tail straight after a switch (after Robbins 1956).

    The paper's memory is a window of r tosses. These 2r states behave alike.
    """
    r = state_count(r, "r")
    return _ladder(r, lambda _: r, lambda _: 1.0, start=f"arm1 {r}")


@entry("rule", "isbell")
def isbell(r: int = 3) -> Controller:
    """After r tails in a row, try the other arm once and keep it on a head (after Isbell 1959).

    The paper's memory is a window of r tosses. For r = 2 that makes it Robbins's rule.
    """
    return robbins(r) if state_count(r, "r", least=2) == 2 else challenge(r, 1, 1.0)


@entry("rule", "challenge")
def challenge(r: int = 3, s: int = 2, delta: float = 1.0) -> Controller:
    """After r tails in a row, with chance delta, test the other arm for s straight heads.

    The family has 2(r + s) states and is not from a paper. With s = delta = 1 it is Isbell's rule.
    """
    require_in("delta", delta, 0, 1)
    r, s = state_count(r, "r"), state_count(s, "s")
    runs = [("tails", n) for n in range(r)] + [("test", n) for n in range(s)]
    states = {f"{arm} {kind} {n}": (arm, kind, n) for arm, (kind, n) in product(ARMS, runs)}

    def update(state: str, _: str, toss: str) -> Lottery:
        favourite, kind, n = states[state]
        if (kind, toss) in (("tails", "head"), ("test", "tail")):
            return f"{favourite} tails 0"
        if n + 1 < (r if kind == "tails" else s):
            return f"{favourite} {kind} {n + 1}"
        if kind == "tails":
            return mixture(f"{favourite} test 0", delta, state)
        return f"{_OTHER[favourite]} tails 0"

    act = {name: arm if kind == "tails" else _OTHER[arm] for name, (arm, kind, _) in states.items()}
    return _two_armed(act, update)


@entry("rule", "tsetlin")
def tsetlin(n: int = 3) -> Controller:
    """A ladder of n rungs for each arm: in on a head, out on a tail (after Tsetlin 1961)."""
    return _ladder(state_count(n, "n"), lambda rung: rung + 1, lambda _: 1.0)


@entry("rule", "krinsky")
def krinsky(n: int = 3) -> Controller:
    """Tsetlin's ladder, but a head goes straight to the last rung (after Krinsky)."""
    n = state_count(n, "n")
    return _ladder(n, lambda _: n, lambda _: 1.0)


@entry("rule", "krylov")
def krylov(n: int = 3) -> Controller:
    """Tsetlin's ladder, but a tail counts as a head half the time (after Krylov)."""
    return _ladder(state_count(n, "n"), lambda rung: rung + 1, lambda _: 0.5, forgiving=True)


@entry("rule", "confidence-column")
def confidence_column(n: int = 3, epsilon: float = 0.1) -> Controller:
    """A ladder whose last rung heeds a tail with chance epsilon (Geiger, Eloy and Wyart 2021)."""
    require_in("epsilon", epsilon, 0, 1)
    return _ladder(
        state_count(n, "n"),
        lambda rung: rung + 1,
        lambda rung: epsilon if rung == n else 1.0,
        start={f"{arm} 1": 0.5 for arm in ARMS},
    )


def _ladder(
    depth: int,
    after_head: Callable[[int], int],
    heeds_tail: Callable[[int], float],
    *,
    forgiving: bool = False,
    start: Lottery | None = None,
) -> Controller:
    """A tail that is heeded moves one rung out. Otherwise it is ignored or, if the rule is
    `forgiving`, taken for a head. Out from rung 1 is rung 1 of the other arm."""
    states = {f"{arm} {rung}": (arm, rung) for arm in ARMS for rung in range(1, depth + 1)}

    def update(state: str, _: str, toss: str) -> Lottery:
        arm, rung = states[state]
        inwards = f"{arm} {min(after_head(rung), depth)}"
        if toss == "head":
            return inwards
        outwards = f"{arm} {rung - 1}" if rung > 1 else f"{_OTHER[arm]} 1"
        return mixture(outwards, heeds_tail(rung), inwards if forgiving else state)

    return _two_armed({name: arm for name, (arm, _) in states.items()}, update, start)


@entry("rule", "reward-inaction")
def reward_inaction(n: int = 10, start: int | None = None) -> Controller:
    """Pull arm 1 with chance k/n; a head moves k towards its arm (after Thathachar and Oommen).

    Both ends absorb. It starts from k = `start`, or in the middle.
    """
    n = state_count(n, "n")
    states = {f"{k}/{n}": k for k in range(n + 1)}
    first = n // 2 if start is None else limits.require_count(start, "start", least=0)
    require_in("start", first, 0, n)

    def update(state: str, arm: str, toss: str) -> Lottery:
        step = (toss == "head") * (1 if arm == "arm1" else -1)
        return f"{min(max(states[state] + step, 0), n)}/{n}"

    act = {name: mixture("arm1", k / n, "arm2") for name, k in states.items()}
    return _two_armed(act, update, f"{first}/{n}")


@entry("rule", "cover-hellman")
def cover_hellman(
    m: int = 3,
    delta: float = 0.01,
    p: Sequence[float] | None = None,
    problem: Problem | None = None,
) -> Controller:
    """An m-state rule that nears the Cover–Hellman bound as delta falls.

    It counts only tails or only heads, whichever tells the biases `p` apart better, and leaves an
    end only with chance `delta`. `p` defaults to the problem's, or else to 0.8 and 0.6. The bound
    is Cover and Hellman's (1970); this machine is not taken from their paper.
    """
    require_kind(problem, Problem | None, "problem")
    require_in("delta", delta, 0, 1, "(]")
    if p is None:
        p = (0.8, 0.6) if problem is None else head_chances(problem)[:, 0].tolist()
    by_tails, by_heads = evidence(p)
    telling = "tail" if by_tails <= by_heads else "head"
    m = state_count(m, "m", least=2)
    states = {f"state {k}": k for k in range(1, m + 1)}
    act: dict[str, Lottery] = dict.fromkeys(states, mixture("arm1", 0.5, "arm2"))
    for end, arm in (("state 1", "arm2"), (f"state {m}", "arm1")):
        act[end] = arm if telling == "tail" else mixture(_OTHER[arm], delta, arm)

    def update(state: str, arm: str, toss: str) -> Lottery:
        if toss != telling:
            return state
        k = states[state]
        moved = f"state {min(max(k + (1 if (arm == 'arm1') == (toss == 'head') else -1), 1), m)}"
        return mixture(moved, delta, state) if telling == "tail" and k in (1, m) else moved

    return _two_armed(act, update, f"state {(m + 1) // 2}")


@entry("rule", "cover-1968")
def cover_1968(
    pairs: int | None = None, subblocks: int | None = None, trial: int | None = None
) -> ClockedRule:
    """Ever longer tests and trials by a clock; the better arm wins out (after Cover 1968).

    A pair tosses the favourite and then the challenger, which takes over if all the `pairs` of a
    subblock read (tail, head). A test of `subblocks` starts from arm 1, and its winner is tossed
    `trial` times. Give all three for blocks of one size. The four states are the favourite and
    whether the challenge is still alive, which is all that a window of two tosses is needed for.
    """
    tables = {phase: _cover_table(phase) for phase in sorted(GrowingTrials().tables)}
    sizes = {"pairs": pairs, "subblocks": subblocks, "trial": trial}
    if set(sizes.values()) == {None}:
        return ClockedRule(tables, GrowingTrials())
    if None in sizes.values():
        raise InputError("cover-1968: give all of pairs, subblocks and trial, or none")
    return ClockedRule(
        tables, trial_schedule(*(limits.require_count(size, name) for name, size in sizes.items()))
    )


def _cover_table(phase: str) -> Controller:
    states = {f"{arm} {mood}": (arm, mood) for arm, mood in product(ARMS, ("safe", "challenged"))}

    def pulled(favourite: str, mood: str) -> str:
        if phase == "restart":
            return "arm1"
        other = mood == "challenged" and phase in ("challenge", "decide")
        return _OTHER[favourite] if other else favourite

    def update(state: str, arm: str, toss: str) -> Lottery:
        favourite, mood = states[state]
        if phase in ("restart", "decide"):
            favourite, mood = arm, "challenged"
        alive = phase != "stay" and toss == ("head" if phase == "challenge" else "tail")
        return f"{favourite} {mood if alive else 'safe'}"

    return _two_armed({name: pulled(*state) for name, state in states.items()}, update)


def _two_armed(
    act: Mapping[str, Lottery],
    update: Callable[[str, str, str], Lottery],
    start: Lottery | None = None,
) -> Controller:
    return controller_from_names(ARMS, TOSSES, act=act, update=update, start=start)
