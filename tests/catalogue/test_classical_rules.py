"""Reference values, each from a closed form checked against a chain in rational arithmetic."""

import math
from statistics import NormalDist

import numpy as np
import pytest

import finimem as fm
from finimem.analysis.evaluation import evaluate_after, evaluate_hypotheses
from finimem.catalogue import bandit_rules, guessing_rules
from finimem.catalogue.bounds import cover_hellman_value, hellman_cover_bound
from finimem.catalogue.coins import bandit, coin_test, two_armed
from finimem.catalogue.registry import entries
from finimem.formats import rule_file
from finimem.model.clocked import ClockedRule
from finimem.model.running import start
from finimem.model.schedules import Repeat, length

A, B, THIRDS = (0.8, 0.6), (0.4, 0.2), (2 / 3, 1 / 3)


def close(value, rel=1e-11):
    return pytest.approx(value, rel=rel, abs=0)


def share_of_first_arm(p, heads):
    return (heads - p[1]) / (p[0] - p[1])


def on(problem, spec):
    return evaluate_hypotheses(problem, fm.load_rule(spec, problem))


@pytest.mark.parametrize(
    ("spec", "p", "heads"),
    [
        ("win-stay-lose-shift", A, 11 / 15),
        ("win-stay-lose-shift", B, 11 / 35),
        ("robbins:r=1", A, 11 / 15),
        ("robbins:r=2", A, 19 / 25),
        ("robbins:r=3", A, 7 / 9),
        ("robbins:r=3", B, 31 / 91),
        ("robbins:r=4", A, 67 / 85),
        ("isbell:r=2", A, 19 / 25),
        ("isbell:r=3", A, 21787 / 28005),
        ("isbell:r=3", B, 77867 / 223895),
        ("isbell:r=4", A, 209199 / 265385),
        ("challenge:r=3,s=2,delta=1", A, 428789 / 548235),
        ("challenge:r=3,s=1,delta=0.1", A, 21989 / 28110),
        ("challenge:r=3,s=2,delta=0.1", B, 1882957 / 5000545),
        ("tsetlin:n=2", A, 1 - 6 / 25),
        ("tsetlin:n=3", A, 1 - 206 / 935),
        ("tsetlin:n=3", B, 1 - 5916 / 8915),
        ("tsetlin:n=60", B, 1 - 0.6500000000010199),
        ("krinsky:n=2", A, 1 - 6 / 25),
        ("krinsky:n=3", A, 1 - 2 / 9),
        ("krinsky:n=3", B, 1 - 60 / 91),
        ("krylov:n=2", A, 1 - 6 / 25),
        ("krylov:n=3", A, 1 - 32 / 145),
        ("krylov:n=3", B, 1 - 5844 / 8885),
    ],
)
def test_rate_of_heads(spec, p, heads):
    assert list(on(two_armed(p), spec).values) == close([heads, heads])


def test_win_stay_lose_shift_after_three_tosses():
    later = evaluate_after(bandit([A]), bandit_rules.win_stay_lose_shift(), 2)
    assert share_of_first_arm(A, later.value) == close(18 / 25)


@pytest.mark.parametrize(
    ("spec", "p", "share"),
    [
        ("reward-inaction:n=4,start=2", A, 208 / 343),
        ("reward-inaction:n=10,start=5", A, 3868672 / 5764801),
        ("reward-inaction:n=10", B, 16832 / 19683),
        ("cover-hellman:m=3,delta=0.01", A, 67 / 84),
        ("cover-hellman:m=3,delta=0.01", B, 19 / 24),
        ("cover-hellman:m=4,delta=0.01", (0.9, 0.6), 107 / 109),
        ("confidence-column:n=2,epsilon=1e-14", (0.6, 0.4), 1 - 8 / 35),
        ("confidence-column:n=3,epsilon=1e-14", (0.6, 0.4), 1 - 32 / 275),
        ("confidence-column:n=2,epsilon=1e-14", A, 1 - 3 / 19),
    ],
)
def test_share_of_the_better_arm(spec, p, share):
    assert share_of_first_arm(p, on(two_armed(p), spec).values[0]) == close(share)


