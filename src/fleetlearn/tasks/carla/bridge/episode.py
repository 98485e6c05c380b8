"""Our car with its sensors, a step at a time."""

import queue
from collections.abc import Iterable
from typing import Any

import carla

from .cast import Cast
from .geometry import body

_CAR = "vehicle.tesla.model3"
_CAMERA = carla.Transform(carla.Location(x=-5.5, z=2.8), carla.Rotation(pitch=-15))
_PICTURE_SIZE = {"image_size_x": 640, "image_size_y": 360}
_PICTURE_SECONDS = 20.0
_SETTLING_STEPS = 20
"""A car is spawned in the air, and a sensor misses the first frames after it is asked to listen."""


class Episode:
    def __init__(
        self,
        client: carla.Client,
        world: carla.World,
        town: carla.Map,
        cast: Cast,
        start: carla.Transform,
    ) -> None:
        self._client, self._world, self._town = client, world, town
        self._pictures: queue.SimpleQueue[carla.Image] = queue.SimpleQueue()
        self._collision_frames: list[int] = []
        self._first_frame = 0
        self._boxes: dict[int, carla.BoundingBox] = {}
        self._car = cast.add_car(_CAR, start)
        cast.add_sensor("sensor.other.collision", self._car, carla.Transform(), self._collide)
        cast.add_sensor(
            "sensor.camera.rgb", self._car, _CAMERA, self._pictures.put, **_PICTURE_SIZE
        )

    def settle(self) -> dict[str, Any]:
        self._apply(carla.VehicleControl(brake=1.0))
        for _ in range(_SETTLING_STEPS):
            self._first_frame = self._world.tick()
        return self._look(self._first_frame)

    def step(self, steering: float, acceleration: float) -> dict[str, Any]:
        """Steering to the left is positive, and negative in CARLA."""
        throttle, brake = max(acceleration, 0.0), max(-acceleration, 0.0)
        self._apply(carla.VehicleControl(throttle=throttle, steer=-steering, brake=brake))
        return self._look(self._world.tick())

    def _apply(self, control: carla.VehicleControl) -> None:
        # `apply_control` does not wait for the server, and so can miss the next tick.
        command = carla.command.ApplyVehicleControl(self._car.id, control)
        (response,) = self._client.apply_batch_sync([command])
        if response.error:
            raise RuntimeError(response.error)

    def _collide(self, event: carla.CollisionEvent) -> None:
        self._collision_frames.append(event.frame)

    def _look(self, frame: int) -> dict[str, Any]:
        # No message says that there was no collision. One that comes even after the picture,
        # which has to be rendered first, counts in the next step.
        self.picture = self._await_picture(frame)
        actors = self._world.get_actors()
        vehicles: Iterable[carla.Actor] = actors.filter("vehicle.*")
        lane = self._town.get_waypoint(self._car.get_location(), project_to_road=False)
        return {
            "car": self._body(self._car),
            "vehicles": [self._body(one) for one in vehicles if one.id != self._car.id],
            "walkers": [self._body(one) for one in actors.filter("walker.*")],
            "collided": max(self._collision_frames, default=0) > self._first_frame,
            "off_road": lane is None,
        }

    def _await_picture(self, frame: int) -> carla.Image:
        try:
            while (picture := self._pictures.get(timeout=_PICTURE_SECONDS)).frame < frame:
                pass
        except queue.Empty:
            raise RuntimeError(f"its camera sent nothing for {_PICTURE_SECONDS:g} s") from None
        return picture

    def _body(self, actor: carla.Actor) -> list[float]:
        if actor.id not in self._boxes:
            self._boxes[actor.id] = actor.bounding_box
        return body(actor, self._boxes[actor.id])
