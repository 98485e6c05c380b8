"""The console's picture. The camera does not show which way to turn, so a small map is laid in."""

import numpy as np
from jaxtyping import UInt8

from fleetlearn.robots.camera import Picture
from fleetlearn.tasks.birdseye import CAR_ROW, LAYERS, SIZE

_COLOURS = {
    "road": (90, 96, 104),
    "route": (47, 158, 68),
    "lanes": (233, 236, 239),
    "vehicles": (240, 140, 0),
    "pedestrians": (224, 49, 49),
}
"""In the order of drawing."""
_CAR = np.s_[CAR_ROW - 5 : CAR_ROW + 5, SIZE // 2 - 2 : SIZE // 2 + 2]
_CAR_COLOUR = 28, 100, 242
_ZOOM = 2


def with_map(view: Picture, masks: UInt8[np.ndarray, "size size layers"]) -> Picture:
    """Return the view with what the policy sees in its top right corner."""
    chart = np.full((SIZE, SIZE, 3), 24, np.uint8)
    for layer, colour in _COLOURS.items():
        chart[masks[..., LAYERS.index(layer)] > 0] = colour
    chart[_CAR] = _CAR_COLOUR
    picture = view.copy()
    picture[: _ZOOM * SIZE, -_ZOOM * SIZE :] = chart.repeat(_ZOOM, axis=0).repeat(_ZOOM, axis=1)
    return picture
