"""The method `fleetlearn`: its loss, and whole runs under each kind of gating."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny_runs import Cards, answer_card, shrink

import fleetlearn as fl
from fleetlearn.fleet.gates import WhenFailed
from fleetlearn.learners.objectives import sharp_likelihood
from fleetlearn.methods import FLEETLEARN, FLEETLEARN_WATCHED
from fleetlearn.policies.landscape import Landscape
from fleetlearn.policies.proposals import GaussianMixture
from fleetlearn.tasks.two_routes import PassOn, TwoRoutes

SMALL = {"robots": 4, "steps": 300, "eval_episodes": 20, "curve_episodes": 0, "quiet": True}


def loss(means, weights, action):
    means = jnp.array(means)[:, None]
    mixture = GaussianMixture(jnp.log(jnp.array(weights)), means, jnp.full_like(means, 0.4))
    network = lambda _: Landscape.untilted(mixture)  # noqa: E731
    return float(sharp_likelihood(network, None, jnp.array([action]), jax.random.key(0)))


def test_an_error_costs_what_it_would_at_half_the_spread_and_a_coin_toss_its_entropy():
    exact = loss([0.0], [1.0], 0.0)

    assert loss([0.0], [1.0], 0.3) - exact == pytest.approx(0.5 * (0.3 / 0.2) ** 2, rel=1e-5)
    assert loss([-1.0, 1.0], [0.5, 0.5], 1.0) - exact == pytest.approx(np.log(2), abs=1e-3)


@dataclass
class Counted:
    side: int
    calls: list = field(default_factory=list)

    def __call__(self, observation):
        self.calls.append(observation)
        return PassOn(self.side)(observation)


class Unpaid(TwoRoutes):
    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, 0.0, *rest


def test_it_needs_no_reward_and_asks_a_supervisor_only_on_counted_steps(tmp_path, without_report):
    people = [Counted(1), Counted(-1)]

    summary = fl.run(
        task=Unpaid, method=FLEETLEARN, supervisors=people, out=tmp_path, **SMALL
    ).summary

    driven = summary["demonstration_steps"] + summary["human_steps"] - summary["reset_steps"]
    assert sum(len(person.calls) for person in people) == driven
    assert summary["autonomous"]["success_rate"] >= 0.9


@pytest.mark.parametrize("gate", [FLEETLEARN.gate, WhenFailed()])
def test_it_learns_from_people_who_watch_with_no_demonstration(gate, tmp_path, without_report):
    method = replace(FLEETLEARN_WATCHED, gate=gate)

    summary = fl.run(
        task="two-routes", method=method, demonstrations=0, out=tmp_path, **SMALL
    ).summary

    assert summary["watched_steps"] > summary["human_steps"] > summary["demonstration_steps"] == 0
    assert summary["autonomous"]["success_rate"] >= 0.9


def test_it_learns_discrete_actions(tmp_path, without_report):
    options = SMALL | {"task": Cards, "supervisors": answer_card, "steps": 100}

    summary = fl.run(method=shrink(FLEETLEARN), out=tmp_path, **options).summary

    assert summary["autonomous"]["mean_return"] == 10
