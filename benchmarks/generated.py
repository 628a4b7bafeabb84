"""Families of problems for judging the search on something other than the public models."""

import itertools
from collections import Counter

import numpy as np

import finimem as fm

MOVES = {"north": (0, -1), "east": (1, 0), "south": (0, 1), "west": (-1, 0)}


def maze(side, seed=0, slip=0.1, noise=0.05, discount=0.97):
    """A random maze with slippery moves and a noisy wall sensor. The goal restarts it anywhere."""
    rng = np.random.default_rng(seed)
    cells = list(itertools.product(range(side), repeat=2))
    doors, path, seen = set(), [cells[0]], {cells[0]}
    while path:
        x, y = path[-1]
        fresh = [c for dx, dy in MOVES.values() if (c := (x + dx, y + dy)) in set(cells) - seen]
        if not fresh:
            path.pop()
            continue
        step = fresh[rng.integers(len(fresh))]
        doors |= {(path[-1], step), (step, path[-1])}
        seen.add(step)
        path.append(step)
    cell_of = {f"c{x}-{y}": (x, y) for x, y in cells}
    name_of = {cell: name for name, cell in cell_of.items()}
    goal = name_of[cells[-1]]

    def moved(state, move):
        (x, y), (dx, dy) = cell_of[state], MOVES[move]
        return name_of[x + dx, y + dy] if ((x, y), (x + dx, y + dy)) in doors else state

    def transition(state, action):
        if state == goal:
            return dict.fromkeys(cell_of, 1 / len(cells))
        law = Counter({moved(state, action): 1 - slip})
        for move in MOVES:
            law[moved(state, move)] += slip / 4
        return law

    def emission(state, _):
        walls = "".join("o" if moved(state, move) != state else "x" for move in MOVES)
        return "goal" if state == goal else {walls: 1 - noise, "blur": noise}

    patterns = ["".join(walls) for walls in itertools.product("ox", repeat=4)]
    return fm.problem_from_names(
        cell_of,
        MOVES,
        [*patterns, "blur", "goal"],
        transition=transition,
        emission=emission,
        reward=lambda state, _: float(state == goal),
        discount=discount,
        name=f"maze-{side}",
    )


def corridor(length, discount=0.99):
    """Start at a junction. The sign that says which door pays is `length` steps the other way."""
    places = {f"{door}{at}": (door, at) for door in "LR" for at in range(length + 1)}

    def transition(state, action):
        door, at = places[state]
        if action in ("left", "right"):
            return "end" if at == 0 else state
        return f"{door}{min(at + 1, length) if action == 'away' else max(at - 1, 0)}"

    def emission(state, _):
        door, at = places.get(state, ("", 0))
        return door if at == length else "hall" if at else "junction"

    def reward(state, action):
        door, at = places[state]
        if at or action not in ("left", "right"):
            return 0.0
        return 10.0 if action[0].upper() == door else -10.0

    return fm.problem_from_names(
        [*places, "end"],
        ["away", "back", "left", "right"],
        ["junction", "hall", "L", "R"],
        transition=transition,
        emission=emission,
        reward=reward,
        start={"L0": 0.5, "R0": 0.5},
        terminal=["end"],
        discount=discount,
        name=f"corridor-{length}",
    )


def repair(parts, levels=3, wear=0.04, discount=0.99):
    """A machine whose parts wear unseen and spoil its output. It is a cost problem."""
    conditions = {"".join(map(str, c)): c for c in itertools.product(range(levels), repeat=parts)}
    worst = levels - 1

    def transition(state, action):
        now = list(conditions[state])
        if action.startswith("fix"):
            now[int(action[3:])] = 0
        law = Counter()
        for worn in itertools.product((0, 1), repeat=parts if action == "run" else 0):
            later = [min(c + w, worst) for c, w in itertools.zip_longest(now, worn, fillvalue=0)]
            law["".join(map(str, later))] += np.prod([wear if w else 1 - wear for w in worn])
        return law

    def faulty(state):
        return 1 - np.prod([0.98 - 0.6 * c / worst for c in conditions[state]])

    def emission(state, action):
        bad = faulty(state) if action == "run" else 0.0
        if action.startswith("test"):
            bad = 0.05 + 0.9 * conditions[state][int(action[4:])] / worst
        return {"good": 1 - bad, "bad": bad}

    return fm.problem_from_names(
        conditions,
        ["run", *(f"{job}{part}" for job in ("test", "fix") for part in range(parts))],
        ["good", "bad"],
        transition=transition,
        emission=emission,
        reward=lambda s, a: faulty(s) if a == "run" else 2.5 if a.startswith("fix") else 0.6,
        start="0" * parts,
        costs=True,
        discount=discount,
        name=f"repair-{parts}",
    )


def queues(capacity, arrivals=(0.35, 0.25), discount=0.98):
    """One server for two queues, who learns only whether the queue just served is empty."""
    lengths = {f"{a}/{b}": (a, b) for a in range(capacity + 1) for b in range(capacity + 1)}

    def transition(state, action):
        left = [max(n - (queue == int(action)), 0) for queue, n in enumerate(lengths[state])]
        law = Counter()
        for new in itertools.product((0, 1), repeat=2):
            later = "/".join(str(min(n + k, capacity)) for n, k in zip(left, new, strict=True))
            law[later] += np.prod([p if k else 1 - p for p, k in zip(arrivals, new, strict=True)])
        return law

    return fm.problem_from_names(
        lengths,
        ["0", "1"],
        ["empty", "busy"],
        transition=transition,
        emission=lambda state, action: "busy" if lengths[state][int(action)] else "empty",
        reward=lambda state, _: lengths[state][0] + 2.0 * lengths[state][1],
        start="0/0",
        costs=True,
        discount=discount,
        name=f"queues-{capacity}",
    )


def suite():
    return [
        maze(5),
        maze(10),
        corridor(6),
        corridor(25),
        repair(2),
        repair(4),
        queues(4),
        queues(12),
    ]
