"""Li and Majumdar's bandit."""

from finimem.catalogue.ranges import require_in
from finimem.catalogue.registry import entry
from finimem.model.problem import Problem
from finimem.model.problem_builders import problem_from_names


@entry("problem", "safe-risky")
def safe_risky(prior: float = 0.5, q: float = 0.7, discount: float = 0.9) -> Problem:
    """A safe arm that pays 0, and a risky arm that pays ±1 (Li and Majumdar 2005).

    The risky arm is good with probability `prior`. A good arm pays +1 with probability `q`, and a
    bad one pays −1 with that probability.
    """
    require_in("prior", prior, 0, 1)
    require_in("q", q, 0.5, 1, "()")
    require_in("discount", discount, 0, 1, "()")
    payoff = {"plus": 1.0, "minus": -1.0, "none": 0.0}
    return problem_from_names(
        ["good", "bad"],
        ["safe", "risky"],
        payoff,
        emission={
            ("good", "safe"): "none",
            ("bad", "safe"): "none",
            ("good", "risky"): {"plus": q, "minus": 1 - q},
            ("bad", "risky"): {"plus": 1 - q, "minus": q},
        },
        outcome_reward=lambda state, action, next_state, seen: payoff[seen],
        start={"good": prior, "bad": 1 - prior},
        discount=discount,
        name="safe-risky",
    )
