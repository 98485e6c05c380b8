"""The homography between the table and the camera's frames."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import cv2
import msgspec
import numpy as np
from jaxtyping import Complex, Float

from fleetlearn.data.files import write_json
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.camera import Picture
from fleetlearn.tasks.cell.detection import to_workspace
from fleetlearn.tasks.cell.devices import Fault
from fleetlearn.tasks.cell.layout import Layout
from fleetlearn.tasks.cell.strokes import CLEARANCE

_Row = tuple[float, float, float]
_Points = Complex[np.ndarray, " points"]

_CORNERS = (1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j)
_WORST_ERROR = 0.6 * CLEARANCE


@dataclass(frozen=True, kw_only=True)
class Calibration:
    homography: tuple[_Row, _Row, _Row]
    """From a cube's (x, y) in the arm's frame to its (column, row)."""
    frame_size: tuple[int, int]
    """Height and width."""
    rms_error: float
    worst_error: float
    """Both in metres, with each spot predicted by a fit to the others."""

    @classmethod
    def fit(
        cls, places: Sequence[complex], pixels: Sequence[complex], frame_size: tuple[int, int]
    ) -> Self:
        truth, seen = np.array(places), np.array(pixels)
        errors = [
            abs(_project(_fit(seen[others], truth[others]), seen[~others]) - truth[~others]).item()
            for others in ~np.eye(len(truth), dtype=bool)
        ]
        return cls(
            homography=tuple(map(tuple, _fit(truth, seen).tolist())),  # type: ignore[arg-type]
            frame_size=frame_size,
            rms_error=float(np.sqrt(np.mean(np.square(errors)))),
            worst_error=max(errors),
        )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        if not (path := Path(path)).is_file():
            raise FleetlearnError(f"There is no calibration {path}. Calibrate the cell first.")
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except msgspec.DecodeError as error:
            raise FleetlearnError(f"{path} is damaged ({error}). Calibrate again.") from None

    def save(self, path: str | Path) -> None:
        write_json(Path(path), asdict(self))

    def check(self, layout: Layout) -> None:
        """Refuse one with which the pusher could not be placed safely."""
        if not self.worst_error <= (limit := _WORST_ERROR * layout.unit):
            raise FleetlearnError(
                f"The calibration is off by up to {1e3 * self.worst_error:.1f} mm, and the limit "
                f"is {1e3 * limit:.1f} mm. Calibrate again, with the cube centred on the pusher. "
                "If that does not help, use a lens that keeps straight lines straight."
            )
        pixels, (height, width) = self._pixels(_CORNERS, layout), self.frame_size
        if not all(0 <= pixel.real < width and 0 <= pixel.imag < height for pixel in pixels):
            raise FleetlearnError(
                "The camera does not see the whole workspace. Move it, and calibrate again."
            )

    def from_above(self, frame: Picture, layout: Layout, size: int) -> Picture:
        """Return the workspace as `block-push` shows it, with the arm's x to the right."""
        if frame.shape[:2] != self.frame_size:
            raise Fault(
                f"The camera's frames are {frame.shape[:2]}, but were {self.frame_size} when it "
                "was calibrated. Set it back, or calibrate again."
            )
        corners = size * np.array([0, 1, 1 + 1j, 1j])
        warp = _fit(self._pixels(to_workspace(corners, size).tolist(), layout), corners)
        return cv2.warpPerspective(frame, warp, (size, size))

    def _pixels(self, points: Sequence[complex], layout: Layout) -> _Points:
        return _project(np.array(self.homography), np.array(list(map(layout.to_arm, points))))


def _fit(sources: _Points, targets: _Points) -> Float[np.ndarray, "3 3"]:
    homography, _ = cv2.findHomography(_pairs(sources), _pairs(targets))
    if homography is None:
        raise FleetlearnError("The cube was seen in too few places. Move it to every spot.")
    return homography


def _project(homography: Float[np.ndarray, "3 3"], points: _Points) -> _Points:
    return cv2.perspectiveTransform(_pairs(points), homography).view(complex).ravel()


def _pairs(points: _Points) -> Float[np.ndarray, "points 1 2"]:
    return points.view(float).reshape(-1, 1, 2)
