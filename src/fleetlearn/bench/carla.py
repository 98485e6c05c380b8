"""The table of FaithDaIL in CARLA, with the scripted driver in the person's place."""

from dataclasses import replace

from fleetlearn import methods
from fleetlearn.bench.cases import Learning, Suite, Yardstick
from fleetlearn.bench.driving import INTERACTIVE
from fleetlearn.bench.tables import count_seeds, mean
from fleetlearn.learners.leaders import PerturbedLeaders
from fleetlearn.learners.rules.faithful import Faithful

_TASK = "carla-empty"
_A_MILLION_STEPS = {"steps": 1_000_000}


def _as_published() -> methods.Method:
    """The preset has MetaDrive's settings, from which CARLA's differ in these three."""
    preset = methods.FAITHDAIL_PUBLISHED
    assert isinstance(preset.objective, Faithful)
    assert isinstance(preset.schedule, PerturbedLeaders)
    return replace(
        preset,
        objective=replace(preset.objective, learning_rate=3e-4),
        schedule=replace(preset.schedule, updates=40, scoring_rows=1280),
    )


CARLA = Suite(
    cases=[
        Yardstick(_TASK, "supervisor", one_seed=True),
        Learning(_TASK, methods.BC, {"demonstration_steps": 5_000, "steps": 0}),
        *(Learning(_TASK, method) for method in INTERACTIVE),
        Learning(_TASK, _as_published(), one_seed=True),
        Learning(_TASK, methods.PPO, _A_MILLION_STEPS, one_seed=True),
        Learning(_TASK, methods.TD3, _A_MILLION_STEPS, one_seed=True),
    ],
    columns={
        "Seeds": count_seeds,
        "Demonstration steps": mean("demonstration_steps"),
        "Human steps": mean("human_steps"),
        "Total steps": mean("total_steps"),
        "Route completion": mean("autonomous.route_completion"),
        "Success": mean("autonomous.success_rate"),
    },
)
