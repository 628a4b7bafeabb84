"""The places of a memory class, with what is fixed or tied at each."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from finimem.model.names import Names
from finimem.model.wiring import Wiring
from finimem.views.listing import Listing
from finimem.views.text import lottery_text


@dataclass(frozen=True)
class PlaceRecord:
    place: str
    options: Names
    fixed: dict[str, float] | None
    tied_to: str | None


def place_records(wiring: Wiring) -> list[PlaceRecord]:
    first_user = np.unique(wiring.place_row, return_index=True)[1][wiring.place_row]
    records = []
    for place, first in enumerate(first_user.tolist()):
        options, row = wiring.option_names(place), wiring.fixed[wiring.row_at(place)].tolist()
        fixed = {name: chance for name, chance in zip(options, row, strict=True) if chance > 0}
        tied_to = wiring.place_name(first) if first != place else None
        records.append(PlaceRecord(wiring.place_name(place), options, fixed or None, tied_to))
    return records


def place_table(records: Iterable[PlaceRecord]) -> Listing:
    rows = [
        (r.place, ", ".join(r.options), lottery_text(r.fixed or {}), r.tied_to or "")
        for r in records
    ]
    return Listing(("place", "options", "fixed at", "tied to"), rows)
