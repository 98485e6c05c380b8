"""A batch of robots that is spread over a Ray cluster, with an actor for each core."""

import pickle
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import ray
from ray.exceptions import GetTimeoutError, RayError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from fleetlearn.data.installation import installation, require_installation
from fleetlearn.errors import FleetlearnError
from fleetlearn.robots.batch import Batch
from fleetlearn.robots.child import ChildLostError
from fleetlearn.robots.cluster import cores, last_words
from fleetlearn.robots.distant import Distant, Kept, plain_or_kept
from fleetlearn.robots.worker import PATIENCE_SECONDS
from fleetlearn.robots.worker_process import Host, Recipe, Request, Way
from fleetlearn.robots.workers import SpreadRobots

_PATIENCE_SECONDS = 5 * PATIENCE_SECONDS
"""Long enough for an actor to replace a hung worker of its own."""


class ClusterRobots(SpreadRobots):
    """Each actor steps its share of the robots as `batch` would on one machine."""

    def __init__(self, batch: Batch, make_env: Callable[[], gym.Env], count: int) -> None:
        places = [partial(_Actor, core) for core in range(min(count, len(cores())))]
        super().__init__(Recipe(batch, make_env, plain_or_kept), count, places, _PATIENCE_SECONDS)

    def show(self, robot: int) -> tuple[Any, Any]:
        observation, simulator = super().show(robot)
        if isinstance(simulator, Kept):
            simulator = Distant(partial(self._read, robot))
        return observation, simulator

    def _read(self, robot: int, way: Way) -> Any:
        worker = self._worker_of[robot]
        worker.begin(Request("read", [robot], way))
        if (answer := worker.finish()) is None:
            raise FleetlearnError(
                f"The worker of robot {robot} was lost twice while a supervisor read its "
                "simulator. Try the run without --cluster, and check that memory suffices."
            )
        found, error, shared = answer
        if error:
            raise error
        share, is_array = worker.robots, isinstance(found, np.ndarray)
        if shared and len(way) == 1 and is_array and found.shape[:1] == (len(share),):
            # A batched simulator has a row for each robot, and is read by the fleet's numbers.
            rows = np.zeros((len(self._worker_of), *found.shape[1:]), found.dtype)
            rows[share.start : share.stop] = found
            return rows
        return found


# It reserves no core. A run keeps several batches open and steps one, so it could wait for itself.
# An actor that reserves nothing at all is placed at random, whichever node it prefers.
@ray.remote(num_cpus=0, memory=2**20)
class _RemoteHost(Host):
    def check(self, wanted: Mapping[str, str]) -> None:
        require_installation(wanted)


class _Actor:
    """A `Link` to a host on the node that has this core of the cluster."""

    def __init__(self, core: int) -> None:
        self._core = core
        self._awaited: list[ray.ObjectRef] = []
        self._start()

    def send(self, message: Request) -> None:
        self._message = message
        self._awaited.append(self._host.answer.remote(message))

    def receive(self, seconds: float) -> Any:
        awaited, self._awaited = self._awaited, []
        try:
            answer = pickle.loads(ray.get(awaited, timeout=seconds)[-1])
        except GetTimeoutError:
            raise ChildLostError(f"gave no answer for {seconds:g} s") from None
        except FleetlearnError as error:
            raise error.cause from None  # type: ignore[attr-defined]
        except RayError as error:
            if self._message.method != "open" or self._node in cores():
                raise ChildLostError(f"was lost ({last_words(error)})") from None
            # Ray lists a dead node for some seconds, in which replacements are sent there.
            self._start()
            self.send(self._message)
            return self.receive(seconds)
        if isinstance(answer, FleetlearnError):
            raise answer
        return answer

    def dismiss(self) -> None:
        self._awaited = [self._host.close.remote()]

    def stop(self, grace_seconds: float = 0.0) -> None:
        if self._awaited:
            ray.wait(self._awaited[-1:], timeout=grace_seconds)
        ray.kill(self._host)

    def _start(self) -> None:
        nodes = cores()
        self._node = nodes[self._core % len(nodes)]
        place = NodeAffinitySchedulingStrategy(self._node, soft=True)
        self._host = _RemoteHost.options(scheduling_strategy=place).remote()  # type: ignore[attr-defined]
        self._awaited = [self._host.check.remote(installation())]
