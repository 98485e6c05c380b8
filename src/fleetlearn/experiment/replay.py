"""Putting a driver back where its log ends."""

import numpy as np
from jaxtyping import Bool

from fleetlearn.data.step_log import StepLog
from fleetlearn.data.steps import Steps
from fleetlearn.experiment.lockstep import Lockstep


def pick_up(driver: Lockstep, log: StepLog, *, replayable: bool) -> None:
    """Restore the core, then replay each unfinished episode or else leave it for a new one."""
    bookmark = log.bookmark()
    if bookmark is None:
        return
    driver.restore(bookmark)
    unfinished = driver.core.ledger.step > 0
    lost = _replay(driver, log, unfinished) if replayable and unfinished.any() else unfinished
    driver.abandon_episodes(np.flatnonzero(lost))


def _replay(
    driver: Lockstep, log: StepLog, robots: Bool[np.ndarray, " robots"]
) -> Bool[np.ndarray, " robots"]:
    """Execute the logged actions again. Return the robots that did not see what they saw then."""
    episodes, faithful = driver.core.ledger.episode, robots.copy()

    def is_current(steps: Steps) -> Bool[np.ndarray, " rows"]:
        # Imported data has robots that the ledger does not know.
        known = steps.robot < len(episodes)
        return known & (steps.episode == episodes.take(steps.robot, mode="clip")) & steps.moved

    driver.start_episodes(np.flatnonzero(robots))
    for part in log.whole(is_current):
        order = np.lexsort((part.robot, part.step))
        # Robots that are equally far into their episodes move together.
        for rows in np.split(order, np.flatnonzero(np.diff(part.step[order])) + 1):
            movers = part.robot[rows]
            faithful[movers] &= (driver.observations[movers] == part.observation[rows]).all(axis=1)
            if len(rows := rows[faithful[movers]]):
                outcome = driver.robots.step(part.robot[rows].tolist(), part.action[rows])
                driver.observations[part.robot[rows]] = outcome.observation
    return robots & ~faithful
