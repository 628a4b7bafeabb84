"""How good the search's rules are, and how soon it finds them, on one core with default settings.

    FINIMEM_MODELS=folder PAYNT_PYTHON=venv/bin/python python benchmarks/search.py paynt [MODEL ...]
    FINIMEM_MODELS=folder python benchmarks/search.py any|tenth|classes [MODEL ...]
    FINIMEM_MODELS=folder python benchmarks/search.py hard
    python benchmarks/search.py generated|average|cores

No time includes start-up, loading or compiling. SARSOP has no package, so its figures are quoted.
"""

import os
import statistics
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import generated
import paynt

import finimem as fm

LIMIT = 10


class Baseline(NamedTuple):
    """The best of PAYNT 0.5.0 and 0.4.3 with Storm, with its Mealy states and its seconds; SARSOP's
    bounds and vectors after 20 s; and values known to be reachable, among them (as mealy:8) those
    of the small controllers of Andriushchenko et al., CAV 2023. All on one AMD EPYC core."""

    paynt: tuple[float, int, float]
    sarsop: tuple[float, float, int]
    reachable: str = ""


BASELINES = {
    "tiger.95": Baseline((19.371, 4, 3), (19.3711, 19.3721, 5), "moore:5=19.371 mealy:2=-14.27"),
    "network": Baseline(
        (280.515, 4, 11),
        (293.185, 293.439, 23),
        "mealy:1=179.3 mealy:4=286.6 mealy:8=287.23 moore:10=291.5 moore:14=292.9",
    ),
    "4x3.95": Baseline(
        (1.8079, 4, 26),
        (1.8899, 1.8909, 1273),
        "mealy:1=0.735 mealy:2=1.60 mealy:4=1.853 mealy:8=1.880 moore:29=1.8898",
    ),
    "milos-aaai97": Baseline(
        (39.03, 5, 25), (49.39, 71.40, 1360), "mealy:2=39.65 mealy:8=43.57 moore:11=44.2"
    ),
    "query.s3": Baseline(
        (456.01, 2, 27), (546.50, 575.32, 64), "mealy:2=497.5 mealy:8=509.49 moore:6=546.6"
    ),
    "4x5x2.95": Baseline(
        (2.034, 5, 23),
        (2.0825, 2.0835, 1728),
        "mealy:2=1.063 mealy:8=2.03 moore:7=2.074 moore:9=2.082",
    ),
    "hallway": Baseline(
        (0.3209, 1, 30),
        (0.985, 1.216, 183),
        "mealy:1=0.585 mealy:4=0.807 moore:20=0.954 moore:39=0.995",
    ),
    "hallway2": Baseline(
        (0.0277, 1, 26), (0.322, 0.914, 127), "mealy:1=0.255 moore:21=0.405 moore:59=0.468"
    ),
    "RockSample_4_4": Baseline((8.573, 1, 2), (17.9245, 17.9245, 207)),
    "aloha.30": Baseline((1081.1, 1, 52), (1164.8, 1254.8, 29), "mealy:4=1139"),
    "tag-avoid": Baseline((-19.374, 1, 6), (-6.317, -1.569, 2403)),
    "RockSample_7_8": Baseline((-85.74, 1, 33), (20.03, 25.59, 1263)),
}


@cache
def model(name):
    return fm.load_problem(next(Path(os.environ["FINIMEM_MODELS"]).glob(f"{name}.pomdp*")))


def row(*cells):
    print("|", " | ".join(f"{c:.6g}" if isinstance(c, float) else str(c) for c in cells), "|")
    sys.stdout.flush()


def heading(*cells):
    row(*cells)
    print("|---" + "|--:" * (len(cells) - 1) + "|")


def raced(problem, memory, goal, **settings):
    """The result, and the seconds until the search first had `goal` (to 1e-4, relative)."""
    reports = []
    result = fm.solve(problem, memory, jobs=1, progress=reports.append, **settings)
    enough = goal - 1e-4 * abs(goal)
    hits = [report.seconds for report in reports if report.value >= enough]
    return result, min([*hits, result.seconds]) if result.value >= enough else None


def seconds_text(seconds):
    return "missed" if seconds is None else f"{seconds:.3f}"


def beside_paynt(names):
    """PAYNT logs every 3 s, so it is given the earliest time at which it can have had its value.

    Where that is 0, the race counts as a draw.
    """
    heading(
        *("model", "PAYNT", "states", "its seconds", "finimem", "seconds to PAYNT's"),
        *("times sooner", "best known of PAYNT", "seconds to that", "with a hundredth of the time"),
    )
    ratios = []
    for name in names:
        problem, (known, size, seconds) = model(name), BASELINES[name].paynt
        peer = paynt.growing_memory(problem, 30).improvements[-1]
        result, ours = raced(problem, fm.Mealy(peer.size), peer.value, deterministic=True)
        ratios.append(max(peer.earliest / ours, 1) if ours else 0)
        to_known = raced(problem, fm.Mealy(size), known, deterministic=True)[1]
        limit = max(seconds / 100, 0.1)
        brief = fm.solve(problem, fm.Mealy(size), deterministic=True, jobs=1, time_limit=limit)
        row(
            *(name, peer.value, peer.size, f"{peer.earliest:.2f}–{peer.latest:.2f}", result.value),
            *(seconds_text(ours), f"{ratios[-1]:.0f}", f"{known} in {seconds} s"),
            *(seconds_text(to_known), f"{brief.value:.6g} in {brief.seconds:.2f} s"),
        )
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.0f} times sooner.")


