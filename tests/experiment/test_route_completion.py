import gymnasium as gym
import numpy as np
import pytest

import fleetlearn as fl
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.trials import open_trials
from fleetlearn.progress import Progress
from fleetlearn.supervisors.supervisor import resolve_supervisor


class Stages(gym.Env):
    """Trial i lasts i + 1 steps, and reports what `report` makes of the steps taken and left."""

    observation_space = action_space = gym.spaces.Box(-1.0, 1.0, (1,))

    def __init__(self, report):
        self.report = report

    def reset(self, *, seed=None, options=None):
        self.taken, self.left = 0, seed + 1
        return np.zeros(1), {}

    def step(self, action):
        self.taken, self.left = self.taken + 1, self.left - 1
        info = {"route_completion": self.report(self.taken, self.left)}
        return np.zeros(1), 0.0, not self.left, False, info


def try_five(report):
    task = fl.Task(name="stages", make_env=lambda: Stages(report), numbered_trials=True)
    with open_trials(task, 2) as trials:
        people = [resolve_supervisor(lambda _: 0.0)]
        return trials.run(people, episodes=5, seed=0, progress=Progress(quiet=True))


@pytest.mark.parametrize(
    ("report", "mean"),
    [
        (lambda taken, left: taken / 10, 0.3),
        (lambda taken, left: 0.9 if left else taken / 10, 0.3),
        (lambda taken, left: taken / 10 if left else None, 0.2),
    ],
    ids=["forward", "falling back", "silent at the end"],
)
def test_a_trial_scores_the_last_route_completion_that_it_reported(report, mean):
    scores = try_five(report)

    low, high = scores["route_completion_interval"]
    assert low < scores["route_completion"] == pytest.approx(mean)
    assert high > mean


def test_a_task_without_routes_has_no_such_score():
    assert "route_completion" not in try_five(lambda taken, left: None)


def test_a_route_completion_must_be_a_number():
    with pytest.raises(FleetlearnError, match="route_completion is 'half'"):
        try_five(lambda taken, left: "half")
