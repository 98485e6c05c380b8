"""The example and the real client library, against a mock of a controller on loopback.

The mock answers as the library's source expects. It is no evidence of what a controller does.
"""

import json
import math
import struct
import threading
from contextlib import closing
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import abb_cell
import numpy as np
import pytest
from live_fleet import until
from scipy.spatial.transform import Rotation

from fleetlearn.tasks.block_push.contact import Cube
from fleetlearn.tasks.cell import Move, Pose
from fleetlearn.tasks.cell.simulated import INSTANT, place_cube
from fleetlearn.tasks.cell.simulated_arm import SimulatedArm
from fleetlearn.tasks.cell.simulated_camera import SimulatedCamera

HEADER_BYTES = 4 + 76 + 100 + 44 + 36 + 4 + 4
"""Version, tool, work object, load, time stamp, sequence number and EGM mode."""
MOVE = struct.Struct("<2f3f4f4f6f4f7f")
CONFIGURATION, EXTERNAL_AXES = (1, -1, 0, 4), (135, 9e9, 9e9, 9e9, 9e9, 9e9)
LOG = struct.pack("<2f", 10011, 0) + struct.pack("<f", 1) + b"t"
UP = np.array([0.0, 1.0])


class Controller:
    """Runs uploaded programs on a simulated arm."""

    def __init__(self):
        self.arm = SimulatedArm(abb_cell.LAYOUT, haste=INSTANT)
        self.motors, self.tilt, self.collides = "motoron", 0, False
        self.plugged_in = threading.Event()
        self.plugged_in.set()
        self._events, self._path, self._running = [(1, 10000, [])], [], False

    def get(self, route):
        if self._running and not self.arm.is_moving():
            self._running = False
            closed = 1, 80003, ["Motion Program Log File Closed"]
            self._events += [(3, 50204, []), closed] if self.collides else [closed]
        task = {"name": "T_ROB1", "type": "norm", "taskstate": "link", "excstate": "stop"}
        state = "running" if self._running else "stopped"
        return {
            "/ctrl/$RAMDISK": [{"_value": "ram"}],
            "/rw/rapid/execution": [{"ctrlexecstate": state, "cycle": "once"}],
            "/rw/panel/ctrlstate": [{"ctrlstate": self.motors}],
            "/rw/rapid/tasks": [task | {"active": "On", "motiontask": "TRUE"}],
            "/rw/elog/0/": [_event(*row) for row in enumerate(self._events)][::-1],
            "/rw/motionsystem/mechunits/ROB_1/robtarget": [self._flange()],
        }[route]

    def act(self, query):
        if "action=start" in query:
            self._events.append((1, 80003, ["Motion Program Log File Opened", "log-1.bin"]))
            self.arm.start(self._path)
            self._running = True
        elif "action=stop" in query:
            self.arm.stop()
            self._running = False

    def load(self, program):
        self._path = []
        for _, opcode, x, y, z, *rest in MOVE.iter_unpack(program[HEADER_BYTES:]):
            turn, posture, speed, is_fine = rest[:4], rest[4:14], rest[14], rest[18]
            assert (opcode, is_fine) == (3, 1)
            np.testing.assert_allclose(posture, CONFIGURATION + EXTERNAL_AXES, rtol=1e-6)
            forward, _, axis = Rotation.from_quat(turn, scalar_first=True).as_matrix().T
            edge = np.array([x, y, z]) / 1000 + abb_cell.PUSHER_LENGTH * axis
            self._path.append(Move(Pose(*edge, math.atan2(forward[1], forward[0])), speed / 1000))

    def _flange(self):
        x, y, z, angle = self.arm.pose()
        turn = Rotation.from_euler("xz", [math.pi + self.tilt, angle]).as_quat(scalar_first=True)
        place = 1000 * np.array([x, y, z + abb_cell.PUSHER_LENGTH])
        names = "x y z q1 q2 q3 q4 cf1 cf4 cf6 cfx eaxa eaxb eaxc eaxd eaxe eaxf"
        values = map(str, [*place, *-turn, *CONFIGURATION, *EXTERNAL_AXES])
        return dict(zip(names.split(), values, strict=True), _type="ms-robtargets")


