"""Time to prove a rule optimal, on one core unless a column says two.

    FINIMEM_MODELS=folder PAYNT_PYTHON=venv/bin/python python benchmarks/proofs.py [MODEL:N ...]
    python benchmarks/proofs.py --catalogue

The first form sets deterministic `mealy:N` beside PAYNT's search of that size. By default it takes
every model under 1 MB, with N = 1, 2, ... for as long as PAYNT finishes. "solve" is the whole of
`solve(prove=True)`, local search included; "prover" is branch and bound alone, from no knowledge.
No time includes start-up, loading or compiling.
"""

import argparse
import os
import statistics
import time
from pathlib import Path

import paynt

import finimem as fm
from finimem.catalogue.coins import coin_test
from finimem.catalogue.driver import absent_minded_driver
from finimem.model.memory import parse_memory
from finimem.proofs.proving import prove

LIMIT = 60
LARGEST_SIZE, LARGEST_FILE = 8, 2**20


def by_solve(problem, memory, deterministic):
    """Seconds, and the result."""
    began = time.perf_counter()
    settings = {"deterministic": deterministic, "prove": True, "bound": False, "jobs": 1}
    result = fm.solve(problem, memory, **settings)
    return time.perf_counter() - began, result


def by_prover(problem, memory, deterministic, jobs=1):
    """Seconds, or None if it did not close within the limit."""
    began = time.perf_counter()
    wiring = parse_memory(memory).wiring(problem)
    proof = prove(
        problem,
        wiring,
        problem.criterion,
        None,
        deterministic=deterministic,
        keep_going=lambda: time.perf_counter() - began < LIMIT,
        jobs=jobs,
    )
    return time.perf_counter() - began if proof.closed else None


def measured(problem, memory, deterministic):
    """The seconds of `solve` and of the prover, each the best of 3 if short, and the result."""
    alone = by_prover(problem, memory, deterministic)
    if alone is None:
        raise SystemExit(f"{problem.name}, {memory}: no proof within {LIMIT} s")
    whole, result = by_solve(problem, memory, deterministic)
    for _ in range(2 if whole < 0.1 else 0):
        alone = min(alone, by_prover(problem, memory, deterministic))
        whole = min(whole, by_solve(problem, memory, deterministic)[0])
    return whole, alone, result


def beside_paynt(cases):
    """`cases` holds each model's path, with the sizes to try in turn."""
    print("| model | N | value | PAYNT's | PAYNT s | solve s | ratio | prover s | ratio |")
    print("|---|" + "---:|" * 8)
    ratios = []
    for path, sizes in cases:
        for size in sizes:
            try:
                problem = fm.load_problem(path)
                peer = paynt.fixed_memory(problem, size, LIMIT)
            except (fm.InputError, RuntimeError):
                print(f"| {path.stem} | {size} | | not read |" + " |" * 5)
                break
            if not peer.finished:
                break
            whole, alone, result = measured(problem, f"mealy:{size}", True)
            seconds = peer.search_seconds
            ratios.append((seconds / whole, seconds / alone))
            print(
                f"| {path.stem} | {size} | {result.value:.6g} | {peer.improvements[-1].value:.6g} "
                f"| {seconds:.3f} | {whole:.4f} | {seconds / whole:.1f} "
                f"| {alone:.4f} | {seconds / alone:.1f} |",
                flush=True,
            )
    for name, column in zip(("solve", "prover"), zip(*ratios, strict=True), strict=True):
        mean = statistics.geometric_mean(column)
        print(f"\n{name}: geometric mean ratio {mean:.1f}, least {min(column):.1f}")


def catalogue():
    cases = [
        (f"coin-test, {first:.4g} and {second:.4g}", coin_test((first, second)), memory, True)
        for memory in ("moore:4", "moore:5")
        for first, second in ((2 / 3, 1 / 3), (0.9, 0.5), (0.9999, 0.99))
    ]
    cases += [
        (f"safe-risky, q={q}, discount={discount}", fm.safe_risky(0.5, q, discount), memory, False)
        for q, discount, memory in (
            (0.7, 0.9, "window:1"),
            (0.7, 0.9999, "window:1"),
            (0.51, 0.99, "window:1"),
            (0.7, 0.9, "window:1,forget=null"),
            (0.7, 0.9, "moore:2"),
        )
    ]
    cases.append(("absent-minded-driver", absent_minded_driver(), "moore:1", False))
    print("| problem | class | rules | value | gap | solve s | prover s | on two cores |")
    print("|---|---|---|" + "---:|" * 5)
    for name, problem, memory, deterministic in cases:
        whole, alone, result = measured(problem, memory, deterministic)
        print(
            f"| {name} | {memory} | {'deterministic' if deterministic else 'random'} "
            f"| {result.value:.6f} | {result.class_bound - result.value:.0e} "
            f"| {whole:.3f} | {alone:.3f} | {by_prover(problem, memory, deterministic, 2):.3f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="MODEL:N")
    parser.add_argument("--catalogue", action="store_true")
    arguments = parser.parse_args()
    for deterministic in (True, False):  # Load the kernels.
        by_solve(fm.safe_risky(), "window:1", deterministic)
    if arguments.catalogue:
        catalogue()
        return
    folder = Path(os.environ["FINIMEM_MODELS"])
    named = [case.rsplit(":", 1) for case in arguments.cases]
    small = [path for path in sorted(folder.glob("*.pomdp")) if path.stat().st_size < LARGEST_FILE]
    beside_paynt(
        [(folder / f"{model}.pomdp", [int(size)]) for model, size in named]
        or [(path, range(1, LARGEST_SIZE + 1)) for path in small]
    )


if __name__ == "__main__":
    main()
