from typing import TYPE_CHECKING, Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.counts import count
from finimem.cli.output import show, show_json

if TYPE_CHECKING:
    from finimem.analysis.evaluation import Breakdown


@app.command()
@options.grouped
def evaluate(
    problem: options.ProblemArgument,
    rule: options.RuleArgument,
    start_node: options.StartNode = None,
    *,
    scoring: options.Scoring,
    after: Annotated[
        int | None,
        typer.Option(
            parser=count,
            metavar="T",
            help="Score the one decision after T steps.  [default: the horizon]",
        ),
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """The exact value of a rule on a problem, overall and under each hidden hypothesis."""
    from finimem.analysis.evaluation import evaluate, evaluate_after, evaluate_hypotheses
    from finimem.chains.timelines import has_fixed_hypotheses
    from finimem.loading import load_problem, load_rule
    from finimem.model.clocked import first_table, is_endless
    from finimem.model.criterion import Average, Horizon
    from finimem.views.text import value_text

    model = load_problem(problem)
    asked = scoring.criterion()
    criterion = model.criterion_or_own(asked)
    chosen = load_rule(rule, model, criterion, start_node=start_node)
    if after and asked is None and criterion == Average() and is_endless(chosen):
        criterion = Horizon(after)
    leads_with_decision = after is not None
    detailed = leads_with_decision or has_fixed_hypotheses(model)
    after = scoring.horizon if after is None else after

    def scored(verdicts: bool) -> "dict[str, Breakdown]":
        results = {"": evaluate_hypotheses(model, chosen, criterion, verdicts=verdicts)}
        if detailed and after is not None:
            results[f"after {after:.12g}"] = evaluate_after(model, chosen, after, verdicts=verdicts)
        return results

    actions = scored(False) if detailed else {}
    verdicts = scored(True) if first_table(chosen).verdicts else {}
    value = actions[""].value if actions else evaluate(model, chosen, criterion).value
    if as_json:
        fields = {"value": value, "criterion": str(criterion)} | _fields(actions, after)
        show_json(fields | ({"verdicts": _fields(verdicts, after)} if verdicts else {}))
        return
    word = "cost" if model.costs else "value"

    def show_scores(subject: str, overall: float, results: "dict[str, Breakdown]") -> None:
        headline = f"{subject}  {value_text(overall)}  ({criterion})"
        if not detailed:
            show(headline)
            return
        from finimem.views.breakdowns import breakdown_listing, score_words

        words = score_words(model)
        if leads_with_decision:
            (_, whole), (when, decision) = results.items()
            loss = f"{words[1]} {value_text(decision.shortfall)}"
            moment = f"{when} step{'s' * (after != 1)}"
            show(f"{subject}  {value_text(decision.value)}, {loss}  (the decision {moment})")
            results = {when: decision, f"({criterion})": whole}
        show(headline, "", breakdown_listing(results, words))

    show_scores(word, value, actions)
    if verdicts:
        show("")
        show_scores(f"{word} of the verdicts", verdicts[""].value, verdicts)


def _fields(results: "dict[str, Breakdown]", after: int | None) -> dict[str, object]:
    def fields(result: "Breakdown") -> dict[str, object]:
        keys = ("name", "prior", "value", "shortfall")
        rows = zip(result.hypotheses, result.prior, result.values, result.shortfalls, strict=True)
        hypotheses = [dict(zip(keys, row, strict=True)) for row in rows]
        return {"value": result.value, "shortfall": result.shortfall, "hypotheses": hypotheses}

    listed = [fields(result) for result in results.values()]
    later = {"after": {"steps": after} | listed[1]} if len(listed) > 1 else {}
    return listed[0] | later if listed else {}
