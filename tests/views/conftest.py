import pytest

from finimem import controller_from_names, problem_from_names

AWKWARD = [
    'say "hi"',
    "<script>alert(1)</script>",
    "a */ b & c",
    "[bold]x[/bold]",
    "=1+1",
    "Привет λ",
    "状態",
    "back\\N\\",
    "$x_$",
]


@pytest.fixture
def awkward():
    """A problem and a rule whose names would be markup in one format or another."""
    names = AWKWARD
    problem = problem_from_names(
        ["only"],
        names,
        names,
        emission={("only", name): name for name in names},
        reward={("only", name): float(i) for i, name in enumerate(names)},
        discount=0.9,
        name="<b>odd</b> $name_$",
    )
    following = dict(zip(names, names[1:] + names[:1], strict=True))
    rule = controller_from_names(
        names,
        names,
        act={name: name for name in names},
        update=lambda state, action, seen: following[state],
    )
    return problem, rule
