"""Labels made up for a test, and the policies that learn from them."""

import gymnasium as gym
import numpy as np

from fleetlearn.data.steps import NOBODY, UNREPORTED, Mode, Steps
from fleetlearn.policies.version import noise_for
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces

LINE = Spaces(gym.spaces.Box(-10, 10, (1,)), gym.spaces.Box(-1, 1, (1,)))
QUIET = Progress(quiet=True)


def rows(observations, actions, **columns):
    """Return steps of one robot, which by default a supervisor drove."""
    count = len(actions)
    observations, actions = (np.float32(a).reshape(count, -1) for a in (observations, actions))
    scalars = {
        **dict.fromkeys(["robot", "episode", "ending", "policy_version", "controller"], 0),
        **dict.fromkeys(["time", "uncertainty", "threshold", "reward", "cost"], 0.0),
        "step": np.arange(count),
        "tick": np.arange(count),
        "mode": Mode.HUMAN,
        "watcher": NOBODY,
        "success": UNREPORTED,
    }
    vectors = {"proposed_action": actions, "final_observation": observations * np.nan}
    return Steps(
        observation=observations,
        action=actions,
        **{name: np.broadcast_to(columns.get(name, v), count) for name, v in scalars.items()},
        **{name: np.float32(columns.get(name, v)).reshape(v.shape) for name, v in vectors.items()},
    )


def fork(count=2000, seed=0):
    """Left of 0 the action is -0.2. Right of 0 it is +0.7 or -0.7, with equal chance."""
    rng = np.random.default_rng(seed)
    states = rng.uniform(-1, 1, count)
    actions = np.where(states < 0, -0.2, rng.choice([-0.7, 0.7], count))
    return rows(states, actions + rng.normal(0, 0.05, count))


def start(method, spaces=LINE, seed=0):
    return method.schedule.start(method.policy, method.objective, spaces, seed)


def teach(method, steps, spaces=LINE, seed=0):
    learner = start(method, spaces, seed)
    learner.add(steps)
    learner.train(0, QUIET)
    return learner


def decide(version, states, previous=np.nan):
    """Return the actions and the uncertainties at these states of the line."""
    states = np.float32(states).reshape(-1, 1)
    noise = noise_for(np.arange(len(states)), np.zeros(len(states)))
    actions, uncertainties = version.decide(states, np.full_like(states, previous), noise)
    return actions[:, 0], uncertainties
