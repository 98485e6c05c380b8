"""Whole episodes through the real bridge, against a kinematic fake of the server."""

import cmath
import math
import re
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from live_fleet import PATIENCE, logged, until
from tiny_runs import shrink

import fleetlearn as fl
from fleetlearn.bench.carla import CARLA
from fleetlearn.data.steps import Mode
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.controls import Controls
from fleetlearn.robots.spaces import Spaces
from fleetlearn.tasks.birdseye import LAYERS, observation_space
from fleetlearn.tasks.carla import nocrash
from fleetlearn.tasks.carla.driver import Driver
from fleetlearn.tasks.carla.state import AHEAD, Body, Surroundings
from fleetlearn.tasks.carla.task import TASK

SHORT, WINDING = 4, 10
"""Routes of 51 m and 87 m in the fake's town."""


def drive(streets, seed, pilot=Driver().drive, steps=2000):  # noqa: B008
    """Return the rewards, whether the episode terminated and was truncated, and the last info."""
    streets.reset(seed=seed)
    rewards = []
    for _ in range(steps):
        observation, reward, *ending, info = streets.step(pilot(streets.true_state()))
        assert observation in streets.observation_space
        rewards.append(reward)
        if any(ending):
            break
    return rewards, tuple(ending), info


def heedless(state):
    return Driver().drive(Surroundings(car=state.car, route=state.route))


def parked_on(route_point, heading, model="vehicle.audi.a2"):
    """Someone else's actor, in CARLA's frame."""
    return [1, model, {}, [route_point.real, -route_point.imag, -math.degrees(heading)]]


def test_the_driver_arrives_and_is_paid_for_each_metre(start_server, open_streets):
    server = start_server(map="Carla/Maps/Town10HD_Opt")
    streets = open_streets()
    metres = streets.reset(seed=WINDING)[1]["metres"]

    rewards, ending, info = drive(streets, WINDING + 25)

    assert server["map"] == "Carla/Maps/Town01"
    assert (ending, info["is_success"], info["cost"], rewards[-1]) == ((True, False), True, 0, 10)
    assert 4 < (1 - info["route_completion"]) * metres < 5
    assert 0 < sum(rewards[:-1]) - (metres - 6) < 1 + 0.1 * len(rewards)
    assert not server["faults"]


def test_each_way_to_fail_ends_the_episode(start_server, open_streets):
    start_server()
    streets = open_streets()
    metres = streets.reset(seed=SHORT)[1]["metres"]
    heading = streets.true_state().car.heading

    rewards, ending, info = drive(streets, SHORT, lambda _: np.float32([-0.3, 0.5]))
    assert (ending, info["failure"], info["cost"], rewards[-1]) == (
        (True, False),
        "off road",
        1,
        -5,
    )
    assert math.sin(streets.true_state().car.heading - heading) < 0, "a turn to the right"

    rewards, ending, info = drive(streets, SHORT, lambda _: [0, -1])
    assert (ending, info["is_success"], info["cost"]) == ((False, True), False, 0)
    assert len(rewards) == pytest.approx(10 * (metres / 1000 / 5 * 3600 + 20), abs=1)
    assert info["route_completion"] < 0.02

    def turn_back(state):
        turned = math.cos(state.car.heading - heading) < -0.9
        return [0.0 if turned else 1.0, 0.2]

    _, ending, info = drive(streets, SHORT, turn_back)
    assert (ending, info["failure"], info["is_success"]) == ((True, False), "off route", False)


@pytest.mark.parametrize(
    ("model", "length"), [("vehicle.audi.a2", 4.8), ("walker.pedestrian.0001", 0.4)]
)
def test_the_driver_waits_behind_what_others_crash_into(start_server, open_streets, model, length):
    server, scout = start_server(), open_streets()
    scout.reset(seed=SHORT)
    route = scout.true_state().route
    scout.close()
    server.reset(actors=[parked_on(route[20], cmath.phase(route[21] - route[19]), model)])
    streets = open_streets()

    assert drive(streets, SHORT, heedless)[2]["failure"] == "collision"
    bumpers_meet = (4.8 + length) / 2
    assert bumpers_meet - 0.8 < abs(streets.true_state().car.place - route[20]) < bumpers_meet
    assert drive(streets, SHORT, steps=100)[2]["failure"] is None
    car = streets.true_state().car
    assert car.speed < 0.1
    assert 1.2 < abs(car.place - route[20]) - bumpers_meet < 7

    streets.close()
    server.reset(actors=[parked_on(route[0], 0)])
    with pytest.raises(FleetlearnError, match="something stands on the start of the route"):
        open_streets().reset(seed=SHORT)


