"""A pushing cell on an ABB arm, through Robot Web Services. It has never met a real controller.

Set up the controller as docs/cell.md says, and put your own measures in LAYOUT. Then:

    export ABB_URL=http://192.168.125.1 CELL_CAMERA=/dev/video0 CELL_CALIBRATION=cell-1.json
    python abb_cell.py                                       # Calibrates.
    fleetlearn robot --server URL --task abb_cell:make_cell --patience 2
"""

import math
import os
from functools import partial

import abb_motion_program_exec as abb

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks.cell import Calibration, Cell, Layout, OpenCVCamera, Pose, calibrate

LAYOUT = Layout(centre=(0.4, 0.0), table_height=0.0, park=(0.4, 0.3))
PUSHER_LENGTH, PUSHER_KILOGRAMS = 0.15, 0.1
"""From the flange, along its axis. The pusher's faces look along the flange's x."""

MILLIMETRES = 1000
MOST_TILT = math.radians(2)
WRIST_DEGREES_A_SECOND = 180


class AbbArm:
    def __init__(self, url, password=None, task="T_ROB1", unit="ROB_1"):
        self.client = abb.MotionProgramExecClient(url, password=password)
        self.task, self.unit, self.log_mark = task, unit, None
        # The library sets no timeout, and would wait for ever on a pulled cable.
        session = self.client.abb_client._session
        session.request = partial(session.request, timeout=1.5)

    def pose(self):
        flange = self.flange()
        x, y, z = flange.trans / MILLIMETRES
        _, cos, sin, _ = flange.rot
        return Pose(x, y, z - PUSHER_LENGTH, math.remainder(2 * math.atan2(sin, cos), math.tau))

    def start(self, path):
        # The arm's configuration, and a YuMi's elbow, stay as they are.
        now = self.flange()
        configuration = abb.confdata(*now.robconf)
        middle = [0, 0, PUSHER_LENGTH * MILLIMETRES / 2]
        load = abb.loaddata(PUSHER_KILOGRAMS, middle, [1, 0, 0, 0], 0, 0, 0)
        program = abb.MotionProgram(tool=abb.tool0._replace(tload=load))
        for (x, y, z, angle), speed in path:
            place = [MILLIMETRES * part for part in (x, y, z + PUSHER_LENGTH)]
            downwards = [0, math.cos(angle / 2), math.sin(angle / 2), 0]
            pace = abb.v100._replace(v_tcp=MILLIMETRES * speed, v_ori=WRIST_DEGREES_A_SECOND)
            program.MoveL(abb.robtarget(place, downwards, configuration, now.extax), pace, abb.fine)
        self.log_mark = self.client.execute_motion_program(program, self.task, wait=False)

    def is_moving(self):
        if self.client.is_motion_program_running():
            return True
        # This raises if the program failed or was stopped, and frees the controller's RAM disk.
        self.client.read_motion_program_result_log(self.log_mark)
        return False

    def stop(self):
        if self.client.is_motion_program_running():
            self.client.stop_motion_program()

    def flange(self):
        flange = self.client.abb_client.get_robtarget(self.unit, coordinate="World")
        if math.hypot(flange.rot[0], flange.rot[3]) > math.sin(MOST_TILT / 2):
            raise FleetlearnError("The pusher does not point straight down. Jog it upright.")
        return flange


def setting(name):
    if name not in os.environ:
        raise FleetlearnError(f"Set the environment variable {name}. See the top of {__file__}.")
    return os.environ[name]


def open_devices():
    arm = AbbArm(setting("ABB_URL"), os.environ.get("ABB_PASSWORD"))
    camera = setting("CELL_CAMERA")
    return OpenCVCamera(int(camera) if camera.isdigit() else camera), arm


def make_cell():
    calibration = Calibration.load(setting("CELL_CALIBRATION"))
    return Cell(*open_devices(), LAYOUT, calibration)


def main(ask=input):
    path = setting("CELL_CALIBRATION")
    calibration = calibrate(*open_devices(), LAYOUT, ask)
    calibration.save(path)
    usual, worst = MILLIMETRES * calibration.rms_error, MILLIMETRES * calibration.worst_error
    print(f"Saved {path}. Its error is {usual:.1f} mm RMS, and {worst:.1f} mm at worst.")


if __name__ == "__main__":
    try:
        main()
    except FleetlearnError as error:
        raise SystemExit(error) from None
