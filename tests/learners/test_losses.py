"""The value-based baselines' losses, against the published formulas worked out row by row."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from lessons import LINE, QUIET, rows, start
from scipy import stats
from tiny_runs import shrink

from fleetlearn.data.steps import Ending, Mode
from fleetlearn.learners.rounds import first_state
from fleetlearn.learners.rules.ppo import PPO
from fleetlearn.learners.rules.rule import Turn, only_member
from fleetlearn.learners.transitions import Batch, Transitions, Window
from fleetlearn.methods import HACO, METHODS, PVP, TD3
from fleetlearn.policies.contract import Shape

KEY = jax.random.key(0)
SEEN, DONE, PROPOSED = np.random.default_rng(0).uniform(-1, 1, (3, 4, 2)).astype(np.float32)
# The policy drives, a person takes over, they drive on, and the episode ends.
BATCH = Batch(
    observation=SEEN,
    action=DONE,
    proposed=np.where([[False], [True], [True], [False]], PROPOSED, DONE),
    reward=np.float32([1, 2, 3, 4]),
    next_observation=-SEEN,
    terminal=np.array([False, False, False, True]),
    human=np.array([False, True, True, False]),
    takeover=np.array([False, True, False, False]),
)
GOING_ON = 0.99 * np.array([1, 1, 1, 0])


def untrained(method):
    method = shrink(method)
    return method.objective, first_state(method.policy, method.objective, Shape(2, 2, False), KEY)


def constant(critics, values):
    """Targets that ignore their input leave no randomness in a loss."""
    flat = jax.tree.map(jnp.zeros_like, critics)
    for critic, value in zip(flat, values, strict=True):
        critic.biases[-1] += value
    return flat


def judge(critics, actions):
    return np.array([critic(SEEN, actions) for critic in critics])


def td3_loss(method):
    rule, state = untrained(method)
    critics = state.critics._replace(targets=constant(state.critics.targets, [3, 2]))
    return rule.encoder_loss(state._replace(critics=critics), BATCH, KEY), critics.values.networks


def test_td3_backs_up_the_lower_target_but_not_past_an_end():
    loss, critics = td3_loss(TD3)

    errors = judge(critics, DONE) - BATCH.reward - GOING_ON * 2

    assert loss == pytest.approx(np.mean(errors**2), rel=1e-5)


def test_pvp_ranks_actions_in_takeovers_and_backs_nothing_up_on_their_first_step():
    loss, critics = td3_loss(PVP)

    taken, overruled = judge(critics, DONE), judge(critics, PROPOSED)
    backups = (taken - GOING_ON * 2)[:, [0, 2, 3]] ** 2 / 2
    proxies = ((taken - 1) ** 2 + (overruled + 1) ** 2)[:, [1, 2]]

    assert loss == pytest.approx((backups.sum() + proxies.sum()) / 8, rel=1e-5)


def test_haco_charges_for_a_takeovers_first_step_and_prefers_the_person():
    rule, state = untrained(HACO)
    learning, targets, temperature = state.critics
    targets = constant(targets[0], [3, 2]), constant(targets[1], [5, 7])
    cold = state.critics._replace(targets=targets, log_temperature=temperature.of(-jnp.inf))

    loss = rule.encoder_loss(state._replace(critics=cold), BATCH, KEY)

    values, costs = learning.networks
    angle = np.arctan2(*DONE[1]) - np.arctan2(*PROPOSED[1])
    charge = np.array([0, 1 - np.cos(angle), 0, 0])
    errors = [
        judge(values, DONE) - GOING_ON * 2,
        judge(costs, BATCH.proposed) - charge - GOING_ON * 5,
    ]
    preference = 10 * (judge(values, DONE) - judge(values, PROPOSED))[:, [1, 2]]
    assert loss == pytest.approx((np.square(errors).sum() / 2 - preference.sum()) / 8, rel=1e-4)


@pytest.mark.parametrize(("log_spread", "direction"), [(0.0, -1), (-5.0, 1)])
def test_hacos_temperature_steers_the_entropy_to_its_goal(log_spread, direction):
    rule, state = untrained(HACO)
    spread = jax.tree.map(
        lambda leaf: leaf.at[0, 2:].set(log_spread) if np.shape(leaf) == (1, 4) else leaf,
        state.actor.networks,
    )

    after = rule.update(state._replace(actor=state.actor.of(spread)), BATCH, Turn(KEY, 1.0))

    assert np.sign(after.critics.log_temperature.networks) == direction


@pytest.mark.parametrize(("ending", "last"), [(Ending.TERMINATED, -9), (Ending.TRUNCATED, -4)])
def test_ppo_looks_past_a_time_limit_but_not_past_an_end(ending, last):
    data, rule = Transitions(LINE), PPO(batch=2, discount=0.5, trace_decay=1.0)
    data.add(rows([0, 0], [0, 0], mode=Mode.POLICY, reward=1, ending=[Ending.NONE, ending]))
    window, tens = Window(data, 0, 0, np.array([2])), np.full(2, 10.0)

    picks, (advantages, *_) = rule.draw(window, 1, np.random.default_rng(0), lambda *_: [tens] * 3)

    np.testing.assert_allclose(advantages.ravel()[picks.argsort().ravel()], [-4 + last / 2, last])


def test_ppo_takes_its_old_densities_from_the_policy_as_it_drove():
    """The round's own observations change the scaling, but not what the policy then saw."""
    drawn = []

    class Telling(PPO):
        def draw(self, *arguments):
            drawn.append(super().draw(*arguments))

    method = shrink(METHODS["ppo"])
    learner = start(replace(method, objective=Telling(width=32)))
    driver = learner.train(0, QUIET).published.weights
    states = np.linspace(0.5, 1, 64, dtype=np.float32)
    learner.add(rows(states, np.zeros(64), mode=Mode.POLICY))

    learner.train(1, QUIET)

    [(picks, (*_, densities))] = drawn
    seen = jax.vmap(driver.scaling.observation)(states[:, None])
    means = np.ravel(jax.vmap(only_member(driver.networks).mode)(seen))
    np.testing.assert_allclose(densities, stats.norm.logpdf(0, means[picks]), atol=2e-7)
