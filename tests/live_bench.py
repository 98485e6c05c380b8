"""The live driver on a clock of our own, so that every timing rule is tested exactly."""

import numpy as np
import pytest
from gymnasium.spaces import Box

from fleetlearn.client import wire
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Steps
from fleetlearn.fleet.gates import WhenUncertain
from fleetlearn.live.desk import Desk
from fleetlearn.live.recorder import Recorder
from fleetlearn.live.requests import carry_out
from fleetlearn.live.roster import Roster
from fleetlearn.live.seat import Seat
from fleetlearn.live.stall import Stall
from fleetlearn.live.station import Station
from fleetlearn.policies.span import PLAIN
from fleetlearn.robots.spaces import Spaces

SPACES = Spaces(Box(-100, 100, (1,)), Box(-1, 1, (1,)))
PERIOD = 0.05


class Tray(list):
    put = list.append


class Bench:
    """Robots with a policy of their own, which proposes 0.25."""

    def __init__(self, folder, span=PLAIN):
        self.now, self.folder = 100.0, RunFolder(folder)
        recorder = Recorder(self.folder)
        parts = SPACES, WhenUncertain(), Roster(0, recorder.takeovers), recorder
        self.station = Station(*parts, takeover_steps=5, span=span, clock=lambda: self.now)

    def seat(self, name="arm", stall_steps=0, hz=1 / PERIOD, **hello):
        robot = self.station.recorder.number_of("robot", name)
        greeting = wire.Hello(protocol=1, spaces={}, hz=hz, **hello)
        seat = Seat(
            robot=robot,
            name=name,
            hello=greeting,
            simulated=False,
            outbox=Tray(),
            stall=Stall(stall_steps, 1),
        )
        self.station.roster.seats[robot] = seat
        return seat

    def desk(self, number=0):
        desk = Desk(number=number, name=str(number), outbox=Tray(), present=True)
        self.station.roster.desks[number] = desk
        return desk

    def ask(self, desk, request):
        carry_out(request, desk, self.station, unlearn=lambda: None)

    def send(self, seat, seen=0.0, *, proposal=0.25, **more):
        """Keys of `last` go there, and the others in the step."""
        last = {key: more.pop(key) for key in wire.Last.__struct_fields__ if key in more}
        step = wire.Step(
            number=len(seat.outbox),
            observation=wire.floats([seen]),
            proposal=wire.floats(proposal),
            last=wire.Last(**{"executed": True} | last),
            **more,
        )
        self.station.receive(seat, step)
        self.station.turn()

    def step(self, seat, *given, **more):
        """Take one period, and return the action or None."""
        self.send(seat, *given, **more)
        self.wait(1 / seat.hello.hz)
        command = next(m for m in reversed(seat.outbox) if m["type"] == "command")
        return command["action"] and pytest.approx(wire.numbers(command["action"])[0], abs=1e-6)

    def wait(self, seconds):
        for _ in range(round(seconds / 0.01)):
            self.now += 0.01
            self.station.turn()

    def press(self, desk, action, tick=None, *, once=False):
        current = int(self.station.core.ledger.tick[desk.seat.robot])
        tick = desk.seat.sighting.tick if tick is None else tick
        given = None if action is None else np.float32([action])
        desk.hear(tick, given, once=once, current=current, now=self.now)

    def log(self):
        for seat in list(self.station.roster.seats.values()):
            self.station.dismiss(seat)
        self.folder.steps.flush()
        return Steps.concatenate(list(self.folder.steps))


def taken(bench, **hello):
    seat, desk = bench.seat(**hello), bench.desk()
    position = {"position": wire.floats([0.25])} if "handover_speed" in hello else {}
    bench.step(seat, **position)
    bench.ask(desk, wire.Take(robot=0))
    return seat, desk
