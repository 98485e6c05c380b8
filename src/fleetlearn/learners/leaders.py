"""FTPL-D+ (Xu and Zhang, 2024): perturbed leaders on geometric intervals, weighed by Hedge.

Learner k forgets the policy's own steps every 2^k rounds, so whatever the pace at which the data
drifts, some learner's memory suits it. Hedge finds that learner.
"""

from dataclasses import dataclass
from typing import Any

import equinox as eqx
import jax
import numpy as np
import optax
from jaxtyping import ArrayLike, Float, PRNGKeyArray
from scipy import special

from fleetlearn.learners.contract import MisfitError
from fleetlearn.learners.rounds import Rounds, Team
from fleetlearn.learners.rules.imitation import Imitation
from fleetlearn.learners.trainer import Trainer
from fleetlearn.learners.transitions import Window
from fleetlearn.policies.contract import Policy, Shape


@dataclass(frozen=True, kw_only=True)
class PerturbedLeaders(Rounds):
    hedge_rate: float = 0.5
    """For each nat of loss. The published 5, for a squared error, comes to 0.1."""
    perturbation: float = 1e-4
    """The deviation of σ, where a typical entry of the gradient is near 1e-2."""
    scoring_rows: int = 1024

    def check(self, policy: Policy, objective: Any, shape: Shape) -> None:
        if not isinstance(objective, Imitation):
            raise MisfitError("Hedge compares cloning losses, so it takes Imitation or Faithful")
        super().check(policy, objective, shape)

    def team_size(self, horizon: int) -> int:
        return max(horizon // self.steps, 1).bit_length()

    def improve(
        self, team: Team, trainer: Trainer, edges: np.ndarray, rng: np.random.Generator
    ) -> Team:
        losses = self._score(team, trainer, edges, rng)
        log_weights = special.log_softmax(team.log_weights - self.hedge_rate * losses)
        learners, this_round = [], len(edges) - 2
        for level, state in enumerate(team.learners):
            first = this_round >> level << level
            window = Window(trainer.data, edges[first], fresh=edges[-2], ends=edges[first + 1 :])
            # σ perturbs the sum of the rounds' losses, and an update follows their mean.
            scale = np.float32(self.perturbation / len(window.ends))
            sigma = noise_like(state.actor.networks, scale, jax.random.key(rng.integers(2**31)))
            learners.append(trainer.fit(state, window, self.paces(edges), rng, sigma))
        return Team(
            learners, log_weights, np.array(rng.choice(len(learners), p=np.exp(log_weights)))
        )

    def _score(
        self, team: Team, trainer: Trainer, edges: np.ndarray, rng: np.random.Generator
    ) -> Float[np.ndarray, " learners"]:
        """Score every learner before it sees the round, on the same rows with the same weights."""
        rule = trainer.rule
        assert isinstance(rule, Imitation)
        window = Window(trainer.data, edges[-2], fresh=edges[-2], ends=edges[-1:])
        if (picks := window.mixed(1, self.scoring_rows, rng)) is None:
            return np.zeros(len(team.learners))
        weights, losses = (
            np.array([trainer.evaluate(state, measure, picks[0]) for state in team.learners])
            for measure in (rule.weigh, rule.score)
        )
        shared = np.exp(team.log_weights) @ weights
        return losses @ shared / max(shared.sum(), 1e-12)


@eqx.filter_jit
def noise_like(networks: Any, scale: ArrayLike, key: PRNGKeyArray) -> Any:
    noise = optax.tree.random_like(key, eqx.filter(networks, eqx.is_inexact_array))
    return optax.tree.scale(scale, noise)
