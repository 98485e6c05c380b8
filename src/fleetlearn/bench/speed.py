"""Timing decisions and updates beside a PyTorch implementation of the papers."""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import gymnasium as gym
import jax
import numpy as np

from fleetlearn.bench.results import Record, Results
from fleetlearn.bench.tables import each
from fleetlearn.errors import FleetlearnError
from fleetlearn.learners.descent import descend, start_optimizer
from fleetlearn.methods import IIFL, IIFL_LANGEVIN, Method
from fleetlearn.policies.deployed import DeployedPolicy
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.policies.weights import initial_weights
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces

_ANT = Spaces(gym.spaces.Box(-1, 1, (60,)), gym.spaces.Box(-1, 1, (8,)))
_ROBOTS = 10
_BATCH = 512
_LEAST_SECONDS = 3.0
_LEAST_REPEATS = 3


def _time_decision(method: Method) -> float:
    version = PolicyVersion(policy=method.policy, weights=initial_weights(method.policy, _ANT, 0))
    observations = _uniform(_ROBOTS, _ANT.observation_size)
    return _median_seconds(partial(DeployedPolicy(version, _ANT).decide, observations))


def _time_update(method: Method, burst: int) -> float:
    weights = initial_weights(method.policy, _ANT, 0)
    shape = burst, method.policy.members, _BATCH
    batches = _uniform(*shape, _ANT.observation_size), _uniform(*shape, _ANT.action_size)
    inputs = start_optimizer(weights), *batches, np.full(burst, 5e-4, np.float32), jax.random.key(0)
    return _median_seconds(partial(descend, method.objective, weights, *inputs)) / burst


class _Workload(NamedTuple):
    baseline: str
    method: str
    time: Callable[[], float]


_WORKLOADS = [
    _Workload("decide", IIFL.name, partial(_time_decision, IIFL)),
    _Workload("decide", IIFL_LANGEVIN.name, partial(_time_decision, IIFL_LANGEVIN)),
    _Workload("update", IIFL.name, partial(_time_update, IIFL, burst=20)),
    _Workload("update", IIFL_LANGEVIN.name, partial(_time_update, IIFL_LANGEVIN, burst=1)),
]
METHODS = [workload.method for workload in _WORKLOADS]
COLUMNS = {
    "Milliseconds": each("milliseconds"),
    "Baseline's milliseconds": each("baseline_milliseconds"),
    "Times as fast": each("speedup"),
}


def measure(
    methods: Sequence[str],
    baseline: str | Path | None,
    python: str | Path | None,
    results: Results,
    progress: Progress,
) -> list[Record]:
    """Time everything afresh: a ratio means something only within one run on one machine."""
    time_baseline = cache(partial(_time_baseline, python or sys.executable, baseline))
    records = []
    for workload in (workload for workload in _WORKLOADS if workload.method in methods):
        progress.say(f"Timing {workload.baseline}, {workload.method}")
        theirs = time_baseline(workload.baseline) if baseline else None
        ours = workload.time()
        records.append(
            {"task": workload.baseline, "method": workload.method, "seed": 0}
            | {"device": jax.default_backend(), "milliseconds": 1e3 * ours}
            | ({"baseline_milliseconds": 1e3 * theirs, "speedup": theirs / ours} if theirs else {})
        )
        results.add(records[-1])
    return records


def _time_baseline(python: str | Path, script: str | Path | None, workload: str) -> float:
    command = [str(python), str(script), workload, "--robots", str(_ROBOTS)]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    try:
        return float(json.loads(finished.stdout)["seconds"])
    except (ValueError, KeyError, TypeError):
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
