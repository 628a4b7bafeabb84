import os
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from pygraphviz import AGraph

import finimem as fm
from finimem.views.diagram import diagram_svg, save_diagram

SVG = "{http://www.w3.org/2000/svg}"
BANDIT = fm.safe_risky()
HESITANT = fm.controller_from_names(
    BANDIT.actions,
    BANDIT.observations,
    act={"try": "risky", "quit": "safe"},
    update=lambda state, action, seen: {"try": 0.75, "quit": 0.25} if seen == "minus" else state,
)


def texts(element):
    return [text.text.strip() for text in element.iter(f"{SVG}text")]


def parts(svg, kind):
    groups = ElementTree.fromstring(svg).iterfind(f".//{SVG}g[@class='{kind}']")
    return {
        g.findtext(f"{SVG}title"): g for g in groups if "start" not in g.findtext(f"{SVG}title")
    }


def counter(size):
    state = np.arange(size)
    following = np.column_stack((np.minimum(state + 1, size - 1), np.maximum(state - 1, 0)))
    return fm.controller_from_graph(state * 0, following, ["go"], ["up", "down"])


def test_parallel_edges_are_merged_and_only_random_moves_have_probabilities():
    edges = {
        ends: texts(edge) for ends, edge in parts(diagram_svg(HESITANT, BANDIT), "edge").items()
    }
    assert edges == {
        "n0->n0": ["plus", "minus (0.75)"],
        "n0->n1": ["minus (0.25)"],
        "n1->n1": ["none"],
    }


@pytest.mark.parametrize(("discount", "darker", "lighter"), [(0.5, "n0", "n1"), (0.99, "n1", "n0")])
def test_states_are_shaded_by_how_often_they_occur(discount, darker, lighter):
    nodes = parts(diagram_svg(HESITANT, BANDIT, fm.Discounted(discount)), "node")
    red = {
        name: int(node.find(f".//{SVG}path").get("fill")[1:3], 16) for name, node in nodes.items()
    }
    assert red[darker] < red[lighter]


def test_a_long_chain_is_folded_to_fit_a_page_and_keeps_its_directions(tmp_path):
    width, height = map(
        float, ElementTree.fromstring(diagram_svg(counter(30))).get("viewBox").split()[2:]
    )
    assert max(width, height) < 1000
    save_diagram(counter(30), tmp_path / "rule.dot")
    edges = re.findall(
        r"n(\d+) -> n(\d+) \[(dir=back, )?label=< (\w+)", (tmp_path / "rule.dot").read_text()
    )
    assert len(edges) == 60
    for tail, head, backwards, seen in edges:
        source, target = map(int, (head, tail) if backwards else (tail, head))
        assert target == np.clip(source + (1 if seen == "up" else -1), 0, 29)


def test_past_thirty_states_there_is_a_note():
    svg = diagram_svg(counter(2000))
    assert len(parts(svg, "node")) == 30
    assert "The first 30 of 2,000 states" in svg


def test_a_crowded_diagram_writes_the_moves_that_it_does_not_draw():
    following = np.random.default_rng(0).integers(30, size=(30, 8))
    svg = diagram_svg(fm.controller_from_graph([0] * 30, following, ["go"], list("abcdefgh")))
    said = np.full((30, 8), -1)
    moves = [
        (*re.findall(r"\d+", ends), texts(edge)[0]) for ends, edge in parts(svg, "edge").items()
    ]
    assert len(moves) <= 60
    for name, node in parts(svg, "node").items():
        moves += [(name[1:], *line.split(" → ")[::-1]) for line in texts(node) if "→" in line]
    for source, target, seen in moves:
        said[int(source), ["abcdefgh".index(name) for name in seen.split(", ")]] = int(
            target.replace("(stay)", source)
        )
    assert (said == following).all()


def test_names_stay_text(awkward, tmp_path):
    problem, rule = awkward
    save_diagram(rule, tmp_path / "rule.dot", problem=problem)
    from_dot = AGraph(tmp_path / "rule.dot").draw(format="svg", prog="dot")
    for svg in (diagram_svg(rule, problem), from_dot):
        assert [texts(node)[-1] for node in parts(svg, "node").values()] == list(rule.actions)
        assert {texts(edge)[0] for edge in parts(svg, "edge").values()} == set(rule.observations)


@pytest.mark.parametrize(
    "name", ["&amp;", "&#60;", " ", "\x00\x1b[2J", "a\nb", "\ud800", "x" * 20000]
)
def test_any_name_gives_a_well_formed_picture(name):
    rule = fm.controller_from_names([name], [name], act={name: name}, update={(name, name): name})
    shown = texts(parts(diagram_svg(rule), "node")["n0"])
    assert name in shown or not name.startswith("&")


def test_a_png_needs_no_graphviz_program_and_prints_nothing(tmp_path):
    script = (
        "import finimem as fm; from finimem.views.diagram import save_diagram;"
        "save_diagram(fm.uniform(fm.safe_risky()), 'Rule.PNG')"
    )
    environment = os.environ | {"PATH": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"")
    assert np.asarray(Image.open(tmp_path / "Rule.PNG").convert("L")).min() < 50


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(fm.InputError, match="dot, svg, png, pdf"):
        save_diagram(HESITANT, tmp_path / "rule.jpg")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("problem", [BANDIT, None])
def test_a_mealy_rule_is_drawn_on_its_own_states(problem):
    wiring = fm.Mealy(2).wiring(BANDIT)
    chosen = {"start": {"risky>0": 1}, "0|plus": {"risky>0": 1}}
    chosen["0|minus"] = {"risky>0": 0.25, "safe>1": 0.75}
    choices = [
        chosen.get(wiring.place_name(place), {"safe>1": 1}).get(option, 0.0)
        for place in range(wiring.n_places)
        for option in wiring.option_names(place)
    ]
    rule = wiring.controller(np.array(choices, float)).restricted_to(np.array([0, 1, 2, 6]))
    edges = parts(diagram_svg(rule, problem), "edge")
    assert {ends: texts(edge) for ends, edge in edges.items()} == {
        "n0->n1": ["risky"],
        "n1->n1": ["plus / risky", "minus / risky (0.25)"],
        "n1->n2": ["minus / safe (0.75)"],
        "n2->n2": ["none / safe"],
    }


def test_states_that_are_only_named_like_a_mealy_rule_are_drawn_as_they_are():
    names = {"start": "risky", "0|plus": "risky", "0|minus": "safe"}
    rule = fm.controller_from_names(
        BANDIT.actions, BANDIT.observations, act=names, update=lambda *_: "0|minus"
    )
    assert "0|minus" in diagram_svg(rule, BANDIT)
