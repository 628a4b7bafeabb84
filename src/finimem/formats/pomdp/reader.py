"""Reading a problem from a `.pomdp` file."""

import logging
import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from finimem.errors import InputError, located
from finimem.formats.files import PathLike, expecting, read_bytes, reported
from finimem.formats.pomdp.entries import Entries
from finimem.formats.pomdp.header import Axis, Header, read_header
from finimem.formats.pomdp.notes import Notes, read_notes
from finimem.formats.pomdp.tables import effective, payoff_table, probability_table
from finimem.formats.pomdp.tokens import KEYWORDS, Kind, Tokens
from finimem.formats.pomdp.writes import Writes
from finimem.model.arrays import SUM_TOLERANCE, Floats, Sparse, stochastic
from finimem.model.criterion import Average, Criterion, Discounted, Horizon
from finimem.model.names import Names
from finimem.model.payoffs import Payoffs
from finimem.model.problem import Problem

ROW_TOLERANCE = 1e-5 + 1e-12
"""The format's own tolerance. The small addition lets three times 0.33333 pass."""

_log = logging.getLogger("finimem")


def read_pomdp(path: PathLike) -> Problem:
    """The problem in a `.pomdp` file, which may be gzipped.

    Rows that sum to within 1e-5 of 1 are rescaled. A file without `observations:` is an MDP, in
    which each step shows the new state. A discount of 1, or none, leaves the criterion open.
    """
    with expecting("problem", path), reported(path, "read"):
        name = re.sub(r"(?i)(?<=.)(\.(po)?mdp)?(\.gz)?$", "", Path(path).name)
        return _Reader(read_bytes(path), str(path)).problem(name)


def parse_pomdp(data: bytes | str, name: str = "problem") -> Problem:
    """Like `read_pomdp`, from the contents of a file."""
    content = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    return _Reader(content, name).problem(name)


class _Reader:
    def __init__(self, data: bytes, source: str) -> None:
        self._source = source
        self._tokens = tokens = Tokens(data, source)
        self._notes = read_notes(data, source)
        self._heads = np.flatnonzero(tokens.kinds <= Kind.PAYOFF)
        self._ends = np.append(self._heads[1:], tokens.count)
        first_entry = int(self._heads[0]) if len(self._heads) else tokens.count
        _check_statements(tokens, first_entry)
        self._header = read_header(tokens, first_entry)
        self._deviation = 0.0

    def problem(self, name: str) -> Problem:
        header, notes = self._header, self._notes
        states, actions, observations = header.states, header.actions, header.observations
        start = self._rescaled(
            Sparse.from_dense(header.start),
            lambda _: f"{self._tokens.place(header.start_token)}: start",
        ).to_dense()[0]
        moves = self._entries(Kind.TRANSITION, states)
        signals = self._entries(Kind.EMISSION, observations or states)
        if observations is None and len(signals.heads):
            raise self._tokens.error(signals.heads[0], "an O entry needs 'observations:'")
        paid = self._entries(Kind.PAYOFF, states, *([observations] if observations else []))
        move_writes = moves.writes(probabilities=True, start=start)
        signal_writes = signals.writes(probabilities=True)
        payoff_writes = paid.writes(probabilities=False)
        live_moves = effective(move_writes, f"{self._source}: non-zero probabilities in T")
        live_signals = effective(signal_writes, f"{self._source}: non-zero probabilities in O")

        transition = self._table("T", move_writes, live_moves)
        if observations is None:
            emission = _fully_observed(header)
        else:
            emission = self._table("O", signal_writes, live_signals)
        payoffs = self._payoffs(paid, payoff_writes, transition)
        if self._deviation > SUM_TOLERANCE:
            _log.info("%s: rescaled rows whose sums were off by up to %.1g", name, self._deviation)
        with located(self._source):
            state_names = _names(states, notes.states)
            return Problem(
                states=state_names,
                actions=_names(actions, notes.actions),
                observations=_names(observations, notes.observations)
                if observations
                else state_names,
                start=start,
                transition=transition,
                emission=emission,
                payoffs=payoffs,
                criterion=_criterion(header.discount, notes),
                costs=header.costs,
                terminal=notes.terminal,
                name=name,
            )

    def _entries(self, kind: int, *outcomes: Axis) -> Entries:
        own = np.flatnonzero(self._tokens.kinds.take(self._heads) == kind)
        axes = (self._header.actions, self._header.states, *outcomes)
        return Entries(self._tokens, self._heads[own], self._ends[own], axes)

    def _table(self, keyword: str, writes: Writes, live: Writes) -> Sparse:
        actions, states = self._header.actions, self._header.states

        def place(row: int) -> str:
            action, state = divmod(row, states.size)
            label = f"{keyword} for action {actions.label(action)} and state {states.label(state)}"
            last = writes.latest(np.array([[action], [state]]))[0]
            if last < 0:
                return f"{self._source}: {label} is never given, so it"
            return f"{self._tokens.place(writes.token[last])}: {label}, last set here,"

        return self._rescaled(probability_table(writes, live), place)

    def _rescaled(self, table: Sparse, place: Callable[[int], str]) -> Sparse:
        rescaled = stochastic(table, place, tolerance=ROW_TOLERANCE)
        self._deviation = max(self._deviation, np.abs(table.weights / rescaled.weights - 1).max())
        return rescaled

    def _payoffs(self, entries: Entries, writes: Writes, transition: Sparse) -> Floats | Payoffs:
        what = f"{self._source}: distinct cells in R"
        payoffs = payoff_table(writes, transition, what)
        matrices = entries.heads[entries.open == 2]
        if len(matrices):
            unerased = payoff_table(writes.only(~np.isin(writes.token, matrices)), transition, what)
            if _by_move(unerased, transition) != _by_move(payoffs, transition):
                _log.warning(
                    "%s: zeros in a matrix of R replace earlier rewards, as the format says; "
                    "pomdp-solve and SARSOP would keep the earlier ones",
                    self._source,
                )
        return payoffs


