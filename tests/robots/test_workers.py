import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import cloudpickle
import gymnasium as gym
import numpy as np
import pytest

from fleetlearn.data.steps import Ending
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.gym_robots import GymRobots
from fleetlearn.robots.workers import WorkerRobots

# Workers cannot import a test module by the name that pytest gives it.
cloudpickle.register_pickle_by_value(sys.modules[__name__])

CRASH, RAISE, NAN, MEET = 5.0, 6.0, 7.0, 8.0
FORWARD = np.array([[0.1], [0.2]], np.float32)


class Walk(gym.Env):
    """A random walk, which some actions make misbehave."""

    dt = 0.25
    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,))
    action_space = gym.spaces.Box(-10.0, 10.0, (1,))

    def __init__(self, folder=None):
        self.folder = folder

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed or None)  # so seed 0 does not repeat
        self.place = self.np_random.normal(size=1)
        return self.place, {}

    def step(self, action):
        if action == CRASH:
            os._exit(3)
        if action == RAISE:
            raise ValueError("flat tyre")
        if action == MEET:
            (self.folder / str(os.getpid())).touch()
            while len(list(self.folder.iterdir())) < 2:
                time.sleep(0.01)
        self.place = self.place + action + self.np_random.normal(size=1)
        return self.place, np.nan if action == NAN else self.place[0], False, False, {"cost": 1}

    def true_state(self):
        return {"pid": os.getpid(), "place": self.place[0], "jax": "jax" in sys.modules}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("meeting")
    with closing(WorkerRobots(lambda: Walk(folder), 2, patience_seconds=20)) as robots:
        yield robots


@pytest.fixture
def pair(shared):
    """Workers, and the same robots in this process."""
    local = GymRobots(Walk, 2)
    np.testing.assert_array_equal(shared.reset([1, 0], [11, 12]), local.reset([1, 0], [11, 12]))
    return shared, local


def assert_same_steps(workers, local, robots=(0, 1)):
    actions = FORWARD[: len(robots)]
    for _ in range(3):
        np.testing.assert_equal(
            asdict(workers.step(robots, actions)), asdict(local.step(robots, actions))
        )


def pid_of(workers, robot):
    return workers.show(robot)[1]["pid"]


def is_running(pid):
    try:
        os.kill(pid, 0)
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except ProcessLookupError, FileNotFoundError:
        return False


def test_workers_match_robots_in_this_process(pair):
    workers, local = pair
    assert_same_steps(workers, local)
    assert_same_steps(workers, local, robots=[1])

    observation, state = workers.show(1)
    assert observation == state["place"] == local.show(1)[0]
    assert not state["jax"]
    assert (workers.spaces, workers.step_seconds) == (local.spaces, 0.25)


def test_robots_step_at_the_same_time(pair):
    # Each step returns only once the other robot's has begun.
    outcome = pair[0].step([0, 1], np.full((2, 1), MEET))

    assert outcome.ending.tolist() == [Ending.NONE] * 2


@pytest.mark.parametrize(
    ("action", "message"), [(RAISE, "robot 1 raised ValueError: flat"), (NAN, "Robot 1, 1 steps")]
)
def test_an_error_names_its_robot_and_leaves_the_others_in_step(pair, action, message):
    workers, local = pair
    with pytest.raises(FleetlearnError, match=message):
        workers.step([1, 0], np.array([[action], [0.5]]))

    local.step([0], np.array([[0.5]]))
    assert_same_steps(workers, local, robots=[0])


def test_a_worker_ignores_ctrl_c(pair):
    before = pid_of(pair[0], 0)
    os.kill(before, signal.SIGINT)

    assert_same_steps(*pair)
    assert pid_of(pair[0], 0) == before


def test_a_killed_worker_is_replaced_and_no_result_changes(pair, caplog):
    assert_same_steps(*pair)
    os.kill(pid_of(pair[0], 1), signal.SIGKILL)

    assert_same_steps(*pair)
    assert "robot 1 died with exit code -9" in caplog.text


def test_a_second_death_truncates_only_that_episode(pair):
    workers, local = pair
    last_seen = workers.show(0)[0].astype(np.float32)

    outcome = workers.step([0, 1], np.array([[CRASH], [0.5]]))

    assert outcome.ending.tolist() == [Ending.TRUNCATED, Ending.NONE]
    assert (outcome.observation[0], outcome.reward[0]) == (last_seen, 0)
    local.step([1], np.array([[0.5]]))
    assert workers.reset([0], [13]) == local.reset([0], [13])
    assert_same_steps(workers, local)


def test_an_episode_that_does_not_repeat_is_truncated(shared):
    shared.reset([0], [0])
    os.kill(pid_of(shared, 0), signal.SIGKILL)

    assert shared.step([0], FORWARD[:1]).ending == Ending.TRUNCATED


def test_a_hung_worker_is_replaced_and_closing_leaves_none():
    local = GymRobots(Walk, 1)
    with closing(WorkerRobots(Walk, 1, patience_seconds=1)) as workers:
        assert workers.reset([0], [1]) == local.reset([0], [1])
        hung = pid_of(workers, 0)
        os.kill(hung, signal.SIGSTOP)
        assert_same_steps(workers, local, robots=[0])

    assert not is_running(hung)
    assert not is_running(pid_of(workers, 0))


def test_a_bad_factory_is_explained():
    lock = threading.Lock()
    with pytest.raises(FleetlearnError, match="cannot be sent to a worker"):
        WorkerRobots(lambda: Walk(lock), 1)
    with pytest.raises(FleetlearnError, match="factory raised ZeroDivisionError"):
        WorkerRobots(lambda: 1 / 0, 1)


SCRIPT = """
import os, time
import gymnasium as gym, numpy as np
from fleetlearn.robots.workers import WorkerRobots

class Stuck(gym.Env):
    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))
    def reset(self, *, seed=None, options=None):
        return np.zeros(1), {}
    def step(self, action):
        print(os.getpid(), flush=True)
        time.sleep(60)

robots = WorkerRobots(Stuck, 1)
robots.reset([0], [0])
print(robots.show(0)[1], flush=True)
robots.step([0], np.zeros((1, 1)))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_script_needs_no_guard_and_its_busy_worker_dies_with_it(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as parent:
        state, worker = parent.stdout.readline(), int(parent.stdout.readline())
        assert is_running(worker)
        parent.kill()

    deadline = time.monotonic() + 20
    while is_running(worker) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not is_running(worker)
    assert state == "None\n"
