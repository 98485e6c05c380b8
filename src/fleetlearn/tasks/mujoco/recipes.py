"""How each task's supervisors are trained.

They practise in short episodes with shoves, since in a fleet they are handed robots in states
that their own gait never reaches. The shoves and the price of a fall grow over the first half of
the training: at full strength from the start, they teach a beginner to keep still.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from jaxtyping import Float

from fleetlearn.data.steps import Ending, Steps
from fleetlearn.learners.rounds import FreshRounds
from fleetlearn.learners.rules.ppo import PPO
from fleetlearn.policies.stochastic import GaussianPolicy
from fleetlearn.tasks.mujoco.ant import Ant
from fleetlearn.tasks.mujoco.anymal import Anymal
from fleetlearn.tasks.mujoco.ball_balance import BallBalance
from fleetlearn.tasks.mujoco.world import Rows, Shoves, Start, World

_POLICY = GaussianPolicy(width=64, first_spread=0.35)
_RULE = PPO(width=64, batch=512, learning_rate=1e-3, discount=0.98, trace_decay=0.9)


@dataclass(frozen=True, kw_only=True)
class Recipe:
    world: World
    rounds: int
    reward_scale: float
    """Keeps values under 10 or so, where a new critic soon reaches them."""
    fall_penalty: float
    """In the task's own reward. Without it, a rare fall is a fair price for speed."""
    hint: Callable[[Rows], Float[np.ndarray, " robots"]] | None = None
    """More reward, by the observation."""
    robots: int = 256
    policy: GaussianPolicy = _POLICY
    rule: PPO = _RULE

    @property
    def schedule(self) -> FreshRounds:
        """Four epochs on each round."""
        return FreshRounds(steps=16 * self.rule.batch, updates=64, rounds=self.rounds)

    def world_in(self, round_number: int) -> World:
        if (shoves := self.world.shoves) is None:
            return self.world
        share = self._hardship(round_number)
        gentler = replace(shoves, speed=share * shoves.speed, spin=share * shoves.spin)
        return replace(self.world, shoves=gentler)

    def reward(self, steps: Steps, round_number: int) -> Float[np.ndarray, " robots"]:
        hint = self.hint(steps.observation) if self.hint else 0.0
        penalty = self._hardship(round_number) * self.fall_penalty * (steps.ending == Ending.FAILED)
        return self.reward_scale * (steps.reward + hint - penalty)

    def _hardship(self, round_number: int) -> float:
        return min(2 * round_number / self.rounds, 1.0)


class _HardThrows(BallBalance):
    """It is the fast throws that get away, and the task has too few of them to learn from."""

    def start(self, rest: Float[np.ndarray, " nq"], rng: np.random.Generator) -> Start:
        throws = [BallBalance.start(self, rest, rng) for _ in range(rng.choice([1, 8]))]
        return max(throws, key=lambda throw: np.hypot(*throw.qvel[:2]))


def _steadiness(observation: Rows) -> Float[np.ndarray, " robots"]:
    """An ant falls by flipping over in mid-leap, and the more often the faster it runs."""
    haste = np.maximum(np.linalg.norm(observation[:, 1:3], axis=1) - 3.5, 0)
    tumbling = np.square(observation[:, 4:6]).sum(axis=1)
    return 5 * (observation[:, 10] - 1) - 0.1 * tumbling - 1.5 * haste


def _nearness_to_command(observation: Rows) -> Float[np.ndarray, " robots"]:
    """The task's own reward is flat for a robot that is 1 m/s off, as a beginner mostly is."""
    miss = observation[:, :2] - observation[:, 9:11]
    error = np.linalg.norm(miss, axis=1)
    tilt = np.square(observation[:, 6:8]).sum(axis=1)
    return 1.5 - error / 2 - 2 * tilt


RECIPES = {
    recipe.world.name: recipe
    for recipe in (
        Recipe(
            world=_HardThrows(episode_steps=120, shoves=Shoves(speed=1.5, every=100)),
            rounds=240,
            reward_scale=0.1,
            fall_penalty=40,
        ),
        Recipe(
            world=Ant(episode_steps=400, shoves=Shoves(speed=2.5, spin=6, every=120)),
            rounds=300,
            reward_scale=0.04,
            fall_penalty=150,
            hint=_steadiness,
        ),
        Recipe(
            world=Anymal(episode_steps=300, shoves=Shoves(speed=1.2, spin=1, every=120)),
            rounds=400,
            reward_scale=0.06,
            fall_penalty=50,
            hint=_nearness_to_command,
            policy=GaussianPolicy(width=128, first_spread=0.5),
            rule=replace(_RULE, width=128, discount=0.97),
        ),
    )
}
