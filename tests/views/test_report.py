import html
import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

import finimem as fm
from finimem.views.report import save_report

QUICK = {"up_to": 3, "effort": 0.1}
# Loads the page in a frame of a given width, and writes down what the browser made of it.
PROBE = """<!doctype html><meta charset="utf-8"><pre id="seen"></pre>
<iframe width="{width}" height="800" srcdoc="{page}" onload="
  const page = this.contentDocument, all = name => [...page.querySelectorAll(name)];
  seen.textContent = JSON.stringify({{
    title: page.querySelector('h1').innerText,
    headings: all('h2').map(h => h.innerText),
    cells: all('td').map(cell => cell.innerText),
    labels: all('svg text').map(text => text.textContent.trim()),
    pictures: all('svg').map(svg => svg.getBoundingClientRect().height),
    intruders: all('script, b, img, iframe').length,
    fetched: this.contentWindow.performance.getEntriesByType('resource').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  }})"></iframe>"""
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)


@pytest.fixture
def browse(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("chromium is not on PATH")

    def visit(path, width):
        probe = tmp_path / "probe.html"
        page = html.escape(path.read_text("utf-8"))
        probe.write_text(PROBE.format(width=width, page=page), "utf-8")
        flags = [*FLAGS.split(), "--host-resolver-rules=MAP * ~NOTFOUND"]
        flags.append(f"--user-data-dir={tmp_path / 'profile'}")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            flags.append("--no-sandbox")
        done = subprocess.run([chromium, *flags, probe.as_uri()], capture_output=True, timeout=120)
        seen = re.search(r'<pre id="seen">(.+?)</pre>', done.stdout.decode())
        assert seen, done.stderr.decode()
        return json.loads(html.unescape(seen[1]))

    return visit


def test_a_browser_shows_every_part(browse, tmp_path):
    best = save_report("safe-risky", tmp_path / "report.html", **QUICK)
    seen = browse(tmp_path / "report.html", 1000)
    assert best.value == pytest.approx(0.816692, abs=1e-5)
    assert len(seen["headings"]) == 6
    assert len(seen["pictures"]) == 2
    assert min(seen["pictures"]) > 80
    assert {"risky", "plus"} <= set(seen["labels"]) & set(seen["cells"])
    figures = " ".join(seen["cells"])
    assert all(
        figure in figures for figure in ("0.81669", "0.4848", "0.34780", "1.05", "good (0.5)")
    )
    assert (seen["fetched"], seen["overflow"]) == (0, 0)


def test_names_stay_text_in_a_browser_as_narrow_as_a_phone(browse, awkward, tmp_path):
    problem, _ = awkward
    save_report(problem, tmp_path / "report.html", up_to=1, effort=0.1)
    seen = browse(tmp_path / "report.html", 360)
    assert (seen["title"], seen["intruders"], seen["overflow"]) == (problem.name, 0, 0)
    assert ", ".join(problem.actions) in seen["cells"]
    assert problem.actions[-1] in seen["labels"]


@pytest.mark.parametrize("criterion", [None, fm.Horizon(4), fm.Average()])
def test_the_command_on_the_page_reproduces_it(cli, tmp_path, monkeypatch, criterion):
    def untimed(path):
        return re.sub(r"[\d.]+ s<", "", path.read_text("utf-8"))

    monkeypatch.chdir(tmp_path)
    out = tmp_path / "my report.html"
    settings = {"up_to": 2, "effort": 0.05, "seed": 3, "deterministic": criterion is None}
    save_report("safe-risky:prior=0.6, q=0.8", out.name, criterion, **settings)
    first = untimed(out)
    out.unlink()
    assert not re.search(r'(src|href)="(?!#|data:)', first)
    command = html.unescape(re.search(r'id="command">(.*)</pre>', first)[1])
    assert cli(*shlex.split(command)[1:]).code == 0
    assert untimed(out) == first


def test_bad_input_leaves_an_existing_page_alone(cli, tmp_path):
    (out := tmp_path / "report.html").write_text("old")
    for bad in (
        ["--within", "2"],
        ["--up-to", "0"],
        ["--family", "turing"],
        ["--time-limit", "-1"],
    ):
        assert cli("report", "safe-risky", "--out", out, *bad).code == 2
    assert out.read_text() == "old"
