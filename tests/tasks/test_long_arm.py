import numpy as np
import pytest

from fleetlearn.tasks.long_arm import JOINTS, TASK, LongArm, links_of


def test_an_even_bend_of_one_turn_closes_the_arm():
    assert abs(links_of(np.full(JOINTS, 2 * np.pi / JOINTS)).sum()) == pytest.approx(0, abs=1e-12)


def test_both_supervisors_arrive_in_their_own_way_and_use_every_joint():
    env, actions, bends = LongArm(), [], []
    for seed in range(20):
        for supervisor in TASK.supervisors:
            result = (env.reset(seed=seed)[0], 0.0, False, False)
            while not any(result[2:4]):
                actions.append(supervisor(result[0]))
                result = env.step(actions[-1])
            assert result[1] == 1
            bends.append(result[0][:JOINTS].sum())

    assert (np.diff(np.reshape(bends, (-1, 2))) < 0).all()
    assert np.linalg.matrix_rank(np.cov(np.transpose(actions)), rtol=1e-4) == JOINTS
