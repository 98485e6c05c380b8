"""The table of FaithDaIL, in MetaDrive, and a sweep over the person's reaction delay."""

from collections.abc import Sequence
from dataclasses import replace

from fleetlearn import methods
from fleetlearn.bench.cases import Learning, Suite, Yardstick
from fleetlearn.bench.results import Record
from fleetlearn.bench.tables import count_seeds, mean

_TASK = "metadrive"
INTERACTIVE = (
    *(methods.HG_DAGGER, methods.IWR, methods.HACO, methods.PVP),
    *(methods.FAITHDAIL_NO_DRM, methods.FAITHDAIL_NO_FOP, methods.FAITHDAIL),
)
_A_MILLION_STEPS = {"robots": 4, "steps": 250_000}


def _add_steering(records: Sequence[Record]) -> list[Record]:
    return [record | {"steering": record["autonomous"]["action_change"][0]} for record in records]


METADRIVE = Suite(
    cases=[
        Yardstick(_TASK, "supervisor", one_seed=True),
        Learning(_TASK, methods.BC, {"demonstration_steps": 30_000, "steps": 0}),
        *(Learning(_TASK, method) for method in INTERACTIVE),
        *(
            Learning(
                _TASK,
                replace(method, name=f"{method.name}-delay-{delay}"),
                {"reaction_delay": delay},
            )
            for method in (methods.HG_DAGGER, methods.FAITHDAIL)
            for delay in (0, 0.6)
        ),
        Learning(_TASK, methods.PPO, _A_MILLION_STEPS, one_seed=True),
        Learning(_TASK, methods.TD3, _A_MILLION_STEPS, one_seed=True),
        Learning(_TASK, methods.FAITHDAIL_PUBLISHED, one_seed=True),
    ],
    columns={
        "Seeds": count_seeds,
        "Demonstration steps": mean("demonstration_steps"),
        "Human steps": mean("human_steps"),
        "Total steps": mean("total_steps"),
        "Training cost": mean("training_cost"),
        "Return": mean("autonomous.mean_return"),
        "Test cost": mean("autonomous.mean_cost"),
        "Success": mean("autonomous.success_rate"),
        "At zero cost": mean("autonomous.clean_success_rate"),
        "Steering change": mean("steering"),
    },
    relate=_add_steering,
)
