"""The block pushing of the IIFL paper, for a real camera and arm."""

try:
    import cv2  # noqa: F401
except ImportError as error:
    from fleetlearn.errors import FleetlearnError

    raise FleetlearnError("The cell needs OpenCV. Run: pip install 'fleetlearn[cell]'") from error

from fleetlearn.tasks.cell.calibrating import calibrate
from fleetlearn.tasks.cell.calibration import Calibration
from fleetlearn.tasks.cell.devices import Arm, Camera, Fault, Move, Pose
from fleetlearn.tasks.cell.env import Cell
from fleetlearn.tasks.cell.layout import Layout
from fleetlearn.tasks.cell.opencv_camera import OpenCVCamera
from fleetlearn.tasks.cell.simulated import SimulatedCell

__all__ = [
    "Arm",
    "Calibration",
    "Camera",
    "Cell",
    "Fault",
    "Layout",
    "Move",
    "OpenCVCamera",
    "Pose",
    "SimulatedCell",
    "calibrate",
]
