from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import paper_app
from finimem.cli.coins import parsed_coins
from finimem.cli.counts import count


@paper_app.command("tanaka-inada")
def tanaka_inada(
    coins: Annotated[str, typer.Option(metavar="P,P,...", help="The biases.")] = "0.7,0.5,0.3",
    pairs: Annotated[int, typer.Option(help="Pairs of tosses in a subblock, s.")] = 5,
    subblocks: Annotated[
        int, typer.Option(parser=count, metavar="N", help="Subblocks in a block, as in 4^40.")
    ] = 1024,
    as_json: options.AsJson = False,
) -> None:
    """Tanaka and Inada (1972): which of m coins matches a given coin?"""
    from finimem.cli.comparisons import show_comparisons
    from finimem.papers.tanaka_inada import describe_block
    from finimem.papers.tanaka_inada.reproduction import comparisons
    from finimem.views.matching import count_text

    biases = parsed_coins(coins)
    rows = comparisons(biases, pairs, subblocks)
    block = describe_block(biases, pairs, subblocks)
    facts = {
        "coins": ", ".join(map(str, biases)),
        "block": f"s={pairs} pairs, n={count_text(subblocks)} subblocks",
        "tosses": count_text(block.tosses),
        "automaton": f"{block.states} states and a clock",
    }
    show_comparisons(rows, facts, as_json)