def any_memory(names):
    heading(
        *("model", "SARSOP", "vectors", "its gap", "finimem", "states", "gap"),
        *("seconds to SARSOP's value", "seconds"),
    )
    for name in names:
        lower, upper, vectors = BASELINES[name].sarsop
        result, hit = raced(model(name), "any", lower, time_limit=LIMIT)
        row(
            *(name, lower, vectors, f"{upper - lower:.3g}", result.value, result.moore_states),
            *(f"{result.gap:.3g}", seconds_text(hit), f"{result.seconds:.1f}"),
        )


def tenth(names):
    heading("model", "class", "1% below SARSOP", "finimem", "states used", "seconds")
    for name in names:
        lower, _, vectors = BASELINES[name].sarsop
        if vectors > 200:
            result = fm.solve(model(name), fm.Moore(vectors // 10), jobs=1, time_limit=LIMIT)
            goal, seconds = lower - abs(lower) / 100, f"{result.seconds:.1f}"
            row(name, result.memory, goal, result.value, result.moore_states, seconds)


def classes(names):
    heading("model", "class", "known before", "finimem", "seconds to the known value")
    for name in names:
        for memory, goal in (entry.split("=") for entry in BASELINES[name].reachable.split()):
            result, hit = raced(model(name), memory, float(goal), time_limit=LIMIT)
            row(name, memory, goal, result.value, seconds_text(hit))


def hard(_):
    """Long noisy mazes, huge classes and other criteria, under a limit that they strain."""
    heading("model", "class", "criterion", "finimem", "states", "bound", "seconds")
    for name, memory, criterion in (
        ("fourth", "any", None),
        ("fourth", "moore:30", None),
        ("fourth", "mealy:4", None),
        ("hallway2", "window:2", None),
        ("aloha.30", "window:2", None),
        ("RockSample_7_8", "window:2", None),
        ("RockSample_7_8", "mealy:4", None),
        ("tag-avoid", "moore:10", fm.Average()),
        ("hallway2", "moore:20", fm.Average()),
        ("tiger.95", "any", fm.Horizon(10)),
        ("hallway", "any", fm.Horizon(20)),
    ):
        result = fm.solve(model(name), memory, criterion, jobs=1, time_limit=LIMIT / 2)
        row(
            *(name, memory, result.criterion, result.value, result.moore_states),
            *("" if result.bound is None else result.bound, f"{result.seconds:.1f}"),
        )


def generated_problems(_):
    memories = ("mealy:2", "moore:4", "moore:16", "any")
    heading("problem", "states", *memories, "states of any", "bound", "longest seconds")
    for problem in generated.suite():
        results = [fm.solve(problem, memory, jobs=1) for memory in memories]
        row(
            *(problem.name + " (cost)" * problem.costs, problem.n_states),
            *(result.value for result in results),
            *(results[-1].moore_states, results[-1].bound),
            f"{max(result.seconds for result in results):.1f}",
        )


def average(_):
    heading("problem", "sizes", "largest shortfall", "longest mixing time", "longest seconds")
    tests = [(2 / 3, 1 / 3), (0.9, 0.5), (0.9999, 0.99), (0.55, 0.5), (0.3, 0.02)]
    bandits = [(0.8, 0.6), (0.4, 0.2), (0.9, 0.6), (0.52, 0.48), (0.99, 0.9)]
    for build, supremum, biases, sizes in (
        (fm.coin_test, lambda p, m: 1 - fm.hellman_cover_bound(p, m), tests, range(2, 6)),
        (fm.two_armed, fm.cover_hellman_value, bandits, range(2, 5)),
    ):
        for p in biases:
            results = [fm.solve(build(p), fm.Moore(size), jobs=1) for size in sizes]
            row(
                f"{build.__name__.replace('_', '-')} {p[0]:.4g}/{p[1]:.4g}",
                f"2 to {sizes[-1]}",
                f"{max(supremum(p, r.memory_states) - r.value for r in results):.1e}",
                f"{max(result.mixing_time for result in results):.1e}",
                f"{max(result.seconds for result in results):.1f}",
            )


def cores(_):
    heading("problem", "class", "starts a second, one core", "two cores", "ratio")
    for problem, memory in (
        (fm.safe_risky(), "window:2"),
        (generated.repair(2), "mealy:4"),
        (generated.maze(5), "mealy:3"),
        (generated.queues(4), "moore:4"),
    ):
        rates = []
        for jobs in (1, 2):
            result = fm.solve(problem, memory, jobs=jobs, time_limit=2)
            rates.append(result.starts / result.seconds)
        row(problem.name, memory, *(f"{rate:.0f}" for rate in rates), f"{rates[1] / rates[0]:.2f}")


TABLES = {
    "paynt": beside_paynt,
    "any": any_memory,
    "tenth": tenth,
    "classes": classes,
    "hard": hard,
    "generated": generated_problems,
    "average": average,
    "cores": cores,
}

if __name__ == "__main__":
    fm.solve(generated.corridor(3), "mealy:2")
    TABLES[sys.argv[1]](sys.argv[2:] or BASELINES)
