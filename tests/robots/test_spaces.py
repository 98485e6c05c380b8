import json

import numpy as np
import pytest
from gymnasium import spaces as gs
from gymnasium.spaces import Box, Dict, Discrete

from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.spaces import Spaces

PLANE = Box(-1, 1, (2,))
NESTED = Dict([("z", Discrete(3, start=5)), ("arm", Dict(angles=PLANE))])
OBSERVATIONS = [
    PLANE,
    Box(-np.inf, np.inf, (2, 3), np.float64),
    Box(np.float32([-np.inf, 0]), np.float32([1, np.inf])),
    Box(0, 255, (4, 4, 3), np.uint8),
    Box(0, 1, ()),
    Discrete(4, start=-2),
    NESTED,
    Dict(arm=PLANE, nothing=Box(0, 1, (0,))),
]
ACTIONS = [
    PLANE,
    Box(np.float32([-1e-6, 100, 3]), np.float32([1e-6, 5e6, 3])),
    Box(0.1, 0.7, (2, 2), np.float64),
    Box(-2, 2, (1,), np.float16),
    Box(-1, 1, ()),
    Box(0, 255, (2,), np.uint8),
    Box(0, 1, (2,), bool),
    Discrete(1),
    Discrete(5, start=-2),
]


def samples(space):
    space.seed(0)
    return [space.sample() for _ in range(8)]


def through_json(spaces):
    return Spaces.from_json(json.loads(json.dumps(spaces.to_json(), allow_nan=False)))


@pytest.mark.parametrize("space", OBSERVATIONS, ids=str)
def test_observations_are_flattened_as_gymnasium_does_it(space):
    batch = samples(space)
    expected = np.float32([gs.flatten(space, observation) for observation in batch])

    for spaces in (Spaces(space, PLANE), through_json(Spaces(space, PLANE))):
        assert spaces.observation == space
        np.testing.assert_array_equal(spaces.flatten_observations(batch), expected, strict=True)


def test_a_batch_may_be_a_dict_of_columns():
    batch = {"arm": {"angles": [[0.5, 1], [0, -1]]}, "z": [5, 7]}

    flat = Spaces(NESTED, PLANE).flatten_observations(batch)

    assert flat.tolist() == [[1, 0, 0, 0.5, 1], [0, 0, 1, 0, -1]]


@pytest.mark.parametrize("space", ACTIONS, ids=str)
def test_actions_come_back_from_being_flat(space):
    spaces, actions = through_json(Spaces(PLANE, space)), samples(space)

    native = spaces.native_actions(np.stack([spaces.flatten_action(a) for a in actions]))

    assert (spaces.action, native.dtype) == (space, space.dtype)
    np.testing.assert_allclose(native.astype(float), np.array(actions, float), rtol=1e-6)


@pytest.mark.parametrize("space", ACTIONS, ids=str)
def test_flat_actions_at_or_past_a_bound_land_on_it(space):
    spaces = Spaces(PLANE, space)
    low, high = spaces.action_bounds

    native = spaces.native_actions(np.stack([low, low - 3, high, high + 3]))

    assert all(space.contains(np.asarray(action)) for action in native)
    np.testing.assert_array_equal(native[[1, 3]], native[[0, 2]])


@pytest.mark.parametrize("dtype", [np.int32, bool])
def test_whole_actions_are_rounded(dtype):
    spaces = Spaces(PLANE, Box(0, 1, (2,), dtype))

    assert spaces.native_actions(np.float32([[0.1, 0.9]])).tolist() == [[0, 1]]


def test_a_supervisors_action_is_clipped_and_a_lone_number_needs_no_list():
    assert Spaces(PLANE, PLANE).flatten_action([7, -0.5]).tolist() == [1, -0.5]
    assert Spaces(PLANE, Box(-2, 2, (1,))).flatten_action(1.5).tolist() == [1.5]
    assert Spaces(PLANE, Discrete(2)).flatten_action(True).tolist() == [1]


@pytest.mark.parametrize(
    ("space", "action", "message"),
    [
        (PLANE, [1, 2, 3], r"shape \(3,\), but .* needs \(2,\)"),
        (PLANE, 0.5, r"shape \(\)"),
        (PLANE, [0, np.nan], "not finite"),
        (PLANE, [0, np.inf], "not finite"),
        (PLANE, None, "not made of numbers"),
        (PLANE, (np.zeros(2), {}), "not an array of numbers"),
        (Discrete(3), 3, "not in Discrete"),
        (Discrete(3), 0.5, "not in Discrete"),
        (Discrete(3), "left", "not made of numbers"),
    ],
)
def test_a_bad_action_is_explained(space, action, message):
    with pytest.raises(ValueError, match=message):
        Spaces(PLANE, space).flatten_action(action)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        ({"z": 5, "arm": {"angles": [0, np.nan]}}, r"not finite in its entry \['arm'\]\['angles"),
        ({"z": 5, "arm": {"angles": [0, 1e300]}}, "not finite"),
        ({"z": 5, "arm": {"angles": [0]}}, r"shape \(1,\)"),
        ({"z": 0, "arm": {"angles": [0, 0]}}, r"is 0 in its entry \['z'\]"),
        ({"z": 5}, "entry 'arm'"),
        (np.zeros(5), "not a dict"),
    ],
)
def test_a_bad_observation_is_explained(observation, message):
    with pytest.raises(ValueError, match=message):
        Spaces(NESTED, PLANE).flatten_observations([observation])


@pytest.mark.parametrize(
    ("observation", "action", "message"),
    [
        (gs.Tuple([PLANE]), PLANE, "FlattenObservation"),
        (Dict(order=gs.Text(5)), PLANE, "Text.* is not supported"),
        (Dict(arm=PLANE, nothing=Dict()), PLANE, "is not supported"),
        (Box(-1, 1, (480, 640, 3)), PLANE, "921,600 numbers"),
        (Box(0, 255, (4320, 7680), np.uint8), PLANE, "pictures holds 33,177,600"),
        (PLANE, gs.MultiDiscrete([2, 2]), "Use Box or Discrete"),
        (PLANE, Dict(arm=PLANE), "Use Box or Discrete"),
        (PLANE, Box(0, np.inf, (1,)), "finite bounds"),
        (PLANE, Box(0, 1, (0,)), "0 numbers"),
        (PLANE, Box(-1e300, 1e300, (1,), np.float64), "float32 cannot hold"),
        (PLANE, Discrete(3, start=2**25), "float32 cannot hold"),
    ],
)
def test_an_unsupported_space_is_refused(observation, action, message):
    with pytest.raises(FleetlearnError, match=message):
        Spaces(observation, action)


@pytest.mark.parametrize(
    ("other", "kind"),
    [
        (Spaces(Box(-1, 1, (5,)), PLANE), "observation"),
        (Spaces(Dict(list(NESTED.items())[::-1]), PLANE), "observation"),
        (Spaces(NESTED, Box(-2, 2, (2,))), "action"),
        (Spaces(NESTED, Discrete(2)), "action"),
    ],
)
def test_the_same_size_with_another_meaning_is_refused(other, kind):
    ours = Spaces(NESTED, PLANE)

    for first, second in ((ours, other), (other, ours)):
        with pytest.raises(FleetlearnError, match=f"The run has the {kind} space .* the task"):
            first.require_same(second, "The run", "the task")


def test_observed_bounds_and_the_type_of_a_choice_may_differ():
    recorded = through_json(Spaces(PLANE, Discrete(3, dtype=np.int32)))
    task = Spaces(Box(-9, 9, (2,)), Discrete(3, dtype=np.int32))

    assert recorded.require_same(task, "The run", "the task") is None
