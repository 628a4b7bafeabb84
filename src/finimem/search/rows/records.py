"""The arrays that the kernels of the row search share."""

from typing import NamedTuple

from finimem.model.arrays import Bools, Floats, Ints


class Layout(NamedTuple):
    """A `Wiring` for kernels.

    Memory state m can meet only the problem states `low[m] : high[m]`. The pair (m, s) is element
    `base[m] + s` of every vector over joint states.

    Attributes:
        first_choice: Where each place's row starts in `choices`.
        free_rows: The first and the end choice of each row that the search may change.
        island: For each problem state, a group that no transition enters or leaves; 0 if the
            problem can end from there.
        reach: T[action, state, problem state of each joint state], if elimination is used.
        sweep_cost: Rough nanoseconds, like `elimination_cost`. They measure work, which a clock
            would make irreproducible.
    """

    option_starts: Ints
    option_target: Ints
    first_choice: Ints
    step_action: Ints
    step_next: Ints
    low: Ints
    high: Ints
    base: Ints
    start: Floats
    free_rows: Ints
    island: Ints
    reach: Floats
    sweep_cost: float
    elimination_cost: float


class Objective(NamedTuple):
    """A discounted sum, over `steps` steps, or for ever if that is 0.

    `leak` is 1 − `discount`, kept apart because it may be far below rounding error.
    """

    discount: float
    leak: float
    steps: int


class Workspace(NamedTuple):
    """One thread's arrays.

    Attributes:
        values: By joint state, less a constant for each island. A warm start for the next call.
        visits: The occupancy of each joint state, likewise kept.
        advantage: By choice: occupancy times (the option's value less the row's). It is the
            gradient within the simplex, and the gain from deviating once.
        spread: The same with absolute differences, which is the natural scale of `advantage`.
        left: One number: the work still allowed, which may fall below 0.
        stop: Another thread may set this to end a climb early.
    """

    values: Floats
    visits: Floats
    advantage: Floats
    spread: Floats
    step_values: Floats
    step_visits: Floats
    active: Bools
    by_state: Floats
    by_joint: Floats
    by_choice: Floats
    pairs: Floats
    levels: Floats
    history: Floats
    timeline: Floats
    matrix: Floats
    left: Floats
    stop: Bools

    @property
    def is_over(self) -> bool:
        """For Python. Kernels cannot read a property, and have `assessment.is_over`."""
        return bool(self.stop[0] or self.left[0] < 0)
