"""Calibrating with the arm itself, which shows a person where to put the cube."""

from collections.abc import Callable
from contextlib import closing

from fleetlearn.tasks.block_push.contact import SIDE
from fleetlearn.tasks.cell.calibration import Calibration
from fleetlearn.tasks.cell.detection import of_hue, only_blob
from fleetlearn.tasks.cell.devices import Arm, Camera
from fleetlearn.tasks.cell.layout import Layout
from fleetlearn.tasks.cell.mover import Mover
from fleetlearn.tasks.cell.strokes import PUSHER_THICKNESS
from fleetlearn.tasks.cell.watcher import Watcher

_SPOTS = [complex(0.75, y) * turn for turn in (1, 1j, -1, -1j) for y in (-0.75, -0.25, 0.25)]
"""Round the obstacle, and so far apart that the pusher never comes down where the cube was left."""
_BEHIND = (SIDE + PUSHER_THICKNESS) / 2


def calibrate(
    camera: Camera, arm: Arm, layout: Layout, ask: Callable[[str], object] = input
) -> Calibration:
    """`ask` gives the person an instruction, and returns when they have followed it.

    The cube is its own marker, so the fit holds at the cube's height and not at the table's.
    The camera is closed at the end.
    """
    with closing(Watcher(camera)) as watcher, closing(Mover(arm, layout)) as mover:
        ask("Take the cube away. Stand clear, as the arm will move, and press Enter. ")
        mover.park()
        empty = watcher.look()
        background, pixels = of_hue(empty, layout.cube_hue), []
        for number, spot in enumerate(_SPOTS, 1):
            mover.lower(layout.lowered(spot - _BEHIND, 0))
            ask(
                f"{number} of {len(_SPOTS)}: set the cube flat against the middle of the pusher, "
                "on the side of the arm's +x. Stand clear and press Enter. "
            )
            mover.park()
            pixels.append(only_blob(of_hue(watcher.look(), layout.cube_hue) & ~background).centre)
    calibration = Calibration.fit(list(map(layout.to_arm, _SPOTS)), pixels, empty.shape[:2])
    calibration.check(layout)
    return calibration
