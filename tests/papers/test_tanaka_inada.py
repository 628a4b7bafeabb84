import mpmath
import numpy as np
import pytest

from finimem import InputError
from finimem.model.families import GrowingBlocks
from finimem.papers import tanaka_inada as ti

COINS = (0.7, 0.5, 0.3)


def precise_law(coins, given, pairs, subblocks):
    """The first row of a power of matrix (3.1), with enough digits to ignore cancellation."""
    with mpmath.workdps(2 * len(str(subblocks)) + 350):
        p, size = mpmath.mpf(given), len(coins)
        rates = [(p * (1 - b)) ** pairs + ((1 - p) * b) ** pairs for b in map(mpmath.mpf, coins)]
        rows = [
            [1 - e if i == j else e / (size - 1) for j in range(size)] for i, e in enumerate(rates)
        ]
        return [float(entry) for entry in (mpmath.matrix(rows) ** subblocks)[0, :]]


def spaced_coins(rng, count, gap):
    """Biases at least `gap` apart, often exactly so and often at 0 or 1."""
    slack = rng.dirichlet(np.full(count + 1, 0.2)) * (1 - gap * (count - 1))
    return rng.permutation(slack.cumsum()[:-1] + gap * np.arange(count)).clip(0, 1)


@pytest.mark.parametrize("subblocks", [3, 10**60, 4**150, 5**150, 10**170])
def test_errors_where_some_cases_have_settled_and_some_coins_are_left_at_once(subblocks):
    coins = (0.9, 0.5, 0.45, 0.5, 0.1)
    wrong = np.not_equal.outer(coins, coins)
    laws = np.array([ti.block_law(coins, given, 150, subblocks) for given in coins])
    np.testing.assert_allclose(ti.block_errors(coins, 150, subblocks), (laws * wrong).sum(1), 1e-11)


