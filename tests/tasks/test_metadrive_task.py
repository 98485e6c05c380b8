import gymnasium as gym
import numpy as np
import pytest
from tiny_runs import BC, read_log, shrink

import fleetlearn as fl
from fleetlearn.supervisors.supervisor import Scene
from fleetlearn.tasks.metadrive.driver import Driver
from fleetlearn.tasks.metadrive.state import SIGHT, CarState

OPEN_ROAD = CarState(
    **dict.fromkeys(CarState._fields, 0.0)
    | {name: SIGHT for name in CarState._fields if name.endswith("gap")}
    | {"speed": 30 / 3.6, "edge_distance": 5.25, "lane_width": 3.5, "lane": 1.0}
)
BLOCKED = OPEN_ROAD._replace(lane_gap=20.0, left_gap=35.0, right_gap=30.0)


@pytest.mark.parametrize(
    ("state", "action", "objects"),
    [
        (OPEN_ROAD, [0.15, -0.3], False),
        (OPEN_ROAD, [0.3, 0], True),
        (OPEN_ROAD._replace(edge_distance=0.8), [0.15, 0], True),
        (OPEN_ROAD._replace(speed=0.0, path_gap=5.8), [0, -0.1], True),
        (BLOCKED, [0.34, 0], False),
        (BLOCKED, [-0.34, 0], False),
        (BLOCKED, [0, 0], True),
        (BLOCKED._replace(right_rear_gap=0.0), [-0.34, 0], True),
    ],
)
def test_the_driver_objects_to_mistakes_but_not_to_passing_on_the_other_side(
    state, action, objects
):
    scene = Scene(observation=None, env=state, robot=0, episode=0, step=0, episode_seed=0)

    assert Driver().objects(scene, np.array(action)) == objects


def test_faithdail_drives_in_workers_and_its_report_shows_the_takeovers(tmp_path):
    sizes = {"robots": 2, "humans": 2, "steps": 520, "eval_episodes": 1}
    method = shrink(fl.METHODS["faithdail"])

    summary = fl.run(task="metadrive", method=method, **sizes, out=tmp_path, quiet=True).summary

    log = read_log(tmp_path)
    assert 0 < summary["human_steps"] == (log["mode"] == "human").sum() < len(log) == 1040
    # The untrained policy errs from the start, and a person needs 0.3 s to react.
    assert log[log["mode"] == "human"]["tick"].min() == 3
    page = (tmp_path / "report.html").read_text()
    assert "How often supervisors took over" in page
    assert "Training episodes from above" in page


class Numbered(gym.Env):
    """Pays its seed in its one step, and costs something if that is odd."""

    observation_space = action_space = gym.spaces.Box(-1.0, 1.0, (1,))

    def reset(self, *, seed=None, options=None):
        self.number = seed
        return np.zeros(1), {}

    def step(self, action):
        return np.zeros(1), self.number, True, False, {"is_success": True, "cost": self.number % 2}


def test_numbered_trials_take_each_held_out_case_once(tmp_path, without_report):
    def make_training_env():
        return gym.wrappers.TransformReward(Numbered(), lambda _: -1.0)

    task = fl.Task(
        name="cases",
        make_env=make_training_env,
        make_trial_env=Numbered,
        numbered_trials=True,
        supervisors=[lambda _: 0.0],
    )

    summary = fl.run(
        task=task, method=BC, robots=3, steps=0, demonstration_steps=7, out=tmp_path, quiet=True
    ).summary

    assert summary["demonstration_steps"] == 7
    assert summary["autonomous"]["mean_return"] == np.mean(range(100))
    assert summary["autonomous"]["clean_success_rate"] == 0.5
