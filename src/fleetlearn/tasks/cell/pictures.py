"""What is drawn over the camera's picture: the goal for everyone, and more for operators."""

import functools
import textwrap

import numpy as np
from PIL import Image, ImageDraw

from fleetlearn.robots.camera import Picture
from fleetlearn.tasks.block_push.camera import (
    CUBE_COLOUR,
    FIELD_OF_VIEW,
    GOAL_COLOUR,
    GOAL_RADIUS,
    OBSTACLE_SIDE,
)
from fleetlearn.tasks.block_push.world import IMAGE_SIZE
from fleetlearn.tasks.cell.detection import Mask, to_workspace

VIEW_SIZE = 6 * IMAGE_SIZE

_PIXELS = np.arange(VIEW_SIZE) + 1j * np.arange(VIEW_SIZE)[:, None]
_POINTS = to_workspace(_PIXELS, VIEW_SIZE)
_OUTLINE, _BANNER = "#f0a020", "#8c1818"
_BANNER_COLUMNS, _BANNER_LINES = 50, 5


def observe(overhead: Picture, cube: Mask, goal: complex) -> Picture:
    """The goal lies under the cube, as in `block-push`."""
    picture = overhead.copy()
    picture[_disc(goal) & ~cube] = GOAL_COLOUR
    return np.array(Image.fromarray(picture).reduce(VIEW_SIZE // IMAGE_SIZE))


def show(overhead: Picture, cube: Mask | None, goal: complex | None, notice: str | None) -> Picture:
    """Outline where the cell takes the boundary and the obstacle to be, and say what is wrong."""
    picture = overhead.copy()
    if goal is not None:
        picture[_disc(goal)] = GOAL_COLOUR
    draw = ImageDraw.Draw(image := Image.fromarray(picture))
    for side in (2, OBSTACLE_SIDE):
        near, far = (VIEW_SIZE / 2 * (1 + way * side / 2 / FIELD_OF_VIEW) for way in (-1, 1))
        draw.rectangle((near, near, far, far), outline=_OUTLINE)
    if notice:
        text = textwrap.fill(notice, _BANNER_COLUMNS, max_lines=_BANNER_LINES)
        bottom = draw.multiline_textbbox((8, 6), text, font_size=14)[3]
        draw.rectangle((0, 0, VIEW_SIZE, bottom + 8), _BANNER)
        draw.multiline_text((8, 6), text, "white", font_size=14)
    picture = np.array(image)
    if cube is not None:
        picture[cube] = CUBE_COLOUR  # The console aims from this colour, whatever the real one.
    return picture


@functools.lru_cache(maxsize=1)
def _disc(goal: complex) -> Mask:
    return abs(_POINTS - goal) <= GOAL_RADIUS
