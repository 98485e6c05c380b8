"""Trying a policy, or supervisors, alone on fresh episodes."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from fleetlearn.data.steps import UNREPORTED, Steps
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.fleet.core import Ids, Rules
from fleetlearn.intervals import estimate_mean, estimate_rate
from fleetlearn.policies.span import PLAIN
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.progress import Progress
from fleetlearn.robots.batch import Robots
from fleetlearn.seeding import Stream, episode_seed
from fleetlearn.supervisors.supervisor import NamedSupervisor
from fleetlearn.tasks.task import Task

Pilot = PolicyVersion | Sequence[NamedSupervisor]


@dataclass(frozen=True)
class Trials:
    task: Task
    robots: Robots
    count: int

    def run(self, pilot: Pilot, *, episodes: int, seed: int, progress: Progress) -> dict[str, Any]:
        """Return each score with its 95% interval."""
        count = self.count

        def seed_of(robot: int, episode: int) -> int:
            if self.task.numbered_trials:
                return episode * count + robot
            return episode_seed(seed, Stream.EVALUATION, robot, episode)

        if isinstance(pilot, Sequence):
            people, span = [pilot[i % len(pilot)] for i in range(count)], PLAIN
        else:
            people, span = [], pilot.span
        driver = Lockstep(
            self.robots,
            count,
            rules=Rules(reset_steps=0),
            seed_of=seed_of,
            people=people,
            span=span,
        )
        ledger, sheet = driver.core.ledger, _ScoreSheet(episodes, self.robots.spaces.action_size)
        with progress.stage("Evaluating", episodes) as advance:
            # Each robot has a fixed share: the first trials to finish would be the short ones.
            while len(
                active := np.flatnonzero(ledger.episode * count + driver.everyone < episodes)
            ):
                previous_actions = ledger.last_action[active]
                steps = _step(driver, active, pilot)
                trials = steps.episode * count + steps.robot
                sheet.add(trials, steps, previous_actions, driver.route_completions[active])
                advance(int(steps.ends_episode.sum()))
        return sheet.scores()


@contextmanager
def open_trials(task: Task, count: int) -> Iterator[Trials]:
    with closing(task.open_robots(count, task.make_trial_env)) as robots:
        yield Trials(task, robots, count)


def _step(driver: Lockstep, robots: Ids, pilot: Pilot) -> Steps:
    if isinstance(pilot, Sequence):
        return driver.demonstrate(robots)
    proposal = driver.propose(robots, pilot, with_uncertainty=False)
    driver.core.observe(robots, driver.observations[robots], proposal)
    return driver.act(robots)


class _ScoreSheet:
    def __init__(self, episodes: int, action_size: int) -> None:
        self._returns, self._costs, self._verdicts = np.zeros((3, episodes))
        self._best_rewards = np.full(episodes, -np.inf)
        self._completions = np.full(episodes, np.nan)
        self._changes, self._changed_steps = np.zeros(action_size), 0

    def add(
        self,
        trials: np.ndarray,
        steps: Steps,
        previous_actions: np.ndarray,
        route_completions: np.ndarray,
    ) -> None:
        self._returns[trials] += steps.reward
        best = np.maximum(self._best_rewards[trials], steps.reward)
        self._best_rewards[trials] = best
        self._costs[trials] += steps.cost
        self._verdicts[trials] = steps.success
        reported = ~np.isnan(route_completions)
        self._completions[trials[reported]] = route_completions[reported]
        changes = np.abs(steps.action - previous_actions)[steps.step > 0]
        self._changes += changes.sum(axis=0)
        self._changed_steps += len(changes)

    def scores(self) -> dict[str, Any]:
        episodes, judged = len(self._returns), (self._verdicts != UNREPORTED).any()
        succeeded = self._verdicts == 1
        hits = {"success_rate": succeeded, "clean_success_rate": succeeded & (self._costs == 0)}
        estimates = {
            **{
                n: estimate_rate(int(hit.sum()), episodes) if judged else None
                for n, hit in hits.items()
            },
            "mean_return": estimate_mean(self._returns),
            "mean_best_reward": estimate_mean(self._best_rewards),
            "mean_cost": estimate_mean(self._costs),
        }
        if not np.isnan(self._completions).all():
            estimates["route_completion"] = estimate_mean(np.nan_to_num(self._completions))
        scores: dict[str, Any] = {"episodes": episodes}
        for name, estimate in estimates.items():
            mean, interval = estimate or (None, None)
            scores |= {name: mean, f"{name}_interval": interval and list(interval)}
        return scores | {"action_change": (self._changes / max(self._changed_steps, 1)).tolist()}
