"""HTML from blocks: paragraphs, tables and pictures. All text is escaped on the way in."""

import re
from dataclasses import dataclass
from functools import cache

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from finimem.views.listing import Listing
from finimem.views.text import printable

_SMALLEST_SCALE = 0.55


@dataclass(frozen=True)
class Picture:
    """An `<svg>` element that finimem drew, and what it shows, for those who cannot see it."""

    svg: str
    description: str

    @property
    def least_width(self) -> int:
        """In points. Rather than shrink further, and become illegible, the picture scrolls."""
        return int(float(re.findall(r'width="([\d.]+)pt"', self.svg)[0]) * _SMALLEST_SCALE)


Block = str | Listing | Picture


def page(template: str, **content: object) -> str:
    return _templates().get_template(template).render(content).lstrip()


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("finimem.views"),
        autoescape=True,
        trim_blocks=True,
        finalize=lambda part: part if isinstance(part, Markup) else printable(str(part)),
    )
