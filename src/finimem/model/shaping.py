"""Narrowing a wiring by name: forbidding removes options, fixing freezes a row, tying shares it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from fnmatch import translate

import msgspec
import numpy as np

from finimem.errors import InputError, unknown_name
from finimem.model.arrays import Bools, Floats, Ints, distribution, offsets
from finimem.model.names import Names, Positions
from finimem.model.wiring import NOWHERE, Wiring

Choice = str | dict[str, float]


class Shape(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Restrictions by place and option name, as `Shaped` describes them."""

    forget: Names = ()
    fix: dict[str, Choice] = {}
    forbid: dict[str, str | Names] = {}
    tie: tuple[Names, ...] = ()
    start: str | None = None

    def __post_init__(self) -> None:
        for place, choice in self.fix.items():
            if not isinstance(choice, str):
                chances = list(choice.values()) or [0.0]
                distribution(chances, len(chances), f"fix[{place!r}]")


_FORMS = {
    "forget": 'a list of windows, such as ["null"]',
    "fix": "a table from each place to one option, or to options with their probabilities",
    "forbid": "a table from each place to a list of options",
    "tie": 'a list of groups of places, such as [["a", "b"]]',
    "start": 'one state, such as "1"',
}


def shape_fault(error: Exception) -> str:
    """Why a `Shape` was refused. For a part of the wrong type, this gives the right form."""
    found = re.fullmatch(r"Expected .* `\$\.(\w+).*", str(error))
    if found and found[1] in _FORMS:
        return f"{found[1]} must be {_FORMS[found[1]]}, with every name in quotes"
    return str(error)


def forgetting_only_at(wiring: Wiring, windows: Iterable[str]) -> Wiring:
    """From a wiring that may forget at every window, one that may forget only at these."""
    n, known = wiring.n_memories, _Names(wiring.memories, "window")
    chosen = [window for name in windows for window in known.matching(name, "forget")]
    recorded, kept = wiring.option_target[wiring.option_starts[n] :].reshape(-1, 2).T
    stays = np.append(np.ones(n, np.bool_), np.isin(kept, chosen))
    old_place = np.flatnonzero(stays)
    new_place = np.where(stays, np.cumsum(stays) - 1, np.append(np.arange(n), recorded))
    return Wiring.untied(
        np.diff(wiring.option_starts)[stays],
        spec=wiring.spec,
        size=wiring.size,
        actions=wiring.actions,
        observations=wiring.observations,
        memories=wiring.memories,
        option_target=wiring.option_target[stays[wiring.option_place]],
        step_action=wiring.step_action,
        step_next=np.where(wiring.step_next == NOWHERE, NOWHERE, new_place[wiring.step_next]),
        place_name=lambda place: wiring.place_name(int(old_place[place])),
        target_name=lambda place, target: wiring.target_name(int(old_place[place]), target),
    )


def restricted(wiring: Wiring, shape: Shape) -> Wiring:
    """An untied, free wiring with the shape's ties, and its forbidden and fixed choices.

    Tied places share a row, so what is forbidden or fixed at one of them holds at all.
    """
    places = _Names(tuple(map(wiring.place_name, range(wiring.n_places))), "place")
    leader = _leaders(wiring, places, shape.tie)
    allowed = np.ones(len(wiring.fixed), np.bool_)
    for pattern, banned in shape.forbid.items():
        for place in leader[places.matching(pattern, "forbid")]:
            options = _Names(wiring.option_names(place), "option")
            row = allowed[wiring.row_at(place)]
            for name in [banned] if isinstance(banned, str) else banned:
                row[options.matching(name, f"forbid[{places.names[place]!r}]")] = False
            if not row.any():
                raise InputError(f"forbid leaves no option at {places.names[place]!r}")
    fixed = wiring.fixed.copy()
    for pattern, choice in shape.fix.items():
        for place in places.matching(pattern, "fix"):
            span = wiring.row_at(leader[place])
            fixed[span] = _frozen_row(wiring, place, choice, allowed[span], fixed[span])

    leads = leader == np.arange(wiring.n_places)
    counts = np.add.reduceat(allowed, wiring.option_starts[:-1], dtype=np.int64)
    shift = (wiring.option_starts[leader] - wiring.option_starts[:-1])[wiring.option_place]
    return replace(
        wiring,
        option_starts=offsets(counts[leader]),
        option_target=wiring.option_target[allowed[np.arange(len(allowed)) + shift]],
        place_row=(np.cumsum(leads) - 1)[leader],
        row_starts=offsets(counts[leads]),
        fixed=fixed[allowed & leads[wiring.option_place]],
    )


class _Names:
    """Finds names. Unless the text is itself a name, `*` in it stands for any run of characters."""

    def __init__(self, names: Names, kind: str) -> None:
        self.names, self._kind = names, kind
        self._position = {name: position for position, name in enumerate(names)}

    def matching(self, text: str, place: str) -> list[int]:
        if text in self._position:
            return [self._position[text]]
        pattern = re.compile(translate(re.sub(r"[?\[]", r"[\g<0>]", text)))
        found = [position for position, name in enumerate(self.names) if pattern.match(name)]
        if not found:
            raise unknown_name(self._kind, text, self.names, place)
        return found


def _leaders(wiring: Wiring, places: _Names, ties: Sequence[Names]) -> Ints:
    """For each place, the first of those that are tied to it, directly or not."""
    leader = np.arange(wiring.n_places)
    for group in ties:
        members = sorted({place for name in group for place in places.matching(name, "tie")})
        if len(members) < 2:
            raise InputError(f"tie: {list(group)} must name at least two places")
        first = members[0]
        for place in members[1:]:
            same_kind = (place < wiring.n_memories) == (first < wiring.n_memories)
            if not same_kind or wiring.option_names(place) != wiring.option_names(first):
                raise InputError(
                    f"tie: {places.names[first]!r} and {places.names[place]!r} "
                    "do not have the same options"
                )
        leader[np.isin(leader, leader[members])] = leader[members].min()
    return leader


def _frozen_row(
    wiring: Wiring, place: int, choice: Choice, allowed: Bools, earlier: Floats
) -> Floats:
    label = f"fix[{wiring.place_name(place)!r}]"
    options = Positions(wiring.option_names(place), "option")
    row = distribution(options.chances(choice, label), len(options), label)
    for option in np.flatnonzero((row > 0) & ~allowed):
        raise InputError(f"{label} uses {options.names[option]!r}, which is forbidden there")
    if not (np.isnan(earlier).all() or np.array_equal(earlier, row)):
        raise InputError(f"{label} contradicts another fix of this place, or of one tied to it")
    return row
