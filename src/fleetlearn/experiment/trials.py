"""Trying a policy, or supervisors, alone on fresh episodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fleetlearn.data.steps import UNREPORTED
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.fleet.core import Rules
from fleetlearn.intervals import estimate_mean, estimate_rate
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.progress import Progress
from fleetlearn.robots.batch import Robots
from fleetlearn.seeding import Stream, derive_seed
from fleetlearn.supervisors.supervisor import NamedSupervisor


def run_trials(
    robots: Robots,
    count: int,
    pilot: PolicyVersion | Sequence[NamedSupervisor],
    *,
    episodes: int,
    seed: int,
    progress: Progress,
) -> dict[str, Any]:
    """Return the success rate, mean return and mean cost, each with its 95% interval."""
    seed = derive_seed(seed, Stream.EVALUATION)
    people = [pilot[i % len(pilot)] for i in range(count)] if isinstance(pilot, Sequence) else []
    driver = Lockstep(robots, count, rules=Rules(reset_steps=0), seed=seed, people=people)
    ledger, everyone = driver.core.ledger, driver.everyone
    returns, costs, verdicts = np.zeros(episodes), np.zeros(episodes), np.zeros(episodes)
    with progress.stage("Evaluating", episodes) as advance:
        # Each robot has a fixed share: taking the first trials to finish would favour short ones.
        while len(active := np.flatnonzero(ledger.episode * count + everyone < episodes)):
            if isinstance(pilot, Sequence):
                steps = driver.demonstrate(active)
            else:
                proposal = driver.propose(active, pilot, with_uncertainty=False)
                driver.core.observe(active, driver.observations[active], proposal)
                steps = driver.act(active)
            trial = steps.episode * count + steps.robot
            returns[trial] += steps.reward
            costs[trial] += steps.cost
            verdicts[trial] = steps.success
            advance(int(steps.ends_episode.sum()))
    judged = (verdicts != UNREPORTED).any()
    estimates = {
        "success_rate": estimate_rate(int((verdicts == 1).sum()), episodes) if judged else None,
        "mean_return": estimate_mean(returns),
        "mean_cost": estimate_mean(costs),
    }
    scores: dict[str, Any] = {"episodes": episodes}
    for name, estimate in estimates.items():
        mean, interval = estimate or (None, None)
        scores |= {name: mean, f"{name}_interval": interval and list(interval)}
    return scores
