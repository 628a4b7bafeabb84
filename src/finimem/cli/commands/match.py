from decimal import Decimal
from typing import TYPE_CHECKING, Annotated

import typer

from finimem.cli import counts, options
from finimem.cli.app import app
from finimem.cli.coins import parsed_coins
from finimem.cli.output import show, show_json
from finimem.errors import InputError

if TYPE_CHECKING:
    from finimem.papers.tanaka_inada import CountingPlan, Plan

Findings = tuple[dict[str, object], list[object]]
"""The same results as JSON fields and as things to show."""


@app.command()
def match(
    coins: Annotated[str | None, typer.Option(metavar="P,P,...", help="The coins' biases.")] = None,
    count: Annotated[int | None, typer.Option(help="Or only the number of coins...")] = None,
    gap: Annotated[
        float | None, options.number_option(help="...and the least gap between biases.")
    ] = None,
    pairs: Annotated[int | None, typer.Option(help="Pairs of tosses in a subblock, s.")] = None,
    subblocks: Annotated[
        int | None,
        typer.Option(parser=counts.count, metavar="N", help="Subblocks in a block, as in 4^40."),
    ] = None,
    error: Annotated[
        float | None, options.number_option(help="Or plan for this worst error.")
    ] = None,
    given: Annotated[
        float | None,
        options.number_option(help="Also show the verdicts on a given coin of this bias."),
    ] = None,
    runs: Annotated[
        int | None,
        typer.Option(parser=counts.count, metavar="N", help="Also simulate this many blocks."),
    ] = None,
    seed: options.Seed = 0,
    out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Save Tanaka and Inada's rule.")
    ] = None,
    counting_out: Annotated[
        str | None, typer.Option(metavar="FILE", help="Save the counting rule.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Which coin matches a given one? The error and the cost of two finite-memory rules."""
    from finimem.catalogue.matching import tanaka_inada
    from finimem.formats.rule_file import save_rule
    from finimem.loading import check_output
    from finimem.views.matching import plans_table

    biases = None if coins is None else parsed_coins(coins)
    if biases is None and (given is not None or runs is not None):
        raise InputError("--given and --runs need --coins")
    check_output(out, "json")
    check_output(counting_out, "json", beside=out)
    block = _block(biases, count, gap, pairs, subblocks, error)
    fields: dict[str, object] = {**vars(block), "states": block.states}
    fields |= {"subblocks": _in_full(block.subblocks), "tosses": _in_full(block.tosses)}
    counting, notes = None, []
    try:
        counting = _counting(biases, len(block.errors), gap, error or max(block.errors))
    except InputError as cause:
        if counting_out:
            raise
        notes.append(f"No counting rule is shown: {cause}.")
    fields["counting"] = counting and vars(counting) | {"states": counting.states}

    labels = ["worst error if coin 1 matches", "worst error if another matches"]
    views: list[object] = []
    if biases is not None:
        labels = [f"error if coin {n} ({bias:g}) matches" for n, bias in enumerate(biases, 1)]
        if len(set(biases)) < len(biases):
            notes.append("Coins of equal bias cannot be told apart: each counts as a match.")
        for found, shown in (
            _on_given(biases, given, block),
            _simulated(biases, block, runs, seed),
        ):
            fields |= found
            views += shown
    if out:
        save_rule(tanaka_inada(len(block.errors), block.pairs, block.subblocks), out)
    if counting and counting_out:
        save_rule(counting.rule(), counting_out)
    if as_json:
        show_json(fields | {"notes": notes})
    else:
        show(plans_table(block, counting, labels), *notes, *views)


def _block(
    biases: list[float] | None,
    count: int | None,
    gap: float | None,
    pairs: int | None,
    subblocks: int | None,
    error: float | None,
) -> "Plan":
    from finimem.papers import tanaka_inada as paper

    if not (biases is None) == (count is not None) == (gap is not None):
        raise InputError("give either --coins, or both --count and --gap")
    if not (error is None) == (pairs is not None) == (subblocks is not None):
        raise InputError("give either --error, or both --pairs and --subblocks")
    size, spacing = (pairs or 0, subblocks or 0), (count or 0, gap or 0.0)
    if biases is not None:
        return paper.describe_block(biases, *size) if error is None else paper.plan(biases, error)
    if error is None:
        return paper.describe_block_for_gap(*spacing, *size)
    return paper.plan_for_gap(*spacing, error)


def _counting(
    biases: list[float] | None, count: int, gap: float | None, error: float
) -> "CountingPlan":
    """The counting rule for the same error, kept within the range that can be planned for."""
    from finimem.papers import tanaka_inada as paper

    target = min(max(error, 1e-200), 0.49)
    if biases is None:
        return paper.plan_counting_for_gap(count, gap or 0.0, target)
    return paper.plan_counting(biases, target)


def _on_given(biases: list[float], given: float | None, block: "Plan") -> Findings:
    from finimem.papers import tanaka_inada as paper
    from finimem.views.matching import given_view

    if given is None:
        return {}, []
    law = paper.block_law(biases, given, block.pairs, block.subblocks)
    limit = [coin + 1 for coin in paper.limiting_coins(biases, given)]
    found = {"bias": given, "matches": given in biases, "verdicts": law, "limit": limit}
    return {"given": found}, given_view(biases, given, law, limit)


def _simulated(biases: list[float], block: "Plan", runs: int | None, seed: int) -> Findings:
    from finimem.papers import tanaka_inada as paper
    from finimem.views.matching import simulated_table

    if runs is None:
        return {}, []
    estimates = [
        paper.simulate_blocks(
            biases, given, block.pairs, block.subblocks, runs=runs, seed=seed * len(biases) + coin
        ).share([other for other, bias in enumerate(biases) if bias != given])
        for coin, given in enumerate(biases)
    ]
    errors, stderrs = zip(*estimates, strict=True)
    shown = simulated_table(estimates, runs)
    return {"simulated": {"runs": runs, "errors": errors, "stderrs": stderrs}}, ["", shown]


def _in_full(count: int) -> object:
    """As a JSON number, however many digits it has."""
    import msgspec

    return msgspec.Raw(str(Decimal(count)))
