"""An output never replaces an input or another output, and never passes for another format."""

from pathlib import Path

import pytest

import finimem as fm

REFUSALS = {
    "report model.txt --out model.txt": "it is the input",
    "convert model.txt --out ./link": "it is the input",
    "frontier link --out model.txt": "it is the input",
    "solve model.txt --memory moore:1 --out model.txt": "it is the input",
    "solve model.txt --memory class.txt --out class.txt": "it is the input",
    "solve coin-test --memory moore:4 --from clock.json#heads-close --out clock.json": "the input",
    "export uniform --problem model.txt --to c --out model.txt": "it is the input",
    "export rule.json --to c --out rule.json": "it is the input",
    "export clock.json#heads-close --out clock.json": "it is the input",
    "run rule.json --state rule.json": "it is the input",
    "sweep evaluate model.txt --rule uniform --out model.txt --overwrite": "it is the input",
    "match --coins 0.7,0.5 --error 0.1 --out new.json --counting-out ./new.json": "also the output",
    "convert model.txt --out rule.json": "saved as POMDP, not as .json",
    "export uniform --problem model.txt --to svg --out new.png": "saved as SVG, not as .png",
    "report model.txt --out new.pdf": "saved as HTML, not as .pdf",
    "sweep evaluate model.txt --rule uniform --out new.XLSX": "saved as CSV, not as .xlsx",
}


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fm.write_pomdp(fm.safe_risky(), "model.txt")
    fm.save_rule(fm.uniform(fm.safe_risky()), "rule.json")
    fm.save_rule(fm.load_rule("cover-1969"), "clock.json")
    Path("class.txt").write_text('base = "moore:1"')
    Path("link").symlink_to("model.txt")


@pytest.mark.parametrize("command", REFUSALS)
def test_nothing_is_lost(command, cli):
    before, ran = contents(), cli(*command.split())
    assert (ran.code, contents()) == (2, before)
    assert REFUSALS[command] in ran.err


@pytest.mark.parametrize(
    "command",
    [
        "solve model.txt --memory moore:1 --effort 0.01 --from rule.json --out rule.json",
        "export uniform --problem model.txt --to c --out uniform",
        "export rule.json --to c --out rule.c",
        "export rule.json --to npz --out rule.bin",
    ],
)
def test_harmless_names_work_and_work_again(command, cli):
    assert [cli(*command.split()).code for _ in range(2)] == [0, 0]


def test_python_writers_refuse_another_format():
    rule, before = fm.load_rule("rule.json"), contents()
    for write in (
        lambda: fm.save_rule(rule, "new.pomdp"),
        lambda: fm.export(rule, "rule.json", "python"),
        lambda: fm.write_pomdp(fm.safe_risky(), "rule.json"),
        lambda: fm.save_diagram(rule, "new.png", to="dot"),
    ):
        with pytest.raises(fm.InputError, match="is saved as"):
            write()
    assert contents() == before