@pytest.mark.parametrize(
    ("mu", "n", "reset", "epsilon", "loss"),
    [
        (0.2, 2, 0.01, 0.25, 51767011 / 188038640),
        (0.1, 5, 0.001, 0.1, 0.19507878964431155),
        (0.1, 5, 0.001, 0.04474, 0.18679134370820613),
        (0.2, 2, 0.01, 0.1575, 0.27255001672367857),
    ],
)
def test_confidence_column_with_resets(mu, n, reset, epsilon, loss):
    problem, rule = two_armed((0.5 + mu / 2, 0.5 - mu / 2)), bandit_rules.confidence_column
    result = evaluate_hypotheses(problem, rule(n, epsilon), fm.Discounted(1 - reset))
    assert result.shortfall * reset / mu == close(loss, 1e-7)


@pytest.mark.parametrize("p", [A, B, (0.9, 0.6), (0.3, 0.95), (1, 0.5), (0, 0.5), (0.4, 0.4)])
@pytest.mark.parametrize("m", [2, 3, 4])
def test_cover_hellman_nears_its_bound(p, m):
    value = on(two_armed(p), f"cover-hellman:m={m},delta=1e-14").value
    assert value == close(cover_hellman_value(p, m))


def isbell_switches(window):
    arms, tails = [arm for arm, _ in window], all(toss == "tail" for _, toss in window)
    return tails and len(set(arms[:-1])) == 1


def robbins_switches(window):
    tails = all(step == (window[-1][0], "tail") for step in window)
    return tails or (window[-1][1] == "tail" and window[-1][0] != window[-2][0])


@pytest.mark.parametrize("r", [2, 3, 4])
@pytest.mark.parametrize(
    ("rule", "switches"),
    [(bandit_rules.robbins, robbins_switches), (bandit_rules.isbell, isbell_switches)],
)
def test_the_automata_follow_their_windows(rule, switches, r):
    running, history = start(rule(r)), []
    for toss in ["head"] * r + list(np.random.default_rng(r).choice(["head", "tail", "tail"], 999)):
        if len(history) >= r:
            assert (running.act() != history[-1][0]) == switches(history[-r:])
        history.append((running.act(), toss))
        running.observe(toss)


@pytest.mark.parametrize(
    ("p", "prior", "settings", "error"),
    [
        (THIRDS, 0.5, "m=3,delta=0.1", 11 / 52),
        (THIRDS, 0.5, "m=3,delta=0.01", 101 / 502),
        (THIRDS, 0.8, "m=3,delta=0.1", 1088 / 7315),
        (THIRDS, 0.8, "m=3,delta=0.01", 25922 / 176485),
        ((0.9, 0.5), 0.5, "m=2", 1 / 4),
        ((0.9, 0.5), 0.5, "m=2,delta=0.01", 1 / 4),
        ((0.9, 0.5), 0.5, "m=4,delta=0.01", 169529 / 4124030),
        (THIRDS, 0.9, "m=2", 1 / 10),
    ],
)
def test_hellman_cover_machine(p, prior, settings, error):
    assert on(coin_test(p, prior), f"hellman-cover:{settings}").shortfall == close(error)


@pytest.mark.parametrize("p", [THIRDS, (0.5, 0.9), (0.2, 0.1), (1, 0.5), (0.3, 0), (0.4, 0.4)])
@pytest.mark.parametrize(("m", "prior"), [(1, 0.3), (3, 0.5), (3, 0.8), (4, 0.1), (4, 0)])
def test_hellman_cover_nears_its_bound(p, m, prior):
    error = on(coin_test(p, prior), f"hellman-cover:m={m},delta=1e-14").shortfall
    assert error == close(hellman_cover_bound(p, m, prior), 1e-10)


