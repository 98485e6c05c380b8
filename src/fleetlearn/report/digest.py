"""A run boiled down to what the report draws, in one pass over its log."""

import json
from collections import deque
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fleetlearn.data.files import damaged, reading
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.fleet.metrics import Tally, return_on_human_effort
from fleetlearn.intervals import Estimate
from fleetlearn.policies.catalog import rebuild_policy
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.robots.spaces import Spaces
from fleetlearn.seeding import Stream, episode_seed
from fleetlearn.tasks.task import Evidence

_STRETCHES = 500
_TIMELINE_ROBOTS = 50
_SCORES = "success_rate", "mean_return", "mean_best_reward"
_OF_TRAINING = "history", "chunk", "seed"

ALONE, HELD, IDLE, RESETTING, FIRST_HUMAN = range(5)
"""Marks on the timeline. Human number j is `FIRST_HUMAN + j`."""


class Trial(NamedTuple):
    """How a policy that was published at fleet step `tick` did alone."""

    tick: int
    scores: dict[str, Estimate | None]


class Digest:
    """Totals, marks and uncertainties for each stretch of a run, so its size is bounded."""

    def __init__(self, folder: RunFolder) -> None:
        self.folder, self.config, self.summary = folder, folder.read_config(), folder.read_summary()
        with reading(folder.config_file):
            self.settings: dict[str, Any] = self.config["settings"]
            if "live" in self.config:
                self.settings |= folder.extent()
            self.task, self.method = str(self.config["task"]), str(self.config["method"]["name"])
            self.data = [Path(path).name for path in self.config.get("data", ())]
            if lost := {"steps", "robots", "humans", "seed"}.difference(self.settings):
                raise KeyError(min(lost))
            self.tally = Tally(self.settings["steps"], _STRETCHES)
            robots = min(self.settings["robots"], _TIMELINE_ROBOTS)
            count = len(self.tally.edges) - 1
            self.timeline = np.full((robots, count), ALONE)
        self.peak_uncertainty, self.threshold = np.full((2, count), np.nan)
        self._log_uncertainty, self._measured = np.zeros((2, count))
        self._early: Steps | None = None
        self._late: deque[Steps] = deque(maxlen=2)  # The very last part may be a few rows.
        with reading(folder.steps.folder):
            for steps in folder.steps:
                self._add(steps)
        self.curve: list[Trial] = []
        self.demonstration_steps = 0
        if self.summary is None:
            return
        with reading(folder.summary_file):
            self.curve = [_read_trial(point) for point in self.summary["learning_curve"]]
            self.demonstration_steps = int(self.summary["demonstration_steps"])
            if self.summary["total_steps"] != (logged := int(self.tally.total("total_steps"))):
                reason = f"it holds {logged} of {self.summary['total_steps']} steps"
                raise damaged(folder.steps.folder, reason)

    @property
    def has_fleet(self) -> bool:
        """A policy that was trained on recorded data alone has none."""
        return bool(self.settings["steps"] or self.config["supervisors"] or not self.data)

    @property
    def settings_in_effect(self) -> dict[str, Any]:
        """Only a lockstep run simulates people, and they react only if the method is watched."""
        if not self.has_fleet:
            return {n: v for n, v in self.settings.items() if n in _OF_TRAINING}
        idle = set() if self.config["method"].get("watched") else {"reaction_delay", "tolerance"}
        if "live" in self.config:
            idle = {"reaction_delay", "tolerance", "noise"}
        return {n: v for n, v in self.settings.items() if v is not None and n not in idle}

    @property
    def experiment(self) -> str:
        """Is the same for runs that differ only in their seed."""
        parts = [self.config[name] for name in ("task", "method", "supervisors")]
        parts += [self.config.get(name) for name in ("data", "data_options")]
        # A budget that matches another method's effort differs from seed to seed.
        varying = ["seed", "human_budget"] if self.config["method"].get("effort_of") else ["seed"]
        return json.dumps([*parts, self.settings | dict.fromkeys(varying), self.summary is None])

    @property
    def typical_uncertainty(self) -> np.ndarray:
        """The geometric mean within each stretch."""
        return np.exp(self._log_uncertainty / np.where(self._measured, self._measured, np.nan))

    @property
    def rohe(self) -> np.ndarray:
        reward, effort = (self.tally.running_total(n) for n in ("total_reward", "human_steps"))
        robots, humans = self.settings["robots"], self.settings["humans"]
        return return_on_human_effort(reward, effort, robots=robots, humans=humans)

    def evidence(self) -> Evidence | None:
        if self._early is None:
            return None
        with reading(self.folder.config_file):
            policy = rebuild_policy(self.config["method"]["policy"])
            spaces = Spaces.from_json(self.config["spaces"])
        versions = self.folder.policy_versions()
        files = [self.folder.policy_file(v) for v in sorted({*versions[:1], *versions[-1:]})]
        return Evidence(
            demonstrations=next(iter(self.folder.demonstrations), None),
            early=self._early,
            late=Steps.concatenate(self._late),
            episode_seed=partial(episode_seed, self.settings["seed"], Stream.FLEET),
            policies=[PolicyVersion.load(file, policy, spaces) for file in files] if policy else [],
        )

    def _add(self, steps: Steps) -> None:
        if steps.controller.max() >= self.settings["humans"]:
            raise damaged(self.folder.config_file, "the log has more humans than it names")
        self._early = self._early or steps
        self._late.append(steps)
        self.tally.add(steps)
        stretch = self.tally.stretch_of(steps)
        modes = Mode.HOLDING, Mode.WAITING, Mode.RESETTING, Mode.HUMAN
        marks = np.select(
            [steps.mode == mode for mode in modes],
            [HELD, IDLE, RESETTING, FIRST_HUMAN + steps.controller],
            ALONE,
        )
        shown = (steps.robot < len(self.timeline)) & (marks != ALONE)
        np.maximum.at(self.timeline, (steps.robot[shown], stretch[shown]), marks[shown])
        measured = np.isfinite(steps.uncertainty) & (steps.uncertainty > 0)
        uncertainty, stretch = steps.uncertainty[measured].astype(float), stretch[measured]
        np.fmax.at(self.peak_uncertainty, stretch, uncertainty)
        self.threshold[stretch] = steps.threshold[measured]
        self._log_uncertainty += np.bincount(stretch, np.log(uncertainty), len(self._measured))
        self._measured += np.bincount(stretch, minlength=len(self._measured))


def _read_trial(point: dict[str, Any]) -> Trial:
    # The first release did not score the best reward.
    scores = dict.fromkeys(["mean_best_reward", "mean_best_reward_interval"]) | point["scores"]

    def estimate(name: str) -> Estimate | None:
        mean, interval = scores[name], scores[f"{name}_interval"]
        return None if mean is None else Estimate(float(mean), interval and tuple(interval))

    return Trial(int(point["tick"]), {name: estimate(name) for name in _SCORES})
