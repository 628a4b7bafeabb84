import json
import pickle

import numpy as np
import pytest
from oracles import discounted_value, random_problem

import finimem as fm
from finimem.catalogue.recall import recall
from finimem.formats.memory_file import load_memory
from finimem.model.memory import Shaped, parse_memory

BANDIT = fm.safe_risky()
FILE = """\
# Ένα σχόλιο
base = "window:1"
forget = ["null"]
tie = [["risky:minus", "safe:none"]]

[fix]
null = { risky = 0.75, safe = 0.25 }

[forbid]
"null after safe:*" = ["keep"]
"""
SAME = Shaped(
    "window:1",
    forget=["null"],
    tie=[["risky:minus", "safe:none"]],
    fix={"null": {"risky": np.float64(0.75), "safe": 0.25}},
    forbid={"null after safe:*": ["keep"]},
)


def random_choices(rng, wiring, density=1.0):
    weights = rng.random(len(wiring.fixed)) * (rng.random(len(wiring.fixed)) < density)
    weights[wiring.row_starts[:-1] + rng.integers(wiring.row_lengths)] += 0.5
    weights /= np.add.reduceat(weights, wiring.row_starts[:-1])[wiring.choice_row]
    return np.where(np.isnan(wiring.fixed), weights, wiring.fixed)


@pytest.mark.parametrize(
    "spec",
    [
        "moore:3",
        "mealy:3",
        "window:2",
        "window:1,forget=any",
        'moore:2 {"tie": [["0 after *"]], "forbid": {"1": "0"}}',
        'mealy:2 {"forbid": {"0|*": "0>*"}, "fix": {"start": {"0>1": 0.5, "1>0": 0.5}}}',
    ],
)
@pytest.mark.parametrize("density", [1.0, 0.3])
def test_choices_of_recovers_a_rule_even_when_trimmed(spec, density):
    rng = np.random.default_rng(1)
    for _ in range(25):
        problem = random_problem(rng, states=4, observations=3, density=0.15)
        wiring = parse_memory(spec).wiring(problem)
        rule = wiring.controller(random_choices(rng, wiring, density))
        trimmed = rule.restricted_to(np.unique(fm.joint_chain(problem, rule).memory))
        for given in (rule, trimmed):
            again = wiring.controller(wiring.choices_of(given))
            assert discounted_value(problem, again, 0.9) == pytest.approx(
                discounted_value(problem, rule, 0.9), abs=1e-12
            )


def test_choices_of_moves_a_free_start_to_the_front_and_refuses_strangers():
    rule = fm.controller_from_graph(
        [0, 1], [[0, 0, 0], [1, 0, 1]], BANDIT.actions, BANDIT.observations, start=1
    )
    wiring = fm.Moore(3).wiring(BANDIT)
    again = wiring.controller(wiring.choices_of(rule))
    assert discounted_value(BANDIT, again, 0.9) == pytest.approx(0.2 / 0.37 - 0.2 / 0.73)
    with pytest.raises(fm.InputError, match="not those of window:1"):
        fm.Window(1).wiring(BANDIT).choices_of(rule)


def test_every_member_keeps_to_the_shape():
    wiring = SAME.wiring(BANDIT)
    choices = random_choices(np.random.default_rng(0), wiring)
    at = {wiring.place_name(p): choices[wiring.row_at(p)] for p in range(wiring.n_places)}
    expected = recall(
        null=0.75,
        plus=at["risky:plus"][1],
        minus=at["safe:none"][1],
        safe=at["safe:none"][1],
        record_plus=at["null after risky:plus"][0],
        record_minus=at["null after risky:minus"][0],
    )
    rule = wiring.controller(choices)
    assert discounted_value(BANDIT, rule, 0.9) == pytest.approx(
        discounted_value(BANDIT, expected, 0.9), abs=1e-14
    )
    assert parse_memory(rule.memory) == SAME == pickle.loads(pickle.dumps(SAME))


def test_forgetting_at_chosen_windows():
    for windows, spec in (("null", "null"), ("*", "any")):
        shaped, plain = Shaped("window:2", forget=[windows]), fm.Window(2, spec)
        assert shaped.places(BANDIT) == plain.places(BANDIT)
        wirings = shaped.wiring(BANDIT), plain.wiring(BANDIT)
        choices = np.random.default_rng(0).dirichlet((1, 1), wirings[0].n_places).ravel()
        first, second = (fm.evaluate(BANDIT, own.controller(choices)).value for own in wirings)
        assert first == pytest.approx(second, rel=1e-12)
    places = parse_memory("Window:1, forget = risky:plus / safe:none").places(BANDIT)
    assert {name for name in places if "after" in name} == {
        "risky:plus after risky:minus",
        "risky:plus after safe:none",
        "safe:none after risky:plus",
        "safe:none after risky:minus",
    }


