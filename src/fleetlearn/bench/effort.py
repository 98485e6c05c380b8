"""What each method makes of the same human steps, and what each part of ours adds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fleetlearn import methods
from fleetlearn.bench.cases import Learning, Suite
from fleetlearn.bench.frontier import draw_frontier
from fleetlearn.bench.results import Record
from fleetlearn.bench.tables import count_seeds, mean
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.methods import FLEETLEARN, IIFL
from fleetlearn.supervisors.supervisor import Scene, Supervisor
from fleetlearn.tasks.block_push import Circler

_TREMOR = 0.7


@dataclass(frozen=True)
class Careless:
    """A supervisor with shaky hands, for actions from -1 to 1."""

    supervisor: Supervisor

    def advise(self, scene: Scene) -> np.ndarray:
        action = self.supervisor.advise(scene)
        return np.clip(action + scene.rng.normal(0, _TREMOR, action.shape), -1, 1)

    def objects(self, scene: Scene, action: np.ndarray) -> bool:
        """That they might do anything makes no action acceptable."""
        return True


_METHODS = (
    *(FLEETLEARN, methods.FLEETLEARN_WATCHED, IIFL, methods.FAITHDAIL),
    *(methods.PVP, methods.HG_DAGGER, methods.ENSEMBLE_DAGGER),
)
_BUDGETS = {
    "maze": (50, 100, 200),
    "ant-shifted": (1500, 3000, 6000),
    "block-push": (75, 150, 300),
    "metadrive": (800, 2000, 4400),
    "block-push-three": (75, 150, 300),
    "block-push-careless": (75, 150, 300),
}
_TEAMS: dict[str, dict[str, Any]] = {
    f"block-push-{name}": {"task": "block-push", "supervisors": (Circler(1), Circler(-1), third)}
    for name, third in {"three": Circler(1), "careless": Careless(Circler(1))}.items()
}


def _ablations() -> Iterator[methods.Method]:
    """Each puts one part back to what it is in IIFL."""
    schedule = FLEETLEARN.schedule
    assert isinstance(schedule, Aggregate)
    changes: dict[str, dict[str, Any]] = {
        "hypotheses": {"policy": IIFL.policy, "objective": IIFL.objective},
        "prompt": {"schedule": replace(schedule, prompt=None)},
    }
    for part, change in changes.items():
        yield replace(FLEETLEARN, name=f"fleetlearn-no-{part}", **change)


def _case(task: str, method: methods.Method, budget: int | None) -> Learning:
    """Under a budget, all get one demonstration from each supervisor. Else each has its own."""
    limits = {"human_budget": budget, "demonstrations": 1} if budget else {}
    options = _TEAMS.get(task, {}) | limits | {"curve_episodes": 0}
    return Learning(task, method, options, variant=budget)


def _add_effort(records: Sequence[Record]) -> list[Record]:
    return [r | {"effort": r["human_steps"] + r["demonstration_steps"]} for r in records]


_COLUMNS = {
    "Budget": lambda records: str(records[0]["human_budget"] or "none"),
    "Seeds": count_seeds,
    "Human steps, with demonstrations": mean("effort"),
    "Watched steps": mean("watched_steps"),
    "Success": mean("autonomous.success_rate"),
    "Return": mean("autonomous.mean_return"),
    "Test cost": mean("autonomous.mean_cost"),
    "Training cost": mean("training_cost"),
}

EFFORT = Suite(
    cases=[
        _case(task, method, budget)
        for task, budgets in _BUDGETS.items()
        for method in _METHODS
        for budget in (*budgets, None)
    ],
    columns=_COLUMNS,
    relate=_add_effort,
    draw=draw_frontier,
)
ABLATION = Suite(
    cases=[
        _case(task, method, _BUDGETS[task][1])
        for task in ("maze", "metadrive")
        for method in (FLEETLEARN, *_ablations())
    ],
    columns=_COLUMNS,
    relate=_add_effort,
)
