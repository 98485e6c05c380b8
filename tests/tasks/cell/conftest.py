import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest

from fleetlearn.tasks.block_push.contact import Cube
from fleetlearn.tasks.cell import Cell, calibrate
from fleetlearn.tasks.cell.simulated import INSTANT, LAYOUT, place_cube
from fleetlearn.tasks.cell.simulated_arm import SimulatedArm
from fleetlearn.tasks.cell.simulated_camera import SimulatedCamera


class LoggingArm(SimulatedArm):
    def __init__(self):
        super().__init__(LAYOUT, haste=INSTANT)
        self.paths, self.started = [], threading.Event()

    def start(self, path):
        super().start(path)
        if path:
            self.paths.append(path)
            self.started.set()


@pytest.fixture
def equip():
    """Return a maker of calibrated equipment, whose truth a test may read and change."""

    def make(seed=0):
        rng, arm = np.random.default_rng(seed), LoggingArm()
        camera = SimulatedCamera(lambda: arm.cube, rng)
        calibration = calibrate(camera, arm, LAYOUT, partial(place_cube, arm, rng))
        return SimpleNamespace(arm=arm, camera=camera, calibration=calibration, rng=rng)

    return make


@pytest.fixture
def open_cell(equip):
    """Unlike in a `SimulatedCell`, nobody puts this cube back. It starts to the right."""

    def make(seed=0, **measures):
        parts = equip(seed)
        parts.arm.cube, parts.arm.paths = Cube(0.62 + 0j, 0.3), []
        parts.arm.started.clear()
        cell = Cell(parts.camera, parts.arm, replace(LAYOUT, **measures), parts.calibration)
        return stack.enter_context(closing(cell)), parts.arm, parts.camera

    with ExitStack() as stack:
        yield make


@pytest.fixture
def impatience():
    """Return a context in which a hung device is soon given up, which a busy one could be too."""
    return lambda device: patch(f"fleetlearn.tasks.cell.{device}._ANSWER_SECONDS", 0.1)


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """A starved device is not a dead one."""
    for device in ("mover", "watcher"):
        monkeypatch.setattr(f"fleetlearn.tasks.cell.{device}._ANSWER_SECONDS", 60)
