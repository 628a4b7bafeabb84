"""A part of a model that its user gives as a function or as a dictionary."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from finimem.errors import InputError
from finimem.model.names import Positions, number


class Lookup:
    """Asks a user's function or dictionary, in the user's own items, and checks the answer.

    None is never an answer: it is what a function gives when its `return` is forgotten.

    Args:
        roles: What the function's arguments are.
        keyed_by: The first and the last of them, which are a dictionary's keys. None if only a
            function will do.
    """

    def __init__(
        self,
        source: Callable[..., object] | Mapping[Any, object],
        label: str,
        roles: tuple[str, ...],
        keyed_by: tuple[Positions, Positions] | None,
    ) -> None:
        self._source, self._label, self._roles = source, label, roles
        self._place = f"{label}[{', '.join(role + '={!r}' for role in roles)}]".format
        if keyed_by and isinstance(source, Mapping):
            self._check_keys(source, *keyed_by)
        elif callable(source):
            self._check_signature(source)
        else:
            expected = "a function or a dictionary" if keyed_by else "a function"
            raise InputError(f"{label} must be {expected}, not {type(source).__name__}")

    def _check_keys(self, table: Mapping[Any, object], first: Positions, last: Positions) -> None:
        for key in table:
            if not (isinstance(key, tuple) and len(key) == 2):
                raise InputError(
                    f"{self._label} has the key {key!r}; expected ({first.kind}, {last.kind})"
                )
            first.of(key[0], self._label)
            last.of(key[1], self._label)

    def _check_signature(self, function: Callable[..., object]) -> None:
        try:
            inspect.signature(function).bind(*self._roles)
        except TypeError as error:
            roles = ", ".join(self._roles)
            raise InputError(f"{self._label} must be a function of ({roles}): {error}") from None
        except ValueError:  # Some compiled functions have no signature.
            pass

    def number(self, *case: Hashable) -> float:
        """The answer as a number; 0 where a dictionary has none."""
        answer = self._answer(case, 0.0)
        return answer if isinstance(answer, float) else number(answer, self._place(*case))

    def weights(self, among: Positions, *case: Hashable, absent: object = None) -> dict[int, float]:
        """The answer as a lottery by position. `absent` stands in where a dictionary has none."""
        return among.weights(self._answer(case, absent), self._place(*case))

    def _answer(self, case: tuple[Hashable, ...], absent: object) -> Any:
        if isinstance(self._source, Mapping):
            try:
                answer = self._source[case[0], case[-1]]  # `get` would pass over a defaultdict.
            except KeyError:
                if absent is None:
                    raise InputError(f"{self._place(*case)} is not in the dictionary") from None
                return absent
            if answer is None:
                raise InputError(f"{self._place(*case)} is None in the dictionary")
        elif (answer := self._source(*case)) is None:
            raise InputError(f"{self._place(*case)} is None; does the function lack a `return`?")
        return answer