def test_overlapping_ties_join_and_share_what_is_forbidden():
    ties = [["safe:none", "risky:minus"], ["null", "risky:minus"]]
    shaped = Shaped("window:1", tie=ties, forbid={"safe:none": "safe"})
    assert shaped.wiring(BANDIT).n_rows == 2
    assert shaped.places(BANDIT)["null"] == ("risky",)
    assert shaped.places(BANDIT)["risky:plus"] == ("safe", "risky")


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"fix": {"nul": "safe"}}, "fix: unknown place 'nul'; expected one of 'null'"),
        ({"fix": {"null": "stop"}}, "unknown option 'stop'"),
        ({"fix": {"null": {}}}, "sums to 0;"),
        ({"fix": {"null": {"safe": 0.5}}}, "sums to 0.5"),
        ({"fix": {"null": {"safe": float("nan")}}}, "probability nan"),
        ({"fix": {"null": {"safe": -1, "risky": 2}}}, "probability -1"),
        ({"fix": {"null": "safe"}, "forbid": {"null": "safe"}}, "forbidden there"),
        ({"fix": {"null": "safe", "safe:none": "risky"}, "tie": [["*"]]}, "contradicts"),
        ({"forbid": {"null": "*"}}, "no option at 'null'"),
        ({"tie": [["null"]]}, "at least two"),
        ({"tie": ["null", "safe:none"]}, "tie must be a list of groups"),
        ({"forget": ["null"], "tie": [["null*"]]}, "same options"),
        ({"forget": ["plus"]}, "unknown window 'plus'"),
    ],
)
def test_bad_shapes_name_the_cause(shape, message):
    with pytest.raises(fm.InputError, match=message):
        Shaped("window:1", **shape).wiring(BANDIT)


@pytest.mark.parametrize("saved", [FILE, "\ufeff" + FILE.replace("\n", "\r\n"), FILE.strip()])
def test_class_file(tmp_path, saved):
    path = tmp_path / "my class.TOML"
    path.write_bytes(saved.encode())
    assert load_memory(path) == load_memory(str(path)) == load_memory(str(SAME)) == SAME


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "missing required field `base`"),
        ('base = "any"', "can be shaped"),
        ('base = "moore:2"\nforget = ["0"]', "plain window"),
        ('base = "moore:2"\nfixed = 1', "unknown field `fixed`"),
        ('base = "window:1"\n[fix]\nrisky:plus = "risky"', "line 3.*in quotes"),
        ('base = "window:1"\n[fix]\nnull = {risky = nan}', "probability nan"),
    ],
)
def test_bad_class_files(tmp_path, text, message):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(fm.InputError, match=f"c.toml: .*{message}"):
        load_memory(tmp_path / "c.toml")


def test_specs_and_missing_files():
    assert load_memory("moore:3") == fm.Moore(3)
    with pytest.raises(fm.InputError, match="unknown memory class 'more:3'"):
        load_memory("more:3")
    with pytest.raises(fm.InputError, match=r"cannot read gone\.toml"):
        load_memory("gone.toml")


def test_places_command(cli):
    listed = cli("places", "safe-risky", "--memory", SAME, "--json").json()["places"]
    by_name = {record["place"]: record for record in listed}
    assert by_name["null"]["fixed"] == {"safe": 0.25, "risky": 0.75}
    assert by_name["risky:minus"]["tied_to"] == "safe:none"
    assert by_name["null after safe:none"]["options"] == ["record"]
    assert "0 after risky:plus" in cli("places", "safe-risky", "--memory", "moore:2").out


@pytest.mark.parametrize("prove", [False, True])
def test_a_named_start_is_the_same_as_swapping_the_labels(prove):
    def best(**shape):
        return fm.solve(BANDIT, Shaped("moore:2", **shape), deterministic=prove, prove=prove)

    fix = {"0": "safe", "1": "risky", "0 after *": "0"}
    started = best(fix=fix, start="1")
    swapped = best(fix={"1": "safe", "0": "risky", "1 after *": "1"})
    assert best(fix=fix).value == pytest.approx(0)
    assert started.value == pytest.approx(swapped.value)
    assert started.value > 0.2 / 0.37 - 0.2 / 0.73 - 1e-9  # Stop at the first minus.
    assert fm.start(started.controller).state == "1"
    assert parse_memory(started.controller.memory) == Shaped("moore:2", fix=fix, start="1")
    assert not fm.consistency(BANDIT, started.controller, test="one-step").notes


@pytest.mark.parametrize(
    ("base", "shape", "message"),
    [
        ("moore:2", {"start": "2"}, "start: unknown state '2'"),
        ("moore:2", {"start": 1}, 'start must be one state, such as "1"'),
        ("mealy:2", {"start": "1"}, "start needs a moore:N"),
        (
            "moore:2",
            {"tie": ["0", "1"]},
            r'tie must be a list of groups of places, such as \[\["a"',
        ),
        ("moore:2", {"fix": {"0": ["safe"]}}, "fix must be a table from each place"),
        ("window:1", {"forget": "null"}, "forget must be a list of windows"),
    ],
)
def test_a_malformed_shape_is_shown_the_right_form(base, shape, message):
    with pytest.raises(fm.InputError, match=message):
        Shaped(base, **shape)
    with pytest.raises(fm.InputError, match=message):
        parse_memory(f"{base} {json.dumps(shape)}")


@pytest.mark.parametrize("spec", ["moore:300", "mealy:300"])
def test_a_class_with_too_many_moves_is_refused_even_if_few_can_occur(spec):
    problem = fm.problem_from_names(
        ["s"], range(100), range(100_000), emission=lambda *_: 0, reward={}
    )
    with pytest.raises(fm.InputError, match=f"moves in {spec}: .* past the limit"):
        parse_memory(spec).wiring(problem)
