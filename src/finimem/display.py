"""Display in Jupyter."""


class Displayed:
    """Shows itself as HTML in a notebook."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        from finimem.views.notebook import html

        return html(self)
