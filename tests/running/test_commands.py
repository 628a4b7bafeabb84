import pytest


def test_evaluate_gives_both_error_rates_in_the_limit_and_at_a_step(cli):
    arguments = ("evaluate", "coin-test:p=0.9/0.5", "hellman-cover:m=2", "--after", "1")
    result = cli(*arguments, "--json").json()
    assert result["value"] == pytest.approx(0.75)
    assert [h["shortfall"] for h in result["hypotheses"]] == pytest.approx([0.25, 0.25])
    assert [h["shortfall"] for h in result["after"]["hypotheses"]] == pytest.approx([0.7, 0.5 / 3])
    assert "error after 1" in cli(*arguments).out


def test_evaluate_an_endless_schedule(cli):
    refused = cli("evaluate", "coin-test", "cover-1969")
    assert refused.code == 2
    assert "--horizon" in refused.err
    result = cli("evaluate", "coin-test", "cover-1969", "--after", "1e6", "--json").json()
    assert result["criterion"] == "1000000 steps"
    assert 0 < result["after"]["shortfall"] < result["shortfall"] / 1e6


def test_simulate_estimates_what_evaluate_gives(cli):
    arguments = ("coin-match", "tanaka-inada:pairs=2,subblocks=9", "--horizon", "500", "--json")
    exact, estimate = cli("evaluate", *arguments).json(), cli("simulate", *arguments).json()
    for first, second in ((exact, estimate), (exact["verdicts"], estimate["verdicts"])):
        assert second["mean"] == pytest.approx(first["value"], abs=4 * second["stderr"])
    assert estimate["curve"]["steps"][-1] == 500


def test_simulate_says_when_runs_are_too_short(cli):
    short = cli("simulate", "safe-risky", "uniform", "--steps", "5", "--runs", "1,000")
    assert "later steps could change the value" in short.out
    assert "later steps" not in cli("simulate", "safe-risky", "uniform").out
    assert cli("simulate", "two-armed", "robbins", "--runs", 1, "--json").json()["stderr"] is None


@pytest.mark.parametrize("steps", ["1.5", "-3", "ten", "9^99999", "1e99999", "0"])
def test_a_count_must_be_whole(cli, steps):
    assert cli("simulate", "two-armed", "robbins", "--steps", steps).code == 2
