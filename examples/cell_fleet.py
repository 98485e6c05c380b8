"""The IIFL paper's set-up on simulated equipment: four cells, one server and two operators.

python examples/cell_fleet.py            # Two scripts are the operators.
python examples/cell_fleet.py --people   # Prints a console link for each of two people.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import tyro

import fleetlearn as fl
from fleetlearn.tasks.block_push import Circler
from fleetlearn.tasks.cell import Fault, SimulatedCell
from fleetlearn.tasks.cell.detection import of_hue, only_blob, to_workspace

HERE = Path(__file__).resolve().parent
CONTROLS = HERE / "cell_controls.json"
CELLS = "cell-1", "cell-2", "cell-3", "cell-4"
OPERATORS = {"anticlockwise": Circler(1), "clockwise": Circler(-1)}
PUSHES_PER_TAKEOVER = 3
CUBE_HUE, GOAL_HUE = 225, 132


def make_cell():
    """Five times as quick as a real one."""
    return SimulatedCell(push_seconds=2)


@contextmanager
def cell_process(server, name):
    command = [sys.executable, "-m", "fleetlearn", "robot", "--server", server.url]
    command += ["--task", "cell_fleet:make_cell", "--patience", "2"]
    env = os.environ | {"FLEETLEARN_TOKEN": server.tokens.issue("robot", name)}
    with subprocess.Popen(command, cwd=HERE, env=env) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def scripted_operator(server, name):
    ending = threading.Event()
    with fl.Operator(server.url, token=server.tokens.issue("operator", name)) as operator:
        thread = threading.Thread(target=operate, args=[operator, OPERATORS[name], ending])
        thread.start()
        try:
            yield operator
        finally:
            ending.set()
            thread.join()


def operate(operator, circler, ending):
    """Do what a person would, from the console's picture alone."""
    robot, trail = None, []
    while not ending.is_set():
        if not (view := next(operator.views(timeout=0.2), None)):
            continue
        if view.robot != robot:
            robot, trail = view.robot, []
        operator.drive(view, None)  # It keeps the robot.
        # A request can be refused, as the fleet moves on while it travels.
        with suppress(fl.FleetlearnError):
            if view.need == "failed":
                operator.reset_done(view.robot)
            elif view.jpeg:
                push(operator, view, circler, trail)


def push(operator, view, circler, trail):
    """`trail` holds where the cube has been in this takeover."""
    try:
        cube, goal = (locate(view.image, hue) for hue in (CUBE_HUE, GOAL_HUE))
    except Fault:
        operator.mark(view.robot, success=False)
        return
    if not trail or abs(cube - trail[-1]) > 0.05:
        trail.append(cube)
    if len(trail) > PUSHES_PER_TAKEOVER:
        trail.clear()
        operator.hand_back()
    else:
        operator.drive(view, circler.push(cube, goal), once=True)


def locate(picture, hue):
    return to_workspace(only_blob(of_hue(picture, hue)).centre, len(picture))


def main(out: Path = Path("runs/cells"), people: bool = False, minutes: float = 5):
    server = fl.Server(out=out, controls=CONTROLS)
    with suppress(KeyboardInterrupt), server, ExitStack() as running:
        for name in CELLS:
            running.enter_context(cell_process(server, name))
        for name in OPERATORS:
            if people:
                print(f"To push {name}: {server.link(name)}")
            else:
                running.enter_context(scripted_operator(server, name))
        time.sleep(60 * minutes)
    print(f"Report: {server.conclude().path / 'report.html'}")


if __name__ == "__main__":
    tyro.cli(main)
