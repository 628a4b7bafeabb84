"""Display in Jupyter."""


class Displayed:
    """Shows itself as HTML in a notebook."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        from finimem.views.notebook import html

        return html(self)


def plural(count: int, noun: str) -> str:
    """As in "1 step" and "1,000 steps"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
