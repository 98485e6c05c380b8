"""A line to drive along. Points are complex numbers, in metres."""

import numpy as np
from jaxtyping import Complex

Line = Complex[np.ndarray, " points"]

_WINDOW = 15.0
"""A car is looked for only this far ahead, as a route can cross itself or come back close by."""
_GRAIN = 0.05


class Route:
    def __init__(self, points: Line) -> None:
        self._points = points
        self._marks = np.concatenate([[0.0], np.abs(np.diff(points)).cumsum()])
        self.length = float(self._marks[-1])

    def at(self, metres: np.ndarray) -> Line:
        """Return the points so far along. Those past the end are the end."""
        return np.interp(metres, self._marks, self._points)

    def follow(self, progress: float, place: complex) -> tuple[float, float]:
        """Return the progress of a car that is now at `place`, and its distance from the route."""
        metres = np.minimum(progress + np.arange(0.0, _WINDOW, _GRAIN), self.length)
        distances = np.abs(self.at(metres) - place)
        return float(metres[distances.argmin()]), float(distances.min())


def pairs(line: Line) -> np.ndarray:
    return np.column_stack([line.real, line.imag])
