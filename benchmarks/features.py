"""Time and peak memory of every feature, through Python and through the command line.

    python benchmarks/features.py [FEATURE ...]

Each feature gets a small input, a large one, and one ten times that size. Python's time is that of
the call, after one on the small input that loads the code; the command's is that of the whole
process. Everything runs with one job, and times are processor seconds. Memory is the peak of the
process. Searches get a tenth of their default work. The command for `load` also writes the problem,
and that for `run` reads and prints a line a step.
"""

import math
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import finimem as fm

MOST_SECONDS = 20
SEARCH = {"effort": 0.1, "jobs": 1}
SEARCH_OPTIONS = "--effort 0.1 --jobs 1"
MEMORY_STATES = 10
QUEUES, SEARCHED, RULES = (25, 1024, 10_201), (9, 100, 1024), (10, 1000, 10_000)


@dataclass(frozen=True)
class Feature:
    """`call` and `command` do the same job for a size. `inputs` writes the files that they read."""

    unit: str
    sizes: tuple[int, int, int]
    call: Callable[[int], object]
    command: Callable[[int], str]
    inputs: Callable[[int], object] = lambda size: None


def write_queues(states):
    from generated import queues

    if not Path(f"{states}.pomdp").exists():
        fm.write_pomdp(queues(math.isqrt(states) - 1), f"{states}.pomdp")
    write_rule(MEMORY_STATES)


def write_rule(states):
    """A deterministic rule for the queues, drawn at random."""
    import numpy as np

    rng = np.random.default_rng(states)
    action, successor = rng.integers(2, size=states), rng.integers(states, size=(states, 2))
    graph = fm.controller_from_graph(action, successor, ["0", "1"], ["empty", "busy"])
    fm.save_rule(graph, f"{states}.json")