def test_traffic_is_seen_repeats_with_its_seed_and_is_cleared(start_server, open_streets):
    server, streets = start_server(), open_streets(nocrash.REGULAR)

    first, other, again = (
        streets.reset(seed=seed)[0]["masks"] for seed in (SHORT, SHORT + 25, SHORT)
    )

    kinds = [actor[1].split(".")[0] for actor in server["actors"]]
    assert [kinds.count(kind) for kind in ("vehicle", "walker", "controller")] == [21, 50, 50]
    assert first.any(axis=(0, 1)).all()
    assert (first == again).all()
    differs = dict(zip(LAYERS, (first != other).any(axis=(0, 1)), strict=True))
    assert {layer for layer in LAYERS if differs[layer]} == {"vehicles", "pedestrians"}
    assert drive(streets, SHORT)[2]["is_success"]
    streets.close()
    assert server.is_as_found


def test_the_picture_is_this_steps_in_rgb_and_takes_no_step(start_server, open_streets):
    start_server()
    streets = open_streets()
    with pytest.raises(FleetlearnError, match="no episode yet"):
        streets.render()
    streets.reset(seed=SHORT)

    pictures = [streets.render(), streets.render()]
    streets.step(np.zeros(2))
    pictures.append(streets.render())

    assert pictures[0].shape == (360, 640, 3)
    # A reset takes 21 ticks.
    assert [p[-1, 0].tolist() for p in pictures] == [[n, 100, 200] for n in (21, 21, 22)]
    assert len(np.unique(pictures[0][:168, -168:].reshape(-1, 3), axis=0)) == 5


@pytest.mark.parametrize(
    ("speed", "others", "action", "objects"),
    [
        (7, [], [0.05, 0.2], False),
        (7, [], [0.2, 0.4], True),
        (0, [], [0, 0], True),
        (7, [Body(14, 0, 0, 4, 2, 0)], [0, 0.1], True),
        (7, [Body(14, 0, 0, 4, 2, 0)], [0, -0.8], False),
        # In the other lane, behind, and about to cross.
        (7, [Body(14, 4, math.pi, 4, 2, 8)], [0, 0.4], False),
        (7, [Body(-6, 0, 0, 4, 2, 8)], [0, 0.4], False),
        (7, [Body(14, 12, -math.pi / 2, 4, 2, 5)], [0, 0.4], True),
    ],
)
def test_the_driver_objects_to_mistakes_only(speed, others, action, objects):
    state = Surroundings(car=Body(0, 0, 0, 4.8, 2.1, speed), route=AHEAD + 0j, vehicles=others)

    assert Driver().minds(state, np.array(action)) == objects


def test_a_run_demonstrates_learns_and_is_tried_on_one_server(start_server, tmp_path, monkeypatch):
    monkeypatch.setattr("fleetlearn.tasks.carla.world.ROUTES", [nocrash.ROUTES[SHORT]])
    monkeypatch.setattr("fleetlearn.tasks.carla.world.seconds_allowed", lambda _: 3.0)
    monkeypatch.setattr("fleetlearn.experiment.run.write_report", lambda *_, **__: None)
    server, method = start_server(), shrink(fl.METHODS["bc"])
    sizes = {"demonstration_steps": 40, "steps": 5, "eval_episodes": 1}

    result = fl.run(task="carla-empty", method=method, **sizes, out=tmp_path / "run", quiet=True)

    assert (result.summary["demonstration_steps"], result.summary["total_steps"]) == (40, 5)
    assert 0 < result.summary["autonomous"]["route_completion"] < 0.5
    assert server.is_as_found


def test_an_operator_sees_the_camera_and_drives(start_server, rig):
    server = start_server()
    rig.serve(task="carla-empty", method=shrink(fl.METHODS["bc"]), frozen=True, hz=1)
    operator = rig.operator()

    def drive_a_step():
        view = next(operator.views(timeout=PATIENCE))
        operator.drive(view, [0, 1])
        return view.image.shape == (360, 640, 3) and view.observation[0] > 0

    until(drive_a_step)
    rig.close()

    assert (logged(rig.out).mode == Mode.HUMAN).any()
    assert server.is_as_found


def test_the_published_settings_and_the_manuals_wheel_fit_the_task(tmp_path):
    spaces = Spaces(observation_space(), gym.spaces.Box(-1.0, 1.0, (2,)))
    manual = (Path(__file__).parents[3] / "docs/carla.md").read_text()
    (tmp_path / "wheel.json").write_text(re.search("```json(.*?)```", manual, re.DOTALL)[1])

    for controls in (TASK.controls, Controls.load(tmp_path / "wheel.json")):
        controls.check(spaces)
        assert "Axis0-" in controls.axes[0].more, "the wheel turned left steers left"
    (published,) = [case.method for case in CARLA.cases if case.name == "faithdail-published"]
    assert published.schedule.team_size(TASK.protocol["steps"]) == 7
    assert TASK.protocol["steps"] // published.schedule.steps == 93
