"""Timing decisions and updates beside a PyTorch implementation of the papers."""

import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import gymnasium as gym
import jax
import numpy as np

from fleetlearn.bench import interfaces
from fleetlearn.bench.imports import IMPORTS, Import
from fleetlearn.bench.policies import MULTIMODAL, PUSHT_METHODS
from fleetlearn.bench.results import Record, Results
from fleetlearn.bench.tables import each
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.run import run
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.learners.descent import descend, start_optimizer
from fleetlearn.learners.leaders import noise_like
from fleetlearn.learners.rounds import first_state
from fleetlearn.learners.rules.rule import Rule
from fleetlearn.learners.trainer import Trainer
from fleetlearn.learners.transitions import Transitions, Window
from fleetlearn.methods import FAITHDAIL_PUBLISHED, IIFL, IIFL_LANGEVIN, Method
from fleetlearn.policies.deployed import DeployedPolicy
from fleetlearn.policies.devices import is_cpu, main_device
from fleetlearn.policies.scaling import Scaling, shape_of
from fleetlearn.policies.span import Span
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.policies.vision import Sight
from fleetlearn.policies.weights import initial_weights
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces

_ANT = Spaces(gym.spaces.Box(-1, 1, (60,)), gym.spaces.Box(-1, 1, (8,)))
_CAR = Spaces(gym.spaces.Box(-1, 1, (259,)), gym.spaces.Box(-1, 1, (2,)))
_PUSHER = Spaces(gym.spaces.Box(-1, 1, (5,)), gym.spaces.Box(-1, 1, (2,)))
_WATCHER = Spaces(gym.spaces.Box(0, 255, (96, 96, 3), np.uint8), gym.spaces.Box(-1, 1, (2,)))
_CAR_STEPS = 30_000
_LABELS = 1024
_ROBOTS = 10
_MOST_BASELINE_ROBOTS = {"cpu": _ROBOTS, "gpu": 1000}
"""These fill the device. With more, the baseline takes hours or runs out of memory."""
_BATCH = 512
_LEAST_SECONDS = 3.0
_LEAST_REPEATS = 3


def _time_decision(method: Method, robots: int = _ROBOTS) -> float:
    version = PolicyVersion(policy=method.policy, weights=initial_weights(method.policy, _ANT, 0))
    observations = _uniform(robots, _ANT.observation_size)
    return _median_seconds(partial(DeployedPolicy(version, _ANT).decide, observations))


def _time_chunk(method: Method) -> float:
    """Time the decision that begins a chunk, at the sizes of Push-T."""
    span = Span(history=2, chunk=8)
    weights = initial_weights(method.policy, span.widen(_PUSHER), 0)
    policy = DeployedPolicy(
        PolicyVersion(policy=method.policy, weights=weights, span=span), _PUSHER
    )
    observations = _uniform(_ROBOTS, _PUSHER.observation_size)

    def begin_chunk() -> object:
        policy.reset()
        return policy.decide(observations)

    return _median_seconds(begin_chunk)


def _time_update(method: Method, burst: int) -> float:
    weights = initial_weights(method.policy, _ANT, 0)
    shape = burst, method.policy.members, _BATCH
    batches = Sight(_uniform(*shape, _ANT.observation_size)), _uniform(*shape, _ANT.action_size)
    assert callable(method.objective)
    rates, decay = np.full(burst, 5e-4, np.float32), getattr(method.schedule, "weight_decay", None)
    inputs: Any = start_optimizer(weights), *batches, rates, jax.random.key(0), decay
    return _median_seconds(partial(descend, method.objective, weights, *inputs)) / burst


def _time_round(method: Method, spaces: Spaces) -> float:
    """Time a round after the first, with the drawing of its batches, its checks and calibration."""
    seen = np.abs(255 * _uniform(_LABELS, spaces.observation_size)).round()
    labels = Steps.of_one_robot(seen, _uniform(_LABELS, spaces.action_size))
    assert isinstance(method.schedule, Aggregate)
    assert callable(method.objective)
    schedule = replace(method.schedule, first_updates=1)
    learner = schedule.start(method.policy, method.objective, spaces, seed=0, horizon=0)
    learner.add(labels)
    learner.train(0, Progress(quiet=True))
    correction, ticks = labels[:64], itertools.count(1)

    def train() -> None:
        learner.add(correction)
        learner.train(next(ticks), Progress(quiet=True))

    return _median_seconds(train)


def _time_base_learner(method: Method) -> float:
    """Time 200 updates as a run takes them, with the drawing and gathering of batches."""
    rule, data, rng = method.objective, Transitions(_CAR), np.random.default_rng(0)
    assert isinstance(rule, Rule)
    modes = rng.choice([Mode.POLICY, Mode.HUMAN], _CAR_STEPS)
    data.add(Steps.of_one_robot(_uniform(_CAR_STEPS, 259), _uniform(_CAR_STEPS, 2), mode=modes))
    state = first_state(method.policy, rule, shape_of(_CAR), jax.random.key(0))
    trainer = Trainer(rule, data, Scaling.neutral(_CAR), Scaling.neutral(_CAR))
    window, paces = Window(data, 0, 0, np.array([len(data)])), np.ones(200, np.float32)
    sigma = noise_like(state.actor.networks, np.float32(1e-4), jax.random.key(1))
    return _median_seconds(partial(trainer.fit, state, window, paces, rng, sigma))


