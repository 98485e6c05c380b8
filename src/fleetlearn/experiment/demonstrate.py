"""Collecting demonstrations: each supervisor drives a robot of their own, and resets are free."""

from contextlib import closing
from functools import partial

import numpy as np

from fleetlearn.data.step_log import StepLog
from fleetlearn.data.steps import Steps
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.experiment.plan import Plan
from fleetlearn.experiment.replay import pick_up
from fleetlearn.fleet.core import Rules
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces
from fleetlearn.seeding import Stream, episode_seed


def demonstrate(plan: Plan, spaces: Spaces, log: StepLog, progress: Progress) -> None:
    """Fill `log` up to the plan's number of whole episodes, or of steps, from each supervisor.

    It may start with imported data, whose robots are numbered above the supervisors'.
    """
    task, people, settings = plan.task, plan.supervisors, plan.settings
    count, quota = len(people), settings.demonstration_steps or settings.demonstrations
    if not quota:
        return

    def share_of(steps: Steps) -> np.ndarray:
        counted = steps.robot if settings.demonstration_steps else steps.robot[steps.ends_episode]
        return np.bincount(counted, minlength=count)[:count]

    with closing(task.open_robots(count, task.make_demonstration_env)) as robots:
        spaces.require_same(robots.spaces, "The task", "its demonstrations")
        seed_of = partial(episode_seed, settings.seed, Stream.DEMONSTRATION)
        driver = Lockstep(robots, count, rules=Rules(reset_steps=0), seed_of=seed_of, people=people)
        if any(steps.robot.min() < count for steps in log):
            pick_up(driver, log, replayable=task.replayable)
        done = sum(map(share_of, log), np.zeros(count, int))
        stage = progress.stage("Demonstrations", count * quota, done.sum())
        with log.with_cameras(spaces.cameras), stage as advance:
            while len(active := np.flatnonzero(done < quota)):
                steps = driver.demonstrate(active)
                log.append(steps, driver.snapshot())
                done += (share := share_of(steps))
                advance(int(share.sum()))
