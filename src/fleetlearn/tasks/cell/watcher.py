"""Frames from a camera that may be dead or frozen."""

import time

import numpy as np

from fleetlearn.robots.camera import Picture
from fleetlearn.tasks.cell.caller import Caller
from fleetlearn.tasks.cell.devices import Camera, Fault

_ANSWER_SECONDS = 2.0
_RETRY_SECONDS = 0.02


class Watcher:
    def __init__(self, camera: Camera) -> None:
        self._camera, self._caller = camera, Caller("camera")

    def glance(self) -> Picture:
        frame = self._caller.call(self._camera.read, time.monotonic() + _ANSWER_SECONDS)
        if not (isinstance(frame, np.ndarray) and frame.dtype == "u1" and frame.shape[2:] == (3,)):
            raise Fault("The camera's read must return uint8, of shape (height, width, 3).")
        return frame

    def look(self) -> Picture:
        """Return a frame that is known to be live: a sensor's noise makes no two the same."""
        first, deadline = self.glance(), time.monotonic() + _ANSWER_SECONDS
        while np.array_equal(first, frame := self.glance()):
            if time.monotonic() > deadline:
                raise Fault("The camera's picture is frozen. Restart the camera.")
            time.sleep(_RETRY_SECONDS)
        return frame

    def close(self) -> None:
        self._caller.close()
        self._camera.close()
