"""A rule as one Python file that needs only the standard library."""

from finimem.formats.controller_tables import Choice, named_moves, named_rows
from finimem.formats.files import PathLike, write_atomically
from finimem.formats.templating import rendered
from finimem.formats.timetables import REACHABLE_STEPS, Loop, timetable_of
from finimem.model.arrays import Sparse
from finimem.model.clocked import Rule, as_clocked, first_table


def write_python_module(rule: Rule, path: PathLike) -> None:
    """Write a module whose class `Rule` has `act()` and `observe(observation)`.

    A clocked rule has the dictionaries of a controller, with a table's name first in each key.
    """
    timetable, (tables, _) = timetable_of(rule), as_clocked(rule)
    states, actions = rule.states, rule.actions
    act: dict[object, Choice] = {}
    following: dict[object, dict[str, Choice]] = {}
    verdicts: dict[object, str] = {}
    for name, table in tables.items():
        when = (name,) if timetable else ()
        places = [(name, state) for state in states] if timetable else states
        taken = zip(table.act.rows.tolist(), table.act.columns.tolist(), strict=True)
        branches = [(*when, states[n], actions[a]) for n, a in taken]
        act.update(zip(places, named_rows(table.act, actions), strict=True))
        following.update(zip(branches, named_moves(table), strict=True))
        verdicts.update(zip(places, table.verdicts or (), strict=False))
    source = rendered(
        "rule.py.jinja",
        literal=repr,
        rule=rule,
        start=named_rows(Sparse.from_dense(first_table(rule).start), states)[0],
        act=act,
        following=following,
        verdicts=verdicts,
        timetable=timetable,
        line_literal=_line_literal,
    )
    write_atomically(path, source, "python")


def _line_literal(line: str | Loop) -> str:
    if isinstance(line, str):
        return repr(line)
    # Python refuses to read or write a decimal number of thousands of digits.
    repeats = line.repeats if line.repeats < REACHABLE_STEPS else hex(line.repeats)
    return f"({line.back}, {repeats}, {line.counter})"
