"""The kinds of multimodal policy, side by side: in the fleet loop, and on people's Push-T."""

from dataclasses import replace

from fleetlearn.bench.cases import Learning, Suite, Training
from fleetlearn.bench.tables import count_seeds, each, mean
from fleetlearn.methods import BC, BET, DIFFUSION, IBC, IIFL, MDN

MULTIMODAL = IIFL, MDN, DIFFUSION, BET

POLICIES = Suite(
    cases=[Learning(task, method) for task in ("maze", "ant") for method in MULTIMODAL],
    columns={
        "Seeds": count_seeds,
        "Success": mean("autonomous.success_rate"),
        "Return": mean("autonomous.mean_return"),
        "Human steps": mean("human_steps"),
        "ROHE": mean("rohe"),
    },
)

PUSHT_METHODS = [replace(one, schedule=MDN.schedule) for one in (BC, IBC, MDN, DIFFUSION, BET)]
"""All on the schedule that was tuned for this task, so that only the policies differ."""

PUSHT = Suite(
    cases=[Training("pusht", method) for method in PUSHT_METHODS],
    columns={
        "Mean best reward": mean("autonomous.mean_best_reward"),
        "By seed": each("autonomous.mean_best_reward"),
        "Success": mean("autonomous.success_rate"),
        "Seconds": mean("wall_seconds"),
    },
)
