"""Exact discounted evaluation, beside SciPy's spsolve and gmres on the assembled chain.

Usage: FINIMEM_MODELS=folder python benchmarks/evaluation.py

The controllers are random and deterministic. SciPy's time leaves out assembling the chain, while
finimem's is the whole of `evaluate`. SciPy is timed on all joint states, and again on only those
that can occur, which is finimem's own first step.
"""

import os
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array, kron
from scipy.sparse.linalg import gmres, spsolve

import finimem as fm

SIZES = {
    "hallway2.pomdp": (11, 30, 110, 1100),
    "tag-avoid.pomdp": (2, 12, 115),
    "RockSample_7_8.pomdp.gz": (1, 8, 80),
}
SEEDS = 3
ACCURACY = 1e-9
LARGEST_FACTORISED = 3e5


def random_graph(problem, size, seed):
    rng = np.random.default_rng(seed)
    action = rng.integers(problem.n_actions, size=size)
    return action, rng.integers(size, size=(size, problem.n_observations))


def assembled(problem, action, successor):
    """(I − discount · P, reward, start) over all pairs of node and state."""
    size, states = len(action), problem.n_states
    transition, emission = problem.transition.to_scipy(), problem.emission.to_scipy()
    matrix = csr_array((size * states,) * 2)
    for taken in np.unique(action):
        rows, nodes = slice(taken * states, (taken + 1) * states), np.flatnonzero(action == taken)
        for seen, chances in enumerate(emission[rows].toarray().T):
            moves = csr_array((np.ones(len(nodes)), (nodes, successor[nodes, seen])), (size, size))
            matrix += kron(moves, transition[rows] @ diags_array(chances), format="csr")
    system = eye_array(size * states, format="csr") - problem.criterion.discount * matrix
    return system, problem.reward[action].ravel(), np.pad(problem.start, (0, (size - 1) * states))


def fastest(task):
    """The least time of a few runs, and the value."""
    times = []
    while len(times) < 9 and sum(times) < 0.5:
        began = time.perf_counter()
        value = task()
        times.append(time.perf_counter() - began)
    return min(times), value


def scipy_best(system, reward, start):
    """The quicker of the two solvers. GMRES gets the loosest tolerance that is accurate enough."""
    exact = start @ gmres(system, reward, rtol=1e-14, restart=60, maxiter=20)[0]
    times = []
    for tolerance in (1e-9, 1e-10, 1e-11, 1e-12, 1e-13):
        seconds, value = fastest(lambda t=tolerance: start @ gmres(system, reward, rtol=t)[0])
        if abs(value - exact) <= ACCURACY * abs(exact):
            times.append(seconds)
            break
    # Where there is fill-in, a direct solve of a large chain takes minutes.
    if system.nnz < max(LARGEST_FACTORISED, 3 * len(start)):
        columns = system.tocsc()
        times.append(fastest(lambda: start @ spsolve(columns, reward))[0])
    return min(times), exact


def compare(problem, size, seed):
    """The joint states that occur, then seconds: for finimem, for SciPy on all joint states and
    on those that occur, and for finimem at a discount near 1."""
    action, successor = random_graph(problem, size, seed)
    rule = fm.controller_from_graph(action, successor, problem.actions, problem.observations)
    ours, value = fastest(lambda: fm.evaluate(problem, rule).value)
    system, reward, start = assembled(problem, action, successor)
    whole, exact = scipy_best(system, reward, start)
    assert abs(value - exact) <= ACCURACY * max(abs(exact), 1e-3), (value, exact)
    chain = fm.joint_chain(problem, rule)
    kept = chain.memory * problem.n_states + chain.state
    part = scipy_best(system[kept][:, kept], reward[kept], start[kept])[0]
    patient = fastest(lambda: fm.evaluate(problem, rule, fm.Discounted(0.99999)))[0]
    return chain.size, ours, whole, part, patient


def million_states(path):
    """Run in a process of its own. The rule starts anywhere, so that every joint state occurs."""
    problem = fm.load_problem(path)
    problem = problem.starting_from(np.full(problem.n_states, 1 / problem.n_states))
    action, successor = random_graph(problem, 80, 0)
    rule = fm.controller_from_graph(action, successor, problem.actions, problem.observations)
    rule = replace(rule, start=np.full(80, 1 / 80))
    seconds = fastest(lambda: fm.evaluate(problem, rule))[0]
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"\nAll {80 * problem.n_states:,} joint states: {seconds:.2f} s, {peak:.0f} MB at most.")


def main():
    folder = Path(os.environ["FINIMEM_MODELS"])
    peak = subprocess.check_output([sys.executable, __file__, folder / list(SIZES)[-1]], text=True)
    print("| model | joint states | that occur | finimem, ms | SciPy, ms", end="")
    print(" | times as fast (least) | on those that occur | finimem at discount 0.99999, ms |")
    print("|---" + "|--:" * 7 + "|")
    for name, sizes in SIZES.items():
        problem = fm.load_problem(folder / name)
        for size in sizes:
            runs = np.array([compare(problem, size, seed) for seed in range(SEEDS)])
            occur, ours, whole, _, slow = np.median(runs, axis=0)
            ratios = runs[:, 2:4] / runs[:, 1:2]
            print(
                f"| {name.split('.')[0]} | {size * problem.n_states:,} | {occur:,.0f} "
                f"| {1e3 * ours:.2f} | {1e3 * whole:.2f} "
                f"| {np.median(ratios[:, 0]):.1f} ({ratios[:, 0].min():.1f}) "
                f"| {np.median(ratios[:, 1]):.1f} | {1e3 * slow:.2f} |",
                flush=True,
            )
    print(peak, end="")


if __name__ == "__main__":
    million_states(sys.argv[1]) if sys.argv[1:] else main()
