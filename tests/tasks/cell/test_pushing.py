import cmath
import itertools
import math
import threading
from contextlib import closing

import numpy as np
import pytest
from gymnasium.wrappers import PassiveEnvChecker
from live_fleet import until

from fleetlearn.supervisors.supervisor import Scene
from fleetlearn.tasks.block_push import TASK
from fleetlearn.tasks.block_push.camera import GOAL_RADIUS
from fleetlearn.tasks.block_push.camera import Camera as FlatCamera
from fleetlearn.tasks.block_push.contact import PUSHER_WIDTH, SIDE, Cube
from fleetlearn.tasks.block_push.world import is_in_contact
from fleetlearn.tasks.cell import Pose, SimulatedCell
from fleetlearn.tasks.cell.simulated import INSTANT, LAYOUT
from fleetlearn.tasks.cell.strokes import PUSHER_THICKNESS

UP, INWARDS = np.array([0.0, 1.0]), np.array([-1.0, 0.0])
FAILED = 0.0, True, False, {"is_success": False, "needs_reset": True}


def footprint(pose):
    """Return points all over the pusher's lower face, in the workspace."""
    across, along = np.mgrid[-0.5:0.5:3j, -0.5:0.5:25j]
    points = across * PUSHER_THICKNESS + 1j * along * PUSHER_WIDTH
    return LAYOUT.to_workspace(pose.place) + points * cmath.rect(1, pose.angle)


def square_radius(points):
    return np.maximum(abs(points.real), abs(points.imag))


def assert_safe(path, cube):
    """Check a path from the park against where the cube truly is."""
    for before, after in itertools.pairwise([LAYOUT.parked, *(move.pose for move in path)]):
        if min(before.z, after.z) >= LAYOUT.lift:
            continue
        assert min(before.z, after.z) > LAYOUT.table_height
        assert before.angle == after.angle
        assert before.z == after.z or before.place == after.place
        swept = np.array([footprint(Pose(*pose)) for pose in np.linspace(before, after, 30)])
        assert 1.5 * SIDE < square_radius(swept).min() < square_radius(swept).max() < 1
        if cube and after.z < before.z:
            assert square_radius((swept - cube.centre) / cmath.rect(1, cube.angle)).min() > SIDE / 2


def test_the_supervisors_of_block_push_take_the_cube_there_and_back():
    with closing(PassiveEnvChecker(SimulatedCell(seed=0))) as env:
        cell = env.unwrapped
        cell.arm.haste, goals = INSTANT, []
        for supervisor in TASK.supervisors:
            image, _ = env.reset()
            scene = Scene(observation=image, env=env, robot=0, episode=0, step=0, episode_seed=0)
            while not any((result := env.step(supervisor.advise(scene)))[2:4]):
                pass

            assert result[1:] == (1.0, True, False, {"is_success": True, "needs_reset": False})
            assert abs(cell.arm.cube.centre - cell.goal) < GOAL_RADIUS + 0.01
            goals.append(cell.goal)

    assert abs(sum(goals)) < 1.2 * GOAL_RADIUS


def test_the_observation_is_laid_out_as_that_of_block_push(open_cell):
    cell, arm, _ = open_cell()
    arm.cube = Cube(0.3 + 0.6j, 0.3)

    seen = cell.reset()[0].astype(int)

    flat = FlatCamera(0j, 1 + 0j, np.ones(3), 0j).shoot(arm.cube, cell.goal, 64).astype(int)
    for colour in (1, 2):
        ours, theirs = (np.argwhere(p[..., colour] > p[..., 0] + 60) for p in (seen, flat))
        np.testing.assert_allclose(ours.mean(axis=0), theirs.mean(axis=0), atol=0.5)


def test_no_push_lands_on_the_cube_leaves_the_limits_or_jams_the_cube(open_cell):
    cell, arm, _ = open_cell(seed=1)
    rng, outcomes = np.random.default_rng(0), set()
    for x, y, angle, *action in rng.uniform(-1, 1, (170, 5)):
        arm.cube = cube = Cube(complex(x, y), angle)
        if is_in_contact(cube) or cell.reset()[1]["needs_reset"]:
            continue
        arm.paths.clear()

        failed = cell.step(1.5 * np.array(action))[4]["needs_reset"]

        for path in arm.paths:
            assert_safe(path, cube)
        assert arm.pose() == LAYOUT.parked
        assert not is_in_contact(arm.cube)
        assert not failed or "obstacle or the boundary" in cell.fault
        outcomes.add((len(arm.paths), failed))
    assert outcomes == {(1, False), (1, True), (0, False)}


def test_calibration_never_lands_on_the_cube_that_was_left(equip):
    paths = equip().arm.paths
    left = None
    for approach in paths[::2]:
        assert_safe(approach, left)
        left = Cube(LAYOUT.to_workspace(approach[-1].pose.place) + 0.6 * SIDE, 0)
    assert len(paths) == 24


def test_a_push_moves_the_cube_as_far_as_in_block_push(open_cell):
    cell, arm, _ = open_cell()
    arm.cube = Cube(0.62 + 0j, 0)
    cell.reset()

    cell.step(UP)

    assert abs(arm.cube.centre - (0.62 + 0.3j)) < 0.02


def assert_stays_failed(cell, arm):
    moves = len(arm.paths)
    assert cell.step(UP)[1:] == FAILED
    assert len(arm.paths) == moves


