"""The workloads that are no command: what a user's own program would call."""

import time
from functools import partial
from pathlib import Path

import numpy as np

from fleetlearn.bench import live
from fleetlearn.bench.results import Record, Results
from fleetlearn.experiment.loading import load_policy


def ask_policy(run: str, robots: int, calls: int) -> Record:
    """Load a policy and call it: `act` for one robot, or else `decide`. Time all but the first."""
    policy = load_policy(run)
    policy.spaces.observation.seed(0)
    observation = policy.spaces.observation.sample()
    batch = [observation] * robots if policy.spaces.cameras else np.stack([observation] * robots)
    ask = partial(policy.act, observation) if robots == 1 else partial(policy.decide, batch)
    ask()
    start = time.process_time()
    for _ in range(calls):
        ask()
    return {"step_cpu_milliseconds": 1e3 * (time.process_time() - start) / calls} if calls else {}


def serve_robots(robots: int, out: str) -> Record:
    """The learner and the robots have processes of their own, which do not count."""
    results = Results(Path(out, "results.json"))
    (record,) = live.measure([live.Load(f"{robots}-robots", robots)], results, quiet=True)
    return {"step_cpu_milliseconds": record["cpu_us"] / 1e3}
