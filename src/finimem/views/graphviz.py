"""Layout and rendering, by the Graphviz that comes inside pygraphviz."""

import html
import json
import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

_PNG_DPI, _PNG_INCHES = 144, 40
_ONE_AT_A_TIME = threading.Lock()
_FONT_SETTINGS = """<fontconfig>
  <dir>/usr/share/fonts</dir> <dir>/usr/local/share/fonts</dir>
  <dir prefix="xdg">fonts</dir> <dir>~/.fonts</dir> <dir>{bundled}</dir>
  <cachedir prefix="xdg">fontconfig</cachedir> <cachedir>{folder}</cachedir>
  <alias><family>sans-serif</family>
    <prefer><family>Liberation Sans</family><family>DejaVu Sans</family></prefer>
  </alias>
</fontconfig>"""


@dataclass(frozen=True)
class Layout:
    """The size of a drawing, and how far along it each node stands, in points."""

    width: float
    height: float
    x: dict[str, float]


def layout(source: str) -> Layout:
    plan = json.loads(rendered(source, "json0"))
    width, height = map(float, plan["bb"].split(",")[2:])
    x = {
        item["name"]: float(item["pos"].split(",")[0]) for item in plan["objects"] if "pos" in item
    }
    return Layout(width, height, x)


def rendered(source: str, kind: str) -> bytes:
    from pygraphviz import AGraph

    graph = AGraph(string=source)
    if kind == "png":
        graph.graph_attr.update(dpi=_PNG_DPI, size=_PNG_INCHES)
    with _ONE_AT_A_TIME, _fonts():
        picture: bytes = graph.draw(format=kind, prog="dot")
    return picture


@contextmanager
def _fonts() -> Iterator[None]:
    """On Linux, offer Graphviz Matplotlib's fonts too, since a slim container has none."""
    if sys.platform != "linux" or "FONTCONFIG_FILE" in os.environ:
        yield
        return
    from matplotlib import get_data_path

    with tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "fonts.conf")
        bundled = html.escape(f"{get_data_path()}/fonts/ttf")
        settings.write_text(
            _FONT_SETTINGS.format(bundled=bundled, folder=html.escape(folder)), "utf-8"
        )
        os.environ["FONTCONFIG_FILE"] = str(settings)
        try:
            with _fontconfig_silenced(Path(folder, "messages")):
                yield
        finally:
            os.environ.pop("FONTCONFIG_FILE", None)


@contextmanager
def _fontconfig_silenced(log: Path) -> Iterator[None]:
    """The wheel's old fontconfig warns, from C, about sample files of newer systems."""
    original = os.dup(2)
    with log.open("w+b") as messages:
        os.dup2(messages.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(original, 2)
            os.close(original)
            messages.seek(0)
            os.write(2, b"".join(m for m in messages if not m.startswith(b"Fontconfig warning")))
