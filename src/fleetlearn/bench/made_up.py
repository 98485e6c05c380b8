"""Robots that cost next to nothing to simulate, so that a timing shows fleetlearn's own cost."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from gymnasium.spaces import Box, Dict
from jaxtyping import Float

from fleetlearn.data.steps import Ending
from fleetlearn.experiment.taskless import stand_in
from fleetlearn.robots.batch import Outcome
from fleetlearn.robots.spaces import Spaces
from fleetlearn.tasks.task import Task

_SHORTEST_EPISODE, _LONGEST_EPISODE = 100, 300
_EPISODES_FOR_A_FAILURE = 10
_NUMBERS = 2**22
"""So many are drawn once, and shown again and again. No page of the log holds one twice."""
_BLOTCH = 8


class MadeUpRobots:
    """Each episode shows random observations, which follow from its seed and not its actions."""

    step_seconds = 0.05

    def __init__(self, spaces: Spaces, _: object, count: int) -> None:
        self.spaces, self._sights = spaces, _draw_observations(spaces)
        self._seeds, self._ages = np.zeros((2, count), np.int64)

    def reset(self, robots: Sequence[int], seeds: Sequence[int]) -> Float[np.ndarray, "robots obs"]:
        self._seeds[robots], self._ages[robots] = seeds, 0
        return self._observe(np.asarray(robots))

    def step(self, robots: Sequence[int], actions: Float[np.ndarray, "robots act"]) -> Outcome:
        rows = np.asarray(robots)
        self._ages[rows] += 1
        outcome = Outcome.uneventful(self._observe(rows), self.spaces.action_size)
        luck, extra = np.divmod(self._seeds[rows], _LONGEST_EPISODE - _SHORTEST_EPISODE)
        over = self._ages[rows] >= _SHORTEST_EPISODE + extra
        won = luck[over] % _EPISODES_FOR_A_FAILURE > 0
        outcome.reward[over] = outcome.success[over] = won
        outcome.ending[over] = np.where(won, Ending.TERMINATED, Ending.FAILED)
        return outcome

    def show(self, robot: int) -> tuple[None, None]:
        return None, None

    def picture(self, robot: int) -> None:
        return None

    def close(self) -> None:
        pass

    def _observe(self, rows: np.ndarray) -> Float[np.ndarray, "robots obs"]:
        return self._sights[(self._seeds[rows] + self._ages[rows]) % len(self._sights)]


def _draw_observations(spaces: Spaces) -> Float[np.ndarray, "rows obs"]:
    rng, count = np.random.default_rng(0), _NUMBERS // spaces.observation_size
    parts: list[np.ndarray] = [rng.uniform(-1, 1, (count, spaces.vector_size))]
    for height, width, channels in spaces.cameras:
        # Blotches with a little grain compress about as well as a real camera's pictures.
        coarse = rng.integers(252, size=(count, height // _BLOTCH, width // _BLOTCH, channels))
        smooth = coarse.repeat(_BLOTCH, axis=1).repeat(_BLOTCH, axis=2)
        parts.append((smooth + rng.integers(4, size=smooth.shape)).reshape(count, -1))
    return np.hstack(parts, dtype=np.float32)


def _keep_steady(action_size: int, _: object) -> Float[np.ndarray, " act"]:
    return np.linspace(-0.5, 0.5, action_size, dtype=np.float32)


def _task(name: str, observation: Box | Dict, action_size: int) -> Task:
    spaces = Spaces(observation, Box(-1, 1, (action_size,)))
    return Task(
        name=f"made-up-{name}",
        make_env=stand_in(spaces).make_env,
        batch=partial(MadeUpRobots, spaces),
        supervisors=[partial(_keep_steady, action_size)],
        protocol={"demonstrations": 1, "eval_episodes": 1, "curve_episodes": 0},
        replayable=True,
    )


ARM = _task("arm", Box(-1, 1, (16,)), 4)
WALKER = _task("walker", Box(-1, 1, (60,)), 8)
WATCHER = _task(
    "watcher", Dict(joints=Box(-1, 1, (16,)), camera=Box(0, 255, (224, 224, 3), np.uint8)), 4
)
