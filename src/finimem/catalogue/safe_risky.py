"""Li and Majumdar's bandit."""

import math

from finimem.catalogue.registry import entry
from finimem.errors import InputError
from finimem.limits import require_in
from finimem.model.problem import Problem
from finimem.model.problem_builders import problem_from_names


@entry("problem", "safe-risky")
def safe_risky(
    prior: float = 0.5,
    q: float = 0.7,
    discount: float = 0.9,
    q_bad: float | None = None,
    win: float = 1,
    loss: float = -1,
    safe: float = 0,
) -> Problem:
    """A safe arm that pays 0, and a risky arm that pays ±1 (Li and Majumdar 2005).

    The risky arm is good with probability `prior`. A good arm shows plus with probability `q`, and
    a bad one shows minus with probability `q_bad`, which is `q` unless it is given. Plus pays
    `win`, minus pays `loss`, and the safe arm pays `safe`.
    """
    require_in("prior", prior, 0, 1)
    require_in("discount", discount, 0, 1, "()")
    if q_bad is None:
        require_in("q", q, 0.5, 1, "()")
        q_bad = q
    else:
        require_in("q", q, 0, 1, "(]")
        require_in("q_bad", q_bad, 0, 1, "(]")
        if q + q_bad <= 1:
            raise InputError(
                f"q_bad must be in (1 - q, 1] = ({1 - q:g}, 1], so that plus is good news, "
                f"not {q_bad}"
            )
    for name, paid in (("win", win), ("loss", loss), ("safe", safe)):
        require_in(name, paid, -math.inf, math.inf, "()")
    payoff = {"plus": win, "minus": loss, "none": safe}
    return problem_from_names(
        ["good", "bad"],
        ["safe", "risky"],
        payoff,
        emission={
            ("good", "safe"): "none",
            ("bad", "safe"): "none",
            ("good", "risky"): {"plus": q, "minus": 1 - q},
            ("bad", "risky"): {"plus": 1 - q_bad, "minus": q_bad},
        },
        outcome_reward=lambda state, action, next_state, seen: payoff[seen],
        start={"good": prior, "bad": 1 - prior},
        discount=discount,
        name="safe-risky",
    )
