"""Rules for `coin-match`: Tanaka and Inada's, and one that counts discordant pairs."""

from itertools import product

from finimem.catalogue.coins import PAIRS, coin_names
from finimem.catalogue.registry import entry
from finimem.errors import InputError
from finimem.limits import require_count, require_in, require_within
from finimem.model.arguments import require_kind
from finimem.model.clocked import ClockedRule
from finimem.model.controller import Controller
from finimem.model.controller_builders import controller_from_names
from finimem.model.families import MOST_PAIRS, GrowingBlocks, subblocks_schedule
from finimem.model.names import Lottery
from finimem.model.problem import Problem
from finimem.model.schedules import table_names

MOST_COINS = 60
"""The tables of Tanaka and Inada's rule grow as the cube of this."""
MOST_STATES = 100_000

_BROKEN = "broken"


@entry("rule", "tanaka-inada")
def tanaka_inada(
    count: int | None = None,
    pairs: int | None = None,
    subblocks: int | None = None,
    base: int | None = None,
    problem: Problem | None = None,
) -> ClockedRule:
    """Reject the favourite coin after an unbroken run of HT or of TH (Tanaka and Inada 1972).

    A state is (favourite, the subblock's run so far, the verdict of the block before): 3m² states
    for m = `count` coins, which is the problem's number or else 3. With `subblocks`, blocks of
    that size repeat. Otherwise s grows by one a block, from `pairs` or 1, and n is sˢ or `base`ˢ.
    """
    coins = coin_names(_coin_count(count, problem))
    require_within(len(coins), MOST_COINS, "coins in a rule that runs")
    if pairs is not None:
        pairs = require_count(pairs, "pairs", most=MOST_PAIRS)
    if subblocks is None:
        family = GrowingBlocks(pairs or 1, base)
        return ClockedRule({name: _table(coins, name) for name in sorted(family.tables)}, family)
    if pairs is None or base is not None:
        raise InputError("tanaka-inada: subblocks needs pairs, and cannot be combined with base")
    block = subblocks_schedule(pairs, require_count(subblocks, "subblocks"))
    return ClockedRule({name: _table(coins, name) for name in sorted(table_names(block))}, block)


def _table(coins: tuple[str, ...], phase: str) -> Controller:
    """One step: it may `open` a subblock, and may `close` it or `finish` the block."""
    states = {" ".join(state): state for state in product(coins, (_BROKEN, "HT", "TH"), coins)}

    def update(state: str, _: str, pair: str) -> Lottery:
        favourite, run, verdict = states[state]
        unbroken = pair in ("HT", "TH") and (phase.startswith("open") or pair == run)
        if phase in ("open", "continue"):
            return f"{favourite} {pair if unbroken else _BROKEN} {verdict}"
        heirs = [coin for coin in coins if coin != favourite] if unbroken else [favourite]
        if phase.endswith("finish"):
            return {f"{coins[0]} {_BROKEN} {heir}": 1 / len(heirs) for heir in heirs}
        return {f"{heir} {_BROKEN} {verdict}": 1 / len(heirs) for heir in heirs}

    return controller_from_names(
        coins,
        PAIRS,
        act={name: state[0] for name, state in states.items()},
        update=update,
        verdicts={name: state[2] for name, state in states.items()},
    )


def outward_chance(gap: float) -> float:
    """λ = (1 − gap)/(1 + gap): the odds of HT to TH on a wrong coin are beyond λ² or 1/λ².

    It is at least 1/3, since a counter that hardly moves would be slow to reject any coin.
    """
    require_in("gap", gap, 0, 1, "(]")
    return max((1 - gap) / (1 + gap), 1 / 3)


@entry("rule", "discordant-pairs")
def discordant_pairs(
    count: int | None = None, gap: float = 0.2, depth: int = 20, problem: Problem | None = None
) -> Controller:
    """Count HT against TH, and try the next coin when the count reaches ±depth. It has no clock.

    The count always obeys a pair that moves it towards 0, and one that moves it outwards only
    with a chance set by `gap`. So it drifts to 0 on the match, and outwards on any coin whose bias
    is off by `gap` or more. There are m(2·depth − 1) states.
    """
    coins, outward = coin_names(_coin_count(count, problem)), outward_chance(gap)
    depth = require_count(depth, "depth")
    require_within(len(coins) * (2 * depth - 1), MOST_STATES, "states")
    states = {
        f"{coin} {lead:+}": (coin, lead) for coin in coins for lead in range(1 - depth, depth)
    }
    successor = dict(zip(coins, (*coins[1:], coins[0]), strict=True))

    def update(state: str, _: str, pair: str) -> Lottery:
        coin, lead = states[state]
        moved = lead + (pair == "HT") - (pair == "TH")
        target = f"{successor[coin]} +0" if abs(moved) == depth else f"{coin} {moved:+}"
        return {target: outward, state: 1 - outward} if abs(moved) > abs(lead) else target

    act = {name: coin for name, (coin, _) in states.items()}
    return controller_from_names(coins, PAIRS, act=act, update=update, start=f"{coins[0]} +0")


def _coin_count(count: int | None, problem: Problem | None) -> int:
    require_kind(problem, Problem | None, "problem")
    if count is None:
        count = problem.n_actions if problem else 3
    return require_count(count, "count", least=2, most=MOST_STATES)
