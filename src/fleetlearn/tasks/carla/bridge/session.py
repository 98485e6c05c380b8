"""One client's hold on one server. Its public methods are what the parent may call."""

import base64
import random
import socket
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import carla

from .cast import ROLE, Cast, destroy
from .episode import Episode
from .geometry import survey

_BRIEF_SECONDS = 3.0
"""For the first answer, and on the way out: then there may well be no server."""
_USUAL_SECONDS = 60.0
_LOADING_SECONDS = 120.0
_PHYSICS_SECONDS = 0.01
"""CARLA's physics needs substeps this short, and enough of them to fill a step."""
_BORROWED = (
    *("synchronous_mode", "fixed_delta_seconds", "no_rendering_mode"),
    *("substepping", "max_substep_delta_time", "max_substeps"),
)


class Session:
    def __init__(self) -> None:
        self._undo = ExitStack()
        self._cast: Cast | None = None

    def connect(self, host: str, port: int) -> dict[str, str]:
        """Return both versions. This changes nothing on the server."""
        self._client = carla.Client(host, port)
        self._client.set_timeout(_BRIEF_SECONDS)
        server = self._client.get_server_version()
        self._client.set_timeout(_USUAL_SECONDS)
        return {"server": server, "client": self._client.get_client_version()}

    def settings(self) -> dict[str, Any]:
        """Return those that `take` changes."""
        settings = self._client.get_world().get_settings()
        return {name: getattr(settings, name) for name in _BORROWED}

    def take(self, town: str, step_seconds: float) -> dict[str, Any]:
        """Load the town, make the server wait for our ticks, and return the town's roads."""
        self._undo.callback(self._adjust, **self.settings())
        self._undo.callback(self._dismiss_cast)
        if self._client.get_world().get_map().name.rpartition("/")[2] != town:
            self._client.set_timeout(_LOADING_SECONDS)
            self._client.load_world(town, reset_settings=False)
            self._client.set_timeout(_USUAL_SECONDS)
        self._adjust(
            synchronous_mode=True,
            fixed_delta_seconds=step_seconds,
            no_rendering_mode=False,
            substepping=True,
            max_substep_delta_time=_PHYSICS_SECONDS,
            max_substeps=round(step_seconds / _PHYSICS_SECONDS),
        )
        self._world = self._client.get_world()
        self._town = self._world.get_map()
        return survey(self._town)

    def reset(self, spawn: int, vehicles: int, walkers: int, seed: int) -> dict[str, Any]:
        self._dismiss_cast()
        self._world.tick()  # Only now are the last episode's actors out of the way.
        self._cast = cast = Cast(self._client, self._world)
        places, rng = self._town.get_spawn_points(), random.Random(seed)
        self._episode = Episode(self._client, self._world, self._town, cast, places[spawn])
        if vehicles:
            cast.add_traffic(vehicles, places, places[spawn], self._traffic_manager, rng)
        if walkers:
            cast.add_walkers(walkers, rng)
        return self._episode.settle()

    def step(self, steering: float, acceleration: float) -> dict[str, Any]:
        return self._episode.step(steering, acceleration)

    def picture(self) -> dict[str, Any]:
        image = self._episode.picture
        pixels = base64.b64encode(image.raw_data).decode()
        return {"height": image.height, "width": image.width, "bgra": pixels}

    def salvage(self, settings: dict[str, Any]) -> None:
        """Tidy up after a session that was killed. `settings` are those that it found."""
        self._adjust(**settings)
        world = self._client.get_world()
        world.wait_for_tick()  # A new client knows of no actors until it has seen a frame.
        actors: Iterable[carla.Actor] = world.get_actors()
        ours = [one for one in actors if one.attributes.get("role_name") == ROLE]
        destroy(self._client, sorted(ours, key=lambda actor: -actor.id))

    def close(self) -> None:
        if hasattr(self, "_client"):
            self._client.set_timeout(_BRIEF_SECONDS)
        self._undo.close()

    @cached_property
    def _traffic_manager(self) -> carla.TrafficManager:
        """It runs in this process. On the usual port, we might join another client's instead."""
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        manager = self._client.get_trafficmanager(port)
        self._undo.callback(manager.shut_down)
        self._undo.callback(manager.set_synchronous_mode, False)
        self._undo.callback(self._dismiss_cast)  # Its cars must go before it does.
        manager.set_synchronous_mode(True)
        return manager

    def _dismiss_cast(self) -> None:
        cast, self._cast = self._cast, None
        if cast:
            cast.dismiss()

    def _adjust(self, **values: Any) -> None:
        world = self._client.get_world()
        settings = world.get_settings()
        for name, value in values.items():
            setattr(settings, name, value)
        world.apply_settings(settings)
