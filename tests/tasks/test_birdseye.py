"""The masks, against what geometry says of the centre of each pixel."""

import numpy as np
import pytest
import shapely

from fleetlearn.tasks.birdseye import LAYERS, Birdseye, Pose, footprint, observation_space

ROUNDING = 0.2
"""Pixels this near an edge, in metres, may fall either way."""


def pixel_centres(pose):
    rows, columns = np.mgrid[:84, :84] + 0.5
    ahead, left = 32 - rows / 2, 21 - columns / 2
    cos, sin = np.cos(pose.heading), np.sin(pose.heading)
    return pose.x + ahead * cos - left * sin, pose.y + ahead * sin + left * cos


def arc(centre, radius, angles):
    return centre + radius * np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("seed", range(8))
def test_each_pixel_shows_what_lies_at_its_centre(seed):
    rng = np.random.default_rng(seed)
    centre, angle = rng.uniform(-5000, 5000, 2), rng.uniform(-np.pi, np.pi)
    angles = angle + np.linspace(-0.5, 2.5, 80)
    road = np.vstack([arc(centre, 25, angles), arc(centre, 37, angles)[::-1]])
    paint, route = arc(centre, 31, angles), arc(centre, 28, angles[10:40])
    pose = Pose(*arc(centre, 28, [angle])[0], angle + np.pi / 2 + rng.uniform(-0.3, 0.3))
    car = footprint(Pose(*route[15], angles[25]), 4.5, 2.0)
    walker = footprint(Pose(*paint[20], 0.3), 0.3, 0.3)

    seen = Birdseye([road], [paint]).observe(
        pose, 20 / 3.6, route=route, route_width=3.0, vehicles=[car], pedestrians=[walker]
    )

    assert seen in observation_space()
    assert seen["speed"] == pytest.approx(0.5)
    shapes = {
        "road": shapely.Polygon(road),
        "lanes": shapely.LineString(paint).buffer(0.31, cap_style="flat"),
        "vehicles": shapely.Polygon(car),
        "pedestrians": shapely.Polygon(walker),
        "route": shapely.LineString(route).buffer(1.5, cap_style="flat"),
    }
    for layer, mask in zip(LAYERS, np.moveaxis(seen["masks"], -1, 0), strict=True):
        inside, near = (
            shapely.contains_xy(shapes[layer].buffer(margin), *pixel_centres(pose))
            for margin in (-ROUNDING, ROUNDING)
        )
        assert mask.any(), layer
        assert mask[inside].all(), layer
        assert not mask[~near].any(), layer


def test_a_footprint_is_long_along_its_heading():
    corners = footprint(Pose(10, 20, np.pi / 2), 4, 2)
    np.testing.assert_allclose([corners.min(axis=0), corners.max(axis=0)], [[9, 18], [11, 22]])


def test_a_route_that_comes_back_is_drawn_only_until_it_leaves():
    out = [(x, 0) for x in range(100)]
    back = [(x, 10) for x in range(100, 0, -1)]
    seen = Birdseye([], []).observe(Pose(0, 0, 0), 0, route=out + back, route_width=2)
    columns = np.flatnonzero(seen["masks"][..., LAYERS.index("route")].any(axis=0))
    assert columns.tolist() == [40, 41, 42, 43]


@pytest.mark.parametrize("route", [[], [(0, 0)], [(0, 0), (0, 0)]])
def test_a_finished_route_leaves_its_mask_empty(route):
    assert not Birdseye([], []).observe(Pose(0, 0, 0), 0, route=route, route_width=2)["masks"].any()
