"""Driving in MetaDrive from the masks of CARLA's protocol, and with as many steps."""

from fleetlearn.bench.cases import Learning, Suite
from fleetlearn.bench.tables import count_seeds, mean
from fleetlearn.methods import FAITHDAIL, HG_DAGGER

BIRDSEYE = Suite(
    cases=[Learning("metadrive-birdseye", method) for method in (HG_DAGGER, FAITHDAIL)],
    columns={
        "Seeds": count_seeds,
        "Human steps": mean("human_steps"),
        "Training cost": mean("training_cost"),
        "Route completion": mean("autonomous.route_completion"),
        "Success": mean("autonomous.success_rate"),
        "At zero cost": mean("autonomous.clean_success_rate"),
        "Test cost": mean("autonomous.mean_cost"),
    },
)
