"""The actors of one episode, each noted down for destruction as soon as it exists."""

import random
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Any, cast

import carla

ROLE = "fleetlearn"
"""Marks our actors, so that they can be found even if this process is killed."""

_CLEARANCE = 15.0
"""No other car starts nearer to ours."""
_CROSSING_SHARE = 0.1
"""Of the walkers, those who may step onto the road."""
_WALKING_SPEED = 1.4
_TRIES_PER_WALKER = 3


class Cast:
    def __init__(self, client: carla.Client, world: carla.World) -> None:
        self._client, self._world = client, world
        self._library = world.get_blueprint_library()
        self._actors: list[carla.Actor] = []
        # A sensor, autopilot or controller that outlives its actor can crash the client.
        self._stops = ExitStack()

    def add_car(self, model: str, place: carla.Transform) -> carla.Actor:
        car = self._try_spawn(self._library.find(model), place)
        if car is None:
            raise RuntimeError("something stands on the start of the route")
        return car

    def add_sensor(
        self,
        model: str,
        car: carla.Actor,
        mount: carla.Transform,
        listener: Callable[[Any], None],
        **attributes: object,
    ) -> None:
        """`listener` is called on one of the client's threads."""
        blueprint = self._library.find(model)
        for name, value in attributes.items():
            blueprint.set_attribute(name, str(value))
        sensor = cast(carla.Sensor, self._attach(blueprint, mount, car))
        sensor.listen(listener)
        self._stops.callback(sensor.stop)

    def add_traffic(
        self,
        count: int,
        places: list[carla.Transform],
        ours: carla.Transform,
        manager: carla.TrafficManager,
        rng: random.Random,
    ) -> None:
        manager.set_random_device_seed(rng.getrandbits(31))
        models = _in_order(
            self._library.filter("vehicle.*").filter_by_attribute("base_type", "car")
        )
        places = [one for one in places if one.location.distance(ours.location) > _CLEARANCE]
        rng.shuffle(places)
        for actor in self._populate(count, models, places, rng):
            car = cast(carla.Vehicle, actor)
            car.set_autopilot(True, manager.get_port())
            self._stop_later(car, car.set_autopilot, False, manager.get_port())

    def add_walkers(self, count: int, rng: random.Random) -> None:
        world = self._world
        world.set_pedestrians_seed(rng.getrandbits(31))
        world.set_pedestrians_cross_factor(_CROSSING_SHARE)
        spots = (
            world.get_random_location_from_navigation() for _ in range(_TRIES_PER_WALKER * count)
        )
        places = [carla.Transform(spot) for spot in spots if spot is not None]
        models = _in_order(self._library.filter("walker.pedestrian.*"))
        brain = self._library.find("controller.ai.walker")
        controllers = [
            cast(carla.WalkerAIController, self._attach(brain, carla.Transform(), walker))
            for walker in self._populate(count, models, places, rng)
        ]
        world.tick()  # A controller starts from its walker's place, which only a tick tells us.
        for controller in controllers:
            controller.start()
            self._stop_later(controller, controller.stop)
            controller.go_to_location(rng.choice(places).location)
            controller.set_max_speed(_WALKING_SPEED)

    def dismiss(self) -> None:
        try:
            self._stops.close()
        finally:
            destroy(self._client, reversed(self._actors))
            self._actors.clear()

    def _populate(
        self,
        count: int,
        models: list[carla.ActorBlueprint],
        places: list[carla.Transform],
        rng: random.Random,
    ) -> list[carla.Actor]:
        """Spawn up to `count` actors, passing over the places that are taken."""
        actors: list[carla.Actor] = []
        for place in places:
            if len(actors) < count and (actor := self._try_spawn(rng.choice(models), place)):
                actors.append(actor)
        return actors

    def _try_spawn(
        self, blueprint: carla.ActorBlueprint, place: carla.Transform
    ) -> carla.Actor | None:
        blueprint.set_attribute("role_name", ROLE)
        actor = self._world.try_spawn_actor(blueprint, place)
        if actor is not None:
            self._actors.append(actor)
        return actor

    def _attach(
        self, blueprint: carla.ActorBlueprint, mount: carla.Transform, parent: carla.Actor
    ) -> carla.Actor:
        blueprint.set_attribute("role_name", ROLE)
        self._actors.append(self._world.spawn_actor(blueprint, mount, attach_to=parent))
        return self._actors[-1]

    def _stop_later(self, actor: carla.Actor, stop: Callable[..., Any], *arguments: Any) -> None:
        """The simulator may get there first: it removes stuck cars and walkers who were hit."""
        self._stops.callback(lambda: actor.is_alive and stop(*arguments))


def destroy(client: carla.Client, actors: Iterable[carla.Actor]) -> None:
    """An actor that is gone already gives an error in the response, which does no harm."""
    client.apply_batch_sync([carla.command.DestroyActor(actor.id) for actor in actors])


def _in_order(models: Iterable[carla.ActorBlueprint]) -> list[carla.ActorBlueprint]:
    """The library's own order is a hash table's, which a seed would not repeat."""
    return sorted(models, key=lambda model: model.id)
