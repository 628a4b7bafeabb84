import json
import sys
from typing import Annotated

import typer

from finimem.cli import options
from finimem.cli.app import app
from finimem.errors import InputError
from finimem.views.text import printable


@app.command()
@options.grouped
def run(
    rule: options.RuleArgument,
    problem: Annotated[
        str | None, typer.Option("--problem", metavar="PROBLEM", help="Use this problem's names.")
    ] = None,
    state: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Save the state here at each step, and resume from it."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Seed of a new run.  [default: a fresh one]")
    ] = None,
    start_node: options.StartNode = None,
    *,
    scoring: options.Scoring,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print an object a line: step, action, state, verdict.")
    ] = False,
) -> None:
    """Run a rule: print an action, read an observation, and so on, a line a step.

    An unknown observation gets a message on stderr and changes nothing. The run goes on, and its
    exit code is then 2.
    """
    from finimem.formats.state_file import StateFile
    from finimem.loading import check_output, load_named_rule, load_problem
    from finimem.model.running import start

    check_output(state, "json", rule, problem)
    model = None if problem is None else load_problem(problem)
    criterion = scoring.criterion()
    chosen = load_named_rule(rule, model, criterion, start_node=start_node)
    file = None if state is None else StateFile(state, chosen)
    running = file.load() if file and file.holds_a_state else start(chosen, seed)

    def answer() -> None:
        action = running.act()
        # Saved first, so that an action once seen is never taken back after a crash.
        if file:
            file.save(running)
        if as_json:
            line = {"step": running.step, "action": action, "state": running.state}
            print(json.dumps(line | {"verdict": running.verdict}), flush=True)
        else:
            print(printable(action).replace("\n", "\\n"), flush=True)

    answer()
    names, refused = set(chosen.observations), False
    for number, line in enumerate(sys.stdin.buffer, 1):
        text = line.decode("utf-8-sig", errors="replace").rstrip("\r\n")
        if not (observation := text if text in names else text.strip()):
            continue
        try:
            running.observe(observation)
        except InputError as error:
            refused = True
            typer.echo(f"error: line {number}: {printable(str(error))}", err=True)
        else:
            answer()
    if refused:
        raise typer.Exit(2)
