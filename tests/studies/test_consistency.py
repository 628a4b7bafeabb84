from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from oracles import dense_chain, discounted_value, random_controller, random_problem

import finimem as fm
from finimem.catalogue.driver import absent_minded_driver, drive
from finimem.catalogue.recall import MEMORY_STATES, recall
from finimem.model.first_action import with_first_action
from finimem.model.memory import Shaped, parse_memory
from finimem.model.rewiring import opening_with, started_at
from finimem.papers import li_majumdar as lm
from finimem.search.marginals import marginals
from finimem.search.solving import solve
from finimem.studies.consistency import consistency

CLASSES = [
    "moore:2",
    "mealy:2",
    "window:1,forget=any",
    'moore:2 {"tie": [["0 after *"]], "forbid": {"1": "0"}}',
]
CRITERIA = [fm.Discounted(0.8), fm.Horizon(4), fm.Horizon(4, 0.7), fm.Average()]


def random_member(rng, wiring):
    weights = rng.random(len(wiring.fixed)) + 0.1
    weights /= np.add.reduceat(weights, wiring.row_starts[:-1])[wiring.choice_row]
    return np.where(np.isnan(wiring.fixed), weights, wiring.fixed)


def by_name(result):
    return {state.state: state for state in result.states}


@pytest.mark.parametrize(("q", "discount"), [(0.7, 0.9), (0.9, 0.5), (0.55, 0.99)])
def test_proposition_2(q, discount):
    zero, star, double_star, one = lm.thresholds(q, discount)
    for prior in (zero / 2, zero, zero + 1e-3, star, 0.5, double_star, one - 1e-3, one, 0.97):
        problem, best = fm.safe_risky(prior, q, discount), lm.optimum(prior, q, discount)
        expected = not zero < prior < one
        for beta in (best.random_only, best.member(1)):
            result = consistency(problem, beta.rule(), jobs=1)
            assert result.consistent == expected
            beliefs = lm.consistent_beliefs(beta, prior, q)._asdict()
            assert {state.state: state.belief["good"] for state in result.states} == pytest.approx(
                {MEMORY_STATES[m]: belief for m, belief in beliefs.items() if not np.isnan(belief)}
            )
        found = solve(problem, "window:1", bound=False, jobs=1).controller
        assert consistency(problem, found, jobs=1).consistent == expected


@pytest.mark.parametrize("test", ["restart", "replan"])
def test_the_driver_would_plan_again(test):
    result = consistency(absent_minded_driver(), drive(2 / 3), test=test)
    (state,) = result.states
    assert not result.consistent
    assert result.local_search == (test == "restart")
    assert state.belief == pytest.approx({"exit-1": 3 / 5, "exit-2": 2 / 5})
    assert (state.visits, state.frequency) == pytest.approx((5 / 3, 1))
    assert state.preferred["continue"] == pytest.approx(1 / 3, abs=1e-6)
    assert state.gain == pytest.approx(1 / 5)
    fixed_point = consistency(absent_minded_driver(), drive(4 / 9), test=test)
    assert fixed_point.consistent
    assert fixed_point.local_search
    assert fixed_point.states[0].belief["exit-1"] == pytest.approx(9 / 13)


@pytest.mark.parametrize(
    ("payoffs", "p", "from_continuing", "passes"),
    [
        ((0, 4, 1), 2 / 3, 0, True),
        ((0, 4, 1), 1 / 2, 2 / 3, False),
        ((7, 0, 22, 2), 0, -7, True),
        ((7, 0, 22, 2), 7 / 30, 0, True),
        ((7, 0, 22, 2), 1 / 2, 0, True),
    ],
)
def test_the_driver_one_step_at_a_time(payoffs, p, from_continuing, passes):
    result = consistency(absent_minded_driver(payoffs), drive(p), test="one-step")
    gains = result.states[0].advantages
    assert gains["continue"] - gains["exit"] == pytest.approx(from_continuing, abs=1e-12)
    assert (result.consistent, result.local_search) == (passes, False)