def test_a_tiny_error_keeps_its_digits():
    result = on(coin_test(THIRDS), "hellman-cover:m=134,delta=1e-35")
    assert list(result.shortfalls) == close([2.0**-133] * 2, 1e-10)


@pytest.mark.parametrize(
    ("p", "a", "b", "error"),
    [(THIRDS, 2, 2, 5 / 21), (THIRDS, 4, 4, 13 / 141), ((0.9, 0.5), 5, 2, 865951 / 11738330)],
)
def test_run_machine(p, a, b, error):
    assert on(coin_test(p), f"run-machine:a={a},b={b}").shortfall == close(error)


@pytest.mark.parametrize(
    ("rho", "eta", "settings", "correct"),
    [
        (3 / 4, 1 / 5, {}, 25 / 34),
        (1 / 4, 1 / 25, {}, 121 / 146),
        (2 / 3, 1 / 13, {"leave": [1 / 3]}, 121 / 170),
        (3 / 4, 1 / 5, {"leave": [0.4, 0.9], "middle": 1}, 414173 / 560456),
    ],
)
def test_wilson(rho, eta, settings, correct):
    problem = coin_test((rho, 1 - rho))
    rule = guessing_rules.wilson(eta, **settings, problem=problem)
    assert eta * fm.evaluate(problem, rule, fm.Discounted(1 - eta)).value == close(correct)


@pytest.mark.parametrize(
    ("p", "pairs", "subblocks", "second"),
    [
        (A, 1, 2, 117 / 625),
        (A, 2, 10, 0.08768273164942551),
        (A[::-1], 2, 10, 0.6235216472848036),
        (A, 3, 100, 0.04859589902826522),
    ],
)
def test_cover_1968_block(p, pairs, subblocks, second):
    rule = bandit_rules.cover_1968(pairs, subblocks, 5)
    for steps in (2 * pairs * subblocks, 3 * length(rule.schedule) - 1):
        heads = evaluate_after(bandit([p]), rule, steps).value
        assert 1 - share_of_first_arm(p, heads) == close(second)


def test_cover_1968_is_a_window_of_two_tosses():
    pairs, subblocks, trial = 2, 6, 3
    running, rng = start(bandit_rules.cover_1968(pairs, subblocks, trial)), np.random.default_rng(0)
    other, test = {"arm1": "arm2", "arm2": "arm1"}, 2 * pairs * subblocks
    (early, early_toss), (late, late_toss) = window = [("arm1", "head")] * 2
    for step in range(5000):
        time = step % (test + trial)
        if time == 0 or time > test:
            arm = late if time else "arm1"
        elif time % 2 == 0:
            won = (early_toss, late_toss) == ("tail", "head") and time % (2 * pairs) == 0
            arm = late if won else early
        else:
            alive = time % (2 * pairs) == 1 or (early != late and early_toss == "head")
            arm = other[late] if alive and late_toss == "tail" else late
        assert running.act() == arm
        (early, early_toss), (late, late_toss) = window = [
            window[1],
            (arm, rng.choice(["head", "tail"])),
        ]
        running.observe(late_toss)


@pytest.mark.parametrize("p", [A, B])
def test_cover_1968_learns_the_better_arm(p):
    steps = 10**60
    result = evaluate_hypotheses(two_armed(p), bandit_rules.cover_1968(), fm.Horizon(steps))
    assert result.shortfalls.max() / steps < 0.01


@pytest.mark.parametrize(
    ("threshold", "p", "tosses", "high"),
    [
        (1 / 2, 3 / 4, 12, 14361435 / 16777216),
        (1 / 2, 3 / 4, 1148, 0.9995376604720642),
        (1 / 2, 3 / 5, 1148, 0.9323335513068451),
        (1 / 3, 1 / 5, 1328, 0.007018481473476152),
    ],
)
def test_cover_1969(threshold, p, tosses, high):
    later = evaluate_after(coin_test((p, p), prior=1), guessing_rules.cover_1969(threshold), tosses)
    assert later.value == close(high)


