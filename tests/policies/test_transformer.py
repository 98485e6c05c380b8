import equinox as eqx
import gymnasium as gym
import jax
import numpy as np
from lessons import LINE

from fleetlearn.policies.contract import Shape
from fleetlearn.policies.scaling import shape_of
from fleetlearn.policies.span import Span
from fleetlearn.policies.transformer import TransformerPolicy
from fleetlearn.policies.vision import FEATURES
from fleetlearn.policies.weights import stack_members
from fleetlearn.robots.spaces import Spaces

SMALL = TransformerPolicy(width=8, depth=1, bins=3)


def bins_for(actions):
    networks = stack_members(SMALL, shape_of(LINE), jax.random.key(0))
    placed = SMALL.prepare(networks, np.float32(actions)[:, None], np.random.default_rng(0))
    return np.sort(placed.centres[..., 0])


def test_the_bins_are_the_clusters_of_the_actions():
    actions = np.random.default_rng(0).normal(np.repeat([-0.8, 0.1, 0.6], 200), 0.02)

    np.testing.assert_allclose(bins_for(actions), [[-0.8, 0.1, 0.6]] * 2, atol=0.01)


def test_fewer_actions_than_bins_each_get_one():
    assert set(bins_for([-1, 1, 1, 1])[0]) == {-1, 1}


def test_a_token_holds_the_numbers_and_the_picture_of_one_step():
    picture = gym.spaces.Box(0, 255, (32, 32, 3), np.uint8)
    spaces = Spaces(gym.spaces.Dict(numbers=LINE.observation, picture=picture), LINE.action)
    ages = np.concatenate([np.arange(3), np.arange(3).repeat(FEATURES)])

    tokens = shape_of(Span(history=3).widen(spaces)).by_step(ages)

    np.testing.assert_array_equal(tokens, np.tile([[2], [1], [0]], 1 + FEATURES))


def test_a_token_attends_to_earlier_ones_alone():
    (block,) = SMALL.network(Shape(3, 1, False, history=3), jax.random.key(0)).blocks
    tokens = jax.random.normal(jax.random.key(1), (3, SMALL.width))

    moved = eqx.filter_jit(lambda: block(tokens.at[1, 0].add(1)) - block(tokens))()

    assert list(np.abs(moved).max(axis=1) > 1e-6) == [False, True, True]
