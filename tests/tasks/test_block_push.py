import cmath
import math

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from scipy import integrate

from fleetlearn.supervisors.supervisor import Scene
from fleetlearn.tasks.block_push import TASK, contact
from fleetlearn.tasks.block_push.contact import SIDE, Cube, push
from fleetlearn.tasks.block_push.world import BlockPush, is_in_contact


def test_it_is_a_gymnasium_environment():
    check_env(BlockPush(), skip_render_check=True)


def test_the_turning_radius_is_a_squares_mean_distance_from_its_centre():
    total, _ = integrate.dblquad(math.hypot, 0, SIDE / 2, 0, SIDE / 2)

    assert total / (SIDE / 2) ** 2 == pytest.approx(contact.TURNING_RADIUS)


def test_a_push_on_a_face_only_slides_the_cube():
    stroke = cmath.rect(0.3, 0.7)

    *_, end = push(Cube(0.5j, 0.7), stroke)

    assert abs(end.centre - 0.5j - stroke) < 0.005
    assert end.angle == pytest.approx(0.7, abs=0.02)


def test_a_push_on_a_corner_turns_the_nearer_face_onto_the_pusher():
    ends = [list(push(Cube(0j, angle), 0.4))[-1].angle for angle in (0.5, 1.1)]

    np.testing.assert_allclose(ends, [0, math.pi / 2], atol=0.02)


def test_a_sticking_corner_turns_the_cube_as_the_limit_surface_says():
    start = Cube(0j, math.pi / 4 - 0.2)
    arm = min(start.corners, key=lambda corner: corner.real)

    (end,) = push(start, 1e-4)

    # Lynch, Maekawa and Tanie: ω = (r × v) / (c² + |r|²) for a contact point that moves by v.
    turn = -arm.imag * 1e-4 / (contact.TURNING_RADIUS**2 + abs(arm) ** 2)
    assert end.angle - start.angle == pytest.approx(turn, rel=1e-2)


def test_contact_agrees_with_points_along_the_cubes_edges():
    rng = np.random.default_rng(0)
    for x, y, angle in rng.uniform(-1, 1, (500, 3)):
        cube = Cube(complex(x, y), angle)
        edges = np.linspace(cube.corners, np.roll(cube.corners, 1), 200)
        reach = np.maximum(abs(edges.real), abs(edges.imag))

        assert is_in_contact(cube) == (reach.min() <= 1.5 * SIDE or reach.max() >= 1)


def test_pushing_straight_at_the_goal_hits_the_obstacle():
    env = BlockPush()
    env.reset(seed=0)
    straight = env.goal / abs(env.goal)

    results = [env.step(np.array([straight.real, straight.imag])) for _ in range(2)]

    assert results[-1][1:] == (0.0, True, False, {"is_success": False})


def test_the_picture_shows_the_cube_where_it_is():
    env = BlockPush()
    for seed in range(5):
        image = env.reset(seed=seed)[0].astype(int)

        row, column = np.argwhere(image[..., 2] > image[..., 0] + 60).mean(axis=0)

        assert abs(complex(column - 31.5, 31.5 - row) * 2.16 / 64 - env.cube.centre) < 0.08


@pytest.mark.parametrize("seed", range(10))
def test_the_supervisors_reach_the_goal_on_opposite_sides(seed):
    env, swept = BlockPush(), []
    for supervisor in TASK.supervisors:
        image, _ = env.reset(seed=seed)
        scene = Scene(observation=image, env=env, robot=0, episode=0, step=0, episode_seed=0)
        path = [env.cube.centre]
        while not any((result := env.step(supervisor.advise(scene)))[2:4]):
            path.append(env.cube.centre)
        assert result[4]["is_success"]
        swept.append(np.ptp(angles := np.unwrap(np.angle(path))) * np.sign(angles[-1] - angles[0]))

    assert swept[0] > 2
    assert swept[1] < -2
