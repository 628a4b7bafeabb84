import pickle
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest
from oracles import dense_chain, discounted_value, random_controller, random_problem, random_rows
from scipy.sparse import csr_array

import finimem as fm
from finimem.errors import unknown_name
from finimem.model.payoffs import Payoffs

STAY, SEE, PAY = np.eye(2)[None], np.eye(2)[None], [[1.0, 0.0]]
NAMES = ["dry", "wet"], ["wait", "water"], ["brown", "green"]


def arrays(seed=0):
    rng = np.random.default_rng(seed)
    return random_rows(rng, (2, 3, 3), 0.6), random_rows(rng, (2, 3, 4), 0.6), rng


def garden(**changes):
    parts = {
        "transition": lambda _, a: "wet" if a == "water" else {"dry": 0.75, "wet": 0.25},
        "emission": lambda s, _: "green" if s == "wet" else {"brown": 0.5, "green": 0.5},
        "reward": {("wet", "wait"): 2.0, ("dry", "water"): -1.0},
        "discount": 0.9,
    }
    return fm.problem_from_names(*NAMES, **parts | changes)


def gardener(actions=NAMES[1], observations=NAMES[2], **changes):
    parts = {
        "act": {"calm": "wait", "worried": {"wait": 0.25, "water": 0.75}},
        "update": lambda _, __, seen: "calm" if seen == "green" else "worried",
    }
    return fm.controller_from_names(actions, observations, **parts | changes)


def test_names_and_arrays_give_the_same_problem():
    assert garden() == fm.problem_from_arrays(
        [[[0.75, 0.25]] * 2, [[0, 1]] * 2],
        [[[0.5, 0.5], [0, 1]]] * 2,
        [[0, 2], [-1, 0]],
        discount=0.9,
        **dict(zip(("states", "actions", "observations"), NAMES, strict=True)),
    )


def test_sparse_and_dense_arrays_give_the_same_problem():
    moves, signals, rng = arrays()
    reward = rng.normal(size=(2, 3))
    sparse = [[csr_array(matrix) for matrix in stack] for stack in (moves, signals)]
    assert fm.problem_from_arrays(*sparse, reward) == fm.problem_from_arrays(moves, signals, reward)


@pytest.mark.parametrize(
    "shape", [(2, 3), (1, 3), (2, 3, 3), (1, 1, 3), (2, 3, 3, 4), (2, 1, 1, 4), (1, 3, 3, 1)]
)
def test_a_reward_of_any_shape_has_its_expectation(shape):
    moves, signals, rng = arrays()
    reward = rng.normal(size=shape)
    full = np.broadcast_to(reward.reshape(shape + (1,) * (4 - len(shape))), (2, 3, 3, 4))
    expected = np.einsum("ast,ato,asto->as", moves, signals, full)
    assert fm.problem_from_arrays(moves, signals, reward).reward == pytest.approx(expected)


def test_payoffs_keep_only_what_matters():
    assert Payoffs([3, 0, 2], [[1, 1], [5, 6], [2, 2], [1, 1]]) == Payoffs([0, 0, 1], [[1], [2]])
    plain = garden(reward=None, outcome_reward=lambda s, *_: float(s == "wet"))
    assert plain.payoffs.tolist() == [[0, 1], [0, 1]]
    seen = garden(reward=None, outcome_reward=lambda *step: float(step[3] == "green"))
    assert isinstance(seen.payoffs, Payoffs)
    assert seen.reward.tolist() == [[0.625, 0.625], [1, 1]]


def test_a_terminal_state_absorbs_pays_nothing_and_is_no_start():
    problem = garden(terminal=["wet"])
    assert problem.start.tolist() == [1, 0]
    assert problem.reward.tolist() == [[0, 0], [-1, 0]]
    assert problem.transition.to_dense()[1::2].tolist() == [[0, 1], [0, 1]]


def test_a_problem_does_not_share_its_arrays():
    reward, start = np.array(PAY), np.array([0.5, 0.5])
    problem = fm.problem_from_arrays(STAY, SEE, reward, start=start)
    reward[:], start[:] = 7, 7
    assert (problem.reward.tolist(), problem.start.tolist()) == (PAY, [0.5, 0.5])


