"""Swaps of two memory states that leave a class as it is, ties and frozen rows included."""

from itertools import combinations, islice

import numpy as np

from finimem.model.arrays import Ints
from finimem.model.wiring import NOWHERE, Wiring

_MOST_WORK = 1_000_000
_MOST_SWAPS = 100


def symmetries(wiring: Wiring) -> Ints:
    """Permutations of `choices`, one a row, each its own inverse, that keep every rule's value.

    The swaps tried are those of free states, which the wiring holds as equal runs of memory
    states after the start. Only a swap that carries the whole wiring onto itself is kept.
    """
    length = 1 if wiring.n_memories == wiring.size else (wiring.n_memories - 1) // wiring.size
    found = []
    if length:
        runs = np.arange(1, 1 + (wiring.n_memories - 1) // length * length).reshape(-1, length)
        work = len(wiring.option_target) + wiring.step_next.size
        for one, other in islice(combinations(runs, 2), min(_MOST_WORK // work, _MOST_SWAPS)):
            place_image = np.arange(wiring.n_places)
            place_image[one], place_image[other] = other, one
            image = _choice_image(wiring, place_image)
            if image is not None:
                found.append(image)
    return np.array(found, np.int64).reshape(len(found), len(wiring.fixed))


def _choice_image(wiring: Wiring, place_image: Ints) -> Ints | None:
    """Extend a swap of memory states to update places, options and choices, if it can be."""
    n_memories, place = wiring.n_memories, wiring.option_place
    n_acting = wiring.option_starts[n_memories]
    steps, moves = wiring.option_target[:n_acting], wiring.option_target[n_acting:]
    following = wiring.step_next[steps]
    updating = following >= n_memories

    def acting_keys(image: Ints) -> Ints:
        direct = np.where(following == NOWHERE, NOWHERE, image[following])
        shape = np.where(updating, n_memories, direct)
        return np.vstack((image[place[:n_acting]], wiring.step_action[steps], shape.T))

    identity = np.arange(wiring.n_places)
    acting = _matching(acting_keys(place_image), acting_keys(identity))
    if acting is None:
        return None
    updates, twins = following[updating], following[acting][updating]
    place_image[updates] = twins
    pairs = np.array([place[n_acting:], moves])
    moving = _matching(place_image[pairs], pairs)
    if moving is None or not np.array_equal(place_image[updates], twins):
        return None

    choices = wiring.option_choice
    twins = choices[np.append(acting, n_acting + moving)]
    image = np.arange(len(wiring.fixed))
    image[choices] = twins
    keeps_ties = np.array_equal(image[choices], twins) and (image[image[choices]] == choices).all()
    keeps_frozen = np.array_equal(wiring.fixed[image], wiring.fixed, equal_nan=True)
    return image if keeps_ties and keeps_frozen else None


def _matching(keys: Ints, others: Ints) -> Ints | None:
    """For each column of `keys`, an equal one of `others`, if they pair off."""
    match = np.empty(keys.shape[1], np.int64)
    match[np.lexsort(keys)] = np.lexsort(others)
    return match if np.array_equal(keys, others[:, match]) else None
