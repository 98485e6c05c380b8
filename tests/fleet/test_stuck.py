import gymnasium as gym
import numpy as np
import pytest

from fleetlearn.data.files import pack_arrays, read_arrays
from fleetlearn.data.steps import Ending, Mode, Steps
from fleetlearn.fleet.stuck import Stuck
from fleetlearn.robots.spaces import Spaces

LINE = Spaces(gym.spaces.Box(-np.inf, np.inf, (1,)), gym.spaces.Box(-1, 1, (1,)))


def step(stuck, positions, action=0.0, **columns):
    """One step of every robot, whose policy proposes 0."""
    columns = {"mode": Mode.POLICY, "proposed_action": 0.0} | columns
    stuck.add(Steps.of_one_robot(positions, np.full(len(positions), action), **columns))


def visits(stuck, ticks, answer):
    """Return when a person comes to one robot that stands still."""
    times = []
    for tick in ticks:
        if stuck.robots[0]:
            times.append(tick)
            step(stuck, [0.0], answer, mode=Mode.HUMAN)
        else:
            step(stuck, [0.0])
    return times


def test_standing_and_dithering_are_stuck_but_driving_is_not():
    stuck = Stuck(3, LINE)

    for tick in range(40):
        step(stuck, [min(tick, 15), min(tick, 15) + tick % 2, tick])

    assert stuck.robots.tolist() == [True, True, False]


@pytest.mark.parametrize("columns", [{"mode": Mode.WAITING}, {"ending": Ending.TERMINATED}])
def test_waiting_and_finishing_episodes_are_not_being_stuck(columns):
    stuck = Stuck(1, LINE)

    for _ in range(100):
        step(stuck, [0.0], **columns)

    assert not stuck.robots.any()


def test_needless_visits_grow_only_as_the_logarithm_of_time():
    needless, needed = (visits(Stuck(1, LINE), range(3000), answer) for answer in (0.1, 1.0))

    assert len(needless) <= np.log2(3000 / 20) + 2
    assert max(np.diff(needed)) <= 30


def test_a_restored_watch_goes_on_as_the_first(tmp_path):
    first, second = Stuck(1, LINE), Stuck(1, LINE)
    visits(first, range(205), answer=0.0)
    (tmp_path / "state").write_bytes(pack_arrays(first.snapshot()))

    second.restore(read_arrays(tmp_path / "state"))

    assert visits(second, range(999), 0.0) == visits(first, range(999), 0.0) != []
