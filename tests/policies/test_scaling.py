"""What the scaling finds in the labels: target positions and angles."""

import math
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium.spaces import Box
from lessons import decide, rows, teach
from tiny_runs import BC

from fleetlearn.policies.anchors import NO_ANCHOR
from fleetlearn.policies.scaling import Scaling
from fleetlearn.policies.span import Span
from fleetlearn.robots.spaces import Spaces

FREE = Spaces(Box(-np.inf, np.inf, (3,)), Box(-1000, 1000, (3,)))
RNG = np.random.default_rng(0)
SEEN = RNG.uniform(-500, 500, (1000, 3)).astype(np.float32)


def test_only_an_action_that_keeps_close_to_an_entry_is_measured_from_it():
    step = RNG.normal(7, 2, 1000)
    done = np.float32([SEEN[:, 2] + step, -SEEN[:, 0], np.full(1000, 3)]).T

    scaling = Scaling.fit(FREE, SEEN, done)

    assert scaling.anchors.tolist() == [2, NO_ANCHOR, NO_ANCHOR]
    here = scaling.at(jnp.array([0.0, 0.0, 100.0]))
    assert here.action(jnp.array([115.0, 0, 3]))[0] == pytest.approx(1, abs=0.1)
    np.testing.assert_allclose(here.flat_action(here.action(done[0])), done[0], rtol=1e-5)
    assert Scaling.fit(FREE, SEEN[:50], done[:50]).outgrown_by(scaling)


def test_a_small_step_from_a_position_is_learned_finely():
    places = RNG.uniform(-1000, 1000, 500)
    line = Spaces(Box(-1000, 1000, (1,)), Box(-1010, 1010, (1,)))
    method = replace(BC, schedule=replace(BC.schedule, interval=None))

    policy = teach(method, rows(places, places - np.sign(places)), line).current

    np.testing.assert_allclose(decide(policy, [-700, 700])[0], [-699, 699], atol=0.3)


def test_a_switch_that_an_observed_entry_follows_is_still_thrown_all_the_way():
    progress = np.tile(np.linspace(0, 1, 200), 4)
    closing = np.float32(progress > 0.5)
    closed = np.where(progress > 0, np.roll(closing, 1), 0)
    gripper = Spaces(Box(0, 1, (2,)), Box(0, 1, (1,)))

    scaling = Scaling.fit(gripper, np.float32([progress, closed]).T, closing[:, None])

    # An explicit policy's output ends at 1.
    assert scaling.at(jnp.array([0.51, 0.0])).flat_action(jnp.ones(1)) == 1


def test_an_angle_wraps_round_but_a_joint_with_stops_does_not():
    angle = RNG.vonmises(0, 4, (5000, 1)) + RNG.normal(0, 0.05, (5000, 2))
    joint = np.linspace([0, 0.01], [math.tau] * 2, 5000)
    span, seen = Span(history=2), np.stack([angle % math.tau, joint, 3 * joint], axis=2)

    scaling = Scaling.fit(span.widen(FREE), span.join_observations(FREE, seen), np.zeros((5000, 3)))

    low, high = (scaling.observation(jnp.full(6, x))[:3] for x in (0.001, math.tau - 0.001))
    assert np.isclose(low, high, atol=0.01).tolist() == [True, False, False]
