"""One episode seen both ways: the masks must agree with the lidar task and the true state."""

from contextlib import closing
from typing import NamedTuple

import numpy as np
import pytest

from fleetlearn.tasks.birdseye import CAR_ROW, LAYERS, SIZE
from fleetlearn.tasks.metadrive.birdseye import BirdseyeRoad
from fleetlearn.tasks.metadrive.driver import Driver
from fleetlearn.tasks.metadrive.state import CarState
from fleetlearn.tasks.metadrive.world import TUNING_MAPS, Road

SEED = 24


class Step(NamedTuple):
    seen: object
    state: CarState
    reward: float
    info: dict


def drive(kind):
    with closing(kind(TUNING_MAPS)) as road:
        assert road.reset(seed=SEED)[0] in road.observation_space
        steps, over = [], False
        while not over:
            seen, reward, over, _, info = road.step(Driver().drive(road.true_state()))
            steps.append(Step(seen, road.true_state(), reward, info))
        return steps


@pytest.fixture(scope="module")
def episode():
    return drive(BirdseyeRoad)


def layer(step, name):
    return step.seen["masks"][..., LAYERS.index(name)]


def test_the_episode_is_that_of_the_task_with_a_lidar(episode):
    assert [step[1:] for step in episode] == [step[1:] for step in drive(Road)]


def test_route_completion_is_the_share_of_the_way_driven(episode):
    driven = np.cumsum([step.state.speed for step in episode])
    completions = [step.info["route_completion"] for step in episode]

    assert completions[-1] == 1
    np.testing.assert_allclose(completions, driven / driven[-1], atol=0.05)


def test_the_route_lies_where_the_car_is_among_its_lanes(episode):
    errors = []
    for step in episode:
        state, columns = step.state, np.flatnonzero(layer(step, "route")[CAR_ROW - 4])
        if not state.curvature and abs(state.heading_error) < 0.05 and len(columns):
            left_edge = state.lane_offset + (state.lane + 0.5) * state.lane_width
            errors.append((SIZE / 2 - columns[0]) / 2 - left_edge)
        assert layer(step, "road")[CAR_ROW, SIZE // 2]
        assert step.seen["speed"] == pytest.approx(state.speed * 3.6 / 40)

    assert len(errors) > 50
    assert np.abs(errors).max() < 0.5


def test_what_blocks_the_way_is_drawn_at_its_distance(episode):
    errors = []
    for step in episode:
        state, others = step.state, layer(step, "vehicles") | layer(step, "pedestrians")
        if 6 < state.path_gap < 25 and not state.curvature and abs(state.heading_error) < 0.06:
            rows = np.flatnonzero(others[:CAR_ROW, SIZE // 2 - 3 : SIZE // 2 + 3].any(axis=1))
            from_bumper = (CAR_ROW - rows.max(initial=-100) - 1) / 2 - 2.26
            errors.append(from_bumper - state.path_gap)

    assert len(errors) > 10
    assert np.median(np.abs(errors)) < 0.5
