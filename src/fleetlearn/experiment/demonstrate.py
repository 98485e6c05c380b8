"""Collecting demonstrations: each supervisor drives a robot of their own, and resets are free."""

from contextlib import closing

import numpy as np

from fleetlearn.data.step_log import StepLog
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.experiment.plan import Plan
from fleetlearn.experiment.replay import pick_up
from fleetlearn.fleet.core import Rules
from fleetlearn.progress import Progress
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.robots.spaces import Spaces
from fleetlearn.seeding import Stream, derive_seed


def demonstrate(plan: Plan, spaces: Spaces, log: StepLog, progress: Progress) -> None:
    """Fill `log` up to the plan's number of whole episodes from each supervisor."""
    task, people, episodes = plan.task, plan.supervisors, plan.settings.demonstrations
    count, seed = len(people), derive_seed(plan.settings.seed, Stream.DEMONSTRATION)
    with closing(GymRobots(task.make_demonstration_env or task.make_env, count)) as robots:
        spaces.require_same(robots.spaces, "The task", "its demonstrations")
        driver = Lockstep(robots, count, rules=Rules(reset_steps=0), seed=seed, people=people)
        pick_up(driver, log, replayable=task.replayable)
        done = np.zeros(count, int)
        for steps in log:
            done += np.bincount(steps.robot[steps.ends_episode], minlength=count)
        with log, progress.stage("Demonstrations", count * episodes, done.sum()) as advance:
            while len(active := np.flatnonzero(done < episodes)):
                steps = driver.demonstrate(active)
                log.append(steps, driver.core.snapshot())
                done[active] += steps.ends_episode
                advance(int(steps.ends_episode.sum()))