@pytest.mark.parametrize(("spec", "criterion"), list(product(CLASSES, CRITERIA)))
def test_one_step_gains_are_slopes_of_the_value(spec, criterion):
    """With the criterion's own weights, visits times advantage is the derivative."""
    rng = np.random.default_rng(3)
    problem = replace(random_problem(rng, density=0.8), costs=spec.startswith("mealy"))
    wiring = parse_memory(spec).wiring(problem)
    choices = random_member(rng, wiring)
    rule = wiring.controller(choices)
    states = by_name(consistency(problem, rule, criterion, test="one-step", beliefs="discounted"))
    names = [wiring.place_name(place) for place in range(wiring.n_places)]
    compared = 0
    for row in np.flatnonzero(wiring.is_free):
        places = [p for p in np.flatnonzero(wiring.place_row == row) if names[p] in states]
        tied = [states[names[place]] for place in places]
        if not tied:
            continue
        weight = sum(s.frequency if criterion == fm.Average() else s.visits for s in tied)
        span, step = wiring.row_at(places[0]), np.zeros_like(choices)
        step[span] = 1e-5 * (np.eye(span.stop - span.start)[0] - choices[span])
        up, down = (
            fm.evaluate(problem, wiring.controller(choices + sign * step), criterion).value
            for sign in (1, -1)
        )
        advantage = tied[0].advantages[wiring.option_names(places[0])[0]]
        assert weight * advantage == pytest.approx(problem.sign * (up - down) / 2e-5, abs=1e-7)
        if criterion == CRITERIA[0]:
            slope = marginals(problem, wiring, choices, criterion).gradient[span.start]
            assert weight * advantage == pytest.approx(problem.sign * slope, abs=1e-9)
        compared += 1
    assert compared >= 3


def test_limit_beliefs_and_average_gains_on_reducible_chains():
    rng, patient = np.random.default_rng(5), 1 - 1e-7
    for _ in range(20):
        problem = random_problem(rng, states=4, density=0.1)
        rule = random_controller(rng, problem, density=0.1)
        start, matrix, _ = dense_chain(problem, rule)
        visits = np.linalg.solve(np.eye(12) - patient * matrix.T, start).reshape(3, 4)
        exact = by_name(consistency(problem, rule, fm.Average(), test="one-step"))
        near = by_name(consistency(problem, rule, fm.Discounted(patient), test="one-step"))
        for name, weights in zip(rule.states, visits, strict=True):
            assert (name in exact) == (weights.sum() > 1e-9)
            if name in exact:
                belief = [exact[name].belief.get(state, 0) for state in problem.states]
                assert belief == pytest.approx(weights / weights.sum(), abs=1e-4)
                for option, gain in near[name].advantages.items():
                    expected = gain * (1 - patient) if abs(gain) > 1e3 else gain
                    assert exact[name].advantages[option] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("spec", CLASSES)
def test_an_optimum_passes_one_step_with_discounted_beliefs(spec):
    for problem in (fm.safe_risky(), random_problem(np.random.default_rng(2), 4)):
        memory = spec.replace('"1": "0"', f'"1": "{problem.actions[0]}"')
        rule = solve(problem, memory, bound=False, jobs=1).controller
        result = consistency(problem, rule, test="one-step", beliefs="discounted")
        assert result.consistent
        assert not any("saved class" in note for note in result.notes)


@pytest.mark.parametrize("criterion", [fm.Discounted(0), fm.Discounted(1e-9), fm.Horizon(3, 0)])
def test_an_update_gains_nothing_where_the_future_does_not_count(criterion):
    """The best first guess is optimal, however badly the memory is then updated."""
    problem = fm.coin_test(prior=0.6)
    act = {"first": "coin1", "second": "coin2"}
    rule = fm.controller_from_names(
        problem.actions, problem.observations, act=act, update=lambda *_: "second"
    )
    result = consistency(problem, rule, criterion, test="one-step", beliefs="discounted")
    updates = [state for state in result.states if state.kind == "update"]
    assert updates
    assert all(state.consistent for state in updates)


