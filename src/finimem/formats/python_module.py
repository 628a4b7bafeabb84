"""A controller as one Python file that needs only the standard library."""

from finimem.formats.controller_tables import named_moves, named_rows
from finimem.formats.files import PathLike, write_atomically
from finimem.formats.templating import rendered
from finimem.model.arrays import Sparse
from finimem.model.controller import Controller


def write_python_module(controller: Controller, path: PathLike) -> None:
    """Write a module whose class `Rule` has `act()` and `observe(observation)`."""
    states, actions, act = controller.states, controller.actions, controller.act
    branches = [(states[n], actions[a]) for n, a in zip(act.rows, act.columns, strict=True)]
    source = rendered(
        "rule.py.jinja",
        literal=repr,
        rule=controller,
        start=named_rows(Sparse.from_dense(controller.start), states)[0],
        act=dict(zip(states, named_rows(act, actions), strict=True)),
        following=dict(zip(branches, named_moves(controller), strict=True)),
        verdicts=dict(zip(states, controller.verdicts or (), strict=False)),
    )
    write_atomically(path, source)