@pytest.mark.parametrize(
    "thing", [garden(), garden(reward=None, outcome_reward=lambda *s: len(s[2] + s[1])), gardener()]
)
def test_a_pickled_copy_is_equal_and_frozen(thing):
    copy = pickle.loads(pickle.dumps(thing))
    assert copy == thing
    table = copy.transition if isinstance(copy, fm.Problem) else copy.update
    assert not any(array.flags.writeable for array in (copy.start, *table[:3]))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transition": [[[0.9, 0], [0, 1]]]}, r"transition\[action='0', state='0'\] sums to 0.9"),
        ({"transition": [[[2, -1], [0, 1]]]}, "probability -1"),
        ({"transition": [[1, 0], [0, 1]]}, "three axes"),
        ({"transition": [[[1, 0], [1]]]}, "not a rectangular array"),
        ({"transition": [csr_array((0, 0))]}, "transition has shape"),
        ({"transition": [[[1, 0]]], "reward": [[[0, 1]]]}, "transition has shape"),
        ({"transition": [[[1, 0]] * 3], "reward": [[[0, 1]]]}, "transition has shape"),
        ({"emission": [[[1, 0], [np.nan, 1]]]}, r"emission\[.*next state='1'\].*nan"),
        ({"emission": np.eye(3)[None]}, "emission has shape"),
        ({"emission": np.eye(2)[:, None]}, r"emission has shape \(2, 1, 2\); expected \(1, 2, "),
        ({"reward": [[0, np.inf]]}, r"reward\[action='0', state='1'\] is not a finite"),
        ({"reward": [[[np.nan, 0], [0, 0]]]}, r"reward\[action='0', state='0'\] is not a finite"),
        ({"reward": [[0, 10**400]]}, "reward"),
        ({"reward": [1, 2]}, "reward has shape"),
        ({"start": [0.5, 0.6]}, "start sums to 1.1"),
        ({"discount": np.nan}, "discount must be"),
        ({"discount": 0.5, "criterion": fm.Average()}, "not both"),
        ({"states": ["a", "a"]}, "repeated"),
        ({"states": ["a"]}, "1 state name for 2"),
        ({"terminal": ["0"]}, "must be absorbing and pay 0"),
        ({"terminal": "1"}, "must be a list"),
        ({"states": {"a", "b"}}, "a set, which has no order"),
        ({"states": 2}, "must be a list, not just 2"),
        ({"states": range(10**10)}, "past the limit"),
        ({"states": [1, "1"]}, "1 and '1' clash"),
        ({"states": [1, 1.0]}, "1 and 1.0 clash"),
        ({"states": [None, "a"]}, "None cannot be"),
        ({"states": [[0], [1]]}, "text, a number or a tuple"),
        ({"states": range(2), "terminal": ["1"]}, r"unknown state '1'; expected one of \[0, 1\]"),
    ],
)
def test_bad_arrays(changes, message):
    with pytest.raises(fm.InputError, match=message):
        fm.problem_from_arrays(**{"transition": STAY, "emission": SEE, "reward": PAY} | changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"transition": {("dry", "wait"): "dry"}}, "state='wet'.* is not in the dictionary"),
        ({"transition": lambda *_: "damp"}, "state='dry'.*unknown state 'damp'"),
        ({"emission": lambda *_: {"green": "half"}}, "expected a number"),
        ({"reward": {"dry": 1}}, r"expected \(state, action\)"),
        ({"reward": {("dry", "dig"): 1}}, "unknown action 'dig'"),
        ({"reward": lambda *_: np.nan}, "not a finite"),
        ({"reward": np.ones((2, 2))}, "reward must be a function or a dictionary"),
        ({"transition": "dry"}, "transition must be a function or a dictionary"),
        ({"outcome_reward": lambda *_: 0}, "not both"),
        ({"start": {"dry": -1, "wet": 2}}, "probability -1"),
        ({"terminal": "wet"}, "must be a list"),
        ({"terminal": ["wet", "dry"]}, "every state is terminal"),
        ({"reward": None}, "give reward or outcome_reward"),
        ({"reward": lambda *_: None}, r"reward\[state='dry', action='wait'\] is None.*`return`"),
        ({"reward": {("dry", "wait"): None}}, r"reward\[.*is None in the dictionary"),
        ({"reward": None, "outcome_reward": lambda *_: None}, r"observation='brown'\] is None"),
        ({"reward": None, "outcome_reward": {}}, "outcome_reward must be a function, not dict"),
        ({"transition": lambda *_: None}, r"transition\[.*is None"),
        (
            {"emission": lambda s, _: "brown" if s == "dry" else None, "terminal": ["wet"]},
            r"emission\[state='wet'.*is None",
        ),
        ({"emission": lambda _: "brown"}, r"emission must be a function of \(state, action\)"),
        ({"transition": lambda *_: [0.5, 0.5]}, "expected one state, or a dictionary of states"),
        ({"start": [0.3, 0.3, 0.4]}, r"start has shape \(3,\); expected \(2,\)"),
        ({"start": ["dry", "wet"]}, "start is .*expected one state, or a dictionary"),
    ],
)
def test_bad_problems_by_name(changes, message):
    with pytest.raises(fm.InputError, match=message):
        garden(**changes)


