import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks.block_push.camera import CUBE_COLOUR, TABLE_COLOUR
from fleetlearn.tasks.block_push.camera import Camera as FlatCamera
from fleetlearn.tasks.block_push.contact import Cube
from fleetlearn.tasks.block_push.world import is_in_contact
from fleetlearn.tasks.cell import Calibration, Fault, calibrate
from fleetlearn.tasks.cell.detection import find_cube
from fleetlearn.tasks.cell.pictures import VIEW_SIZE
from fleetlearn.tasks.cell.simulated import LAYOUT, place_cube

MILLIMETRE = 0.001 / LAYOUT.unit


def overhead(parts):
    return parts.calibration.from_above(parts.camera.read(), LAYOUT, VIEW_SIZE)


def flat_picture(cube):
    return FlatCamera(0j, 1 + 0j, np.ones(3), 0j).shoot(cube, -0.6, VIEW_SIZE)


@pytest.mark.parametrize("seed", range(5))
def test_the_cube_is_found_under_any_slant_light_and_noise(equip, seed):
    parts = equip(seed)
    daylight = parts.camera.light
    cubes = (Cube(complex(x, y), angle) for x, y, angle in parts.rng.uniform(-1, 1, (30, 3)))

    for truth in (cube for cube in cubes if not is_in_contact(cube)):
        parts.arm.cube = truth
        parts.camera.light = daylight * np.float32(parts.rng.uniform(0.6, 1.3))
        found, _ = find_cube(overhead(parts), LAYOUT.cube_hue)

        assert abs(found.centre - truth.centre) < 3 * MILLIMETRE
        assert abs(math.remainder(found.angle - truth.angle, math.pi / 2)) < math.radians(10)


def test_the_cell_and_block_push_agree_on_where_a_cube_is():
    found, _ = find_cube(flat_picture(Cube(0.3 + 0.7j, 0.4)), LAYOUT.cube_hue)

    assert abs(found.centre - (0.3 + 0.7j)) < 0.5 * MILLIMETRE
    assert math.remainder(found.angle - 0.4, math.pi / 2) == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize(
    ("patch", "colour", "complaint"),
    [
        (np.s_[160:220, 270:330], TABLE_COLOUR, "lost"),
        (np.s_[160:220, 270:296], TABLE_COLOUR, "wrong outline"),
        (np.s_[180:200, 300:360], CUBE_COLOUR, "wrong outline"),
        (np.s_[50:78, 50:78], CUBE_COLOUR, "Two things"),
    ],
)
def test_a_doubtful_cube_is_not_guessed_at(patch, colour, complaint):
    picture = flat_picture(Cube(0.6 + 0j, 0))
    picture[patch] = colour

    with pytest.raises(Fault, match=complaint):
        find_cube(picture, LAYOUT.cube_hue)


def test_a_fit_recovers_a_known_homography_and_states_a_known_error():
    truth = np.array([[900, 80, -100], [60, -950, 250], [0.2, -0.1, 1]])
    places = [complex(x, y) for x in (0.3, 0.4, 0.5) for y in (-0.1, 0, 0.1)]
    columns, rows, depths = truth @ [np.real(places), np.imag(places), np.ones(9)]
    pixels = (columns + 1j * rows) / depths

    exact = Calibration.fit(places, pixels, (480, 640))
    places[4] += 0.006
    misplaced = Calibration.fit(places, pixels, (480, 640))

    np.testing.assert_allclose(exact.homography, truth, rtol=1e-3)
    assert exact.worst_error < 1e-6
    assert misplaced.worst_error == pytest.approx(0.006, rel=1e-3)


@pytest.mark.parametrize("spot", ["1 of", "5 of"])
def test_one_misplaced_cube_has_the_calibration_refused(equip, spot):
    parts = equip()

    def fumble(instruction):
        place_cube(parts.arm, parts.rng, instruction)
        if instruction.startswith(spot):
            parts.arm.cube = parts.arm.cube.moved(7j * MILLIMETRE, 0)

    with pytest.raises(FleetlearnError, match=r"off by up to [6-8]\.\d mm"):
        calibrate(parts.camera, parts.arm, LAYOUT, fumble)


def test_a_cube_that_is_never_moved_has_the_calibration_refused(equip):
    parts = equip()

    def idle(instruction):
        if instruction.startswith(("Take", "1 of")):
            place_cube(parts.arm, parts.rng, instruction)

    with pytest.raises(FleetlearnError, match=r"too few places|off by"):
        calibrate(parts.camera, parts.arm, LAYOUT, idle)


def test_calibration_overlooks_blue_things_beside_the_table(equip):
    parts = equip()
    read = parts.camera.read
    parts.camera.read = lambda: cv2.rectangle(read(), (0, 0), (80, 80), CUBE_COLOUR, cv2.FILLED)

    found = calibrate(
        parts.camera, parts.arm, LAYOUT, lambda say: place_cube(parts.arm, parts.rng, say)
    )

    assert found.worst_error < 0.003


def test_a_calibration_is_kept_as_json_and_checked_against_its_use(equip, tmp_path):
    calibration, path = equip().calibration, tmp_path / "cell.json"
    with pytest.raises(FleetlearnError, match="Calibrate the cell first"):
        Calibration.load(path)

    calibration.save(path)

    assert Calibration.load(path) == calibration
    with pytest.raises(FleetlearnError, match="whole workspace"):
        calibration.check(replace(LAYOUT, centre=(0.4, -0.2)))
    with pytest.raises(Fault, match="Set it back"):
        calibration.from_above(np.zeros((720, 1280, 3), np.uint8), LAYOUT, VIEW_SIZE)
    path.write_text('{"homography": [[1, 0, 0]]}')
    with pytest.raises(FleetlearnError, match="damaged"):
        Calibration.load(path)


@pytest.mark.parametrize(
    "measure", [{"cube_side": 30}, {"lift": 0.02}, {"park": (0.4, 0.1)}, {"table_height": math.nan}]
)
def test_an_unsafe_layout_is_refused(measure):
    with pytest.raises(FleetlearnError, match=next(iter(measure))):
        replace(LAYOUT, **measure)
