"""A run's interleaved rows as whole episodes, one after another, in LeRobot's columns."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from fleetlearn.data.files import Arrays, pack_arrays, reading, unpack_arrays
from fleetlearn.data.journal import Journal
from fleetlearn.data.run_folder import RunFolder
from fleetlearn.data.standing import Standing
from fleetlearn.data.step_log import StepLog
from fleetlearn.data.step_tables import from_arrow
from fleetlearn.data.steps import UNREPORTED, Ending, Mode, moves
from fleetlearn.exporting.lerobot.pictures import DROPPED, Pictures, Places
from fleetlearn.exporting.lerobot.shelf import Shelf

_KEPT = "observation action robot controller step mode reward cost success"


class Episodes:
    """The demonstrations, and then the fleet's episodes in the order in which they began.

    Only one episode's numbers are in memory at a time.
    """

    def __init__(
        self, folder: RunFolder, pictures: Pictures, shelf: Shelf, *, human_only: bool
    ) -> None:
        self._pictures, self._shelf, self._human_only = pictures, shelf, human_only
        self._pieces: dict[tuple[bool, int, int], list[int]] = defaultdict(list)
        self._has_verdicts = False
        self.frames = self.without_pictures = 0
        logs = {folder.demonstrations: Standing(), folder.steps: Standing.of(folder.events())}
        for log, standing in logs.items():
            for table in Journal(log.folder).tables():
                with reading(log.folder):
                    self._shelve(log, table, standing, log is folder.demonstrations)

    def __iter__(self) -> Iterator[tuple[Arrays, Places]]:
        """Yield each episode's columns, and the places of its pictures."""
        for (is_demonstration, *_), places in self._pieces.items():
            pieces = [unpack_arrays(self._shelf.get(place)) for place in places]
            rows = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
            # An episode is cut where steps are left out, so that no frame seems to follow another.
            cuts = np.flatnonzero(np.diff(rows["step"]) != 1) + 1
            for stretch in np.split(np.arange(len(rows["step"])), cuts):
                part = _take(rows, stretch)
                if len(frames := np.flatnonzero(moves(part["mode"]))):
                    yield self._columns(part, frames, is_demonstration), part["picture"][frames]

    def _shelve(
        self, log: StepLog, table: pa.Table, standing: Standing, is_demonstration: bool
    ) -> None:
        steps, places = from_arrow(table), self._pictures.locate(log, table)
        moved = steps.mode == Mode.HUMAN if self._human_only else steps.moved
        valid, seen = ~standing.discarded(steps), places != DROPPED
        self.frames += int((valid & moved & seen).sum())
        self.without_pictures += int((valid & moved & ~seen).sum())
        self._has_verdicts |= bool((steps.success != UNREPORTED).any())
        kept = np.flatnonzero(valid & (moved & seen | (steps.mode == Mode.HOLDING)))
        rows = {name: getattr(steps, name) for name in _KEPT.split()}
        rows |= {"ending": steps.ending * steps.ends_episode, "picture": places}
        for group in _group(kept, steps.robot.astype(np.int64) << 32 | steps.episode):
            first = int(group[0])
            key = is_demonstration, int(steps.robot[first]), int(steps.episode[first])
            self._pieces[key].append(self._shelf.put(pack_arrays(_take(rows, group))))

    def _columns(self, rows: Arrays, frames: np.ndarray, is_demonstration: bool) -> Arrays:
        """A hold has no action and so is no frame. What came of it goes to the frame before."""
        last, ending = frames == frames[-1], rows["ending"].max()
        columns = {
            "observation.state": rows["observation"][frames],
            "action": rows["action"][frames],
            "intervention": rows["mode"][frames] == Mode.HUMAN,
            "next.reward": np.add.reduceat(rows["reward"], frames).astype(np.float32),
            "next.cost": np.add.reduceat(rows["cost"], frames).astype(np.float32),
            "next.done": last & (ending != Ending.NONE),
            "next.truncated": last & (ending == Ending.TRUNCATED),
            **({"next.success": last & (rows["success"].max() == 1)} if self._has_verdicts else {}),
            "demonstration": np.full(len(frames), is_demonstration),
            "robot": rows["robot"][frames].astype(np.int64),
            "supervisor": rows["controller"][frames].astype(np.int64),
        }
        return {name: column for name, column in columns.items() if column.size}


def _take(columns: Arrays, rows: np.ndarray) -> Arrays:
    return {name: column[rows] for name, column in columns.items()}


def _group(rows: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """Gather the rows that share a key, in the order in which the keys first occur."""
    order = np.argsort(keys[rows], kind="stable")
    rows = rows[order]
    changes = np.diff(keys[rows])
    groups = np.split(rows, np.flatnonzero(changes) + 1)
    return sorted(filter(len, groups), key=lambda group: group[0])
