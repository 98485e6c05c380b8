"""Policies trained on a fork: one action left of 0, two right of it, and no data past ±1."""

from dataclasses import replace

import numpy as np
import pytest
from lessons import decide, fork, teach
from scipy import special, stats
from tiny_runs import shrink

from fleetlearn.bench.suites import SMALL_LANGEVIN
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.methods import ENSEMBLE_DAGGER, IIFL, METHODS

ONE_MODE, TWO_MODES = np.linspace(-0.9, -0.2, 32), np.linspace(0.2, 0.9, 32)
UNSEEN = np.concatenate([np.linspace(-6, -3, 16), np.linspace(3, 6, 16)])
SHORT = Aggregate(first_updates=1000)


@pytest.fixture(scope="module")
def fast():
    return teach(replace(IIFL, schedule=SHORT), fork()).current


@pytest.fixture(scope="module")
def langevin():
    policy = replace(SMALL_LANGEVIN.policy, width=32, observation_gain=1.0)
    version = teach(replace(SMALL_LANGEVIN, policy=policy), fork()).current
    return replace(version, policy=replace(version.policy, chains=512))


@pytest.fixture(scope="module")
def ensemble():
    policy = replace(ENSEMBLE_DAGGER.policy, width=32)
    return teach(replace(ENSEMBLE_DAGGER, policy=policy, schedule=SHORT), fork()).current


def by_quadrature(version, states, reach):
    grid = np.linspace(-reach, reach, 1001, dtype=np.float32)[:, None]
    energies = np.float64([version.energies(np.float32([state]), grid) for state in states])
    log_p, log_q = special.log_softmax(-energies, axis=2).swapaxes(0, 1)
    return np.sum((np.exp(log_p) - np.exp(log_q)) * (log_p - log_q), axis=1)


@pytest.mark.parametrize("kind", ["fast", "langevin"])
def test_an_implicit_policy_takes_one_of_two_modes(kind, request):
    actions, _ = decide(request.getfixturevalue(kind), TWO_MODES)

    np.testing.assert_allclose(np.abs(actions), 0.7, atol=0.2)


def test_regression_takes_the_mean_of_two_modes(ensemble):
    assert np.abs(decide(ensemble, TWO_MODES)[0]).max() < 0.3


def test_two_modes_raise_the_variance_of_an_ensemble_but_not_the_divergence(fast, ensemble):
    def levels(version):
        return [np.median(decide(version, states)[1]) for states in (ONE_MODE, TWO_MODES, UNSEEN)]

    divergence, variance = levels(fast), levels(ensemble)

    assert variance[1] > 20 * variance[0]
    assert divergence[1] < 0.1
    assert divergence[2] > 10 * divergence[1]


@pytest.mark.parametrize("name", ["mdn", "diffusion", "bet", "fleetlearn"])
def test_the_other_policies_take_a_mode_and_are_unsure_only_away_from_the_data(name):
    schedule = replace(SHORT, batch=64, learning_rate=5e-3)
    version = teach(replace(shrink(METHODS[name]), schedule=schedule), fork()).current

    (actions, at_the_fork), (_, unseen) = decide(version, TWO_MODES), decide(version, UNSEEN)

    assert np.mean(np.abs(np.abs(actions) - 0.7) < 0.2) > 0.8
    assert np.median(at_the_fork) < 0.1
    assert unseen.mean() > 10 * at_the_fork.mean()


def test_the_fast_estimate_follows_quadrature_on_trained_energies(fast):
    states = np.concatenate([ONE_MODE, TWO_MODES, UNSEEN])
    exact, estimate = by_quadrature(fast, states, reach=3), decide(fast, states)[1]

    assert stats.spearmanr(exact, estimate).statistic > 0.9
    assert np.median(np.abs(estimate / exact - 1)) < 0.25


def test_the_langevin_estimate_follows_quadrature_on_trained_energies(langevin):
    states = np.concatenate([ONE_MODE, TWO_MODES, UNSEEN])[::3]
    exact, estimate = by_quadrature(langevin, states, reach=1), decide(langevin, states)[1]

    assert exact.max() > 10 * np.median(exact)
    np.testing.assert_allclose(estimate, exact, rtol=0.4, atol=0.003)


@pytest.mark.parametrize("route", [-0.7, 0.7])
def test_a_robot_keeps_to_its_route(fast, route):
    np.testing.assert_allclose(decide(fast, TWO_MODES, previous=route)[0], route, atol=0.1)


def test_memory_does_not_hold_back_an_action_that_is_clearly_right(fast):
    np.testing.assert_allclose(decide(fast, ONE_MODE, previous=1.0)[0], -0.2, atol=0.1)
