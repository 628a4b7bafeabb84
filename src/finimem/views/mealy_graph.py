"""A rule of a Mealy class on its own few states, and not on the many of its Moore form."""

import re
from collections import defaultdict

from finimem.model.controller import Controller
from finimem.views.rule_graph import STATES_SHOWN, Move, Node, RuleGraph, Visits
from finimem.views.text import names_text

_NOTE = "An arrow reads: latest observation / action."
Option = tuple[str, str, float]
"""An action and a next state, with their joint probability."""


def is_mealy_place(name: str) -> bool:
    return bool(re.match(r"start$|\d+\|", name))


def mealy_graph(rule: Controller, visits: Visits | None) -> RuleGraph | None:
    """The graph, if the states are "start" and "STATE|OBSERVATION" and they move as such."""
    names = rule.states
    owners = dict.fromkeys(name.partition("|")[0] for name in names)
    if names[0] != "start" or rule.start[0] < 1 or not all(map(is_mealy_place, names)):
        return None
    if len(owners) > STATES_SHOWN + 1:
        return None
    seen: dict[str, dict[Option, list[str]]] = defaultdict(lambda: defaultdict(list))
    traffic: dict[tuple[str, Option], float] = defaultdict(float)
    shares: dict[str, float] = defaultdict(float)
    for place, name in enumerate(names):
        if visits and name not in visits.shares:
            continue
        options = _options(rule, place, visits)
        if options is None:
            return None
        state, _, observation = name.partition("|")
        share = visits.shares[name] if visits else 1.0
        shares[state] += share
        for option in options:
            seen[state][option].append(observation)
            traffic[state, option] += share

    def move(state: str, option: Option) -> Move:
        action, target, chance = option
        case = (
            action if state == "start" else f"{names_text(tuple(seen[state][option]))} / {action}"
        )
        return Move((case,), {target: chance}, traffic[state, option])

    nodes = tuple(
        Node(
            name=state,
            start=float(state == "start"),
            share=shares[state] if visits else None,
            actions={},
            verdict=None,
            moves=tuple(move(state, option) for option in options),
        )
        for state, options in seen.items()
    )
    return RuleGraph(nodes, (_NOTE, visits.note) if visits else (_NOTE,))


def _options(rule: Controller, place: int, visits: Visits | None) -> list[Option] | None:
    """None unless the next state is the same whatever is seen, and what is seen is remembered."""
    options = []
    for branch, (action, chance) in enumerate(rule.act.row(place).items(), rule.act.starts[place]):
        possible = visits.outcomes(place, action) if visits else range(rule.n_observations)
        rows = {seen: rule.update.row(branch * rule.n_observations + seen) for seen in possible}
        if not visits:  # A move that its problem rules out is saved as staying put.
            moving = {seen: row for seen, row in rows.items() if row.keys() != {place}}
            own = rule.states[place].partition("|")[2]
            rows = moving or {seen: rows[seen] for seen in rows if rule.observations[seen] == own}
        lotteries = set()
        for seen, row in rows.items():
            targets = [rule.states[target].partition("|") for target in row]
            if any(observation != rule.observations[seen] for *_, observation in targets):
                return None
            lotteries.add(tuple(zip((state for state, *_ in targets), row.values(), strict=True)))
        if len(lotteries) != 1:
            return None
        options += [(rule.actions[action], state, chance * p) for state, p in lotteries.pop()]
    return options
