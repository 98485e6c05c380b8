"""Summing up a finished run."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Mode
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.plan import Plan
from fleetlearn.experiment.taskless import NO_TASK
from fleetlearn.experiment.trials import open_trials
from fleetlearn.fleet.metrics import Tally, return_on_human_effort
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.progress import Progress

_CURVE_POINTS = 7
_COUNTS = ("human_steps", "total_steps", "hard_resets", "reset_steps", "idle_steps", "episodes")


def summarise(
    folder: RunFolder, settings: Mapping[str, Any], curve: list[dict[str, Any]]
) -> dict[str, Any]:
    tally = Tally(settings["steps"])
    for steps in folder.steps:
        tally.add(steps)
    reward, effort = tally.total("total_reward"), tally.total("human_steps")
    return {
        "autonomous": curve[-1]["scores"] if curve else None,
        **{
            name: int(tally.total(name))
            for name in (*_COUNTS, "successes", "failures", "watched_steps")
        },
        "demonstration_steps": sum(
            int((s.mode == Mode.HUMAN).sum()) for s in folder.demonstrations
        ),
        "human_budget": settings["human_budget"],
        "total_reward": reward,
        "training_cost": tally.total("training_cost"),
        "rohe": return_on_human_effort(
            reward, effort, robots=settings["robots"], humans=settings["humans"]
        ),
        "learning_curve": curve,
    }


def learning_curve(plan: Plan, folder: RunFolder, progress: Progress) -> list[dict[str, Any]]:
    """Try the first and the last policy in full, and a few between them briefly."""
    settings, versions = plan.settings, folder.policy_versions()
    parts = chain(folder.demonstrations, folder.steps)
    labelled = ((steps.mode == Mode.HUMAN).any() for steps in parts)
    if not versions or (plan.method.needs_supervisors and not any(labelled)):
        watchers = "a lower --reaction-delay or --tolerance, " if plan.method.watched else ""
        raise FleetlearnError(
            "The run ended without a single label, so no policy was learned. Give it "
            f"--demonstrations, {watchers}or a larger --human-budget, with a new --out."
        )
    if plan.task.name == NO_TASK:
        return []
    # Most is learned early, so the points are closer there.
    picks = np.unique(np.geomspace(1, len(versions), _CURVE_POINTS).round().astype(int) - 1)
    curve = []
    with open_trials(plan.task, settings.robots) as trials:
        for version in (versions[pick] for pick in (picks if settings.curve_episodes else [-1])):
            file, episodes = folder.policy_file(version), settings.eval_episodes
            policy = PolicyVersion.load(file, plan.method.policy, trials.robots.spaces)
            if version not in (versions[0], versions[-1]):
                episodes = min(episodes, settings.curve_episodes)
            scores = trials.run(policy, episodes=episodes, seed=settings.seed, progress=progress)
            curve.append({"version": version, "tick": policy.tick, "scores": scores})
    return curve