def write_observations(steps):
    write_rule(MEMORY_STATES)
    Path(f"{steps}.txt").write_text("empty\nbusy\n" * (steps // 2))


@cache
def problem(states):
    return fm.load_problem(f"{states}.pomdp")


@cache
def rule(states=MEMORY_STATES):
    return fm.load_rule(f"{states}.json")


def on_queues(sizes, call, command):
    def typed(states):
        return command.format(problem=f"{states}.pomdp", rule=f"{MEMORY_STATES}.json")

    return Feature("states", sizes, lambda states: call(problem(states)), typed, write_queues)


def evaluating(criterion, options):
    return on_queues(
        QUEUES,
        lambda model: fm.evaluate(model, rule(), criterion()),
        "evaluate {problem} {rule} " + options,
    )


def exporting(write, suffix):
    return Feature(
        "memory states",
        RULES,
        lambda states: write(rule(states), f"out.{suffix}"),
        lambda states: f"export {states}.json --out out.{suffix}",
        write_rule,
    )


def coins(count):
    return [round(0.05 + 0.9 * coin / (count - 1), 6) for coin in range(count)]


def typed_coins(count):
    return ",".join(map(str, coins(count)))


def run(steps):
    running = fm.start(rule())
    for observation in Path(f"{steps}.txt").read_text().split():
        running.act()
        running.observe(observation)


def match(count):
    from finimem.papers import tanaka_inada

    return tanaka_inada.plan(coins(count), 0.01), tanaka_inada.plan_counting(coins(count), 0.01)


def sweep(points):
    vary = {"prior": f"0.01:0.99:{points}"}
    fm.sweep(
        "solve", "safe-risky", memories="window:1", vary=vary, out="out.csv", overwrite=True, jobs=1
    )


def li_majumdar(horizon):
    from finimem.papers.li_majumdar.reproduction import Reproduction

    return Reproduction(0.5, 0.7, 1 - 1 / horizon).comparisons


def tanaka_inada(pairs):
    from finimem.papers.tanaka_inada.reproduction import comparisons

    return comparisons([0.7, 0.5, 0.3], pairs, 4**pairs)


def plot(draw):
    from finimem.views.figures import detached_axes, save_plot

    save_plot(draw(detached_axes()), "out.png")


def plot_learning(steps):
    bandit = fm.two_armed()
    runs = fm.simulate(bandit, fm.robbins(), steps=steps, runs=10_000, jobs=1)
    plot(lambda ax: fm.plot_learning_curves(runs, ax=ax))


FEATURES = {
    "load": Feature(
        "states",
        QUEUES,
        lambda states: fm.load_problem(f"{states}.pomdp"),
        lambda states: f"convert {states}.pomdp --out out.pomdp",
        write_queues,
    ),
    "evaluate-discounted": evaluating(lambda: fm.Discounted(0.999), "--discount 0.999"),
    "evaluate-average": evaluating(lambda: fm.Average(), "--average"),
    "evaluate-horizon": evaluating(lambda: fm.Horizon(500), "--horizon 500"),
    "solve": on_queues(
        SEARCHED,
        lambda model: fm.solve(model, "moore:4", **SEARCH),
        "solve {problem} --memory moore:4 " + SEARCH_OPTIONS,
    ),
    "frontier": on_queues(
        SEARCHED,
        lambda model: fm.frontier(model, up_to=3, **SEARCH),
        "frontier {problem} --up-to 3 " + SEARCH_OPTIONS,
    ),
    "consistency": on_queues(
        SEARCHED,
        lambda model: fm.consistency(model, rule(), memory="moore:2", **SEARCH),
        "consistency {problem} {rule} --memory moore:2 " + SEARCH_OPTIONS,
    ),
    "report": on_queues(
        SEARCHED,
        lambda model: fm.save_report(model, "out.html", up_to=2, **SEARCH),
        "report {problem} --out out.html --up-to 2 " + SEARCH_OPTIONS,
    ),
    "simulate": on_queues(
        QUEUES,
        lambda model: fm.simulate(model, rule(), steps=100_000, criterion=fm.Average(), jobs=1),
        "simulate {problem} {rule} --steps 100000 --average --jobs 1",
    ),
    "match": Feature(
        "coins", (3, 5, 50), match, lambda n: f"match --coins {typed_coins(n)} --error 0.01"
    ),
    "run": Feature(
        "steps",
        (10, 30_000, 300_000),
        run,
        lambda steps: f"run {MEMORY_STATES}.json < {steps}.txt",
        write_observations,
    ),
    "export-c": exporting(lambda *given: fm.export(*given), "h"),
    "export-python": exporting(lambda *given: fm.export(*given), "py"),
    "diagram": exporting(lambda *given: fm.save_diagram(*given), "svg"),
    "sweep": Feature(
        "points",
        (4, 30, 300),
        sweep,
        lambda points: (
            f"sweep solve safe-risky --memory window:1 --vary prior=0.01:0.99:{points} "
            "--out out.csv --overwrite --jobs 1"
        ),
    ),
    "li-majumdar": Feature(
        "as 1/(1 − δ)",
        (10, 1000, 10_000),
        li_majumdar,
        lambda horizon: f"paper li-majumdar --discount {1 - 1 / horizon}",
    ),
    "tanaka-inada": Feature(
        "pairs",
        (2, 10, 100),
        tanaka_inada,
        lambda pairs: f"paper tanaka-inada --pairs {pairs} --subblocks 4^{pairs}",
    ),
    "plot-prior": Feature(
        "as 1/(1 − δ)",
        (10, 1000, 10_000),
        lambda horizon: plot(lambda ax: fm.plot_value_by_prior(0.7, 1 - 1 / horizon, ax=ax)),
        lambda horizon: f"plot prior --discount {1 - 1 / horizon} --out out.png",
    ),
    "plot-matching": Feature(
        "coins",
        (2, 3, 30),
        lambda count: plot(lambda ax: fm.plot_matching_error(coins(count), ax=ax)),
        lambda count: f"plot matching --coins {typed_coins(count)} --out out.png",
    ),
    "plot-learning": Feature(
        "steps",
        (100, 10_000, 100_000),
        plot_learning,
        lambda steps: f"plot learning two-armed robbins --steps {steps} --jobs 1 --out out.png",
    ),
}


def cells(seconds, usage):
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{seconds:.3f} | {megabytes:.0f}"


def time_calls(feature):
    """The sizes rise, so each peak is that of the latest call."""
    feature.call(feature.sizes[0])
    for size in feature.sizes:
        if feature.inputs is write_queues and feature is not FEATURES["load"]:
            problem(size)
        elif feature.inputs is write_rule:
            rule(size)
        began = time.process_time()
        feature.call(size)
        seconds = time.process_time() - began
        print(cells(seconds, resource.getrusage(resource.RUSAGE_SELF)), flush=True)


def started(arguments, **streams):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (MOST_SECONDS, MOST_SECONDS))

    return subprocess.Popen([sys.executable, *arguments], preexec_fn=limit, text=True, **streams)


def time_command(command):
    words, _, source = command.partition(" < ")
    with Path(source or os.devnull).open() as lines:
        process = started(["-m", "finimem", *words.split()], stdin=lines, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
    return "failed | " if status else cells(usage.ru_utime + usage.ru_stime, usage)


def main(names):
    print("| feature | input | Python, s | MB | command, s | MB |\n|---|---|--:|--:|--:|--:|")
    # A child's peak memory starts from its parent's, so this process does none of the work.
    subprocess.run([sys.executable, __file__, "--prepare", *names], check=True)
    for name in names:
        feature = FEATURES[name]
        timings = started([__file__, "--calls", name], stdout=subprocess.PIPE).communicate()[0]
        calls = iter(timings.splitlines())
        for size in feature.sizes:
            figures = f"{next(calls, 'failed | ')} | {time_command(feature.command(size))}"
            print(f"| {name} | {size:,} {feature.unit} | {figures} |", flush=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--prepare", *names]:
            for feature in map(FEATURES.get, names):
                for size in feature.sizes:
                    feature.inputs(size)
                feature.call(feature.sizes[0])  # Compiles the kernels.
        case ["--calls", name]:
            time_calls(FEATURES[name])
        case names if set(names) <= set(FEATURES):
            with tempfile.TemporaryDirectory() as folder:
                os.chdir(folder)
                main(names or list(FEATURES))
        case _:
            sys.exit(f"the features are {', '.join(FEATURES)}")