def test_a_dictionary_keeps_its_own_default():
    problem = garden(reward=defaultdict(lambda: -1, {("wet", "wait"): 2}))
    assert problem.reward.tolist() == [[-1, 2], [-1, -1]]


def test_a_terminal_state_needs_an_observation_only_if_a_reward_may_depend_on_it():
    parts = {"emission": {("dry", action): "brown" for action in NAMES[1]}, "terminal": ["wet"]}
    assert garden(**parts).reward.tolist() == [[0, 0], [-1, 0]]
    with pytest.raises(fm.InputError, match=r"emission\[state='wet'.*not in the dictionary"):
        garden(**parts, reward=None, outcome_reward=lambda *step: step[3] == "green")


@pytest.mark.parametrize("start", [[0.3, 0.7], np.array([0.3, 0.7])])
def test_a_start_may_be_listed_in_order(start):
    assert garden(start=start).start.tolist() == gardener(start=start).start.tolist() == [0.3, 0.7]


def test_numbers_and_tuples_serve_as_names(tmp_path):
    cells, steps = [(0, 0), (0, 1), (0, 2)], [-1, 1]
    corridor = fm.problem_from_names(
        cells,
        steps,
        range(2),
        transition=lambda cell, step: (0, max(cell[1] + step, 0)),
        emission=lambda cell, _: cell[1] % 2,
        outcome_reward=lambda cell, step, to, seen: to[1] + 10 * seen,
        start=(0, 0),
        terminal=[(0, 2)],
        discount=0.5,
    )
    assert (corridor.states[2], corridor.actions) == ("(0, 2)", ("-1", "1"))
    counter = fm.controller_from_names(
        steps,
        range(2),
        act={2: -1, 1: 1, 0: 1},
        update=lambda count, step, seen: max(count - 1 - seen, 0),
        verdicts={2: 1, 1: 1, 0: -1},
    )
    assert (counter.states, counter.verdicts) == (("2", "1", "0"), ("1", "1", "-1"))
    assert fm.evaluate(corridor, counter).value == pytest.approx(0 + 11 / 2 + 2 / 4)
    fm.write_pomdp(corridor, tmp_path / "corridor.pomdp")
    assert fm.read_pomdp(tmp_path / "corridor.pomdp") == corridor


def test_a_missing_criterion_gets_advice_that_suits_the_problem():
    with pytest.raises(fm.InputError, match=r"--average.*in Python.*Average\(\)"):
        fm.evaluate(garden(discount=1), gardener())
    ending = garden(discount=1, terminal=["wet"], reward=lambda *_: 1)
    with pytest.raises(fm.InputError, match=r"--horizon 1e6.*Horizon\(10\*\*6\).*average is 0"):
        fm.evaluate(ending, gardener())
    waiting = gardener(act={"calm": "wait"}, update=lambda *_: "calm")
    assert fm.evaluate(ending, waiting, fm.Horizon(10**6)).value == pytest.approx(1 / 0.25)


def test_the_three_controller_builders_agree():
    action, successor = [1, 0], [[1, 0], [1, 1]]
    graph = fm.controller_from_graph(action, successor, *NAMES[1:], start=1)
    assert graph == gardener(
        act={"0": "water", "1": "wait"},
        update={(n, o): "0" if (n, o) == ("0", "green") else "1" for n in "01" for o in NAMES[2]},
        start="1",
    )
    assert graph == fm.controller_from_arrays(
        np.eye(2)[action],
        np.eye(2)[successor][:, None].repeat(2, axis=1),
        start=[0, 1],
        actions=np.array(NAMES[1]),
        observations=NAMES[2],
    )
    assert graph.is_deterministic
    assert not gardener().is_deterministic