def _by_move(payoffs: Floats | Payoffs, transition: Sparse) -> Payoffs:
    if isinstance(payoffs, Payoffs):
        return payoffs
    return Payoffs(transition.rows, payoffs.reshape(-1, 1))


def _check_statements(tokens: Tokens, first_entry: int) -> None:
    """Refuse statements that are foreign or out of place, before they confuse their neighbours."""
    kinds = tokens.kinds
    colon = kinds == Kind.COLON
    opens = (kinds[:-1] == Kind.NAME) & colon[1:]
    opens[1:] &= ~colon[:-2]
    if opens.any():
        token = int(opens.argmax())
        known = ", ".join(KEYWORDS[: Kind.START + 1])
        raise tokens.error(token, f"unknown statement '{tokens.word(token)}:'; expected {known}")
    late = (kinds[first_entry:] > Kind.PAYOFF) & (kinds[first_entry:] <= Kind.START)
    if late.any() and kinds[first_entry + 1] == Kind.COLON:
        token = first_entry + int(late.argmax())
        raise tokens.error(token, f"{tokens.word(token)!r} must come before all T, O and R entries")


def _fully_observed(header: Header) -> Sparse:
    size, rows = header.states.size, np.arange(header.actions.size * header.states.size + 1)
    return Sparse.of(rows, rows[:-1] % size, np.ones(len(rows) - 1), size)


def _names(axis: Axis, noted: Names | None) -> Names:
    if noted is None:
        return axis.names
    if axis.has_names or len(noted) != axis.size:
        raise InputError(
            f"the #@finimem comment names {len(noted)} {axis.noun}s, "
            f"so the header must say '{axis.noun}s: {len(noted)}'"
        )
    return noted


def _criterion(discount: float | None, notes: Notes) -> Criterion | None:
    factor = 1.0 if discount is None else discount
    if notes.average and (factor < 1 or notes.horizon):
        raise InputError("the #@finimem comment asks for the average, so the discount must be 1")
    if notes.average:
        return Average()
    if notes.horizon:
        return Horizon(notes.horizon, factor)
    return Discounted(factor) if factor < 1 else None
