"""Gymnasium: problems as environments, and rules as agents. Needs the `gym` extra."""

from finimem.errors import require_extra

require_extra("gymnasium", "gym")

from finimem.environments.episodes import Episode, run_episode  # noqa: E402
from finimem.environments.problem_env import ProblemEnv  # noqa: E402

__all__ = ["Episode", "ProblemEnv", "run_episode"]
