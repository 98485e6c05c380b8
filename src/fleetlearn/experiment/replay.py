"""Putting a driver back where its log ends."""

import numpy as np

from fleetlearn.data.step_log import StepLog
from fleetlearn.data.steps import Steps
from fleetlearn.experiment.lockstep import Lockstep


def pick_up(driver: Lockstep, log: StepLog, *, replayable: bool) -> None:
    """Restore the core, then replay each unfinished episode or else leave it for a new one."""
    bookmark = log.bookmark()
    if bookmark is None:
        return
    driver.core.restore(bookmark)
    ledger = driver.core.ledger
    unfinished = np.flatnonzero(ledger.step > 0)
    rows = _current_episodes(log, ledger.episode, ledger.step)
    for robot in unfinished[:, None]:
        if not (replayable and _replay(driver, robot, rows[rows.robot == robot])):
            driver.abandon_episodes(robot)


def _current_episodes(log: StepLog, episodes: np.ndarray, lengths: np.ndarray) -> Steps:
    parts: list[Steps] = []
    for steps in log.parts(newest_first=True):
        parts.insert(0, steps[steps.episode == episodes[steps.robot]])
        if sum(map(len, parts)) >= lengths.sum():
            break
    return Steps.concatenate(parts)


def _replay(driver: Lockstep, robot: np.ndarray, episode: Steps) -> bool:
    """Execute the logged actions again. Return whether the robot saw what it saw then."""
    driver.start_episodes(robot)
    moved = episode[episode.moved]
    for observation, action in zip(moved.observation, moved.action, strict=True):
        if not np.array_equal(driver.observations[robot[0]], observation):
            return False
        driver.observations[robot] = driver.robots.step(robot.tolist(), action[None]).observation
    return True
