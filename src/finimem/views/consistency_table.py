"""A test of time consistency, as a table."""

from collections.abc import Mapping

from finimem.studies.consistency_report import Consistency, StateVerdict
from finimem.views.listing import Listing
from finimem.views.text import lottery_text, probability_text

_MOST_ROWS = 60
_LIKELIEST = 3


def consistency_headline(result: Consistency) -> str:
    failed = sum(not state.consistent for state in result.states)
    verdict = f"inconsistent at {failed} of {len(result.states)} places" if failed else "consistent"
    settings = f"{result.test} test, {result.beliefs} beliefs, {result.memory}, {result.criterion}"
    return f"{verdict}  ({settings})"


def consistency_listing(result: Consistency) -> Listing:
    """A row for each place, or for those with the largest gains."""
    states = result.states
    ranked = sorted(
        range(len(states)), key=lambda n: (states[n].consistent, -(states[n].gain or 0))
    )
    notes = list(result.notes)
    if result.beliefs == "limit" and getattr(result.criterion, "discount", 1) < 1:
        notes.append("“How often” counts all steps equally, without the discount.")
    if (hidden := len(states) - _MOST_ROWS) > 0:
        notes.append(f"{hidden} rows with smaller gains are left out; `states` (--json) has all.")
    headings = ("memory state", "how often", "belief", "prescribed", "preferred", "gain")
    return Listing(headings, [_cells(states[n]) for n in sorted(ranked[:_MOST_ROWS])], notes)


def _cells(state: StateVerdict) -> tuple[str, ...]:
    often = f"{100 * state.frequency:.4g}%" if state.frequency else ""
    if state.visits is not None:
        count = f"{state.visits:.4g} visit" + "s" * (f"{state.visits:.4g}" != "1")
        often = f"{often} ({count})" if often else count
    change = ("the same", "0")
    if not state.consistent:
        again = state.preferred == state.prescribed
        change = (
            "the same, then another plan" if again else lottery_text(state.preferred),
            "no rule of the class opens so" if state.gain is None else f"{state.gain:.6g}",
        )
    return (state.state, often, _belief_text(state.belief), lottery_text(state.prescribed), *change)


def _belief_text(belief: Mapping[str, float]) -> str:
    """The likeliest states, in the problem's order so that rows can be compared."""
    shown = sorted(belief, key=lambda name: -belief[name])[:_LIKELIEST]
    parts = [f"{name} ({probability_text(belief[name])})" for name in belief if name in shown]
    return ", ".join(parts + [f"{len(belief) - len(shown)} more"] * (len(belief) > len(shown)))