def assert_recovers(cell, arm):
    """Mending the fault is not enough: the reset must come too."""
    assert_stays_failed(cell, arm)
    assert cell.reset()[1] == {"needs_reset": False}
    before = arm.cube.centre
    assert not cell.step(UP / 2)[2]
    assert abs(arm.cube.centre - before) > 0.1


@pytest.mark.parametrize(
    ("cube", "complaint"), [(None, "lost"), (Cube(0.62 - 0.1j, 0), "moved between pushes")]
)
def test_the_arm_waits_for_a_cube_that_is_not_where_it_was_seen(open_cell, cube, complaint):
    cell, arm, _ = open_cell()
    cell.reset()
    arm.cube = cube

    assert cell.step(UP)[1:] == FAILED

    assert complaint in cell.fault
    assert not arm.paths
    arm.cube = Cube(0.62 + 0j, 0)
    assert_recovers(cell, arm)


def test_a_reset_is_refused_while_the_cube_still_touches(open_cell):
    cell, arm, _ = open_cell()
    cell.reset()
    assert cell.step(INWARDS)[1:] == FAILED
    arm.cube = Cube(0.34 + 0j, 0)

    assert cell.reset()[1] == {"needs_reset": True}

    arm.cube = Cube(0.62 + 0j, 0)
    assert_recovers(cell, arm)


def test_pushes_without_room_move_nothing_and_end_in_a_call_for_help(open_cell):
    cell, arm, _ = open_cell()
    arm.cube = Cube(0.42 + 0j, 0)
    cell.reset()

    endings = [cell.step(action)[2] for action in (-INWARDS, np.zeros(2), -INWARDS)]

    assert endings == [False, False, True]
    assert not arm.paths


def test_an_action_that_is_no_number_moves_nothing(open_cell):
    cell, arm, _ = open_cell()
    cell.reset()

    assert cell.step(np.array([math.nan, 1]))[1:] == FAILED
    assert not arm.paths


def test_a_push_that_leaves_the_cube_behind_is_noticed(open_cell):
    cell, *_ = open_cell(table_height=0.04, lift=0.08)
    cell.reset()

    assert cell.step(UP)[1:] == FAILED
    assert "astray" in cell.fault


@pytest.mark.parametrize("complaint", ["does not answer", "frozen", "unplugged", "uint8"])
def test_a_bad_camera_stops_the_cell_until_it_is_mended(open_cell, impatience, complaint):
    cell, arm, camera = open_cell()
    cell.reset()
    still, mended = camera.read(), threading.Event()

    def unplugged():
        raise OSError("unplugged")

    faults = {"frozen": still.copy, "unplugged": unplugged, "uint8": lambda: None}
    camera.read = faults.get(complaint, mended.wait)

    with impatience("watcher"):
        assert cell.step(UP)[1:] == FAILED
        # A busy machine can make any camera seem dead for a moment.
        until(lambda: cell.reset()[1]["needs_reset"] and complaint in cell.fault)
        red, green, _ = cell.render()[2, 2]

    assert not arm.paths
    assert red > 4 * int(green)
    del camera.read
    mended.set()
    assert_recovers(cell, arm)


def test_an_arm_that_answers_too_late_is_stopped_as_soon_as_it_does(open_cell, impatience):
    cell, arm, _ = open_cell()
    cell.reset()
    mended, stopped, is_moving, stop = threading.Event(), threading.Event(), arm.is_moving, arm.stop
    arm.haste, arm.is_moving, arm.stop = 1e-3, mended.wait, lambda: (stop(), stopped.set())

    with impatience("mover"):
        until(lambda: cell.reset() and cell.step(UP) and arm.paths)
        assert "emergency stop" in cell.fault
        assert cell.reset()[1]["needs_reset"]

    stopped.clear()
    mended.set()
    until(stopped.is_set)
    assert not is_moving()
    arm.haste, arm.is_moving = INSTANT, is_moving
    assert_recovers(cell, arm)


def test_a_blocked_arm_is_stopped_at_the_deadline(open_cell):
    cell, arm, _ = open_cell(push_seconds=1.1)
    cell.reset()
    arm.haste = 0

    assert cell.step(UP)[1:] == FAILED
    assert not arm.is_moving()


def test_an_arm_that_gives_up_silently_is_noticed(open_cell):
    cell, arm, _ = open_cell()
    cell.reset()
    start = arm.start
    arm.start = lambda path: start(path[:3])

    assert cell.step(UP)[1:] == FAILED
    assert "stopped short" in cell.fault


def test_after_a_stop_in_mid_push_the_pusher_goes_straight_up_and_parks(open_cell):
    cell, arm, _ = open_cell()
    cell.reset()
    start = arm.start

    def stop_when_down(path):
        start(path[:2])
        arm.is_moving = lambda: cell.stop() or True

    arm.start = stop_when_down
    assert cell.step(UP)[1:] == FAILED
    assert "was stopped" in cell.fault
    del arm.start, arm.is_moving
    down = arm.pose()

    assert_recovers(cell, arm)

    assert [move.pose for move in arm.paths[1]] == [down._replace(z=LAYOUT.lift), LAYOUT.parked]


def test_the_start_moves_nothing_and_no_reset_fetches_the_arm_from_afar(open_cell):
    cell, arm, _ = open_cell()
    arm.start([(Pose(-0.4, 0, 0.3, 0), 1)])
    arm.paths.clear()

    assert cell.reset()[1]["needs_reset"]
    assert "not at its park" in cell.fault
    assert cell.reset()[1]["needs_reset"]
    assert "outside the cell's limits" in cell.fault
    assert not arm.paths
