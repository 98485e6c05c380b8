"""A stand-in for CARLA's server, inside the client's process.

What a server would keep when a client dies is in a JSON file, named after the port, which tests
set up and read. `faults` there lists each breach of what CARLA's documentation asks of a client.
"""

import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from pathlib import Path
from types import SimpleNamespace

import carla
import opendrive
from fake_actors import KINDS, like


@like(carla.Map)
class Map(carla.Map):
    """A map that is made from text has no spawn points. These are close enough to collide."""

    def get_spawn_points(self):
        lanes = [point.transform for point in self.generate_waypoints(1.0) if not point.is_junction]
        return random.Random(0).sample(lanes, 255)


@like(carla.ActorBlueprint)
class Blueprint:
    def __init__(self, name):
        self.id, self.fake_attributes = name, {}

    def set_attribute(self, name, value):
        assert isinstance(value, str)
        self.fake_attributes[name] = value


@like(carla.BlueprintLibrary)
class Library(list):
    def find(self, name):
        (found,) = self.filter(name)
        return Blueprint(found.id)

    def filter(self, pattern):
        return Library(one for one in self if fnmatch(one.id, pattern))

    def filter_by_attribute(self, name, value):
        assert (name, value) == ("base_type", "car")
        return self.filter("vehicle.*")


@like(carla.ActorList)
class Actors(list):
    def filter(self, pattern):
        return Actors(one for one in self if fnmatch(one.type_id, pattern))


@like(carla.TrafficManager)
class Manager:
    def __init__(self, world, port):
        self._world, self._port, self.fake_synchronous = world, port, False
        world.fake_save(manager=True)

    def get_port(self):
        return self._port

    def set_synchronous_mode(self, synchronous):
        self.fake_synchronous = synchronous

    def set_random_device_seed(self, seed):
        self.fake_rng = random.Random(seed)

    def shut_down(self):
        driving = [car for car in self._world.get_actors().filter("vehicle.*") if car.fake_busy]
        self._world.fake_expect(not (driving or self.fake_synchronous), "manager shut in use")
        self._world.fake_save(manager=False)


@like(carla.World)
class World:
    def __init__(self, file):
        self._file, self._state = file, json.loads(file.read_text())
        self._map = Map(self._state["map"], opendrive.town())
        self._stream = ThreadPoolExecutor(1)
        self._wrecks = []
        self.fake_frame, self.fake_manager, self.fake_actors = -1, None, {}
        for number, type_id, attributes, (x, y, yaw) in self._state["actors"]:
            place = carla.Transform(carla.Location(x, y), carla.Rotation(yaw=yaw))
            self.fake_actors[number] = KINDS[type_id](self, number, type_id, attributes, place)
        self._numbers = iter(range(max(self.fake_actors, default=0) + 1, 2**31))
        self.fake_frame, self._heard = 0, not self._state["settings"]["synchronous_mode"]

    def get_map(self):
        return self._map

    def get_settings(self):
        settings = carla.WorldSettings()
        for name, value in self._state["settings"].items():
            setattr(settings, name, value)
        return settings

    def apply_settings(self, settings):
        self.fake_save(settings={name: getattr(settings, name) for name in self._state["settings"]})

    def get_blueprint_library(self):
        return Library(map(Blueprint, KINDS))

    def get_actors(self):
        seen = [one for one in self.fake_actors.values() if one.fake_born < self.fake_frame]
        return Actors(seen if self._heard else [])

    def set_pedestrians_seed(self, seed):
        self._rng = random.Random(seed)

    def set_pedestrians_cross_factor(self, share):
        self.fake_expect(0 <= share <= 1, "a share beyond 1")

    def get_random_location_from_navigation(self):
        if self._rng.random() < 0.1:
            return None
        road, side = self._rng.randint(1, 3), self._rng.choice([-2, 2])
        return self._map.get_waypoint_xodr(road, side, self._rng.uniform(1, 39)).transform.location

    def try_spawn_actor(self, blueprint, transform, attach_to=None):
        name, attributes = blueprint.id, dict(blueprint.fake_attributes)
        actor = KINDS[name](self, next(self._numbers), name, attributes, transform, attach_to)
        if not attach_to and any(
            map(actor.fake_touches, [*self.fake_actors.values(), *self._wrecks])
        ):
            return None
        self.fake_actors[actor.id] = actor
        place = transform.location.x, transform.location.y, transform.rotation.yaw
        self.fake_save(actors=[*self._state["actors"], [actor.id, name, attributes, place]])
        return actor

    def spawn_actor(self, blueprint, transform, attach_to):
        return self.try_spawn_actor(blueprint, transform, attach_to)

    def wait_for_tick(self):
        self.fake_expect(not self.get_settings().synchronous_mode, "waits for ever")
        self._heard = True

    def tick(self):
        self._require_server()
        settings, manager = self.get_settings(), self.fake_manager
        physics = settings.max_substeps * settings.max_substep_delta_time
        self.fake_expect(settings.synchronous_mode, "ticked a free-running server")
        self.fake_expect(settings.fixed_delta_seconds <= physics, "too few substeps")
        self.fake_expect(not manager or manager.fake_synchronous, "manager runs free")
        self.fake_frame, self._wrecks = self.fake_frame + 1, []
        for actor in sorted(self.fake_actors.values(), key=lambda one: bool(one.parent)):
            actor.fake_advance(settings.fixed_delta_seconds)
        return self.fake_frame

    def fake_driven(self):
        camera = next(one for one in self.fake_actors.values() if "camera" in one.type_id)
        return [camera.parent]

    def fake_post(self, callback, reading):
        self._stream.submit(callback, reading)

    def fake_destroy(self, numbers):
        for actor in filter(None, [self.fake_actors.pop(number, None) for number in numbers]):
            self.fake_expect(not actor.fake_busy, f"{actor.type_id} destroyed in use")
            self._wrecks.append(actor)
        self.fake_save(actors=[row for row in self._state["actors"] if row[0] in self.fake_actors])

    def fake_expect(self, holds, fault):
        if not holds:
            self.fake_save(faults=[*self._state["faults"], fault])

    def fake_save(self, **changes):
        self._require_server()
        self._state |= changes | {"client": os.getpid()}
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps(self._state))
        draft.replace(self._file)

    def _require_server(self):
        if not self._file.exists():
            raise RuntimeError("time-out while waiting for the simulator")


@like(carla.Client)
class Client:
    def __init__(self, host, port):
        self._file, self._world = Path(os.environ["FAKE_CARLA"], f"{port}.json"), None

    def set_timeout(self, seconds):
        pass

    def get_client_version(self):
        return "0.9.16"

    def get_server_version(self):
        if not self._file.exists():
            raise RuntimeError("time-out while waiting for the simulator")
        return json.loads(self._file.read_text())["version"]

    def get_world(self):
        self._world = self._world or World(self._file)
        return self._world

    def load_world(self, name, reset_settings):
        assert not reset_settings
        self.get_world().fake_save(map=f"Carla/Maps/{name}", actors=[])
        self._world = None

    def get_trafficmanager(self, port):
        self._world.fake_manager = Manager(self._world, port)
        return self._world.fake_manager

    def apply_batch_sync(self, commands):
        world = self._world
        doomed = [one.actor_id for one in commands if isinstance(one, carla.command.DestroyActor)]
        if doomed:
            world.fake_destroy(doomed)
        for command in commands:
            if isinstance(command, carla.command.ApplyVehicleControl):
                world.fake_actors[command.actor_id].fake_control = command.control
        return [SimpleNamespace(error="") for _ in commands]