@pytest.mark.parametrize(
    ("action", "successor", "start", "message"),
    [
        ([2], [[0, 0]], 0, "an action is not in 0..1"),
        ([0.5], [[0, 0]], 0, "an action is not in"),
        ([0], [[0, 1]], 0, "a successor is not in 0..0"),
        ([0], [[0, np.nan]], 0, "a successor is not in"),
        ([0], [[0]], 0, r"successor has shape \(1, 1\); expected \(1, 2\)"),
        ([0, 0], [0, 0, 1, 1], 0, "successor has shape"),
        (0, [[0, 0]], 0, "action has shape"),
        ([0], [[0, 0]], 1, "start is not in 0..0"),
    ],
)
def test_bad_graphs(action, successor, start, message):
    with pytest.raises(fm.InputError, match=message):
        fm.controller_from_graph(action, successor, *NAMES[1:], start=start)


@pytest.mark.parametrize("chance", [np.nan, np.inf, -1])
def test_a_bad_probability_is_refused_even_after_an_action_never_taken(chance):
    with pytest.raises(fm.InputError, match=r"update\[0, 1, 0, 0\]"):
        fm.controller_from_arrays([[1, 0]], [[[[1]], [[chance]]]])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"act": {"calm": {"wait": 0.5}}, "update": {}}, r"act\[state='calm'\] sums to 0.5"),
        ({"update": lambda *_: {"calm": np.nan}}, r"update\[state='calm'.*nan"),
        ({"update": {("calm", "blue"): "calm"}}, "unknown observation 'blue'"),
        ({"update": ["calm"]}, "update must be a function or a dictionary"),
        ({"update": lambda *_: None}, r"update\[state='calm'.*is None.*`return`"),
        ({"update": lambda _, __: "calm"}, r"function of \(state, action, observation\)"),
        ({"act": {"calm": None}}, r"act\[state='calm'\] is None"),
        ({"act": ["wait"]}, "act must be a dictionary"),
        ({"verdicts": {"calm": "wait"}}, "same states"),
        ({"verdicts": {"calm": "wait", "worried": "dig"}}, "unknown action 'dig'"),
    ],
)
def test_bad_controllers_by_name(changes, message):
    with pytest.raises(fm.InputError, match=message):
        gardener(**changes)


def test_an_undefined_move_is_refused_only_if_it_can_occur():
    rule = gardener(act={"calm": "water"}, update={("calm", "green"): "calm"})
    assert fm.evaluate(garden(), rule).value == pytest.approx(-0.5)
    with pytest.raises(fm.InputError, match=r"observation='brown'\] can occur"):
        fm.evaluate(garden(transition=None), rule)


def test_a_rule_fits_by_name_or_else_by_position():
    verdicts = {"calm": "wait", "worried": "water"}
    rule = gardener(verdicts=verdicts)
    turned = gardener(NAMES[1][::-1], NAMES[2][::-1], verdicts=verdicts)
    nameless = replace(rule, actions=("0", "1"), observations=("0", "1"), verdicts=("0", "1"))
    assert turned != rule
    assert turned.fitted_to(garden()) == nameless.fitted_to(garden()) == rule
    with pytest.raises(fm.InputError, match=r"does not fit.*unknown action 'dig'"):
        gardener(["wait", "water", "dig"]).fitted_to(garden())
    with pytest.raises(fm.InputError, match="it has 2 actions, and the problem 3"):
        rule.fitted_to(random_problem(np.random.default_rng(0), actions=3))


def test_restricting_to_every_state_only_reorders():
    rng = np.random.default_rng(0)
    problem = random_problem(rng)
    rule = random_controller(rng, problem, size=4)
    moved = rule.restricted_to(np.array([2, 0, 3, 1]))
    assert moved.states == ("2", "0", "3", "1")
    before, after = (discounted_value(problem, each, 0.9) for each in (rule, moved))
    assert after == pytest.approx(before)


def test_a_move_to_a_state_left_out_stays_put():
    calm = gardener().restricted_to(np.array([0]))
    assert calm == gardener(act={"calm": "wait"}, update=lambda *_: "calm")
    assert dense_chain(garden(), calm)[1].tolist() == [[0.75, 0.25]] * 2


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("cafe\u0301", "Unicode normalisation"),
        ("Caf\u00e9", "case"),
        ("caf\u00e9\u00a0", "surrounding spaces"),
        (" CAFE\u0301", "surrounding spaces, case and Unicode normalisation"),
    ],
)
def test_a_name_that_only_looks_right_gets_the_cause(typed, cause):
    message = str(unknown_name("action", typed, ["tea", "caf\u00e9"]))
    assert message.endswith(f"differs from 'caf\u00e9' only in {cause}")
    assert "differs" not in str(unknown_name("action", "cafe", ["tea", "caf\u00e9"]))
