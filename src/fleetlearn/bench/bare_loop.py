"""The fleet loop with a policy and supervisors that answer at once, which leaves its own work.

That is also the quickest way to a long log that can be resumed.
"""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fleetlearn.bench.made_up import MadeUpRobots
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.step_log import StepLog
from fleetlearn.experiment.demonstrate import demonstrate
from fleetlearn.experiment.operate import Operation
from fleetlearn.experiment.plan import Plan
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.methods import IIFL
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.progress import Progress
from fleetlearn.robots.batch import Outcome
from fleetlearn.robots.spaces import Spaces
from fleetlearn.supervisors.supervisor import NamedSupervisor, Scene
from fleetlearn.tasks.registry import TaskLike

BARELY_TRAINED = replace(
    IIFL,
    name="barely-trained",
    schedule=Aggregate(first_updates=20, interval=None),
)
_ROBOTS_FOR_A_SUPERVISOR = 10
_UNSURE_SHARE = 0.02
"""With takeovers of five steps, this keeps nearly all supervisors busy."""
_CANNED_ROWS = 2**16


def run_bare(out: str | Path, task: TaskLike, robots: int, steps: int) -> dict[str, float]:
    """Write a run that lacks only its summary. Return the loop's own CPU time for each step."""
    numbers = {"robots": robots, "humans": robots // _ROBOTS_FOR_A_SUPERVISOR, "steps": steps}
    plan, folder = Plan.make(task, BARELY_TRAINED, None, numbers), RunFolder(out)
    fleet, progress = (
        _TimedRobots(plan.task.open_robots(1).spaces, None, robots),
        Progress(quiet=True),
    )
    with folder.writing():
        folder.write_config(plan.to_config(fleet.spaces))
        demonstrate(plan, fleet.spaces, folder.demonstrations, progress)
        only_training = replace(plan, settings=replace(plan.settings, steps=0))
        Operation(only_training, fleet, folder, progress, time.monotonic()).run()
        folder.steps = log = _TimedLog(folder.steps.folder)
        operation = Operation(_made_instant(plan), fleet, folder, progress, time.monotonic())
        thread, process = time.thread_time(), time.process_time()
        operation.run()
        thread, process = time.thread_time() - thread, time.process_time() - process
    return {
        "step_cpu_milliseconds": 1e3 * (thread - fleet.seconds - log.seconds) / steps,
        "log_cpu_milliseconds": 1e3 * (process - thread + log.seconds) / steps,
    }


def _made_instant(plan: Plan) -> Plan:
    method = replace(plan.method, schedule=_InstantSchedule(**vars(plan.method.schedule)))
    supervisors = [_InstantSupervisor(one.name, one.advise) for one in plan.supervisors]
    return replace(plan, method=method, supervisors=supervisors)


class _TimedRobots(MadeUpRobots):
    seconds = 0.0

    def reset(self, robots: Sequence[int], seeds: Sequence[int]) -> np.ndarray:
        return self._time(super().reset, robots, seeds)

    def step(self, robots: Sequence[int], actions: np.ndarray) -> Outcome:
        return self._time(super().step, robots, actions)

    def _time[Result](self, work: Callable[..., Result], *arguments: Any) -> Result:
        start = time.thread_time()
        result = work(*arguments)
        self.seconds += time.thread_time() - start
        return result


class _TimedLog(StepLog):
    seconds = 0.0
    """What the loop's thread spent on writing, when the log's own thread had fallen behind."""

    def flush(self) -> None:
        start = time.thread_time()
        super().flush()
        if threading.current_thread() is threading.main_thread():
            self.seconds += time.thread_time() - start


class _InstantSupervisor(NamedSupervisor):
    def ask(self, scene: Scene, spaces: Spaces) -> np.ndarray:
        return spaces.action_bounds[0]


class _InstantSchedule(Aggregate):
    def start(self, *arguments: Any) -> Any:
        return _InstantLearner(super().start(*arguments))


@dataclass
class _InstantLearner:
    """Takes in labels as the real one does, but the policy that it hands out is canned."""

    real: Any

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    @cached_property
    def current(self) -> PolicyVersion:
        trained = self.real.current
        return _InstantPolicy(
            policy=trained.policy, weights=trained.weights, threshold=1 - _UNSURE_SHARE
        )


class _InstantPolicy(PolicyVersion):
    def decide(
        self, observations: Any, previous_actions: np.ndarray, noise: np.ndarray, **_: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        actions, uncertainties = self._answers
        first = noise[0].sum() * 7919 % (_CANNED_ROWS - len(noise))
        return actions[first : first + len(noise)], uncertainties[first : first + len(noise)]

    @cached_property
    def _answers(self) -> tuple[np.ndarray, np.ndarray]:
        rng, size = np.random.default_rng(0), len(self.weights.scaling.action_low)
        return rng.random((_CANNED_ROWS, size), np.float32), rng.random(_CANNED_ROWS, np.float32)
