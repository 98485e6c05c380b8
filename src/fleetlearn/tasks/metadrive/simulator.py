"""MetaDrive under the published protocol, without the work that changes no result.

Importing this module imports MetaDrive. It reaches into that library's private parts, which is
why the version is pinned; a test holds it to the plain simulator's exact numbers.
"""

import atexit
import gc
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

from fleetlearn.tasks.metadrive.loading import import_metadrive

import_metadrive()

from metadrive.component.algorithm.BIG import BIG, BigGenerateMethod  # noqa: E402
from metadrive.component.lane import circular_lane  # noqa: E402
from metadrive.component.pgblock.pg_block import PGBlock  # noqa: E402
from metadrive.component.road_network.node_road_network import NodeRoadNetwork  # noqa: E402
from metadrive.engine import engine_utils  # noqa: E402
from metadrive.engine.base_engine import BaseEngine  # noqa: E402
from metadrive.engine.core.physics_world import PhysicsWorld  # noqa: E402
from metadrive.envs.metadrive_env import MetaDriveEnv  # noqa: E402
from metadrive.envs.safe_metadrive_env import SafeMetaDriveEnv  # noqa: E402
from metadrive.manager.base_manager import BaseManager  # noqa: E402
from metadrive.utils.pg import utils as geometry  # noqa: E402
from panda3d.core import NodePath  # noqa: E402

_PROTOCOL = {
    "traffic_density": 0.06,
    "out_of_route_done": True,
    "horizon": 1500,
    "force_destroy": True,
    "store_map": False,
    "log_level": logging.CRITICAL,
}
_NO_CHECKPOINT = (0.0, 0.0, None)


class Simulator(SafeMetaDriveEnv):
    """One episode on one map. It takes the process's only engine from whichever had it.

    The physics world remembers something of the bodies that it has held, so only a new engine
    makes an episode independent of those before it.
    """

    def __init__(self, map_number: int) -> None:
        release_engine()
        super().__init__({**_PROTOCOL, "start_seed": map_number, "num_scenarios": 1})
        # The assets are 3D models and textures, which a headless run never opens.
        with patch.object(BaseEngine, "try_pull_asset"), _quick_maps():
            self.first_observation, _ = self.reset(seed=map_number)
        self._own_engine = self.engine
        self._order_neighbours()
        for block in self.engine.traffic_manager.block_triggered_vehicles:
            for vehicle in self.engine.get_objects(block.vehicles).values():
                _only_localise(vehicle)

    @property
    def engine(self) -> Any:
        return BaseEngine.singleton

    @property
    def has_engine(self) -> bool:
        return self.engine is self._own_engine

    def close(self) -> None:
        if self.has_engine:
            release_engine()

    def _is_out_of_road(self, vehicle: Any) -> bool:
        # `out_of_route_done` alone would turn the sidewalk check off.
        return bool(not vehicle.on_lane or vehicle.crash_sidewalk or vehicle.out_of_route)

    def _order_neighbours(self) -> None:
        """Traffic looks through its neighbours in the order of a set, that is, of addresses."""
        lidar = self.engine.get_sensor("lidar")
        find = lidar.get_surrounding_objects
        rank = {name: place for place, name in enumerate(self.engine.get_objects())}
        lidar.get_surrounding_objects = lambda *args: sorted(find(*args), key=lambda o: rank[o.id])


def release_engine() -> None:
    """Free the process's engine, if it has one, with all that is in its world."""
    if (engine := BaseEngine.singleton) is not None:
        # Closing alone would leak the map, whose bodies refer to themselves through C++.
        for manager in engine.managers.values():
            manager.before_reset()
        engine_utils.close_engine()
        # Panda3D never lets go of the engine itself, so leave it holding nothing.
        vars(engine).clear()


def build_lanes(map_number: int) -> list[Any]:
    """Return a map's lanes. This needs no engine, so it disturbs no episode."""
    config, network = MetaDriveEnv.default_config(), NodeRoadNetwork()
    shape = config["map_config"]
    world = PhysicsWorld()
    with _quick_maps():
        generator = BIG(
            shape["lane_num"],
            shape["lane_width"],
            network,
            NodePath("map"),
            world,
            exit_length=shape["exit_length"],
            random_seed=map_number,
        )
        generator.generate(BigGenerateMethod.BLOCK_NUM, config["map"])
    lanes = [lane for roads in network.graph.values() for road in roads.values() for lane in road]
    for block in generator.blocks:
        block.destruct_block(world)
    return lanes


def _only_localise(vehicle: Any) -> None:
    """Traffic steers by its lane alone. No one reads its contacts, fuel or checkpoint sensor."""
    vehicle.after_step = partial(vehicle.navigation.update_localization, vehicle)
    vehicle.navigation._get_info_for_checkpoint = lambda **_: _NO_CHECKPOINT


@contextmanager
def _quick_maps() -> Iterator[None]:
    """Leave out the painted lines, which the protocol lets a car cross and no sensor sees."""
    boxes = _remembering(geometry.get_lanes_bounding_box)
    with (
        patch.object(PGBlock, "_construct_broken_line", lambda *_: None),
        patch.object(PGBlock, "_construct_continuous_line", lambda *_: None),
        patch.object(geometry, "get_lanes_bounding_box", boxes),
    ):
        yield


def _remembering(bounding_box: Callable[[Sequence[Any]], Any]) -> Callable[[Sequence[Any]], Any]:
    """The map generator asks for every road's box again with each lane that it tries."""
    known: dict[tuple[Any, ...], Any] = {}

    def remembered(lanes: Sequence[Any]) -> Any:
        key = (*lanes, *lanes[0].start, *lanes[0].end, *lanes[-1].start, *lanes[-1].end)
        if key not in known:
            known[key] = bounding_box(lanes)
        return known[key]

    return remembered


def _wrap_to_pi(angle: float) -> float:
    angle %= math.tau
    return angle - math.tau if angle > math.pi else angle


# Each is called about a hundred times a step. The originals give the same values, but one
# multiplies by a NumPy boolean and the other runs an import statement.
circular_lane.wrap_to_pi = _wrap_to_pi
BaseManager.engine = property(lambda _: BaseEngine.singleton)

# Panda3D crashes the interpreter as it exits, if an engine is still open.
atexit.register(release_engine)

# Closing an engine runs the collector twice, which need not walk all that has been imported.
gc.freeze()
