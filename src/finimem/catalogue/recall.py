"""Li and Majumdar's strategies, as rules for `safe-risky`."""

import numpy as np

from finimem.catalogue.registry import entry
from finimem.catalogue.safe_risky import safe_risky
from finimem.limits import require_in
from finimem.model.controller import Controller
from finimem.model.memory import Window

MEMORY_STATES = {
    "null": "null",
    "plus": "risky:plus",
    "minus": "risky:minus",
    "safe": "safe:none",
}
"""The paper's memory states ∅, +, − and c, and the windows that they are."""


@entry("rule", "recall")
def recall(
    null: float = 1,
    plus: float = 1,
    minus: float = 0,
    safe: float = 0,
    record_plus: float | None = None,
    record_minus: float | None = None,
    record_safe: float | None = None,
) -> Controller:
    """Play the risky arm with a probability set by the last outcome (Li and Majumdar's β).

    `record_plus`, `record_minus` and `record_safe` are their γ: the probability that the outcome
    replaces the null memory, 1 unless given. With any of them the rule's class is
    `window:1,forget=null`, and otherwise `window:1`.
    """
    beta = {"null": null, "plus": plus, "minus": minus, "safe": safe}
    gamma = {"plus": record_plus, "minus": record_minus, "safe": record_safe}
    rows = {}
    for name, chance in beta.items():
        require_in(name, chance, 0, 1)
        rows[MEMORY_STATES[name]] = (1 - chance, chance)
    for name, given in gamma.items():
        chance = 1 if given is None else given
        require_in(f"record_{name}", chance, 0, 1)
        rows[f"null after {MEMORY_STATES[name]}"] = (chance, 1 - chance)
    forgets = any(given is not None for given in gamma.values())
    wiring = Window(1, "null" if forgets else None).wiring(safe_risky())
    choices = [rows[wiring.place_name(place)] for place in range(wiring.n_places)]
    return wiring.controller(np.array(choices, np.float64).ravel())
