import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from oracles import random_controller, random_rows

import finimem as fm

gymnasium = pytest.importorskip("gymnasium")

from gymnasium import spaces  # noqa: E402
from gymnasium.utils.env_checker import check_env  # noqa: E402

from finimem.environments import ProblemEnv, run_episode  # noqa: E402


def corridor(**settings):
    return fm.problem_from_names(
        ["far", "near", "out"],
        ["walk"],
        ["wall"],
        transition={("far", "walk"): "near", ("near", "walk"): "out"},
        emission=lambda state, action: "wall",
        reward=lambda state, action: 2,
        start="far",
        terminal=["out"],
        **settings,
    )


def outcome_problem(axes):
    rng = np.random.default_rng(axes)
    reward = rng.normal(size=(2, 3, 3, 2)[:axes])
    tables = random_rows(rng, (2, 3, 3)), random_rows(rng, (2, 3, 2))
    return fm.problem_from_arrays(*tables, reward, criterion=fm.Horizon(3)), reward


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("problem", [fm.safe_risky(), corridor(), outcome_problem(3)[0]])
def test_check_env(problem):
    check_env(ProblemEnv(problem))


@pytest.mark.parametrize("axes", [2, 3, 4])
def test_rewards_are_the_realised_ones(axes):
    problem, reward = outcome_problem(axes)
    env = ProblemEnv(problem)
    assert env.reset(seed=0)[0] == problem.n_observations
    for action in [0, 1] * 50:
        state = env.state
        seen, paid, *_ = env.step(action)
        assert paid == reward[(action, state, env.state, seen)[:axes]]


def test_termination_truncation_and_costs():
    rule = fm.uniform(corridor())
    whole = run_episode(rule, ProblemEnv(corridor(costs=True)), steps=9)
    assert (whole.rewards, whole.terminated) == ((-2, -2), True)
    for env, steps in [(ProblemEnv(corridor(), fm.Horizon(1)), 9), (ProblemEnv(corridor()), 1)]:
        cut = run_episode(rule, env, steps=steps)
        assert (cut.rewards, cut.terminated) == ((2,), False)


def test_episodes_agree_with_the_exact_value():
    problem = outcome_problem(4)[0]
    rule, env = random_controller(np.random.default_rng(0), problem), ProblemEnv(problem)
    totals = [run_episode(rule, env, steps=9, seed=seed).total for seed in range(2000)]
    error = np.std(totals) / len(totals) ** 0.5
    assert np.mean(totals) == pytest.approx(fm.evaluate(problem, rule).value, abs=4 * error)
    assert run_episode(rule, env, steps=9, seed=5).total == totals[5]


def test_the_rule_and_the_environment_draw_independently():
    guess = fm.problem_from_arrays([np.eye(2)] * 2, np.ones((2, 2, 1)), np.eye(2))
    rule, env = fm.uniform(guess), ProblemEnv(guess)
    right = [run_episode(rule, env, steps=1, seed=seed).total for seed in range(400)]
    assert np.mean(right) == pytest.approx(0.5, abs=0.1)


def test_a_problem_is_matched_by_name_through_wrappers():
    seen = ["none", "minus", "plus"]
    rule = fm.controller_from_names(["risky"], seen, act={"s": "risky"}, update=lambda *_: "s")
    env = gymnasium.wrappers.TimeLimit(ProblemEnv(fm.safe_risky()), 20)
    episode = run_episode(rule, env, steps=99, seed=0)
    assert episode.rewards == tuple({"plus": 1, "minus": -1}[o] for o in episode.observations)
    assert len(episode.rewards) == 20


def test_frozen_lake():
    left, down, right = 0, 1, 2
    plan = {0: down, 4: down, 8: right, 9: down, 13: right, 14: right}
    action = [plan.get(cell, left) for cell in range(16)]
    rule = fm.controller_from_graph(
        action, [range(16)] * 16, ["left", "down", "right", "up"], map(str, range(16))
    )
    episode = run_episode(rule, gymnasium.make("FrozenLake-v1", is_slippery=False), steps=99)
    assert (episode.total, episode.observations) == (1, ("4", "8", "9", "13", "14", "15"))


class Mirror(gymnasium.Env):
    """Shows each action back."""

    def __init__(self, space):
        self.action_space = self.observation_space = space
        self.received = []

    def step(self, action):
        assert action in self.action_space
        self.received.append(action)
        return action, 0.0, False, False, {}


def counting_rule(size):
    names = [str(n) for n in range(size)]
    successors = [[(seen + 1) % size for seen in range(size)]] * size
    return fm.controller_from_graph(range(size), successors, names, names)


@pytest.mark.parametrize(
    ("space", "elements"),
    [
        (spaces.Discrete(3, start=-1), [-1, 0, 1]),
        (spaces.MultiDiscrete([2, 3], start=[5, 0]), list(product([5, 6], range(3)))),
        (spaces.MultiBinary(2), list(product(range(2), repeat=2))),
        (spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)]), list(product(range(3), range(2)))),
        (
            spaces.Dict(a=spaces.Discrete(2), b=spaces.Discrete(1, start=4)),
            [{"a": 0, "b": 4}, {"a": 1, "b": 4}],
        ),
    ],
)
def test_discrete_spaces_are_numbered_in_order(space, elements):
    env, rule = Mirror(space), counting_rule(len(elements))
    episode = run_episode(rule, env, steps=len(elements))
    assert episode.observations == episode.actions == rule.actions
    assert np.array_equal(env.received, elements)


@pytest.mark.parametrize(
    ("space", "message"),
    [(spaces.Box(0, 1), "is not discrete"), (spaces.Discrete(3), "the rule has 2 actions")],
)
def test_spaces_that_do_not_fit(space, message):
    with pytest.raises(fm.InputError, match=message):
        run_episode(counting_rule(2), Mirror(space), steps=1)


def test_a_missing_extra_gets_the_install_command():
    code = "import sys; sys.modules['gymnasium'] = None; import finimem.environments"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[gym]"' in result.stderr
