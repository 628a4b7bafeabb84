"""Li and Majumdar's open questions, over a grid: the tables of docs/open-questions.md.

    python benchmarks/open_questions.py results.jsonl

It takes under ten minutes on one core. Each point is appended to the file as it finishes, so the
same command resumes an interrupted run, or prints the tables again.
"""

import json
import sys
from functools import partial
from itertools import product
from pathlib import Path
from statistics import mean

from finimem import Window, safe_risky
from finimem.analysis.beliefs import memory_visits
from finimem.papers import li_majumdar as lm
from finimem.search.afresh import Rethinker
from finimem.search.solving import solve
from finimem.studies.consistency import TOLERANCE, consistency

GRID = list(product([n / 20 for n in range(1, 20)], [0.6, 0.7, 0.9], [0.5, 0.9, 0.99]))
WINDOWS = ["window:1", "window:2", "window:3", "window:4"]
FREE = ["moore:2", "moore:3", "moore:4", "moore:13"]
NULL, ANYWHERE = "window:1,forget=null", "window:1,forget=any"
ONE_STATE = [f"window:1,forget={state}" for state in ("risky:plus", "risky:minus", "safe:none")]
MANIPULATIONS = [NULL, *ONE_STATE, ANYWHERE, "moore:4"]
TESTED = [*WINDOWS, NULL, ANYWHERE, "moore:4"]
EFFORT = {"window:3": 0.2, "window:4": 0.25, "moore:4": 1, "moore:13": 0.15}
CONTAINS = {
    "window:2": ["window:1"],
    "window:3": ["window:2"],
    "window:4": ["window:3"],
    **{memory: ["window:1"] for memory in [NULL, *ONE_STATE]},
    ANYWHERE: [NULL, *ONE_STATE],
    "moore:3": ["moore:2"],
    "moore:4": ["moore:3", ANYWHERE],
    "moore:13": ["moore:4", "window:2"],
}
"""Each search starts from the best rule of the classes inside it, among its other starts."""
TIE = 1e-9


def window_is_consistent(problem, rule, length):
    """The restart test at the two states that decide it.

    In a plain window the first step never recurs, so the risky arm is the best first choice
    exactly above some prior. Only the highest belief with the safe arm, and the lowest with the
    risky one, can be on the wrong side of it.
    """
    memory, act = Window(length), rule.act.to_dense()
    solver = partial(solve, bound=False, jobs=1, effort=0.1 if length > 2 else 1)
    rethinker = Rethinker(memory, memory.wiring(problem), rule, solver)
    visits = memory_visits(problem, rule, problem.criterion, "limit")
    for arm, extreme in ((0, max), (1, min)):
        if users := [state for state in visits if act[state, arm] > 0]:
            state = extreme(users, key=lambda state: visits[state].belief[0])
            here = problem.starting_from(visits[state].belief)
            if rethinker.restart(here, rule.starting_at(state)).gain > TOLERANCE:
                return False
    return True


def measure(at):
    problem, best = safe_risky(*at), {}
    full = float(lm.full_memory(*at).value)
    for memory in [*WINDOWS, NULL, *ONE_STATE, ANYWHERE, *FREE]:
        inner = max(
            (best[m] for m in CONTAINS.get(memory, [])), key=lambda r: r.value, default=None
        )
        initial = inner and inner.controller
        effort = EFFORT.get(memory, 2) if full > 0 else 0.001
        best[memory] = solve(problem, memory, bound=False, jobs=1, effort=effort, initial=initial)
    verdicts = {}
    for memory in TESTED:
        rule = best[memory].controller
        if memory in WINDOWS:
            verdicts[memory] = window_is_consistent(problem, rule, WINDOWS.index(memory) + 1)
        else:
            effort = 0.2 if memory == "moore:4" else 1
            verdicts[memory] = consistency(problem, rule, jobs=1, effort=effort).consistent
    values = {memory: result.value for memory, result in best.items()}
    return {"at": at, "full": full, "values": values, "consistent": verdicts}