def _event(number, event):
    kind, code, arguments = event
    words = dict.fromkeys(["title", "desc", "conseqs", "causes", "actions"], "")
    return words | {
        "_title": f"/rw/elog/0/{number}",
        "msgtype": kind,
        "code": code,
        "tstamp": "2024-01-01 T  00:00:00",
        "argc": len(arguments),
        "argv": [{"value": argument} for argument in arguments],
    }


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        controller, (route, _, query) = self.server.controller, self.path.partition("?")
        body, reply = self.rfile.read(int(self.headers.get("Content-Length", 0))), b""
        if not controller.plugged_in.is_set():
            controller.plugged_in.wait()
            return
        if self.command == "PUT":
            assert route == "/fileservice/ram/motion_program.bin"
            controller.load(body)
        elif self.command == "POST":
            controller.act(query)
        elif route.startswith("/fileservice"):
            reply = LOG
        else:
            reply = json.dumps({"_embedded": {"_state": controller.get(route)}}).encode()
        self.send_response(200 if reply else 204)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(reply)

    do_GET = do_POST = do_PUT = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture
def controller(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.controller = controller = Controller()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("ABB_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("CELL_CAMERA", "simulated")
        monkeypatch.setenv("CELL_CALIBRATION", str(tmp_path / "cell.json"))
        # The same seed as that of `equip`, so that its calibration holds too.
        camera = SimulatedCamera(lambda: controller.arm.cube, np.random.default_rng(0))
        monkeypatch.setattr(abb_cell, "OpenCVCamera", lambda _: camera)
        yield controller
        controller.plugged_in.set()
        server.shutdown()


@pytest.fixture
def cell(controller, equip, tmp_path):
    equip().calibration.save(tmp_path / "cell.json")
    controller.arm.cube = Cube(0.62 + 0j, 0)
    with closing(abb_cell.make_cell()) as cell:
        assert cell.reset()[1] == {"needs_reset": False}
        yield cell


def test_the_script_calibrates_and_its_cell_pushes(controller, capsys):
    abb_cell.main(partial(place_cube, controller.arm, np.random.default_rng(0)))
    assert "mm at worst" in capsys.readouterr().out
    controller.arm.cube = Cube(0.62 - 0.1j, math.atan2(0.8, 0.3))

    with closing(abb_cell.make_cell()) as cell:
        cell.reset()
        assert not cell.step(np.array([0.3, 0.8]))[2]

    assert abs(controller.arm.cube.centre - (0.71 + 0.14j)) < 0.02


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [("motors", "guardstop", "motoron"), ("tilt", 0.1, "upright"), ("collides", True, "error log")],
)
def test_the_controllers_trouble_reaches_the_operator(controller, cell, name, value, complaint):
    setattr(controller, name, value)

    assert cell.step(UP)[4]["needs_reset"]
    assert complaint in cell.fault


def test_a_stop_reaches_the_controller_and_a_reset_parks_the_arm(controller, cell):
    controller.arm.haste = 0.1

    def stop_once_under_way():
        until(lambda: controller.arm._pose.y < 0.295)
        cell.stop()

    threading.Thread(target=stop_once_under_way, daemon=True).start()

    assert cell.step(UP)[4]["needs_reset"]
    assert not controller.arm.is_moving()
    controller.arm.haste = INSTANT
    assert not cell.reset()[1]["needs_reset"]
    np.testing.assert_allclose(controller.arm.pose(), abb_cell.LAYOUT.parked, atol=1e-6)


def test_a_silent_controller_is_given_up_and_can_come_back(controller, cell):
    controller.plugged_in.clear()

    assert cell.step(UP)[4]["needs_reset"]

    assert "timed out" in cell.fault
    controller.plugged_in.set()
    assert not cell.reset()[1]["needs_reset"]
