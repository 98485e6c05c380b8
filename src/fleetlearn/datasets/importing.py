"""Writing demonstrations into a run folder, whole or not at all."""

import os
import shutil
from dataclasses import replace

import numpy as np

from fleetlearn.data.step_log import StepLog
from fleetlearn.data.steps import Mode, Steps
from fleetlearn.datasets.demonstrations import NO_FRAMES, Demonstrations
from fleetlearn.datasets.source import listed
from fleetlearn.errors import FleetlearnError
from fleetlearn.progress import Progress

_MOST_CLIPPED = 0.5
"""If more of an action's values than this lie outside its bounds, it is in other units."""
_PART_BYTES = 2 * 2**20
"""Sealing a part of the log takes several times its size in memory."""


def import_into(
    log: StepLog, data: Demonstrations, progress: Progress, *, first_robot: int = 0
) -> None:
    """Fill a log that does not exist yet, and say all that was not taken as it is."""
    _require_room(data)
    partial, sieve = log.folder.with_name(f".{log.folder.name}.partial"), _Sieve(data)
    draft = StepLog(partial, seal_bytes=_PART_BYTES)
    shutil.rmtree(draft.folder, ignore_errors=True)
    try:
        with draft.with_cameras(data.spaces.cameras):
            for steps in data.steps(pictures=True, first_robot=first_robot):
                if len(kept := sieve.sift(steps)):
                    draft.append(kept, {})
                    draft.flush()
        remarks = sieve.conclude()
        draft.folder.rename(log.folder)
    finally:
        shutil.rmtree(draft.folder, ignore_errors=True)
    for remark in (*remarks, *(message for _, message in data.warnings())):
        progress.say(remark)


def _require_room(data: Demonstrations) -> None:
    """Importing streams, but a learner holds every picture, so refuse before decoding any."""
    pixels = data.spaces.observation_size - data.spaces.vector_size
    needed = pixels * sum(int(recording.frames or 0) for recording in data.recordings)
    if needed and os.name == "posix":
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        if needed > memory / 2:
            raise FleetlearnError(
                f"The pictures of {data.title} would take {needed / 1e9:,.0f} GB in training, over "
                "half of this computer's memory. Shrink them, as with --picture-height 96, or "
                "leave them out with --observation-columns."
            )


class _Sieve:
    """Leaves out frames that are not finite, clips actions, and counts both."""

    def __init__(self, data: Demonstrations) -> None:
        self._data, self._spaces, first = data, data.spaces, data.recordings[0]
        self._frames = self._kept = self._human = 0
        self._labels = np.array([*first.observation_labels, *first.action_labels])
        self._broken = np.zeros(len(self._labels), bool)
        self._clipped = np.zeros(data.spaces.action_size, int)

    def sift(self, steps: Steps) -> Steps:
        spaces = self._spaces
        self._frames += len(steps)
        finite = np.isfinite(np.hstack([steps.observation[:, : spaces.vector_size], steps.action]))
        if not finite.all():
            self._broken |= ~finite.all(axis=0)
            steps = steps[finite.all(axis=1)]
        ends = np.flatnonzero(steps.ends_episode)
        unknown = ends[~np.isfinite(steps.final_observation[ends]).all(axis=1)]
        steps.final_observation[unknown] = steps.observation[unknown]
        action = steps.action.clip(*spaces.action_bounds)
        if spaces.choices and (wrong := steps.action != action.round()).any():
            raise FleetlearnError(
                f"{self._data.title} has the action {steps.action[wrong][0]:g}, which is not in "
                f"{spaces.action}. Name the right column with --action-columns."
            )
        self._clipped += (action != steps.action).sum(axis=0)
        self._kept += len(steps)
        self._human += int((steps.mode == Mode.HUMAN).sum())
        return replace(steps, action=action)

    def conclude(self) -> list[str]:
        data, first, kept = self._data, self._data.recordings[0], self._kept
        broken, worst = listed(self._labels[self._broken].tolist(), 8), int(self._clipped.argmax())
        if not self._frames:
            fault = NO_FRAMES
        elif not kept:
            fault = f"has no frame that is finite in {broken}. Mend these or name other columns."
        elif not self._human:
            fault = (
                "marks no frame as driven by a person, so there is nothing to learn. If all are "
                "demonstrations, add --intervention-column none."
            )
        elif self._clipped[worst] > _MOST_CLIPPED * kept:
            low, high = (bound[worst] for bound in self._spaces.action_bounds)
            fault = (
                f"has {first.action_labels[worst]} outside the bounds {low:g} to {high:g} in "
                f"{self._clipped[worst] / kept:.0%} of its frames. Convert it to the task's units."
            )
        else:
            used = {role: listed(first.used[role], 8) for role in ("observation", "action")}
            remarks = {
                f"Read {kept:,} frames of {data.title}. Observation: {used['observation']}. "
                f"Action: {used['action']}.": True,
                f"A policy drove {kept - self._human:,} of them, which are no demonstrations.": (
                    kept > self._human
                ),
                f"Left out {self._frames - kept:,} frames that are not finite in {broken}.": broken,
                f"Clipped {self._clipped.sum():,} action values to their bounds.": (
                    self._clipped.any()
                ),
            }
            return [remark for remark, applies in remarks.items() if applies]
        raise FleetlearnError(f"{data.title} {fault}")
