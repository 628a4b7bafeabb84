"""Depth-first passes over a class, shared out so that any number of cores gives one answer.

A pass has a fixed number of lanes, each with a stack of boxes. In a round every lane does a counted
amount of work on its own. Only between rounds do they learn of better rules, and take boxes from
each other, in a fixed order.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor

from finimem.proofs.searchers import Lane, Searcher

ROUND = 30_000_000
"""Operations between two calls of `keep_going`."""
_CLOSING_LANES, _NARROWING_LANES = 6, 2
_NARROWING_SHARE = 0.25
_HEAD_START = 4
"""Rounds before narrowing begins, in which most small classes are closed."""
_FIRST_STRIDE, _GROWTH = 0.1, 3
"""The share of the gap that the first pass takes off, and the aim for the growth of their work."""


class Pass:
    """One search of the whole class, which discards boxes below `threshold` or the best rule."""

    def __init__(self, searcher: Searcher, most_lanes: int, threshold: float = -math.inf) -> None:
        self._searcher, self._threshold = searcher, threshold
        self._most_lanes = min(most_lanes, searcher.most_lanes)
        self.lanes, self.work = [searcher.lane(threshold)], 0

    @property
    def bound(self) -> float:
        return max(lane.stack.bound for lane in self.lanes)

    @property
    def is_done(self) -> bool:
        return not any(lane.stack.depth for lane in self.lanes)

    def busy_lanes(self) -> list[Lane]:
        """Those with boxes, after each idle one has taken half of the deepest stack."""
        for index in range(self._most_lanes):
            deepest = max((lane.stack for lane in self.lanes), key=lambda stack: stack.depth)
            if deepest.depth < 2:
                break
            is_new = index == len(self.lanes)
            if is_new:
                self.lanes.append(self._searcher.lane(self._threshold))
            if is_new or not self.lanes[index].stack.depth:
                deepest.share_with(self.lanes[index].stack)
        return [lane for lane in self.lanes if lane.stack.depth]


def search(searcher: Searcher, keep_going: Callable[[], bool], pool: Executor | None) -> float:
    """Two passes side by side. Returns the better bound.

    One aims to close the gap, but says little until it ends. The other is repeated, each time down
    to a lower threshold, which narrows the gap in bounded memory.
    """
    best, closing, bound = searcher.best, Pass(searcher, _CLOSING_LANES), math.inf
    for _ in range(_HEAD_START):
        _play_round(searcher, [(closing, 1.0)], pool)
        bound = min(bound, closing.bound)
        if closing.is_done or not keep_going():
            return bound
    stride, last_work = _FIRST_STRIDE, 0.0
    while True:
        threshold = best.value + (bound - best.value) * math.exp(-stride)
        narrowing, growth = Pass(searcher, _NARROWING_LANES, threshold), 0.0
        while not narrowing.is_done and growth <= _GROWTH**3:
            shares = (closing, 1 - _NARROWING_SHARE), (narrowing, _NARROWING_SHARE)
            _play_round(searcher, shares, pool)
            bound = min(bound, closing.bound, narrowing.bound)
            if closing.is_done or bound - best.value <= best.gap or not keep_going():
                return bound
            growth = narrowing.work / max(last_work, _NARROWING_SHARE * ROUND)
        stride *= min(math.log(_GROWTH) / math.log(max(growth, 1.01)), 2)
        # A pass that is dropped for taking too long leaves the next one a little more time.
        last_work = narrowing.work / (1 if narrowing.is_done else _GROWTH**2)


def _play_round(
    searcher: Searcher, shares: Sequence[tuple[Pass, float]], pool: Executor | None
) -> None:
    turns: list[tuple[Pass, Lane, int]] = []
    for owner, share in shares:
        lanes = owner.busy_lanes()
        turns += [(owner, lane, math.ceil(share * ROUND / len(lanes))) for lane in lanes]
    owners, busy, allowances = zip(*turns, strict=True)
    apply: Callable[..., Iterator[int]] = pool.map if pool and len(busy) > 1 else map
    done = list(apply(Lane.advance, busy, [searcher.best.value] * len(busy), allowances))
    for owner, lane, work in zip(owners, busy, done, strict=True):
        owner.work += work
        searcher.work += work
        searcher.collect(lane.stack)
