"""The MuJoCo worlds as batches of robots, as Gymnasium environments, and as tasks."""

import os
import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.tasks.mujoco.env import MujocoEnv
from fleetlearn.tasks.mujoco.simulation import Simulation
from fleetlearn.tasks.mujoco.world import Shoves
from fleetlearn.tasks.mujoco.worlds import WORLDS
from fleetlearn.tasks.registry import resolve_task

PLAIN = ["ball-balance", "ant", "anymal"]


def python(code, **variables):
    unset = ("MUJOCO_GL", "PYOPENGL_PLATFORM", "DISPLAY", "WAYLAND_DISPLAY")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True)


@pytest.mark.parametrize("shift", ["", "Shifted"])
@pytest.mark.parametrize(
    ("name", "sizes", "dt"),
    [("BallBalance", (24, 3), 0.01), ("Ant", (60, 8), 1 / 60), ("Anymal", (48, 12), 0.02)],
)
@pytest.mark.filterwarnings("ignore:.*infinity")
def test_the_registered_environments_pass_gymnasiums_check(name, shift, sizes, dt):
    env = gym.make(f"fleetlearn/{name}{shift}-v0").unwrapped

    check_env(env, skip_render_check=True)  # That takes OpenGL, and has its own test.

    assert (*env.observation_space.shape, *env.action_space.shape, env.dt) == (*sizes, dt)


@pytest.mark.parametrize("name", PLAIN)
def test_an_episode_is_the_same_bit_for_bit_whatever_the_other_robots_do(name):
    world = replace(WORLDS[name], shoves=Shoves(speed=0.5, spin=1, every=10))
    rng, alone, fleet = np.random.default_rng(0), MujocoEnv(world), Simulation(world, 20)
    fleet.reset(range(20), range(20))
    fleet.step(range(20), rng.uniform(-1, 1, (20, world.action_size)))  # To be forgotten.

    assert np.array_equal(fleet.reset([11, 7], [1, 99])[1], alone.reset(seed=99)[0])
    for _ in range(150):
        some = rng.permutation(20)[: rng.integers(1, 21)].tolist()
        actions = rng.uniform(-0.3, 0.3, (len(some), world.action_size))
        outcome = fleet.step(some, actions)
        if 7 in some:
            row = some.index(7)
            observation, reward, *_ = alone.step(actions[row])
            assert np.array_equal(outcome.observation[row], observation)
            assert outcome.reward[row] == reward
        elif len(some) < 5:
            fleet.reset(some, some)
    assert np.array_equal(fleet.qpos[7], alone.simulation.qpos[0])


def test_reaching_the_time_limit_is_the_success():
    env = MujocoEnv(replace(WORLDS["anymal"], episode_steps=3))
    env.reset(seed=0)

    results = [env.step(np.zeros(12)) for _ in range(3)]

    verdicts = [(fell, late, info["is_success"]) for _, _, fell, late, info in results]
    assert verdicts == [(False, False, False)] * 2 + [(False, True, True)]


@pytest.mark.parametrize("name", PLAIN)
def test_a_shifted_task_changes_after_the_demonstrations(name):
    plain, shifted = resolve_task(name), resolve_task(f"{name}-shifted")

    def episode(make_env):
        robots = shifted.open_robots(1, make_env)
        seen = [robots.reset([0], [0])]
        for _ in range(310):
            seen.append(robots.step([0], plain.supervisors[0](seen[-1])).observation)
        return np.array(seen)

    usual = episode(plain.make_env)
    assert np.array_equal(episode(shifted.make_demonstration_env), usual)
    assert not np.array_equal(episode(shifted.make_env), usual)


def test_a_wrapped_environment_is_stepped_through_its_wrapper():
    def make_env():
        return gym.wrappers.TransformReward(MujocoEnv("ant"), lambda _: 7.0)

    robots = resolve_task("ant").open_robots(2, make_env)
    robots.reset([1], [0])

    assert isinstance(robots, GymRobots)
    assert robots.step([1], np.zeros((1, 8))).reward[0] == 7


@pytest.mark.parametrize(
    ("action", "fault"), [(np.zeros(3), "has shape"), (np.full(8, np.nan), "is not finite")]
)
def test_a_bad_action_is_refused(action, fault):
    env = MujocoEnv("ant")
    env.reset(seed=0)

    with pytest.raises(FleetlearnError, match=fault):
        env.step(action)


def test_without_the_extra_a_run_ends_with_the_install_command(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)

    result = cli("run", task="ant", out="run")

    assert result.error == (
        "fleetlearn: MuJoCo is not installed. Run: pip install 'fleetlearn[mujoco]'\n"
    )


def test_the_registry_loads_no_mujoco():
    result = python("import sys, fleetlearn.tasks.registry; sys.exit('mujoco' in sys.modules)")

    assert result.returncode == 0, result.stderr


def test_each_world_draws_its_robot_and_passes_gymnasiums_render_check():
    code = """
import gymnasium as gym
from gymnasium.utils.env_checker import check_env

for name in "BallBalance", "Ant", "Anymal":
    env = gym.make(f"fleetlearn.tasks.mujoco:fleetlearn/{name}-v0", render_mode="rgb_array")
    if name == "Ant":  # Once is enough, as each check opens OpenGL several times.
        check_env(env.unwrapped)
    env.reset(seed=0)
    for _ in range(25):
        env.step(0 * env.action_space.sample())
    picture = env.render().astype(int)
    assert (picture[..., 0] > picture[..., 2] + 60).sum() > 200, f"nothing red in {name}"
    env.close()
"""
    result = python(code, MUJOCO_GL="osmesa")

    assert result.returncode == 0, f"This needs OSMesa (apt install libosmesa6).\n{result.stderr}"


@pytest.mark.parametrize("variables", [{}, {"MUJOCO_GL": "crayons"}])
def test_without_opengl_the_error_says_how_to_get_it(variables):
    code = """
from fleetlearn.tasks.mujoco.env import MujocoEnv
env = MujocoEnv("ant", render_mode="rgb_array")
env.reset()
assert env.simulation.picture(0) is None  # A fleet goes on without.
env.render()
"""
    error = python(code, **variables).stderr

    assert "MUJOCO_GL=osmesa" in error.partition("FleetlearnError: ")[2]
