"""Problems about coins of known biases, of which it is not known which is which."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from finimem import limits
from finimem.catalogue.registry import entry
from finimem.errors import InputError
from finimem.limits import require_in
from finimem.model.arrays import Floats, Sparse, distribution, numbers
from finimem.model.criterion import Average
from finimem.model.names import Names
from finimem.model.payoffs import Payoffs
from finimem.model.problem import Problem

TOSSES = ("tail", "head")
"""In this order, so that where observations are counted, 1 is a head."""
PAIRS = ("TT", "TH", "HT", "HH")
"""The given coin's toss, then that of the named coin."""

MOST_COINS = 1000
_MOST_ASSIGNMENTS = 100_000


def arm_names(count: int) -> Names:
    return tuple(f"arm{arm}" for arm in range(1, count + 1))


def coin_names(count: int) -> Names:
    return tuple(f"coin{coin}" for coin in range(1, count + 1))


def checked_biases(biases: ArrayLike, name: str = "p", count: int | None = None) -> Floats:
    """Two or more probabilities of a head, or exactly `count` of them."""
    values = np.atleast_1d(numbers(biases, name))
    if values.ndim != 1 or len(values) < 2 or count not in (None, len(values)):
        raise InputError(f"{name} must list {count or 'at least 2'} biases, not {values.size}")
    limits.require_within(len(values), MOST_COINS, f"biases in {name}")
    for bias in values:
        require_in(f"each bias in {name}", bias, 0, 1)
    return values


def head_chances(problem: Problem) -> Floats:
    """The chance of a head by [action, state], for a rule that is tuned to the biases."""
    if (problem.n_actions, problem.n_observations) != (2, 2) or problem.n_states > 2:
        raise InputError(
            f"the rule cannot read two biases off {problem.name}, which would need two actions, "
            "two observations and two states; give p"
        )
    head = problem.observations.index("head") if "head" in problem.observations else 1
    return problem.emission.to_dense()[:, head].reshape(2, -1)


def bandit(biases: ArrayLike, prior: ArrayLike | None = None) -> Problem:
    """Arms that pay 1 for a head, with `biases[hypothesis, arm]` and any prior over hypotheses.

    The prior is uniform if omitted.
    """
    heads = numbers(biases, "biases")
    if heads.ndim != 2 or heads.size == 0:
        raise InputError(f"biases has shape {heads.shape}; expected (hypotheses, arms)")
    for extreme in (heads.min(), heads.max()):
        require_in("each bias", extreme, 0, 1)
    return _unchanging(
        tuple("p=" + "/".join(map(str, row)) for row in heads.tolist()),
        arm_names(heads.shape[1]),
        TOSSES,
        _toss(heads.T),
        Payoffs(np.zeros(heads.size, np.int64), np.array([[0.0, 1.0]])),
        prior,
        "bandit",
    )


@entry("problem", "two-armed")
def two_armed(p: Sequence[float] = (0.8, 0.6)) -> Problem:
    """Two known biases, assigned to two arms by a fair coin. A head pays 1."""
    return k_armed(checked_biases(p, count=2).tolist())


@entry("problem", "k-armed")
def k_armed(
    p: Sequence[float] = (0.8, 0.6, 0.4),
    arms: int | None = None,
    prior: Sequence[float] | None = None,
) -> Problem:
    """Known biases, assigned to the arms in a random order. A head pays 1.

    With `arms`, `p` instead lists the arms' biases under one hypothesis after another, and
    `prior` gives the probabilities of those hypotheses.
    """
    biases = checked_biases(p)
    if arms is not None:
        arms = limits.require_count(arms, "arms")
        if len(biases) % arms:
            raise InputError(f"p lists {len(biases)} biases; expected {arms} for each hypothesis")
        return bandit(biases.reshape(-1, arms), prior)
    if prior is not None:
        raise InputError("prior needs arms, and p with the biases under each hypothesis in turn")
    stock = Counter(biases.tolist())
    orders = math.factorial(len(biases)) // math.prod(map(math.factorial, stock.values()))
    if orders > _MOST_ASSIGNMENTS or len(biases) > 100:
        raise InputError(
            f"p is past the limit of 100 arms and {_MOST_ASSIGNMENTS:,} orders of the biases; "
            "list the hypotheses with arms and prior"
        )
    return bandit(list(_orders(stock)))


@entry("problem", "coin-test")
def coin_test(p: Sequence[float] = (0.9, 0.5), prior: float = 0.5) -> Problem:
    """Guess which of two biases a coin has, then see a toss. A right guess pays 1.

    `prior` is the probability of the first bias.
    """
    heads = np.tile(checked_biases(p, count=2), (2, 1))
    require_in("prior", prior, 0, 1)
    names = coin_names(2)
    return _unchanging(
        names, names, TOSSES, _toss(heads), np.eye(2), (prior, 1 - prior), "coin-test"
    )


@entry("problem", "coin-match")
def coin_match(p: Sequence[float] = (0.7, 0.5, 0.3)) -> Problem:
    """Toss a given coin beside one that you name. Naming its match pays 1 (Tanaka and Inada 1972).

    The given coin is equally likely to have each of the biases. Every coin of that bias matches.
    """
    biases = checked_biases(p)
    names, toss = coin_names(len(biases)), _toss(biases)
    pairs = np.einsum("sg,an->asgn", toss, toss).reshape(len(names), len(names), len(PAIRS))
    matches = np.equal.outer(biases, biases).astype(np.float64)
    return _unchanging(names, names, PAIRS, pairs, matches, None, "coin-match")


def _toss(heads: Floats) -> Floats:
    return np.stack((1 - heads, heads), axis=-1)


def _orders(stock: Counter[float]) -> Iterator[tuple[float, ...]]:
    """The distinct orders of some items, which may repeat."""
    if not stock:
        yield ()
    for item in stock:
        for rest in _orders(stock - Counter([item])):
            yield (item, *rest)


def _unchanging(
    hypotheses: Names,
    actions: Names,
    observations: Names,
    emission: Floats,
    payoffs: Floats | Payoffs,
    prior: ArrayLike | None,
    name: str,
) -> Problem:
    """A problem whose state is drawn once. `emission` is [action, hypothesis, observation]."""
    size = len(hypotheses)
    rows = np.arange(size * len(actions))
    start = np.full(size, 1 / size) if prior is None else prior
    return Problem(
        states=hypotheses,
        actions=actions,
        observations=observations,
        start=distribution(start, size, "prior"),
        transition=Sparse.from_entries(rows, rows % size, np.ones(len(rows)), (len(rows), size)),
        emission=Sparse.from_dense(emission),
        payoffs=payoffs,
        criterion=Average(),
        name=name,
    )
