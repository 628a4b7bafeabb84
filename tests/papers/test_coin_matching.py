"""The rules as automata, and the commands."""

from collections import Counter

import numpy as np
import pytest
from oracles import dense_chain

from finimem.analysis.evaluation import evaluate_after, evaluate_hypotheses
from finimem.analysis.simulation import simulate
from finimem.catalogue.coins import coin_match
from finimem.catalogue.matching import tanaka_inada
from finimem.model.criterion import Horizon
from finimem.model.running import start
from finimem.papers import tanaka_inada as ti
from finimem.papers.tanaka_inada import reproduction

COINS = (0.7, 0.5, 0.3)


def pairs_of_tosses(running, coins, given, rng):
    while True:
        named = coins[running.rule.actions.index(running.act())]
        running.observe("TH"[rng.random() < given] + "TH"[rng.random() < named])
        yield running


@pytest.mark.parametrize("coins", [(0.2, 0.9), COINS, (0.1, 1, 0.4, 0.6)])
@pytest.mark.parametrize("pairs", [1, 2, 5])
def test_the_steps_of_a_subblock_make_matrix_3_1(coins, pairs):
    count, rule = len(coins), tanaka_inada(len(coins), pairs, 2)
    phases = ["open", *["continue"] * (pairs - 2), "close"] if pairs > 1 else ["open-close"]
    product = np.eye(rule.n_states * count)
    for phase in phases:
        product = product @ dense_chain(coin_match(coins), rule.tables[phase])[1]
    between = np.array([rule.states.index(f"{coin} broken coin2") for coin in rule.actions])
    for match, p in enumerate(coins):
        e = np.array([(p * (1 - b)) ** pairs + ((1 - p) * b) ** pairs for b in coins])
        printed = np.diag(1 - e) + e[:, None] * (1 - np.eye(count)) / (count - 1)
        joint = between * count + match
        np.testing.assert_allclose(product[np.ix_(joint, joint)], printed, atol=1e-15)
        np.testing.assert_allclose(ti.subblock_matrix(coins, p, pairs), printed, atol=1e-15)


def test_the_verdict_is_held_throughout_the_next_block():
    rule, steps = tanaka_inada(3, 200, 4**200), 200 * 4**200
    errors = (8.536504476e-45, 2.379320003e-29, 8.536504476e-45)
    for time, expected in ((steps - 1, (0, 1, 1)), (steps, errors), (2 * steps - 1, errors)):
        later = evaluate_after(coin_match(COINS), rule, time, verdicts=True)
        np.testing.assert_allclose(later.shortfalls, expected, rtol=1e-9)


def test_jumps_agree_with_running_the_rule_toss_by_toss():
    blocks, steps = 3000, 3 * 12
    running = start(tanaka_inada(3, 3, 12), seed=0)
    tosses = pairs_of_tosses(running, COINS, 0.5, np.random.default_rng(0))
    verdicts = Counter([next(tosses) for _ in range(steps)][-1].verdict for _ in range(blocks))
    jumped = ti.simulate_blocks(COINS, 0.5, 3, 12, runs=blocks)
    for coin, name in enumerate(running.rule.actions):
        share, stderr = jumped.share([coin])
        assert verdicts[name] / blocks == pytest.approx(share, abs=4 * 2**0.5 * stderr)


