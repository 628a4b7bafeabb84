import re

import numpy as np
import pytest
from rich.console import Console

import finimem as fm
from finimem.model.memory import parse_memory
from finimem.search.result import Result
from finimem.views.result_table import result_view
from finimem.views.rule_graph import ANY, OTHER, rule_graph
from finimem.views.rule_table import rule_table

BANDIT = fm.safe_risky()


def printed(renderable):
    console = Console(width=200)
    with console.capture() as captured:
        console.print(renderable)
    return captured.get()


def cells(renderable):
    return [re.split(r"\s{2,}", line.strip()) for line in printed(renderable).splitlines()]


def quit_after_a_loss(**more):
    return fm.controller_from_names(
        BANDIT.actions,
        BANDIT.observations,
        act={"try": "risky", "quit": "safe", "unused": "safe"},
        update=lambda state, action, seen: "try" if seen == "plus" else "quit",
        **more,
    )


def result_of(spec, choose, **more):
    wiring = parse_memory(spec).wiring(BANDIT)
    named = {
        wiring.place_name(place): choose(wiring.place_name(place), wiring.option_names(place))
        for place in range(wiring.n_places)
    }
    flat = [
        row.get(option, 0.0)
        for place, row in enumerate(named.values())
        for option in wiring.option_names(place)
    ]
    rule = wiring.controller(np.array(flat))
    value = fm.evaluate(BANDIT, rule).value
    return Result(
        BANDIT, rule, value, BANDIT.criterion, spec, wiring.size, "local", 1, choices=named, **more
    )


def test_shares_are_the_discounted_time_in_each_state():
    trying = 0.1 * (0.5 / (1 - 0.9 * 0.7) + 0.5 / (1 - 0.9 * 0.3))
    nodes = rule_graph(quit_after_a_loss(), BANDIT).nodes
    assert [node.share for node in nodes] == pytest.approx([trying, 1 - trying])
    nodes = rule_graph(quit_after_a_loss(), BANDIT, fm.Average()).nodes
    assert [node.share for node in nodes] == pytest.approx([0, 1])


def test_the_table_leaves_out_what_cannot_occur():
    rows = cells(rule_table(quit_after_a_loss(), BANDIT))
    assert rows[0] == ["state", "how often", "action", "on seeing", "go to"]
    assert rows[2:5] == [
        ["try (start)", "20.4%", "risky", "plus", "try"],
        ["minus", "quit"],
        ["quit", "79.6%", "safe", "none", "quit"],
    ]
    assert "1 of 3 states" in rows[6][0]


def test_without_a_problem_moves_are_merged_and_verdicts_shown():
    verdicts = {"try": "risky", "quit": "risky", "unused": "safe"}
    rows = cells(rule_table(quit_after_a_loss(verdicts=verdicts)))
    assert rows[0] == ["state", "action", "verdict", "on seeing", "go to"]
    assert rows[3] == ["minus, none", "quit"]


@pytest.mark.parametrize("seed", range(10))
def test_merged_moves_say_exactly_what_the_rule_does(seed):
    rng = np.random.default_rng(seed)
    lotteries = np.array([[1, 0, 0], [0, 1, 0], [0.25, 0, 0.75]])
    update = lotteries[rng.choice(3, (3, 2, 7), p=[0.1, 0.8, 0.1])]
    rule = fm.controller_from_arrays(np.full((3, 2), 0.5), update, start=np.full(3, 1 / 3))
    for state, node in enumerate(rule_graph(rule).nodes):
        said = {case: move.targets for move in node.moves for case in move.cases}
        for action, seen in np.ndindex(2, 7):
            case = next(c for c in (f"{action}:{seen}", str(seen), ANY, OTHER) if c in said)
            assert [said[case].get(n, 0) for n in "012"] == update[state, action, seen].tolist()


def test_an_undefined_move_is_not_covered_by_a_catch_all():
    rule = fm.controller_from_graph([0], [[0] * 6 + [-1]], ["go"], list("abcdefg"))
    assert rule_graph(rule).nodes[0].moves[0].cases == tuple("abcdef")


def test_a_large_rule_shows_its_most_visited_states():
    size = 2000
    following = np.minimum(np.arange(size) + 1, size - 1)[:, None].repeat(3, 1)
    rule = fm.controller_from_graph([1] * size, following, BANDIT.actions, BANDIT.observations)
    graph = rule_graph(rule, BANDIT)
    assert [node.name for node in graph.nodes] == [str(n) for n in range(30)]
    assert graph.notes[1:] == (
        f"The 30 most visited of 2,000 states. They take {1 - 0.9**30:.1%} of the steps.",
    )
    in_the_limit = [node.name for node in rule_graph(rule, BANDIT, fm.Average()).nodes]
    assert {"0", "1999"} <= set(in_the_limit)


def test_names_stay_text(awkward):
    problem, rule = awkward
    text = printed(rule_table(rule, problem))
    assert all(text.count(name) >= 3 for name in rule.states)


def test_a_window_is_shown_with_its_forgetting():
    def choose(place, options):
        if "keep" in options:
            return {"keep": 0.25, "record": 0.75} if "minus" in place else {"record": 1.0}
        return {"safe" if place == "safe:none" else "risky": 1.0}

    rows = cells(result_view(result_of("window:1,forget=null", choose, bound=2.0, ridge=True)))
    assert ["null after risky:minus", "record (0.75), keep (0.25)"] in rows
    assert ["everywhere else", "record"] in rows
    assert [
        "null",
        f"{0.1 / (1 - 0.9 * 0.25 * 0.3) / 2 + 0.1 / (1 - 0.9 * 0.25 * 0.7) / 2:.1%}",
        "risky",
    ] in rows
    assert {"value", "bound", "gap", "ridge"} <= {row[0] for row in rows}


@pytest.mark.parametrize("recorded", ["minus", "nothing"])
def test_a_cut_list_of_forgetting_claims_nothing_of_the_rest(recorded, monkeypatch):
    def choose(place, options):
        if "keep" in options:
            return {"record": 1.0} if recorded in place else {"keep": 0.5, "record": 0.5}
        return {"risky": 0.5, "safe": 0.5}

    monkeypatch.setattr("finimem.views.result_table.ROWS_SHOWN", 2)
    text = printed(result_view(result_of("window:1,forget=any", choose)))
    assert (text.count("keep (0.5)"), text.count("The first 2 of")) == (2, 1)
    assert "everywhere" not in text


def test_a_mealy_rule_merges_observations_that_choose_alike():
    def choose(place, options):
        return {"safe>1" if place.startswith("1") or "minus" in place else "risky>0": 1.0}

    rows = cells(result_view(result_of("mealy:2", choose)))
    assert ["start", "10.0%", "risky → 0"] in rows
    assert ["1", "plus, minus, none", "safe → 1"] in [[*r[:2], r[-1]] for r in rows]
