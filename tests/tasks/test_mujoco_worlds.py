"""The three models and their rewards, against facts worked out by hand."""

import math

import mujoco
import numpy as np
import pytest

from fleetlearn.data.steps import Ending
from fleetlearn.tasks.mujoco.ant import Ant
from fleetlearn.tasks.mujoco.anymal import Anymal
from fleetlearn.tasks.mujoco.ball_balance import BallBalance
from fleetlearn.tasks.mujoco.simulation import Simulation
from fleetlearn.tasks.mujoco.world import State, body_axes

G = 9.81


def started(world, seed=0):
    simulation = Simulation(world, 1)
    simulation.reset([0], [seed])
    return simulation


def hold(simulation, steps, action=0.0):
    actions = np.full((1, simulation.world.action_size), action)
    return [simulation.step([0], actions) for _ in range(steps)][-1]


def sphere(radius):
    return 4 / 3 * math.pi * radius**3


def test_masses_follow_from_the_sizes_and_densities():
    ant, anymal, table = (Simulation(world(), 1).model for world in (Ant, Anymal, BallBalance))

    leg = 3 * sphere(0.08) + math.pi * 0.08**2 * 0.8 * math.sqrt(2)
    assert ant.body_mass.sum() == pytest.approx(5 * (sphere(0.25) + 4 * leg), rel=1e-3)
    assert Simulation(Ant(payload=2), 1).model.body_mass.sum() == pytest.approx(2.911, abs=1e-3)
    assert anymal.body_mass.sum() == pytest.approx(19.2 + 4 * (2.781 + 3.071 + 0.588))
    assert table.body("ball").mass == pytest.approx(200 * sphere(0.1))
    assert table.body("tray").mass == pytest.approx(100 * math.pi * 0.5**2 * 0.02)


def test_body_axes_agree_with_mujoco():
    quaternion, matrix = np.array([1.0, -2, 3, 4]) / math.sqrt(30), np.zeros(9)
    mujoco.mju_quat2Mat(matrix, quaternion)

    np.testing.assert_allclose(body_axes(quaternion[None])[0], matrix.reshape(3, 3).T, atol=1e-12)


def test_the_ball_falls_freely_and_is_rewarded_by_distance_and_speed():
    simulation = started(BallBalance())
    simulation.qpos[0, :3], simulation.qvel[0, :3] = (0, 0, 2), (0, 0, -5)

    outcome = hold(simulation, 10)

    height, speed = 2 - 5 * 0.1 - G * 0.1**2 / 2, 5 + G * 0.1
    np.testing.assert_allclose(
        outcome.observation[0, 6:12], [0, 0, height, 0, 0, -speed], atol=5e-3
    )
    assert outcome.reward[0] == pytest.approx(1 / (1 + height - 0.7) / (1 + speed), rel=5e-3)


def test_the_tray_stops_the_hardest_throw_and_its_hips_carry_the_weight():
    simulation = started(BallBalance())
    simulation.qpos[0, :3], simulation.qvel[0, :3] = (0, 0, 2), (0, 0, -5)

    observation = hold(simulation, 150).observation[0]

    tray_top = 0.36 * math.sqrt(2) + 0.06
    assert observation[8] == pytest.approx(tray_top + 0.1, abs=0.005)
    weight = G * (200 * sphere(0.1) + 100 * math.pi * 0.5**2 * 0.02)
    assert -20 * observation[14::4].sum() == pytest.approx(weight, rel=0.01)


def test_an_action_moves_a_knee_at_up_to_20_radians_a_second():
    simulation = started(BallBalance())
    simulation.qpos[0, 2] = 100

    hold(simulation, 2, action=7.0)

    np.testing.assert_allclose(hold(simulation, 30).observation[0, :3], 2 * 0.2, atol=0.005)