def pure_rules(wiring):
    for picks in product(*map(range, wiring.row_lengths)):
        choices = np.zeros(len(wiring.fixed))
        choices[wiring.row_starts[:-1] + picks] = 1
        yield wiring.controller(choices)


@pytest.mark.parametrize("spec", ["moore:2", "mealy:1", "window:1"])
@pytest.mark.parametrize("costs", [False, True])
def test_restart_and_replan_against_enumeration(spec, costs):
    problem = replace(random_problem(np.random.default_rng(7), density=1), costs=costs)
    rules = list(pure_rules(parse_memory(spec).wiring(problem)))
    rule = rules[len(rules) // 3]
    restarted, replanned = (
        by_name(consistency(problem, rule, test=test, deterministic=True, jobs=1, effort=0.3))
        for test in ("restart", "replan")
    )
    for name, state in restarted.items():
        here = problem.starting_from([state.belief.get(s, 0) for s in problem.states])
        n = rule.states.index(name)

        def worth(candidate, here=here):
            return here.sign * discounted_value(here, candidate, 0.9)

        obedient = [r for r in rules if r.act.columns[0] == rule.act.columns[n]]
        expected = max(map(worth, rules)) - max(map(worth, obedient))
        assert state.gain == pytest.approx(expected, abs=1e-9)
        expected = max(worth(r.starting_at(n)) for r in rules) - worth(rule.starting_at(n))
        assert replanned[name].gain == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("spec", [*CLASSES, 'mealy:2 {"tie": [["start", "0|1"]]}'])
def test_rewiring_stays_inside_the_class(spec):
    rng = np.random.default_rng(0)
    problem = random_problem(rng, density=1)
    wiring = parse_memory(spec).wiring(problem)
    choices = random_member(rng, wiring)
    assert discounted_value(
        problem, started_at(wiring, 1).controller(choices), 0.9
    ) == pytest.approx(discounted_value(problem, wiring.controller(choices).starting_at(1), 0.9))
    opened = opening_with(wiring, np.array([0.25, 0.75]))
    rule = opened.controller(random_member(rng, opened))
    assert rule.act.row(0) == {0: 0.25, 1: 0.75}
    assert discounted_value(problem, wiring.controller(wiring.choices_of(rule)), 0.9) == (
        pytest.approx(discounted_value(problem, rule, 0.9))
    )


def test_a_forced_first_action():
    rng = np.random.default_rng(4)
    problem = random_problem(rng, density=1)
    successors = [[1, 2], [2, 1], [1, 1]]
    wayward, obedient = (
        fm.controller_from_graph([first, 1, 0], successors, problem.actions, problem.observations)
        for first in (0, 1)
    )
    assert discounted_value(with_first_action(problem, 1), wayward, 0.9) == pytest.approx(
        discounted_value(problem, obedient, 0.9)
    )


def test_restart_in_a_mealy_class_with_a_random_choice():
    """The first step never recurs, and on this problem mealy:1 is window:1."""
    rule = recall(minus=0.5, safe=0.2)
    window, mealy = (
        [state.gain for state in consistency(fm.safe_risky(), rule, memory=memory).states]
        for memory in ("window:1", "mealy:1")
    )
    assert mealy == pytest.approx(window, abs=1e-8)
    assert not consistency(fm.safe_risky(), rule, memory="mealy:2").consistent


def test_replanning_does_not_wind_the_horizon_back():
    """With one step left, a safe first step cannot be made up for."""
    rule = recall(null=0, safe=0)
    result = consistency(fm.safe_risky(0.6), rule, fm.Horizon(2), test="replan")
    assert by_name(result)["safe:none"].gain == pytest.approx(0.2 * 0.4)


def test_shapes_bind_the_alternatives():
    stubborn = Shaped("window:1", fix={"null": "risky", "safe:none": "safe"})
    rule = replace(recall(), memory=str(stubborn))
    stopped = by_name(consistency(fm.safe_risky(), rule, test="one-step"))["safe:none"]
    assert stopped.consistent
    assert stopped.advantages["risky"] > 0
    stopped = by_name(consistency(fm.safe_risky(), rule))["safe:none"]
    assert (stopped.consistent, stopped.gain) == (False, None)


def test_a_rule_outside_the_class():
    forgetful = recall(minus=0.5, record_minus=0.5)
    with pytest.raises(fm.InputError, match="needs a rule of the class window:1"):
        consistency(fm.safe_risky(), forgetful, test="one-step", memory="window:1")
    result = consistency(fm.safe_risky(), replace(forgetful, memory="window:1"), test="one-step")
    assert result.memory == "moore:4"
    assert "not of its saved class" in result.notes[0]


@pytest.mark.parametrize("test", ["restart", "replan", "one-step"])
def test_command_on_saved_rules(cli, tmp_path, test):
    shape, saved, graph = tmp_path / "class.toml", tmp_path / "rule.json", tmp_path / "rule.pg"
    shape.write_text('base = "window:1"\nforget = ["null"]\n[fix]\n"safe:none" = "safe"\n')
    assert cli("solve", "safe-risky", "--memory", shape, "--out", saved).code == 0
    shape.unlink()
    result = cli("consistency", "safe-risky", saved, "--test", test, "--json").json()
    assert result["consistent"] is False
    assert parse_memory(result["memory"]) == Shaped(
        "window:1", forget=["null"], fix={"safe:none": "safe"}
    )
    assert any(state["kind"] == "update" for state in result["states"]) == (test == "one-step")
    graph.write_text("0 0 - - 0\n1 1 1 0 -\n")
    run = cli("consistency", "safe-risky", graph, "--test", test)
    assert run.out.startswith("inconsistent")
    assert "moore:2" in run.out
    assert ("local search" in run.out) == (test != "one-step")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--test", "again"], "unknown test 'again'"),
        (["--beliefs", "mine"], "unknown kind of belief"),
        (["--tolerance", "nan"], "tolerance must be in"),
        (["--time-limit", -1], "the time limit must be in (0, inf), not -1"),
        (["--deterministic"], "the rule is random"),
        (["--test", "replan", "--horizon", 10**9], "past the limit"),
    ],
)
def test_bad_options(cli, arguments, message):
    run = cli("consistency", "safe-risky", "uniform", *arguments)
    assert run.code == 2
    assert message in run.err


def test_against_any_amount_of_memory():
    problem = fm.safe_risky()
    stopped = by_name(consistency(problem, recall(), memory="any", jobs=1))["safe:none"]
    # The belief there is the prior, so a safe first step only delays the Bellman value.
    assert stopped.gain == pytest.approx(0.1 * 1.05784540, abs=3e-4)
    stopped = by_name(consistency(problem, recall(), test="replan", memory="any"))["safe:none"]
    assert stopped.gain == pytest.approx(1.05784540, abs=3e-4)


def test_a_short_search_does_not_stall_at_doing_nothing():
    problem = fm.safe_risky(0.2, 0.7, 0.99)
    rule = solve(problem, "window:2", bound=False, jobs=1).controller
    result = consistency(problem, rule, jobs=1, effort=1e-3)
    # She stops for good with the prior as her belief, where the rule itself is worth playing.
    assert not by_name(result)["safe:none safe:none"].consistent


def test_forgetting_can_make_a_responsive_optimum_consistent():
    problem = fm.safe_risky(0.5, 0.7, 0.5)
    best = solve(problem, "window:1,forget=any", bound=False, jobs=1)
    assert best.value == pytest.approx(0.08)
    assert consistency(problem, best.controller, jobs=1).consistent
