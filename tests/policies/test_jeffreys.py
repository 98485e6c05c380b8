import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from fleetlearn.policies.jeffreys import jeffreys_by_importance, jeffreys_from_own_samples
from fleetlearn.policies.landscape import Landscape, survey
from fleetlearn.policies.langevin import compare
from fleetlearn.policies.proposals import Categorical, GaussianMixture

GAUSSIANS = [((0.0, 0.15), (0.0, 0.3)), ((-0.1, 0.2), (0.15, 0.25)), ((0.2, 0.2), (0.2, 0.2))]


def closed_form(first, second):
    (m1, s1), (m2, s2) = first, second
    return (s1**2 / s2**2 + s2**2 / s1**2) / 2 - 1 + (m1 - m2) ** 2 * (s1**-2 + s2**-2) / 2


def quadrature(energies):
    log_p, log_q = special.log_softmax(-np.float64(energies), axis=1)
    return np.sum((np.exp(log_p) - np.exp(log_q)) * (log_p - log_q))


def bowl(mean, deviation):
    return lambda actions: 0.5 * ((actions[:, 0] - mean) / deviation) ** 2


def untilted(proposals):
    return Landscape(proposals, jnp.zeros((2, 1)), jnp.zeros((2, 1, 1)), jnp.zeros((2, 1)))


@pytest.mark.parametrize("pair", GAUSSIANS)
def test_own_samples_give_the_closed_form_whatever_the_normalisers(pair):
    samples = [np.random.default_rng(0).normal(*gaussian, (100_000, 1)) for gaussian in pair]
    energies = np.array([[bowl(*gaussian)(points) for points in samples] for gaussian in pair])
    energies[1] += 7.0

    assert jeffreys_from_own_samples(energies) == pytest.approx(closed_form(*pair), abs=0.02)


@pytest.mark.parametrize("pair", GAUSSIANS)
def test_langevin_chains_come_near_the_closed_form(pair):
    _, divergence = compare(*(bowl(*one) for one in pair), (8192, 1), 50, jax.random.key(0))

    assert divergence == pytest.approx(closed_form(*pair), rel=0.15, abs=0.01)


@pytest.mark.parametrize("pair", GAUSSIANS)
def test_pooled_proposals_give_the_closed_form(pair):
    means, scales = jnp.array(pair).T.reshape(2, 2, 1, 1)
    landscapes = untilted(GaussianMixture(jnp.zeros((2, 1)), means, scales))

    *_, divergence = survey(landscapes, 20_000, jax.random.key(0))

    assert divergence == pytest.approx(closed_form(*pair), rel=0.05, abs=1e-4)


def test_both_estimators_match_quadrature_on_double_wells():
    def well(tilt):
        return lambda actions: 4 * (actions[:, 0] ** 2 - 0.25) ** 2 + tilt * actions[:, 0]

    wells, grid = (well(1.0), well(-0.5)), np.linspace(-1, 1, 2001)[:, None]
    exact = quadrature([energy(grid) for energy in wells])
    points = np.random.default_rng(0).normal(0, 0.6, (50_000, 1))
    points = points[np.abs(points[:, 0]) <= 1]
    energies = np.array([energy(points) for energy in wells])

    by_importance = jeffreys_by_importance(energies, -bowl(0, 0.6)(points))
    _, by_chains = compare(*wells, (8192, 1), 50, jax.random.key(0))

    assert by_importance == pytest.approx(exact, rel=0.03)
    assert by_chains == pytest.approx(exact, rel=0.2)


def test_discrete_actions_give_the_exact_divergence():
    p, q = np.array([0.7, 0.2, 0.1]), np.array([0.3, 0.3, 0.4])
    zeros = jnp.zeros((2, 1))
    landscapes = Landscape(
        Categorical(jnp.log(np.array([p, q]))), zeros, jnp.zeros((2, 3, 1)), zeros
    )

    *_, divergence = survey(landscapes, 32, jax.random.key(0))

    assert divergence == pytest.approx(np.sum((p - q) * np.log(p / q)), rel=1e-4)
