"""A controller as NumPy arrays."""

from io import BytesIO
from typing import Any

import numpy as np

from finimem import limits
from finimem.formats.files import PathLike, write_atomically
from finimem.model.controller import Controller


def write_npz(controller: Controller, path: PathLike) -> None:
    """Write the arrays `start[n]`, `act[n, a]`, `next_index[k, 4]` and `next_prob[k]`.

    Row k of `next_index` is (state, action, observation, next state). The names come along as
    `states`, `actions` and `observations`, and `verdicts[n]` numbers each state's answer, if any.
    """
    cells = controller.n_states * controller.n_actions
    limits.require_within(cells, limits.TABLE_ENTRIES, "states times actions in an npz file")
    index, probability = controller.moves()
    arrays: dict[str, Any] = {
        "start": controller.start,
        "act": controller.act.to_dense(),
        "next_index": index,
        "next_prob": probability,
        "states": np.array(controller.states),
        "actions": np.array(controller.actions),
        "observations": np.array(controller.observations),
    }
    if controller.verdicts is not None:
        arrays["verdicts"] = np.array([controller.actions.index(v) for v in controller.verdicts])
    archive = BytesIO()
    np.savez_compressed(archive, **arrays)
    write_atomically(path, archive.getvalue(), "npz")