def test_counting_meets_its_target_from_toss_20000_with_few_states():
    plan, problem = ti.plan_counting(COINS, 0.01), coin_match(COINS)
    rule = plan.rule()
    assert (plan.gap, rule) == (0.2, ti.plan_counting_for_gap(3, 0.2, 0.01).rule())
    assert plan.states == rule.n_states <= 1000
    assert plan.tosses <= 20_000
    np.testing.assert_allclose(evaluate_hypotheses(problem, rule).shortfalls, plan.errors, 1e-9)
    errors = ti.counting_errors(COINS, 0.2, plan.depth, 10_000)
    assert errors[plan.tosses // 2 :].max() <= 0.01 < errors[plan.tosses // 2 - 1].max()
    for pairs in (300, 10_000):
        np.testing.assert_allclose(evaluate_after(problem, rule, pairs).shortfalls, errors[pairs])
    runs = simulate(problem, rule, steps=1000, runs=2000, criterion=Horizon(1000))
    assert 1000 - runs.mean == pytest.approx(errors[:1000].mean(axis=1).sum(), abs=4 * runs.stderr)


@pytest.mark.parametrize(
    ("coins", "error"), [((0, 1), 0.01), ((0.2, 0.8, 0.8, 1), 0.05), (COINS, 1e-40)]
)
def test_counting_on_awkward_coins(coins, error):
    plan = ti.plan_counting(coins, error)
    limit = evaluate_hypotheses(coin_match(coins), plan.rule()).shortfalls
    np.testing.assert_allclose(limit, plan.errors, rtol=1e-9, atol=1e-250)
    later = evaluate_after(coin_match(coins), plan.rule(), plan.tosses // 2)
    assert max(*later.shortfalls, *plan.errors) <= error


def test_match_plans_and_saves_both_rules(cli, tmp_path):
    paper, counting = tmp_path / "paper.json", tmp_path / "counting.json"
    arguments = ("match", "--coins", "0.7,0.5,0.3", "--error", 0.01)
    plan = cli(*arguments, "--out", paper, "--counting-out", counting, "--json").json()
    assert (plan["pairs"], plan["subblocks"], plan["tosses"]) == (18, 2306687158, 83040737688)
    for scored, errors in (
        (cli("evaluate", "coin-match", paper, "--json").json()["verdicts"], plan["errors"]),
        (cli("evaluate", "coin-match", counting, "--json").json(), plan["counting"]["errors"]),
    ):
        assert [h["shortfall"] for h in scored["hypotheses"]] == pytest.approx(errors, rel=1e-9)
    shown = cli(*arguments).out
    assert all(text in shown for text in ("s=18", "8.3e10", "27 and a clock", "117", "1,296"))


def test_match_a_given_block(cli):
    result = cli("match", "--coins", "0.7/0.5/0.3", "--pairs", 40, "--subblocks", "4^40", "--json")
    assert result.json()["tosses"] == 80 * 4**40
    assert result.json()["errors"] == pytest.approx(
        [2.673502720e-9, 5.713945354e-6, 2.673502720e-9]
    )
    arguments = ("--pairs", 5, "--subblocks", 1024, "--json")
    found = cli("match", "--coins", "0.7,0.5,0.3", "--runs", "1e4", *arguments).json()
    assert found["simulated"]["errors"] == pytest.approx(found["errors"], abs=0.02)
    worst = cli("match", "--count", 3, "--gap", 0.2, *arguments).json()["errors"]
    assert (np.array(worst) >= found["errors"]).all()


def test_match_explains_odd_coins(cli):
    assert "cannot be told apart" in cli("match", "--coins", "0.5,0.5,0.9", "--error", 0.1).out
    assert cli("match", "--coins", "0,1", "--error", 0.1, "--json").json()["errors"] == [0, 0]
    out = cli("match", "--coins", "0.7,0.5,0.3", "--error", 0.1, "--given", 0.35).out
    assert "matches none" in out
    assert "settles on coin 3" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--error 0.1", "either --coins"),
        ("--coins 0.7,0.5 --gap 0.2 --error 0.1", "either --coins"),
        ("--coins 0.7,0.5 --pairs 3", "either --error"),
        ("--coins 0,7,0,5 --error 0.1", "decimal points"),
        ("--coins 0.7,nan --error 0.1", "from 0 to 1"),
        ("--coins 0.7 --error 0.1", "at least 2"),
        ("--coins 0.7,0.5 --error 0.1 --given 2", "given must be"),
        ("--count 3 --gap 0.2 --error 0.1 --runs 5", "need --coins"),
        ("--count 3 --gap 0.6 --error 0.1", "cannot all differ"),
    ],
)
def test_match_refuses_bad_input(cli, arguments, message):
    result = cli("match", *arguments.split())
    assert result.code == 2
    assert message in result.err


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--coins 0,0.5,0.5,1 --pairs 1 --subblocks 1",
        "--coins 0.3,0.6 --pairs 200 --subblocks 4^200",
    ],
)
def test_the_paper_agrees_with_the_engine(cli, arguments):
    result = cli("paper", "tanaka-inada", *arguments.split(), "--json")
    assert (result.code, result.json()["agree"]) == (0, True)


def test_the_paper_command_fails_on_a_wrong_formula(cli, monkeypatch):
    monkeypatch.setattr(reproduction, "stationary_bounds", lambda *a: ti.stationary_bounds(*a) / 2)
    result = cli("paper", "tanaka-inada")
    assert result.code == 1
    assert "bound on P[2], coin 1 matching" in result.err
