"""Filling in the templates of exported source code."""


def rendered(template: str, **fields: object) -> str:
    """A file of `templates`, filled in. It quotes users' text with its own `literal` field."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("finimem.formats"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template).render(fields)
