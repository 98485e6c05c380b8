"""Small tasks and methods, and ways to compare the runs that they make."""

import itertools
import json
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
from gymnasium.spaces import Box, Dict, Discrete

import fleetlearn as fl
from fleetlearn.fleet.gates import WhenUncertain
from fleetlearn.learners.rounds import Rounds
from fleetlearn.policies.diffusion import DiffusionPolicy
from fleetlearn.policies.energy import EnergyPolicy
from fleetlearn.policies.langevin import LangevinPolicy
from fleetlearn.policies.mixture import MixturePolicy
from fleetlearn.policies.transformer import TransformerPolicy


def shrink(method):
    """Keep a method's parts, at sizes that train in a moment."""
    sizes = {"width": 32}
    if isinstance(method.schedule, Rounds):
        widths = {name: 32 for name in vars(method.objective) if name.endswith("width")}
        objective = replace(method.objective, **widths, batch=min(method.objective.batch, 128))
        return replace(method, policy=replace(method.policy, **sizes), objective=objective)
    if isinstance(method.policy, EnergyPolicy):
        sizes |= {"components": 4}
    if isinstance(method.policy, DiffusionPolicy | MixturePolicy | TransformerPolicy):
        sizes |= {"depth": 1}
    if isinstance(method.policy, LangevinPolicy):
        sizes |= {"depth": 2, "chains": 16, "steps": 4, "finalists": 4}
    rounds = {"first_updates": 200, "updates": 20, "interval": method.schedule.interval and 40}
    return replace(
        method,
        policy=replace(method.policy, **sizes),
        schedule=replace(method.schedule, **rounds, batch=32, burst=20, learning_rate=5e-3),
        effort_of=method.effort_of and shrink(method.effort_of),
    )


@dataclass(frozen=True)
class Eager:
    """IIFL's gate with some requests at random, so that even a tiny run has many takeovers."""

    def priority(self, situation):
        whims = situation.rng.random(len(situation.failed)) < 0.05
        return np.column_stack([WhenUncertain().priority(situation), whims])


@dataclass(frozen=True)
class Stalling(Eager):
    """Hangs at fleet step `STALL_AT`, if it is told of a file by which to announce that."""

    def priority(self, situation):
        if (marker := os.environ.get("STALL_MARKER")) and next(_CALLS) == STALL_AT:
            Path(marker).touch()
            time.sleep(600)
        return super().priority(situation)


STALL_AT = 70
_CALLS = itertools.count()

IIFL = replace(shrink(fl.METHODS["iifl"]), gate=Eager())
STALLING = replace(IIFL, gate=Stalling())
BC = shrink(fl.METHODS["bc"])
CLUMSY = replace(BC, schedule=replace(BC.schedule, learning_rate=1e-4))
MAZE = {"task": "maze", "robots": 4, "steps": 120, "demonstrations": 4, "eval_episodes": 4}
SHORT = {"robots": 4, "steps": 50, "demonstrations": 8, "eval_episodes": 8}


class Dials(gym.Env):
    """Turn two dials, whose ranges are lopsided, to where the observation points."""

    observation_space = Box(0.0, 1000.0, (2,))
    action_space = Box(np.array([10, -0.3], np.float32), np.array([14, -0.1], np.float32))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.age, self.state = 0, self.draw()
        return self.state, {}

    def step(self, action):
        assert self.action_space.contains(action)
        reward = float(self.is_right(action))
        self.age, self.state = self.age + 1, self.draw()
        return self.state, reward, False, self.age >= 10, {}

    def draw(self):
        return self.np_random.uniform(0, 1000, 2).astype(np.float32)

    def is_right(self, action):
        return (abs(action - turn_dials(self.state)) < [0.6, 0.03]).all()


def turn_dials(observation):
    return [10, -0.3] + observation / 1000 * [4, 0.2]


class Cards(Dials):
    """Answer each card with the right choice. Neither is counted from zero."""

    observation_space = Discrete(4, start=3)
    action_space = Discrete(3, start=-1)

    def draw(self):
        return int(self.np_random.integers(3, 7))

    def is_right(self, action):
        return action == answer_card(self.state)


def answer_card(card):
    return card % 3 - 1


class Signals(Dials):
    """The right choice depends on both entries of a nested observation."""

    observation_space = Dict(light=Discrete(2), car=Dict(speed=Box(-np.inf, np.inf, (1, 2))))
    action_space = Cards.action_space

    def draw(self):
        speed = self.np_random.choice([-50, 50], (1, 2)).astype(np.float32)
        return {"light": int(self.np_random.integers(2)), "car": {"speed": speed}}

    def is_right(self, action):
        return action == obey_signal(self.state)


def obey_signal(observation):
    return observation["light"] * int(np.sign(observation["car"]["speed"][0, 1]))


@dataclass
class Lapsing:
    """Supervises the dials well until the call numbered `at`, and then raises."""

    at: int
    calls: int = 0

    def __call__(self, observation):
        self.calls += 1
        return 1 / 0 if self.calls >= self.at else turn_dials(observation)


def read_log(run, part="log"):
    return pd.read_parquet(Path(run) / part)


def contents(run):
    """Every visible file of a folder, by name."""
    files = (path for path in Path(run).rglob("[!.]*") if path.is_file())
    return {str(path.relative_to(run)): path.read_bytes() for path in files}


def assert_same_run(one, other):
    """The same steps, weights and summary, to the bit."""
    for part in ("demonstrations", "log"):
        pd.testing.assert_frame_equal(read_log(one, part), read_log(other, part), check_exact=True)
    assert contents(one / "policies") == contents(other / "policies")
    summaries = [json.loads((run / "summary.json").read_text()) for run in (one, other)]
    assert summaries[0] | {"wall_seconds": 0} == summaries[1] | {"wall_seconds": 0}
