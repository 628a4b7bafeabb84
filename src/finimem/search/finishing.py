"""A rule as it is returned: only the states that occur, and described in its class's terms."""

from dataclasses import replace

import numpy as np

from finimem.chains.joint import joint_chain
from finimem.model.arrays import Floats
from finimem.model.controller import Controller
from finimem.model.names import counted
from finimem.model.problem import Problem
from finimem.model.wiring import Wiring


def trimmed(problem: Problem, rule: Controller) -> Controller:
    """The rule without the states that cannot occur."""
    return rule.restricted_to(np.union1d(joint_chain(problem, rule).memory, rule.start.nonzero()))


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