def _time_ant_run() -> float:
    with TemporaryDirectory() as folder:
        start = time.perf_counter()
        run(task="ant", method=IIFL, out=folder, quiet=True)
        return time.perf_counter() - start


class Workload(NamedTuple):
    task: str
    name: str
    time: Callable[[], float]
    baseline: Mapping[str, int] | None = None
    """How often the baseline does each kind of work, unless it does `task` once."""
    robots: int = _ROBOTS
    needs_gpu: bool = False


def _fleet(method: Method, robots: int) -> Workload:
    time, slow = partial(_time_decision, method, robots), method is IIFL_LANGEVIN
    return Workload(f"decide-{robots}", method.name, time, {"decide": 1}, robots, needs_gpu=slow)


WORKLOADS: list[Workload | Import | interfaces.Interface] = [
    *(Workload("decide", m.name, partial(_time_decision, m)) for m in (*MULTIMODAL, IIFL_LANGEVIN)),
    *(_fleet(method, robots) for robots in (1000, 10_000) for method in (IIFL, IIFL_LANGEVIN)),
    *(Workload("chunk", m.name, partial(_time_chunk, m), {}) for m in PUSHT_METHODS),
    Workload("update", IIFL.name, partial(_time_update, IIFL, burst=20)),
    Workload("update", IIFL_LANGEVIN.name, partial(_time_update, IIFL_LANGEVIN, burst=1)),
    Workload("round", IIFL.name, partial(_time_round, IIFL, _ANT), {}),
    Workload("round-pictures", IIFL.name, partial(_time_round, IIFL, _WATCHER), {}),
    Workload(
        "faithdail", FAITHDAIL_PUBLISHED.name, partial(_time_base_learner, FAITHDAIL_PUBLISHED)
    ),
    Workload("ant", IIFL.name, _time_ant_run, {"decide": 10_000, "update": 25_000}),
    *IMPORTS,
    *interfaces.INTERFACES,
]
COLUMNS = {
    "Device": lambda records: records[0].get("device", ""),
    "Milliseconds": each("milliseconds"),
    "Baseline's milliseconds": each("baseline_milliseconds"),
    "Times as fast": each("speedup"),
    "CPU milliseconds": each("cpu_milliseconds"),
    "Memory, over the data's size": each("memory_ratio"),
    **interfaces.COLUMNS,
}


def measure(
    workloads: Sequence[Workload | Import | interfaces.Interface],
    baseline: str | Path | None,
    python: str | Path | None,
    results: Results,
    *,
    quiet: bool,
) -> list[Record]:
    """Time everything afresh: a ratio means something only within one run on one machine."""
    time_baseline = cache(partial(_time_baseline, python or sys.executable, baseline))
    records = []
    for workload in workloads:
        Progress(quiet=quiet).say(f"Timing {workload.task}, {workload.name}")
        if isinstance(workload, Import | interfaces.Interface):
            figures = workload.measure()
        elif workload.needs_gpu and is_cpu(main_device()):
            Progress(quiet=quiet).say("Skipped: without a GPU it would take hours.")
            continue
        else:
            figures = _compare(workload, time_baseline if baseline else None)
        records.append({"task": workload.task, "method": workload.name, "seed": 0} | figures)
        results.add(records[-1])
    return records


def _compare(workload: Workload, time_baseline: Callable[[str, int], float] | None) -> Record:
    counts = {workload.task: 1} if workload.baseline is None else workload.baseline
    robots = min(workload.robots, _MOST_BASELINE_ROBOTS.get(main_device().platform, _ROBOTS))
    times = (n * time_baseline(work, robots) for work, n in counts.items()) if time_baseline else ()
    theirs = sum(times) * workload.robots / robots
    ours = workload.time()
    beside = {"baseline_milliseconds": 1e3 * theirs, "speedup": theirs / ours} if theirs else {}
    return {"device": main_device().device_kind, "milliseconds": 1e3 * ours} | beside


def _time_baseline(
    python: str | Path, script: str | Path | None, workload: str, robots: int
) -> float:
    command = [str(python), str(script), workload, "--robots", str(robots)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    try:
        return float(json.loads(finished.stdout)["seconds"])
    except ValueError, KeyError, TypeError:
        reason = (finished.stderr.strip() or "it printed no time").splitlines()[-1]
        raise FleetlearnError(
            f"The baseline failed: {reason}. Check --baseline, and name a Python that has torch "
            "with --baseline-python."
        ) from None


def _median_seconds(work: Callable[[], object]) -> float:
    jax.block_until_ready(work())  # Compiles.
    times: list[float] = []
    end = time.perf_counter() + _LEAST_SECONDS
    while len(times) < _LEAST_REPEATS or time.perf_counter() < end:
        start = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def _uniform(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
