"""What the console needs of the built-in tasks."""

import os
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest
from PIL import ImageColor

from fleetlearn.tasks.registry import resolve_task
from fleetlearn.tasks.sketch import ROBOT_COLOUR


def find(picture, colour):
    """Return the x and y of a colour, as the console finds it."""
    near = np.linalg.norm(picture - np.array(ImageColor.getrgb(colour)), axis=-1) < 70
    rows, columns = np.nonzero(near)
    return np.array([columns.mean(), picture.shape[0] - rows.mean()]) / picture.shape[1]


@pytest.mark.parametrize("name", ["maze", "two-routes", "block-push"])
def test_the_robot_goes_the_way_that_the_pointer_aims(name):
    task = resolve_task(name)
    robots, aim = task.open_robots(1), task.controls.aim
    task.controls.check(robots.spaces)
    robots.reset([0], [1])
    if name == "maze":
        robots.step([0], np.float32([[1, 0]]))

    for action in np.float32([[1, 0], [0, 1]] if name != "block-push" else [[0, 1], [-1, 0]]):
        before = find(robots.picture(0), aim.colour)
        robots.step([0], action[None])
        move = find(robots.picture(0), aim.colour) - before

        assert move @ action > 0.9 * np.linalg.norm(move) > 0
        if task.controls.once:
            assert np.linalg.norm(move) == pytest.approx(aim.reach, rel=0.2)


def test_the_road_turns_round_a_car_that_stays_put_and_looking_changes_nothing():
    task = resolve_task("metadrive")
    (steering, _), leftwards = task.controls.axes, np.float32([[0.3, 1.0]])
    with closing(task.open_robots(2)) as cars:
        task.controls.check(cars.spaces)
        cars.reset([0, 1], [3, 3])
        pictures = [cars.picture(0)]
        for _ in range(15):
            outcome = cars.step([0, 1], leftwards.repeat(2, axis=0))
            pictures.append(cars.picture(0))

    np.testing.assert_array_equal(*outcome.observation)
    first, last = pictures[0], pictures[-1]
    np.testing.assert_allclose(find(first, ROBOT_COLOUR), find(last, ROBOT_COLOUR), atol=0.01)
    # After a turn to the left, the dark road ahead lies further to the right.
    ahead = [np.flatnonzero(picture[150].max(axis=-1) < 100).mean() for picture in (first, last)]
    assert "ArrowLeft" in steering.more
    assert ahead[1] > ahead[0] + 10


@pytest.mark.parametrize(
    ("opengl", "expected"),
    [("osmesa", "(first != second).any()"), ("disable", "first is second is None")],
)
def test_a_mujoco_batch_draws_each_robot_if_there_is_opengl(opengl, expected):
    program = f"""
from fleetlearn.tasks.registry import resolve_task
robots = resolve_task("ant").open_robots(2)
robots.reset([0, 1], [0, 1])
first, second = map(robots.picture, (0, 1))
assert {expected}
robots.close()
"""
    environment = os.environ | {"MUJOCO_GL": opengl}
    subprocess.run([sys.executable, "-c", program], check=True, env=environment)


def test_looking_up_a_task_loads_neither_jax_nor_matplotlib():
    program = (
        "import sys, fleetlearn.tasks.registry; "
        "sys.exit(', '.join({'jax', 'matplotlib'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
