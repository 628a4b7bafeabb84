"""Stretches of time of any length, by composing and squaring dense matrices."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from finimem.jit import kernel
from finimem.model.arrays import Bools, Floats

_TINY, _MANY_PRODUCTS = 16, 100


@dataclass(frozen=True, eq=False)
class Stretch:
    """What some steps of a chain do. Nothing is subtracted, so tiny entries stay accurate.

    Attributes:
        transition: [from, to], or a stack of such matrices for separate chains. Rows sum to 1.
        totals: [from, k]: the expected sum of each of k rewards over the stretch.
        log_discount: The logarithm of the factor on whatever follows.
    """

    transition: Floats
    totals: Floats
    log_discount: float = 0.0

    def then(self, later: Self) -> Self:
        transition = self.transition @ later.transition
        # Without this, the rounding error of a row's sum would double with each squaring.
        transition /= transition.sum(axis=-1, keepdims=True)
        totals = self.totals + np.exp(self.log_discount) * (self.transition @ later.totals)
        return type(self)(transition, totals, self.log_discount + later.log_discount)

    def repeated(self, count: int) -> Self:
        """This stretch `count` times over, for any count from 1 up."""
        # For each product, whether it is a square. The others add one more of this stretch.
        squares = [mark == "s" for mark in bin(count)[3:].replace("1", "s+").replace("0", "s")]
        size = self.transition.shape[-1]
        if type(self) is Stretch and size <= _TINY and len(squares) >= _MANY_PRODUCTS:
            joined = np.concatenate((self.transition, self.totals), axis=-1)
            stack = np.ascontiguousarray(joined).reshape(-1, *joined.shape[-2:])
            _raise(stack, self.log_discount, np.array(squares), np.empty((2, *stack.shape[1:])))
            joined = stack.reshape(joined.shape)
            return type(self)(joined[..., :size], joined[..., size:], self.log_discount * count)
        result = self
        for is_square in squares:
            result = result.then(result if is_square else self)
        return result


@kernel
def _raise(stack: Floats, log_discount: float, squares: Bools, room: Floats) -> None:
    """The same products in place, on [transition | totals] so tiny that calls would cost most."""
    size, width = stack.shape[1:]
    for chain in range(len(stack)):
        once, now, log_now = stack[chain], stack[chain], log_discount
        for turn, is_square in enumerate(squares):
            later, then, discount = now if is_square else once, room[turn % 2], np.exp(log_now)
            for i in range(size):
                total = 0.0
                for j in range(width):
                    entry = 0.0
                    for k in range(size):
                        entry += now[i, k] * later[k, j]
                    then[i, j] = entry if j < size else now[i, j] + discount * entry
                    total += entry if j < size else 0.0
                for j in range(size):
                    then[i, j] /= total
            now, log_now = then, log_now + (log_now if is_square else log_discount)
        for i in range(size):
            for j in range(width):
                once[i, j] = now[i, j]
