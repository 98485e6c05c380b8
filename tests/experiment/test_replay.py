import numpy as np
import pytest

from fleetlearn.bench.made_up import ARM
from fleetlearn.data.step_log import StepLog
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.experiment.replay import pick_up
from fleetlearn.fleet.core import Proposal, Rules

ROBOTS, STEPS = 8, 150


def make_driver(seed_of):
    return Lockstep(ARM.open_robots(ROBOTS), ROBOTS, rules=Rules(reset_steps=0), seed_of=seed_of)


def staggered(robot, episode):
    """The first three robots are in their second episode when the log ends."""
    return 20 * robot + 1000 * episode


@pytest.fixture
def logged(tmp_path):
    driver = make_driver(staggered)
    with StepLog(tmp_path, seal_bytes=1) as log:
        for tick in range(STEPS):
            driver.start_episodes(driver.everyone)
            driver.core.observe(driver.everyone, driver.observations, Proposal(action=0.0))
            log.append(driver.act(driver.everyone), driver.snapshot())
            if tick % 60 == 0:
                log.flush()
    return driver, log


def test_episodes_of_any_age_are_replayed_across_parts_of_the_log(logged):
    (original, log), resumed = logged, make_driver(staggered)

    pick_up(resumed, log, replayable=True)

    assert resumed.core.ledger.step.tolist() == [50, 30, 10, *[STEPS] * 5]
    np.testing.assert_array_equal(resumed.observations, original.observations)


def test_only_a_robot_that_sees_something_else_starts_anew(logged):
    (original, log), kept = logged, np.arange(ROBOTS) != 4
    resumed = make_driver(lambda robot, episode: staggered(robot, episode) + (robot == 4))

    pick_up(resumed, log, replayable=True)

    assert (resumed.core.ledger.episode[4], resumed.core.ledger.step[4]) == (1, 0)
    np.testing.assert_array_equal(resumed.observations[kept], original.observations[kept])
