"""Push-T (Florence et al., 2021; Chi et al., 2023), as `gym-pusht` simulates it."""

import warnings

import gymnasium as gym
import numpy as np

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.controls import Axis, Controls
from fleetlearn.robots.inputs import DOWN, LEFT, RIGHT, UP
from fleetlearn.tasks.headless import import_headless, install_command
from fleetlearn.tasks.task import Task


class PushT(gym.Wrapper):
    """Observes the pusher's place and the block's pose. An action is where the pusher should go."""

    handover_speed = 400.0

    def __init__(self) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                import_headless("gym_pusht.envs")
        except ImportError as error:
            install = install_command("pusht", "gym-pusht==0.1.8")
            raise FleetlearnError(f"Push-T cannot load: {error}. Run: {install}") from error
        super().__init__(gym.make("gym_pusht/PushT-v0", obs_type="state", disable_env_checker=True))

    @property
    def position(self) -> np.ndarray:
        return np.array(self.get_wrapper_attr("agent").position, np.float32)


TASK = Task(
    name="pusht",
    make_env=PushT,
    replayable=True,
    controls=Controls(
        axes=(
            Axis(entry=0, name="x", less=LEFT, more=RIGHT),
            Axis(entry=1, name="y", less=UP, more=DOWN),
        ),
        hz=10,
        hint="Push the grey T onto the green one.",
    ),
)
