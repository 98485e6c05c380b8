"""Borrowing a server, and giving it back however the run ends."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from fleetlearn.errors import FleetlearnError
from fleetlearn.tasks.carla import nocrash
from fleetlearn.tasks.carla.task import EMPTY

SOMEONE_ELSES = [1, "vehicle.audi.a2", {"role_name": "hero"}, [500, 500, 0]]
FEW = nocrash.Traffic(vehicles=2, walkers=2)
DRIVE = """
import signal
from fleetlearn.tasks.carla.link import Link
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
link = Link()
link.call("connect", host="127.0.0.1", port=1)
link.call("take", town="Town01", step_seconds=0.1)
link.call("reset", spawn=0, vehicles=2, walkers=2, seed=0)
print(flush=True)
while True:
    link.call("reset", spawn=0, vehicles=2, walkers=2, seed=0)
"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_the_server_is_put_back_when_fleetlearn_is_ended(start_server, ending):
    server = start_server(actors=[SOMEONE_ELSES])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", DRIVE], **pipes) as parent:
        parent.stdout.readline()
        borrowed = server["settings"]["synchronous_mode"]
        parent.send_signal(ending)

    assert borrowed
    assert eventually(lambda: server.is_as_found and not server["manager"])


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_server_is_put_back_when_the_client_is_ended(start_server, open_streets, ending):
    server, streets = start_server(actors=[SOMEONE_ELSES]), open_streets(FEW)
    streets.reset(seed=0)

    os.kill(server["client"], ending)

    if ending == signal.SIGTERM:
        assert eventually(lambda: server.is_as_found)
    with pytest.raises(FleetlearnError, match=r"CARLA at 127.0.0.1:1 failed: the client ended"):
        streets.step(np.zeros(2))
    streets.close()
    assert server.is_as_found


def test_a_server_that_goes_away_is_named(start_server, open_streets, caplog, capfd):
    server, streets = start_server(), open_streets(FEW)
    streets.reset(seed=0)

    server.file.unlink()

    with pytest.raises(FleetlearnError, match=r"CARLA at 127.0.0.1:1 failed: time-out"):
        streets.step(np.zeros(2))
    streets.close()
    assert "could not be tidied up" in caplog.text
    assert "Traceback" not in capfd.readouterr().err


def test_each_robot_gets_a_server_of_its_own(start_server, open_streets):
    servers = start_server(), start_server(version="9c62014-dirty")
    with pytest.raises(FleetlearnError, match="3 robots, but CARLA_PORT lists 2"):
        EMPTY.open_robots(3)
    latecomer = open_streets()

    with closing(EMPTY.open_robots(2)) as robots:
        robots.reset([0, 1], [0, 1])
        assert [len(server["actors"]) for server in servers] == [3, 3]
        with pytest.raises(FleetlearnError, match=r"are using 127.0.0.1:1, 127.0.0.1:2"):
            latecomer.reset(seed=0)

    assert all(server.is_as_found for server in servers)
    latecomer.reset(seed=0)


def test_a_server_that_another_client_steps_is_left_alone(start_server, open_streets):
    server = start_server(map="Carla/Maps/Town05", settings={"synchronous_mode": True})
    streets = open_streets()

    with pytest.raises(FleetlearnError, match="is in synchronous mode"):
        streets.reset(seed=0)

    streets.close()
    assert server.is_as_found
    assert server["map"] == "Carla/Maps/Town05"