def test_cover_1969_stops_erring():
    problem = coin_test((0.3, 0.8))
    rule = fm.load_rule("cover-1969", problem)
    errors = [evaluate_after(problem, rule, 10**k).shortfalls.max() for k in (3, 9, 30)]
    assert 0.05 > errors[0] > 1e3 * errors[1] > 1e15 * errors[2] > 0


@pytest.mark.parametrize(
    ("steps", "error"), [(100, 0.0023661268662716188), (1000, 0.00043987341560079826)]
)
def test_two_states_and_a_clock_tell_two_normal_laws_apart(steps, error):
    """Only the interval between two of the thresholds ±√(2 ln n) matters."""
    limits = [math.sqrt(2 * math.log(n)) for n in range(1, steps + 1)]
    cuts = np.array([-math.inf, *sorted({sign * x for x in limits for sign in (-1, 1)}), math.inf])
    seen = np.diff([[NormalDist(mean).cdf(cut) for cut in cuts] for mean in (-1, 1)])
    problem = fm.problem_from_arrays([np.eye(2)] * 2, [seen] * 2, np.eye(2))
    tables = {
        str(n): fm.controller_from_graph(
            [0, 1],
            [cuts[:-1] >= limit, cuts[1:] > -limit],
            problem.actions,
            problem.observations,
        )
        for n, limit in enumerate(limits)
    }
    assert evaluate_after(problem, ClockedRule(tables, Repeat(tables)), steps).shortfall == close(
        error, 1e-9
    )


BANDIT_RULES = [
    e.name for e in entries("rule").values() if e.build.__module__.endswith("bandit_rules")
]
TESTS = [e.name for e in entries("rule").values() if e.build.__module__.endswith("guessing_rules")]
OWN_BANDIT = """discount: 0.95
values: reward
states: 2
actions: 2
observations: 2
T: * identity
O: 0
0.2 0.8
0.4 0.6
O: 1
0.4 0.6
0.2 0.8
R: * : * : * : 1 1
"""


@pytest.mark.parametrize("name", BANDIT_RULES)
def test_bandit_rules_fit_a_file_with_counted_names(name, tmp_path):
    (tmp_path / "own.pomdp").write_text(OWN_BANDIT)
    own, built_in = fm.load_problem(tmp_path / "own.pomdp"), two_armed(A)
    value = fm.evaluate(built_in, fm.load_rule(name, built_in), own.criterion).value
    assert fm.evaluate(own, fm.load_rule(name, own)).value == close(value, 1e-9)


@pytest.mark.parametrize("name", [*BANDIT_RULES, *TESTS, "tanaka-inada", "discordant-pairs"])
def test_every_rule_saves_and_runs_without_a_problem(name):
    rule = fm.load_rule(name)
    assert rule_file.loads(rule_file.dumps(rule)) == rule
    running = start(rule, seed=0)
    for observation in rule.observations * 20:
        assert running.act() in rule.actions
        running.observe(observation)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("robbins:r=0", "r must be"),
        ("tsetlin:n=1000000000", "past the limit"),
        ("challenge:delta=2", "delta must be"),
        ("reward-inaction:n=4,start=5", "start must be"),
        ("cover-1968:pairs=2", "all of"),
        ("cover-1969:threshold=1", "threshold must be"),
        ("hellman-cover:m=4,delta=0.5", r"27 times as readily.*at most 0.037037"),
        ("hellman-cover:m=2000", "one end"),
        ("wilson:leave=0.1/0.2/0.3", "1 or 2"),
        ("tanaka-inada:subblocks=5", "needs pairs"),
        ("tanaka-inada:count=500", "past the limit"),
        ("discordant-pairs:gap=0", "gap must be"),
    ],
)
def test_bad_parameters(spec, message):
    with pytest.raises(fm.InputError, match=message):
        fm.load_rule(spec)
