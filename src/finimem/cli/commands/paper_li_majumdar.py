from typing import Annotated

from finimem.cli import options
from finimem.cli.app import paper_app


@paper_app.command("li-majumdar")
def li_majumdar(
    prior: Annotated[
        float, options.number_option(help="η: the chance that the risky arm is good.")
    ] = 0.5,
    q: Annotated[
        float, options.number_option(help="The chance that an outcome shows its quality.")
    ] = 0.7,
    discount: Annotated[float, options.number_option(help="δ: the discount factor.")] = 0.9,
    as_json: options.AsJson = False,
) -> None:
    """Dynamic Decisions with Short-term Memories (2005): a bandit with one period of recall."""
    from finimem.cli.comparisons import show_comparisons
    from finimem.papers.li_majumdar.reproduction import Reproduction

    paper = Reproduction(prior, q, discount)
    show_comparisons(paper.comparisons, paper.facts, as_json)