def test_the_ants_reward_by_hand():
    # Upright, turned 60° from the target, with one hip at its limit and every other joint midway.
    turn = [math.cos(math.pi / 6), 0, 0, math.sin(math.pi / 6)]
    qpos = np.array([[0, 0, 0.5, *turn, *np.radians([40, 65] + [0, 65] * 3)]])
    qvel, last_qpos = np.array([[3.0, 0, 0, 0, 0, 0] + [10] * 8]), qpos.copy()
    last_qpos[0, 0] = -3 / 60
    state = State(qpos, qvel, np.zeros((1, 24)), np.zeros((1, 0)), np.full((1, 8), -0.5), last_qpos)

    reading = Ant().read(state)

    costs = 0.005 * 8 * 0.25 + 0.05 * 8 * 0.5 * 2 + 0.1
    assert reading.reward[0] == pytest.approx(3 + 0.5 + 0.1 + 0.5 * 0.5 / 0.8 - costs)
    torso = [0.5, 1.5, -1.5 * math.sqrt(3), 0, 0, 0, 0, math.pi / 3, 0, -math.pi / 3, 1, 0.5]
    np.testing.assert_allclose(reading.observation[0, :12], torso, atol=1e-12)


def test_anymals_reward_by_hand():
    # Facing +y and moving along +y, which is forwards.
    qpos = np.array([[0, 0, 0.5, 0.5**0.5, 0, 0, 0.5**0.5] + [0] * 12])
    qvel, command = np.array([[0, 1.0, 0, 0, 0, 0.5] + [0] * 12]), np.array([[1.5, 0, 0]])

    def reward(torque):
        sensors = np.array([[torque] * 12 + [0] * 5])
        return Anymal().read(State(qpos, qvel, sensors, command, np.zeros((1, 12)), qpos)).reward[0]

    assert reward(20) == pytest.approx(1.5 / math.e - 0.000025 * 12 * 400)
    assert reward(80) == 0


def test_anymal_stands_in_its_stance_with_its_feet_where_the_drawing_puts_them():
    simulation = started(Anymal())
    data = mujoco.MjData(simulation.model)
    mujoco.mj_kinematics(simulation.model, data)

    outcome = hold(simulation, 150)

    foot = np.array([0.2999 + 0.0599 + 0.088, 0.104 + 0.0838 + 0.1003 + 0.013, 0.62 - 0.6])
    np.testing.assert_allclose(data.geom("LF_foot").xpos, foot)
    np.testing.assert_allclose(data.geom("RH_foot").xpos, foot * [-1, -1, 1])
    assert outcome.ending[0] == Ending.NONE
    np.testing.assert_allclose(outcome.observation[0, 6:9], [0, 0, -1], atol=0.05)


@pytest.mark.parametrize(
    ("world", "pose", "last_reward"),
    [
        (BallBalance(), [0.7, 0, 1, 1, 0, 0, 0], None),
        (Ant(), [0, 0, 0.5, 0, 1, 0, 0], -2),
        (Anymal(), [0, 0, 0.5, 0, 1, 0, 0], None),
    ],
    ids=["ball beside the tray", "ant on its back", "anymal on its back"],
)
def test_a_fall_is_a_failure(world, pose, last_reward):
    simulation = started(world)
    simulation.qpos[0, :7], simulation.qvel[0] = pose, 0

    outcomes = [hold(simulation, 1) for _ in range(60)]

    first = next(outcome for outcome in outcomes if outcome.ending[0] != Ending.NONE)
    assert first is not outcomes[0]
    assert (first.ending[0], first.success[0], first.cost[0]) == (Ending.FAILED, 0, 1)
    assert last_reward in (None, first.reward[0])


@pytest.mark.usefixtures("in_own_folder")  # MuJoCo writes its warning to a file there.
def test_a_simulation_that_blows_up_is_a_failure_and_not_a_fresh_start():
    simulation = started(Ant())
    hold(simulation, 5)
    simulation.qvel[0] = 1e12

    outcome = hold(simulation, 1)

    assert (outcome.ending[0], outcome.reward[0]) == (Ending.FAILED, 0)
