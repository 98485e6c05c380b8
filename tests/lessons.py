"""Labels made up for a test, and the policies that learn from them."""

import gymnasium as gym
import numpy as np

from fleetlearn.data.steps import Steps
from fleetlearn.policies.version import noise_for
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces

LINE = Spaces(gym.spaces.Box(-10, 10, (1,)), gym.spaces.Box(-1, 1, (1,)))
QUIET = Progress(quiet=True)
rows = Steps.of_one_robot


def fork(count=2000, seed=0):
    """Left of 0 the action is -0.2. Right of 0 it is +0.7 or -0.7, with equal chance."""
    rng = np.random.default_rng(seed)
    states = rng.uniform(-1, 1, count)
    actions = np.where(states < 0, -0.2, rng.choice([-0.7, 0.7], count))
    return rows(states, actions + rng.normal(0, 0.05, count))


def start(method, spaces=LINE, seed=0, horizon=0):
    return method.schedule.start(method.policy, method.objective, spaces, seed, horizon)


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
