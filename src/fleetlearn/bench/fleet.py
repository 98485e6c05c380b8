"""The IIFL paper's experiments (MuJoCo, plain and shifted, and block pushing), and a long arm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from fleetlearn import methods
from fleetlearn.bench.cases import Case, Learning, Suite, Yardstick
from fleetlearn.bench.results import Record
from fleetlearn.bench.tables import each, mean
from fleetlearn.learners.aggregate import Aggregate
from fleetlearn.policies.langevin import LangevinPolicy
from fleetlearn.tasks.registry import BUILT_IN

_PLAIN = "ball-balance", "ant", "anymal"
_TASKS = (*_PLAIN, *(f"{task}-shifted" for task in _PLAIN), "block-push", "long-arm")
_METHODS = methods.BC, methods.IBC, methods.ENSEMBLE_DAGGER, methods.IIFL_RANDOM, methods.IIFL

REDUCED_LANGEVIN = replace(
    methods.IIFL_LANGEVIN,
    policy=LangevinPolicy(width=64, depth=2, chains=32, steps=15),
    schedule=Aggregate(batch=64, learning_rate=1e-2, weight_decay=None),
)


def _cases(task: str) -> Iterator[Case]:
    yield Yardstick(task, "supervisor")
    # Offline methods get twice the demonstrations, to make up for the takeovers.
    doubled = {"demonstrations": 2 * int(BUILT_IN[task].protocol["demonstrations"])}
    for method in _METHODS:
        yield Learning(task, method, {} if method.schedule.online else doubled)
    if task == "ball-balance":
        yield Learning(task, REDUCED_LANGEVIN)


def _add_share(records: Sequence[Record]) -> list[Record]:
    """Give each return as a share of the supervisors' on the same episodes."""
    theirs = {
        (record["task"], record["seed"]): record["autonomous"]["mean_return"]
        for record in records
        if record["method"] == "supervisor"
    }
    return [
        record | {"share": record["autonomous"]["mean_return"] / best}
        if (best := theirs.get((record["task"], record["seed"])))
        else record
        for record in records
    ]


FLEET = Suite(
    cases=[case for task in _TASKS for case in _cases(task)],
    columns={
        "Return alone": mean("autonomous.mean_return"),
        "Share of the supervisors', by seed": each("share"),
        "Fleet's reward": mean("total_reward"),
        "Successes": mean("successes"),
        "Hard resets": mean("hard_resets"),
        "Idle steps": mean("idle_steps"),
        "Human steps": mean("human_steps"),
        "ROHE": mean("rohe"),
    },
    relate=_add_share,
)
