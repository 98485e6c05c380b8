"""The learner's process: it follows the log, trains, checks each result and offers it."""

import itertools
import os
import pickle
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.steps import Mode
from fleetlearn.errors import FleetlearnError, blaming
from fleetlearn.learners.growing import Observations
from fleetlearn.learners.rules.rule import Rule
from fleetlearn.live.feed import Feed, HeldOut, Shares
from fleetlearn.methods import Method
from fleetlearn.policies.span import PLAIN, Span
from fleetlearn.policies.version import PolicyVersion, noise_for
from fleetlearn.progress import Progress
from fleetlearn.robots.spaces import Spaces

_LEAST_HELD_OUT = 3
_ALLOWANCE = 0.02
"""By how much a new version may be worse, beyond chance, in half-ranges of the action."""
_POLL_SECONDS = 0.5

News = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Job:
    run: Path
    method: Method
    spaces: Spaces
    seed: int
    horizon: int
    next_version: int
    to_beat: int | None
    """The newest trained version that can go live."""
    interval: float
    """The least seconds from the start of one round to that of the next."""
    memory: int
    """The bytes of steps to keep."""
    eager: bool = False
    span: Span = PLAIN

    @property
    def wide_spaces(self) -> Spaces:
        return self.span.widen(self.spaces)


def main(pipe: Connection) -> None:
    try:
        with blaming("The learner"):
            job = pickle.loads(pipe.recv())
            if not job.eager:
                _give_way()
            for news in Study(job).pursue():
                pipe.send(news)
    except FleetlearnError as error:
        pipe.send(error)


def _give_way() -> None:
    """Take only the CPU time that robots leave. Threads that start later inherit this."""
    if sys.platform == "linux":
        os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    else:
        os.nice(19)


def candidate_file(folder: RunFolder, version: int) -> Path:
    """Where a version waits until the server has taken it."""
    return folder.policy_file(version).with_name(f".candidate-{version}")


class Study:
    """It starts from the log alone, so nothing of a crash or a discarded takeover lingers."""

    def __init__(self, job: Job) -> None:
        self._job, self._folder = job, RunFolder(job.run)
        self._versions = itertools.count(job.next_version)
        self._best: PolicyVersion | None = None
        if job.to_beat is not None:
            file = self._folder.policy_file(job.to_beat)
            self._best = PolicyVersion.load(file, job.method.policy, job.spaces)
        self._most_rows = job.memory // (Observations(job.wide_spaces).row_bytes + 100)
        self._start(Shares(own=float(isinstance(job.method.objective, Rule))))

    def pursue(self) -> Iterator[News]:
        job = self._job
        if job.method.watched and job.next_version == 0 and self._learner.due(0, last=False):
            # Where people take over by choice, they need something to watch.
            untrained = self._learner.train(0, Progress(quiet=True)).published
            assert untrained
            yield self._offer(untrained) | {"trained": False, "error": None}
        for number in itertools.count(1):
            while not self._is_due():
                time.sleep(_POLL_SECONDS)
            started = time.monotonic()
            yield {"kind": "training"}
            candidate, notes = self._learner.train(number, Progress(quiet=True))
            yield notes | (self._judge(candidate) if candidate else {"kind": "diverged"})
            time.sleep(max(started + job.interval - time.monotonic(), 0))

    def _start(self, shares: Shares) -> None:
        job, method = self._job, self._job.method
        self._shares, self._feed = shares, Feed(self._folder, shares, job.span, job.spaces)
        self._rows = self._human_rows = 0
        self._learner = method.schedule.start(
            method.policy, method.objective, job.wide_spaces, job.seed, job.horizon
        )

    def _is_due(self) -> bool:
        for steps in self._feed.read():
            self._learner.add(steps)
            self._rows += len(steps)
            self._human_rows += int((steps.mode == Mode.HUMAN).sum())
            if self._rows > self._most_rows:
                kind = "human" if 2 * self._human_rows > self._rows else "own"
                self._start(replace(self._shares, **{kind: getattr(self._shares, kind) / 2}))
                return False
        finished = self._best is not None and not self._job.method.schedule.online
        checkable = len(self._feed.held_out) >= _LEAST_HELD_OUT and self._human_rows > 0
        return checkable and not finished and self._learner.due(0, last=False)

    def _judge(self, candidate: PolicyVersion) -> News:
        """Pass a version that is no worse than the last, or at first than a constant action."""
        rows, spaces = self._feed.held_out, self._job.wide_spaces
        new, old = _errors(candidate, rows, spaces), _errors(self._best, rows, spaces)
        worse_by = new - old
        scores = {"error": float(np.nan_to_num(new, nan=1).mean()), "held_out": len(rows)}
        if not worse_by.mean() <= _ALLOWANCE + worse_by.std(ddof=1) / np.sqrt(len(rows)):
            return scores | {"kind": "rejected", "to_beat": float(old.mean())}
        self._best = candidate
        return scores | self._offer(candidate) | {"trained": True}

    def _offer(self, candidate: PolicyVersion) -> News:
        number = next(self._versions)
        offered = replace(candidate, number=number, span=self._job.span)
        offered.save(candidate_file(self._folder, number))
        return {"kind": "published", "version": number}


def _errors(
    policy: PolicyVersion | None, rows: Sequence[HeldOut], spaces: Spaces
) -> Float[np.ndarray, " rows"]:
    """Return how far off each of a person's actions it is: in half-ranges, or 1 for a choice."""
    observations, previous, actions = (np.array(c) for c in list(zip(*rows, strict=True))[2:])
    if policy is None:
        answers = np.quantile(actions, 0.5, axis=0, method="nearest")
    else:
        noise = noise_for(np.zeros(len(rows)), np.arange(len(rows)))
        answers, _ = policy.decide(observations, previous, noise, with_uncertainty=False)
    low, high = spaces.action_bounds
    half_range = 1.0 if spaces.choices else np.maximum(high - low, 1e-12) / 2
    misses = abs(answers - actions) / half_range
    return np.minimum(misses, 1.0 if spaces.choices else 2.0).mean(axis=1)
