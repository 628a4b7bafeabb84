import pytest

import finimem as fm
from finimem.catalogue.driver import absent_minded_driver, drive


def test_asymmetric_signals_and_other_payoffs(cli):
    problem = "safe-risky:prior=0.4,q=0.8,q_bad=0.55,win=3,loss=-2,safe=0.25,discount=0.9"
    # Play until the first minus, and then take the safe payoff for ever.
    expected = sum(
        weight * (3 * up + (1 - up) * (-2 + 0.9 * 0.25 / 0.1)) / (1 - 0.9 * up)
        for weight, up in ((0.4, 0.8), (0.6, 0.45))
    )
    assert cli("evaluate", problem, "recall", "--json").json()["value"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("problem", "rule", "message"),
    [
        ("safe-risky:q=0.5", "recall", "q must be in (0.5, 1)"),
        ("safe-risky:q=0.6,q_bad=0.3", "recall", "q_bad must be in (1 - q, 1] = (0.4, 1]"),
        ("safe-risky:prior=1.2", "recall", "prior must be in [0, 1]"),
        ("safe-risky", "recall:minus=2", "minus must be in [0, 1]"),
        ("safe-risky", "recall:record_plus=-1", "record_plus must be in [0, 1]"),
        ("absent-minded-driver:payoffs=1", "drive", "payoffs must have"),
    ],
)
def test_ranges(cli, problem, rule, message):
    run = cli("evaluate", problem, rule)
    assert run.code == 2
    assert message in run.err


@pytest.mark.parametrize(
    ("payoffs", "p", "value"),
    [
        ((0, 4, 1), 2 / 3, 4 / 3),
        ((7, 0, 22, 2), 0, 7),
        ((7, 0, 22, 2), 7 / 30, 8519 / 1350),
        ((7, 0, 22, 2), 1 / 2, 13 / 2),
    ],
)
def test_driver_values(payoffs, p, value):
    assert fm.evaluate(absent_minded_driver(payoffs), drive(p)).value == pytest.approx(value, 1e-14)
