"""Two estimators of J = KL(π₁‖π₂) + KL(π₂‖π₁) for densities π ∝ exp(−E).

Neither needs a normaliser: the two log Z terms cancel (Datta et al., IIFL, 2023).
"""

import jax
from jaxtyping import Array, Float


def jeffreys_from_own_samples(energies: Float[Array, "2 2 samples"]) -> Float[Array, ""]:
    """`energies[i, j]` is model i's energy at samples of model j. The estimate can be negative."""
    gap = energies[1] - energies[0]
    return gap[0].mean() - gap[1].mean()


def jeffreys_by_importance(
    energies: Float[Array, "2 samples"], log_proposal: Float[Array, " samples"]
) -> Float[Array, ""]:
    """Self-normalised importance sampling from one shared proposal. Never negative."""
    log_weights = jax.nn.log_softmax(-energies - log_proposal)
    weights = jax.numpy.exp(log_weights)
    return ((weights[0] - weights[1]) * (log_weights[0] - log_weights[1])).sum()
