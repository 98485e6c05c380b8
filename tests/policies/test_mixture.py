import jax
import jax.numpy as jnp
import numpy as np

from fleetlearn.policies.contract import Memory
from fleetlearn.policies.landscape import Landscape, LandscapePolicy
from fleetlearn.policies.mixture import HeaviestMode
from fleetlearn.policies.proposals import GaussianMixture


def act(policy):
    """A lighter, narrow mode at 0, and a broad one at 0.5 which two components share."""
    means, scales = jnp.array([[[0.0], [0.5], [0.5]], [[0.01], [0.2], [0.2]]]) * jnp.ones(8)
    mixture = GaussianMixture(jnp.log(jnp.array([0.4, 0.3, 0.3])), means, scales)
    networks = jax.tree_util.Partial(
        lambda mixture, _: Landscape.untilted(mixture),
        jax.tree.map(lambda array: jnp.stack([array] * 2), mixture),
    )
    memory = Memory(jnp.zeros(8), jnp.array(False))
    return jax.jit(policy.decide)(networks, jnp.zeros(1), memory, jax.random.key(0))[0]


def test_the_heaviest_mode_wins_and_not_the_highest_density():
    np.testing.assert_allclose(act(HeaviestMode()), 0.5, atol=1e-6)
    np.testing.assert_allclose(act(LandscapePolicy()), 0, atol=1e-6)
