"""From a run folder to a LeRobot data set, which appears only once it is whole."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from gymnasium.spaces import flatdim

from fleetlearn.data.run_folder import RunFolder, require_empty
from fleetlearn.datasets.options import DataOptions
from fleetlearn.datasets.runs import OwnRun
from fleetlearn.errors import FleetlearnError
from fleetlearn.experiment.loading import recorded_spaces
from fleetlearn.exporting.lerobot.episodes import Episodes
from fleetlearn.exporting.lerobot.pictures import Cameras, Picture, Pictures, Places, Views
from fleetlearn.exporting.lerobot.shelf import Shelf
from fleetlearn.exporting.lerobot.writer import Writer
from fleetlearn.progress import Progress
from fleetlearn.robots.entries import entries_of
from fleetlearn.robots.spaces import Spaces

_USUAL_FPS = 10


def write_data_set(
    folder: RunFolder,
    out: Path,
    fps: int | None,
    instruction: str | None,
    human_only: bool,
    progress: Progress,
) -> None:
    meaning, spaces = OwnRun(folder, DataOptions()).meaning, recorded_spaces(folder)
    with _staging(out) as root, tempfile.TemporaryFile(dir=root) as scratch:
        shelf = Shelf(scratch)
        pictures: Pictures = (
            Cameras(folder, spaces.cameras, meaning.cameras, shelf)
            if spaces.cameras
            else Views(folder, shelf)
        )
        episodes = Episodes(folder, pictures, shelf, human_only=human_only)
        if not episodes.frames:
            who = "a person drove. Leave out --human-only" if human_only else "a robot moved"
            raise FleetlearnError(f"{folder.path} has no step to export in which {who}.")
        writer = Writer(
            root,
            next(iter(episodes))[0],
            pictures.sizes,
            fps=fps or _choose_fps(meaning.hz or _measured_hz(folder), progress),
            instruction=instruction or str(folder.read_config()["task"]),
            expected_frames=episodes.frames,
        )
        with writer:
            _copy(episodes, pictures, writer, progress)
        state_names = meaning.observation_names or _entry_names(spaces)
        writer.describe({"action": meaning.action_names, "observation.state": state_names})


def _copy(episodes: Episodes, pictures: Pictures, writer: Writer, progress: Progress) -> None:
    blanks = 0

    def read(places: Places, advance: Callable[[int], None]) -> Iterator[list[Picture] | None]:
        nonlocal blanks
        for place in places:
            blanks += (frame := pictures.read(place)) is None
            advance(1)
            yield frame

    with progress.stage("Exporting frames", episodes.frames) as advance:
        for columns, places in episodes:
            writer.add(columns, read(places, advance) if pictures.sizes else ())
            advance(0 if pictures.sizes else len(places))
    if episodes.without_pictures:
        progress.say(f"{episodes.without_pictures:,} steps are left out: their pictures are gone.")
    if blanks:
        progress.say(f"{blanks:,} frames are black: the run has no picture of those steps.")


@contextmanager
def _staging(out: Path) -> Iterator[Path]:
    require_empty(out, "Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as root:
        yield Path(root)
        # Readers look for `meta`, so it comes last.
        for part in sorted(Path(root).iterdir(), key=lambda path: path.name == "meta"):
            part.rename(out / part.name)


def _choose_fps(hz: float | None, progress: Progress) -> int:
    fps = max(round(hz or _USUAL_FPS), 1)
    if not hz:
        progress.say(f"The run has no control rate, so the data set says {fps} fps. See --fps.")
    elif abs(fps - hz) > 0.01 * hz:
        progress.say(f"LeRobot's rates are whole numbers, so {hz:.3g} Hz becomes {fps} fps.")
    return fps


def _measured_hz(folder: RunFolder) -> float | None:
    """A live run's hosted robots state no rate, but their steps have real times."""
    for steps in folder.steps:
        first: np.ndarray = steps.robot == steps.robot[0]
        times: np.ndarray = steps.time[first]
        gaps: np.ndarray = np.diff(times)
        gaps = gaps[gaps > 0]
        if len(gaps):
            median = np.median(gaps)
            return 1 / float(median)
    return None


def _entry_names(spaces: Spaces) -> Sequence[str] | None:
    """Say which numbers came from which entry, if there are several."""
    entries = [entry for entry in entries_of(spaces.observation) if not entry.image]
    names = [".".join(map(str, (*e.keys, i))) for e in entries for i in range(flatdim(e.space))]
    return names if len(entries) > 1 else None
