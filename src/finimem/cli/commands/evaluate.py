from finimem.cli import options
from finimem.cli.app import app
from finimem.cli.output import show, show_json


@app.command()
def evaluate(
    problem: options.ProblemArgument,
    rule: options.RuleArgument,
    start_node: options.StartNode = None,
    discount: options.Discount = None,
    average: options.UseAverage = False,
    horizon: options.Steps = None,
    as_json: options.AsJson = False,
) -> None:
    """The exact value of a rule on a problem."""
    from finimem.analysis.evaluation import evaluate
    from finimem.loading import load_problem, load_rule
    from finimem.views.text import value_text

    model = load_problem(problem)
    criterion = model.criterion_or_own(options.chosen_criterion(discount, average, horizon))
    result = evaluate(model, load_rule(rule, model, criterion, start_node=start_node), criterion)
    if as_json:
        show_json({"value": result.value, "criterion": str(criterion)})
    else:
        show(f"{'cost' if model.costs else 'value'}  {value_text(result.value)}  ({criterion})")
