"""The maze, with wind after the demonstrations (`maze`) and without (`maze-calm`)."""

from dataclasses import replace
from functools import partial

from fleetlearn.tasks.maze.pictures import illustrate
from fleetlearn.tasks.maze.world import Guide, Maze
from fleetlearn.tasks.task import Task

_make_calm = partial(Maze, wind=0.0)

WINDY = Task(
    name="maze",
    make_env=Maze,
    make_demonstration_env=_make_calm,
    supervisors=[Guide()],
    protocol={"demonstrations": 100, "steps": 1000},
    replayable=True,
    illustrate=partial(illustrate, windy=True),
)
CALM = replace(
    WINDY, name="maze-calm", make_env=_make_calm, illustrate=partial(illustrate, windy=False)
)
TASKS = (WINDY, CALM)
