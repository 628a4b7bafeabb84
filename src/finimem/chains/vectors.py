"""Loops over vectors, for kernels, in which NumPy's own forms would allocate."""

from finimem.jit import subroutine
from finimem.model.arrays import Floats


@subroutine
def dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@subroutine
def add_scaled(target: Floats, factor: float, source: Floats) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@subroutine
def copy(target: Floats, source: Floats) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@subroutine
def fill(target: Floats, value: float) -> None:
    for i in range(len(target)):
        target[i] = value
