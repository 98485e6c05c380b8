"""Training a MuJoCo task's supervisor with PPO. Unlike a run, it logs none of its many steps."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fleetlearn.data.files import Arrays
from fleetlearn.data.steps import Ending
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.fleet.core import Rules
from fleetlearn.learners.rules.rule import only_member
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.progress import Progress
from fleetlearn.seeding import Stream, episode_seed
from fleetlearn.tasks.mujoco.recipes import Recipe
from fleetlearn.tasks.mujoco.simulation import Simulation


def practise(recipe: Recipe, seed: int, progress: Progress) -> tuple[PolicyVersion, Arrays]:
    """Return the last policy, and each round's mean reward, gauge and falls in a step."""
    count, schedule = recipe.robots, recipe.schedule
    robots = Simulation(recipe.world, count)
    seed_of = partial(episode_seed, seed, Stream.FLEET)
    driver = Lockstep(robots, count, rules=Rules(reset_steps=0), seed_of=seed_of)
    horizon = schedule.rounds * schedule.steps
    learner = schedule.start(recipe.policy, recipe.rule, robots.spaces, seed, horizon)
    everyone, ticks = driver.everyone, schedule.steps // count
    curves = np.zeros((schedule.rounds, 3), np.float32)
    policy = learner.train(0, progress).published
    with progress.stage(f"Training {recipe.world.name}, seed {seed}", schedule.rounds) as advance:
        for number, curve in enumerate(curves, start=1):
            robots.world = recipe.world_in(number)
            for _ in range(ticks):
                proposal = driver.propose(everyone, learner.current, with_uncertainty=False)
                driver.core.observe(everyone, driver.observations, proposal)
                steps = driver.act(everyone)
                learner.add(replace(steps, reward=recipe.reward(steps, number)))
                curve += np.mean([steps.reward, robots.gauges, steps.ending == Ending.FAILED], 1)
            policy = learner.train(number * ticks, progress).published
            advance(1)
    if policy is None:
        raise FleetlearnError(f"Training {recipe.world.name} diverged. Lower its learning rate.")
    names = "curve_reward", "curve_gauge", "curve_falls"
    return policy, dict(zip(names, curves.T.copy() / ticks, strict=True))


def plain_arrays(policy: PolicyVersion) -> Arrays:
    """Return the weights as `tasks.mujoco.supervisor.Trained` reads them."""
    scaling = policy.weights.scaling
    arrays: dict[str, Any] = {"mean": scaling.observation_mean, "scale": scaling.observation_scale}
    for number, layer in enumerate(only_member(policy.weights.networks).mlp.layers):
        arrays |= {f"weight{number}": layer.weight.T, f"bias{number}": layer.bias}
    return {name: np.ascontiguousarray(array) for name, array in arrays.items()}
