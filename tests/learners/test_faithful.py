"""The value objective on tabular problems, and the whole rule on a mistake before a takeover."""

from dataclasses import replace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from lessons import QUIET, decide, rows, start
from scipy import optimize
from tiny_runs import shrink

from fleetlearn.data.steps import Ending, Mode
from fleetlearn.learners.rules.critic import both, twins
from fleetlearn.learners.rules.faithful import Faithful, density_ratio
from fleetlearn.learners.transitions import Batch
from fleetlearn.methods import FAITHDAIL_NO_DRM, FAITHDAIL_NO_FOP


def conjugate(residual):
    return jnp.where(residual >= -2, residual + residual**2 / 4, -1.0)


def transitions(here, there):
    return Batch(here, None, None, None, there, None, None, None)


def test_the_dual_optimum_gives_the_occupancy_that_solves_the_primal():
    """Maximise d·r − χ²(d‖behaviour) over the occupancies that some policy can have."""
    rng, discount = np.random.default_rng(0), 0.9
    leaves, enters = np.eye(3)[[0, 0, 1, 1, 2, 2]], np.eye(3)[[1, 2, 0, 2, 2, 0]]
    behaviour, human = rng.dirichlet(np.ones(6) * 3), rng.dirichlet(np.ones(6) * 0.3)
    reward, inflow = np.log(human / behaviour), (1 - discount) * np.array([1.0, 0, 0])
    flow = leaves - discount * enters
    primal = optimize.minimize(
        lambda d: behaviour @ (d / behaviour - 1) ** 2 - d @ reward,
        behaviour,
        bounds=[(0, None)] * 6,
        constraints=optimize.LinearConstraint(flow.T, inflow, inflow),
        tol=1e-12,
    )

    compiled_ratio = jax.jit(density_ratio)

    def ratio(values):
        return np.float64(compiled_ratio(reward - flow @ values))

    values = np.zeros(3)
    for _ in range(20_000):
        values -= 2 * (inflow - flow.T @ (behaviour * ratio(values)))

    assert primal.x.min() < 1e-6, "The problem should have an action that is best never taken."
    np.testing.assert_allclose(behaviour * ratio(values), primal.x, atol=1e-3)


def test_the_gradient_is_the_orthogonal_one_that_autodiff_gives():
    rule, keys = (
        Faithful(conservatism=0.4, backward_share=0.7, discount=0.99),
        jax.random.split(jax.random.key(0), 5),
    )
    values, targets = twins(3, 8, keys[0]), twins(3, 8, keys[1])
    here, there = (jax.random.normal(key, (16, 3)) for key in keys[2:4])
    reward = 3 * jax.random.normal(keys[4], (16,))

    def gradient_of(loss):
        return ravel_pytree(jax.jit(jax.grad(lambda heads: loss(heads).mean()))(values))[0]

    ahead, behind = both(targets, there).min(0), both(targets, here).min(0)
    forward = gradient_of(lambda v: 0.4 * conjugate(reward + 0.99 * ahead - both(v, here)))
    backward = gradient_of(lambda v: 0.28 * conjugate(reward + 0.99 * both(v, there) - behind))
    orthogonal = backward - forward * (forward @ backward) / (forward @ forward)
    expected = gradient_of(lambda v: 0.6 * both(v, here)) + forward + orthogonal

    gradient, _ = jax.jit(rule.value_gradient)(values, targets, transitions(here, there), reward)

    np.testing.assert_allclose(ravel_pytree(gradient)[0], expected, atol=1e-5)


def test_a_crash_gets_no_weight_at_the_known_fixed_point():
    """One state. A person's action earns log 2 and loops, and as many of the policy's earn −5.

    The mean of ω settles at (1 − λ)/λ = 1.5, so that of δ at 1, and the two δ differ by log 2 + 5.
    """
    rule, state = Faithful(conservatism=0.4, discount=0.9), jnp.ones((2, 1))
    batch, reward = transitions(state, state), jnp.array([np.log(2), -5.0])

    @eqx.filter_jit
    def settle(values):
        def step(values, _):
            gradient, residuals = rule.value_gradient(values, values, batch, reward)
            return jax.tree.map(lambda v, g: v - 0.02 * g, values, gradient), residuals

        return jax.lax.scan(step, values, length=4000)[1][-1]

    critic = twins(1, 8, jax.random.key(0))[0]
    loop, crash = settle((critic, critic)).mean(axis=0)

    assert loop == pytest.approx(1 + (np.log(2) + 5) / 2, abs=0.02)
    assert crash < 0


@pytest.mark.parametrize(("method", "action"), [(FAITHDAIL_NO_DRM, 0.6), (FAITHDAIL_NO_FOP, 0.0)])
def test_the_faithful_weights_imitate_the_person_and_not_the_mistake(method, action):
    """In one state the policy did −0.6 as often as the person did 0.6."""
    method = shrink(method)
    if isinstance(method.objective, Faithful):
        method = replace(method, objective=replace(method.objective, critic_learning_rate=1e-3))
    learner, rng = start(method), np.random.default_rng(0)

    for tick in range(12):
        human, states = rng.random(256) < 0.5, rng.normal(size=(2, 256, 1))
        columns = {"mode": np.where(human, Mode.HUMAN, Mode.POLICY), "final_observation": states[1]}
        learner.add(rows(states[0], np.where(human, 0.6, -0.6), ending=Ending.TRUNCATED, **columns))
        published = learner.train(tick, QUIET).published

    assert decide(published, np.linspace(-1, 1, 8))[0].mean() == pytest.approx(action, abs=0.1)


def test_the_weights_round_takeovers_keep_the_policys_steps_apart_from_the_persons():
    """The policy drives for 7 steps and the person for 5, in turn. Theirs alone weigh 2."""

    class Partial(Faithful):
        def weigh(self, state, batch):
            return 1.0 + batch.human

    method = shrink(replace(FAITHDAIL_NO_DRM, objective=Partial()))
    learner, human = start(method), np.arange(256) % 12 >= 7
    learner.add(rows(np.zeros(256), np.zeros(256), mode=np.where(human, Mode.HUMAN, Mode.POLICY)))

    weights = learner.train(0, QUIET).notes["takeover_weights"]

    assert weights == 3 * [None] + 7 * [1] + 5 * [2] + 5 * [None]


def test_a_short_last_round_still_warms_up_and_settles():
    paces = FAITHDAIL_NO_DRM.schedule.paces(np.array([0, 256, 320]))

    assert max(paces[0], paces[-1]) < paces.max() / 3