def test_the_plan_for_a_hundred_coins_has_no_subblocks_to_spare():
    coins = np.linspace(0.05, 0.95, 100)
    plan = ti.plan(coins, 0.01)
    worst = int(np.argmax(plan.errors))
    enough, fewer = (
        1 - ti.block_law(coins, coins[worst], plan.pairs, subblocks)[worst]
        for subblocks in (plan.subblocks, plan.subblocks - plan.subblocks // 10**6)
    )
    assert enough == pytest.approx(max(plan.errors), rel=1e-9)
    assert max(plan.errors) <= 0.01 < fewer


@pytest.mark.parametrize(
    ("pairs", "subblocks", "errors"),
    [
        (5, 1024, (0.1525938036, 0.4280592430, 0.1586576295)),
        (20, 20, (1.112872033e-12, 0.9999999924, 0.9999936332)),
        (40, 4**40, (2.673502720e-9, 5.713945354e-6, 2.673502720e-9)),
        (200, 4**200, (8.536504476e-45, 2.379320003e-29, 8.536504476e-45)),
    ],
    ids=["5", "20", "40", "200"],
)
def test_reference_errors(pairs, subblocks, errors):
    np.testing.assert_allclose(ti.block_errors(COINS, pairs, subblocks), errors, rtol=1e-9)


@pytest.mark.parametrize(
    ("coins", "given", "pairs", "subblocks"),
    [
        ((0.2, 0.9), 0.9, 3, 77),
        ((0.1, 0.4, 0.6, 0.95), 0.5, 7, 123_456),
        ((0.02, 0.01, 0.03), 0.01, 200, 10**340 + 1),
        ((0.01, 0.5, 0.99), 0.01, 200, 4**200),
        ((0.5, 0.7, 0.1), 0.7, 30, 30**30),
        ((0.5, 0.7, 0.1), 0.7, 100, 12345),
        ((0, 1, 0.5), 1, 4, 100),
        ((0, 0), 1, 4, 10**30 + 1),
        ((0.6, 0.3, 0.3), 0.3, 6, 9999),
    ],
    ids=range(9),
)
def test_block_law_agrees_with_many_digits(coins, given, pairs, subblocks):
    law = ti.block_law(coins, given, pairs, subblocks)
    np.testing.assert_allclose(law, precise_law(coins, given, pairs, subblocks), 1e-10, 1e-295)


def test_fifty_coins_reach_the_stationary_law():
    coins = np.linspace(0.4, 0.6, 50)
    limits = [np.delete(ti.stationary_law(coins, p, 200), i).sum() for i, p in enumerate(coins)]
    np.testing.assert_allclose(ti.block_errors(coins, 200, 7**200), limits, rtol=1e-9)


def test_stationary_law_and_the_papers_bounds():
    law = ti.stationary_law(COINS, 0.7, 5)
    np.testing.assert_allclose(law, (0.8458705608, 0.1296749158, 0.0244545234), rtol=1e-8)
    np.testing.assert_allclose(law @ ti.subblock_matrix(COINS, 0.7, 5), law)
    np.testing.assert_allclose(
        ti.stationary_law(COINS, 0.7, 20), (0.9999267948, 7.311781261e-5, 8.739015225e-8), 1e-9
    )
    bounds = ti.stationary_bounds(COINS, 0.5, 20)
    np.testing.assert_allclose(bounds, (2 * (5 / 7) ** 20, 1, 2 * (5 / 7) ** 20))
    assert (ti.stationary_law(COINS, 0.5, 20) < bounds).all()


def test_a_given_coin_that_matches_none():
    assert ti.limiting_coins(COINS, 0.62) == [0]
    assert ti.limiting_coins((0.7, 0.3), 0.5) == [0, 1]
    assert ti.stationary_law(COINS, 0.62, 400)[0] == pytest.approx(1)
    with pytest.raises(InputError, match="matches no coin"):
        ti.stationary_bounds(COINS, 0.62, 5)


@pytest.mark.parametrize(
    ("error", "pairs", "subblocks"),
    [(0.2, 9, 65_809), (0.05, 13, 9_907_259), (0.01, 18, 2_306_687_158)],
)
def test_reference_plans(error, pairs, subblocks):
    plan = ti.plan(COINS, error)
    assert (plan.pairs, plan.subblocks, plan.tosses) == (pairs, subblocks, 2 * pairs * subblocks)
    assert max(plan.errors) <= error < ti.block_errors(COINS, pairs, subblocks - 1).max()


@pytest.mark.parametrize(
    ("coins", "error"),
    [((0.5, 0.9), 0.2), ((0.9, 0.1, 0.5), 0.3), ((0, 0.6, 1), 0.1), ((0.2, 0.8, 0.8), 0.05)],
)
def test_no_block_is_cheaper_than_the_plan(coins, error):
    plan, wrong = ti.plan(coins, error), np.not_equal.outer(coins, coins)
    assert max(plan.errors) <= error
    for pairs in range(1, 25):
        matrices = np.array([ti.subblock_matrix(coins, given, pairs) for given in coins])
        laws = matrices[:, :1]
        for _ in range((plan.tosses - 1) // (2 * pairs)):
            assert (laws[:, 0] * wrong).sum(axis=1).max() > error
            laws = laws @ matrices


def test_equal_biases_need_no_test():
    assert ti.plan((0.4, 0.4), 0.01) == ti.Plan(1, 1, (0.0, 0.0))


@pytest.mark.parametrize(("count", "gap"), [(2, 0.5), (3, 0.2), (4, 0.15), (6, 0.2)])
def test_plans_for_a_gap_hold_for_any_such_coins_and_are_tight(count, gap):
    plan, rng = ti.plan_for_gap(count, gap, 0.02), np.random.default_rng(count)
    counting = ti.plan_counting_for_gap(count, gap, 0.02)
    samples = [spaced_coins(rng, count, gap) for _ in range(150)]
    worst = max(ti.block_errors(c, plan.pairs, plan.subblocks).max() for c in samples)
    assert 0.018 < worst <= max(plan.errors) * (1 + 1e-9) <= 0.02 * (1 + 1e-9)
    for coins in samples[:5]:
        errors = ti.counting_errors(coins, gap, counting.depth, counting.tosses)
        assert errors[counting.tosses // 2 :].max() <= 0.02


def test_the_obvious_schedule_never_leaves_the_first_coin():
    assert ti.block_errors(COINS, 60, 60)[1:].min() > 1 - 1e-15
    assert (ti.tail_bound(COINS, 60, GrowingBlocks(base=2)) == 1).all()


def test_any_block_wrong_multiplies_independent_blocks():
    errors = np.array([ti.block_errors(COINS, i, 5**i) for i in (3, 4, 5)])
    some = ti.any_block_wrong(COINS, 3, 5, lambda i: (i, 5**i))
    np.testing.assert_allclose(some, 1 - (1 - errors).prod(axis=0))
    tiny = ti.block_errors(COINS, 200, 200**200)
    np.testing.assert_allclose(ti.any_block_wrong(COINS, 200, 200), tiny)


@pytest.mark.parametrize("schedule", [GrowingBlocks(), GrowingBlocks(5, 25)])
@pytest.mark.parametrize("coins", [COINS, (0.05, 0.1), (0, 1, 0.5, 0.5)])
def test_the_tail_bound_holds_and_vanishes(coins, schedule):
    for first in (1, 12, 25):
        exact = ti.any_block_wrong(coins, first, first + 12, schedule)
        assert (exact <= ti.tail_bound(coins, first, schedule)).all()
    assert ti.tail_bound(coins, 1000, schedule).max() < 1e-15


@pytest.mark.parametrize(
    ("coins", "given", "pairs", "subblocks"),
    [(COINS, 0.5, 2, 9), (COINS, 0.3, 8, 999), ((0, 0.5), 0, 1, 2), (COINS, 0.5, 700, 3**700 // 2)],
    ids=range(4),
)
def test_jumps_give_the_exact_law(coins, given, pairs, subblocks):
    blocks = ti.simulate_blocks(coins, given, pairs, subblocks, runs=20_000)
    for coin, chance in enumerate(ti.block_law(coins, given, pairs, subblocks)):
        share, stderr = blocks.share([coin])
        assert share == pytest.approx(chance, abs=4 * stderr + 1e-4)


def test_a_million_million_tosses():
    subblocks = 10**12 // 20
    changes = ti.simulate_blocks(COINS, 0.5, 10, subblocks).changes[0]
    leaving = 1 - np.diag(ti.subblock_matrix(COINS, 0.5, 10))
    assert changes == pytest.approx(subblocks * ti.stationary_law(COINS, 0.5, 10) @ leaving, 0.02)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ti.plan((0.5,), 0.1), "at least 2"),
        (lambda: ti.plan((0.5, np.nan), 0.1), "must be in"),
        (lambda: ti.plan(COINS, 0), "error must be in"),
        (lambda: ti.plan((0.5, 0.500001), 0.01), "too close"),
        (lambda: ti.plan((0.999999, 1), 0.01), "too close"),
        (lambda: ti.tail_bound(COINS, 10**400), "past the limit"),
        (lambda: ti.counting_errors(COINS, 0.2, 10**9, 5), "states: .* past the limit"),
        (lambda: ti.counting_errors(COINS, 0.2, 5, 10**12), "pairs: .* past the limit"),
        (lambda: ti.plan_for_gap(7, 0.2, 0.01), "cannot all differ"),
        (lambda: ti.plan_counting((0.5, 0.500001), 0.01), "needs over"),
        (lambda: ti.any_block_wrong(COINS, 1, 10**9), "past the limit"),
        (lambda: ti.block_errors(COINS, 0, 5), "pairs must be"),
        (lambda: ti.block_errors(COINS, 5, 2.5), "subblocks must be"),
        (lambda: ti.simulate_blocks(COINS, 0.5, 1, 10**15), "would change over"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
