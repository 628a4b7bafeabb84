"""A rule as it is returned: only the states that occur, and described in its class's terms."""

from dataclasses import replace

import numpy as np

from finimem.chains.joint import joint_chain
from finimem.model.arrays import Floats
from finimem.model.controller import Controller
from finimem.model.names import counted
from finimem.model.problem import Problem
from finimem.model.wiring import Wiring
from finimem.search.beliefs.folding import UNUSED, folded
from finimem.search.seeds import as_automaton, as_controller

_MOST_FOLDED = 60
"""Larger rules come from policy graphs, which are folded already."""


def trimmed(problem: Problem, rule: Controller) -> Controller:
    """The rule without the states that cannot occur."""
    kept = np.union1d(joint_chain(problem, rule).memory, rule.start.nonzero())
    return rule if len(kept) == rule.n_states else rule.restricted_to(kept)


def renumbered(problem: Problem, rule: Controller) -> Controller:
    """The states that occur before the problem is settled, numbered in order of appearance."""
    memory = joint_chain(problem, rule, problem.is_settled).memory
    kept = memory[np.sort(np.unique(memory, return_index=True)[1])]
    return replace(rule.restricted_to(kept), states=counted(len(kept)))


def described(wiring: Wiring, choices: Floats, rule: Controller) -> dict[str, dict[str, float]]:
    """The options in use at each place that `rule`, made from `choices` and trimmed, can reach."""
    occurring = set(rule.states)
    memories = [memory for memory, name in enumerate(wiring.memories) if name in occurring]
    taken = np.isin(wiring.option_place, memories) & (choices[wiring.option_choice] > 0)
    following = np.unique(wiring.step_next[wiring.option_target[taken]])
    return {
        wiring.place_name(place): {
            wiring.target_name(place, int(wiring.option_target[option])): float(chance)
            for option, chance in enumerate(
                choices[wiring.row_at(place)], int(wiring.option_starts[place])
            )
            if chance > 0
        }
        for place in memories + following[following >= wiring.n_memories].tolist()
    }


def without_twins(problem: Problem, rule: Controller) -> Controller:
    """A Moore rule as `renumbered` gives it; if deterministic, with like states merged too."""
    rule = renumbered(problem, rule)
    if not rule.is_deterministic or not 1 < rule.n_states <= _MOST_FOLDED:
        return rule
    chain, automaton = joint_chain(problem, rule, problem.is_settled), as_automaton(rule)
    offset = automaton.action[chain.memory] * problem.n_states
    owner, entry = problem.transition.entries_of(offset + chain.state)
    arrival = problem.transition.columns[entry]
    owner, arrival = owner[~problem.is_settled[arrival]], arrival[~problem.is_settled[arrival]]
    source, entry = problem.emission.entries_of(offset[owner] + arrival)
    occurs = np.zeros(automaton.successor.shape, np.bool_)
    occurs[chain.memory[owner[source]], problem.emission.columns[entry]] = True
    action, successor = folded(automaton.action, np.where(occurs, automaton.successor, UNUSED), 0)
    if len(action) == rule.n_states:
        return rule
    merged = as_controller(problem, automaton._replace(action=action, successor=successor))
    return replace(renumbered(problem, merged), memory=rule.memory)
