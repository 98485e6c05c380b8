"""Measuring a MuJoCo task's supervisors, and rebuilding them."""

from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from fleetlearn.data.files import pack_arrays, write_atomically
from fleetlearn.data.steps import Ending
from fleetlearn.errors import FleetlearnError, unknown_name
from fleetlearn.experiment.lockstep import Lockstep
from fleetlearn.experiment.practise import plain_arrays, practise
from fleetlearn.experiment.settings import checked_numbers
from fleetlearn.fleet.core import Proposal, Rules
from fleetlearn.intervals import estimate_mean, estimate_rate
from fleetlearn.progress import Progress
from fleetlearn.seeding import Stream, derive_rng, episode_seed
from fleetlearn.tasks.mujoco.recipes import RECIPES
from fleetlearn.tasks.mujoco.simulation import Simulation
from fleetlearn.tasks.mujoco.supervisor import SEEDS, SHIPPED, Trained
from fleetlearn.tasks.mujoco.world import World
from fleetlearn.tasks.mujoco.worlds import WORLDS

_STEPS_BETWEEN_STATES = 23
"""Of the states on which actions are compared. A prime, so as not to fall in with a gait."""

States = Float[np.ndarray, "states obs"]


def measure_supervisors(
    task: str,
    *,
    weights: str | Path | None = None,
    rebuild: bool = False,
    episodes: int = 100,
    seed: int = 0,
    quiet: bool = False,
) -> dict[str, Any]:
    """Try each of a task's supervisors alone, and compare their actions on the same states.

    The options are those of `fleetlearn supervisors --help`. A score is a mean and its 95%
    interval, and a distance is the mean Euclidean one between two actions.
    """
    if task not in WORLDS:
        choices = f"Choose from {', '.join(WORLDS)}."
        raise unknown_name("task with trained supervisors", task, WORLDS, choices)
    checked_numbers({"episodes": episodes, "seed": seed})
    if rebuild and weights is None:
        raise FleetlearnError("--rebuild needs a folder to write to. Name one with --weights.")
    world, progress = WORLDS[task], Progress(quiet=quiet)
    folder = SHIPPED if weights is None else Path(weights).expanduser()
    people = [Trained(world.name, number, folder) for number in SEEDS]
    for person in (person for person in people if not person.path.exists()):
        if not rebuild:
            raise FleetlearnError(f"There is no {person.path}. Add --rebuild to train it.")
        folder.mkdir(parents=True, exist_ok=True)  # To fail before the training, and not after.
        policy, curves = practise(RECIPES[world.name], person.seed, progress)
        write_atomically(person.path, pack_arrays(plain_arrays(policy) | curves))

    scores, states = zip(*(_try(world, p, episodes, seed, progress) for p in people), strict=True)
    return {
        "supervisors": dict(zip(SEEDS, scores, strict=True)),
        **_distances(people, np.concatenate(states), derive_rng(seed, Stream.EVALUATION)),
    }


def _try(
    world: World, person: Trained, episodes: int, seed: int, progress: Progress
) -> tuple[dict[str, Any], States]:
    """Run each episode on a robot of its own. Return the scores, and some of the states."""
    robots = Simulation(world, episodes)
    seed_of = partial(episode_seed, seed, Stream.EVALUATION)
    driver = Lockstep(robots, episodes, rules=Rules(reset_steps=0), seed_of=seed_of)
    active, states = driver.everyone, []
    driver.start_episodes(active)
    returns, gauges, failures = np.zeros((3, episodes))
    with progress.stage(f"Trying seed {person.seed}", world.episode_steps) as advance:
        while len(active):
            observations = driver.observations[active]
            driver.core.observe(active, observations, Proposal(person(observations)))
            steps = driver.act(active)
            returns[active] += steps.reward
            gauges[active] += robots.gauges[active]
            failures[active] += steps.ending == Ending.FAILED
            states.append(observations[(steps.step + active) % _STEPS_BETWEEN_STATES == 0])
            active = active[~steps.ends_episode]
            advance(1)
    scores = {
        "return": estimate_mean(returns),
        "failure_rate": estimate_rate(int(failures.sum()), episodes),
        world.gauge: estimate_mean(gauges / driver.core.ledger.tick),
    }
    return scores, np.concatenate(states)


def _distances(people: list[Trained], states: States, rng: np.random.Generator) -> dict[str, float]:
    actions = np.stack([person(states) for person in people])
    gaps = {
        "distance_between": np.stack([one - other for one, other in combinations(actions, 2)]),
        "distance_to_random": actions - rng.uniform(-1, 1, actions.shape),
    }
    return {name: float(np.linalg.norm(gap, axis=2).mean()) for name, gap in gaps.items()}
