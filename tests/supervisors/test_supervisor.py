import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.spaces import Spaces
from fleetlearn.supervisors.supervisor import Scene, resolve_supervisor

SPACES = Spaces(Box(-1, 1, (2,)), Box(-2, 3, (2,)))


def scene(**changes):
    usual = {"observation": np.array([0.5, -1]), "env": None, "robot": 0, "episode": 0, "step": 0}
    return Scene(**usual | {"episode_seed": 0} | changes)


def test_a_callable_is_given_the_observation():
    action = resolve_supervisor(lambda observation: 2 * observation).ask(scene(), SPACES)

    assert action.tolist() == [1, -2]


def test_an_adviser_may_read_the_simulator():
    class Peeking:
        def advise(self, scene):
            return scene.env["goal"]

    action = resolve_supervisor(Peeking()).ask(scene(env={"goal": (1, 2)}), SPACES)

    assert action.tolist() == [1, 2]


def test_a_supervisor_is_found_by_name():
    supervisor = resolve_supervisor("numpy:negative")

    assert supervisor.name == "numpy:negative"
    assert supervisor.ask(scene(), SPACES).tolist() == [-0.5, 1]


def test_an_action_out_of_bounds_is_clipped():
    assert resolve_supervisor(lambda _: [9, -9]).ask(scene(), SPACES).tolist() == [3, -2]


def test_randomness_depends_on_the_episode_and_the_step_alone():
    assert scene(step=3).rng.random() == scene(step=3, robot=5).rng.random()
    others = scene(step=3), scene(step=4), scene(step=3, episode_seed=1)
    assert len({other.rng.random() for other in others}) == 3


@pytest.mark.parametrize("choice", [3, -1, 0.5, [0, 1], None, "left"])
def test_a_choice_that_does_not_exist_is_refused(choice):
    with pytest.raises(FleetlearnError, match="The action of the supervisor"):
        resolve_supervisor(lambda _: choice).ask(scene(), Spaces(SPACES.observation, Discrete(3)))


def test_an_exception_is_kept_as_the_cause_and_its_line_is_named():
    with pytest.raises(FleetlearnError, match=r"test_supervisor\.py, line \d+") as caught:
        resolve_supervisor(lambda _: 1 / 0).ask(scene(), SPACES)

    assert isinstance(caught.value.__cause__, ZeroDivisionError)


@pytest.mark.parametrize(("given", "complaint"), [(dict, "Give an instance"), (3, "a callable")])
def test_what_cannot_supervise_is_refused(given, complaint):
    with pytest.raises(FleetlearnError, match=complaint):
        resolve_supervisor(given)
