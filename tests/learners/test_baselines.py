"""Each baseline learns a small task by its own mechanism, in the real fleet loop."""

from dataclasses import replace

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from lessons import QUIET, decide, rows, start
from scipy import integrate
from tiny_runs import Cards, answer_card, shrink

import fleetlearn as fl
from fleetlearn.data.steps import NOBODY, Mode
from fleetlearn.learners.rules.ppo import trace
from fleetlearn.policies.contract import Shape
from fleetlearn.policies.stochastic import GaussianPolicy, SquashedPolicy

pytestmark = pytest.mark.usefixtures("without_report")


class Homing(gym.Env):
    """A point is to be steered to 0. It is paid for where it was, so credit comes a step late."""

    observation_space = gym.spaces.Box(-2.0, 2.0, (1,))
    action_space = gym.spaces.Box(-1.0, 1.0, (1,))
    pay = 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.age = self.np_random.uniform(-2, 2, 1).astype(np.float32), 0
        return self.position, {}

    def step(self, action):
        reward = -self.pay * abs(self.position[0])
        self.position, self.age = np.clip(self.position + 0.3 * action, -2, 2), self.age + 1
        arrived = abs(self.position[0]) < 0.3
        return self.position, reward, False, self.age >= 20, {"is_success": arrived}


class Misleading(Homing):
    """Pays for straying, which shows that a method ignores the reward."""

    pay = -1.0


def head_home(position):
    return np.clip(-2 * position, -1, 1)


def quick(name, **changes):
    method = shrink(fl.METHODS[name])
    return replace(method, objective=replace(method.objective, **changes))


def success(method, out, **options):
    sizes = {"robots": 4, "steps": 600, "eval_episodes": 40, "curve_episodes": 0} | options
    summary = fl.run(method=method, out=out, quiet=True, **sizes).summary
    assert summary["demonstration_steps"] == 0
    return summary["autonomous"]["success_rate"], summary


@pytest.mark.parametrize("name", ["hg-dagger", "iwr", "pvp", "haco", "faithdail"])
def test_takeovers_alone_teach_the_task_against_its_reward(name, tmp_path):
    options = {"task": Misleading, "supervisors": [head_home], "humans": 4, "reaction_delay": 0.1}

    rate, summary = success(quick(name, learning_rate=2e-3), tmp_path, **options)

    assert rate >= 0.9
    assert 0 < summary["human_steps"] < summary["watched_steps"] == summary["total_steps"]


@pytest.mark.parametrize("name", ["ppo", "td3"])
def test_a_delayed_reward_alone_teaches_the_task(name, tmp_path):
    method = quick(name, learning_rate=2e-3, discount=0.9)
    if name == "ppo":
        method = replace(method, schedule=replace(method.schedule, steps=512, updates=80))

    rate, summary = success(method, tmp_path, task=Homing, robots=8)

    assert rate >= 0.9
    assert summary["human_steps"] == 0
    assert fl.load_policy(tmp_path).act([1.5]) < -0.3


def test_ppo_learns_discrete_actions_and_td3_refuses_them(tmp_path):
    method = quick("ppo", learning_rate=3e-3, discount=0.0)
    method = replace(method, schedule=replace(method.schedule, steps=256, updates=40))
    success(method, tmp_path / "ppo", task=Cards)

    policy = fl.load_policy(tmp_path / "ppo")
    assert [policy.act(card) for card in range(3, 7)] == [answer_card(card) for card in range(3, 7)]
    with pytest.raises(fl.FleetlearnError, match="actions are Discrete"):
        fl.run(task=Cards, method="td3", out=tmp_path / "td3")


@pytest.mark.parametrize(("name", "action"), [("hg-dagger", 0.6), ("iwr", 0.2)])
def test_iwr_gives_half_its_weight_to_the_steps_that_a_person_let_pass(name, action):
    """One step in ten is a takeover, which does 0.6. Watched steps do −0.2, and others −1."""
    kind, learner = np.arange(256) % 10, start(quick(name, learning_rate=3e-3))
    columns = {
        "mode": np.where(kind, Mode.POLICY, Mode.HUMAN),
        "watcher": np.where(kind < 5, 0, NOBODY),
    }
    for tick in range(8):
        learner.add(
            rows(np.zeros(256), np.select([kind == 0, kind < 5], [0.6, -0.2], -1), **columns)
        )
        learner.train(tick, QUIET)

    assert decide(learner.current, [0])[0][0] == pytest.approx(action, abs=0.03)


def test_advantages_follow_each_robots_own_chain():
    advantages = trace(np.array([1.0, 10, 2, 20, 4]), np.arange(5), np.array([2, 3, 4, -1, 9]), 0.5)

    np.testing.assert_allclose(advantages, [1 + 2 / 2 + 4 / 4, 10 + 20 / 2, 2 + 4 / 2, 20, 4])


def test_the_clipped_gaussian_sums_to_one_with_its_mass_at_the_bounds():
    network = GaussianPolicy(width=4).network(Shape(1, 1, False), jax.random.key(0))
    density = jax.jit(lambda action: jnp.exp(network.log_density(jnp.ones(1), jnp.array([action]))))

    inside, _ = integrate.quad(density, -0.9999, 0.9999, epsabs=1e-4)

    assert inside + density(-1.0) + density(1.0) == pytest.approx(1, abs=1e-3)


def test_the_squashed_gaussian_reports_the_density_of_its_samples():
    network = SquashedPolicy(width=4).network(Shape(1, 1, False), jax.random.key(0))
    keys = jax.random.split(jax.random.key(1), 50_000)
    actions, log_densities = jax.vmap(network.sample_with_density, (None, 0))(jnp.ones(1), keys)

    # The mean of 1/p over the samples in a region is that region's length.
    assert np.mean((abs(actions[:, 0]) < 0.5) / np.exp(log_densities)) == pytest.approx(1, abs=0.03)


def test_a_round_that_blows_up_to_finite_weights_is_dropped():
    sound, wild = (
        start(quick("hg-dagger", learning_rate=rate, weight_decay=0)) for rate in (3e-3, 3.0)
    )
    states = np.linspace(-1, 1, 256)
    for learner in (sound, wild):
        learner.add(rows(states, states / 2))
    sound.train(0, QUIET)
    wild.restore(sound.snapshot())
    working = wild.current
    wild.add(rows(states, states / 2))

    assert wild.train(1, QUIET).published is None
    assert wild.current is working


def test_a_run_in_which_nobody_takes_over_says_that_nothing_was_learned(tmp_path):
    options = {"task": Homing, "supervisors": [head_home], "reaction_delay": 30, "steps": 30}

    with pytest.raises(fl.FleetlearnError, match=r"without a single label.*--reaction-delay"):
        success(quick("hg-dagger"), tmp_path, **options)
