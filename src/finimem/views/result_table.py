"""A search's result as tables: its figures, and then its rule in the terms of its class."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from decimal import ROUND_UP, Context

from rich.console import Group

from finimem.model.arguments import require_kind
from finimem.search.result import Result
from finimem.views.listing import Listing, stacked
from finimem.views.mealy_graph import is_mealy_place
from finimem.views.rule_graph import STATES_SHOWN, Visits, rule_graph, selection_note
from finimem.views.rule_table import ROWS_SHOWN, rule_listing
from finimem.views.text import gap_text, names_text, share_text, short_lottery_text, value_text

Choices = Mapping[str, Mapping[str, float]]

_STATUS = {
    "optimal": "optimal in its class (proved)",
    "local": "the best found (not proved optimal)",
    "time-limit": "the best found when time ran out (not proved optimal)",
}


def result_view(result: Result) -> Group:
    """The figures and the rule, for Rich to print."""
    require_kind(result, Result, "result")
    return stacked([result_facts(result), *result_rule(result)])


def result_facts(result: Result) -> Listing:
    kind = "deterministic" if result.deterministic else "random"
    size = f"{result.memory_states:,} state{'s' * (result.memory_states != 1)}"
    if result.moore_states != result.memory_states:
        size += f" ({result.moore_states:,} in Moore form)"
    effort = f"{result.starts:,} start{'s' * (result.starts != 1)}, " * bool(result.starts)
    rows = [
        (value_name(result), value_text(result.value)),
        ("criterion", str(result.criterion)),
        ("memory", f"{result.memory}, {size}, {kind}"),
        ("status", f"{_status_text(result)}; {effort}{result.seconds:.2f} s"),
    ]
    if result.bound is not None:
        rows.append(("bound", f"{value_text(result.bound)} with any amount of memory"))
        rows.append(("gap", f"at most {gap_text(result.value, result.bound)}"))
    if result.class_bound is not None:
        rows.append(("class bound", f"{value_text(result.class_bound)} within this class"))
    if result.ridge:
        rows.append(("ridge", "many rules do equally well; this is the simplest"))
    if result.mixing_time is not None:
        steps = f"{result.mixing_time:.3g}"
        rows.append(("mixing time", f"about {steps} step{'s' * (steps != '1')}"))
    return Listing((), rows)


def _status_text(result: Result) -> str:
    """Without a tighter bound for the class, a proof can only be the bound for any memory."""
    rests_on_bound = result.class_bound in (None, result.bound)
    if result.status == "optimal" and result.gap is not None and rests_on_bound:
        rounded = Context(prec=2, rounding=ROUND_UP).create_decimal(result.gap)
        margin = f" by more than {float(rounded):g}" * (result.gap > 0)
        return f"optimal (proved): no amount of memory does better{margin}"
    return _STATUS[result.status]


def value_name(result: Result) -> str:
    return "cost" if result.problem.costs else "value"


def result_rule(result: Result) -> list[Listing]:
    """The rule: the class's own choices if the result has them, or else its Moore form."""
    if not result.choices:
        return [rule_listing(rule_graph(result.controller, result.problem, result.criterion))]
    choices = {
        place: {option: chance for option, chance in row.items() if chance > 0}
        for place, row in result.choices.items()
    }
    forgetting = {
        place: row
        for place, row in choices.items()
        if " after " in place and row.keys() <= {"keep", "record"}
    }
    acting = {place: row for place, row in choices.items() if place not in forgetting}
    shares: Mapping[str, float] = {}
    notes = []
    # If states were merged or renamed, their shares are no longer those of the places.
    if acting.keys() <= set(result.controller.states):
        visits = Visits(result.problem, result.controller, result.criterion)
        shares, notes = visits.shares, [visits.note]
    is_mealy = all(map(is_mealy_place, acting)) and "start" in acting
    listing = (_mealy_listing if is_mealy else _acting_listing)(acting, shares)
    return [replace(listing, notes=[*notes, *listing.notes]), *_forgetting_listings(forgetting)]


def _most_visited(
    names: list[str], shares: Mapping[str, float], most: int
) -> tuple[list[str], list[str]]:
    """At most `most` of the states, in their own order, and a note if that is not all."""
    if len(names) <= most:
        return names, []
    kept = set(sorted(names, key=lambda name: -shares.get(name, 0))[:most])
    covered = [shares.get(name, 0) if shares else None for name in kept]
    return [name for name in names if name in kept], [selection_note(most, len(names), covered)]


def _acting_listing(choices: Choices, shares: Mapping[str, float]) -> Listing:
    places, notes = _most_visited(list(choices), shares, 2 * STATES_SHOWN)
    rows = [
        (
            place,
            share_text(shares.get(place, 0)) if shares else "",
            short_lottery_text(choices[place]),
        )
        for place in places
    ]
    return Listing(("memory", "how often", "action"), rows, notes).without_empty_columns()


def _forgetting_listings(choices: Choices) -> list[Listing]:
    if not choices:
        return []
    rows = [(place, short_lottery_text(row)) for place, row in choices.items() if "keep" in row]
    notes = []
    if len(rows) > ROWS_SHOWN:
        notes.append(f"The first {ROWS_SHOWN} of {len(rows):,} places where the rule forgets.")
        rows = rows[:ROWS_SHOWN]
    elif len(rows) < len(choices):
        rows.append(("everywhere else" if rows else "everywhere", "record"))
    return [Listing(("memory and news", "keep the memory or record the news"), rows, notes)]


def _mealy_listing(choices: Choices, shares: Mapping[str, float]) -> Listing:
    """Places "STATE|OBSERVATION" by state, with those that choose alike on one row."""
    places: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    totals: dict[str, float] = defaultdict(float)
    for place, row in choices.items():
        state = place.partition("|")[0]
        options = {" → ".join(option.rsplit(">", 1)): chance for option, chance in row.items()}
        places[state][short_lottery_text(options)].append(place)
        totals[state] += shares.get(place, 0)
    states, notes = _most_visited(list(places), totals if shares else {}, STATES_SHOWN)
    rows = [
        (
            state if position == 0 else "",
            names_text(tuple(place.partition("|")[2] for place in alike)),
            share_text(sum(shares.get(place, 0) for place in alike)) if shares else "",
            choice,
        )
        for state in states
        for position, (choice, alike) in enumerate(places[state].items())
    ]
    headings = ("state", "last seen", "how often", "action → next state")
    return Listing(headings, rows, notes).without_empty_columns()
