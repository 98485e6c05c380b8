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
    driver.restore(bookmark)
    ledger = driver.core.ledger
    unfinished = np.flatnonzero(ledger.step > 0)
    if not (replayable and len(unfinished)):
        driver.abandon_episodes(unfinished)
        return
    # Imported data has robots that the ledger does not know. They are clipped here, and unused.
    current = log.whole(lambda s: s.episode == ledger.episode.take(s.robot, mode="clip"))
    rows = Steps.concatenate(list(current))
    for robot in unfinished[:, None]:
        if not _replay(driver, robot, rows[rows.robot == robot]):
            driver.abandon_episodes(robot)


def _replay(driver: Lockstep, robot: np.ndarray, episode: Steps) -> bool:
    """Execute the logged actions again. Return whether the robot saw what it saw then."""
    driver.start_episodes(robot)
    moved = episode[episode.moved]
    for observation, action in zip(moved.observation, moved.action, strict=True):
        if not np.array_equal(driver.observations[robot[0]], observation):
            return False
        driver.observations[robot] = driver.robots.step(robot.tolist(), action[None]).observation
    return True
