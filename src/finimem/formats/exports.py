"""Writing a rule in the format that a name or a suffix asks for."""

from collections.abc import Callable

from finimem.errors import InputError, unknown_name
from finimem.formats.c_header import write_c_header
from finimem.formats.files import PathLike, suffix_of
from finimem.formats.npz import write_npz
from finimem.formats.policy_graph import write_policy_graph
from finimem.formats.python_module import write_python_module
from finimem.formats.rule_file import save_rule
from finimem.model.arguments import require_kind
from finimem.model.clocked import Rule
from finimem.model.controller import Controller

PICTURES = ("dot", "svg", "png", "pdf")
"""Formats that `save_diagram` writes."""

_WRITERS: dict[str, Callable[[Rule, PathLike], None]] = {
    "json": save_rule,
    "npz": lambda rule, path: write_npz(without_clock(rule, "npz"), path),
    "pg": lambda rule, path: write_policy_graph(without_clock(rule, "pg"), path),
    "c": write_c_header,
    "python": write_python_module,
}
_FORMATS = (*_WRITERS, *PICTURES)
_BY_SUFFIX = {".h": "c", ".py": "python", ".gv": "dot"}


def export(controller: Rule, path: PathLike, to: str | None = None) -> None:
    """Write a rule as "json", "npz", "pg", "c" (a header) or "python".

    Without `to`, the suffix decides: `.json`, `.npz`, `.pg`, `.h` or `.py`. A format that cannot
    hold the rule refuses it, and the file stays as it was.
    """
    require_kind(controller, Rule, "controller")
    chosen = export_format(path, to)
    if chosen in PICTURES:
        raise InputError(f"{chosen} is a picture; write it with save_diagram(controller, path)")
    _WRITERS[chosen](controller, path)


def without_clock(rule: Rule, to: str) -> Controller:
    """The rule, if the format `to`, which has no clock, can hold it."""
    if not isinstance(rule, Controller):
        raise InputError(
            f"the format {to!r} cannot hold a clocked rule, whose tables change with time; "
            "export it to c, python or json, or export one of its tables as RULE#TABLE: "
            + ", ".join(map(repr, rule.tables))
        )
    return rule


def export_format(path: PathLike, to: str | None) -> str:
    """The format that `to` names, or else the suffix of `path`."""
    chosen = _format_by_suffix(path) if to is None else to.lower()
    if chosen in _FORMATS:
        return chosen
    if to is None:
        known = ", ".join(_FORMATS)
        raise InputError(f"{path}: the suffix names no format; give one (--to): {known}")
    raise unknown_name("format", to, _FORMATS)


def _format_by_suffix(path: PathLike) -> str:
    suffix = suffix_of(path)
    return _BY_SUFFIX.get(suffix, suffix[1:])
