"""The maze, with wind after the demonstrations (`maze`) and without (`maze-calm`)."""

from dataclasses import replace
from functools import partial
from typing import Any

from fleetlearn.robots.controls import COMPASS, Aim, Controls
from fleetlearn.tasks.maze.world import Guide, Maze
from fleetlearn.tasks.sketch import ROBOT_COLOUR
from fleetlearn.tasks.task import Evidence, Task

_make_calm = partial(Maze, wind=0.0)


def _illustrate(evidence: Evidence, *, windy: bool) -> dict[str, Any]:
    # Imported late, so that a robot loads no Matplotlib.
    from fleetlearn.tasks.maze.pictures import illustrate

    return illustrate(evidence, windy=windy)


WINDY = Task(
    name="maze",
    make_env=Maze,
    make_demonstration_env=_make_calm,
    supervisors=[Guide()],
    protocol={"demonstrations": 100, "steps": 1000},
    replayable=True,
    illustrate=partial(_illustrate, windy=True),
    # A press is one cell, however short it is and wherever it falls between two steps.
    controls=Controls(
        axes=COMPASS,
        aim=Aim(colour=ROBOT_COLOUR, reach=1 / 28),
        hz=8,
        once=True,
        repeat=True,
        hint="Reach the green cell with the arrows, or press where to go. Chevrons mark wind.",
    ),
)
CALM = replace(
    WINDY, name="maze-calm", make_env=_make_calm, illustrate=partial(_illustrate, windy=False)
)
TASKS = (WINDY, CALM)
