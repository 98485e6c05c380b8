"""A simulator as a member of a live fleet."""

import itertools
import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import gymnasium as gym

from fleetlearn.client.robot import Command, Robot
from fleetlearn.client.wire import EndingName
from fleetlearn.data.steps import UNREPORTED, Ending
from fleetlearn.robots.batch import Robots
from fleetlearn.robots.controls import Controls

_USUAL_HZ = 10.0
_FASTEST_HZ = 60.0


def pace_of(simulator: Robots, wanted: float | None, controls: Controls | None) -> float:
    """By default real time, if the simulator knows its period and a person could follow it."""
    wanted = wanted or (controls.hz if controls else None)
    known = 0 < simulator.step_seconds < math.inf
    return wanted or (min(1 / simulator.step_seconds, _FASTEST_HZ) if known else _USUAL_HZ)


def hardware(simulator: Robots, name: str) -> Any:
    """Return what an environment round a real robot offers under this name, or None."""
    env = simulator.show(0)[1]
    return (
        env.get_wrapper_attr(name)
        if isinstance(env, gym.Env) and env.has_wrapper_attr(name)
        else None
    )


def follow(
    robot: Robot,
    simulator: Robots,
    seed_of: Callable[[int], int],
    ending: threading.Event,
    *,
    resets_itself: bool = False,
) -> None:
    """Run a batch of one on the server's commands, until `ending` is set."""
    seeds, beats = map(seed_of, itertools.count()), robot.steps()
    frame = partial(simulator.picture, 0)
    before = command = Command()
    positional = hardware(simulator, "handover_speed") is not None
    _begin(robot, simulator, next(seeds))
    while not ending.is_set():
        # Someone who has just pressed a key sees its effect at once.
        if (before.mode, command.mode) != ("holding", "human"):
            next(beats)
        position = hardware(simulator, "position") if positional else None
        before, command = command, robot.ask(simulator.show(0)[0], frame=frame, position=position)
        over = command.reset
        if command.action is not None:
            over = _execute(robot, simulator, command.action, resets_itself=resets_itself)
        if over:
            _begin(robot, simulator, next(seeds))


def _begin(robot: Robot, simulator: Robots, seed: int) -> None:
    simulator.reset([0], [seed])
    if hardware(simulator, "needs_reset"):
        robot.report(needs_reset=True)


def _execute(robot: Robot, simulator: Robots, action: object, *, resets_itself: bool) -> bool:
    """Return whether a new episode can begin."""
    outcome = simulator.step([0], simulator.spaces.flatten_action(action)[None])
    ending, applied = Ending(outcome.ending[0]), outcome.applied_action
    if ending is Ending.FAILED and resets_itself:
        ending = Ending.TERMINATED
    robot.report(
        applied_action=None
        if math.isnan(applied[0, 0])
        else simulator.spaces.native_actions(applied)[0],
        reward=outcome.reward[0],
        cost=outcome.cost[0],
        ending=cast(EndingName, ending.name.lower()) if ending else None,
        success=None if outcome.success[0] == UNREPORTED else outcome.success[0],
        final_observation=simulator.show(0)[0] if ending else None,
    )
    return ending in (Ending.TERMINATED, Ending.TRUNCATED)
