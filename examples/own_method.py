"""Your own method: an allocation rule and a policy, neither of which is part of fleetlearn.

From this folder:

    fleetlearn run --task two-routes --method own_method:GAUSSIAN --steps 500 --out runs/gaussian
    fleetlearn eval runs/gaussian --method own_method:GAUSSIAN
"""

from dataclasses import dataclass, replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import fleetlearn as fl


@dataclass(frozen=True)
class ResetsFirst:
    """Failed robots come before unsure ones, which is the reverse of IIFL's order."""

    def priority(self, situation):
        unsure = situation.uncertainty >= situation.threshold
        return np.column_stack([situation.failed, np.where(unsure, situation.uncertainty, 0)])


@dataclass(frozen=True)
class GaussianPolicy:
    """One network predicts the action's mean and spread. The spread is its uncertainty."""

    width: int = 64
    members: int = 1

    def network(self, shape, key):
        return eqx.nn.MLP(shape.observation, 2 * shape.action, self.width, depth=2, key=key)

    def decide(self, networks, observation, memory, key):
        # The members are stacked along the first axis of every weight.
        means, spreads = eqx.filter_vmap(lambda network: predict(network, observation))(networks)
        return means.mean(axis=0), spreads.mean()


def predict(network, observation):
    mean, raw_spread = jnp.split(network(observation), 2)
    return jnp.tanh(mean), 0.02 + jax.nn.softplus(raw_spread)


def negative_log_likelihood(network, observation, action, key):
    """What one network loses on one label, in nats."""
    return -jax.scipy.stats.norm.logpdf(action, *predict(network, observation)).sum()


RESETS_FIRST = replace(fl.METHODS["iifl"], name="resets-first", gate=ResetsFirst())
GAUSSIAN = replace(
    RESETS_FIRST, name="gaussian", policy=GaussianPolicy(), objective=negative_log_likelihood
)
