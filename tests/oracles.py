"""Slow, plain computations that share no code with finimem's numerics, and random inputs."""

import itertools
from fractions import Fraction

import numpy as np

import finimem as fm


def random_rows(rng, shape, density=1.0):
    """Distributions along the last axis, each with at least one entry."""
    weights = rng.random(shape) * (rng.random(shape) < density)
    np.put_along_axis(weights, rng.integers(shape[-1], size=(*shape[:-1], 1)), 1.0, axis=-1)
    return weights / weights.sum(axis=-1, keepdims=True)


def random_problem(rng, states=3, actions=2, observations=2, density=0.6, **settings):
    settings = settings or {"discount": 0.9}
    return fm.problem_from_arrays(
        random_rows(rng, (actions, states, states), density),
        random_rows(rng, (actions, states, observations), density),
        rng.normal(size=(actions, states)),
        start=random_rows(rng, (states,), density),
        **settings,
    )


def random_controller(rng, problem, size=3, density=0.5):
    return fm.controller_from_arrays(
        random_rows(rng, (size, problem.n_actions), density),
        random_rows(rng, (size, problem.n_actions, problem.n_observations, size), density),
        start=random_rows(rng, (size,), density),
    )


def dense_chain(problem, controller):
    """(start, matrix, reward) over all pairs (memory state, problem state)."""
    rule = controller.fitted_to(problem)
    n, s, a, z = rule.n_states, problem.n_states, problem.n_actions, problem.n_observations
    update = np.zeros((n, a, z, n))
    index, weights = rule.moves()
    update[tuple(index.T)] = weights
    act = rule.act.to_dense()
    transition = problem.transition.to_dense().reshape(a, s, s)
    emission = problem.emission.to_dense().reshape(a, s, z)
    matrix = np.einsum("na,ast,atz,nazm->nsmt", act, transition, emission, update, optimize=True)
    start = np.outer(rule.start, problem.start).ravel()
    return start, matrix.reshape(n * s, n * s), (act @ problem.reward).ravel()


def discounted_value(problem, controller, discount):
    start, matrix, reward = dense_chain(problem, controller)
    return start @ np.linalg.solve(np.eye(len(start)) - discount * matrix, reward)


def rational_value(problem, controller, discount):
    """The discounted value in exact arithmetic, with the rows rescaled to sum to exactly 1."""
    start, matrix, reward = dense_chain(problem, controller)
    rows = []
    for i, (row, paid) in enumerate(zip(matrix, reward, strict=True)):
        total = sum(map(Fraction, row)) or 1
        equation = [(i == j) - discount * Fraction(p) / total for j, p in enumerate(row)]
        rows.append([*equation, Fraction(paid)])
    for i, pivot in enumerate(rows):
        pivot[:] = [entry / pivot[i] for entry in pivot]
        for row in rows:
            if row is not pivot and row[i]:
                row[:] = [entry - row[i] * other for entry, other in zip(row, pivot, strict=True)]
    return sum(Fraction(p) * row[-1] for p, row in zip(start, rows, strict=True))


def rational_average(problem, controller):
    """The long-run average, as the Abel limit."""
    leak = Fraction(1, 10**120)
    return leak * rational_value(problem, controller, 1 - leak)


def deterministic_moore_rules(problem, size):
    """Every deterministic Moore controller that starts in state 0."""
    for action in itertools.product(range(problem.n_actions), repeat=size):
        for successor in itertools.product(range(size), repeat=size * problem.n_observations):
            table = np.reshape(successor, (size, -1))
            yield fm.controller_from_graph(action, table, problem.actions, problem.observations)
