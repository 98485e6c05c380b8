"""The server's side of learning: keeping the learner alive, and the right version live."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import replace

import cloudpickle

from fleetlearn.errors import FleetlearnError
from fleetlearn.live import learning
from fleetlearn.live.pilot import Pilot
from fleetlearn.live.station import Station
from fleetlearn.policies.version import PolicyVersion
from fleetlearn.policies.weights import fill_arrays, initial_weights, name_arrays
from fleetlearn.robots.child import Child

_LONGEST_PAUSE = 60.0
_WORDS = {
    "training": "training",
    "published": "up to date",
    "rejected": "its last version failed the check",
    "diverged": "its last training diverged",
}
_logger = logging.getLogger(__name__)


class Teacher:
    def __init__(self, station: Station, job: learning.Job) -> None:
        self._station, self._recorder, self._job = station, station.recorder, job
        self._child: Child | None = None
        self._pause, self._forgetting = 1.0, False
        self._unsettled = asyncio.Event()
        self._unsettled.set()
        self.status = "off"

    def rehearse(self) -> None:
        """Compile the decision now, while no robot is moving that it could delay."""
        policy, spaces = self._job.method.policy, self._job.wide_spaces
        blank = initial_weights(policy, spaces, seed=0)
        loaded = fill_arrays(blank, name_arrays(blank))  # The first loading compiles too.
        Pilot.warmed_up(PolicyVersion(policy=policy, weights=loaded), spaces, trained=False)

    def reconsider(self) -> None:
        """Call this when the standing may name another version. A withdrawn one goes at once."""
        pilot = self._station.pilot
        if pilot and pilot.policy.number not in self._recorder.standing.versions:
            self._station.pilot = None
        self._unsettled.set()

    def unlearn(self) -> None:
        """Start the learner afresh, and take nothing more from the one that saw discarded data."""
        self._forgetting = True
        if self._child:
            self._child.kill()

    async def keep_live(self) -> None:
        station, standing = self._station, self._recorder.standing
        while await self._unsettled.wait():
            self._unsettled.clear()
            wanted = standing.live
            if wanted is None or (station.pilot and station.pilot.policy.number == wanted):
                continue
            try:
                pilot = await asyncio.to_thread(
                    self._load, wanted, standing.versions[wanted]["trained"]
                )
            except Exception as error:  # Whatever it is, serving goes on.
                _logger.warning("Version %d cannot go live. %s", wanted, error)
                with suppress(FleetlearnError):
                    self._recorder.event("deleted", version=wanted)
                self._unsettled.set()
                continue
            if wanted == standing.live:
                station.pilot = pilot
                for seat in station.roster.seats.values():
                    if seat.stall.stalled:  # The new version may know the way.
                        seat.stall.restart()

    async def keep_learning(self) -> None:
        while True:
            self.status, self._forgetting = "waiting for human steps", False
            try:
                await self._listen()
            except Exception as loss:  # Whatever it is, serving goes on.
                if not self._forgetting:
                    self.status = f"crashed, and starts again: {loss}"
                    _logger.warning("The learner %s", self.status)
                    await asyncio.sleep(self._pause)
                    self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    async def _listen(self) -> None:
        self._child = child = Child(learning.main)
        try:
            await self._take_news(child)
        finally:
            child.kill()

    async def _take_news(self, child: Child) -> None:
        standing, folder = self._recorder.standing, self._recorder.folder
        trained = [number for number, event in standing.versions.items() if event["trained"]]
        job = replace(
            self._job, next_version=standing.next_version, to_beat=max(trained, default=None)
        )
        await asyncio.to_thread(child.send, cloudpickle.dumps(job))
        while (news := await asyncio.to_thread(child.receive, None)) and not self._forgetting:
            self.status = _WORDS[kind := news.pop("kind")]
            if kind == "published":
                version, self._pause = news["version"], 1.0
                learning.candidate_file(folder, version).replace(folder.policy_file(version))
            if kind != "training":
                self._recorder.event(kind, **news)
                self.reconsider()

    def _load(self, version: int, trained: bool) -> Pilot:
        file, spaces = self._recorder.folder.policy_file(version), self._job.spaces
        policy = PolicyVersion.load(file, self._job.method.policy, spaces)
        return Pilot.warmed_up(policy, self._job.wide_spaces, trained=trained)
