"""Small random cases, and brute force that shares no code with the prover."""

import itertools
from dataclasses import dataclass

import numpy as np
import pytest
from oracles import random_rows

import finimem as fm
from finimem.model.memory import Shaped, parse_memory
from finimem.proofs.proving import prove

CRITERIA = (
    fm.Discounted(0.0),
    fm.Discounted(0.6),
    fm.Discounted(0.95),
    fm.Discounted(0.99999),
    fm.Discounted(1 - 1e-11),
    fm.Average(),
    fm.Average(),
    fm.Horizon(1),
    fm.Horizon(6),
    fm.Horizon(25, 0.9),
    fm.Horizon(10**5),
    fm.Horizon(10**5, 0.99999),
    fm.Horizon(10**9, 0.5),
)
CLASSES = (
    "moore:1",
    "moore:2",
    "moore:3",
    "moore:3",
    "mealy:1",
    "mealy:2",
    "mealy:2",
    "window:1",
    "window:1,forget=null",
    "window:1,forget=any",
)


@dataclass
class Case:
    problem: object
    wiring: object
    criterion: object

    def prove(self, choices, *, deterministic, turns=np.inf, jobs=1):
        polls = itertools.count(1)
        return prove(
            self.problem,
            self.wiring,
            self.criterion,
            choices,
            deterministic=deterministic,
            keep_going=lambda: next(polls) < turns,
            jobs=jobs,
        )

    def deterministic_rules(self):
        wiring = self.wiring
        firsts, lengths = wiring.row_starts[:-1][wiring.is_free], wiring.row_lengths[wiring.is_free]
        picks = np.array(list(itertools.product(*map(range, lengths))), int)
        rules = np.tile(
            np.where(wiring.is_free[wiring.choice_row], 0, wiring.uniform_choices()),
            (len(picks), 1),
        )
        np.put_along_axis(rules, firsts + picks, 1.0, axis=1)
        return rules

    def random_rules(self, rng, count):
        """Some are near the faces, where optima tend to be."""
        wiring = self.wiring
        weights = rng.random((count, len(wiring.fixed))) ** rng.choice([1, 3, 12], (count, 1))
        sums = np.add.reduceat(weights, wiring.row_starts[:-1], axis=1)[:, wiring.choice_row]
        return np.where(np.isnan(wiring.fixed), weights / sums, wiring.fixed)

    def gains(self, rules):
        """Each rule's value, to be maximised, by squaring its dense chain."""
        problem, wiring, criterion = self.problem, self.wiring, self.criterion
        n, s, count = wiring.n_memories, problem.n_states, len(rules)
        takes = np.zeros((count, n, len(wiring.step_action)))
        lands = np.zeros((count, wiring.n_places + 1, n))
        lands[:, range(n), range(n)] = lands[:, -1, 0] = 1
        for option, (place, to) in enumerate(
            zip(wiring.option_place, wiring.option_target, strict=True)
        ):
            (takes if place < n else lands)[:, place, to] += rules[:, wiring.option_choice[option]]
        moves = problem.transition.to_dense().reshape(-1, s, s)[wiring.step_action]
        signals = problem.emission.to_dense().reshape(problem.n_actions, s, -1)[wiring.step_action]
        arrives = np.einsum("ktz,bkzm->bktm", signals, lands[:, wiring.step_next])
        chain = np.einsum("bnk,kst,bktm->bnsmt", takes, moves, arrives, optimize=True)
        chain = chain.reshape(count, n * s, n * s)
        reward = (takes @ problem.reward[wiring.step_action]).reshape(count, -1, 1) * problem.sign

        steps = getattr(criterion, "steps", 2**140 if criterion == fm.Average() else 2**48)
        discount = np.longdouble(getattr(criterion, "discount", 1.0))
        total, done = np.zeros_like(reward), 0
        for bit in range(steps.bit_length()):
            if steps >> bit & 1:
                total, done = reward + float(discount**2.0**bit) * chain @ total, done + 2**bit
            reward = reward + float(discount**2.0**bit) * chain @ reward
            chain = chain @ chain
            chain /= chain.sum(axis=2, keepdims=True)
        return total[:, :s, 0] @ problem.start / (float(done) if criterion == fm.Average() else 1)


def _problem(rng):
    states, actions, observations = rng.integers(2, 5), rng.integers(2, 4), rng.integers(1, 3)
    moves = random_rows(rng, (actions, states, states), rng.choice([0.05, 0.4, 1.0]))
    if rng.random() < 0.3:  # Hypotheses that never change, or hardly ever.
        moves = np.eye(states) + moves * rng.choice([0, 1e-9, 1e-3])
        moves /= moves.sum(axis=2, keepdims=True)
    reward = rng.normal(size=(actions, states))
    if rng.random() < 0.3:  # Ties.
        reward = reward.round()
    reward = (reward + rng.choice([0, 0, -5, 1000])) * rng.choice([1, 1, 1e-7, 1e7])
    if rng.random() < 0.1:
        reward[0, 0] = -1e6 * np.abs(reward).max()
    terminal = []
    if rng.random() < 0.3:
        moves[:, -1], reward[:, -1], terminal = np.eye(states)[-1], 0, [str(states - 1)]
    return fm.problem_from_arrays(
        moves,
        random_rows(rng, (actions, states, observations), rng.choice([0.3, 1.0])),
        reward,
        start=random_rows(rng, (states,), 0.7),
        costs=rng.random() < 0.4,
        terminal=terminal,
    )


def _shaped(rng, spec, wiring):
    fix, forbid, tie = {}, {}, []
    for _ in range(rng.integers(1, 6)):
        place, other = rng.integers(wiring.n_places, size=2).tolist()
        name, options = wiring.place_name(place), wiring.option_names(place)
        kind = rng.integers(3)
        if kind == 0:
            fix[name] = dict(zip(options, random_rows(rng, (len(options),), 0.5), strict=True))
        elif kind == 1:
            forbid[name] = str(rng.choice(options))
        elif other != place and wiring.option_names(other) == options:
            tie.append([name, wiring.place_name(other)])
    return Shaped(spec, fix=fix, forbid=forbid, tie=tie)


@pytest.fixture
def random_case():
    """Draws a case whose class has at most so many deterministic rules."""

    def draw(rng, most_rules):
        criterion, spec = CRITERIA[rng.integers(len(CRITERIA))], str(rng.choice(CLASSES))
        while True:
            problem = _problem(rng)
            wiring = parse_memory(spec).wiring(problem)
            try:
                if rng.random() < 0.5:
                    wiring = _shaped(rng, spec, wiring).wiring(problem)
            except fm.InputError:
                continue
            if np.prod(wiring.row_lengths[wiring.is_free], dtype=float) <= most_rules:
                return Case(problem, wiring, criterion)
            spec = spec if rng.random() < 0.95 else str(rng.choice(CLASSES))

    return draw


@pytest.fixture
def named_case():
    def build(problem, memory, criterion=None):
        wiring = parse_memory(memory).wiring(problem)
        return Case(problem, wiring, problem.criterion_or_own(criterion))

    return build
