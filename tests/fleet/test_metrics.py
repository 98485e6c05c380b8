import numpy as np
import pytest
from fleet.scripted_fleet import ScriptedFleet

from fleetlearn.data.steps import Ending
from fleetlearn.fleet.metrics import Tally, return_on_human_effort


@pytest.fixture
def fleet():
    """Robot 1 is unsure at step 1, just after robot 0 has failed, and is served first."""
    fleet = ScriptedFleet(3, 1, takeover_steps=2, reset_steps=3)
    fleet.step(ending=[Ending.FAILED, Ending.NONE, Ending.TRUNCATED])
    fleet.step([0.0, 1.0, 0.0])
    for _ in range(5):
        fleet.step()
    return fleet


def test_totals_and_rohe_of_a_run_worked_by_hand(fleet):
    tally = Tally(7)
    tally.add(fleet.log)

    assert [fleet.story(robot) for robot in range(3)] == ["PWWRRRP", "PHHPPPP", "PPPPPPP"]
    assert {name: tally.total(name) for name in tally.sums} == {
        "total_steps": 21,
        "human_steps": 5,
        "watched_steps": 5,
        "reset_steps": 3,
        "idle_steps": 2,
        "hard_resets": 1,
        "episodes": 2,
        "successes": 0,
        "failures": 1,
        "total_reward": 16,
        "training_cost": 0,
    }
    reward, effort = tally.total("total_reward"), tally.total("human_steps")
    # (M / N) · 16 / (1 + 5)
    assert return_on_human_effort(reward, effort, robots=3, humans=1) == pytest.approx(8 / 9)


def test_running_rohe_follows_the_papers_allocation_matrices(fleet):
    tally = Tally(7, stretches=7)
    for steps in fleet.parts:
        tally.add(steps)
    allocation = np.zeros((7, 3, 1))
    allocation[1:3, 1], allocation[3:6, 0] = 1, 1
    busy = np.linalg.norm(allocation, "fro", axis=(1, 2)) ** 2
    rewards = np.array([3, 2, 2, 2, 2, 2, 3])

    rohe = return_on_human_effort(
        tally.running_total("total_reward"), tally.running_total("human_steps"), robots=3, humans=1
    )

    np.testing.assert_allclose(rohe, [0, *(rewards.cumsum() / (1 + busy.cumsum()) / 3)])


@pytest.mark.parametrize("stretches", [1, 2, 3, 5, 7, 50])
def test_stretches_cover_the_run_once(fleet, stretches):
    tally = Tally(7, stretches)
    tally.add(fleet.log)

    assert (tally.edges[0], tally.edges[-1]) == (0, 7)
    assert len(tally.edges) <= stretches + 1
    np.testing.assert_array_equal(tally.running_total("total_steps"), 3 * tally.edges)


def test_a_run_of_no_steps_has_totals_of_zero():
    assert Tally(0, stretches=10).total("human_steps") == 0
