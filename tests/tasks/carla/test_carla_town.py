"""Routes and masks on a real `carla.Map`, against the town's plan in closed form."""

import json
import math
import os
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks import carla
from fleetlearn.tasks.birdseye import CAR_ROW, LAYERS, PIXELS_PER_METRE, SIZE
from fleetlearn.tasks.carla.route import Route
from fleetlearn.tasks.carla.state import AHEAD, Body, Surroundings
from fleetlearn.tasks.carla.town import Town

SURVEY = """
import json, carla, opendrive
from bridge.geometry import survey
maps = [carla.Map("test", text) for text in (opendrive.town(), opendrive.dead_end())]
print(json.dumps([survey(one) for one in maps]))
"""
QUARTER = math.pi / 2
# Lanes are 2 m to the right of their road's middle, whose radius is 10 in a junction, 12 in a bend.
RIGHT_TURN, LEFT_TURN = 8 * QUARTER, 12 * QUARTER
INNER_HALF_RING = 20 + 10 * QUARTER + 36 + 10 * QUARTER + 20


@pytest.fixture(scope="module")
def towns(carla_python):
    surveys = subprocess.run(
        [carla_python, "-c", SURVEY],
        cwd=Path(carla.__file__).parent,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent / "fake")},
        stdout=subprocess.PIPE,
        check=True,
    )
    return [Town(survey) for survey in json.loads(surveys.stdout)]


@pytest.mark.parametrize(
    ("start", "goal", "metres"),
    [
        (2 + 15j, 2 + 45j, 30),
        (-2 + 45j, -2 + 15j, 30),
        (2 + 30j, 20 + 58j, 20 + RIGHT_TURN + 10),
        (2 + 30j, -20 + 62j, 20 + LEFT_TURN + 10),
        (-20 - 2j, 20 - 2j, 40),
        # From the very fork, either way.
        (2 + 50j, 20 + 58j, RIGHT_TURN + 10),
        (2 + 50j, -20 + 62j, LEFT_TURN + 10),
        # A goal just behind the car is once round the block.
        (2 + 30j, 2 + 25j, 20 + RIGHT_TURN + INNER_HALF_RING + RIGHT_TURN + 15),
    ],
)
def test_a_route_is_the_shortest_that_keeps_to_the_right(towns, start, goal, metres):
    route = towns[0].plan(start, goal)

    # Lanes have a point every metre, and a route ends on the nearest.
    assert route.length == pytest.approx(metres, abs=0.5)
    line = route.at(np.linspace(0, route.length, 200))
    assert line[[0, -1]] == pytest.approx([start, goal], abs=0.5)
    turns = np.angle(np.diff(line)[1:] / np.diff(line)[:-1])
    assert np.abs(turns).max() < 0.2


def test_a_dead_end_is_driven_along_and_not_back(towns):
    assert towns[1].plan(5 - 2j, 29 - 2j).length == pytest.approx(24, abs=0.1)
    with pytest.raises(FleetlearnError, match=r"No route leads from \(20, 2\) to \(5, 2\)"):
        towns[1].plan(20 - 2j, 5 - 2j)


def test_progress_does_not_jump_where_a_route_crosses_itself():
    loop = Route(np.array([0, 40, 40 + 20j, 20 + 20j, 20 - 20j]))

    marks = [0.0]
    for place in loop.at(np.arange(1.0, 120)) + 0.3j:
        marks.append(loop.follow(marks[-1], place)[0])

    assert all(0.5 < after - before < 1.5 for before, after in pairwise(marks))
    assert loop.follow(10.0, 3j) == pytest.approx((10, math.hypot(10, 3)))


def test_the_masks_show_a_left_turn_from_the_right_lane(towns):
    north = math.pi / 2
    masks = Surroundings(
        car=Body(2, 35, north, 4.8, 2.1, 0),
        route=towns[0].plan(2 + 35j, -25 + 62j).at(AHEAD),
        vehicles=[Body(-2, 45, -north, 4, 2, 0)],
        walkers=[Body(6, 40, 0, 0.4, 0.4, 0)],
    ).seen_by(towns[0].birdseye)["masks"]

    def layers_at(x, y):
        row, column = CAR_ROW - PIXELS_PER_METRE * (y - 35), SIZE / 2 + PIXELS_PER_METRE * (x - 2)
        near = masks[int(row) - 1 : int(row) + 1, int(column) - 1 : int(column) + 1]
        return {name for name, shown in zip(LAYERS, near.any(axis=(0, 1)), strict=True) if shown}

    assert layers_at(2, 42) == layers_at(-15, 62) == {"road", "route"}
    assert layers_at(-2, 38) == layers_at(15, 62) == layers_at(0, 55) - {"route"} == {"road"}
    assert layers_at(0, 38) == layers_at(15, 60) == {"road", "lanes"}
    assert layers_at(-2, 45) == {"road", "vehicles"}
    assert layers_at(6, 40) == {"pedestrians"}
    assert layers_at(-6, 38) == layers_at(10, 45) == set()
    # The street is 8 m wide, and only its middle is painted: its edges are kerbs.
    assert masks[CAR_ROW, :, :2].sum(axis=0).tolist() == pytest.approx([16, 1], abs=1)
