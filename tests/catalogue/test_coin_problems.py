import numpy as np
import pytest

import finimem as fm
from finimem.catalogue.bounds import cover_hellman_bound, cover_hellman_value, hellman_cover_bound
from finimem.catalogue.coins import bandit, coin_match, coin_test, k_armed, two_armed


@pytest.mark.parametrize(
    ("p", "m", "prior", "error"),
    [
        ((2 / 3, 1 / 3), 3, 0.5, 1 / 5),
        ((2 / 3, 1 / 3), 3, 0.8, 11 / 75),
        ((1 / 3, 2 / 3), 3, 0.2, 11 / 75),
        ((2 / 3, 1 / 3), 5, 0.5, 1 / 17),
        ((2 / 3, 1 / 3), 2, 0.5, 1 / 3),
        ((2 / 3, 1 / 3), 4, 0.5, 1 / 9),
        ((0.9, 0.5), 2, 0.5, 1 / 4),
        ((0.9, 0.5), 3, 0.5, 1 / 10),
        ((0.9, 0.5), 5, 0.5, 1 / 82),
        ((0.9999, 0.99), 3, 0.5, 0.00980392156862745),
        ((0.9999, 0.99), 4, 0.5, 0.0009842157019637095),
        ((0.9, 0.5), 4, 0.5, 1 / 28),
        ((0.9, 0.5), 101, 0.5, 1 / (1 + 3**100)),
        ((0.9999, 0.99), 2, 0.5, 0.09049875621120891),
        ((0.9999, 0.99), 5, 0.5, 9.801999607920016e-05),
        ((2 / 3, 1 / 3), 2, 0.9, 0.1),
        ((0.4, 0.4), 9, 0.3, 0.3),
        ((1, 0.5), 1, 0.5, 0.5),
        ((1, 0.5), 2, 0.5, 0),
        ((0.9, 0.5), 3, 1, 0),
    ],
)
def test_hellman_cover_bound(p, m, prior, error):
    assert hellman_cover_bound(p, m, prior) == pytest.approx(error, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("p", "m", "share"),
    [
        ((0.8, 0.6), 3, 4 / 5),
        ((0.2, 0.4), 3, 4 / 5),
        ((0.4, 0.2), 2, 2 / 3),
        ((0.9, 0.6), 4, 64 / 65),
        ((0, 0), 4, 1 / 2),
        ((1, 0.3), 2, 1),
    ],
)
def test_cover_hellman_bound(p, m, share):
    assert cover_hellman_bound(p, m) == pytest.approx(share, rel=1e-12)
    assert cover_hellman_value(p, m) == pytest.approx(min(p) + share * (max(p) - min(p)))


@pytest.mark.parametrize(
    ("problem", "value"),
    [
        (two_armed(), 0.7),
        (two_armed((0.3, 0.3)), 0.3),
        (two_armed((1, 0)), 0.5),
        (k_armed(), 0.6),
        (bandit([[0.1, 0.3], [0.9, 0.5]], [0.25, 0.75]), 0.575),
        (coin_test(prior=0.9), 0.5),
        (coin_match(), 1 / 3),
        (coin_match((0.7, 0.7, 0.1)), 5 / 9),
    ],
)
def test_value_of_choosing_blindly(problem, value):
    assert fm.evaluate(problem, fm.uniform(problem)).value == pytest.approx(value)


def test_pairs_show_the_given_coin_first():
    problem = coin_match((0.9, 0.2))
    named_second_given_first = problem.emission.to_dense()[1 * 2 + 0]
    seen = dict(zip(problem.observations, named_second_given_first, strict=True))
    assert seen == pytest.approx({"HH": 0.18, "HT": 0.72, "TH": 0.02, "TT": 0.08})


def test_any_prior_can_be_typed():
    problem = fm.load_problem("k-armed:arms=2,p=0.1/0.3/0.9/0.5,prior=0.25/0.75")
    assert problem == bandit([[0.1, 0.3], [0.9, 0.5]], [0.25, 0.75])
    assert k_armed([0.9] + [0.5] * 29).n_states == 30


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("two-armed:p=0.8", "p must list 2 biases"),
        ("two-armed:p=0.8/1.2", r"must be in \[0, 1\]"),
        ("coin-test:prior=2", "prior must be in"),
        ("coin-match:p=0.5", "at least 2"),
        ("k-armed:arms=2", "2 for each hypothesis"),
        ("k-armed:arms=1,prior=0.5/0.5/0.5", "prior sums to 1.5"),
        ("k-armed:p=" + "/".join(map(str, np.linspace(0, 1, 20))), "past the limit"),
    ],
)
def test_bad_parameters(spec, message):
    with pytest.raises(fm.InputError, match=message):
        fm.load_problem(spec)