def blind_value(point):
    """The best that a rule can do if it ignores what it sees."""
    prior, q, discount = point["at"]
    return max((2 * prior - 1) * (2 * q - 1) / (1 - discount), 0)


def responds(point, memory):
    return point["values"][memory] > blind_value(point) + TIE


def captured(points, memory):
    """The share of what full memory gains from information that the class gains, over `points`."""
    gained = sum(point["values"][memory] - blind_value(point) for point in points)
    return f"{100 * gained / sum(point['full'] - blind_value(point) for point in points):.1f}%"


def print_table(title, headings, rows):
    print(f"\n### {title}\n")
    for row in (headings, ["---"] * len(headings), *rows):
        print("| " + " | ".join(map(str, row)) + " |")


def report(points):
    classes = [*WINDOWS, *FREE]
    middle = next(point for point in points if point["at"] == [0.5, 0.7, 0.9])
    rows = [[f"{middle['values'][memory]:.6f}" for memory in classes] + [f"{middle['full']:.6f}"]]
    print_table("Values at (0.5, 0.7, 0.9)", [*classes, "full"], rows)
    groups = {"all": points}
    for axis, name in ((2, "δ"), (1, "q")):
        for level in sorted({point["at"][axis] for point in points}):
            groups[f"{name} = {level}"] = [point for point in points if point["at"][axis] == level]
    rows = [[name, *(captured(group, m) for m in classes)] for name, group in groups.items()]
    print_table("Share of the value of information", ["", *classes], rows)

    def count(test):
        return sum(map(test, points))

    def ahead(first, second):
        return count(lambda point: point["values"][first] > point["values"][second] + TIE)

    pairs = [
        *zip(WINDOWS[1:], FREE, strict=False),
        ("window:1", "moore:4"),
        ("window:2", "moore:13"),
    ]
    rows = [[f"{w} against {f}", ahead(w, f), ahead(f, w)] for w, f in pairs]
    print_table("Recall against free states", ["", "window ahead", "free states ahead"], rows)

    rows = []
    for memory in TESTED:
        cells = [(responds(point, memory), point["consistent"][memory]) for point in points]
        rows.append([memory, *map(cells.count, product([True, False], [False, True]))])
    kinds = product(["responds", "ignores"], ["inconsistent", "consistent"])
    print_table("The restart test", ["class", *map(", ".join, kinds)], rows)
    for memory in TESTED:
        found = [p["at"] for p in points if responds(p, memory) and p["consistent"][memory]]
        print(f"\nResponsive and consistent in {memory}: {found}" if found else "", end="")

    print()
    rows = []
    for region in lm.Region:
        group = [point for point in points if lm.optimum(*point["at"]).region == region]
        cells = []
        for memory in MANIPULATIONS:
            gains = [point["values"][memory] - point["values"]["window:1"] for point in group]
            cells.append(f"{mean(gains):z.3f} ({sum(gain > TIE for gain in gains)})")
        rows.append([f"{region.name.lower()} ({len(group)})", *cells])
    rows.append(["value of information", *(captured(points, memory) for memory in MANIPULATIONS)])
    print_table("Mean gain on window:1 (points that gain)", ["region", *MANIPULATIONS], rows)

    def turned(memory, before):
        return count(lambda p: p["consistent"]["window:1"] == before != p["consistent"][memory])

    rows = [[m, turned(m, True), turned(m, False)] for m in (NULL, ANYWHERE, "moore:4")]
    print_table("Against window:1", ["class", "becomes inconsistent", "becomes consistent"], rows)
    formulas = {"window:1": lm.optimum, NULL: lm.best_manipulation}
    for memory, formula in formulas.items():
        errors = [point["values"][memory] - formula(*point["at"]).value for point in points]
        print(f"\n{memory} less its closed form: from {min(errors):.1e} to {max(errors):.1e}")


def main(path):
    path.touch()
    points = [json.loads(line) for line in path.read_text().splitlines()]
    for at in GRID[len(points) :]:
        line = json.dumps(measure(at))
        with path.open("a") as file:
            print(line, file=file)
        points.append(json.loads(line))
    report(points)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
