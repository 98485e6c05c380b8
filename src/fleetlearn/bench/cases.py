"""A suite and its rows: a method that learns a task, or a yardstick that needs no learning."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fleetlearn.bench.results import Record
from fleetlearn.bench.tables import Column
from fleetlearn.experiment.run import run
from fleetlearn.experiment.settings import Settings
from fleetlearn.experiment.train import train
from fleetlearn.experiment.trials import open_trials
from fleetlearn.methods import Method
from fleetlearn.progress import Progress
from fleetlearn.supervisors.supervisor import Scene, SupervisorLike, resolve_supervisor
from fleetlearn.tasks.registry import resolve_task


@dataclass(frozen=True)
class Learning:
    task: str
    method: Method
    options: Mapping[str, Any] = field(default_factory=dict)
    """For `run`. With a `task` among them, the case's own is only a label."""
    one_seed: bool = False
    variant: int | None = None
    """Tells apart the cases of one task and method."""

    @property
    def name(self) -> str:
        return self.method.name

    @property
    def effort_of(self) -> Learning | None:
        """The case whose human steps are this one's budget."""
        model = None if "human_budget" in self.options else self.method.effort_of
        return replace(self, method=model) if model else None

    def measure(self, seed: int, folder: Path, *, quiet: bool) -> Record:
        options = {"task": self.task, "method": self.method, **self.options}
        summary = run(**options, seed=seed, out=folder, resume=True, quiet=quiet).summary
        return summary | {"before": summary["learning_curve"][0]["scores"], "variant": self.variant}


@dataclass(frozen=True)
class Training:
    """A method that learns from recorded demonstrations alone."""

    task: str
    method: Method
    data: str | None = None
    """Their path, which the user gives."""
    one_seed: bool = False

    @property
    def name(self) -> str:
        return self.method.name

    def measure(self, seed: int, folder: Path, *, quiet: bool) -> Record:
        assert self.data
        # Training does not resume, so what an interrupted one left is of no use.
        shutil.rmtree(folder, ignore_errors=True)
        options: dict[str, Any] = {"task": self.task, "method": self.method, "data": self.data}
        return train(**options, seed=seed, out=folder, quiet=quiet).summary


@dataclass(frozen=True)
class Yardstick:
    """Supervisors on their own, in the episodes on which policies are tried."""

    task: str
    name: str
    supervisors: Sequence[SupervisorLike] = ()
    """By default the task's own."""
    one_seed: bool = False

    def measure(self, seed: int, folder: Path, *, quiet: bool) -> Record:
        task = resolve_task(self.task)
        people = [resolve_supervisor(one) for one in self.supervisors or task.supervisors]
        with open_trials(task, int(task.protocol.get("robots", Settings.robots))) as trials:
            progress = Progress(quiet=quiet)
            episodes = int(task.protocol.get("eval_episodes", Settings.eval_episodes))
            scores = trials.run(people, episodes=episodes, seed=seed, progress=progress)
        return {"autonomous": scores}


class Dice:
    """Acts uniformly at random."""

    def advise(self, scene: Scene) -> np.ndarray:
        scene.env.action_space.seed(int(scene.rng.integers(2**31)))
        return scene.env.action_space.sample()


Case = Learning | Training | Yardstick


@dataclass(frozen=True, kw_only=True)
class Suite:
    cases: Sequence[Case]
    columns: Mapping[str, Column]
    relate: Callable[[Sequence[Record]], Sequence[Record]] = list
    """Adds to the records the figures that compare one with another."""
    draw: Callable[[Sequence[Record]], Figure] | None = None
    """Plots one task's records, in place of the page that compares its runs."""
