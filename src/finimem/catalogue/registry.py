"""Catalogue entries by name: `safe-risky:prior=0.5,q=0.7`, with `/` between items of a list."""

import inspect
import math
import pkgutil
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from finimem.errors import InputError, unknown_name
from finimem.model.problem import Problem

Kind = Literal["problem", "rule"]
Builder = TypeVar("Builder", bound=Callable[..., Any])

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """A catalogue function. A rule with a parameter called `problem` is given the problem."""

    kind: Kind
    name: str
    build: Callable[..., Any]

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        declared = inspect.signature(self.build, eval_str=True).parameters
        return {name: parameter for name, parameter in declared.items() if name != "problem"}

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.build) or "").partition("\n")[0]

    @property
    def usage(self) -> str:
        """The entry as it is typed, with its defaults."""
        settings = {name: parameter.default for name, parameter in self.parameters.items()}
        return spec_text(self.name, {k: v for k, v in settings.items() if v is not None})

    def __call__(self, settings: Mapping[str, str], problem: Problem | None = None) -> Any:
        """Build the entry from parameters as they were typed."""
        parameters, arguments = self.parameters, {}
        for key, text in settings.items():
            if key not in parameters:
                if not parameters:
                    raise InputError(f"{self.name} takes no parameters, but got {key!r}")
                raise unknown_name("parameter", key, parameters, self.name)
            arguments[key] = _converted(text, parameters[key].annotation, f"{self.name}: {key}")
        for key, parameter in parameters.items():
            if parameter.default is parameter.empty and key not in arguments:
                raise InputError(f"{self.name}: {key} is required, as in {self.usage}")
        wanted = inspect.signature(self.build).parameters.get("problem")
        if wanted and problem is not None:
            arguments["problem"] = problem
        elif wanted and wanted.default is wanted.empty:
            raise InputError(
                f"the rule {self.name} has no names of its own; "
                "give --problem (in Python, problem=)"
            )
        return self.build(**arguments)


_ENTRIES: dict[tuple[Kind, str], Entry] = {}


def entry(kind: Kind, name: str) -> Callable[[Builder], Builder]:
    """Register a function in the catalogue. Its docstring's first line describes it."""

    def register(build: Builder) -> Builder:
        _ENTRIES[kind, name] = Entry(kind, name, build)
        return build

    return register


@cache
def entries(kind: Kind) -> dict[str, Entry]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        import_module(f"{__package__}.{module.name}")
    return {name: found for (own, name), found in sorted(_ENTRIES.items()) if own == kind}


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """The name and the parameters in `name:key=value,key=value`."""
    name, _, rest = spec.partition(":")
    settings: dict[str, str] = {}
    for item in filter(None, map(str.strip, rest.split(","))):
        key, equals, text = (part.strip() for part in item.partition("="))
        if not equals:
            raise InputError(
                f"{spec}: {item!r} is not key=value; "
                "write decimals with a point, and / between the items of a list"
            )
        if key in settings:
            raise InputError(f"{spec}: {key} is given twice")
        settings[key] = text
    return name.strip(), settings


def spec_text(name: str, settings: Mapping[str, object]) -> str:
    """The inverse of `parse_spec`."""

    def text(value: object) -> str:
        if value is inspect.Parameter.empty:
            return "..."
        return "/".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    listed = ",".join(f"{key}={text(value)}" for key, value in settings.items())
    return f"{name}:{listed}" if listed else name


def build_entry(kind: Kind, spec: str, problem: Problem | None = None) -> Any:
    """The problem or rule that `spec` names."""
    name, settings = parse_spec(spec)
    if name not in entries(kind):
        raise unknown_name(kind, name, entries(kind))
    built = entries(kind)[name](settings, problem)
    return replace(built, name=spec) if isinstance(built, Problem) else built


def _converted(text: str, annotation: Any, place: str) -> Any:
    forms = (annotation, *get_args(annotation))
    takes_list = any(map(_is_list, forms))
    items = [parse_scalar(item.strip()) for item in text.split("/")]
    try:
        if any(isinstance(item, float) and not math.isfinite(item) for item in items):
            raise msgspec.ValidationError("Expected a finite number")
        return msgspec.convert(items if takes_list else parse_scalar(text), annotation)
    except msgspec.ValidationError as error:
        cause = str(error).partition(", got")[0].lower().replace("`", "").replace(" | null", "")
        raise InputError(f"{place} is {text!r}; {cause}") from error


def _is_list(form: Any) -> bool:
    origin = get_origin(form)
    return isinstance(origin, type) and issubclass(origin, Sequence)


def parse_scalar(text: str) -> object:
    """A number, exact if it is whole as in 1e30; true or false; or else the text itself."""
    if _NUMBER.fullmatch(text):
        value = float(text)
        is_whole = text.lstrip("+-").isdecimal() or ("e" in text.lower() and abs(value) >= 1)
        if is_whole and abs(value) <= 1e300 and (exact := Decimal(text)) == int(exact):
            return int(exact)
        return value
    return {"true": True, "false": False}.get(text.lower(), text)
