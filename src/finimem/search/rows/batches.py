"""A batch of local searches: the unit of work that goes to a core or a cluster."""

from dataclasses import dataclass

import numpy as np

from finimem.model.arrays import Bools, Floats
from finimem.search.rows.landscape import Landscape
from finimem.search.rows.records import Objective
from finimem.search.rows.stages import Stages

TYPICAL_ROUNDS = 50
_SHORT_HORIZON = 30


@dataclass(frozen=True, eq=False)
class Candidate:
    """Choices and their score, which is the value as something to maximise."""

    score: float
    choices: Floats


@dataclass(frozen=True, eq=False)
class Batch:
    """`count` starts: random ones, or variations on `parent`; or else `parent` itself if `given`.

    Attributes:
        allowance: The work after which it gives up with what it has.
        rival: The best score known. Only a rule that comes near it is worth refining.
    """

    landscape: Landscape
    stages: Stages
    deterministic: bool
    seed: tuple[int, int]
    allowance: float
    count: int
    parent: Floats | None = None
    given: bool = False
    rival: float = -np.inf


def run_batch(batch: Batch, stop: Bools) -> tuple[Candidate, float]:
    """The best rule that the batch finds, and the work done."""
    rng = np.random.default_rng(batch.seed)
    landscape, stages = batch.landscape, batch.stages
    work = landscape.workspace(stages.steps, batch.allowance, stop)

    def climb(objective: Objective, starts: Floats, **settings: float) -> Floats:
        plan = landscape.plan(objective, deterministic=batch.deterministic, **settings)
        return landscape.climb(objective, plan, starts, work)

    def judged(choices: Floats) -> Candidate:
        kept = choices[None].copy()
        return Candidate(stages.factor * float(climb(stages.judge, kept)[0]), kept[0])

    starts = _starts(batch, rng)
    found = [judged(starts[0])] if batch.given else []
    ladder = stages.ladder[_first_stage(batch, rng) :]
    for turn, objective in enumerate(ladder):
        slow = objective.steps > _SHORT_HORIZON
        starts = starts[:1] if slow else starts
        values = climb(
            objective,
            starts,
            rounds=15 if slow else 2 * TYPICAL_ROUNDS if turn == 0 else TYPICAL_ROUNDS,
            stride=rng.choice((0.7, 1.5, 2.5)) if turn == 0 and not batch.given else 0.7,
            refinements=5 if slow else 20 if batch.deterministic or len(ladder) > 1 else 0,
        )
        # Successive halving: only the better starts go on to the next objective.
        starts = starts[np.argsort(-values, kind="stable")[: (len(starts) + 1) // 2]]
        if objective == stages.judge:
            found.append(Candidate(stages.factor * float(values.max()), starts[0].copy()))
        elif stages.judge not in ladder or work.is_over:
            found.append(judged(starts[0]))
        if work.is_over:
            break
    best = max(found, key=lambda candidate: candidate.score)
    near = best.score >= batch.rival - 3e-3 * abs(batch.rival)
    if near and not batch.deterministic and stages.judge in ladder and not work.is_over:
        refined = best.choices[None].copy()
        value = climb(stages.judge, refined, refinements=8 if slow else 40, tolerance=1e-7)[0]
        best = Candidate(stages.factor * float(value), refined[0])
    return best, batch.allowance - float(work.left[0])


def _first_stage(batch: Batch, rng: np.random.Generator) -> int:
    ladder = batch.stages.ladder
    choices = len(ladder) - (ladder[-1].steps > _SHORT_HORIZON)
    if batch.given:
        return choices - 1 if batch.stages.judge in ladder else 0
    return int(rng.integers(min(choices, 4) if batch.parent is None else choices))


def _starts(batch: Batch, rng: np.random.Generator) -> Floats:
    landscape, parent = batch.landscape, batch.parent
    if parent is not None and batch.given:
        return parent[None].copy()
    # Powers of uniform numbers make rows that range from even to almost certain.
    sharpness = rng.choice((2.0, 4.0, 4.0, 8.0), (batch.count, 1))
    fresh = landscape.normalised(rng.random((batch.count, landscape.n_choices)) ** sharpness + 1e-9)
    if parent is None:
        return fresh
    lengths = np.diff(landscape.row_starts)
    shape = (batch.count, len(lengths))
    redrawn = rng.random(shape) < rng.choice((0.03, 0.1, 0.25, 0.5), (batch.count, 1))
    blur = np.where(redrawn, 1.0, rng.choice((0.01, 0.1, 0.3, 0.6), (batch.count, 1)))
    weight = np.repeat(blur, lengths, axis=1)
    return landscape.normalised(weight * fresh + (1 - weight) * parent)
