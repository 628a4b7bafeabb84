"""Section 2: the optimum with full memory."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from finimem.model.arrays import Bools, Floats
from finimem.papers.li_majumdar.parameters import log_likelihood_ratio, parameters


@dataclass(frozen=True)
class FullMemory:
    """The solution of the Bellman equation at one belief.

    Attributes:
        value: U(prior).
        cutoff: The belief p̂ at or below which the safe arm is best.
        patience: The whole policy: experiment until the minuses exceed the pluses by this many,
            and then stop for good. It is infinite at a prior of 1.
    """

    value: Floats
    cutoff: Floats
    patience: Floats

    @property
    def experiments(self) -> Bools:
        """Whether the risky arm is the best choice now."""
        return self.patience > 0


def full_memory(prior: ArrayLike, q: ArrayLike, discount: ArrayLike) -> FullMemory:
    """The Bellman value, cut-off and policy, exact on the lattice of beliefs.

    The log-odds are a random walk with steps ±ln(q / (1 − q)). The expected discount until it
    first falls by one step is φₕ = 2δ(1 − q) / (1 + s) for a good arm and φₗ = 2δq / (1 + s) for a
    bad one, with s² = 1 − 4δ²q(1 − q). So stopping after a net n minuses is worth

        (2q − 1) / (1 − δ) · (η (1 − φₕⁿ) − (1 − η)(1 − φₗⁿ)),

    and the cut-off, where n = 1 ties with n = 0, has the odds (1 − φₗ) / (1 − φₕ).
    """
    prior, q, discount = parameters(prior, q, discount)
    drift, slack = discount * (2 * q - 1), (1 - discount) * (1 + discount)
    root = np.sqrt(slack + drift**2)
    shortfall = 1 - discount + slack / (root + drift)  # (1 − φₗ)(1 + s), without cancellation.
    cutoff_log_odds = -np.log1p(2 * drift / shortfall)
    cutoff, step = expit(cutoff_log_odds), log_likelihood_ratio(q)
    steps_above = np.ceil((logit(prior) - cutoff_log_odds) / step)
    patience = np.where(prior > cutoff, np.maximum(steps_above, 1), 0.0)
    log_bad = -np.log1p(shortfall / (2 * discount * q))
    time_if_bad = -np.expm1(patience * log_bad)
    more_if_good = np.exp(patience * log_bad) * -np.expm1(-patience * step)
    paid = prior * more_if_good + (2 * prior - 1) * time_if_bad
    return FullMemory((2 * q - 1) / (1 - discount) * np.maximum(paid, 0), cutoff, patience[()])
