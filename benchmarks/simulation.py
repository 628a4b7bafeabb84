"""Simulation beside QuantEcon on one core, the step of a running rule, and coin matching.

    FINIMEM_MODELS=folder python benchmarks/simulation.py [simulate] [step] [matching]

QuantEcon is given the assembled joint chain, dense or sparse, whichever it walks faster, and only
produces the paths. finimem's time includes building its chain, the payoffs and the learning curve.
Each figure is the best of a few calls, after one that compiles.
"""

import os
import sys
import timeit
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from quantecon import MarkovChain

import finimem as fm
from finimem.analysis.simulation import simulate
from finimem.model.running import start
from finimem.papers import tanaka_inada as ti

STEPS = 16_000_000
BUILT_IN = (
    ("two-armed", "win-stay-lose-shift"),
    ("two-armed", "reward-inaction:n=100"),
    ("coin-test", "hellman-cover:m=8"),
    ("coin-match", "discordant-pairs"),
)
MODELS = ("hallway2.pomdp", "aloha.30.pomdp")


def seconds(call, *arguments, repeats=2):
    return min(timeit.repeat(lambda: call(*arguments), number=1, repeat=repeats))


def chains():
    for problem, rule in BUILT_IN:
        model = fm.load_problem(problem)
        yield f"{problem}, {rule}", model, fm.load_rule(rule, model)
    rng = np.random.default_rng(0)
    for name in MODELS if "FINIMEM_MODELS" in os.environ else ():
        model = fm.load_problem(Path(os.environ["FINIMEM_MODELS"], name))
        action = rng.integers(model.n_actions, size=20)
        successor = rng.integers(20, size=(20, model.n_observations))
        rule = fm.controller_from_graph(action, successor, model.actions, model.observations)
        yield f"{name}, 20 states", model, rule


def ours(problem, rule, steps, runs):
    simulate(problem, rule, steps=steps, runs=runs, criterion=fm.Average(), jobs=1)


def theirs(peer, first, steps):
    peer.simulate(steps, init=first, random_state=np.random.default_rng(0))


def compare_simulators():
    print("| chain | joint states | runs | QuantEcon, ns a step | finimem | ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for label, problem, rule in chains():
        chain = fm.joint_chain(problem, rule)
        peers = [MarkovChain(chain.matrix), MarkovChain(chain.matrix.toarray())]
        ours(problem, rule, 10, 1)
        for runs in (16, 1):
            first = np.random.default_rng(0).choice(chain.size, runs, p=chain.start)
            peer = min(peers, key=lambda p: seconds(theirs, p, first, STEPS // runs // 20))
            slow = seconds(theirs, peer, first, STEPS // runs) / STEPS * 1e9
            fast = seconds(ours, problem, rule, STEPS // runs, runs, repeats=3) / STEPS * 1e9
            figures = f"{slow:.1f} | {fast:.1f} | {slow / fast:.1f}"
            print(f"| {label} | {chain.size:,} | {runs} | {figures} |", flush=True)


def drive(running, observations):
    for observation in observations:
        running.act()
        running.observe(observation)


def time_steps():
    print("| running rule | kind | µs for act() and observe() |\n|---|---|--:|")
    for name in ("tsetlin:n=3", "tsetlin:n=5000", "cover-1969", "reward-inaction", "tanaka-inada"):
        rule = fm.load_rule(name)
        observations = np.random.default_rng(0).choice(rule.observations, 200_000).tolist()
        step = seconds(drive, start(rule, seed=0), observations) / len(observations)
        kind = "deterministic" if rule.is_deterministic else "random"
        print(f"| {name} | {kind} | {step * 1e6:.2f} |")


def time_matching():
    three, fifty = (0.7, 0.5, 0.3), np.linspace(0.01, 0.99, 50)
    print("| coin matching | seconds |\n|---|--:|")
    for label, *call in (
        ("errors of 50 coins, s=200, n=4^200", ti.block_errors, fifty, 200, 4**200),
        ("plan for 3 coins, error 0.01", ti.plan, three, 0.01),
        ("counting rule for 3 coins, error 0.01", ti.plan_counting, three, 0.01),
        ("1e12 tosses, s=10, 3 coins", ti.simulate_blocks, three, 0.5, 10, 5 * 10**10),
        ("1e12 tosses, s=10, 50 coins", ti.simulate_blocks, fifty, fifty[25], 10, 5 * 10**10),
    ):
        print(f"| {label} | {seconds(*call):.3f} |")


if __name__ == "__main__":
    parts = {"simulate": compare_simulators, "step": time_steps, "matching": time_matching}
    for part in sys.argv[1:] or parts:
        parts[part]()
        print()
