import subprocess
import sys
from contextlib import closing
from functools import partial
from importlib import metadata

import numpy as np
import pytest
from matplotlib.path import Path as Polygon

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.workers import WorkerRobots
from fleetlearn.supervisors.supervisor import Scene
from fleetlearn.tasks.metadrive.driver import Driver
from fleetlearn.tasks.metadrive.state import SIGHT, CarState
from fleetlearn.tasks.metadrive.world import TUNING_MAPS, Road, lane_outlines

SEED = 9
OPEN_ROAD = CarState(0, 0, 0, 30 / 3.6, 5.25, 0, 0, 3.5, 1, 0, *[SIGHT] * 7, 0)

PLAIN = """
import sys, types
import numpy as np
sys.modules["cv2"] = types.ModuleType("cv2")
from metadrive.engine.base_engine import BaseEngine
from metadrive.envs.safe_metadrive_env import SafeMetaDriveEnv

class Plain(SafeMetaDriveEnv):
    def _is_out_of_road(self, car):
        return not car.on_lane or car.crash_sidewalk or car.out_of_route

BaseEngine.try_pull_asset = lambda self: None
env = Plain(dict(traffic_density=0.06, out_of_route_done=True, horizon=1500, start_seed=2000,
                 num_scenarios=100, force_destroy=True, store_map=False))
env.reset(seed=int(sys.argv[1]))
rows = []
for action in np.load("actions.npy").tolist():
    seen, reward, ended, _, info = env.step(action)
    rows.append([*seen, info["step_reward"], ended, reward, info["cost"]])
np.save("rows.npy", np.array(rows, float))
env.close()
"""


@pytest.fixture
def road():
    with closing(Road(TUNING_MAPS)) as road:
        yield road


def drive(road, seed, choose):
    """Return an episode's actions, a row of results for each, and its last info."""
    road.reset(seed=seed)
    actions, rows, over = [], [], False
    while not over:
        actions.append(np.float32(choose(len(actions), road.true_state())))
        seen, reward, ended, cut, info = road.step(actions[-1])
        rows.append([*seen, reward, ended, info["training_reward"], info["cost"]])
        over = ended or cut
    return np.array(actions), np.array(rows, float), info


def recklessly(step, state):
    """Run into whatever is in the lane, and in the end leave the road."""
    blind = state._replace(lane_gap=SIGHT, path_gap=SIGHT, crossing_gap=SIGHT)
    return Driver().drive(blind) if step < 250 else [-0.5, 1.0]


def scene_of(observation, env):
    return Scene(observation=observation, env=env, robot=0, episode=0, step=0, episode_seed=0)


def test_a_crash_goes_exactly_as_in_plain_metadrive_whatever_ran_before(road, tmp_path):
    drive(road, SEED + 1, lambda *_: [0.02, 1.0])
    actions, rows, info = drive(road, SEED + 700, recklessly)

    np.save(tmp_path / "actions.npy", actions)
    command = [sys.executable, "-c", PLAIN, str(TUNING_MAPS + SEED)]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    np.testing.assert_array_equal(rows, np.load(tmp_path / "rows.npy"))
    assert rows[:-1, -1].sum() > 0
    assert 0 < info.pop("route_completion") < 1
    assert info == {"training_reward": -5.0, "cost": 1.0, "is_success": False}


def test_a_program_that_leaves_a_road_open_exits_cleanly():
    program = f"from {Road.__module__} import Road; road = Road(0); road.reset(seed=0)"

    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_driver_arrives_unharmed_and_stays_within_the_outlines(road):
    places = []

    def carefully(step, state):
        places.append((state.x, state.y))
        if step == 5:  # in mid-episode, which this must not disturb
            outlines.extend(lane_outlines(TUNING_MAPS + SEED))
        return Driver().advise(scene_of(None, road))

    outlines = []
    _, rows, info = drive(road, SEED, carefully)

    assert info == {"training_reward": 10.0, "cost": 0.0, "is_success": True, "route_completion": 1}
    assert rows[:, -1].sum() == 0
    inside = np.any([Polygon(outline).contains_points(places) for outline in outlines], axis=0)
    assert inside.mean() > 0.99  # the outlines of neighbouring bends leave slivers


def test_a_worker_drives_quietly_with_no_jax_opencv_or_network(road, tmp_path, monkeypatch, capfd):
    for name in ("cv2", "jax"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('libGL.so.1: no such file')")
    monkeypatch.syspath_prepend(tmp_path)

    def offline(make_env):
        def refuse(event, _):
            assert event not in ("socket.connect", "socket.getaddrinfo", "urllib.Request")

        sys.addaudithook(refuse)
        return make_env()

    with closing(WorkerRobots(partial(offline, partial(Road, TUNING_MAPS)), 1)) as robots:
        robots.reset([0], [SEED])
        road.reset(seed=SEED)
        for _ in range(10):
            action = Driver().advise(scene_of(*robots.show(0)))
            assert (robots.step([0], action[None]).observation == road.step(action)[0]).all()

        assert robots.show(0)[1] == road.true_state()
        assert robots.step_seconds == 0.1
    assert capfd.readouterr() == ("", "")


def test_a_road_says_when_another_took_the_engine(road):
    road.reset(seed=SEED)
    with closing(Road(TUNING_MAPS)) as other:
        other.reset(seed=SEED)
        with pytest.raises(FleetlearnError, match="only one at a time"):
            road.step(np.zeros(2))


@pytest.mark.parametrize(("found", "cause"), [(None, "too new"), ("0.2.6", "0.2.6 is installed")])
def test_a_missing_or_wrong_metadrive_comes_with_the_command(monkeypatch, found, cause):
    def version(name):
        if found is None:
            raise metadata.PackageNotFoundError(name)
        return found

    monkeypatch.setattr(metadata, "version", version)
    with pytest.raises(FleetlearnError, match=rf"{cause}.* pip install 'fleetlearn\[metadrive\]'"):
        Road(TUNING_MAPS)


def test_the_driver_passes_on_the_free_side_and_brakes_when_boxed_in():
    blocked = OPEN_ROAD._replace(path_gap=12.0, lane_gap=12.0)

    np.testing.assert_allclose(Driver().drive(OPEN_ROAD), 0, atol=1e-6)
    assert Driver().drive(blocked._replace(right_gap=0.0))[0] > 0
    assert Driver().drive(blocked._replace(left_rear_gap=0.0))[0] < 0
    steering, throttle = Driver().drive(blocked._replace(left_gap=0.0, right_gap=0.0))
    assert steering == 0
    assert throttle < 0
