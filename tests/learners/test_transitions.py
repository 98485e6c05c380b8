import numpy as np
import pytest
from lessons import LINE, rows

from fleetlearn.data.steps import Ending, Mode
from fleetlearn.learners.transitions import Transitions, Window
from fleetlearn.policies.scaling import Moments

P, H, W = Mode.POLICY, Mode.HUMAN, Mode.WAITING
TWO_ROBOTS = rows(
    [10, 20, 11, 21, 12, 22, 12, 30, 40, 31],
    np.zeros(10),
    robot=[0, 1] * 5,
    step=[0, 0, 1, 1, 2, 2, 3, 0, 0, 1],
    mode=[P, P, H, P, H, P, W, H, P, P],
    ending=[0, 0, 0, 0, Ending.FAILED, Ending.TRUNCATED, 0, 0, 0, 0],
    final_observation=np.array([[np.nan] * 4 + [13, 23] + [np.nan] * 4]).T,
)


@pytest.mark.parametrize("part", [1, 3, 10])
def test_rows_link_within_each_robot_and_episode_however_they_arrive(part):
    data = Transitions(LINE)
    for start in range(0, 10, part):
        data.add(TWO_ROBOTS[start : start + part])
        assert len(data.columns) == len(data)

    batch = data.gather(data.pool("any").since(0))

    assert batch.observation.numbers[:, 0].tolist() == [10, 20, 11, 21, 12, 22, 30]
    assert batch.next_observation.numbers[:, 0].tolist() == [11, 21, 12, 22, 13, 23, 31]
    assert batch.observation.numbers[batch.terminal, 0].tolist() == [12]
    assert batch.observation.numbers[batch.takeover, 0].tolist() == [11, 30]


def window_on(modes, start, ends):
    data = Transitions(LINE)
    data.add(rows(np.zeros(len(modes) + 1), np.zeros(len(modes) + 1), mode=[*modes, P]))
    return Window(data, start, start, np.array(ends))


def test_a_window_forgets_the_policys_steps_but_never_a_persons():
    picks = window_on([H, P, P, H, P, H], 2, [4, 6]).mixed(3000, 2, np.random.default_rng(0))

    assert set(picks[:, 1]) == {2, 4}
    # Half the updates see rows 0 and 3, and half see 0, 3 and 5.
    shares = np.bincount(picks[:, 0])[[0, 3, 5]] / 3000
    np.testing.assert_allclose(shares, [5 / 12, 5 / 12, 1 / 6], atol=0.03)


def test_a_round_without_one_kind_of_step_is_no_error():
    rng = np.random.default_rng(0)

    assert window_on([P, P], 0, [2]).mixed(4, 2, rng) is None
    assert set(window_on([H, H], 0, [2]).mixed(40, 2, rng).flat) == {0, 1}
    assert set(window_on([P, H, H], 1, [3]).mixed(40, 2, rng)[:, 1]) == {0}


def test_running_moments_equal_those_of_all_rows():
    observations, moments = np.random.default_rng(0).gamma(2, 5, (100, 3)), Moments.empty(3)
    for part in np.split(observations, [1, 30]):
        moments = moments.including(part)

    np.testing.assert_allclose(moments[1:], [observations.mean(0), observations.var(0)])
