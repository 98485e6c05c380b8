"""The learning suites: which methods meet which tasks, and what their tables show."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from fleetlearn.bench.birdseye import BIRDSEYE
from fleetlearn.bench.carla import CARLA
from fleetlearn.bench.cases import Dice, Learning, Suite, Yardstick
from fleetlearn.bench.driving import METADRIVE
from fleetlearn.bench.effort import ABLATION, EFFORT
from fleetlearn.bench.fleet import FLEET
from fleetlearn.bench.policies import POLICIES, PUSHT
from fleetlearn.bench.results import Record
from fleetlearn.bench.tables import each, mean
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.methods import BC, ENSEMBLE_DAGGER, IBC, IIFL, IIFL_LANGEVIN, IIFL_RANDOM
from fleetlearn.policies.energy import EnergyPolicy
from fleetlearn.policies.langevin import LangevinPolicy
from fleetlearn.tasks.classic_control import SUPERVISORS, swing_up_pendulum

SMALL_LANGEVIN = replace(
    IIFL_LANGEVIN,
    policy=LangevinPolicy(width=64, depth=2, chains=64, steps=15, observation_gain=6.0),
    schedule=Aggregate(updates=300, batch=64, learning_rate=1e-2, weight_decay=None),
)
_MAZE_METHODS = (BC, IBC, ENSEMBLE_DAGGER, IIFL_RANDOM, IIFL, SMALL_LANGEVIN)

MAZE = Suite(
    cases=[Learning(task, method) for task in ("maze", "maze-calm") for method in _MAZE_METHODS],
    columns={
        "Success, by seed": each("autonomous.success_rate"),
        "Human steps": mean("human_steps"),
        "ROHE": mean("rohe"),
    },
)


def _close_the_gap(records: Sequence[Record]) -> list[Record]:
    """Put returns on a scale from a random policy's, at 0, to the supervisor's, at 1."""
    returns = {(r["task"], r["method"], r["seed"]): r["autonomous"]["mean_return"] for r in records}
    related = []
    for record in records:
        low, high = (returns.get((record["task"], name, record["seed"])) for name in _YARDSTICKS)
        if low is not None and high is not None and "before" in record:
            stages = {stage: record[stage]["mean_return"] for stage in ("before", "autonomous")}
            record = record | {"gap": {k: (v - low) / (high - low) for k, v in stages.items()}}
        related.append(record)
    return related


_YARDSTICKS = "random", "supervisor"

GYMNASIUM = Suite(
    cases=[
        case
        for task, supervisor in SUPERVISORS.items()
        for case in (
            Yardstick(task, "random", [Dice()]),
            Yardstick(task, "supervisor", [supervisor]),
            Learning(task, IIFL, {"supervisors": [supervisor], "demonstrations": 1}),
        )
    ],
    columns={
        "Return": mean("autonomous.mean_return"),
        "Gap closed before, by seed": each("gap.before"),
        "Gap closed after, by seed": each("gap.autonomous"),
        "Human steps": mean("human_steps"),
    },
    relate=_close_the_gap,
)

_FORGETFUL = replace(IIFL, name="iifl-no-memory", policy=EnergyPolicy(stickiness=0.0))

ROUTES = Suite(
    cases=[Learning("two-routes", method) for method in (ENSEMBLE_DAGGER, _FORGETFUL, IIFL)],
    columns={
        "Success before, by seed": each("before.success_rate"),
        "Success after, by seed": each("autonomous.success_rate"),
        "Human steps": mean("human_steps"),
    },
)

_SHORT_OF_HELP: dict[str, dict[str, Any]] = {
    "maze": {"human_budget": 100},
    "Pendulum-v1": {"human_budget": 400, "demonstrations": 1, "supervisors": [swing_up_pendulum]},
}

BUDGET = Suite(
    cases=[
        Learning(task, method, options)
        for task, options in _SHORT_OF_HELP.items()
        for method in (IIFL_RANDOM, IIFL)
    ],
    columns={
        "Return, by seed": each("autonomous.mean_return"),
        "Human steps": mean("human_steps"),
        "ROHE": mean("rohe"),
    },
)

SUITES = {
    "maze": MAZE,
    "gymnasium": GYMNASIUM,
    "routes": ROUTES,
    "budget": BUDGET,
    "metadrive": METADRIVE,
    "birdseye": BIRDSEYE,
    "carla": CARLA,
    "fleet": FLEET,
    "policies": POLICIES,
    "pusht": PUSHT,
    "effort": EFFORT,
    "ablation": ABLATION,
}
